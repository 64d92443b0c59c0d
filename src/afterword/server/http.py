"""Helpers that all routes share: the caller's context, reading request bodies, and error responses."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

import msgspec
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.api.context import Context
from afterword.capture.delivery import is_isolated
from afterword.capture.events import agent_role
from afterword.hook.transport import OUTDATED, is_newer
from afterword.model.errors import AfterwordError, ErrorCode, Invalid, TooLarge, TooMany, Unavailable
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.server.services import Services
from afterword.store.protocol import Catalog
from afterword.support.out_of_memory import is_out_of_memory, out_of_memory_error
from afterword.text.strings import well_formed

MAX_BODY = 32 * 1024 * 1024
# Parsed, a body of nothing but `[],` would take fifty times its size.
MAX_VALUES = 1_000_000
_TOO_MANY_VALUES = re.compile(rf'(?:(?:[^",\[{{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{{]){{{MAX_VALUES}}}+', re.DOTALL)
RETRY_SECONDS = 2
_MAX_CATALOG_SECONDS = 1.0
CALLER = "afterword.caller"
_IS_LOCAL = "afterword.local"
T = TypeVar("T")
log = logging.getLogger(__name__)


class Caller(NamedTuple):
    """Who a request was authenticated as."""

    user: str
    # The token's id. The owner's has none.
    token: str = ""
    # The id of the viewer's sign-in, if the request comes from one.
    login: str = ""
    # The catalog against which the token was checked, and when that was.
    catalog: Catalog | None = None
    checked_at: float = 0.0


def request_context(services: Services, request: Request, origin: Origin, *, afresh: bool = False) -> Context:
    """Return the context for an authenticated request. A header may lower the route's origin, and never raises it.

    Rights come from the catalog that the token was checked against, unless `afresh` or the body was slow to come.
    """
    caller: Caller = request.scope[CALLER]
    role, mode, holder = (
        unquote(request.headers.get(f"afterword-{name}", "")) for name in ("role", "role-mode", "holder")
    )
    origin = Origin.AGENT if request.headers.get("afterword-origin") == Origin.AGENT else origin
    folder = _hex_header(request, "afterword-folder")
    capture = request.headers.get("afterword-capture") != "off"
    actor = Actor(caller.user, origin, agent_role(role), well_formed(folder))
    is_recent = time.monotonic() - caller.checked_at < _MAX_CATALOG_SECONDS
    catalog = caller.catalog if is_recent and not afresh else None
    return services.context(actor, folder, is_isolated(mode), agent_role(holder), capture, caller.token, catalog)


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def problem_response(status: int, code: ErrorCode, detail: str, **facts: object) -> Response:
    """Return an error reply with RFC 9457 problem details."""
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "detail": detail,
        **facts,
    }
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps(body), status, headers, media_type="application/problem+json")


def error_response(error: Exception) -> Response:
    """Return the problem response for an exception."""
    failure = explain_error(error)
    response = problem_response(failure.status, failure.code, str(failure), **failure.facts)
    if isinstance(failure, TooMany):
        response.headers["Retry-After"] = str(failure.seconds)
    elif isinstance(failure, Unavailable):
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    return response


def explain_error(error: Exception) -> AfterwordError:
    """Return the error to show the caller. One that was not foreseen is logged, and its message withheld."""
    if isinstance(error, AfterwordError):
        return error
    log.error("A request failed", exc_info=error)
    if is_out_of_memory(error):
        return out_of_memory_error()
    if isinstance(error, msgspec.DecodeError):  # SQLite does not check the text in its rows.
        fix = "Run `afterword reindex`."
        return Unavailable("Something stored cannot be read, so the index may be damaged.", fix=fix)
    return AfterwordError(
        f"Afterword failed with {type(error).__name__}.", fix="logs/server.log in the data dir says more."
    )


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Run a function on a worker thread. Everything below the server is plain blocking code."""
    return await asyncio.get_running_loop().run_in_executor(None, work, *arguments)


async def read_body(request: Request, max_bytes: int = MAX_BODY) -> bytes:
    """Return a request's body. Raise TooLarge as soon as it is known to be over the limit."""

    def check(length: int) -> None:
        if length > max_bytes:
            size = f"{max_bytes // 2**20} MiB" if max_bytes >= 2**20 else f"{max_bytes:,} bytes"
            raise TooLarge(f"The request is larger than {size}.", fix="Send it in parts.")

    check(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check(len(body))
    except ClientDisconnect as error:
        raise Invalid("The request was cut short.") from error
    return bytes(body)


def parse_object(body: bytes) -> dict[str, Any]:
    """Parse a body as a JSON object. An empty body counts as `{}`."""
    try:
        text = body.decode("utf-8-sig")
        if len(text) > MAX_VALUES and _TOO_MANY_VALUES.match(text):
            raise TooLarge(f"The request holds more than {MAX_VALUES:,} JSON values.", fix="Send it in parts.")
        value = json.loads(text) if body.strip() else {}
    except RecursionError as error:
        raise Invalid("The request is not JSON that can be read: it is nested too deeply.") from error
    except ValueError as error:
        raise Invalid(f"The request is not JSON: {error}.") from error
    if not isinstance(value, dict):
        raise Invalid("The request must be a JSON object.")
    return value


def is_local(request: Request) -> bool:
    """Return whether the request came by the Unix socket."""
    return _IS_LOCAL in request.scope


def _hex_header(request: Request, header: str) -> str:
    """Decode a hexadecimal header that our own clients send. Over TCP it is ignored."""
    if not is_local(request):
        return ""
    try:
        return bytes.fromhex(request.headers.get(header, "")).decode(errors="surrogateescape")
    except ValueError as error:
        raise Invalid(f"The {header} header is not hexadecimal.") from error


def socket_middleware(app: ASGIApp, stop_server: Callable[[], None]) -> ASGIApp:
    """Wrap the application for the Unix socket, where each caller is the owner and needs no token.

    Only the data dir's owner can reach the socket. A call from a newer install stops this server.
    """

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        if is_newer(Headers(scope=scope).get("afterword-build", "")):
            stop_server()
            await problem_response(OUTDATED, ErrorCode.SERVER_OUTDATED, "A newer install is taking over.")(
                scope, receive, send
            )
        else:
            await app({**scope, _IS_LOCAL: True, CALLER: Caller(LOCAL_USER)}, receive, send)

    return middleware
