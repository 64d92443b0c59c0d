"""Memories that have their source elsewhere. Taking one in again updates it, unless someone has changed it here."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from afterword.capture.cleaning import clean, clean_captured
from afterword.capture.private import PRIVATE_MARK
from afterword.model.event import now
from afterword.model.memory import (
    AGENT,
    LIVE,
    MAX_TEXT,
    PERSONAL_TYPES,
    SERVER,
    Anchor,
    Link,
    LinkType,
    Memory,
    MemoryType,
    Origin,
    Scope,
    Status,
)
from afterword.model.text import clip, digest, headline
from afterword.store.protocol import View, commit_each

MAX_ANCHORS = 20
_LONGEST_TITLE, _LONGEST_ID = 200, 400
_UPDATED = ("title", "text", "type", "anchors", "links", "expires")


class Draft(Struct, frozen=True, kw_only=True):
    """Still unredacted. Nothing in it can make the memory a person's, explicit or pinned."""

    # At its source.
    id: str
    text: str
    title: str = ""
    type: MemoryType = MemoryType.NOTE
    # When this text was written.
    time: datetime | None = None
    expires: datetime | None = None
    # It draws on tools' output or on a repository, and no agent chose to save it.
    is_derived: bool = False
    is_outdated: bool = False
    confidence: float = 0.8
    importance: float = 0.5
    anchors: tuple[Anchor, ...] = ()
    # Ids at its source.
    replaces: tuple[str, ...] = ()


class Fate(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    RETIRED = "retired"
    # Its source has changed, but so has the memory.
    LEFT = "left"


class Change(NamedTuple):
    fate: Fate
    memory: Memory


class Intake:
    """From one tool into one project. Nothing is written before `commit`."""

    def __init__(self, store: View, project: str, tool: str) -> None:
        self._store, self._project, self._tool = store, project, tool
        self._by_source: dict[str, str] = {}
        self._by_text: dict[str, str] = {}
        self._waiting: dict[str, Memory] = {}
        self._seen: set[str] = set()
        for memory in store.memories(project):
            self._note(memory)

    def take(self, draft: Draft) -> list[Change]:
        """Empty if nothing is left of it once it is cleaned."""
        return [self._place(memory) for memory in self._memories(draft)]

    def retire_the_rest(self) -> list[Change]:
        """The tool's earlier memories for which no draft has come."""
        gone = [id for source, id in self._by_source.items() if source not in self._seen]
        return [
            self._write(Fate.RETIRED, old.revised(status=Status.SUPERSEDED))
            for old in map(self._store.memory, gone)
            if old and old.status in LIVE and self._is_untouched(old)
        ]

    def commit(self) -> dict[str, str]:
        """Gives those that could not be written, each with why."""
        waiting, self._waiting = self._waiting, {}
        # What the server makes stale counts as faded, and ageing would bring it back.
        outdated = [
            waiting.pop(id) for id, each in list(waiting.items()) if each.version > 1 and each.status is Status.STALE
        ]
        return commit_each(self._store, waiting.values(), SERVER) | commit_each(self._store, outdated, AGENT)

    def _memories(self, draft: Draft) -> Iterator[Memory]:
        title, text = clip(clean(draft.title), _LONGEST_TITLE), clean_captured(draft.text).strip()
        if not (text or title).replace(PRIVATE_MARK, "").strip():
            return
        # A brief shows the text alone.
        if title.removesuffix("…").casefold() not in clip(text, 2 * _LONGEST_TITLE).casefold():
            text = f"{title}\n\n{text}".strip()
        title = title or headline(text)
        anchors = [Anchor(clean(each.file[:1000]), hash=each.hash) for each in draft.anchors[:MAX_ANCHORS]]
        for number, part in enumerate(_parts(text), 1):
            source = self._source(draft.id if number == 1 else f"{draft.id}#{number}")
            yield Memory(
                id=self._id(source),
                project=self._project,
                type=draft.type,
                title=title if number == 1 else f"{title} (part {number})",
                text=part,
                status=Status.STALE if draft.is_outdated else Status.ACTIVE,
                scope=Scope.PERSONAL if draft.type in PERSONAL_TYPES else Scope.PROJECT,
                origin=Origin.TOOL if draft.is_derived else Origin.AGENT,
                confidence=draft.confidence,
                importance=draft.importance,
                anchors=tuple(dict.fromkeys(anchors)),
                links=tuple(Link(LinkType.SUPERSEDES, self._id(self._source(id))) for id in draft.replaces[:20]),
                imported_from=source,
                created=min(draft.time or now(), now()),
                expires=draft.expires,
            )

    def _place(self, new: Memory) -> Change:
        self._seen.add(new.imported_from or "")
        if (old := self._find(new.id)) is None:
            twin = self._find(self._by_text.get(digest(new.text), ""))
            if twin is None or twin.text != new.text:
                return self._write(Fate.NEW, new)
            self._seen.add(twin.imported_from or "")
            return Change(Fate.UNCHANGED, twin)
        changes = {name: getattr(new, name) for name in _UPDATED if getattr(new, name) != getattr(old, name)}
        is_back = old.status is Status.SUPERSEDED and not self._was_replaced(old)
        is_outdated = new.status is Status.STALE and old.status is Status.ACTIVE
        # An export that is older than the last one has nothing to correct.
        if not (changes or is_back or is_outdated) or new.created < old.created or old.id in self._waiting:
            return Change(Fate.UNCHANGED, old)
        if not self._is_untouched(old) or self._was_replaced(old) or old.project != self._project:
            return Change(Fate.LEFT if changes else Fate.UNCHANGED, old)
        return self._write(Fate.UPDATED, old.revised(**changes, status=new.status, created=new.created))

    def _write(self, fate: Fate, memory: Memory) -> Change:
        self._waiting[memory.id] = memory
        self._note(memory)
        return Change(fate, memory)

    def _note(self, memory: Memory) -> None:
        if (source := memory.imported_from or "").startswith(f"{self._tool}:"):
            self._by_source[source] = memory.id
        # A forgotten one counts, so that it does not come back by way of another tool.
        if memory.status is not Status.SUPERSEDED:
            self._by_text[digest(memory.text)] = memory.id

    def _find(self, id: str) -> Memory | None:
        return self._waiting.get(id) or self._store.memory(id)

    def _source(self, id: str) -> str:
        """Redaction could make two ids one."""
        safe = clip(clean(id), _LONGEST_ID)
        return f"{self._tool}:{id if safe == id else f'{safe} {digest(id, length=8)}'}"

    def _id(self, source: str) -> str:
        return self._by_source.get(source) or digest("imported", self._project, source, length=12)

    def _is_untouched(self, memory: Memory) -> bool:
        return not memory.edited_by_hand and all(each.by is Origin.TOOL for each in self._store.versions(memory.id))

    def _was_replaced(self, memory: Memory) -> bool:
        edges = self._store.edges([memory.id]) if memory.status is Status.SUPERSEDED else []
        return any(edge.type is LinkType.SUPERSEDES and edge.target == memory.id for edge in edges)


def _parts(text: str) -> Iterator[str]:
    while len(text) > MAX_TEXT:
        breaks = (text.rfind(mark, MAX_TEXT // 2, MAX_TEXT) for mark in ("\n#", "\n", " "))
        cut = next((at for at in breaks if at > 0), MAX_TEXT)
        yield text[:cut].rstrip()
        text = text[cut:].lstrip()
    yield text
