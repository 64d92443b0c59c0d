"""Memories that have their source elsewhere. Taking one in again updates it, unless someone has changed it here."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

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
from afterword.redaction.cleaning import clean, clean_captured, without_own_output
from afterword.redaction.private_tags import PRIVATE_MARK
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore, Version, commit_each
from afterword.text.markdown import MASK, split_markdown, sub_in_prose, trim
from afterword.text.strings import clip, digest, headline

MAX_ANCHORS = 20
_LONGEST_TITLE, _LONGEST_ID = 200, 400
_UPDATED = ("title", "text", "type", "anchors", "links", "expires")
# What is kept of a part's length for the line with its status.
_STATUS_ROOM = 100
_MAYBE_BASE64 = re.compile("[A-Za-z0-9+/]{60}")
_PROSE = re.compile(f"[^{MASK}]+")
_UNFIT_FOR_A_LINK = re.compile(r"[][|#/\\`]|\.md$")
_ANY_LINK = re.compile(r"\[\[[^\[\]]*\]\]|\[[^\[\]]*\]\([^()]*\)")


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
    # Why it is not in force, such as "rejected"; empty if it is.
    status: str = ""
    confidence: float = 0.8
    importance: float = 0.5
    anchors: tuple[Anchor, ...] = ()
    # Ids at its source.
    replaces: tuple[str, ...] = ()

    @property
    def full_title(self) -> str:
        """The title with the status, since a list or a brief may show nothing else."""
        return self.title if self.status in self.title.lower() else f"{self.title} ({self.status})"


def without_private_values(draft: Draft, private: PrivateValues) -> Draft:
    """Return the draft without the private values that an agent repeated in its source."""
    return replace(draft, title=private.hide(draft.title, ""), text=private.hide(draft.text, ""))


class UpsertResult(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    RETIRED = "retired"
    # Its source has changed, but so has the memory.
    LEFT = "left"


class Upsert(NamedTuple):
    fate: UpsertResult
    memory: Memory


class Upserter:
    """From one tool into one project. Nothing is written before `commit`."""

    def __init__(self, store: ScopedStore, project: str, tool: str) -> None:
        self._store, self._project, self._tool = store, project, tool
        self._by_source: dict[str, str] = {}
        self._by_text: dict[str, str] = {}
        self._by_title: defaultdict[str, set[str]] = defaultdict(set)
        self._by_text_without_links: dict[str, str] = {}
        # By source: the ids that links have been given.
        self._link_targets: dict[str, str] = {}
        self._waiting: dict[str, Memory] = {}
        self._seen: set[str] = set()
        for memory in store.memories(project):
            self._note(memory)
            if memory.imported_from and memory.status is not Status.SUPERSEDED:
                self._by_text_without_links[_digest_without_links(memory)] = memory.id

    def take(self, draft: Draft) -> list[Upsert]:
        """Empty if nothing is left of it once it is cleaned."""
        changes = [self._place(memory) for memory in self._memories(draft)]
        return changes + self._retire_later_parts(draft, len(changes)) if changes else []

    def has(self, draft: Draft) -> bool:
        return self._source(draft.id) in self._by_source

    def link_name(self, target: Draft, *, has_namesake: bool) -> str:
        """Return the name by which a link leads to the draft's memory and no other: its title, or else its id."""
        source, title = self._source(target.id), target.full_title
        is_title_kept = title == clip(clean(title), _LONGEST_TITLE) and not _UNFIT_FOR_A_LINK.search(title)
        id = self._id(source)
        if is_title_kept and not has_namesake and self._by_title[title.lower()] <= {id}:
            return title
        if source not in self._link_targets:
            self._link_targets[source] = id if self._find(id) else self._likely_twin(target) or id
        id = self._link_targets[source]
        return title if is_title_kept and not has_namesake and self._by_title[title.lower()] <= {id} else id

    def _likely_twin(self, draft: Draft) -> str | None:
        """Return the memory that has this draft's text under another source, as when a folder has been moved."""
        first = next(self._memories(draft), None)
        return self._by_text_without_links.get(_digest_without_links(first)) if first else None

    def _retire_later_parts(self, draft: Draft, count: int) -> list[Upsert]:
        """Retire the parts that a text no longer has."""
        changes = []
        while id := self._by_source.get(self._source(f"{draft.id}#{(count := count + 1)}")):
            old = self._store.memory(id)
            is_newer = old and old.created <= (draft.time or now())
            if old and is_newer and old.status in LIVE and self._is_untouched(old):
                changes.append(self._write(UpsertResult.RETIRED, old.revised(status=Status.SUPERSEDED)))
        return changes

    def retire_the_rest(self) -> list[Upsert]:
        """The tool's earlier memories for which no draft has come."""
        gone = [id for source, id in self._by_source.items() if source not in self._seen]
        return [
            self._write(UpsertResult.RETIRED, old.revised(status=Status.SUPERSEDED))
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
        title, text = clip(clean(draft.title), _LONGEST_TITLE), trim(_clean_note(draft.text))
        if not (text or title).replace(PRIVATE_MARK, "").strip():
            return
        # A brief shows the text alone.
        if title.removesuffix("…").casefold() not in clip(text, 2 * _LONGEST_TITLE).casefold():
            text = f"{title}\n\n{text}".strip()
        title = replace(draft, title=title or headline(text)).full_title
        anchors = [Anchor(clean(each.file[:1000]), hash=each.hash) for each in draft.anchors[:MAX_ANCHORS]]
        for number, part in enumerate(split_markdown(text, MAX_TEXT - (_STATUS_ROOM if draft.status else 0)), 1):
            source = self._source(draft.id if number == 1 else f"{draft.id}#{number}")
            yield Memory(
                id=self._id(source),
                project=self._project,
                type=draft.type,
                title=title if number == 1 else f"{title} (part {number})",
                text=_with_status(part, draft.status),
                status=Status.STALE if draft.is_outdated or draft.status else Status.ACTIVE,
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

    def _place(self, new: Memory) -> Upsert:
        self._seen.add(new.imported_from or "")
        if (old := self._find(new.id)) is None:
            twin = self._find(self._by_text.get(digest(new.text), ""))
            is_linked_to = self._link_targets.get(new.imported_from or "") == new.id
            if twin is None or twin.text != new.text or is_linked_to:
                return self._write(UpsertResult.NEW, new)
            self._seen.add(twin.imported_from or "")
            return Upsert(UpsertResult.UNCHANGED, twin)
        changes = {name: getattr(new, name) for name in _UPDATED if getattr(new, name) != getattr(old, name)}
        is_back = old.status is Status.SUPERSEDED and not self._was_replaced(old)
        is_outdated = new.status is Status.STALE and old.status is Status.ACTIVE
        # An export that is older than the last one has nothing to correct.
        if not (changes or is_back or is_outdated) or new.created < old.created or old.id in self._waiting:
            return Upsert(UpsertResult.UNCHANGED, old)
        if not self._is_untouched(old) or self._was_replaced(old) or old.project != self._project:
            return Upsert(UpsertResult.LEFT if changes else UpsertResult.UNCHANGED, old)
        return self._write(UpsertResult.UPDATED, old.revised(**changes, status=new.status, created=new.created))

    def _write(self, fate: UpsertResult, memory: Memory) -> Upsert:
        self._waiting[memory.id] = memory
        self._note(memory)
        return Upsert(fate, memory)

    def _note(self, memory: Memory) -> None:
        if (source := memory.imported_from or "").startswith(f"{self._tool}:"):
            self._by_source[source] = memory.id
        self._by_title[memory.title.lower()].add(memory.id)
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
        return not memory.edited_by_hand and all(map(_is_by_an_import, self._store.versions(memory.id)))

    def _was_replaced(self, memory: Memory) -> bool:
        edges = self._store.edges([memory.id]) if memory.status is Status.SUPERSEDED else []
        return any(edge.type is LinkType.SUPERSEDES and edge.target == memory.id for edge in edges)


def _is_by_an_import(version: Version) -> bool:
    """An import writes as the server, but makes a memory stale as an agent. An agent's own edit makes it active."""
    is_made_stale = version.by is Origin.AGENT and version.memory.status is Status.STALE and not version.memory.pinned
    return version.by is Origin.TOOL or is_made_stale


def _clean_note(text: str) -> str:
    """Return the text redacted, and with binary data replaced only outside code."""
    if not _MAYBE_BASE64.search(text):
        return clean_captured(text)
    # The whole text is redacted first, as a secret may be known by what stands before its code.
    return sub_in_prose(_PROSE, lambda group: clean_captured(group(0)), clean(without_own_output(text)))


def _with_status(text: str, status: str) -> str:
    line = f"Status: {status}"
    return text if not status or line.lower() in text[:300].lower() else f"{line}\n\n{text}"


def _digest_without_links(memory: Memory) -> str:
    """Return a digest that does not depend on how links are named, which also decides if the title is repeated."""
    paragraphs = _ANY_LINK.sub("", memory.text).split("\n\n")
    return digest(memory.title, *(each for each in paragraphs if not memory.title.startswith(each)))
