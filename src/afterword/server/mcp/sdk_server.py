"""Serves MCP with the official SDK: the tools, and the resources and prompts that are made from them."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

import msgspec
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from afterword import __version__
from afterword.admin.ops import status
from afterword.api.context import Context
from afterword.hook.bridge import MAX_MESSAGE_BYTES
from afterword.model.memory import Origin
from afterword.server.http import T, explain_error, in_thread, request_context
from afterword.server.mcp.catalog import TOOLS, offered_tools
from afterword.server.mcp.fast_path import run_tool
from afterword.server.services import Services

_INSTRUCTIONS = (
    "Afterword is this project's memory, shared by every coding agent. "
    "Search it when earlier work, decisions or failures may bear on the task."
)
_SCHEME = "afterword://"
_VIEWS = {
    "status": "The store's counts and warnings.",
    "sessions": "The project's recent sessions.",
    "handoff": "Where work left off.",
    "recall": "What the project's memory holds about a topic.",
}
Call = ServerRequestContext[Any, Any]


def _render_view(services: Services, context: Context, name: str, query: str, project: str) -> str:
    """Return the text of a view, which is offered both as a resource and as a prompt."""
    if name == "status":
        return msgspec.json.encode(status.status.run(services, context, {})).decode()
    if name == "recall":
        return TOOLS["search"].call(services, context, {"query": query, "project": project})
    return TOOLS["timeline" if name == "sessions" else name].call(services, context, {"project": project})


def session_manager(services: Services) -> StreamableHTTPSessionManager:
    """Return the SDK's HTTP session manager, with handlers for tools, resources and prompts."""
    tools = offered_tools(services.settings.mcp_toolsets)

    async def run(call: Call, work: Callable[..., T], *arguments: Any) -> T:
        assert call.request is not None
        return await in_thread(work, request_context(services, call.request, Origin.AGENT), *arguments)

    async def view(call: Call, name: str, query: str, project: str) -> str:
        if name not in _VIEWS:
            raise MCPError(types.INVALID_PARAMS, f"There is no {name!r}. There are: {', '.join(_VIEWS)}.")
        try:
            return await run(call, partial(_render_view, services), name, query, project)
        except Exception as error:
            raise MCPError(types.INVALID_PARAMS, str(explain_error(error))) from error

    async def list_tools(call: Call, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=tool.name,
                    description=tool.description,
                    input_schema=tool.input_schema(),
                    annotations=types.ToolAnnotations(
                        read_only_hint=not tool.writes,
                        destructive_hint=False,
                        idempotent_hint=not (tool.toolset == "coordination" and tool.writes),
                        open_world_hint=False,
                    ),
                )
                for tool in tools.values()
            ]
        )

    async def call_tool(call: Call, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name!r}. There are: {', '.join(tools)}.")
        text, failed = await run(call, partial(run_tool, tools[params.name], services, arguments=params.arguments))
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def list_resources(call: Call, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(
            resources=[
                types.Resource(uri=_SCHEME + name, name=name, description=description)
                for name, description in _VIEWS.items()
                if name != "recall"
            ]
        )

    async def list_templates(call: Call, params: object) -> types.ListResourceTemplatesResult:
        paths = {"recall": "recall/{query}{?project}", "sessions": "sessions{?project}", "handoff": "handoff{?project}"}
        return types.ListResourceTemplatesResult(
            resource_templates=[
                types.ResourceTemplate(uri_template=_SCHEME + path, name=name, description=_VIEWS[name])
                for name, path in paths.items()
            ]
        )

    async def read_resource(call: Call, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        path, _, project = str(params.uri).removeprefix(_SCHEME).partition("?project=")
        name, _, query = path.partition("/")
        text = await view(call, name, unquote(query), unquote(project))
        kind = "application/json" if name == "status" else "text/markdown"
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, text=text, mime_type=kind)]
        )

    async def list_prompts(call: Call, params: object) -> types.ListPromptsResult:
        project = types.PromptArgument(name="project", description="Omit for the current repository.", required=False)
        query = types.PromptArgument(name="query", description="The topic.", required=True)
        arguments = {"status": [], "recall": [query, project]}
        return types.ListPromptsResult(
            prompts=[
                types.Prompt(name=name, description=description, arguments=arguments.get(name, [project]))
                for name, description in _VIEWS.items()
            ]
        )

    async def get_prompt(call: Call, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        given = params.arguments or {}
        text = await view(call, params.name, given.get("query", ""), given.get("project", ""))
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=types.TextContent(text=text))])

    server = Server(
        "afterword",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )
    # Host, Origin and the token are checked for every route alike, before a request gets here.
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_MESSAGE_BYTES
    )
