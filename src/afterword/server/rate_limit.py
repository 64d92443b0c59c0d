"""Limits how many requests each token may make."""

import math
import threading
import time
from collections.abc import Callable

from afterword.model.errors import TooMany
from afterword.store.cache import Cache


class RateLimiter:
    """A bucket for each token. It holds a minute's requests, and fills evenly. A cache shares it among servers."""

    def __init__(
        self, per_minute: int, clock: Callable[[], float] = time.monotonic, cache: Cache | None = None
    ) -> None:
        self._per_minute, self._clock, self._cache = per_minute, clock, cache
        self._buckets: dict[str, tuple[float, float]] = {}
        self._counting = threading.Lock()

    def count(self, token: str) -> None:
        if not self._per_minute:
            return
        shared = self._cache.count_request(token, self._per_minute) if self._cache else None
        if wait := self._take_turn(token) if shared is None else shared:
            raise TooMany(f"This token may make {self._per_minute:,} requests a minute.", seconds=math.ceil(wait))

    def _take_turn(self, token: str) -> float:
        with self._counting:
            moment = self._clock()
            left, since = self._buckets.get(token, (self._per_minute, moment))
            left = min(self._per_minute, left + (moment - since) * self._per_minute / 60)
            self._buckets[token] = (left - (left >= 1), moment)
        return max(0, 1 - left) * 60 / self._per_minute
