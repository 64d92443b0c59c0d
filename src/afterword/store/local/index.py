"""The index in SQLite: its words in FTS5, and its place in the journal."""

from collections.abc import Sequence

import apsw

from afterword.store.local.journal import Journal, Position
from afterword.store.sql import schema
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import ADD_EVENT, Indexer
from afterword.store.sql.search_rows import SearchRows

SCHEMA = (
    schema.tables(
        number="INTEGER PRIMARY KEY", serial="INTEGER PRIMARY KEY AUTOINCREMENT", text="TEXT", clustered="WITHOUT ROWID"
    )
    + """
INSERT INTO state VALUES (hex(randomblob(8)), 0, 0, 0);
-- `pruned` is the last segment that is known to hold no raw output.
CREATE TABLE position (segment INTEGER NOT NULL, offset INTEGER NOT NULL, pruned INTEGER NOT NULL);
INSERT INTO position VALUES (0, 0, 0);
CREATE TABLE damage (segment INTEGER NOT NULL, offset INTEGER NOT NULL);
CREATE INDEX memories_unsynced ON memories (id) WHERE unsynced;
-- It holds finished terms, and is asked only for their postings. No query is ever parsed as FTS5 syntax.
CREATE VIRTUAL TABLE words USING fts5(terms, content='', contentless_delete=1, tokenize='ascii');
CREATE VIRTUAL TABLE occurrences USING fts5vocab(words, instance);
"""
)


def project_prefix(project: int) -> str:
    """Return the prefix that keeps a project's terms apart from other projects'."""
    return f"{project}z"


class _Words:
    """The inverted index, in FTS5."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._run_each = connection.executemany

    def add(self, passages: Sequence[tuple[int, int, str]]) -> None:
        prefixed = ((number, project_prefix(project), terms) for number, project, terms in passages)
        rows = [(number, prefix + terms.replace(" ", f" {prefix}")) for number, prefix, terms in prefixed]
        self._run_each("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)

    def erase(self, passages: Sequence[int]) -> None:
        self._run_each("DELETE FROM words WHERE rowid = ?", [(number,) for number in passages])


class LocalIndexer(Indexer):
    """An `Indexer` that also records how far into the journal it has got."""

    def __init__(self, connection: apsw.Connection) -> None:
        super().__init__(connection, SearchRows(connection, _Words(connection)))
        self._sqlite = connection

    @property
    def position(self) -> Position:
        return Position(*self._run("SELECT segment, offset FROM position").get)

    @position.setter
    def position(self, position: Position) -> None:
        self._run("UPDATE position SET segment = ?, offset = ?", position)

    def catch_up(self, journal: Journal) -> None:
        """Index the rest of the journal, noting each line that is damaged."""
        if (start := self.position) == journal.end:
            return
        with self.transaction():
            for entry, position in journal.read(start):
                if entry is None or self.replay(entry) is None:
                    self._run("INSERT INTO damage VALUES (?, ?)", position)
            self.position = journal.end

    def insert_event(self, row: Row) -> int | None:
        """Insert the row without RETURNING, with which SQLite takes four times as long."""
        self._sqlite.execute(ADD_EVENT, row)
        return self._sqlite.last_insert_rowid() if self._sqlite.changes() else None
