"""When each daily job last ran, and when it is due again."""

from datetime import datetime, timedelta

from msgspec import Struct

from afterword.model.event import now
from afterword.store.protocol import SystemStore

PERIOD = timedelta(days=1)


class JobStatus(Struct, frozen=True):
    """A daily job's last run and outcome, and when it is due."""

    name: str
    last_run: datetime | None
    next_run: datetime
    outcome: str


def job_status(system: SystemStore, names: list[str]) -> list[JobStatus]:
    """Return the status of each of the named jobs."""
    states = system.jobs()
    at = now()
    statuses = []
    for name in names:
        state = states.get(name)
        if state is None:
            statuses.append(JobStatus(name, None, at, ""))
            continue
        # A last run in the future means that the clock was set back.
        due = state.last_run + PERIOD if state.last_run <= at else at
        statuses.append(JobStatus(name, state.last_run, due, state.outcome))
    return statuses
