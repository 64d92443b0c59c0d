"""Afterword for agents that you write yourself. It needs only the standard library. See docs/reference/python.md."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from afterword.client._transport import Send, to_local_server, to_url
from afterword.model.errors import AfterwordError, ErrorCode

__all__ = ["Client", "ClientError", "Episode", "Event", "Memory", "Result", "ReviewItem"]

_TIMES = ("created", "time", "started", "last_active")


class ClientError(Exception):
    """Any failure. `status` is the reply's HTTP status, or None if there was no reply.

    `code` is one of the error codes in docs/reference/rest.md.
    """

    def __init__(self, message: str, status: int | None = None, code: str = ErrorCode.UNAVAILABLE) -> None:
        super().__init__(message)
        self.status = status
        self.code = str(code)


@dataclass(frozen=True, kw_only=True)
class Event:
    """One thing that happened in a session. Sent twice, it is stored once."""

    session: str
    kind: Literal["prompt", "reply", "tool"]
    text: str
    agent: str = "api"
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    time: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True, kw_only=True)
class Memory:
    """One page of the wiki."""

    id: str
    type: str
    title: str
    text: str
    status: str
    key: str | None
    confidence: float
    importance: float
    created: datetime


@dataclass(frozen=True, kw_only=True)
class Result:
    """A memory, or an event whose kind is then its `type`. `text` is the passage that matched."""

    id: str
    type: str
    title: str
    text: str
    session: str | None
    score: float
    warnings: list[str]
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Episode:
    """One piece of work. Its `status` is open, done or dropped."""

    id: str
    project: str
    title: str
    status: str
    started: datetime
    last_active: datetime
    agents: list[str]
    sessions: list[str]
    branch: str


@dataclass(frozen=True, kw_only=True)
class ReviewItem:
    """A memory that waits for a decision. Its `kind` is proposal, conflict or stale. `rivals` has texts by id."""

    id: str
    kind: str
    text: str
    answered: str
    agent: str
    time: datetime
    warnings: list[str]
    rivals: dict[str, str]


_Reply = TypeVar("_Reply", Memory, Result, Episode, ReviewItem)


class Client:
    """One project's memory. It keeps no connection, so it needs no closing, and threads may share it.

    Without a `url` it uses this user's own server, and starts it if need be. The `project` may then be left out,
    for that of the current folder. An `http` URL of another host needs `allow_http`, which is for trusted networks.
    """

    def __init__(
        self, project: str = "", *, url: str = "", token: str = "", timeout: float = 60, allow_http: bool = False
    ) -> None:
        self._project = project
        try:
            self._send: Send = (
                to_url(url, token, timeout, allow_http=allow_http) if url or token else to_local_server(timeout)
            )
        except AfterwordError as error:
            raise ClientError(str(error), code=error.code) from error
        except OSError as error:
            raise ClientError(str(error)) from error

    def add_events(self, events: Iterable[Event]) -> int:
        """Store up to 1,000 events, all or none. Returns how many were new, once they are on disk."""
        events = list(events)
        if not all(isinstance(event.time, datetime) for event in events):
            raise ClientError("An event's `time` must be a datetime.", code=ErrorCode.INVALID)
        batch = [
            {**vars(event), "project": self._project, "time": event.time.astimezone(UTC).isoformat()}
            for event in events
        ]
        return int(_field(self._call("POST", "/v1/events", events=batch), "accepted"))

    def remember(
        self,
        text: str,
        *,
        type: str | None = None,
        key: str | None = None,
        confidence: float | None = None,
        importance: float | None = None,
        ttl: str | None = None,
    ) -> Memory:
        """Save a memory. The same text and key again updates it, so a retry is safe."""
        given = {"type": type, "key": key, "confidence": confidence, "importance": importance, "ttl": ttl}
        return _build(Memory, self._call("POST", "/v1/memories", project=self._project, text=text, **given))

    def read(self, id: str) -> Memory:
        """A memory, whatever its status."""
        return _build(Memory, self._call("GET", _memory_path(id)))

    def forget(self, id: str) -> Memory:
        """Archive a memory: it leaves search and context, and its page stays."""
        return _build(Memory, self._call("POST", f"{_memory_path(id)}/forget"))

    def review(self) -> list[ReviewItem]:
        """The proposals, conflicts and stale memories that wait for a decision."""
        reply = self._recall("/v1/review")
        return [
            _build(ReviewItem, {**item, "rivals": {each["id"]: each["text"] for each in _field(item, "rivals")}})
            for item in ([] if reply is None else _field(reply, "items"))
        ]

    def decide(
        self, id: str, decision: Literal["accept", "reword", "reject", "keep-both"], *, text: str | None = None
    ) -> Memory:
        """Settle a memory that waits for review. To reword it, give its new `text`."""
        return _build(Memory, self._call("POST", f"{_memory_path(id)}/review", decision=decision, text=text))

    def search(self, query: str, *, limit: int = 10, type: str | None = None) -> list[Result]:
        """Memories and events, best first."""
        reply = self._recall("/v1/search", query=query, limit=limit, type=type)
        return [] if reply is None else [_build(Result, result) for result in _field(reply, "results")]

    def context(self, query: str = "", *, budget: int | None = None) -> str:
        """Text for a system prompt, within `budget` tokens: what bears on the query or, without one, the brief."""
        reply = self._recall("/v1/context", query=query, budget=budget)
        return "" if reply is None else str(_field(reply, "context"))

    def episodes(
        self, *, open: bool = False, since: datetime | str | None = None, all_projects: bool = False, limit: int = 50
    ) -> list[Episode]:
        """Your episodes, the last active first. `since` is a time, a day, or a time ago such as "7d"."""
        when = since.astimezone().isoformat() if isinstance(since, datetime) else since
        reply = self._recall("/v1/episodes/list", open=open, since=when, all_projects=all_projects, limit=limit)
        return [] if reply is None else [_build(Episode, each) for each in _field(reply, "episodes")]

    def change_episode(self, id: str, *, status: str | None = None, title: str | None = None) -> Episode:
        """Close, reopen or rename an episode."""
        reply = self._call("POST", "/v1/episodes/change", project=self._project, id=id, status=status, title=title)
        return _build(Episode, reply)

    def handoff(self, id: str = "") -> str:
        """The handoff of an episode or a session or, without an id, of the latest work."""
        reply = self._recall("/v1/handoffs/read", session=id)
        return "" if reply is None else str(_field(reply, "context"))

    def _recall(self, path: str, **body: object) -> Any:
        """Send a read request. Return None for a project that no write has created yet, as on an agent's first turn."""
        try:
            return self._call("POST", path, project=self._project, **body)
        except ClientError as error:
            if error.code == ErrorCode.NO_SUCH_PROJECT:
                return None
            raise

    def _call(self, method: str, path: str, **body: object) -> Any:
        given = {name: value for name, value in body.items() if value is not None}
        try:
            status, reply = self._send(method, path, json.dumps(given).encode() if given else b"")
        except AfterwordError as error:
            raise ClientError(str(error), code=error.code) from error
        try:
            value = json.loads(reply)
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict) and 200 <= status < 300:
            return value
        if not isinstance(value, dict) or not value.get("detail"):
            raise ClientError(f"The reply, HTTP {status}, is not Afterword's. Check the URL.", status)
        raise ClientError(str(value["detail"]), status, value.get("code", ErrorCode.UNAVAILABLE))


def _memory_path(id: str) -> str:
    if not id:
        raise ClientError("The memory's id is empty. Take it from `remember` or `search`.", code=ErrorCode.INVALID)
    return f"/v1/memories/{quote(id, safe='', errors='replace')}"


def _field(reply: Any, name: str) -> Any:
    try:
        return datetime.fromisoformat(reply[name]) if name in _TIMES else reply[name]
    except (KeyError, TypeError, ValueError) as error:
        raise ClientError(f"The reply has no usable `{name}`, so it is not Afterword's. Check the URL.", 200) from error


def _build(kind: type[_Reply], reply: Any) -> _Reply:
    """Return a reply as the given class. Fields that a newer server adds are left out."""
    return kind(**{each.name: _field(reply, each.name) for each in fields(kind)})
