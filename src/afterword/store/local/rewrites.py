"""Spaces out the commits of generated pages, which a live session has written again at every pause."""

import time
from collections import deque
from collections.abc import Set

from afterword.model.memory import LIVE
from afterword.model.passages import is_generated
from afterword.store.sql.entries import PageState

COMMIT_SECONDS = 300
_MAX_REMEMBERED = 1000


class Rewrites:
    """The generated pages that git need not have yet. Any other change takes them along."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self._due_at = 0.0
        self._hashes: deque[str] = deque(maxlen=_MAX_REMEMBERED)

    def note(self, state: PageState) -> None:
        """Note that a page's file is about to be written."""
        memory = state.memory
        if is_generated(memory) and memory.owner and memory.status in LIVE and state.on_disk:
            self.paths.add(state.path)
            self._hashes += [state.on_disk, state.expected]
        else:
            self.paths.discard(state.path)

    def was_generated(self, file_hash: str) -> bool:
        """Return whether a file is a recent version of a generated page, as `git stash` or `git reset` leaves it."""
        return file_hash in self._hashes

    def waiting(self) -> Set[str]:
        """Return the paths that are no reason for a commit now."""
        return self.paths.copy() if time.monotonic() < self._due_at else set()

    def note_commit(self, paths: Set[str]) -> None:
        self.paths -= paths
        self._due_at = time.monotonic() + COMMIT_SECONDS
