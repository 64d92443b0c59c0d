"""Tells the background jobs whether an import is under way."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_FILES = 1.0


class ImportActivity:
    """A count of the running imports. Pages wait meanwhile, since a session's later files would change its page."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._last_ended = -math.inf

    @contextmanager
    def track(self) -> Iterator[None]:
        """Count one import as running."""
        with self._lock:
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self._last_ended = time.monotonic()

    @property
    def is_importing(self) -> bool:
        """Return whether an import is running, or ended so recently that the next file may follow."""
        with self._lock:
            return self._running > 0 or time.monotonic() - self._last_ended < _SECONDS_BETWEEN_FILES
