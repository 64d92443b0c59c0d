"""An SQLite file of derived data, and its connections. One that is damaged, or of another version, starts empty."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import apsw

from afterword.model.errors import Unavailable
from afterword.store.sql.database import Row, Values
from afterword.support.out_of_memory import out_of_memory_error

# SQLite checks its own structures, but not the text in them.
DAMAGE_ERRORS = (apsw.CorruptError, apsw.NotADBError, UnicodeDecodeError)
_DISK_ERRORS = (OSError, apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError)
# The journal makes writes durable. The index need only stay consistent.
_SYNCHRONOUS = "normal"


class SqliteDatabase:
    """An SQLite file with one writing connection, which callers lock, and a reading one for each reader."""

    def __init__(self, path: Path, schema: str, *, version: int) -> None:
        self._path = path
        self._schema = schema
        self._version = version
        self._idle: list[apsw.Connection] = []
        self._busy = 0
        self._connections_changed = threading.Condition()
        self.is_damaged = False
        path.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            self.writer = self._open_writer()
        except DAMAGE_ERRORS:
            remove(path)
            self.writer = self._open_writer()

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        if " IN ?" in sql or " IN :" in sql:
            sql, values = _with_lists(sql), _as_json(values)
        try:
            return self._read(sql, values)
        except (apsw.Error, *DAMAGE_ERRORS) as error:
            raise self.failure(error, "read") from error

    def failure(self, error: Exception, verb: str) -> Unavailable:
        """Return the error to show a user, and note any damage for upkeep to repair."""
        if isinstance(error, DAMAGE_ERRORS) or (isinstance(error, apsw.Error) and not self._path.exists()):
            self.is_damaged = True
            return Unavailable(
                f"The index is damaged: {error}.", fix="It is being rebuilt, with nothing lost. Try again."
            )
        return unavailable_error(error, verb, self._path.parent.parent)

    def _read(self, sql: str, values: Values) -> list[Row]:
        with self._connections_changed:
            connection = self._idle.pop() if self._idle else self._connect(apsw.SQLITE_OPEN_READWRITE)
            self._busy += 1
        try:
            return connection.execute(sql, values).fetchall()
        finally:
            with self._connections_changed:
                self._idle.append(connection)
                self._busy -= 1
                self._connections_changed.notify_all()

    def is_sound(self) -> bool:
        """Return whether the file passes SQLite's quick check."""
        try:
            return self.read("PRAGMA quick_check") == [("ok",)]
        except Unavailable:
            return False

    def rebuild(self, fill: Callable[[apsw.Connection], object]) -> None:
        """Replace the file with a new one that `fill` writes.

        Readers have the old file until the new one is complete. If that fails, nothing has changed.
        """
        path = self._path.with_name(f"rebuilding-{self._path.name}")
        remove(path)
        try:
            with closing(SqliteDatabase(path, self._schema, version=self._version)) as fresh:
                fill(fresh.writer)
                # Closing would do it too, but says nothing when the disk is full.
                fresh.writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            self.replace_with(path)
        finally:
            remove(path)

    def replace_with(self, path: Path) -> None:
        """Take over a closed database file. Readers wait meanwhile."""
        with self._connections_changed:
            self.close()
            self.is_damaged = True  # Until it is open again.
            remove(self._path)
            path.rename(self._path)
            self.writer = self._open_writer()
            self.is_damaged = False

    def close(self) -> None:
        with self._connections_changed:
            self._connections_changed.wait_for(lambda: self._busy == 0)
            while self._idle:
                self._idle.pop().close()
            self.writer.close()

    def _connect(self, flags: int = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE) -> apsw.Connection:
        connection = apsw.Connection(str(self._path), flags)
        connection.set_busy_timeout(10_000)
        return connection

    def _open_writer(self) -> apsw.Connection:
        connection = self._connect()
        if connection.pragma("user_version") not in (0, self._version):
            connection.close()
            remove(self._path)
            connection = self._connect()
        connection.pragma("synchronous", _SYNCHRONOUS)
        # It takes effect in a new file only, and lets erased output give its space back.
        connection.pragma("auto_vacuum", "incremental")
        connection.pragma("secure_delete", "fast")
        connection.pragma("journal_mode", "wal")
        connection.pragma("journal_size_limit", 8 * 1024 * 1024)
        if connection.pragma("user_version") == 0:
            with connection:
                connection.execute(f"{self._schema} PRAGMA user_version = {self._version}")
        return connection


def unavailable_error(error: Exception, verb: str, data_dir: Path) -> Unavailable:
    """Return a disk or SQLite error as one for a user, with its fix."""
    if isinstance(error, MemoryError | apsw.NoMemError):
        return out_of_memory_error()
    is_disk = isinstance(error, _DISK_ERRORS)
    fix = "Free some space, or check the folder's permissions." if is_disk else "Run `afterword reindex`."
    place = data_dir if isinstance(error, OSError) else f"the index in {data_dir}"
    return Unavailable(f"Cannot {verb} {place}: {error}.", fix=fix)


@lru_cache(maxsize=256)
def _with_lists(sql: str) -> str:
    """Rewrite `IN ?` so that its list can be passed as JSON."""
    return re.sub(r" IN (\?|:\w+)", r" IN (SELECT value FROM json_each(\1))", sql)


def _as_json(values: Values) -> Values:
    if isinstance(values, dict):
        return dict(zip(values, _as_json(list(values.values())), strict=True))
    return [json.dumps(value) if isinstance(value, list) else value for value in values]


def remove(path: Path) -> None:
    """Delete a database file with its write-ahead log."""
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
