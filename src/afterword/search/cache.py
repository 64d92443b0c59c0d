"""Caches the hits of searches. What is said about them, such as warnings, is worked out each time."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from afterword.api.context import Context
from afterword.embeddings.service import EmbeddingService
from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.search.query import EpisodeName, Hit, Mode
from afterword.store.cache import Cache
from afterword.store.corpus import Passage
from afterword.support.metrics import Metrics
from afterword.support.settings import Settings

_RANKING_SETTINGS = [
    name for name in Settings.__struct_fields__ if name.startswith(("weight_", "half_life_", "fusion", "graph_"))
]


class Found(NamedTuple):
    """A search's hits, and the mode that it really used."""

    hits: list[Hit]
    mode: Mode


class _CachedHit(Struct, array_like=True):
    memory: Memory | None
    event: Event | None
    text: str
    parts: dict[str, float]
    via: str
    asked: str
    episode: EpisodeName | None
    warnings: list[str]


class _CachedSearch(Struct):
    at: datetime
    mode: Mode
    hits: list[_CachedHit]

    def has_expired(self, at: datetime) -> bool:
        """Return whether one of the memories has expired since the search.

        A memory expires without a write, so the stamp in the key does not show it.
        """
        return any(hit.memory and hit.memory.expires and self.at < hit.memory.expires <= at for hit in self.hits)


@dataclass(frozen=True)
class SearchCache:
    """Keeps hits in the shared cache, if there is one, until a write changes their projects."""

    cache: Cache | None
    embedding: EmbeddingService
    metrics: Metrics

    def get_or_search(
        self,
        context: Context,
        projects: list[str],
        question: object,
        mode: Mode,
        at: datetime,
        search: Callable[[], Found],
    ) -> Found:
        """Return the cached hits, or else search and cache them.

        `question` is all else that decides what `search` finds.
        """
        visibility = context.rights
        if (cache := self.cache) is None:
            return search()
        projects = [project for project in projects if project and visibility.admits(project)]
        model = None if mode is Mode.KEYWORD else self.embedding.load()
        ranking = [getattr(context.settings, name) for name in _RANKING_SETTINGS]
        # Before the search: a write that comes meanwhile then leaves the entry under a key that nobody asks for.
        stamp = context.store.stamp(projects)
        key = cache.key(
            "search",
            stamp,
            visibility.user,
            visibility.only_role,
            projects,
            question,
            ranking,
            model.name if model else None,
        )
        if (cached := cache.get(key, _CachedSearch)) and not cached.has_expired(at):
            self.metrics.count("search_cache_total", outcome="hit")
            hits = [
                Hit(Passage(item, hit.text), hit.parts, hit.via, hit.asked, hit.episode, hit.warnings)
                for hit in cached.hits
                if (item := hit.memory or hit.event)
            ]
            return Found(hits, cached.mode)
        self.metrics.count("search_cache_total", outcome="miss")
        found = search()
        if found.mode is mode or model is None:  # Not keyword hits that stand in while a provider is down.
            cache.put(key, _CachedSearch(at, found.mode, list(map(_to_cached_hit, found.hits))))
        return found


def _to_cached_hit(hit: Hit) -> _CachedHit:
    item, text = hit.passage
    memory, event = (item, None) if isinstance(item, Memory) else (None, item)
    parts = {name: float(value) for name, value in hit.parts.items()}
    return _CachedHit(memory, event, text, parts, hit.via, hit.asked, hit.episode, hit.warnings)
