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
        self._lock = threading.Lock()

    def count(self, token: str) -> None:
        """Count a request by the token with this id. Raise TooMany if it is over the limit."""
        if not self._per_minute:
            return
        wait_seconds = self._cache.count_request(token, self._per_minute) if self._cache else None
        if wait_seconds is None:
            wait_seconds = self._count_locally(token)
        if wait_seconds:
            message = f"This token may make {self._per_minute:,} requests a minute."
            raise TooMany(message, seconds=math.ceil(wait_seconds))

    def _count_locally(self, token: str) -> float:
        """Take a request from the token's bucket and return 0, or return the seconds until it holds one."""
        with self._lock:
            moment = self._clock()
            left, since = self._buckets.get(token, (self._per_minute, moment))
            left = min(self._per_minute, left + (moment - since) * self._per_minute / 60)
            self._buckets[token] = (left - 1 if left >= 1 else left, moment)
        return max(0, 1 - left) * 60 / self._per_minute
