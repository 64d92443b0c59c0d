"""The other servers that this one has a token for, and calls to them."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from afterword import http_client
from afterword.files import decode, write_atomically
from afterword.model import errors
from afterword.model.errors import Invalid, Unavailable
from afterword.model.text import clip
from afterword.remote import MAX_REPLY, NoAnswer, NotTrusted, Unencrypted, base_url, is_unencrypted, request_headers

TIMEOUT = 30.0
# Seconds. Where packets vanish, TCP tries ever more rarely, and would be slow to notice that the link is back.
CONNECT_TIMEOUT = 5.0
_REFUSALS = {kind.status: kind for kind in (Invalid, errors.Forbidden, errors.NotFound, errors.Taken, errors.TooLarge)}
T = TypeVar("T")


class Remote(Struct, frozen=True, omit_defaults=True):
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
        body = b"" if method == "GET" else msgspec.json.encode(request)
        status, data = self._send(method, path, body, headers, timeout)
        try:
            if status == 200:
                return msgspec.json.decode(data, type=reply)
            detail, facts = msgspec.json.decode(data, type=_Problem).detail, msgspec.json.decode(data)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Unavailable(
                f"{self.url} answered {status}, but not as an Afterword server of this version does.",
                fix="Check the URL, and that the server behind it runs.",
            ) from error
        if status in _REFUSALS:
            in_the_way = {"lease": facts["lease"], "holder": facts.get("holder")} if "lease" in facts else {}
            raise _REFUSALS[status](clip(detail, 1000), **in_the_way)
        if status == 401:  # Not this server's 401: the caller's own token is good.
            fix = f"With a good one, run `afterword connect {self.url}`."
            raise errors.Forbidden(f"{self.url} refused the token. {clip(detail, 1000)}", fix=fix)
        raise Unavailable(f"{self.url} answered {status}: {clip(detail, 1000)}")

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


class _Saved(Struct):
    remotes: list[Remote] = []
    # The URL of the team server.
    connected: str = ""


class Homes:
    def __init__(self, path: Path) -> None:
        self._path, self._changing = path, threading.Lock()
        self._saved, self.problem = _Saved(), ""
        try:
            self._saved = msgspec.json.decode(decode(path.read_bytes()), type=_Saved)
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
        if (remote := self.find(url)) is None:
            raise Invalid(f"There is no token for {url}.", fix=f"Run `afterword connect {url}`.")
        return remote

    def keep(self, remote: Remote, *, as_team: bool) -> None:
        self._save(remote.url, [remote], remote.url if as_team else self._saved.connected)

    def drop(self, url: str) -> None:
        self._save(url, [], "" if url == self._saved.connected else self._saved.connected)

    def _save(self, url: str, new: list[Remote], connected: str) -> None:
        with self._changing:
            saved = _Saved([*(each for each in self._saved.remotes if each.url != url), *new], connected)
            write_atomically(self._path, msgspec.json.encode(saved), mode=0o600)
            self._saved, self.problem = saved, ""
