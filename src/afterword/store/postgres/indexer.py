"""The shared `Indexer`, made to need few round trips, and to run beside those of other projects."""

from collections import deque
from collections.abc import Callable, Iterable

from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.model.passages import MAX_PASSAGE_CHARS, body
from afterword.model.project import Merger, Split
from afterword.model.session import Briefing, Consolidation, Hinting, Session
from afterword.model.telling import Telling
from afterword.store.postgres.index import PgWords
from afterword.store.postgres.pipeline import Pipeline, Result
from afterword.store.postgres.sequences import ROW_NUMBERS
from afterword.store.sql.database import Row
from afterword.store.sql.entries import Entry
from afterword.store.sql.indexer import ADD_EVENT, Indexer, decode_session
from afterword.store.sql.search_rows import SearchRows

_SPARE_NUMBERS = 256
_ADD_NUMBERED_EVENT = ADD_EVENT.replace("VALUES (NULL,", "VALUES (?,")


class _Numbers:
    """Row numbers that are drawn ahead, so that no insert has to wait for its own. Some go unused."""

    def __init__(self, db: Pipeline) -> None:
        self._db = db
        self._drawn: deque[int] = deque()
        self._ordered: deque[Result] = deque()

    def order(self, count: int) -> None:
        self._ordered.append(self._db.execute(f"SELECT {ROW_NUMBERS.next} FROM generate_series(1, ?)", (count,)))

    def take(self) -> int:
        if not self._drawn:
            if not self._ordered:
                self.order(_SPARE_NUMBERS)
            self._drawn.extend(number for (number,) in self._ordered.popleft().fetchall())
        return self._drawn.popleft()


class _SearchRows(SearchRows):
    """Takes passages' numbers from the sequence. The counter in `state` would make all writers take turns."""

    def __init__(self, db: Pipeline, take_number: Callable[[], int]) -> None:
        super().__init__(db, PgWords(db))
        self._take_number = take_number
        self.project_numbers: dict[str, Result] = {}

    def next_passage_number(self) -> int:
        return self._take_number()

    def load_project_number(self, id: str) -> int:
        known = self.project_numbers.get(id)
        return int(known.get) if known and known.get else super().load_project_number(id)


class PgIndexer(Indexer):
    """An `Indexer` for one transaction, which holds the locks of its projects and has announced its row numbers."""

    has_personal_files = False

    def __init__(self, db: Pipeline) -> None:
        self._db = db
        self._numbers = _Numbers(db)
        self._search_rows = _SearchRows(db, self._numbers.take)
        super().__init__(db, self._search_rows)
        # What was read ahead. Each is dropped once this transaction may have changed it.
        self._stored_sessions: dict[tuple[str, str], Result] = {}
        self._projects_of_events: dict[tuple[str, str], Result] = {}
        self._fingerprints: dict[str, Result] = {}

    def read_ahead(self, records: Iterable[object]) -> None:
        """Queue the reads that indexing these records will make, so that they share one round trip."""
        self._forget_reads()
        count = 0
        for record in records:
            if isinstance(record, Event | Briefing | Hinting | Telling | Consolidation):
                self._read_session(record.project, record.session)
            if isinstance(record, Event):
                self._read_repeats(record)
            if isinstance(record, Event | Memory):
                self._read_project_number(record.project)
                # One for an event. Each passage but the last is at least half full.
                count += 2 + len(body(record)) // (MAX_PASSAGE_CHARS // 2)
        if count:
            self._numbers.order(count)

    def apply(self, entry: Entry) -> bool:
        if isinstance(entry.data, Merger | Split):
            self._forget_reads()
        return super().apply(entry)

    def _read_session(self, project: str, session: str) -> None:
        key = project, session
        if key not in self._stored_sessions:
            self._stored_sessions[key] = self._db.execute("SELECT data FROM sessions WHERE project = ? AND id = ?", key)

    def _read_repeats(self, event: Event) -> None:
        sql = "SELECT project FROM events WHERE id = ?"
        self._projects_of_events[event.id, event.project] = self._db.execute(sql, (event.id,))
        if event.fingerprint:
            sql = "SELECT TRUE FROM events WHERE fingerprint = ? LIMIT 1"
            self._fingerprints[event.fingerprint] = self._db.execute(sql, (event.fingerprint,))

    def _read_project_number(self, project: str) -> None:
        numbers = self._search_rows.project_numbers
        if project not in numbers:
            numbers[project] = self._db.execute("SELECT number FROM projects WHERE id = ?", (project,))

    def _forget_reads(self) -> None:
        self._stored_sessions.clear()
        self._projects_of_events.clear()
        self._fingerprints.clear()
        self._search_rows.project_numbers.clear()

    def load_session(self, project: str, session: str) -> Session | None:
        if (stored := self._stored_sessions.get((project, session))) is None:
            return super().load_session(project, session)
        return decode_session(stored.get) if stored.get else None

    def flush_sessions(self) -> None:
        self._stored_sessions.clear()
        super().flush_sessions()

    def is_redelivered(self, event: Event) -> bool:
        alike = self._fingerprints.pop(event.fingerprint, None)
        return (alike is None or bool(alike.get)) and super().is_redelivered(event)

    def insert_event(self, row: Row) -> int | None:
        """Insert the row with a number that was drawn ahead. One that is known to be new is only queued."""
        id, project, *_ = row
        number = self._numbers.take()
        projects = self._projects_of_events.pop((id, project), None)
        if projects is None or (project,) in projects.fetchall():
            return number if self._db.read(f"{_ADD_NUMBERED_EVENT} RETURNING number", (number, *row)) else None
        self._db.execute(_ADD_NUMBERED_EVENT, (number, *row))
        return number
