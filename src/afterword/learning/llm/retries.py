"""Remembers which of the LLM's jobs have failed, so that one neither holds up the rest nor is paid for without end."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from afterword.model.event import now
from afterword.providers.errors import AnswerCutOff, ProviderFailed

_MAX_IMMEDIATE_RETRIES = 2
_FIRST_DELAY = timedelta(hours=1)
_GROWTH = 4
_MAX_GROWTH_STEPS = 8


@dataclass
class _Failures:
    count: int = 0
    charged: int = 0
    delays: int = 0
    retry_at: datetime | None = None
    cause: str = ""


class Retries:
    """The failures of each job, and when it may be tried again."""

    def __init__(self) -> None:
        self._failures: dict[str, _Failures] = {}

    def record_failure(self, job: str, failure: ProviderFailed) -> None:
        """Count a failure. A job that was cut off, or has been paid for several times, waits ever longer."""
        failures = self._failures.setdefault(job, _Failures())
        failures.count += 1
        if failure.may_be_charged:
            failures.charged += 1
        if isinstance(failure, AnswerCutOff) or (failure.may_be_charged and failures.charged > _MAX_IMMEDIATE_RETRIES):
            failures.retry_at = now() + _FIRST_DELAY * _GROWTH ** min(failures.delays, _MAX_GROWTH_STEPS)
            failures.delays += 1
            failures.cause = str(failure)

    def keep_only(self, jobs: set[str]) -> None:
        """Forget the failures of all jobs but these."""
        self._failures = {job: failures for job, failures in self._failures.items() if job in jobs}

    def forget(self, job: str) -> None:
        self._failures.pop(job, None)

    def count(self, job: str) -> int:
        return self._failures[job].count if job in self._failures else 0

    def is_due(self, job: str) -> bool:
        retry_at = self._failures[job].retry_at if job in self._failures else None
        return retry_at is None or retry_at <= now()

    def causes_of_delay(self) -> list[str]:
        """Return the cause for each job that has been put off."""
        return [failures.cause for failures in list(self._failures.values()) if failures.retry_at]
