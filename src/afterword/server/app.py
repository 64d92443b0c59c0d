"""Builds the ASGI application: a route for each operation, and those for MCP, the viewer and monitoring."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from afterword.api.operation import Operation
from afterword.model.errors import ErrorCode, Invalid
from afterword.model.memory import Origin
from afterword.projects.resolve import project_to_read
from afterword.server import monitoring, openapi, viewer
from afterword.server.http import (
    error_response,
    in_thread,
    json_response,
    parse_object,
    problem_response,
    read_body,
    request_context,
)
from afterword.server.mcp import fast_path
from afterword.server.operations import OPERATIONS
from afterword.server.services import Services
from afterword.server.sign_in import SignIn
from afterword.server.stream import Stream

Handler = Callable[[Request, bytes], Response]


def build_app(
    services: Services, mcp: ASGIApp, sign_in: SignIn, stop: Callable[[], None], is_stopping: Callable[[], bool]
) -> Starlette:
    """Return the application with all routes. The caller wraps it in middleware that says who is calling."""

    def stop_server(request: Request, body: bytes) -> Response:
        stop()
        return json_response({})

    def sign_in_link(request: Request, body: bytes) -> Response:
        project_path = ""
        with suppress(Invalid):
            if project := project_to_read(request_context(services, request, Origin.PERSON), ""):
                project_path = quote(project.name, safe="")
        return json_response({"url": f"{services.info.url}/sign-in?code={sign_in.new_code()}#/{project_path}"})

    def handler_for(operation: Operation[object]) -> Handler:
        def handler(request: Request, body: bytes) -> Response:
            context = request_context(services, request, Origin.PERSON)
            return json_response(operation.run(services, context, {**parse_object(body), **request.path_params}))

        return handler

    routes = [
        *(_route(operation.method, operation.path, handler_for(operation)) for operation in OPERATIONS),
        _route("POST", "/local/stop", stop_server),
        _route("POST", "/local/sign-in", sign_in_link),
        _route("POST", "/local/tool-call", partial(fast_path.answer, services)),
        Route("/v1/stream", Stream(services, is_stopping), methods=["GET"]),
        *viewer.routes(services, sign_in),
        Route("/health", partial(monitoring.health, services, is_stopping)),
        _route("GET", "/metrics", partial(monitoring.metrics, services)),
        _route("GET", "/openapi.json", lambda request, body: json_response(openapi.describe())),
        Route("/mcp", mcp, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})


def _route(method: str, path: str, handler: Handler) -> Route:
    """Return a route that runs the handler on a thread, and turns its errors into problem responses."""

    async def endpoint(request: Request) -> Response:
        try:
            return await in_thread(handler, request, await read_body(request))
        except Exception as error:
            return error_response(error)

    return Route(path, endpoint, methods=[method])


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    detail = f"There is no {request.method} route here. /openapi.json lists the routes."
    response = problem_response(error.status_code, ErrorCode.NO_SUCH_ROUTE, detail)
    response.headers.update(error.headers or {})
    return response
