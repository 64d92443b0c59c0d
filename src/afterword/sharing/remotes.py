"""The upstream servers that this one has a token for, and calls to them."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from afterword.model.errors import Forbidden, Invalid, Unavailable, error_from_reply
from afterword.support import http_client
from afterword.support.files import write_atomically
from afterword.support.server_urls import (
    MAX_REPLY,
    NoAnswer,
    NotTrusted,
    Unencrypted,
    base_url,
    is_unencrypted,
    request_headers,
)
from afterword.text.strings import clip

TIMEOUT = 30.0
# Seconds. Where packets vanish, TCP tries ever more rarely, and would be slow to notice that the link is back.
CONNECT_TIMEOUT = 5.0
# Statuses that are about the request, and so are passed on to the caller.
_REFUSAL_STATUSES = (400, 403, 404, 409, 413)
T = TypeVar("T")


class Remote(Struct, frozen=True, omit_defaults=True):
    """An upstream server, and what is needed to call it."""

    url: str
    token: str
    ca: str = ""
    # Whether the user trusts the network enough to send the token over plain HTTP.
    allow_http: bool = False

    def call(
        self,
        method: str,
        path: str,
        request: object,
        reply: type[T],
        *,
        headers: Mapping[str, str] = {},
        timeout: float = TIMEOUT,
    ) -> T:
        """Send a request, and return its reply. A refusal is raised here with the code that it had there."""
        body = b"" if method == "GET" else msgspec.json.encode(request)
        status, data = self._send(method, path, body, headers, timeout)
        try:
            if status == 200:
                return msgspec.json.decode(data, type=reply)
            problem = msgspec.json.decode(data, type=_Problem)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Unavailable(
                f"{self.url} answered {status}, but not as an Afterword server of this version does.",
                fix="Check the URL, and that the server behind it runs.",
            ) from error
        detail = clip(problem.detail, 1000)
        if status in _REFUSAL_STATUSES:
            facts = {} if problem.lease is None else {"lease": problem.lease, "holder": problem.holder}
            raise error_from_reply(status, problem.code, detail, **facts)
        if status == 401:  # Not this server's 401: the caller's own token is good.
            fix = f"With a good one, run `afterword connect {self.url}`."
            raise Forbidden(f"{self.url} refused the token. {detail}", fix=fix)
        raise Unavailable(f"{self.url} answered {status}: {detail}")

    def _send(
        self, method: str, path: str, body: bytes, headers: Mapping[str, str], timeout: float
    ) -> tuple[int, bytes]:
        base = base_url(self.url)
        headers = {**request_headers(self.token), **headers}
        if is_unencrypted(base) and not self.allow_http:
            raise Unencrypted(self.url, "give `afterword connect` or `sync` that URL with --allow-http")
        try:
            with http_client.request(
                method, base + path, body, headers, timeout=timeout, connect_timeout=CONNECT_TIMEOUT, ca=self.ca
            ) as response:
                data = response.read(MAX_REPLY + 1)
        except http_client.UntrustedCertificate as error:
            raise NotTrusted(base, error.reason) from error
        except http_client.RequestFailed as error:
            raise NoAnswer(base, error) from error
        if len(data) > MAX_REPLY:
            raise NoAnswer(base, "its reply was cut short")
        return response.status, data


class _Problem(Struct):
    detail: str
    code: Any = None
    # What stands in the way of a refused lease.
    lease: Any = None
    holder: Any = None


class _Saved(Struct):
    remotes: list[Remote] = []
    # The URL of the team server.
    connected: str = ""


class Remotes:
    """The saved upstream servers. Readers need no lock, since a change replaces the whole value."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._saved, self.problem = _Saved(), ""
        try:
            self._saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, RecursionError) as error:
            self.problem = f"{path} cannot be read: {error}. Run `afterword connect` again."

    @property
    def team(self) -> Remote | None:
        return self.find(self._saved.connected)

    def find(self, url: str) -> Remote | None:
        return next((remote for remote in self._saved.remotes if remote.url == url), None)

    def at(self, url: str) -> Remote:
        """Return the server at a URL. Raises Invalid if there is no token for it."""
        if (remote := self.find(url)) is None:
            raise Invalid(f"There is no token for {url}.", fix=f"Run `afterword connect {url}`.")
        return remote

    def save(self, remote: Remote, *, as_team: bool) -> None:
        """Save a server, in place of any with its URL."""
        with self._lock:
            connected = remote.url if as_team else self._saved.connected
            self._write(_Saved([*self._others(remote.url), remote], connected))

    def delete(self, url: str) -> None:
        """Delete a server and its token."""
        with self._lock:
            connected = "" if url == self._saved.connected else self._saved.connected
            self._write(_Saved(self._others(url), connected))

    def _others(self, url: str) -> list[Remote]:
        return [remote for remote in self._saved.remotes if remote.url != url]

    def _write(self, saved: _Saved) -> None:
        write_atomically(self._path, msgspec.json.encode(saved), mode=0o600)
        self._saved, self.problem = saved, ""
