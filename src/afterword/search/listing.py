"""Lists the memories that pass a search's filters, newest first."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import product, takewhile

from afterword.model.memory import LIVE, Memory, MemoryType, Status
from afterword.search.filters import Filters
from afterword.store.protocol import ScopedStore
from afterword.text.entities import EntityKind, entities

_PAGE_SIZE = 100


def matching_memories(store: ScopedStore, projects: Sequence[str], filters: Filters, at: datetime) -> Iterator[Memory]:
    """Yield the projects' memories that pass the filters. Without a type, pages of sessions and episodes do not."""
    types: list[MemoryType | None] = [MemoryType(name) for name in dict.fromkeys(filters.types)]
    # What is archived now may have been active then.
    statuses = list(Status) if filters.as_of else filters.statuses
    streams = (_newest(store, *each) for each in product(filter(None, projects), types or [None], statuses))
    newest: Iterable[Memory] = heapq.merge(*streams, key=lambda memory: memory.created, reverse=True)
    if since := filters.since:
        newest = takewhile(lambda memory: memory.created >= since, newest)
    for current in newest:
        memory = _as_of(store, current, filters.as_of) if filters.as_of else current
        if memory and _passes(store, memory, filters, filters.as_of or at):
            yield memory


def _newest(store: ScopedStore, project: str, type: MemoryType | None, status: Status) -> Iterator[Memory]:
    after = ""
    while page := store.newest_memories(project, type=type, status=status, pinned=False, after=after, limit=_PAGE_SIZE):
        yield from page
        after = page[-1].id


def _as_of(store: ScopedStore, memory: Memory, moment: datetime) -> Memory | None:
    """Return the memory as it stood at that time, or None if it came later."""
    return next((each.memory for each in reversed(store.versions(memory.id)) if each.since <= moment), None)


def _passes(store: ScopedStore, memory: Memory, filters: Filters, at: datetime) -> bool:
    if memory.status not in filters.statuses or (memory.status in LIVE and not memory.is_live(at)):
        return False
    if filters.until and memory.created > filters.until:
        return False
    if filters.agent and filters.agent not in _agents_behind(store, memory):
        return False
    return not filters.file or _is_about(memory, filters.file)


def _agents_behind(store: ScopedStore, memory: Memory) -> set[str]:
    """Return the agents whose session or events the memory came from."""
    session = store.session(memory.project, memory.session) if memory.session else None
    events = (event for id in memory.events[-1:] for event in store.events_by_id(id))
    return {event.agent for event in events} | ({session.agent} if session else set())


def _is_about(memory: Memory, paths: Sequence[str]) -> bool:
    """Return whether the memory is anchored to, or names, one of the paths or a file under one."""
    named = [each.name for each in entities(memory.text) if each.kind is EntityKind.FILE]
    files = [*(anchor.file for anchor in memory.anchors), *named]
    return any(f"{file}/".startswith(f"{path}/") for file in files for path in paths)
