"""What every route shares: who may call, how much they may send, and how errors look."""

import asyncio
import hmac
import json
import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from starlette.datastructures import Headers
from starlette.requests import Request, cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.hook.transport import OUTDATED, is_newer
from afterword.model.errors import AfterwordError, Invalid, TooLarge
from afterword.server.sign_in import SignIn

MAX_BODY = 32 * 1024 * 1024
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_OPEN = ("/health", "/", "/sign-in")
_IS_LOCAL = "afterword.local"
T = TypeVar("T")
log = logging.getLogger(__name__)


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def problem(status: int, detail: str) -> Response:
    """RFC 9457."""
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps(body), status, headers, media_type="application/problem+json")


def explained(error: Exception) -> AfterwordError:
    if isinstance(error, AfterwordError):
        return error
    log.error("A request failed", exc_info=error)
    return AfterwordError(
        f"Afterword failed with {type(error).__name__}.", fix="logs/server.log in the data dir says more."
    )


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Everything below the server is plain blocking code."""
    return await asyncio.get_running_loop().run_in_executor(None, work, *arguments)


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise TooLarge(f"The request is larger than {MAX_BODY // 2**20} MiB.", fix="Send it in parts.")
    return bytes(body)


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The request is not JSON: {error}.") from error
    if not isinstance(value, dict):
        raise Invalid("The request must be a JSON object.")
    return value


def is_local(request: Request) -> bool:
    return _IS_LOCAL in request.scope


def unhexed(request: Request, header: str) -> str:
    """A header of our own clients. Over TCP it counts for nothing."""
    try:
        return bytes.fromhex(request.headers.get(header, "") if is_local(request) else "").decode(
            errors="surrogateescape"
        )
    except ValueError as error:
        raise Invalid(f"The {header} header is not hexadecimal.") from error


def socket_door(app: ASGIApp, make_way: Callable[[], None]) -> ASGIApp:
    """Only the data dir's owner can reach the socket, so it needs no token."""

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        if is_newer(Headers(scope=scope).get("afterword-build", "")):
            make_way()
            await problem(OUTDATED, "A newer install is taking over.")(scope, receive, send)
        else:
            await app({**scope, _IS_LOCAL: True}, receive, send)

    return door


def loopback_door(app: ASGIApp, token: str, sign_in: SignIn) -> ASGIApp:
    """Any program on the machine can reach the port, and so can any web page in a browser."""

    def refusal(scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if _host_name(host) not in _LOOPBACK:
            return problem(421, "This server answers only to 127.0.0.1 and localhost.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return problem(403, "Requests from other origins are refused.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_known = scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())
        # A page on another port is the same site, and would be lent the cookie.
        if not scheme and headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
            is_known = sign_in.knows(cookie_parser(headers.get("cookie", "")).get(sign_in.cookie_name, ""))
        if not is_known and scope["path"] not in _OPEN and not scope["path"].startswith("/ui/"):
            return problem(
                401, "Send `Authorization: Bearer` with the token from the file that `afterword status` names."
            )
        if scope["path"].startswith("/local/"):
            return problem(404, "There is no such route. /openapi.json lists them.")
        return None

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        await (refusal(scope) or app)(scope, receive, send)

    return door


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
