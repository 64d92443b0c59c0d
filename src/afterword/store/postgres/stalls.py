"""Limits the threads that wait for locks which stay taken, so that one locked project cannot use up a server."""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from afterword.model.errors import Locked

# A lock that stays taken for this long is stalled.
STALL_SECONDS = 1.0
# How long a request waits for a stalled lock, before it is told to try again.
MAX_WAIT_SECONDS = 20.0
# Fewer than there are threads for hooks or requests, and than there are connections for locks or writes.
MAX_WAITERS = 8
T = TypeVar("T")
_retries = ContextVar("retries", default=True)


class Stalled(Exception):
    """An attempt has given up on a lock, and has changed nothing."""

    def __init__(self, lock: Hashable) -> None:
        super().__init__(lock)
        self.lock = lock


def attempt_seconds() -> float:
    """Return how long one attempt waits for a lock."""
    return min(STALL_SECONDS, MAX_WAIT_SECONDS)


@contextmanager
def without_retries() -> Iterator[None]:
    """Have this thread give up on a lock after one attempt, or at once if it is known to be stalled."""
    token = _retries.set(False)
    try:
        yield
    finally:
        _retries.reset(token)


class Stalls:
    """The locks that one server has found stalled, and the threads that still wait for them."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._waiters = threading.Semaphore(MAX_WAITERS)
        self._stalled_until: dict[Hashable, float] = {}

    def is_stalled(self, lock: Hashable) -> bool:
        return self._stalled_until.get(lock, 0) > time.monotonic()

    def was_stalled(self, lock: Hashable) -> bool:
        """Return whether the lock has been found stalled, however long ago, and has not been had since."""
        return lock in self._stalled_until

    def note_stalled(self, lock: Hashable) -> None:
        # For longer than an attempt, so that it holds until the next one fails.
        self._stalled_until[lock] = time.monotonic() + 3 * STALL_SECONDS

    def note_taken(self, locks: Collection[Hashable]) -> None:
        for lock in locks:
            self._stalled_until.pop(lock, None)

    def retry(self, locks: Collection[Hashable], attempt: Callable[[], T]) -> T:
        """Repeat an attempt that needs these locks while it raises Stalled.

        Raise Locked once it has taken too long, or if too many threads wait already.
        """
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        if not any(map(self.is_stalled, locks)):
            try:
                return attempt()
            except Stalled as stalled:
                self.note_stalled(stalled.lock)
        if _retries.get() and self._waiters.acquire(blocking=False):
            try:
                while time.monotonic() < deadline:
                    try:
                        return attempt()
                    except Stalled as stalled:
                        self.note_stalled(stalled.lock)
            finally:
                self._waiters.release()
        raise Locked(
            f"What this would change is locked in the database at {self._label}.",
            fix="A server may be reindexing, or merging projects. Try again.",
        )
