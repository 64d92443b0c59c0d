"""A corpus whose postings and vectors stay in the database."""

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows, Vector
from afterword.store.postgres.database import Database
from afterword.store.postgres.index import term_hash
from afterword.store.postgres.vectors import EXACT_LIMIT, PgVectors, literal
from afterword.store.sql.corpus import Numbers, SqlCorpus

_MOST_CANDIDATES = 1000
_POSTINGS = """
SELECT string_agg(repeat(passage || ',', cardinality(array_positions(terms, ?1))), '')
FROM (SELECT passage, terms FROM words WHERE terms @> ARRAY[?1] LIMIT ?2) AS found
"""


class PgCorpus(SqlCorpus):
    def __init__(self, project: str, database: Database, vectors: PgVectors) -> None:
        super().__init__(project, lambda sql, *values: database.read(sql, values))
        self._database, self._vectors = database, vectors

    def similarity(self, vector: Vector, rows: Rows) -> Floats:
        sql = """SELECT passage, 1 - (embedding <=> ?::halfvec) FROM embeddings
                 WHERE +space = (SELECT number FROM spaces WHERE name = ?) AND passage = ANY(?::bigint[])"""
        numbers = self._numbers.rows[rows]
        cosines: dict[int, float] = dict(self._query(sql, literal(vector.values), vector.space, _array(numbers)))
        return np.nan_to_num(np.array([cosines.get(number, 0) for number in numbers.tolist()], np.float32))

    def _nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows:
        """The project, and what the caller may see, are conditions of the query, and so come before its limit."""
        numbers, spaces = self._numbers.rows, self._query("SELECT number FROM spaces WHERE name = ?", vector.space)
        if not spaces or not len(allowed := numbers if among is None else numbers[among]):
            return np.zeros(0, np.intp)
        space, width = int(spaces[0][0]), len(vector.values)
        is_exact = len(allowed) <= EXACT_LIMIT or not self._vectors.is_indexed(space, self._key)
        if among is None or len(allowed) > len(numbers) / 2:
            test, listed = "passage != ALL(?3::bigint[])", numbers[:0] if among is None else numbers[~among]
        else:
            test, listed = "passage = ANY(?3::bigint[])", allowed
        # The index is of this expression and for these very numbers, so it is used only if they are spelled out.
        distance = "embedding <=> ?1::halfvec" if is_exact else f"embedding::halfvec({width}) <=> ?1::halfvec({width})"
        sql = f"""SELECT passage FROM embeddings WHERE space = {space} AND project = {int(self._key)}
                  AND passage <= ?2 AND {test} ORDER BY {distance} LIMIT ?4"""
        values = (literal(vector.values), int(numbers[-1]), _array(listed), count)
        found = self._database.read(sql, values, planned_anew=True) if is_exact else self._by_index(sql, values, count)
        return self._rows_of(np.array([number for (number,) in found], np.int64))[0]

    def _by_index(self, sql: str, values: tuple[object, ...], count: int) -> list[tuple[int]]:
        with self._database.transaction() as session:
            session.connection.execute(
                f"""SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.max_scan_tuples = 200000;
                    SET LOCAL hnsw.scan_mem_multiplier = 16; SET LOCAL enable_sort = off;
                    SET LOCAL hnsw.ef_search = {min(count, _MOST_CANDIDATES)}"""
            )
            return session.execute(sql, values, prepare=False).fetchall()

    def _occurrences(self, term: str, limit: int) -> Numbers:
        [(listed,)] = self._query(_POSTINGS, term_hash(self._key, term), limit)
        return np.fromstring((listed or "").rstrip(","), np.int64, sep=",")


def _array(numbers: Numbers) -> str:
    return f"{{{str(numbers.tolist())[1:-1]}}}"
