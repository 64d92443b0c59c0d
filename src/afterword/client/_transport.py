"""The client's two ways to a server. Each imports what it needs late: one is slow to load, the other is Unix's."""

import os
from collections.abc import Callable
from urllib.parse import urlsplit

from afterword.model.errors import Invalid, Unavailable

# From a method, a path and a body to a status and a body.
Send = Callable[[str, str, bytes], tuple[int, bytes]]


def to_local_server(timeout: float) -> Send:
    """Over the owner-only socket, which needs no token, and is never a proxy or a stranger's port."""
    if os.name != "posix":
        raise Invalid("The server does not run on native Windows.", fix="Give the `url` and `token` of one in WSL2.")
    from afterword.home import find_home
    from afterword.hook.transport import ServerAway, exchange, hexed

    home = str(find_home())
    # With no build named, a library in some venv never makes the user's own server give way.
    headers = {"Afterword-Folder": hexed(os.getcwd()), "Afterword-Build": ""}

    def send(method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            try:
                return exchange(home, method, path, body, headers, timeout)
            except ServerAway:
                from afterword.hook.spawn import ensure_server

                ensure_server(home, timeout)
                return exchange(home, method, path, body, headers, timeout)
        except OSError as error:
            cause = str(error).removeprefix("afterword: ").rstrip(".")
            raise Unavailable(f"The server did not answer: {cause}.", fix="`afterword doctor` says more.") from error

    return send


def to_url(url: str, token: str, timeout: float) -> Send:
    import urllib.request
    from http.client import HTTPException

    base, token = url.strip().rstrip("/"), token.strip().removeprefix("\ufeff")
    host = _host(base)
    if not (token and token.isascii() and token.isprintable()):
        raise Invalid("A `url` needs a `token`: one line of ASCII.", fix="`afterword status` names its file.")
    # With no handler for redirects, which would carry the token to another host.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if _is_loopback(host) else None))
    opener.add_handler(urllib.request.UnknownHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            request = urllib.request.Request(base + path, body or None, headers, method=method)
            with opener.open(request, timeout=timeout) as response:
                return response.status, response.read()
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"{base} did not answer: {cause}.", fix="Check the URL, and that it runs.") from error

    return send


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not set("@?#") & set(url):
            return parts.hostname
    except ValueError:
        pass
    # The URL is not repeated, since it may hold a password.
    raise Invalid("The `url` must look like http://127.0.0.1:7394, with no password or query.")


def _is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
