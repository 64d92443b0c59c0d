"""Stores what was learned, so that learning it again counts a repeat and makes no second memory."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from afterword.learning.withdrawal import was_withdrawn
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Invalid
from afterword.model.event import Event, Kind, now
from afterword.model.memory import (
    LIVE,
    Actor,
    LinkType,
    Memory,
    MemoryType,
    Origin,
    Repeat,
    Status,
)
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest, headline

log = logging.getLogger(__name__)


class LearnedMemories:
    """Saves learned memories for one user, on a store that is scoped to them."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor) -> None:
        self._store, self._writer, self._actor = store, writer, actor

    def save(self, new: Memory, event: Event, retiring: Sequence[str] = ()) -> None:
        """Store a memory, or count a repeat if it is there already.

        Each session counts once for a memory, but a user who says a thing again may bring it back.
        """

        def attempt() -> None:
            if (old := self._store.memory(new.id)) is None:
                self._writer.save(new, replace(self._actor, role=new.role), retiring=retiring)
                return
            counted = self._store.repeats(old.id)
            if event.id in (*old.events, *(repeat.event for repeat in counted)):
                return
            is_stated_since = new.origin is Origin.PERSON and event.order > self._ended(old)
            is_newest = old.status is Status.SUPERSEDED and self._is_newer_than_successors(old, event)
            revives = old.status is not Status.ACTIVE and (
                is_stated_since or is_newest or self.has_faded(old) or was_withdrawn(self._store, old)
            )
            if revives:
                self._writer.save(old.revised(status=Status.ACTIVE, expires=None), self._actor, retiring=retiring)
            if revives or (old.status in LIVE and event.session != old.session):
                self._store.commit([Repeat(old.id, event.id if revives else event.session, event.id)], self._actor)

        try:
            with self._writer.lock(new.project, new.key, new.text):
                retry_on_conflict(attempt)
        except Invalid as error:
            log.warning("A memory was left as it is: %s", error)

    def _is_newer_than_successors(self, old: Memory, event: Event) -> bool:
        """Return whether the event is a prompt that is newer than all that superseded the memory."""
        edges = (edge for edge in self._store.edges([old.id]) if edge.type is LinkType.SUPERSEDES)
        successors = filter(None, (self._store.memory(edge.source) for edge in edges if edge.target == old.id))
        return event.kind is Kind.PROMPT and all(self.last_stated(each) < event.order for each in successors)

    def _ended(self, memory: Memory) -> datetime:
        """Return when a memory was retired. One that a prompt took back expired at that prompt's time."""
        last = self._store.versions(memory.id)[-1]
        return memory.expires if memory.expires and last.by is Origin.TOOL else last.since

    def has_faded(self, memory: Memory) -> bool:
        """Return whether ageing retired the memory for lack of use."""
        return memory.expires is None and self._store.activity([memory.id])[memory.id].has_faded

    def last_stated(self, memory: Memory) -> datetime:
        """Return when a memory was last stated, edited by a person or repeated."""
        repeated = (
            event for each in self._store.repeats(memory.id)[-1:] for event in self._store.events_by_id(each.event)
        )
        written = (version.since for version in self._store.versions(memory.id) if version.by is Origin.PERSON)
        return max([memory.created, *written, *(event.order for event in repeated)])


def new_memory(type: MemoryType, identity: str, text: str, sources: Sequence[Event], **fields: Any) -> Memory:
    """Return a memory whose id follows from `identity`, so that learning it again finds the same one."""
    last = sources[-1]
    return Memory(
        id=digest("learned", last.project, type, identity, length=12),
        project=last.project,
        type=type,
        title=headline(text),
        text=text,
        session=last.session,
        events=tuple(event.id for event in sources),
        created=min(last.time, now()),
        **{"origin": Origin.TOOL, **fields},
    )
