"""Lets small commits to different projects share a transaction, which takes much less CPU than one for each.

It is only a shortcut. A commit that would have to wait for long is handed back, and goes to its project's own queue.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from afterword.store.postgres.write_locks import WriteLock
from afterword.store.sql.commit_queue import QueuedCommit

# A group that takes longer than this is not waited for.
MAX_WAIT_SECONDS = 0.1
# With two, the server works on one while the other waits for the database.
_MAX_OPEN_GROUPS = 2
# A smaller group is not worth the CPU time of a transaction beside another.
_MIN_COMMITS_TO_OVERLAP = 6


@dataclass(eq=False)
class _Group:
    commits: list[QueuedCommit] = field(default_factory=list)
    locks: set[WriteLock] = field(default_factory=set)
    began_at: float = 0.0
    ended: threading.Event = field(default_factory=threading.Event)
    # False if its commits were handed back.
    is_settled: bool = False


class MixedGroups:
    """Collects commits while earlier groups are being written. The first of them then writes them all."""

    def __init__(self, write: Callable[[frozenset[WriteLock], list[QueuedCommit]], bool]) -> None:
        """Start with no group. `write` gives each commit its outcome, or returns False having stored nothing."""
        self._write = write
        # It guards the two fields below. Only the first commit of the next group waits on it.
        self._changed = threading.Condition()
        self._next = _Group()
        # Those that are being written, the oldest first.
        self._open: list[_Group] = []

    def submit(self, commit: QueuedCommit, locks: frozenset[WriteLock]) -> bool:
        """Wait until the commit has its outcome. Return False if it was not written, and the caller must do that."""
        with self._changed:
            group = self._next
            group.commits.append(commit)
            group.locks |= locks
            is_first = len(group.commits) == 1
            if self._may_begin_next():
                self._changed.notify()
        if is_first:
            self._lead(group)
        group.ended.wait()
        return group.is_settled

    def _lead(self, group: _Group) -> None:
        """Write the group if it gets its turn, and then wake its other commits and the next group's first."""
        try:
            if self._wait_for_turn(group):
                group.is_settled = self._write(frozenset(group.locks), group.commits)
        finally:
            with self._changed:
                self._open = [each for each in self._open if each is not group]
                self._changed.notify()
            group.ended.set()

    def _wait_for_turn(self, group: _Group) -> bool:
        """Close the group to more commits once it may begin, or has waited too long. Return whether it may."""
        with self._changed:
            oldest_began_at = self._open[0].began_at if self._open else time.monotonic()
            seconds_left = oldest_began_at + MAX_WAIT_SECONDS - time.monotonic()
            has_turn = self._changed.wait_for(self._may_begin_next, seconds_left)
            self._next = _Group()
            if has_turn:
                group.began_at = time.monotonic()
                self._open.append(group)
            return has_turn

    def _may_begin_next(self) -> bool:
        """Return whether no group is open, or the next is large enough and needs none of the open ones' locks."""
        if not self._open:
            return True
        if len(self._open) >= _MAX_OPEN_GROUPS or len(self._next.commits) < _MIN_COMMITS_TO_OVERLAP:
            return False
        return all(self._next.locks.isdisjoint(each.locks) for each in self._open)
