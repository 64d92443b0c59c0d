"""How the Python client reaches a server, with the standard library alone. What is slow or Unix's is imported late."""

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from afterword.model.errors import Invalid, Unavailable
from afterword.support import server_urls

if TYPE_CHECKING:
    import ssl

# From a method, a path and a body to a status and a body.
Send = Callable[[str, str, bytes], tuple[int, bytes]]


def to_url(url: str, token: str, timeout: float, *, allow_http: bool = False) -> Send:
    """Return a function that sends requests with the token to the server at a URL.

    Raises Unencrypted if the token would go to another host over plain HTTP, unless `allow_http` is set.
    """
    import urllib.request
    from http.client import HTTPException

    base = server_urls.base_url(url)
    headers = server_urls.request_headers(token) | _origin_headers()
    if server_urls.is_unencrypted(base) and not allow_http:
        raise server_urls.Unencrypted(base, "pass `allow_http=True`")
    # With no handler for redirects, which would carry the token to another host.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if server_urls.is_loopback(server_urls.host_of(base)) else None))
    opener.add_handler(urllib.request.UnknownHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    if base.lower().startswith("https"):
        opener.add_handler(urllib.request.HTTPSHandler(context=_tls_context()))

    def send(method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            request = urllib.request.Request(base + path, body or None, headers, method=method)
            with opener.open(request, timeout=timeout) as response:
                reply = response.read(server_urls.MAX_REPLY)
                if response.length:
                    raise OSError("its reply was cut short")
                return response.status, reply
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if reason := getattr(cause, "verify_message", ""):
                raise server_urls.NotTrusted(base, reason) from error
            raise server_urls.NoAnswer(base, cause) from error

    return send


@cache  # Loading the system's certificates takes longer than a request.
def _tls_context() -> "ssl.SSLContext":
    import ssl

    return ssl.create_default_context()


def _origin_headers() -> dict[str, str]:
    """Return the header that gives a program an agent's rights, if it runs in an agent's shell."""
    if os.name != "posix":
        return {}
    from afterword.hook.origin import agent_variable

    return {"Afterword-Origin": "agent"} if agent_variable() else {}


def to_local_server(timeout: float) -> Send:
    """Return a function that sends requests to this user's own server, and starts it if need be.

    They go over the owner-only socket, which needs no token, and is never a proxy or a stranger's port.
    """
    if os.name != "posix":
        raise Invalid("The server does not run on native Windows.", fix="Give the `url` and `token` of one in WSL2.")
    from afterword.hook.transport import ServerAway, caller_headers, exchange
    from afterword.support.data_dir import find_data_dir

    data_dir = str(find_data_dir())
    # With no build named, a library in some venv never makes the user's own server give way.
    headers = {**caller_headers(os.getcwd()), "Afterword-Build": ""}

    def send(method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            try:
                return exchange(data_dir, method, path, body, headers, timeout)
            except ServerAway:
                from afterword.hook.spawn import ensure_server

                ensure_server(data_dir, timeout)
                return exchange(data_dir, method, path, body, headers, timeout)
        except OSError as error:
            cause = str(error).rstrip(".")
            raise Unavailable(f"The server did not answer: {cause}.", fix="`afterword doctor` says more.") from error

    return send
