"""The shared `Indexer`, made to need few round trips, and to run beside those of other projects."""

from collections import deque
from collections.abc import Callable, Iterable

from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.model.passages import MAX_PASSAGE_CHARS, body
from afterword.model.project import Merger, Renaming, Split
from afterword.model.session import Briefing, Consolidation, Hinting, Session
from afterword.model.telling import Telling
from afterword.store.postgres.index import PgWords
from afterword.store.postgres.pipeline import Answer, Pipeline, Result
from afterword.store.postgres.sequences import ROW_NUMBERS
from afterword.store.sql.database import Row
from afterword.store.sql.entries import Entry, PageState
from afterword.store.sql.indexer import ADD_EVENT, Indexer, decode_page, decode_session
from afterword.store.sql.project_rows import ProjectRows
from afterword.store.sql.search_rows import SearchRows

# The records whose session the indexer reads.
_OfSession = Event | Memory | Briefing | Hinting | Telling | Consolidation
_SPARE_NUMBERS = 256
_ADD_NUMBERED_EVENT = ADD_EVENT.replace("VALUES (NULL,", "VALUES (?,")
_SESSION = "(SELECT data FROM sessions WHERE project = column1 AND id = column2)"
# By the id alone, or an index that begins with the project might be chosen.
_HAS_EVENT = "column2 = ANY(ARRAY(SELECT project FROM events WHERE id = column1))"
_HAS_FINGERPRINT = "(SELECT TRUE FROM events WHERE fingerprint = column1 LIMIT 1)"
_PAGE = "(SELECT data FROM memories WHERE id = column1)"
_PROJECT_NUMBER = "(SELECT number FROM projects WHERE id = column1)"
_PROJECT_FOLDER = "(SELECT folder FROM projects WHERE id = column1)"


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
        self.project_numbers: dict[Row, Answer] = {}

    def next_passage_number(self) -> int:
        return self._take_number()

    def load_project_number(self, id: str) -> int:
        known = self.project_numbers.get((id,))
        return int(known.get) if known and known.get else super().load_project_number(id)


class _ProjectRows(ProjectRows):
    """Knows the folders that were read ahead."""

    def __init__(self, db: Pipeline) -> None:
        super().__init__(db)
        self.folders: dict[Row, Answer] = {}

    def folder(self, project: str) -> str:
        known = self.folders.get((project,))
        return str(known.get) if known and known.get else super().folder(project)


class PgIndexer(Indexer):
    """An `Indexer` for one transaction, which holds the locks of its projects and has announced its row numbers."""

    has_personal_files = False

    def __init__(self, db: Pipeline) -> None:
        self._db = db
        self._numbers = _Numbers(db)
        self._search_rows = _SearchRows(db, self._numbers.take)
        super().__init__(db, self._search_rows)
        self.projects = self._project_rows = _ProjectRows(db)
        # What was read ahead. Each is dropped once this transaction may have changed it.
        self._stored_sessions: dict[Row, Answer] = {}
        self._has_event: dict[Row, Answer] = {}
        self._has_fingerprint: dict[Row, Answer] = {}
        self._pages: dict[Row, Answer] = {}

    def read_ahead(self, records: Iterable[object]) -> None:
        """Queue the reads that indexing these records will make, so that they share one round trip.

        They replace all that was read ahead before.
        """
        records = list(records)
        events = [record for record in records if isinstance(record, Event)]
        memories = [record for record in records if isinstance(record, Memory)]
        searched: list[Event | Memory] = [*events, *memories]
        of_sessions = [record for record in records if isinstance(record, _OfSession) and record.session]
        self._stored_sessions = self._look_up(_SESSION, ((each.project, each.session) for each in of_sessions))
        self._has_event = self._look_up(_HAS_EVENT, ((event.id, event.project) for event in events))
        fingerprints = ((event.fingerprint,) for event in events if event.fingerprint)
        self._has_fingerprint = self._look_up(_HAS_FINGERPRINT, fingerprints)
        self._pages = self._look_up(_PAGE, ((memory.id,) for memory in memories))
        self._project_rows.folders = self._look_up(_PROJECT_FOLDER, ((memory.project,) for memory in memories))
        self._search_rows.project_numbers = self._look_up(_PROJECT_NUMBER, ((each.project,) for each in searched))
        if searched:
            # One for an event. Each passage but the last is at least half full.
            self._numbers.order(sum(2 + len(body(each)) // (MAX_PASSAGE_CHARS // 2) for each in searched))

    def _look_up(self, expression: str, keys: Iterable[Row]) -> dict[Row, Answer]:
        """Queue the expression once for each key, and return its answers by key."""
        distinct = list(dict.fromkeys(keys))
        return dict(zip(distinct, self._db.look_up(expression, distinct), strict=True))

    def apply(self, entry: Entry) -> bool:
        if isinstance(entry.data, Merger | Split | Renaming):
            self.read_ahead([])  # It forgets what was read, which may change now.
        return super().apply(entry)

    def _save_state(self, state: PageState, old: Memory | None, entry: Entry) -> None:
        self._pages.pop((state.memory.id,), None)
        super()._save_state(state, old, entry)

    def page(self, memory: str) -> PageState | None:
        if (stored := self._pages.get((memory,))) is None:
            return super().page(memory)
        return decode_page(stored.get) if stored.get else None

    def load_session(self, project: str, session: str) -> Session | None:
        if (stored := self._stored_sessions.get((project, session))) is None:
            return super().load_session(project, session)
        return decode_session(stored.get) if stored.get else None

    def flush_sessions(self) -> None:
        self._stored_sessions.clear()
        super().flush_sessions()

    def is_redelivered(self, event: Event) -> bool:
        alike = self._has_fingerprint.pop((event.fingerprint,), None)
        return (alike is None or bool(alike.get)) and super().is_redelivered(event)

    def insert_event(self, row: Row) -> int | None:
        """Insert the row with a number that was drawn ahead. One that is known to be new is only queued."""
        number = self._numbers.take()
        is_stored = self._has_event.pop(row[:2], None)
        if is_stored is None or is_stored.get:
            return number if self._db.read(f"{_ADD_NUMBERED_EVENT} RETURNING number", (number, *row)) else None
        self._db.insert(_ADD_NUMBERED_EVENT, (number, *row))
        return number
