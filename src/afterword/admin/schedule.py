"""Runs the daily jobs: ageing, retention, and rechecking learned rules.

When each last ran is in the journal, and goes by the wall clock, so neither a restart nor sleep makes one be missed.
"""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from afterword.learning.rechecking import recheck_rules
from afterword.memories.ageing import age_memories
from afterword.model.event import now
from afterword.model.jobs import NOTHING_TO_DO, JobRun
from afterword.model.memory import SERVER
from afterword.sessions.pages import compacted_page
from afterword.store.job_status import JobStatus, job_status
from afterword.store.protocol import SystemStore
from afterword.support.settings import Settings
from afterword.text.strings import counted

_RETRY = timedelta(minutes=10)
# What the jobs do is hard or impossible to undo, so after a jump this long they give the clock a day to be put right.
_MAX_CLOCK_JUMP = timedelta(days=7)
WAITING = "waits a day, in case the clock is wrong"


def _has_clock_jumped(job: JobStatus) -> bool:
    """Return whether the clock has jumped over a week since the job's last run. Downtime looks the same."""
    return job.last_run is not None and abs(now() - job.last_run) > _MAX_CLOCK_JUMP and job.outcome != WAITING


class Schedule:
    """The daily jobs, and their latest failures."""

    def __init__(self, store: SystemStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        # Each gets the time of its first run and counts age from no earlier, so older data has its full time.
        self._jobs: dict[str, Callable[[datetime], str]] = {
            "ageing": self._age,
            "retention": self._drop_output,
            "rules": self._recheck_rules,
        }
        self._lock = threading.Lock()
        self._idle_period = (now(), now())
        self._failures: dict[str, str] = {}

    def status(self) -> list[JobStatus]:
        return job_status(self._store, list(self._jobs))

    def problems(self) -> list[str]:
        return [f"The {name} job failed, and is tried again: {cause}" for name, cause in self._failures.items()]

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
                    self._run(job.name)

    def _run(self, name: str) -> None:
        state = self._store.jobs().get(name)
        try:
            outcome = self._jobs[name](min(state.first_run, now()) if state else now())
            self._store.unrestricted.commit([JobRun(name, outcome)], SERVER)
        except Exception as error:
            self._failures[name] = str(error)
            raise
        self._failures.pop(name, None)

    def _age(self, began: datetime) -> str:
        done = age_memories(self._store, self._settings.half_lives, now(), compacted_page, began=began)
        return ", ".join(f"{count:,} {label}" for label, count in done.items()) or NOTHING_TO_DO

    def _recheck_rules(self, began: datetime) -> str:
        count = recheck_rules(self._store.unrestricted)
        return f"{counted(count, 'learned preference')} now proposed" if count else NOTHING_TO_DO

    def _drop_output(self, began: datetime) -> str:
        before = now() - timedelta(days=self._settings.output_days)
        count = self._store.drop_output(before) if self._settings.output_days and before > began else 0
        return f"dropped the output of {counted(count, 'tool call')}" if count else NOTHING_TO_DO
