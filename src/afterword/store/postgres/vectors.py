"""Vectors in pgvector. A large project has an HNSW index of its own, so no search of it meets another's passages."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable

import numpy as np
import psycopg
from numpy.typing import NDArray

from afterword.model.errors import AfterwordError
from afterword.store.postgres.database import PgConnection, PgDatabase
from afterword.store.postgres.index import raise_stamps
from afterword.store.sql.database import Row, Writer
from afterword.store.sql.vectors import VectorCache
from afterword.store.values import EmbeddingBatch

# Up to this many are all compared exactly.
EXACT_LIMIT = 5000
# pgvector indexes no wider ones.
_MAX_INDEXED_DIMENSIONS = 4000
_UNCOUNTED = 500
_IS_INDEXED = "EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass('afterword_index.' || {}) AND indisvalid)"
# A condition on `passages`. The first parameter is the space's name.
_HAS_NO_COPY = """NOT EXISTS (SELECT FROM embeddings WHERE passage = passages.number
                              AND space = (SELECT number FROM spaces WHERE name = ?1) OFFSET 0)"""
_TRY_TO_BUILD = "SELECT pg_try_advisory_lock(hashtextextended('afterword vector indexes', 0))"
log = logging.getLogger(__name__)


def vector_literal(values: NDArray[np.number]) -> str:
    """Return a vector as pgvector's text."""
    return str(values.tolist())


class PgVectors(VectorCache):
    """A `VectorCache` that also copies each vector to its passage, in the table that searches read."""

    def __init__(self, database: PgDatabase, index_build: Callable[[], str]) -> None:
        super().__init__(database, database.transaction, index_build)
        self._postgres = database
        # By space, project and width: the vectors that have come since it was last counted.
        self._added: Counter[tuple[int, int, int]] = Counter()
        self._counted: set[tuple[int, int, int]] = set()
        self._counts_lock = threading.Lock()
        # By space and tier: the hashes beyond the horizon that the model would not take.
        self._refused: dict[tuple[str, int], set[int]] = {}
        # The last one that was started.
        self.builder: threading.Thread | None = None
        self._is_building = False

    def progress(self, space: str) -> dict[int, int]:
        # Tiers are stored negated. During an upgrade, a server of format 1 notes progress that ignores the horizon.
        sql = "SELECT -tier, done FROM progress WHERE space = ? AND build = (SELECT build FROM state) AND tier < 0"
        return dict(self._postgres.read(sql, (space,)))

    def search_plan(self, space: str, project: int, allowed: int, others: int) -> tuple[int, bool] | None:
        """Return the space's number, and whether an index is the quicker way to the nearest allowed vectors.

        Return None if the space is unknown.
        """
        is_indexed = _IS_INDEXED.format("'nearest_' || number || '_' || ?2")
        rows = self._postgres.read(f"SELECT number, {is_indexed} FROM spaces WHERE name = ?1", (space, str(project)))
        # The smaller the share that is allowed, the more an index must pass over to find enough.
        is_worth_it = allowed**2 > EXACT_LIMIT * (allowed + others)
        return next(((number, has_index and is_worth_it) for number, has_index in rows), None)

    def waiting_ahead(self, space: str, tier: int, done: int, limit: int) -> list[Row]:
        """Return the numbers and hashes of the passages after `done` that have no vector, and may get one."""
        sql = f"""SELECT number, hash FROM passages
                  WHERE tier = ?2 AND number > ?3 AND {_HAS_NO_COPY} AND hash != ALL(?4::bigint[])
                  ORDER BY number LIMIT ?5"""
        return self._postgres.read(sql, (space, tier, done, list(self._refused.get((space, tier), ())), limit))

    def copy_ahead(self, space: str, batch: EmbeddingBatch, refused: set[int]) -> None:
        """Copy the saved vectors of a batch beyond the horizon to its passages. `refused` hashes got none."""
        build, tier, _ = batch.cursor
        self._refused[space, tier] = self._refused.get((space, tier), set()) | refused
        with self._postgres.transaction() as writer:
            if writer.execute("SELECT build FROM state").get == build:
                raise_stamps(writer, self._copy(writer, space, tier, min(batch.ahead) - 1, max(batch.ahead)))

    def _advance(self, writer: Writer, space: str, build: str, tier: int, done: int) -> None:
        if writer.execute("SELECT build FROM state").get != build:
            return
        sql = "SELECT done FROM progress WHERE space = ? AND build = ? AND tier = ?"
        before = writer.execute(sql, (space, build, -tier)).get or 0
        if done <= before:
            return
        self._refused.pop((space, tier), None)
        projects = self._copy(writer, space, tier, before, done)
        super()._advance(writer, space, build, -tier, done)
        raise_stamps(writer, projects)  # Last, since those projects' writers wait for the rows.

    def _copy(self, writer: Writer, space: str, tier: int, after: int, last: int) -> list[str]:
        """Copy vectors to the passages in a range that lack theirs, and return the ids of their projects."""
        sql = f"""SELECT space, passages.number, project, data FROM passages JOIN vectors USING (hash)
                  WHERE space = (SELECT number FROM spaces WHERE name = ?1) AND tier = ?2
                  AND passages.number > ?3 AND passages.number <= ?4 AND {_HAS_NO_COPY}"""
        rows = writer.execute(sql, (space, tier, after, last)).fetchall()
        writer.executemany(
            "INSERT INTO embeddings VALUES (?, ?, ?, ?::halfvec) ON CONFLICT DO NOTHING",
            [(*key, vector_literal(np.frombuffer(data, np.int8))) for *key, data in rows],
        )
        with self._counts_lock:
            self._added.update((number, project, len(data)) for number, _, project, data in rows)
        projects = list({project for _, _, project, _ in rows})
        return [id for (id,) in writer.execute("SELECT id FROM projects WHERE number IN ?", (projects,)).fetchall()]

    def keep_only(self, space: str) -> None:
        super().keep_only(space)
        sql = """SELECT indexname FROM pg_indexes
                 WHERE schemaname = 'afterword_index' AND starts_with(indexname, 'nearest_')
                 AND split_part(indexname, '_', 2) NOT IN (SELECT number::text FROM spaces)"""
        for (name,) in self._postgres.read(sql):
            with self._postgres.connection() as connection:
                # In a transaction, this would stop every search until the old vectors were deleted.
                connection.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")

    def _drop_space(self, writer: Writer, number: int) -> None:
        super()._drop_space(writer, number)
        writer.execute("DELETE FROM embeddings WHERE space = ?", (number,))

    def index_large_projects(self) -> None:
        """Start building the indexes that are due.

        That runs in the background, since a search or a hook may be the caller, having embedded a new memory.
        """
        with self._counts_lock:
            if not self._is_building and self._next_due():
                self.builder = threading.Thread(target=self._build_due, name="vector indexes", daemon=True)
                self.builder.start()
                self._is_building = True

    def _next_due(self) -> tuple[int, int, int] | None:
        """Return a space, project and width whose vectors should be counted again, if there is any."""
        return next(
            (key for key, added in self._added.items() if added >= _UNCOUNTED or key not in self._counted), None
        )

    def _build_due(self) -> None:
        while True:
            with self._counts_lock:
                if (key := self._next_due()) is None:
                    self._is_building = False
                    return
                del self._added[key]
                self._counted.add(key)
            try:
                self.index_if_large(*key)
            except (AfterwordError, psycopg.Error) as error:
                log.warning("A project has no vector index yet, so its searches are slower: %s", error)

    def index_if_large(self, space: int, project: int, width: int) -> None:
        """Build a project's HNSW index if it is large and has none. Writes and searches go on meanwhile."""
        name = f"nearest_{space}_{project}"
        is_missing = f"SELECT NOT {_IS_INDEXED.format('?1')}"
        sql = f"{is_missing} AND EXISTS (SELECT FROM embeddings WHERE space = ?2 AND project = ?3 OFFSET ?4)"
        if width > _MAX_INDEXED_DIMENSIONS or not self._postgres.read(sql, (name, space, project, EXACT_LIMIT))[0][0]:
            return
        with self._postgres.translate_errors(), self._postgres.connect() as connection:
            db = PgConnection(connection)
            # The database goes on building for a server that has stopped. Two builds at once would deadlock.
            while not db.execute(_TRY_TO_BUILD).get:
                time.sleep(1)
            if not db.execute(is_missing, (name,)).get:
                return
            # Parallel workers need more shared memory than a container has by default.
            connection.execute("SET max_parallel_maintenance_workers = 0")
            # One whose building was cut short is there, and of no use.
            connection.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
            connection.execute(
                f"""CREATE INDEX CONCURRENTLY {name} ON embeddings
                    USING hnsw ((embedding::halfvec({width})) halfvec_cosine_ops)
                    WHERE space = {space} AND project = {project}"""
            )
