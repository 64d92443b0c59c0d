"""The index's SQLite file: its schema and its connections."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import apsw

# Raise it with any change to the schema or to how rows are derived. An index of another version is rebuilt.
SCHEMA_VERSION = 1

_SCHEMA = """
CREATE TABLE position (segment INTEGER NOT NULL, offset INTEGER NOT NULL);
INSERT INTO position VALUES (0, 0);
CREATE TABLE damage (segment INTEGER NOT NULL, offset INTEGER NOT NULL);

CREATE TABLE projects (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, folder TEXT NOT NULL UNIQUE);
CREATE TABLE aliases (key TEXT PRIMARY KEY, project TEXT NOT NULL);

CREATE TABLE sessions (
    id TEXT NOT NULL, project TEXT NOT NULL, agent TEXT NOT NULL, owner TEXT NOT NULL, last_active REAL NOT NULL,
    prompted INTEGER NOT NULL, unconsolidated INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (id, project)
);
CREATE INDEX sessions_recent ON sessions (project, last_active) WHERE prompted;
CREATE INDEX sessions_unconsolidated ON sessions (project) WHERE unconsolidated;

CREATE TABLE events (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL, time REAL NOT NULL,
    fingerprint TEXT, data BLOB NOT NULL, UNIQUE (id, project)
);
CREATE INDEX events_in_session ON events (project, session, time);
CREATE INDEX events_by_fingerprint ON events (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE TABLE event_files (
    project TEXT NOT NULL, path TEXT NOT NULL, time REAL NOT NULL, event INTEGER NOT NULL,
    PRIMARY KEY (project, path, time, event)
) WITHOUT ROWID;

CREATE TABLE memories (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL, path TEXT NOT NULL,
    expected TEXT NOT NULL, unsynced INTEGER NOT NULL, redacted INTEGER NOT NULL, live INTEGER NOT NULL,
    curated INTEGER NOT NULL, pinned INTEGER NOT NULL, importance REAL NOT NULL, created REAL NOT NULL, expires REAL,
    data BLOB NOT NULL
);
CREATE INDEX memories_for_briefs ON memories (project, pinned, importance, created) WHERE live AND curated;
CREATE INDEX memories_unsynced ON memories (id) WHERE unsynced;

-- An event is under its number, a memory under the negative of its number.
CREATE VIRTUAL TABLE words USING fts5(
    project, text, content='', contentless_delete=1, tokenize='porter unicode61 remove_diacritics 2'
);
"""

Row = tuple[Any, ...]


class Database:
    """One writing connection, which callers take turns at, and as many reading ones as there are readers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[apsw.Connection] = []
        self._busy = 0
        self._change = threading.Condition()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            self.writer = self._open_writer()
        except (apsw.CorruptError, apsw.NotADBError):
            remove(path)
            self.writer = self._open_writer()

    def read(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._change:
            connection = self._idle.pop() if self._idle else self._connect()
            self._busy += 1
        try:
            return connection.execute(sql, values).fetchall()
        finally:
            with self._change:
                self._idle.append(connection)
                self._busy -= 1
                self._change.notify_all()

    def replace_with(self, path: Path) -> None:
        """Take over a closed database file. Readers wait meanwhile."""
        with self._change:
            self.close()
            remove(self._path)
            path.rename(self._path)
            self.writer = self._open_writer()

    def close(self) -> None:
        with self._change:
            self._change.wait_for(lambda: self._busy == 0)
            while self._idle:
                self._idle.pop().close()
            self.writer.close()

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(str(self._path))
        connection.set_busy_timeout(10_000)
        return connection

    def _open_writer(self) -> apsw.Connection:
        connection = self._connect()
        if connection.pragma("user_version") not in (0, SCHEMA_VERSION):
            connection.close()
            remove(self._path)
            connection = self._connect()
        connection.pragma("journal_mode", "wal")
        # The journal makes writes durable. The index need only stay consistent.
        connection.pragma("synchronous", "normal")
        connection.pragma("journal_size_limit", 8 * 1024 * 1024)
        if connection.pragma("user_version") == 0:
            with connection:
                connection.execute(f"{_SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}")
        return connection


def remove(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
