"""The local store's vectors, in a file of their own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from afterword.store.local.database import SqliteDatabase
from afterword.store.sql.database import Writer
from afterword.store.sql.vectors import VectorCache

_SCHEMA = """
CREATE TABLE spaces (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE vectors (space INTEGER NOT NULL, hash INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (space, hash));
CREATE TABLE progress (space TEXT, build TEXT, tier INTEGER, done INTEGER NOT NULL, PRIMARY KEY (space, build, tier));
CREATE TABLE spending (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL);
"""


class VectorFile(VectorCache):
    """A `VectorCache` in SQLite. `writes` counts its transactions."""

    def __init__(self, path: Path, index_build: Callable[[], str]) -> None:
        self._path = path
        self._file = SqliteDatabase(path, _SCHEMA, version=1)
        self._lock = threading.Lock()
        self.writes = 0
        super().__init__(self._file, self._transaction, index_build)

    @contextmanager
    def _transaction(self) -> Iterator[Writer]:
        with self._lock:
            try:
                with self._file.writer as writer:
                    yield writer
            except apsw.Error as error:
                raise self._file.failure(error, "write to") from error
            self.writes += 1

    @property
    def is_damaged(self) -> bool:
        return self._file.is_damaged

    def reopen_if_unusable(self) -> None:
        """Start an empty file if this one was deleted or damaged."""
        with self._lock:
            if self.is_damaged or not self._path.exists() or not self._file.is_sound():
                self._file.rebuild(lambda writer: None)

    def compact(self) -> None:
        """Rewrite the file, so that nothing deleted is left in it."""
        with self._lock:
            self._file.writer.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._lock:
            self._file.close()
