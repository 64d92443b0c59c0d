"""Vectors in pgvector. A large project has an HNSW index of its own, so no search of it meets another's passages."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from afterword.store.postgres.database import Database
from afterword.store.postgres.index import STAMP
from afterword.store.sql.database import Writer
from afterword.store.sql.vectors import Vectors

# Up to this many are all compared exactly.
EXACT_LIMIT = 5000
# pgvector indexes no wider ones.
_WIDEST_INDEXED = 4000
_UNCOUNTED = 500


def literal(values: NDArray[np.number]) -> str:
    return str(values.tolist())


class PgVectors(Vectors):
    def __init__(self, database: Database, index_build: Callable[[], str]) -> None:
        super().__init__(database, database.transaction, index_build)
        self._postgres = database
        # By space, project and width: the vectors that have come since it was last counted.
        self._added: Counter[tuple[int, int, int]] = Counter()
        self._counted: set[tuple[int, int, int]] = set()

    def _advance(self, writer: Writer, space: str, build: str, tier: int, done: int) -> None:
        if writer.execute("SELECT build FROM state").get != build:
            return
        sql = "SELECT done FROM progress WHERE space = ? AND build = ? AND tier = ?"
        before = writer.execute(sql, (space, build, tier)).get or 0
        sql = """SELECT space, passages.number, project, data FROM passages JOIN vectors USING (hash)
                 WHERE space = (SELECT number FROM spaces WHERE name = ?) AND tier = ?
                 AND passages.number > ? AND passages.number <= ?"""
        rows = writer.execute(sql, (space, tier, before, done)).fetchall()
        writer.executemany(
            "INSERT INTO embeddings VALUES (?, ?, ?, ?::halfvec) ON CONFLICT DO NOTHING",
            [(*key, literal(np.frombuffer(data, np.int8))) for *key, data in rows],
        )
        projects = list({project for _, _, project, _ in rows})
        writer.execute(STAMP.format("SELECT id AS project FROM projects WHERE number IN ?"), (projects,))
        super()._advance(writer, space, build, tier, max(before, done))
        self._added.update((number, project, len(data)) for number, _, project, data in rows)

    def _drop_space(self, writer: Writer, number: int) -> None:
        super()._drop_space(writer, number)
        sql = "SELECT indexname FROM pg_indexes WHERE schemaname = 'afterword_index' AND starts_with(indexname, ?)"
        for (name,) in writer.execute(sql, (f"nearest_{number}_",)).fetchall():
            writer.execute(f"DROP INDEX {name}")
        writer.execute("DELETE FROM embeddings WHERE space = ?", (number,))

    def index_large_projects(self) -> None:
        """Writes and searches go on meanwhile."""
        for key in [key for key, added in self._added.items() if added >= _UNCOUNTED or key not in self._counted]:
            del self._added[key]
            self._counted.add(key)
            space, project, width = key
            sql = "SELECT count(*) FROM (SELECT FROM embeddings WHERE space = ? AND project = ? LIMIT ?) AS counted"
            [(count,)] = self._postgres.read(sql, (space, project, EXACT_LIMIT + 1))
            if count > EXACT_LIMIT and width <= _WIDEST_INDEXED and not self.is_indexed(space, project):
                with self._postgres.connection() as connection:
                    # One whose building was cut short is there, and of no use.
                    connection.execute(f"DROP INDEX CONCURRENTLY IF EXISTS nearest_{space}_{project}")
                    connection.execute(
                        f"""CREATE INDEX CONCURRENTLY nearest_{space}_{project} ON embeddings
                            USING hnsw ((embedding::halfvec({width})) halfvec_cosine_ops)
                            WHERE space = {space} AND project = {project}"""
                    )

    def is_indexed(self, space: int, project: int) -> bool:
        sql = "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(?) AND indisvalid"
        return bool(self._postgres.read(sql, (f"afterword_index.nearest_{space}_{project}",)))
