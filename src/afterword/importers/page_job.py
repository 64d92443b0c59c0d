"""Learns from the sessions that an import stores and writes their pages: during the import, and at once after it."""

import time
from collections.abc import Container, Sequence
from datetime import datetime

from afterword.episodes.pages import EpisodePages
from afterword.importers.activity import ImportActivity, ImportProgress
from afterword.importers.analysis_ahead import AnalysisAhead
from afterword.learning.consolidation import (
    SLICE_SECONDS,
    consolidate_session,
    latest_sessions,
    waiting_sessions,
)
from afterword.learning.learner import Learner
from afterword.learning.relearning import mark_for_relearning
from afterword.model.session import Session
from afterword.sessions.turn_logs import TurnLogs
from afterword.store.protocol import SystemStore
from afterword.support.out_of_memory import out_of_memory_error

_SECONDS_BETWEEN_UPKEEP = 5.0


class ImportPageJob:
    """The job that takes the place of those for sessions and episodes, from an import's start to its last page.

    It goes through each project's sessions in the same order as they do, so the same is learned.
    """

    def __init__(
        self, system: SystemStore, imports: ImportActivity, logs: TurnLogs, learner: Learner, episodes: EpisodePages
    ) -> None:
        self._system, self._imports = system, imports
        self._logs, self._learner, self._episodes = logs, learner, episodes
        self._ahead = AnalysisAhead(system)
        # The end of the last import whose pages are all written.
        self._done_until: datetime | None = None
        self._next_upkeep_at = 0.0

    @property
    def is_active(self) -> bool:
        """Return whether an import is running, or has pages left to write."""
        return self._imports.is_importing or self._imports.ended_at != self._done_until

    def work(self) -> bool:
        """Work for one time slice. Return whether more is due."""
        self._imports.has_pages_due = self.is_active
        try:
            if self._imports.is_importing:
                return self._work_during_import(self._imports.progress)
            return self._work_after_import(self._imports.ended_at)
        except MemoryError as error:
            self.give_up()  # The usual job goes on with the sessions that fit.
            raise out_of_memory_error() from error

    def maintain_store(self) -> None:
        """Run the store's upkeep, but seldom during an import: each round reads the wiki and commits it to git."""
        if not self.is_active or time.monotonic() >= self._next_upkeep_at:
            self._system.maintain()
            self._next_upkeep_at = time.monotonic() + _SECONDS_BETWEEN_UPKEEP

    def give_up(self) -> None:
        """End the workers, and leave the pages to the usual jobs, of this server or another."""
        self._ahead.close()
        self._done_until = self._imports.ended_at
        self._imports.has_pages_due = False

    def _work_during_import(self, progress: ImportProgress) -> bool:
        """Write the pages that no file which is still to come can change. Return whether more are due."""
        if not progress.group:
            return False
        waiting = waiting_sessions(self._system)
        latest = latest_sessions(waiting)

        def is_due(session: Session) -> bool:
            if finished_at := progress.finished.get(session.project):
                return session.last_stored <= finished_at
            # The latest is left to the project's end, since the whole project is learned from along with it.
            if session.project not in progress.projects or session in latest:
                return False
            return progress.complete_before is not None and session.last_active < progress.complete_before

        due = [session for session in waiting if is_due(session)]
        self._ahead.start_if_worthwhile(waiting)
        of_finished_projects = [session for session in due if session.project in progress.finished]
        if self._consolidate(due, latest_sessions(of_finished_projects)):
            return True
        return bool(progress.finished) and self._episodes.work_after_import(progress.finished)

    def _work_after_import(self, ended_at: datetime | None) -> bool:
        """Write the remaining pages of the import that ended at this time. Return whether more are due."""
        if ended_at is None or ended_at == self._done_until:
            return False
        waiting = [session for session in waiting_sessions(self._system) if session.last_stored <= ended_at]
        self._ahead.start_if_worthwhile(waiting)
        if self._consolidate(waiting, latest_sessions(waiting)):
            return True
        self._ahead.close()
        if self._episodes.work_after_import():
            return True
        self._system.unrestricted.ingest_wiki_edits()  # Or links and indexes would wait for the wiki's next round.
        self._done_until = ended_at
        self._imports.has_pages_due = False
        return False

    def _consolidate(self, due: Sequence[Session], latest: Container[Session]) -> bool:
        """Consolidate the sessions that are due, for one time slice. Return whether any is left.

        A project is learned from along with its session in `latest`.
        """
        if mark_for_relearning(self._system, due):
            return True
        deadline = time.monotonic() + SLICE_SECONDS
        generation = self._system.generation()
        for number, session in enumerate(due):
            self._ahead.plan(generation, due[number:])
            seconds = deadline - time.monotonic()
            if seconds <= 0 or not self._ahead.wait_for(generation, session, seconds):
                return True
            consolidate_session(
                self._system,
                self._logs,
                self._learner,
                session,
                with_its_project=session in latest,
                prepared=self._ahead.take(generation, session),
            )
        return False
