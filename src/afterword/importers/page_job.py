"""Learns from the sessions that an import stores and writes their pages: during the import, and at once after it."""

import time
from collections.abc import Sequence
from datetime import datetime

from afterword.episodes.pages import EpisodePages
from afterword.importers.activity import ImportActivity
from afterword.importers.analysis_ahead import AnalysisAhead
from afterword.learning.consolidation import (
    SLICE_SECONDS,
    consolidate_session,
    latest_sessions,
    without_locked_projects,
)
from afterword.learning.learner import Learner
from afterword.model.event import now
from afterword.model.session import Session
from afterword.sessions.turn_logs import TurnLogs
from afterword.store.protocol import SystemStore

_SECONDS_BETWEEN_UPKEEP = 5.0


class ImportPageJob:
    """The job that takes the place of those for sessions and episodes, from an import's start to its last page.

    It goes through the sessions in the same order as they do, so the same is learned.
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
        ended_at = self._imports.ended_at
        if self._imports.is_importing:
            before = self._imports.complete_before
            return before is not None and self.consolidate_before(before)
        if ended_at is None or ended_at == self._done_until:
            return False
        waiting = [session for session in self._waiting() if session.last_stored <= ended_at]
        if self._consolidate(waiting, waiting):
            return True
        self._ahead.close()
        if self._episodes.work(without_rest=True):
            return True
        self._done_until = ended_at
        self._system.unrestricted.ingest_wiki_edits()  # Or links and indexes would wait for the wiki's next round.
        return False

    def maintain_store(self) -> None:
        """Run the store's upkeep, but seldom during an import: each round reads the wiki and commits it to git."""
        if not self.is_active or time.monotonic() >= self._next_upkeep_at:
            self._system.maintain()
            self._next_upkeep_at = time.monotonic() + _SECONDS_BETWEEN_UPKEEP

    def give_up(self) -> None:
        """End the workers, and leave the pages to the usual jobs, of this server or another."""
        self._ahead.close()
        self._done_until = self._imports.ended_at

    def consolidate_before(self, before: datetime) -> bool:
        """Consolidate the sessions that ended before a time, while later ones are added. Return whether more are due.

        Each project's latest session is left to the end, since the whole project is learned from along with it.
        """
        waiting = self._waiting()
        latest = latest_sessions(waiting)
        due = [each for each in waiting if each.last_active < before and (each.project, each.id) not in latest]
        return self._consolidate(due, waiting)

    def _waiting(self) -> list[Session]:
        """Return the sessions that have new events and can be written now, oldest first."""
        sessions = without_locked_projects(self._system, self._system.unconsolidated())
        return sorted(sessions, key=lambda session: session.last_active)

    def _consolidate(self, due: Sequence[Session], waiting: Sequence[Session]) -> bool:
        """Consolidate those of the waiting sessions that are due, for one time slice. Return whether any is left."""
        deadline = time.monotonic() + SLICE_SECONDS
        generation, latest = self._system.generation(), latest_sessions(waiting)
        # These come last, when there is little else to do beside them.
        newest = [session for session in reversed(waiting) if session.is_page_due(now())]
        self._ahead.start_if_worthwhile(waiting)
        self._ahead.plan(generation, due, newest)
        for number, session in enumerate(due):
            seconds = deadline - time.monotonic()
            if seconds <= 0 or not self._ahead.wait_for(generation, session, seconds):
                return True
            consolidate_session(
                self._system,
                self._logs,
                self._learner,
                session,
                with_its_project=(session.project, session.id) in latest,
                prepared=self._ahead.take,
            )
            newest = [each for each in newest if each is not session]
            self._ahead.plan(generation, due[number + 1 :], newest)
        return False
