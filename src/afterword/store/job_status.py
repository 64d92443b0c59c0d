"""When each daily job last ran, and when it is due again."""

from datetime import datetime, timedelta

from msgspec import Struct

from afterword.model.event import now
from afterword.store.protocol import SystemStore

PERIOD = timedelta(days=1)


class JobStatus(Struct, frozen=True):
    name: str
    last_run: datetime | None
    next_run: datetime
    outcome: str


def job_status(store: SystemStore, names: list[str]) -> list[JobStatus]:
    states, at, found = store.jobs(), now(), []
    for name in names:
        last, outcome = (states[name].last_run, states[name].outcome) if name in states else (None, "")
        # A last run in the future means that the clock was set back.
        found.append(JobStatus(name, last, last + PERIOD if last and last <= at else at, outcome))
    return found
