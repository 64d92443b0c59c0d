"""Gives freed memory back to the system. Left alone, glibc keeps it, in a pool for each thread that was ever busy."""

import ctypes
import time

# From glibc's malloc.h.
_M_ARENA_MAX = -8
_CPU_SECONDS_BETWEEN_TRIMS = 0.05


class Heap:
    """The C library's heap. Make it before any thread starts. With a library other than glibc it does nothing."""

    def __init__(self) -> None:
        library = ctypes.CDLL(None)
        self._trim = getattr(library, "malloc_trim", None)
        self._trimmed_at = 0.0
        if self._trim:
            library.mallopt(_M_ARENA_MAX, 1)

    def trim(self) -> None:
        """Give freed memory back to the system, if the process has done some work since the last time."""
        if self._trim and time.process_time() - self._trimmed_at > _CPU_SECONDS_BETWEEN_TRIMS:
            self._trim(0)
            self._trimmed_at = time.process_time()
