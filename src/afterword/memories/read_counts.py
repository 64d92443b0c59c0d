"""Counting reads of memories. Each commit takes the store's write lock, and ends its project's cached searches."""

import threading
import time
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from afterword.model.errors import Unavailable
from afterword.model.memory import MAX_USES, Actor, Use
from afterword.store.cache import Cache
from afterword.store.protocol import SystemStore

GATHER_SECONDS = 30


class ReadCounter:
    """The cache only knows which reads are repeats. Their counts wait here, so that losing it loses none."""

    def __init__(self, store: SystemStore, cache: Cache | None) -> None:
        self._store, self._cache = store, cache
        self._repeats: dict[Actor, Counter[str]] = {}
        self._counting = threading.Lock()
        self._committed_at = time.monotonic()

    def count(self, memory: str, actor: Actor) -> None:
        actor = replace(actor, folder="")
        with suppress(Unavailable):  # A full disk must not stop reading.
            key = self._cache.key("read", memory, actor) if self._cache else ""
            if self._cache and self._cache.get(key, bool):
                self._gather(actor, Counter([memory]))
                return
            self._store.unrestricted.commit([Use(memory)], actor)
            if self._cache:  # Only now: a mark says that the use is stored.
                self._cache.put(key, True)

    def commit_repeats(self, *, at_once: bool = False) -> None:
        if not at_once and time.monotonic() - self._committed_at < GATHER_SECONDS:
            return
        self._committed_at = time.monotonic()
        for actor in list(self._repeats):
            with self._counting:
                counts = self._repeats.pop(actor, Counter())
            try:
                self._store.unrestricted.commit(
                    [Use(memory, min(times, MAX_USES)) for memory, times in counts.items()], actor
                )
            except Unavailable:
                self._gather(actor, counts)
                raise

    def _gather(self, actor: Actor, counts: Counter[str]) -> None:
        with self._counting:
            self._repeats.setdefault(actor, Counter()).update(counts)
