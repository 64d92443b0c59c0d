"""The server's HTTP client, for upstream servers, providers and downloads. It keeps connections open for reuse.

httpx2 is imported by the first request, so a server that makes none does not pay for it.
"""

import atexit
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from afterword.model.errors import Invalid
from afterword.support.server_urls import is_loopback

if TYPE_CHECKING:
    import ssl

    import httpx2

# Under the 5 s after which uvicorn closes an idle connection, so that no request is sent into one that is closing.
_KEEP_ALIVE_SECONDS = 4.0
_MAX_REDIRECTS = 10

# By proxy, certificate authority and connect timeout.
_clients: "dict[tuple[str, str, float | None], httpx2.Client]" = {}
_clients_lock = threading.Lock()


class RequestFailed(Exception):
    """No whole reply came. `was_sent` says whether the other side may have acted on the request."""

    def __init__(self, cause: str, *, was_sent: bool = False) -> None:
        super().__init__(cause)
        self.was_sent = was_sent


class UntrustedCertificate(RequestFailed):
    """The other side's certificate did not pass the check."""

    def __init__(self, error: "ssl.SSLCertVerificationError") -> None:
        super().__init__(str(error))
        self.reason = error.verify_message


class MalformedRequest(RequestFailed):
    """The URL or a header cannot be sent."""


class Response:
    """A reply whose body is still to be read."""

    def __init__(self, response: "httpx2.Response") -> None:
        self.status = response.status_code
        self.headers: Mapping[str, str] = response.headers
        self._response = response

    def chunks(self) -> Iterator[bytes]:
        """Yield the body as it arrives. It is never decompressed, so a small reply cannot grow into a huge one."""
        with _translate_errors():
            yield from self._response.iter_raw()

    def read(self, max_bytes: int) -> bytes:
        """Return the body, or only its first `max_bytes`."""
        body = bytearray()
        for chunk in self.chunks():
            body += chunk
            if len(body) > max_bytes:
                del body[max_bytes:]
                break
        return bytes(body)


@contextmanager
def request(
    method: str,
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    timeout: float,
    connect_timeout: float | None = None,
    ca: str = "",
) -> Iterator[Response]:
    """Send one request, or raise RequestFailed. A redirect is not followed, since it could take a token elsewhere.

    `timeout` is for each wait on the network. `connect_timeout` is a shorter one for a host that cannot be reached.
    `ca` holds certificates to trust in place of the system's.
    """
    with closing(_send(method, url, body, headers, timeout, connect_timeout, ca)) as response:
        yield Response(response)


@contextmanager
def get_public(url: str, *, timeout: float) -> Iterator[Response]:
    """Fetch a URL without credentials, following redirects, or raise RequestFailed."""
    for _ in range(_MAX_REDIRECTS + 1):
        # One at a time, since each host may have its own proxy.
        with closing(_send("GET", url, b"", {}, timeout, None, "")) as response:
            if response.next_request is None:
                yield Response(response)
                return
            url = str(response.next_request.url)
    raise RequestFailed("too many redirects", was_sent=True)


def _send(
    method: str,
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    timeout: float,
    connect_timeout: float | None,
    ca: str,
) -> "httpx2.Response":
    import httpx2

    timeouts = httpx2.Timeout(timeout, connect=min(timeout, connect_timeout or timeout))
    with _translate_errors():
        target = httpx2.URL(url)
        client = _client(_proxy_for(target), ca if target.scheme == "https" else "", connect_timeout)
        outgoing = client.build_request(method, target, content=body, headers=headers, timeout=timeouts)
        return client.send(outgoing, stream=True)


def _proxy_for(url: "httpx2.URL") -> str:
    """Return the URL of the proxy to use, or "". httpx2's own choice would send loopback to it, and obey ALL_PROXY."""
    from urllib.request import getproxies, proxy_bypass

    if is_loopback(url.host):
        return ""
    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc.decode()):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _client(proxy: str, ca: str, connect_timeout: float | None) -> "httpx2.Client":
    key = (proxy, ca, connect_timeout)
    with _clients_lock:
        if key not in _clients:
            _clients[key] = _new_client(*key)
            atexit.register(_clients[key].close)
        return _clients[key]


def _new_client(proxy: str, ca: str, connect_timeout: float | None) -> "httpx2.Client":
    import ssl
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx2

    try:
        tls = ssl.create_default_context(cadata=ca) if ca else _system_tls_context()
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise Invalid("The authority's file holds no certificate.", fix="It must be in PEM form.") from error
    socket_options: list[tuple[int, int, int]] = []
    if sys.platform == "linux" and connect_timeout:
        # A reused connection whose packets vanish is given up as early as a new one.
        socket_options.append((socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(connect_timeout * 1000)))
    # With no limit on connections, requests that hang hold up no others.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=_KEEP_ALIVE_SECONDS)
    transport = httpx2.HTTPTransport(verify=tls, proxy=proxy or None, limits=limits, socket_options=socket_options)
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx2.Client(transport=transport, headers={"Accept-Encoding": "identity"}, cookies=no_cookies)


def _system_tls_context() -> "ssl.SSLContext":
    """Return a context that trusts the system's certificates, and those that SSL_CERT_FILE names."""
    import ssl

    context: ssl.SSLContext
    if sys.platform == "darwin":
        # The keychain, since python.org's Python comes with no certificates.
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
    else:
        context = ssl.create_default_context()
    return context


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Turn httpx2's errors into RequestFailed."""
    import ssl

    import httpx2

    try:
        yield
    except (httpx2.LocalProtocolError, httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError):
        # The library's message is left out, since it may quote a key or a password.
        raise MalformedRequest("its URL, a header or the proxy's URL cannot be used") from None
    except ImportError as error:
        raise RequestFailed("a SOCKS proxy cannot be used") from error
    except httpx2.TransportError as error:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise UntrustedCertificate(cause) from error
            cause = cause.__cause__ or cause.__context__
        was_sent = isinstance(error, httpx2.ReadError | httpx2.ReadTimeout | httpx2.RemoteProtocolError)
        raise RequestFailed(str(error).rstrip("."), was_sent=was_sent) from error
