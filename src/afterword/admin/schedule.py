"""Runs the daily jobs: ageing, retention, and rechecking learned rules.

When each last ran is in the journal, and goes by the wall clock, so neither a restart nor sleep makes one be missed.
"""

import threading
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta

from afterword.learning.rechecking import recheck_rules
from afterword.memories.ageing import age_memories
from afterword.model.errors import Locked
from afterword.model.event import now
from afterword.model.jobs import NOTHING_TO_DO, JobRun
from afterword.model.memory import SERVER
from afterword.sessions.pages import compacted_page
from afterword.store.job_progress import JobProgress
from afterword.store.job_status import JobStatus, job_status
from afterword.store.protocol import SystemStore
from afterword.support.settings import Settings
from afterword.text.strings import counted

_RETRY = timedelta(minutes=10)
_RETRY_IF_LOCKED = timedelta(minutes=1)
# What the jobs do is hard or impossible to undo, so after a jump this long they give the clock a day to be put right.
_MAX_CLOCK_JUMP = timedelta(days=7)
WAITING = "waits a day, in case the clock is wrong"


def _has_clock_jumped(job: JobStatus) -> bool:
    """Return whether the clock has jumped over a week since the job's last run. Downtime looks the same."""
    return job.last_run is not None and abs(now() - job.last_run) > _MAX_CLOCK_JUMP and job.outcome != WAITING


class Schedule:
    """The daily jobs, and their latest problems."""

    def __init__(self, store: SystemStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        # Each gets the time of its first run and counts age from no earlier, so older data has its full time.
        # It returns its outcome, or None if it has passed over a locked project.
        self._jobs: dict[str, Callable[[JobProgress, datetime], str | None]] = {
            "ageing": self._age,
            "retention": self._drop_output,
            "rules": self._recheck_rules,
        }
        self._progress = {name: JobProgress(store) for name in self._jobs}
        self._lock = threading.Lock()
        self._idle_period = (now(), now())
        # By a job's name, and the time of its last finished run.
        self._problems: dict[tuple[str, datetime | None], str] = {}

    def status(self) -> list[JobStatus]:
        return job_status(self._store, list(self._jobs))

    def problems(self) -> list[str]:
        """Return what has kept jobs from finishing, unless any server has finished them since."""
        problems = [self._problems.get((job.name, job.last_run)) for job in self.status()]
        return [problem for problem in problems if problem]

    def work(self, *, at_once: bool = False) -> None:
        """Run the jobs that are due or, with `at_once`, all of them."""
        if not at_once and self._idle_period[0] <= now() < self._idle_period[1]:
            return
        with self._lock:
            self._idle_period = (now(), now() + _RETRY)
            for job in self.status():
                if not at_once and _has_clock_jumped(job):
                    self._store.unrestricted.commit([JobRun(job.name, WAITING)], SERVER)
                elif at_once or job.next_run <= now():
                    self._run(job, at_once=at_once)

    def _run(self, job: JobStatus, *, at_once: bool) -> None:
        """Run a job. Journal its outcome if it has finished, and else note why not."""
        name = job.name
        state = self._store.jobs().get(name)
        progress = self._progress[name]
        if at_once:
            progress.restart()
        try:
            outcome = self._jobs[name](progress, min(state.first_run, now()) if state else now())
            if outcome is not None:
                self._store.unrestricted.commit([JobRun(name, outcome)], SERVER)
        except Locked:
            outcome = None
        except Exception as error:
            self._problems[name, job.last_run] = f"The {name} job failed, and is tried again: {error}"
            raise
        if outcome is None:
            self._problems[name, job.last_run] = f"The {name} job has met a locked project, and comes back to it later."
            self._idle_period = (now(), now() + _RETRY_IF_LOCKED)
        else:
            self._problems.pop((name, job.last_run), None)

    def _projects(self) -> list[str]:
        return [project.id for project in self._store.unrestricted.projects()]

    def _age(self, progress: JobProgress, began: datetime) -> str | None:
        def age(project: str) -> Counter[str]:
            return age_memories(self._store, project, self._settings.half_lives, now(), compacted_page, began=began)

        if (done := progress.for_each(self._projects(), age)) is None:
            return None
        return ", ".join(f"{count:,} {label}" for label, count in done.items()) or NOTHING_TO_DO

    def _recheck_rules(self, progress: JobProgress, began: datetime) -> str | None:
        store = self._store.unrestricted
        done = progress.for_each(self._projects(), lambda project: {"proposed": recheck_rules(store, project)})
        if done is None:
            return None
        return f"{counted(done.total(), 'learned preference')} now proposed" if done.total() else NOTHING_TO_DO

    def _drop_output(self, progress: JobProgress, began: datetime) -> str | None:
        before = now() - timedelta(days=self._settings.output_days)
        if not self._settings.output_days or before <= began:
            return NOTHING_TO_DO
        done = progress.for_all(self._projects(), lambda locked: {"dropped": self._store.drop_output(before, locked)})
        if done is None:
            return None
        return f"dropped the output of {counted(done.total(), 'tool call')}" if done.total() else NOTHING_TO_DO
