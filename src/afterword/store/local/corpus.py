"""A corpus whose postings are in FTS5, and whose vectors are in memory."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows, Vector
from afterword.store.corpus import GrowingArray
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

    @property
    def size(self) -> int:
        return super().size + (self._vectors.size if self._vectors else 0)

    def load_more(self) -> bool:
        if super().load_more():
            return True
        space = self._vector_file.space_in_use()
        return space is not None and self._load_vectors(self._table_for(*space))

    def restore(self, path: Path) -> None:
        super().restore(path)
        in_use = self._vector_file.space_in_use()
        if self._vectors and in_use and self._vectors.space != in_use[0]:
            self._vectors = None  # An earlier model's must not count towards what the file holds.

    def similarity(self, vector: Vector, rows: Rows) -> Floats:
        return self._table(vector).similarity(vector.values, rows)

    def _nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows:
        return self._table(vector).nearest(vector.values, count, among)

    def _occurrences(self, term: str, limit: int) -> Numbers:
        sql = "SELECT group_concat(doc) FROM (SELECT doc FROM occurrences WHERE term = ? LIMIT ?)"
        [(listed,)] = self._query(sql, project_prefix(self._project_number) + term, limit)
        return np.fromstring(listed or "", np.int64, sep=",")

    def _arrays(self) -> dict[str, GrowingArray]:
        return super()._arrays() | (self._vectors.arrays() if self._vectors else {})

    def _save_vectors(self) -> bytes:
        return self._vectors.save() if self._vectors else b""

    def _restore_vectors(self, saved: bytes) -> None:
        self._vectors = VectorTable.restored(saved) if saved else None

    def _table(self, vector: Vector) -> VectorTable:
        """Return the in-memory vectors of this vector's space, after loading any that are new."""
        table = self._table_for(vector.space, len(vector.values))
        while self._load_vectors(table):
            pass
        return table

    def _table_for(self, space: str, width: int) -> VectorTable:
        if self._vectors is None or self._vectors.space != space:
            self._vectors = VectorTable(space, width)
        return self._vectors

    def _load_vectors(self, table: VectorTable) -> bool:
        """Load the next vectors, and return whether there may be more."""
        sql = """SELECT number, hash FROM passages WHERE project = ? AND number > ? AND number <= ? AND +tier = ?
                 ORDER BY number LIMIT ?"""
        last = self._last_passage
        for tier, done in self._vector_file.progress(table.space).items():
            if table.loaded[tier] < min(done, last):
                rows = self._query(sql, self._project_number, table.loaded[tier], min(done, last), tier, CHUNK_ROWS)
                stored = self._vector_file.load(table.space, [digest for _, digest in rows])
                numbers = np.array([number for number, digest in rows if digest in stored], np.int64)
                table.add(self._rows_of(numbers)[0], [stored[digest] for _, digest in rows if digest in stored])
                if len(rows) == CHUNK_ROWS:
                    table.loaded[tier] = rows[-1][0]
                    return True
                table.loaded[tier] = min(done, last)
        return False
