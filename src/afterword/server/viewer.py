"""The viewer's files, and its sign-in. All else that it needs comes from the public REST API."""

from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from afterword.server.http import problem
from afterword.server.sign_in import COOKIE_SECONDS, SignIn

_FOLDER = Path(__file__).parents[1] / "web"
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


def routes(sign_in: SignIn) -> list[Route]:
    files = {str(path.relative_to(_FOLDER)): path for path in _FOLDER.rglob("*") if path.suffix in _TYPES}

    async def file(request: Request) -> Response:
        if (path := files.get(request.path_params.get("name", "index.html"))) is None:
            return problem(404, "The viewer has no such file.")
        return FileResponse(path, media_type=_TYPES[path.suffix], headers=_HEADERS)

    async def redeem(request: Request) -> Response:
        if (cookie := sign_in.redeem(request.query_params.get("code", ""))) is None:
            return Response(
                "This link has been used, or is too old. Run `afterword ui` for a new one.", 401, _HEADERS, "text/plain"
            )
        response = RedirectResponse(f"/#/{quote(request.query_params.get('project', ''), safe='')}", 303, _HEADERS)
        response.set_cookie(sign_in.cookie_name, cookie, COOKIE_SECONDS, httponly=True, samesite="strict")
        return response

    return [Route("/", file), Route("/ui/{name:path}", file), Route("/sign-in", redeem)]
