"""Rules for the URL and token of an Afterword server, shared by the Python client and the server's own calls."""

from urllib.parse import urlsplit

from afterword.model.errors import Invalid, Unavailable

MAX_REPLY = 256 * 1024 * 1024


class Unencrypted(Invalid):
    """The token was not sent, since anyone on the network could have read it."""

    def __init__(self, url: str, opt_in: str) -> None:
        super().__init__(
            f"Nothing is sent to {url}: over plain HTTP, anyone on the network could read the token.",
            fix=f"Use an https URL, or on a network that you trust, {opt_in}.",
        )


class NoAnswer(Unavailable):
    """No whole reply came from the server."""

    def __init__(self, url: str, cause: object) -> None:
        super().__init__(f"{url} did not answer: {cause}.", fix="Check the URL, and that it runs.")


class NotTrusted(Unavailable):
    """The server's certificate did not pass the check."""

    def __init__(self, url: str, reason: str) -> None:
        super().__init__(
            f"The certificate of {url} is not trusted: {reason.rstrip('.')}.",
            fix="If it is your team's own, name its authority's with `--ca FILE` or SSL_CERT_FILE.",
        )


def base_url(url: str) -> str:
    """Return the URL ready for a path to be added. Raises Invalid if it cannot be a server's."""
    base = url.strip().rstrip("/")
    host_of(base)
    return base


def request_headers(token: str) -> dict[str, str]:
    """Return the headers of a JSON request with the token. Raises Invalid if the token cannot be sent."""
    token = token.strip().removeprefix("\ufeff")
    if not (token and token.isascii() and token.isprintable()):
        raise Invalid("A `url` needs a `token`: one line of ASCII.", fix="`afterword status` names its file.")
    return {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}


def host_of(url: str) -> str:
    """Return the host of a server's URL. Raises Invalid if it cannot be a server's."""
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
    """Return whether a host name or address means this machine."""
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
