"""A corpus whose postings are in FTS5, and whose vectors are in memory."""

from collections.abc import Callable

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows, Vector
from afterword.store.local.index import project_prefix
from afterword.store.local.vector_table import VectorTable
from afterword.store.sql.corpus import CHUNK_ROWS, Numbers, SqlCorpus
from afterword.store.sql.database import Row
from afterword.store.sql.vectors import VectorCache


class LocalCorpus(SqlCorpus):
    """The local store's `Corpus`."""

    def __init__(self, project: str, query: Callable[..., list[Row]], vector_file: VectorCache) -> None:
        super().__init__(project, query)
        self._vector_file = vector_file
        self._vectors: VectorTable | None = None

    def similarity(self, vector: Vector, rows: Rows) -> Floats:
        return self._table(vector).similarity(vector.values, rows)

    def _nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows:
        return self._table(vector).nearest(vector.values, count, among)

    def _occurrences(self, term: str, limit: int) -> Numbers:
        sql = "SELECT group_concat(doc) FROM (SELECT doc FROM occurrences WHERE term = ? LIMIT ?)"
        [(listed,)] = self._query(sql, project_prefix(self._project_number) + term, limit)
        return np.fromstring(listed or "", np.int64, sep=",")

    def _table(self, vector: Vector) -> VectorTable:
        """Return the in-memory vectors of this vector's space, after loading any that are new."""
        if self._vectors is None or self._vectors.space != vector.space:
            self._vectors = VectorTable(vector.space, len(vector.values))
        table = self._vectors
        sql = """SELECT number, hash FROM passages WHERE project = ? AND number > ? AND number <= ? AND +tier = ?
                 ORDER BY number LIMIT ?"""
        last = int(self._numbers.rows[-1]) if len(self._numbers.rows) else 0
        for tier, done in self._vector_file.progress(vector.space).items():
            while table.loaded[tier] < min(done, last):
                rows = self._query(sql, self._project_number, table.loaded[tier], min(done, last), tier, CHUNK_ROWS)
                stored = self._vector_file.load(vector.space, [digest for _, digest in rows])
                numbers = np.array([number for number, digest in rows if digest in stored], np.int64)
                table.add(self._rows_of(numbers)[0], [stored[digest] for _, digest in rows if digest in stored])
                table.loaded[tier] = rows[-1][0] if len(rows) == CHUNK_ROWS else min(done, last)
        return table
