"""Group commit: writers that come while another writes are written together, with one flush."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from afterword.model.memory import Actor
from afterword.store.records import Record
from afterword.store.rights import Rights
from afterword.store.sql.entries import Entry, Journaled

CONTENDED_SECONDS = 0.1
# An entry comes from an export, with a time and an actor of its own.
Committable = Record | Journaled | Entry


@dataclass
class QueuedCommit:
    """One caller's records, and their outcome. Another thread than the caller's may write them."""

    records: Sequence[Committable]
    actor: Actor
    # On PostgreSQL: the token of the locks that the caller holds. They must still be held when it is written.
    lock_token: int | None = None
    # On PostgreSQL: the rights that allowed it, if they can be taken away before it is written.
    rights: Rights | None = None
    entries: list[Entry] = field(default_factory=list)
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)


def acknowledge(group: list[QueuedCommit]) -> None:
    """Let the callers return, each with its entries or its error."""
    for commit in group:
        commit.done.set()


class CommitQueue:
    """A queue of commits. The first caller to wait for the write lock writes for all who come meanwhile."""

    def __init__(self, write_group: Callable[[list[QueuedCommit]], None], write_lock: threading.RLock) -> None:
        """Start an empty queue. `write_group` runs under the write lock, and must always acknowledge the group."""
        self._write_group, self._write_lock = write_group, write_lock
        self._waiting: list[QueuedCommit] = []
        self._waiting_lock = threading.Lock()
        self._contended_until = 0.0

    def is_contended(self) -> bool:
        """Return whether a writer has just had to queue."""
        return time.monotonic() < self._contended_until

    def submit(self, commit: QueuedCommit) -> int:
        """Wait until the commit is durable, and return how many of its records were new."""
        if not commit.records:
            return 0
        with self._waiting_lock:
            self._waiting.append(commit)
            is_first = len(self._waiting) == 1
            if not is_first:
                self._contended_until = time.monotonic() + CONTENDED_SECONDS
        # The others try the lock too, since one of them may hold it already.
        if self._write_lock.acquire(blocking=is_first):
            try:
                if not commit.done.is_set():
                    self._write_group(self._take_waiting())
            finally:
                self._write_lock.release()
        commit.done.wait()
        if commit.error:
            raise commit.error
        return len(commit.entries)

    def _take_waiting(self) -> list[QueuedCommit]:
        with self._waiting_lock:
            group, self._waiting = self._waiting, []
        return group
