"""Vectors by space and by the hash of their text. They cost time or money, so they outlive a rebuilt index."""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import date

from afterword.store.sql.database import Database, Writer

_SPACE = "(SELECT number FROM spaces WHERE name = ?)"
_BATCH_SIZE = 2000


class VectorCache:
    """The stored vectors, and how far embedding has got. A space holds the vectors of one model."""

    def __init__(
        self, database: Database, writing: Callable[[], AbstractContextManager[Writer]], index_build: Callable[[], str]
    ) -> None:
        self._database = database
        self._writing = writing
        self._index_build = index_build

    def progress(self, space: str) -> dict[int, int]:
        """Return by tier the number up to which passages are done. Numbers hold for one build of the index."""
        sql = "SELECT tier, done FROM progress WHERE space = ? AND build = ?"
        return dict(self._database.read(sql, (space, self._index_build())))

    def total_progress(self) -> int:
        """Return a number that rises by at least one with each passage that is done."""
        return sum(done for (done,) in self._database.read("SELECT done FROM progress", ()))

    def space_in_use(self) -> tuple[str, int] | None:
        """Return the newest space and its vectors' width, or None if it has no vector."""
        sql = """SELECT name, length(data) FROM spaces JOIN vectors ON space = number
                 WHERE number = (SELECT max(number) FROM spaces) LIMIT 1"""
        return next(((name, width) for name, width in self._database.read(sql, ())), None)

    def load(self, space: str, hashes: list[int]) -> dict[int, bytes]:
        """Return the stored vectors for these hashes."""
        sql = f"SELECT hash, data FROM vectors WHERE space = {_SPACE} AND hash IN ?"
        return dict(self._database.read(sql, (space, hashes)))

    def everything(self) -> Iterator[tuple[str, dict[int, bytes]]]:
        """Yield all vectors in batches, each with its space."""
        sql = f"SELECT hash, data FROM vectors WHERE space = ? AND hash > ? ORDER BY hash LIMIT {_BATCH_SIZE}"
        for number, name in self._database.read("SELECT number, name FROM spaces"):
            last = -(2**63)
            while rows := self._database.read(sql, (number, last)):
                last = rows[-1][0]
                yield name, dict(rows)

    def save(self, space: str, vectors: Mapping[int, bytes], cursor: tuple[str, int, int] | None = None) -> None:
        """Store vectors by hash, and advance the progress to `cursor`."""
        if cursor and cursor[0] != self._index_build():  # Their texts may have been purged meanwhile.
            return
        with self._writing() as writer:
            writer.execute("INSERT INTO spaces (name) VALUES (?) ON CONFLICT DO NOTHING", (space,))
            rows = [(space, digest, data) for digest, data in vectors.items()]
            writer.executemany(f"INSERT INTO vectors VALUES ({_SPACE}, ?, ?) ON CONFLICT DO NOTHING", rows)
            if cursor:
                self._advance(writer, space, *cursor)

    def _advance(self, writer: Writer, space: str, build: str, tier: int, done: int) -> None:
        sql = "INSERT INTO progress VALUES (?1, ?2, ?3, ?4) ON CONFLICT (space, build, tier) DO UPDATE SET done = ?4"
        writer.execute(sql, (space, build, tier, done))

    def drop_unused(self, used: Container[int]) -> None:
        """Delete the vectors whose hashes are not in use, since much of a text can be inferred from its vector."""
        unused = {digest for _, batch in self.everything() for digest in batch if digest not in used}
        with self._writing() as writer:
            sql = "DELETE FROM vectors WHERE space IN (SELECT number FROM spaces) AND hash = ?"
            writer.executemany(sql, [(digest,) for digest in unused])

    def keep_only(self, space: str) -> None:
        """Delete every other space, and the progress of earlier builds."""
        build = self._index_build()
        with self._writing() as writer:
            writer.execute("DELETE FROM progress WHERE space != ? OR build != ?", (space, build))
            for (other,) in writer.execute("DELETE FROM spaces WHERE name != ? RETURNING number", (space,)).fetchall():
                self._drop_space(writer, other)

    def _drop_space(self, writer: Writer, number: int) -> None:
        writer.execute("DELETE FROM vectors WHERE space = ?", (number,))

    def spend(self, day: date, tokens: int) -> int:
        """Add to the day's embedding tokens, and return its total."""
        sql = """INSERT INTO spending VALUES (?1, ?2) ON CONFLICT (day) DO UPDATE SET tokens = spending.tokens + ?2
                 RETURNING tokens"""
        with self._writing() as writer:
            return int(writer.execute(sql, (day.isoformat(), tokens)).get)
