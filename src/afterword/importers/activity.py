"""Holds what an import keeps from one request to the next, and tells the background jobs how far it has got."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from afterword.model.event import now

if TYPE_CHECKING:
    from afterword.importers.read_ahead import ReadAhead

_SECONDS_BETWEEN_FILES = 1.0


class ImportProgress(Struct, frozen=True):
    """How far the running import has got. It takes its files in groups, each of which is about one project."""

    group: int = 0
    # The projects that the group has added to, and the time before which all of its events are stored.
    projects: frozenset[str] = frozenset()
    complete_before: datetime | None = None
    # The projects of earlier groups, each with the time by which it had all its events.
    finished: dict[str, datetime] = {}


class ImportActivity:
    """The running imports. A session's page waits for them, unless no file that is still to come can change it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._is_complete = False
        self._expects_more_until = -math.inf
        self._read_ahead: ReadAhead | None = None
        self._read_ahead_lock = threading.Lock()
        self.progress = ImportProgress()
        # When an import's last request ended.
        self.ended_at: datetime | None = None
        # The page job has begun on an import, and has not written its last page.
        self.has_pages_due = False

    @contextmanager
    def track(self) -> Iterator[None]:
        """Count one import as running."""
        with self._lock:
            # What an interrupted import had reached says nothing of the next.
            if not self._running and time.monotonic() >= self._expects_more_until:
                self.forget_progress()
            self._running += 1
            self._is_complete = False
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self.ended_at = now()
                self._expects_more_until = time.monotonic() + (0 if self._is_complete else _SECONDS_BETWEEN_FILES)

    def complete(self) -> None:
        """Note that no file follows those of the request that is running."""
        with self._lock:
            self._is_complete = True
        self.forget_progress()

    def forget_progress(self) -> None:
        """Note that any session of any project may get more events."""
        self.progress = ImportProgress()

    def begin_file(self, group: int, complete_before: datetime | None) -> None:
        """Note that a file is about to be stored. Its group is 0 if it may be of any project."""
        progress = self.progress
        if 0 < group < progress.group:  # It is another import's.
            progress = ImportProgress(group)
        elif group > progress.group:
            newly_finished = dict.fromkeys(progress.projects, now())
            progress = ImportProgress(group, finished=progress.finished | newly_finished)
        self.progress = replace(progress, complete_before=complete_before)

    def add_to_group(self, projects: Iterable[str]) -> None:
        """Note that the last file has added to these projects."""
        added = self.progress.projects.union(projects)
        finished = {project: at for project, at in self.progress.finished.items() if project not in added}
        self.progress = replace(self.progress, projects=added, finished=finished)

    @property
    def is_importing(self) -> bool:
        """Return whether an import is running, or ended so recently that the next file may follow."""
        with self._lock:
            return self._running > 0 or time.monotonic() < self._expects_more_until

    @contextmanager
    def reading_ahead(self) -> Iterator["ReadAhead"]:
        """Count one import as running, and lend it the worker processes. Two imports take turns."""
        from afterword.importers.read_ahead import ReadAhead  # A starting server has no time for it.

        with self.track(), self._read_ahead_lock:
            self._read_ahead = self._read_ahead or ReadAhead()
            yield self._read_ahead

    def end_workers(self, *, even_if_importing: bool = False) -> None:
        """End the worker processes that an interrupted import has left."""
        is_due = even_if_importing or not self.is_importing
        if self._read_ahead and is_due and self._read_ahead_lock.acquire(blocking=False):
            try:
                self._read_ahead.close()
            finally:
                self._read_ahead_lock.release()
