"""Builds the OpenAPI description of the public routes."""

import re
from typing import Annotated, Any

import msgspec

from afterword import __version__
from afterword.api.operation import Operation
from afterword.model.errors import ErrorCode
from afterword.server.monitoring import PROBES
from afterword.server.operations import OPERATIONS
from afterword.server.stream_messages import StreamMessage

_REFUSALS = {
    400: "The request is not valid.",
    401: "The token is missing, unknown, revoked or expired.",
    403: "The caller may not do this.",
    404: "What it names is not there, or the caller may not see it.",
    409: "Another came first.",
    413: "The request is too large.",
    429: "There were too many requests. `Retry-After` says when to try again.",
    503: "The store cannot be used just now, or the server is full.",
}
_CODES = f"Stable, unlike `detail`. Later versions may add to these: {', '.join(ErrorCode)}."


class Problem(msgspec.Struct):
    """RFC 9457."""

    type: str
    title: str
    status: int
    code: Annotated[str, msgspec.Meta(description=_CODES)]
    detail: str


def describe() -> dict[str, Any]:
    """Return the OpenAPI document."""
    public = [operation for operation in OPERATIONS if operation.is_public]
    requests = [operation.request for operation in public if _has_body(operation)]
    types = [Problem, StreamMessage, *requests, *(operation.reply for operation in public)]
    references, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(types, references, strict=True))
    failure = {
        "description": "What went wrong.",
        "content": {"application/problem+json": {"schema": schema_of[Problem]}},
    }
    refusals = {str(status): {"$ref": f"#/components/responses/{status}"} for status in _REFUSALS}
    failures = {**refusals, "default": failure}
    paths = _other_paths(schema_of[StreamMessage], failures)
    for operation in public:
        in_path = _path_parameters(operation)
        entry = paths.setdefault(operation.path, {})[operation.method.lower()] = {
            "operationId": operation.handler.__name__,
            "description": operation.handler.__doc__ or "",
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path
            ],
            "responses": {
                "200": {"description": "Done.", "content": _json_content(schema_of[operation.reply])},
                **failures,
            },
        }
        if _has_body(operation):
            _remove_fields(schemas[operation.request.__name__], in_path)
            entry["requestBody"] = {"required": True, "content": _json_content(schema_of[operation.request])}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Afterword", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {str(status): {**failure, "description": why} for status, why in _REFUSALS.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _other_paths(stream_schema: dict[str, Any], failures: dict[str, Any]) -> dict[str, Any]:
    """Describe the routes that are not operations: health, metrics and the stream."""
    probe = {
        "name": "probe",
        "in": "query",
        "description": "`live` asks only whether it runs. `ready` gives no cause. Both take any Host header.",
        "schema": {"enum": list(PROBES)},
    }
    health = {"summary": "Whether the server can write, and is not stopping.", "security": [], "parameters": [probe]}
    metrics = {"description": "In Prometheus's text format.", "content": {"text/plain": {"schema": {"type": "string"}}}}
    paths: dict[str, Any] = {
        "/health": {"get": {**health, "responses": {"200": {"description": "It can."}, **failures}}},
        "/metrics": {
            "get": {"summary": "This server's metrics, for an admin.", "responses": {"200": metrics, **failures}}
        },
    }
    sent = {
        "description": "Each message's data is this.",
        "content": {"text/event-stream": {"schema": stream_schema}},
    }
    paths["/v1/stream"] = {
        "get": {
            "description": "Events, memories and audit entries as server-sent events. It begins with the latest, or "
            "resumes from `Last-Event-ID` or `after`. A message of the kind `access` says to read your rights again.",
            "parameters": [
                {"name": name, "in": "query", "schema": {"type": "string"}} for name in ("project", "after")
            ],
            "responses": {"200": sent, **failures},
        }
    }
    return paths


def _path_parameters(operation: Operation[Any]) -> list[str]:
    return re.findall(r"{(\w+)}", operation.path)


def _has_body(operation: Operation[Any]) -> bool:
    return bool(set(operation.request.__struct_fields__) - set(_path_parameters(operation)))


def _remove_fields(schema: dict[str, Any], fields: list[str]) -> None:
    for name in fields:
        del schema["properties"][name]
        schema["required"].remove(name)


def _json_content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
