"""Takes a daily job through the projects. It passes over those that are locked, and does them in a later attempt."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from afterword.model.errors import Locked
from afterword.model.event import now
from afterword.store.job_status import PERIOD
from afterword.store.protocol import SystemStore


class JobProgress:
    """The projects that a job's current run has done, and its counts so far.

    Only a finished run is journaled. So the job stays due, and after a restart or on another server it begins anew.
    """

    def __init__(self, system: SystemStore) -> None:
        self._system = system
        self._began = now()
        self._done: set[str] = set()
        self._counts: Counter[str] = Counter()

    def restart(self) -> None:
        """Have the next attempt go through all projects again."""
        self._done = set()

    def for_each(self, projects: Iterable[str], work: Callable[[str], Mapping[str, int]]) -> Counter[str] | None:
        """Do the work for each project that is left. Return the run's counts, or None if a project is still left."""
        left = self._left(projects)
        for project in left:
            if not self._system.is_locked(project):
                with suppress(Locked):
                    self._counts.update(work(project))
                    self._done.add(project)
        return self._finish_if_done(left)

    def for_all(
        self, projects: Collection[str], work: Callable[[Collection[str]], Mapping[str, int]]
    ) -> Counter[str] | None:
        """Like `for_each`, for work that goes through the whole store. It is given the projects to leave out."""
        left = self._left(projects)
        locked = set(filter(self._system.is_locked, projects))
        if left and locked.issuperset(left):
            return None
        try:
            self._counts.update(work(locked))
        except Locked:
            return None
        self._done |= set(projects) - locked
        return self._finish_if_done(left)

    def _left(self, projects: Iterable[str]) -> list[str]:
        """Return the projects that are still to do. However long one is locked, the others are due again each day."""
        if not self._done or abs(now() - self._began) >= PERIOD:
            self._began, self._done = now(), set()
        return [project for project in projects if project not in self._done]

    def _finish_if_done(self, projects: Iterable[str]) -> Counter[str] | None:
        """If all of these are done, end the run and return its counts."""
        if not self._done.issuperset(projects):
            return None
        counts = self._counts
        self._done, self._counts = set(), Counter()
        return counts
