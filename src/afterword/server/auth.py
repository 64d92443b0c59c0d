"""Authenticates requests to the TCP port, which any program can reach, and so can any web page in a browser."""

import hmac
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.access import tokens
from afterword.model.access import Token
from afterword.model.errors import ErrorCode, Unauthorized
from afterword.model.memory import LOCAL_USER
from afterword.server.http import CALLER, Caller, error_response, in_thread, problem_response
from afterword.server.monitoring import is_probe, with_request_metrics
from afterword.server.rate_limit import RateLimiter
from afterword.server.services import Services
from afterword.server.sign_in import Login, SignIn, check_not_signed_out
from afterword.store.protocol import Catalog
from afterword.support.server_urls import is_loopback

LIMITER = "afterword.limiter"
_PUBLIC_PATHS = ("/health", "/", "/sign-in", "/sign-out")
_NO_TOKEN = "Send `Authorization: Bearer` with your token. The owner's is in the file that `afterword status` names."


class AuthMiddleware:
    """ASGI middleware that checks a request's host, origin and credentials, and puts its Caller in the scope."""

    def __init__(self, app: ASGIApp, services: Services, sign_in: SignIn) -> None:
        self._app, self._services, self._sign_in = app, services, sign_in
        self._store = services.system.unrestricted
        self._public_url = services.settings.public_url.rstrip("/").lower()
        self._is_exposed = not is_loopback(services.settings.host)
        self._limiter = RateLimiter(services.settings.rate_limit, cache=services.cache)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope = {**scope, LIMITER: self._limiter}
        headers = Headers(scope=scope)
        send = with_request_metrics(self._services.metrics, scope, send)
        refusal = self._check_host_and_origin(scope, headers)
        if not refusal and scope["path"] not in _PUBLIC_PATHS and not scope["path"].startswith("/ui/"):
            try:
                scope[CALLER] = await self._authenticate(headers)
            except Exception as error:
                refusal = error_response(error)
        if not refusal and scope["path"].startswith("/local/"):
            refusal = problem_response(
                404, ErrorCode.NO_SUCH_ROUTE, "There is no such route. /openapi.json lists them."
            )
        await (refusal or self._app)(scope, receive, send)

    def _check_host_and_origin(self, scope: Scope, headers: Headers) -> Response | None:
        """Return a refusal if the request names a foreign host or comes from another origin."""
        host = headers.get("host", "")
        name, public_name = _host_name(host), urlsplit(self._public_url).hostname
        # A name that a stranger has pointed at loopback would let their page in.
        is_ours = name in ("127.0.0.1", "localhost", "::1") or (name and name == public_name)
        if not (self._is_exposed or is_ours or is_probe(scope)):
            return problem_response(
                421,
                ErrorCode.WRONG_HOST,
                "This server answers only to 127.0.0.1 and localhost, and to its `public_url`.",
            )
        origin = headers.get("origin")
        if origin is not None and origin not in (f"{scope['scheme']}://{host}", self._public_url or None):
            return problem_response(
                403, ErrorCode.FORBIDDEN, "Requests from other origins are refused. Behind a proxy, set `public_url`."
            )
        return None

    async def _authenticate(self, headers: Headers) -> Caller:
        """Return who is calling, by bearer token or viewer sign-in. Raise Unauthorized if neither holds."""
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if is_owner_token(self._services, secret.strip()):
                return Caller(LOCAL_USER)
            return await in_thread(self._admit, lambda catalog: tokens.find_token(catalog, secret.strip()))
        if not scheme and (login := self._sign_in.login_of(headers)):
            return await in_thread(self._admit_viewer, login)
        raise Unauthorized(_NO_TOKEN, code=ErrorCode.NO_TOKEN)

    def _admit_viewer(self, login: Login) -> Caller:
        check_not_signed_out(self._store, login.id)
        if not login.token:
            return Caller(LOCAL_USER, login=login.id)
        caller = self._admit(lambda catalog: catalog.get_record(Token, login.token))
        return caller._replace(login=login.id)

    def _admit(self, find: Callable[[Catalog], Token | None]) -> Caller:
        """Look up a token, check it, count the request against its rate limit, and return its caller."""
        checked_at = time.monotonic()
        catalog = self._services.system.catalog()
        if (token := find(catalog)) is None:
            raise Unauthorized("This token is not known here.", fix="Check that it is whole, and for this server.")
        tokens.check_valid(catalog, token)
        self._limiter.count(token.id)
        return Caller(token.user, token.id, catalog=catalog, checked_at=checked_at)


def is_owner_token(services: Services, secret: str) -> bool:
    """Return whether the secret is the token of the data dir's owner."""
    return bool(secret) and hmac.compare_digest(secret.encode(errors="replace"), services.info.token.encode())


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
