"""Counts reads of memories, and commits repeated ones in batches.

Each commit takes its project's write lock, and ends that project's cached searches.
"""

import threading
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from afterword.model.errors import Unavailable
from afterword.model.memory import MAX_USES, Actor, Use
from afterword.store.cache import Cache
from afterword.store.protocol import SystemStore

COMMIT_INTERVAL_SECONDS = 30


class ReadCounter:
    """A counter that stores a first read at once, and its repeats later.

    The cache only knows which reads are repeats. Their counts wait here, so that losing it loses none.
    """

    def __init__(self, system: SystemStore, cache: Cache | None) -> None:
        self._system = system
        self._store = system.unrestricted
        self._cache = cache
        self._pending: dict[Actor, Counter[str]] = {}
        self._lock = threading.Lock()
        self._committed_at = time.monotonic()

    def count(self, memory: str, actor: Actor) -> None:
        """Count one read of the memory with this id."""
        actor = replace(actor, folder="")
        with suppress(Unavailable):  # A full disk must not stop reading.
            key = self._cache.key("read", memory, actor) if self._cache else ""
            if self._cache and self._cache.get(key, bool):
                self._add_pending(actor, Counter([memory]))
                return
            self._store.commit([Use(memory)], actor)
            if self._cache:  # Only now: a cache entry says that the use is stored.
                self._cache.put(key, True)

    def commit_repeats(self, *, at_once: bool = False) -> None:
        """Store the counts that are waiting, if the interval has passed or `at_once` is set."""
        if not at_once and time.monotonic() - self._committed_at < COMMIT_INTERVAL_SECONDS:
            return
        self._committed_at = time.monotonic()
        for actor in list(self._pending):
            with self._lock:
                counts = self._pending.pop(actor, Counter())
            try:
                due = {memory: counts[memory] for memory in self._outside_locked_projects(counts)}
                self._store.commit([Use(memory, min(times, MAX_USES)) for memory, times in due.items()], actor)
                counts -= Counter(due)
            finally:
                if counts:
                    self._add_pending(actor, counts)

    def _outside_locked_projects(self, memories: Collection[str]) -> list[str]:
        """Return the memories whose counts can be stored now. Waiting would hold up all other background work."""
        projects = {id: memory.project for id in memories if (memory := self._store.memory(id))}
        locked = set(filter(self._system.is_locked, set(projects.values())))
        return [id for id in memories if projects.get(id) not in locked]

    def _add_pending(self, actor: Actor, counts: Counter[str]) -> None:
        with self._lock:
            self._pending.setdefault(actor, Counter()).update(counts)
