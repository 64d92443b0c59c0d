"""Keeps each session's turn log up to date, in memory and in the store."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

import msgspec

from afterword.model.errors import Unavailable
from afterword.model.event import Event
from afterword.model.session import Session
from afterword.sessions.segments import SessionSegments, segments_of
from afterword.sessions.turn_log import TurnLog
from afterword.store.protocol import SystemStore
from afterword.store.values import StoredTurnLog

_MAX_CACHED_LOGS = 32
# Events are read this many at a time, so that a long session is never in memory whole.
_EVENTS_PER_READ = 2000
_encode = msgspec.msgpack.Encoder().encode
_decode_log = msgspec.msgpack.Decoder(TurnLog).decode
decode_segments = msgspec.msgpack.Decoder(SessionSegments).decode
logger = logging.getLogger(__name__)


def derive_whole(session: Session, events: Sequence[Event]) -> StoredTurnLog:
    """Return the log and the segments of all of a session's events. It takes no store, so a worker can do it."""
    log = TurnLog()
    log.extend(events)
    return _as_stored(session, log, segments_of(session, log))


def _as_stored(session: Session, log: TurnLog, segments: SessionSegments) -> StoredTurnLog:
    return StoredTurnLog(session.project, session.id, log.events, _encode(segments), _encode(log))


class TurnLogs:
    """Derives turn logs from events, going on from the stored log where it can. A log that it returns never changes."""

    def __init__(self, system: SystemStore, fill_gaps: Callable[[Session], object]) -> None:
        self._system = system
        self._store = system.unrestricted
        self._fill_gaps = fill_gaps
        self._logs: OrderedDict[tuple[str, str, str], TurnLog] = OrderedDict()
        self._session_locks: WeakValueDictionary[tuple[str, str], threading.RLock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def refresh(self, session: Session) -> Session:
        """Import what only the session's transcript has, and return the session as it then is.

        Never wait for an end hook: agents get killed.
        """
        self._fill_gaps(session)
        return self._store.session(session.project, session.id) or session

    def of(self, session: Session) -> TurnLog:
        """Return the log of at least the events that the session counts."""
        key = (self._system.generation(), session.project, session.id)
        with self._lock:
            session_lock = self._session_locks.setdefault(key[1:], threading.RLock())
        with session_lock:
            with self._lock:
                log = self._logs.get(key)
            if log is None or log.events < session.events:
                log = self._derive(session, _encode(log) if log else self._store.turn_log(*key[1:]))
            with self._lock:
                self._logs[key] = log
                self._logs.move_to_end(key)
                if len(self._logs) > _MAX_CACHED_LOGS:
                    self._logs.popitem(last=False)
        return log

    def save(self, session: Session) -> TurnLog:
        """Store the session's log and its segments, and return the log.

        A session on which a rule fails gets an empty log, so that it holds up no other. Its next event tries again.
        """
        generation = self._system.generation()
        try:
            log = self.of(session)
            segments = segments_of(session, log)
        except (Unavailable, MemoryError):
            raise
        except Exception:
            logger.exception("No turns could be derived for session %s", session.id)
            log, segments = TurnLog(events=session.events), SessionSegments()
        self._system.save_turn_log(_as_stored(session, log, segments), generation)
        return log

    def save_derived(self, stored: StoredTurnLog, generation: str) -> TurnLog:
        """Store what `derive_whole` made of the events that this generation of the index has, and return the log."""
        self._system.save_turn_log(stored, generation)
        return _decode_log(stored.data)

    def _derive(self, session: Session, encoded: bytes | None) -> TurnLog:
        """Return a new log: the encoded one with the events since or, if those do not simply follow it, one of all."""
        log = _decode_log(encoded) if encoded else TurnLog()
        if log.events >= session.events or self._extend(log, session):
            return log
        log = TurnLog()
        log.extend(self._store.events(session.project, session.id))
        return log

    def _extend(self, log: TurnLog, session: Session) -> bool:
        """Add the events that follow the log. Return False if one has come in before its end, or amends a prompt."""
        while True:
            overlap = min(log.events, 1)
            offset = log.events - overlap
            events = self._store.events(session.project, session.id, offset=offset, limit=_EVENTS_PER_READ)
            if overlap and [event.id for event in events[:1]] != [log.last_event]:
                return False
            if any(event.amends for event in events[overlap:]):
                return False
            log.extend(events[overlap:])
            if len(events) < _EVENTS_PER_READ:
                return True
