"""Has worker processes derive the turns of imported sessions, and analyse them, before their pages are written."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, wait

import msgspec

from afterword.importers.processes import ProcessPool, worker_count
from afterword.learning.analysis import PreparedSession, analyse
from afterword.model.event import Event
from afterword.model.session import Session
from afterword.sessions.turn_logs import derive_whole
from afterword.store.protocol import SystemStore

# Fewer are analysed before a worker would have started.
MIN_EVENTS = 500
# How many wait in memory for a worker. The server analyses a longer session itself.
MAX_EVENTS = 10_000
MAX_SESSIONS = 40
_decode_events = msgspec.json.Decoder(list[Event]).decode
# The index's generation, and a session's project, id and number of events. With these, its events are the same.
_Version = tuple[str, str, str, int]


class AnalysisAhead:
    """The workers, and the sessions that they have been given. One thread uses it."""

    def __init__(self, system: SystemStore) -> None:
        self._system = system
        self._pool: ProcessPool | None = None
        self._tasks: dict[_Version, Future[PreparedSession]] = {}

    def start_if_worthwhile(self, waiting: Sequence[Session]) -> None:
        """Use workers from now on, if these sessions have enough events."""
        if self._pool is None and sum(session.events for session in waiting) >= MIN_EVENTS:
            # This is less than half as much work as reading the files.
            self._pool = ProcessPool(max(1, worker_count() // 2))

    def plan(self, generation: str, next_sessions: Iterable[Session]) -> None:
        """Give the workers the first few of these sessions, and drop all others."""
        if self._pool is None:
            return
        planned = {_version(generation, session): session for session in _first_few(next_sessions)}
        for version in self._tasks.keys() - planned.keys():
            self._tasks.pop(version).cancel()
        for version, session in planned.items():
            if version not in self._tasks:
                events = self._system.unrestricted.events(session.project, session.id)
                if len(events) == session.events:
                    self._tasks[version] = self._pool.submit(_prepare, generation, session, msgspec.json.encode(events))

    def wait_for(self, generation: str, session: Session, seconds: float) -> bool:
        """Wait while a worker has the session. Return False if it still has after that time."""
        task = self._tasks.get(_version(generation, session))
        return task is None or bool(wait([task], seconds).done)

    def take(self, generation: str, session: Session) -> PreparedSession | None:
        """Return a worker's result for the session as it is now, or None if there is none."""
        task = self._tasks.pop(_version(generation, session), None)
        return task.result() if task and task.exception() is None else None

    def close(self) -> None:
        """End the workers."""
        if self._pool:
            self._pool.close()
        self._pool = None
        self._tasks.clear()


def _version(generation: str, session: Session) -> _Version:
    return generation, session.project, session.id, session.events


def _first_few(sessions: Iterable[Session]) -> Iterator[Session]:
    """Yield the first sessions that are within the limits together."""
    events = 0
    for count, session in enumerate(each for each in sessions if each.events <= MAX_EVENTS):
        events += session.events
        if count == MAX_SESSIONS or events > MAX_EVENTS:
            return
        yield session


def _prepare(generation: str, session: Session, encoded_events: bytes) -> PreparedSession:
    """Derive a session's turns and analyse it. This runs in a worker."""
    events = _decode_events(encoded_events)
    return PreparedSession(generation, derive_whole(session, events), analyse(events))
