"""An operation is one function. Its route, its OpenAPI entry and its input checks come from its signature."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec
from msgspec import Struct

from afterword.model.errors import Invalid
from afterword.model.text import clip, well_formed
from afterword.operations.context import Context

_PLAIN_FIELD = re.compile(r"(?:[<>]=|regex|enum value).* - at `\$\.(\w+)`$")
_FIELD_AT_FAULT = re.compile(r"\.(\w+)(?=[^ `]*`$)")


class Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Operation(Generic[Reply]):
    method: str
    path: str
    handler: Callable[[Context, Any], Reply]
    request: type[Request]
    reply: Any

    @property
    def is_public(self) -> bool:
        """The others serve the `afterword` command over the local socket, and may change."""
        return self.path.startswith("/v1/")

    def __call__(self, context: Context, request: Request) -> Reply:
        return self.handler(context, request)

    def run(self, context: Context, arguments: object) -> Reply:
        try:
            request = msgspec.convert(_well_formed(arguments), self.request)
        except (msgspec.ValidationError, RecursionError) as error:
            raise Invalid(_cause(str(error), arguments), fix=self._advice(str(error))) from error
        return self.handler(context, request)

    def _advice(self, error: str) -> str:
        _, schemas = msgspec.json.schema_components([self.request])
        # The request's own field, as in `$.links[0].type`; but each of a batch of events has fields of its own.
        for name in [name for name in _FIELD_AT_FAULT.findall(error) if name != "events"] or _FIELD_AT_FAULT.findall(
            error
        ):
            for schema in schemas.values():
                if description := schema.get("properties", {}).get(name, {}).get("description"):
                    return f"`{name}`: {description}"
        return f"The fields are: {', '.join(self.request.__struct_fields__)}."


def operation(method: str, path: str) -> Callable[[Callable[[Context, Any], Reply]], Operation[Reply]]:
    def declare(handler: Callable[[Context, Any], Reply]) -> Operation[Reply]:
        hints = get_type_hints(handler)
        return Operation(method, path, handler, hints["request"], hints["return"])

    return declare


def _cause(error: str, arguments: object) -> str:
    if (plain := _PLAIN_FIELD.search(error)) and isinstance(arguments, dict) and "length" not in error:
        return f"`{plain[1]}` cannot be {clip(json.dumps(arguments.get(plain[1]), default=str), 60)}."
    return f"{error}."


def _well_formed(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {_well_formed(key): _well_formed(item) for key, item in value.items()}
    return [_well_formed(item) for item in value] if isinstance(value, list) else value
