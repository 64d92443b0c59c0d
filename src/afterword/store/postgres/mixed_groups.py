"""Lets small commits to different projects share a transaction, which takes much less CPU than one for each.

It is only a shortcut. A commit that would have to wait for long is handed back, and goes to its project's own queue.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from afterword.store.sql.commit_queue import QueuedCommit

# A group that takes longer than this is not waited for.
MAX_WAIT_SECONDS = 0.1


@dataclass
class _Group:
    commits: list[QueuedCommit] = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)
    # False if its commits were handed back.
    is_settled: bool = False


class MixedGroups:
    """Collects commits while a group is being written. The first of them then writes them all."""

    def __init__(self, write: Callable[[list[QueuedCommit]], bool]) -> None:
        """Start with no group. `write` gives each commit its outcome, or returns False having stored nothing."""
        self._write = write
        self._next = _Group()
        self._next_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._write_began_at = 0.0

    def submit(self, commit: QueuedCommit) -> bool:
        """Wait until the commit has its outcome. Return False if it was not written, and the caller must do that."""
        with self._next_lock:
            group = self._next
            group.commits.append(commit)
            is_first = len(group.commits) == 1
        if is_first:
            self._lead(group)
        group.ended.wait()
        return group.is_settled

    def _lead(self, group: _Group) -> None:
        seconds_left = self._write_began_at + MAX_WAIT_SECONDS - time.monotonic()
        has_turn = self._write_lock.acquire(timeout=max(seconds_left, 0))
        try:
            if has_turn:
                self._write_began_at = time.monotonic()
            with self._next_lock:
                self._next = _Group()
            group.is_settled = has_turn and self._write(group.commits)
        finally:
            if has_turn:
                self._write_lock.release()
            group.ended.set()
