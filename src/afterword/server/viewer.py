"""Serves the viewer's files, sign-in and sign-out. All else that it needs comes from the public REST API."""

from contextlib import suppress
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from afterword.access import tokens
from afterword.model.access import SignOut, Token
from afterword.model.audit import AuditEvent
from afterword.model.errors import Conflict, ErrorCode, Unauthorized
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.server.auth import LIMITER, is_owner_token
from afterword.server.http import error_response, in_thread, json_response, parse_object, problem_response, read_body
from afterword.server.rate_limit import RateLimiter
from afterword.server.services import Services
from afterword.server.sign_in import COOKIE_SECONDS, Credentials, Login, SignIn

_FOLDER = Path(__file__).parents[1] / "web"
_MAX_SIGN_IN_BYTES = 4096
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def routes(services: Services, sign_in: SignIn) -> list[Route]:
    """Return the viewer's routes."""
    store = services.system.unrestricted
    files = {str(path.relative_to(_FOLDER)): path for path in _FOLDER.rglob("*") if path.suffix in _TYPES}

    async def serve_file(request: Request) -> Response:
        if (path := files.get(request.path_params.get("name", "index.html"))) is None:
            return problem_response(404, ErrorCode.NOT_FOUND, "The viewer has no such file.")
        return FileResponse(path, media_type=_TYPES[path.suffix], headers=_HEADERS)

    async def sign_in_by_link(request: Request) -> Response:
        if (credentials := sign_in.redeem(request.query_params.get("code", ""))) is None:
            return Response(
                "This link has been used, or is too old. Run `afterword ui` for a new one.", 401, _HEADERS, "text/plain"
            )
        key = f'<meta name="viewer-key" content="{credentials.key}" />'
        page = files["index.html"].read_text("utf-8").replace("</head>", f"{key}</head>")
        response = HTMLResponse(page, headers={**_HEADERS, "Cache-Control": "no-store"})
        return with_cookie(request, response, credentials.cookie)

    def credentials_for(secret: str, limiter: RateLimiter | None) -> Credentials:
        if is_owner_token(services, secret):
            return sign_in.issue("")
        if (token := tokens.find_token(store, secret)) is None:
            raise Unauthorized("This token is not known here.", fix="Check that all of it was pasted.")
        tokens.check_valid(store, token)
        if limiter:  # Each sign-in is a line in the journal.
            limiter.count(token.id)
        store.commit([AuditEvent("sign-in")], Actor(token.user, Origin.PERSON))
        return sign_in.issue(token.id)

    async def sign_in_by_token(request: Request) -> Response:
        try:
            secret = str(parse_object(await read_body(request, _MAX_SIGN_IN_BYTES)).get("token", "")).strip()
            credentials = await in_thread(credentials_for, secret, request.scope.get(LIMITER))
            return with_cookie(request, json_response({"key": credentials.key}), credentials.cookie)
        except Exception as error:
            return error_response(error)

    def end_login(login: Login) -> None:
        token = store.get_record(Token, login.token)
        actor = Actor(token.user if token else LOCAL_USER, Origin.PERSON)
        with suppress(Conflict):  # It has been ended already.
            store.commit([SignOut(id=login.id, expires=login.expires)], actor)

    async def sign_out(request: Request) -> Response:
        try:
            if login := sign_in.login_of(request.headers):
                await in_thread(end_login, login)
        except Exception as error:
            return error_response(error)
        return with_cookie(request, json_response({}), "")

    def with_cookie(request: Request, response: Response, cookie: str) -> Response:
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        seconds = COOKIE_SECONDS if cookie else 0
        response.set_cookie(sign_in.cookie_name, cookie, seconds, secure=is_secure, httponly=True, samesite="strict")
        return response

    return [
        Route("/", serve_file),
        Route("/ui/{name:path}", serve_file),
        Route("/sign-in", sign_in_by_link),
        Route("/sign-in", sign_in_by_token, methods=["POST"]),
        Route("/sign-out", sign_out, methods=["POST"]),
    ]
