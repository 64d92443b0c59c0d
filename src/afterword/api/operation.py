"""An operation is one function. Its route, input checks, OpenAPI entry and dependencies come from its signature."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec
from msgspec import Struct

from afterword.api.coercion import coerce
from afterword.api.context import Context
from afterword.api.dependencies import Provider, Upstream
from afterword.model.access import UserRole
from afterword.model.errors import Forbidden, Invalid
from afterword.model.memory import LOCAL_USER, Origin
from afterword.text.strings import clip, keep_ends, well_formed

_PLAIN_FIELD = re.compile(r"(?:[<>]=|enum value).* - at `\$\.(\w+)`$")
_PATTERN_MISSED = re.compile(r"matching regex .* - at `\$(\S+)`$")
_FIELD_AT_FAULT = re.compile(r"\.(\w+)(?=[^ `]*`$)")


class Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class NoRequest(Request, frozen=True):
    pass


class Need(Enum):
    """The least role that a caller must have. Rights in a given project are checked with each read and write."""

    READ = UserRole.READER
    WRITE = UserRole.MEMBER
    ADMIN = UserRole.ADMIN
    # It reads or writes this machine's files.
    OWNER = "owner"


Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Operation(Generic[Reply]):
    """A handler with its route, the role that it needs, and the types of its request and reply."""

    method: str
    path: str
    need: Need
    # On a machine that is connected to a team server, it is that server's to answer.
    on_team_server: bool
    # Whether an agent may call it. An operation that may be called decides itself what an agent can change.
    for_agents: bool
    handler: Callable[..., Reply]
    request: type[Request]
    reply: type[Reply]
    # The types of the handler's parameters after `context` and `request`.
    dependencies: tuple[type, ...]

    @property
    def is_public(self) -> bool:
        """Whether it is part of the REST API. The others serve the `afterword` command, and may change."""
        return self.path.startswith("/v1/")

    def run(self, provider: Provider, context: Context, arguments: object) -> Reply:
        """Check the caller and the arguments, and call the handler with the dependencies that it names."""
        self._check_caller(context)
        try:
            request = self._to_request(_without_surrogates(arguments))
        except RecursionError as error:
            raise Invalid("The request is nested too deeply.") from error
        except msgspec.ValidationError as error:
            cause = keep_ends(str(error), 400)  # It may quote a name of any length.
            raise Invalid(_describe_error(cause, arguments), fix=self._suggest_fix(cause)) from error
        if self.on_team_server and context.actor.user == LOCAL_USER:
            upstream: Upstream = provider.provide(Upstream, context)
            if upstream.team_server_url:
                return upstream.ask_team_server(self, context, request)
        return self.handler(context, request, *(provider.provide(kind, context) for kind in self.dependencies))

    def _to_request(self, arguments: object) -> Request:
        """Return the arguments as the request's type. Most have the right types already, which is quick to see."""
        try:
            return msgspec.convert(arguments, self.request)
        except msgspec.ValidationError:
            return msgspec.convert(coerce(arguments, self.request), self.request)

    def _check_caller(self, context: Context) -> None:
        """Raise Forbidden unless the caller's origin and role allow the operation."""
        user = context.rights.account
        if not self.for_agents and context.actor.origin is not Origin.PERSON:
            fix = "Ask the user to run it in a terminal of their own."
            raise Forbidden("Only a person can do this, and the request comes from an agent or its shell.", fix=fix)
        if self.need is Need.OWNER and user.id != LOCAL_USER:
            raise Forbidden("Only the server's owner can do this, on its machine.")
        if self.need is not Need.OWNER and not user.role.reaches(self.need.value):
            raise Forbidden(
                f"{user.id} is a {user.role}, and this takes the role {self.need.value}.", fix="Ask an admin."
            )

    def _suggest_fix(self, error: str) -> str:
        """Return how to correct a request: the description of the field at fault, or else the list of fields."""
        _, schemas = msgspec.json.schema_components([self.request])
        at_fault = _FIELD_AT_FAULT.findall(error)
        # The request's own field, as in `$.links[0].type`; but each of a batch of events has fields of its own.
        for name in [name for name in at_fault if name != "events"] or at_fault:
            for schema in schemas.values():
                if description := schema.get("properties", {}).get(name, {}).get("description"):
                    return f"`{name}`: {description}"
        return f"The fields are: {', '.join(self.request.__struct_fields__)}."


def operation(
    method: str, path: str, need: Need, *, on_team_server: bool = False, for_agents: bool | None = None
) -> Callable[[Callable[..., Reply]], Operation[Reply]]:
    """Declare an operation. By default, agents cannot call one that takes an admin or the owner."""
    is_for_agents = need in (Need.READ, Need.WRITE) if for_agents is None else for_agents

    def declare(handler: Callable[..., Reply]) -> Operation[Reply]:
        hints = get_type_hints(handler)
        del hints["context"]
        request, reply = hints.pop("request"), hints.pop("return")
        dependencies = tuple(hints.values())
        return Operation(method, path, need, on_team_server, is_for_agents, handler, request, reply, dependencies)

    return declare


def _describe_error(error: str, arguments: object) -> str:
    """Return a validation error's message, with the value at fault where that is short and safe to show."""
    if (plain := _PLAIN_FIELD.search(error)) and isinstance(arguments, dict) and "length" not in error:
        return f"`{plain[1]}` cannot be {_quoted(arguments.get(plain[1]))}."
    if missed := _PATTERN_MISSED.search(error):  # The field's description says it in words.
        path = missed[1]
        field = re.findall(r"\.(\w+)", path)[-1]
        verb = "hold" if path.endswith("]") else "be"
        return f"`{field}` cannot {verb} {_quoted(_value_at(arguments, path))}."
    return f"{error}."


def _value_at(value: object, path: str) -> object:
    """Return the value at a path such as `.teams[0]`, or as far along it as there is one."""
    for step in re.findall(r"\w+", path):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
    return value


def _quoted(value: object) -> str:
    return clip(well_formed(json.dumps(value, default=str, ensure_ascii=False)), 60)


def _without_surrogates(arguments: object) -> object:
    """Return the arguments without lone surrogates. Encoding finds one far sooner than a walk does."""
    try:
        msgspec.json.encode(arguments)
    except UnicodeError:
        return _well_formed(arguments)
    return arguments


def _well_formed(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {_well_formed(key): _well_formed(item) for key, item in value.items()}
    return [_well_formed(item) for item in value] if isinstance(value, list) else value
