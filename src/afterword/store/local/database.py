"""An SQLite file of derived data, and its connections. One that is damaged, or of another version, starts empty."""

import json
import re
import threading
from functools import lru_cache
from pathlib import Path

import apsw

from afterword.model.errors import Unavailable
from afterword.store.sql.database import Row, Values


class Database:
    """One writing connection, which callers take turns at, and as many reading ones as there are readers."""

    def __init__(self, path: Path, schema: str, *, version: int) -> None:
        self._path, self._schema, self._version = path, schema, version
        self._idle: list[apsw.Connection] = []
        self._busy = 0
        self._change = threading.Condition()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            self.writer = self._open_writer()
        except (apsw.CorruptError, apsw.NotADBError):
            remove(path)
            self.writer = self._open_writer()

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        if " IN ?" in sql or " IN :" in sql:
            sql, values = _with_lists(sql), _as_json(values)
        with self._change:
            connection = self._idle.pop() if self._idle else self._connect()
            self._busy += 1
        try:
            return connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise Unavailable(f"The index cannot be read: {error}.", fix="Run `afterword reindex`.") from error
        finally:
            with self._change:
                self._idle.append(connection)
                self._busy -= 1
                self._change.notify_all()

    def is_sound(self) -> bool:
        try:
            return self.read("PRAGMA quick_check") == [("ok",)]
        except (apsw.Error, Unavailable):
            return False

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
        if connection.pragma("user_version") not in (0, self._version):
            connection.close()
            remove(self._path)
            connection = self._connect()
        # It takes effect in a new file only, and lets erased output give its room back.
        connection.pragma("auto_vacuum", "incremental")
        connection.pragma("secure_delete", "fast")
        connection.pragma("journal_mode", "wal")
        # The journal makes writes durable. The index need only stay consistent.
        connection.pragma("synchronous", "normal")
        connection.pragma("journal_size_limit", 8 * 1024 * 1024)
        if connection.pragma("user_version") == 0:
            with connection:
                connection.execute(f"{self._schema} PRAGMA user_version = {self._version}")
        return connection


@lru_cache(maxsize=256)
def _with_lists(sql: str) -> str:
    return re.sub(r" IN (\?|:\w+)", r" IN (SELECT value FROM json_each(\1))", sql)


def _as_json(values: Values) -> Values:
    if isinstance(values, dict):
        return dict(zip(values, _as_json(list(values.values())), strict=True))
    return [json.dumps(value) if isinstance(value, list) else value for value in values]


def remove(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
