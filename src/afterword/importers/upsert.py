"""Creates and updates memories that have their source elsewhere. One that someone has changed here stays so."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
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
from afterword.model.purge import Purge
from afterword.projects.teams import personal_id
from afterword.redaction.cleaning import clean, clean_captured, without_own_output
from afterword.redaction.private_tags import PRIVATE_MARK
from afterword.redaction.private_values import PrivateValues
from afterword.store.committing import commit_each
from afterword.store.protocol import ScopedStore
from afterword.store.values import Version
from afterword.text.markdown import MASK, split_markdown, sub_in_prose, trim
from afterword.text.strings import clip, digest, headline

MAX_ANCHORS = 20
_MAX_TITLE_CHARS = 200
_MAX_ID_CHARS = 400
_UPDATED_FIELDS = ("title", "text", "type", "anchors", "links", "expires")
# What is reserved of a part's length for the line with its status.
_STATUS_LINE_CHARS = 100
_MAYBE_BASE64 = re.compile("[A-Za-z0-9+/]{60}")
_PART = re.compile(r"#\d+$")
_PROSE = re.compile(f"[^{MASK}]+")
_UNFIT_FOR_A_LINK = re.compile(r"[][|#/\\`]|\.md$")
_ANY_LINK = re.compile(r"\[\[[^\[\]]*\]\]|\[[^\[\]]*\]\([^()]*\)")


class Draft(Struct, frozen=True, kw_only=True):
    """A memory as its source has it, still unredacted. Nothing in it can make it a person's, explicit or pinned."""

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
    # The stored session that wrote it, if that is known.
    session: str | None = None

    @property
    def full_title(self) -> str:
        """Return the title with the status, since a list or a brief may show nothing else."""
        return self.title if self.status in self.title.lower() else f"{self.title} ({self.status})"


def without_private_values(draft: Draft, private: PrivateValues) -> Draft:
    """Return the draft without the private values that an agent repeated in its source."""
    return replace(draft, title=private.hide(draft.title, ""), text=private.hide(draft.text, ""))


class UpsertResult(StrEnum):
    """The effect of an import on one memory."""

    NEW = "new"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    RETIRED = "retired"
    # Its source has changed, but so has the memory.
    LEFT = "left"


class Upsert(NamedTuple):
    """A memory, and the effect that the import has on it."""

    result: UpsertResult
    memory: Memory


class Upserter:
    """A writer of one tool's drafts into one project. Nothing is written before `commit`."""

    def __init__(self, store: ScopedStore, project: str, tool: str, *, is_following: bool = False) -> None:
        """With `is_following`, the drafts are the source as it is now, and nobody has chosen to share them."""
        self._store, self._project, self._tool, self._is_following = store, project, tool, is_following
        self._by_source: dict[str, str] = {}
        self._by_text: dict[str, str] = {}
        self._by_title: defaultdict[str, set[str]] = defaultdict(set)
        self._by_text_without_links: dict[str, str] = {}
        # By source: the ids that links have been given.
        self._link_targets: dict[str, str] = {}
        self._staged: dict[str, Memory] = {}
        self._seen: set[str] = set()
        # Where a source has a shared memory and a personal one, the personal one has taken the other's place.
        for memory in sorted(store.memories(project), key=lambda memory: bool(memory.owner)):
            self._index(memory)
            if memory.imported_from and memory.status is not Status.SUPERSEDED:
                self._by_text_without_links[_digest_without_links(memory)] = memory.id

    def upsert(self, draft: Draft) -> list[Upsert]:
        """Stage the draft's memories, one for each part of a long text. Return none if cleaning leaves nothing."""
        changes = [self._upsert_memory(memory) for memory in self._build_memories(draft)]
        return changes + self._retire_later_parts(draft, len(changes)) if changes else []

    def has(self, draft: Draft) -> bool:
        """Return whether the draft has been imported before."""
        return self._source_key(draft.id) in self._by_source

    def id_of(self, draft: Draft) -> str:
        """Return the id that the draft's memory, or its first part, has or would get."""
        return self._memory_id(self._source_key(draft.id))

    def was_purged(self, draft: Draft, purges: Iterable[Purge]) -> bool:
        """Return whether one of the purges took the draft's memory. A purged project comes back under another id."""
        source = self._source_key(draft.id)
        return any(self._new_id(purge.within, source) in purge.memories for purge in purges if purge.memories)

    def is_current(self, draft: Draft) -> bool:
        """Return whether the draft is stored as it is, and has not been retired."""
        pairs = [(new, self._find(new.id)) for new in self._build_memories(draft)]
        is_shorter = self.has(replace(draft, id=f"{draft.id}#{len(pairs) + 1}"))
        return (
            bool(pairs)
            and not is_shorter
            and all(old and old.status is not Status.SUPERSEDED and not _changes(old, new) for new, old in pairs)
        )

    def link_name(self, target: Draft, *, has_namesake: bool) -> str:
        """Return the name by which a link leads to the draft's memory and no other: its title, or else its id."""
        source = self._source_key(target.id)
        title = target.full_title
        is_title_kept = title == clip(clean(title), _MAX_TITLE_CHARS) and not _UNFIT_FOR_A_LINK.search(title)
        id = self._memory_id(source)
        if is_title_kept and not has_namesake and self._by_title[title.lower()] <= {id}:
            return title
        if source not in self._link_targets:
            self._link_targets[source] = id if self._find(id) else self._likely_duplicate(target) or id
        id = self._link_targets[source]
        return title if is_title_kept and not has_namesake and self._by_title[title.lower()] <= {id} else id

    def _likely_duplicate(self, draft: Draft) -> str | None:
        """Return the memory that has this draft's text under another source, as when a folder has been moved."""
        first = next(self._build_memories(draft), None)
        return self._by_text_without_links.get(_digest_without_links(first)) if first else None

    def _retire_later_parts(self, draft: Draft, count: int) -> list[Upsert]:
        """Retire the parts that a text no longer has."""
        changes = []
        for number in itertools.count(count + 1):
            id = self._by_source.get(self._source_key(f"{draft.id}#{number}"))
            if not id:
                break
            old = self._store.memory(id)
            if old and old.created <= (draft.time or now()) and old.status in LIVE and self._is_untouched(old):
                changes.append(self._stage(UpsertResult.RETIRED, old.revised(status=Status.SUPERSEDED)))
        return changes

    def retire_unseen(self) -> list[Upsert]:
        """Retire the tool's earlier memories for which no draft has come."""
        return self._retire([id for source, id in self._by_source.items() if source not in self._seen])

    def retire(self, ids: Collection[str]) -> list[Upsert]:
        """Retire those of the tool's memories that have these ids, with their later parts."""
        sources = {source for source, id in self._by_source.items() if id in ids}
        return self._retire(
            [id for source, id in self._by_source.items() if _PART.sub("", source) in sources or id in ids]
        )

    def _retire(self, ids: list[str]) -> list[Upsert]:
        return [
            self._stage(UpsertResult.RETIRED, old.revised(status=Status.SUPERSEDED))
            for old in map(self._store.memory, ids)
            if old and old.status in LIVE and self._is_untouched(old)
        ]

    def commit(self) -> dict[str, str]:
        """Write the staged memories. Return the ids of those that were refused, each with the reason."""
        waiting, self._staged = self._staged, {}
        # What the server makes stale counts as faded, and ageing would bring it back.
        outdated = [
            waiting.pop(id) for id, each in list(waiting.items()) if each.version > 1 and each.status is Status.STALE
        ]
        return commit_each(self._store, waiting.values(), SERVER) | commit_each(self._store, outdated, AGENT)

    def _build_memories(self, draft: Draft) -> Iterator[Memory]:
        """Yield the draft as redacted memories, one for each part of a long text."""
        title = clip(clean(draft.title), _MAX_TITLE_CHARS)
        text = trim(_clean_note(draft.text))
        if not (text or title).replace(PRIVATE_MARK, "").strip():
            return
        # A brief shows the text alone.
        if title.removesuffix("…").casefold() not in clip(text, 2 * _MAX_TITLE_CHARS).casefold():
            text = f"{title}\n\n{text}".strip()
        title = replace(draft, title=title or headline(text)).full_title
        anchors = [Anchor(clean(each.file[:1000]), hash=each.hash) for each in draft.anchors[:MAX_ANCHORS]]
        for number, part in enumerate(split_markdown(text, MAX_TEXT - (_STATUS_LINE_CHARS if draft.status else 0)), 1):
            source = self._source_key(draft.id if number == 1 else f"{draft.id}#{number}")
            yield Memory(
                id=self._memory_id(source),
                project=self._project,
                type=draft.type,
                title=title if number == 1 else f"{title} (part {number})",
                text=_with_status(part, draft.status),
                status=Status.STALE if draft.is_outdated or draft.status else Status.ACTIVE,
                scope=Scope.PERSONAL if draft.type in PERSONAL_TYPES or self._is_following else Scope.PROJECT,
                origin=Origin.TOOL if draft.is_derived else Origin.AGENT,
                confidence=draft.confidence,
                importance=draft.importance,
                anchors=tuple(dict.fromkeys(anchors)),
                links=tuple(
                    Link(LinkType.SUPERSEDES, self._memory_id(self._source_key(id))) for id in draft.replaces[:20]
                ),
                session=draft.session,
                imported_from=source,
                created=min(draft.time or now(), now()),
                expires=draft.expires,
            )

    def _upsert_memory(self, new: Memory) -> Upsert:
        """Stage a memory as new or as an update, unless the project has its text already."""
        self._seen.add(new.imported_from or "")
        old = self._find(new.id)
        if old is None:
            duplicate = self._find(self._by_text.get(digest(new.text), ""))
            is_linked_to = self._link_targets.get(new.imported_from or "") == new.id
            if duplicate is None or duplicate.text != new.text or is_linked_to:
                return self._stage(UpsertResult.NEW, new)
            self._seen.add(duplicate.imported_from or "")
            return Upsert(UpsertResult.UNCHANGED, duplicate)
        return self._update(old, new)

    def _update(self, old: Memory, new: Memory) -> Upsert:
        """Stage a memory's next version if its source has changed and nobody has changed it here."""
        changes = _changes(old, new)
        is_back = old.status is Status.SUPERSEDED and not self._was_replaced(old)
        is_outdated = new.status is Status.STALE and old.status is Status.ACTIVE
        # An export that is older than the last one has nothing to correct.
        is_older = new.created < old.created and not self._is_following
        if not (changes or is_back or is_outdated) or is_older or old.id in self._staged:
            return Upsert(UpsertResult.UNCHANGED, old)
        if not self._is_untouched(old) or self._was_replaced(old) or old.project != self._project:
            return Upsert(UpsertResult.LEFT if changes else UpsertResult.UNCHANGED, old)
        if self._is_following and not old.owner:  # `import` shared what it said then, and not what it says now.
            self._retire([old.id])
            return self._stage(UpsertResult.NEW, replace(new, id=self._new_id(self._project, new.imported_from or "")))
        revised = old.revised(**changes, status=new.status, created=new.created, session=new.session or old.session)
        return self._stage(UpsertResult.UPDATED, revised)

    def _stage(self, result: UpsertResult, memory: Memory) -> Upsert:
        self._staged[memory.id] = memory
        self._index(memory)
        return Upsert(result, memory)

    def _index(self, memory: Memory) -> None:
        """Add the memory to the look-ups by source, title and text."""
        source = memory.imported_from or ""
        if source.startswith(f"{self._tool}:"):
            self._by_source[source] = memory.id
        self._by_title[memory.title.lower()].add(memory.id)
        # A forgotten one counts, so that it does not come back by way of another tool.
        if memory.status is not Status.SUPERSEDED:
            self._by_text[digest(memory.text)] = memory.id
        elif self._by_text.get(digest(memory.text)) == memory.id:
            del self._by_text[digest(memory.text)]

    def _find(self, id: str) -> Memory | None:
        return self._staged.get(id) or self._store.memory(id)

    def _source_key(self, id: str) -> str:
        """Return the `imported_from` for a source's id. A digest keeps apart ids that redaction would make one."""
        safe = clip(clean(id), _MAX_ID_CHARS)
        return f"{self._tool}:{id if safe == id else f'{safe} {digest(id, length=8)}'}"

    def _memory_id(self, source: str) -> str:
        return self._by_source.get(source) or self._new_id(self._project, source)

    def _new_id(self, project: str, source: str) -> str:
        if self._is_following:
            return personal_id(self._store, project, digest("followed", project, source, length=12))
        return digest("imported", project, source, length=12)

    def _is_untouched(self, memory: Memory) -> bool:
        """Return whether only imports have written the memory."""
        return not memory.edited_by_hand and all(map(_is_by_an_import, self._store.versions(memory.id)))

    def _was_replaced(self, memory: Memory) -> bool:
        edges = self._store.edges([memory.id]) if memory.status is Status.SUPERSEDED else []
        return any(edge.type is LinkType.SUPERSEDES and edge.target == memory.id for edge in edges)


def _changes(old: Memory, new: Memory) -> dict[str, object]:
    """Return the fields that an import updates, where the new memory differs from the old."""
    return {name: getattr(new, name) for name in _UPDATED_FIELDS if getattr(new, name) != getattr(old, name)}


def _is_by_an_import(version: Version) -> bool:
    """Return whether an import wrote this version.

    An import writes as the server, but makes a memory stale as an agent. An agent's own edit makes it active.
    """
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
