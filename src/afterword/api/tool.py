"""An MCP tool: an operation, the arguments that an agent may give it, and the words of its reply."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from afterword.api.context import Context
from afterword.api.dependencies import Provider
from afterword.api.operation import Operation
from afterword.model.board import holder_line
from afterword.model.errors import Invalid
from afterword.model.memory import LinkType
from afterword.text.keys import plain_key

CURATION, COORDINATION = "curation", "coordination"
PROJECT_HELP = "Omit for the current repository."


@dataclass(frozen=True)
class Tool:
    """One MCP tool. `show` turns its operation's reply into the text that the model reads."""

    name: str
    description: str
    operation: Operation[Any]
    # The fields of the operation's request that an agent may set, each with a word on it.
    arguments: dict[str, str]
    show: Callable[[Any], str]
    writes: bool = False
    # Empty for the tools that every agent gets.
    toolset: str = ""
    # What its `action` argument chooses from. `operation` is the default.
    actions: dict[str, Operation[Any]] = dataclasses.field(default_factory=dict)
    # For the board's tools, whose replies name the caller's holder id: finds one that was made for this call.
    holder_in: Callable[[Any], str] | None = None

    def call(self, provider: Provider, context: Context, arguments: dict[str, Any]) -> str:
        """Run the operation that the arguments choose, and return the text for the model."""
        # Models send null for what they mean to leave out, and Gemini CLI adds an argument of its own.
        given = {name: value for name, value in arguments.items() if value is not None and name != "wait_for_previous"}
        operation = self._operation_for(given.pop("action", "")) if self.actions else self.operation
        if unknown := sorted(given.keys() - self.arguments.keys()):
            raise Invalid(f"Unknown argument: {', '.join(unknown)}.", fix=f"It takes {', '.join(self.arguments)}.")
        if missing := [
            name for name in self.arguments if name in _required_fields(operation.request) and name not in given
        ]:
            fix = self._actions_help if self.actions else f"It takes {', '.join(self.arguments)}."
            raise Invalid(f"Missing argument: {', '.join(missing)}.", fix=fix)
        try:
            reply = operation.run(provider, context, given)
        except Invalid as error:
            if given.keys() <= set(operation.request.__struct_fields__):
                raise
            raise Invalid(str(error), fix=f"That is for another action. {self._actions_help}") from error
        if self.holder_in is None:
            return self.show(reply)
        holder = context.holder or self.holder_in(reply)
        return f"{holder_line(holder)}\n{self.show(reply)}" if holder else self.show(reply)

    @property
    def _actions_help(self) -> str:
        return f"The actions are: {', '.join(self.actions)}."

    def _operation_for(self, action: object) -> Operation[Any]:
        if not action:
            return self.operation
        for name, operation in self.actions.items():
            if plain_key(name) == plain_key(str(action)):
                return operation
        raise Invalid("There is no such action.", fix=self._actions_help)

    def input_schema(self) -> dict[str, Any]:
        """Return the JSON schema of the tool's arguments.

        It has plain types only: one schema that a model's API rejects fails every request of the session.
        """
        kinds = [each.request for each in self.actions.values() or [self.operation]]
        _, schemas = msgspec.json.schema_components(kinds)
        requests = [schemas[kind.__name__] for kind in kinds]
        properties: dict[str, Any] = {}
        if self.actions:
            default = next(name for name, each in self.actions.items() if each is self.operation)
            properties["action"] = {"type": "string", "enum": list(self.actions), "description": f"Default {default}."}
        for name, description in self.arguments.items():
            field = next(filter(None, (each["properties"].get(name) for each in requests)))
            field = next(option for option in field.get("anyOf", [field]) if option.get("type") != "null")
            plain = {
                "type": field.get("type", "string"),
                **({"items": _item_schema(field)} if "items" in field else {}),
            }
            properties[name] = {**plain, "description": description} if description else plain
        required = [name for name in self.arguments if all(name in each.get("required", []) for each in requests)]
        return {"type": "object", "properties": properties, "required": required}


@cache
def _required_fields(request: type[msgspec.Struct]) -> set[str]:
    return {field.name for field in msgspec.structs.fields(request) if field.required}


def _item_schema(field: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of a list's items, without references."""
    if field["items"] != {"$ref": "#/$defs/Link"}:
        return {"type": field["items"].get("type", "string")}
    link = {"type": {"type": "string", "enum": list(LinkType)}, "to": {"type": "string", "description": "Its id."}}
    return {"type": "object", "properties": link, "required": list(link)}
