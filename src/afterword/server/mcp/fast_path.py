"""Answers the bridge's tool calls and pings as the MCP SDK would. Loading the SDK takes over a second and 40 MB."""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from starlette.requests import Request
from starlette.responses import Response

from afterword import __version__
from afterword.api.context import Context
from afterword.api.tool import Tool
from afterword.model.errors import NotFound
from afterword.model.memory import Origin
from afterword.server.http import explain_error, parse_object, request_context
from afterword.server.mcp.catalog import offered_tools
from afterword.server.services import Services

# From this version on, each message says its own, and there is no handshake and no ping.
_FIRST_STATELESS_VERSION = "2026-07-28"
_COMPLETE = {
    "resultType": "complete",
    "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "afterword", "version": __version__}},
}


class _Meta(Struct):
    version: str = field(default="", name="io.modelcontextprotocol/protocolVersion")
    capabilities: dict[str, Any] | None = field(default=None, name="io.modelcontextprotocol/clientCapabilities")


class _Params(Struct, forbid_unknown_fields=True):
    name: str = ""
    arguments: dict[str, Any] | None = None
    meta: _Meta = field(default_factory=_Meta, name="_meta")


class _Message(Struct):
    jsonrpc: Literal["2.0"]
    id: int | str
    method: Literal["tools/call", "ping"]
    params: _Params = field(default_factory=_Params)


def run_tool(tool: Tool, services: Services, context: Context, arguments: dict[str, Any] | None) -> tuple[str, bool]:
    """Call a tool, and return the text for the model and whether the call failed."""
    try:
        return tool.call(services, context, arguments or {}), False
    except Exception as error:
        return str(explain_error(error)), True


def answer(services: Services, request: Request, body: bytes) -> Response:
    """Answer a tool call or a ping. Raise NotFound for any other message, which the bridge then takes to the SDK."""
    try:
        message = msgspec.convert(parse_object(body), _Message)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise NotFound(str(error)) from error
    params = message.params
    version = request.headers.get("mcp-protocol-version", "")
    is_negotiated = "" < version < _FIRST_STATELESS_VERSION and not params.meta.version
    is_stateless = params.meta.version == _FIRST_STATELESS_VERSION and params.meta.capabilities is not None
    tool = offered_tools(services.settings.mcp_toolsets).get(params.name)
    result: dict[str, Any]
    if message.method == "ping" and is_negotiated:
        result = {}
    elif message.method == "tools/call" and tool and (is_negotiated or is_stateless):
        text, failed = run_tool(tool, services, request_context(services, request, Origin.AGENT), params.arguments)
        result = {"content": [{"type": "text", "text": text}], "isError": failed}
        if is_stateless:
            result |= _COMPLETE
    else:
        raise NotFound("This is no ordinary call of a tool.")
    return Response(json.dumps({"jsonrpc": "2.0", "id": message.id, "result": result}), media_type="application/json")
