"""Vectors on disk, by space and by the hash of their text. They cost time or money, so they outlive a rebuilt index."""

import json
import threading
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path

from afterword.store.local.database import Database

_SCHEMA = """
CREATE TABLE spaces (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE vectors (space INTEGER NOT NULL, hash INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (space, hash));
-- The passages of a tier up to a number are done. Numbers hold for one build of the index.
CREATE TABLE progress (space TEXT, build TEXT, tier INTEGER, done INTEGER NOT NULL, PRIMARY KEY (space, build, tier));
CREATE TABLE spending (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL);
"""
_SPACE = "(SELECT number FROM spaces WHERE name = ?)"


class VectorFile:
    def __init__(self, path: Path, index_build: Callable[[], str]) -> None:
        self._path = path
        self._database = Database(path, _SCHEMA, version=1)
        self._index_build = index_build
        self._writing = threading.Lock()

    def progress(self, space: str) -> dict[int, int]:
        sql = "SELECT tier, done FROM progress WHERE space = ? AND build = ?"
        return dict(self._database.read(sql, (space, self._index_build())))

    def load(self, space: str, hashes: list[int]) -> dict[int, bytes]:
        sql = f"SELECT hash, data FROM vectors WHERE space = {_SPACE} AND hash IN (SELECT value FROM json_each(?))"
        return dict(self._database.read(sql, (space, json.dumps(hashes))))

    def save(self, space: str, vectors: Mapping[int, bytes], build: str, tier: int, done: int) -> None:
        with self._writing, self._database.writer as writer:
            writer.execute("INSERT OR IGNORE INTO spaces (name) VALUES (?)", (space,))
            rows = [(space, digest, data) for digest, data in vectors.items()]
            writer.executemany(f"INSERT OR IGNORE INTO vectors VALUES ({_SPACE}, ?, ?)", rows)
            writer.execute("INSERT OR REPLACE INTO progress VALUES (?, ?, ?, ?)", (space, build, tier, done))

    def keep_only(self, space: str) -> None:
        with self._writing, self._database.writer as writer:
            writer.execute("DELETE FROM progress WHERE space != ? OR build != ?", (space, self._index_build()))
            for (other,) in writer.execute("DELETE FROM spaces WHERE name != ? RETURNING number", (space,)).fetchall():
                writer.execute("DELETE FROM vectors WHERE space = ?", (other,))

    def spend(self, day: date, tokens: int) -> int:
        """The day's total."""
        sql = "INSERT INTO spending VALUES (?1, ?2) ON CONFLICT DO UPDATE SET tokens = tokens + ?2 RETURNING tokens"
        with self._writing:
            return int(self._database.writer.execute(sql, (day.isoformat(), tokens)).get)

    def reopen_if_unusable(self) -> None:
        """After the file was deleted or damaged, start afresh."""
        with self._writing:
            if not self._path.exists() or not self._database.is_sound():
                fresh = self._path.with_name("vectors-new.db")
                Database(fresh, _SCHEMA, version=1).close()
                self._database.replace_with(fresh)

    def close(self) -> None:
        with self._writing:
            self._database.close()
