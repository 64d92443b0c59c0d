"""Requests to a server at a URL. What is slow to import is imported late."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from afterword.model.errors import Invalid, Unavailable

if TYPE_CHECKING:
    import ssl
    import urllib.request

# From a method, a path and a body to a status and a body.
Send = Callable[[str, str, bytes], tuple[int, bytes]]
MAX_REPLY = 256 * 1024 * 1024
# Seconds. Where packets vanish, TCP tries ever more rarely, and would be slow to notice that the link is back.
CONNECT_TIMEOUT = 5.0


class Unencrypted(Invalid):
    """The token was not sent, since anyone on the network could have read it."""

    def __init__(self, url: str, opt_in: str) -> None:
        super().__init__(
            f"Nothing is sent to {url}: over plain HTTP, anyone on the network could read the token.",
            fix=f"Use an https URL, or on a network that you trust, {opt_in}.",
        )


def to_url(
    url: str, token: str, timeout: float, *, headers: Mapping[str, str] = {}, ca: str = "", allow_http: bool = False
) -> Send:
    """Return a function that sends requests with the token. `ca` holds certificates to trust in place of the system's.

    Raises Unencrypted if the token would go to another host over plain HTTP, unless `allow_http` is set.
    """
    import urllib.request
    from http.client import HTTPException

    base, token = url.strip().rstrip("/"), token.strip().removeprefix("\ufeff")
    host = host_of(base)
    if not (token and token.isascii() and token.isprintable()):
        raise Invalid("A `url` needs a `token`: one line of ASCII.", fix="`afterword status` names its file.")
    if is_unencrypted(base) and not allow_http:
        raise Unencrypted(base, "pass `allow_http=True`")
    # With no handler for redirects, which would carry the token to another host.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if is_loopback(host) else None))
    opener.add_handler(urllib.request.UnknownHandler())
    for handler in _handlers(_trusting(ca) if base.lower().startswith("https") else None):
        opener.add_handler(handler())
    fields = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", **headers}

    def send(method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            request = urllib.request.Request(base + path, body or None, fields, method=method)
            with opener.open(request, timeout=timeout) as response:
                reply = response.read(MAX_REPLY)
                if response.length:
                    raise OSError("its reply was cut short")
                return response.status, reply
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if untrusted := getattr(cause, "verify_message", ""):
                fix = "If it is your team's own, name its authority's with `--ca FILE` or SSL_CERT_FILE."
                raise Unavailable(
                    f"The certificate of {base} is not trusted: {untrusted.rstrip('.')}.", fix=fix
                ) from error
            raise Unavailable(f"{base} did not answer: {cause}.", fix="Check the URL, and that it runs.") from error

    return send


@lru_cache(maxsize=8)
def _handlers(tls: "ssl.SSLContext | None") -> "list[Callable[[], urllib.request.BaseHandler]]":
    """They give up sooner on connecting than on an answer."""
    import http.client
    import urllib.request

    class Plain(http.client.HTTPConnection):
        def connect(self) -> None:
            patience = self.timeout
            self.timeout = min(patience or CONNECT_TIMEOUT, CONNECT_TIMEOUT)
            super().connect()
            self.sock.settimeout(patience)

    # In this order, so that the handshake has all the time that an answer has.
    class Secure(http.client.HTTPSConnection, Plain):
        pass

    class PlainHandler(urllib.request.HTTPHandler):
        def http_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
            return self.do_open(Plain, req)

    class SecureHandler(urllib.request.HTTPSHandler):
        def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
            return self.do_open(Secure, req, context=tls)

    return [PlainHandler, *([lambda: SecureHandler(context=tls)] if tls else [])]


@lru_cache(maxsize=8)  # Loading the system's certificates takes longer than a request.
def _trusting(ca: str) -> "ssl.SSLContext":
    import ssl

    try:
        return ssl.create_default_context(cadata=ca or None)
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise Invalid("The authority's file holds no certificate.", fix="It must be in PEM form.") from error


def host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not set("@?#") & set(url):
            return parts.hostname
    except ValueError:
        pass
    # The URL is not repeated, since it may hold a password.
    raise Invalid("The `url` must look like http://127.0.0.1:7394, with no password or query.")


def is_unencrypted(url: str) -> bool:
    """Return whether requests to the URL would leave this machine without TLS."""
    return urlsplit(url).scheme == "http" and not is_loopback(host_of(url))


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
