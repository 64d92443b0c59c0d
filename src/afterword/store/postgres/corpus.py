"""A corpus whose postings and vectors stay in the database."""

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows, Vector
from afterword.store.postgres.database import PgDatabase
from afterword.store.postgres.index import term_hashes
from afterword.store.postgres.vectors import PgVectors, vector_literal
from afterword.store.sql.corpus import Numbers, SqlCorpus

_MAX_CANDIDATES = 1000
_MAX_SCANNED_ROWS = 20_000
_POSTINGS = """
SELECT string_agg(repeat(passage || ',', cardinality(array_positions(terms, ?1))), '')
FROM (SELECT passage, terms FROM words WHERE terms @> ARRAY[?1] LIMIT ?2) AS found
"""


class PgCorpus(SqlCorpus):
    """The PostgreSQL store's `Corpus`."""

    def __init__(self, project: str, database: PgDatabase, vectors: PgVectors) -> None:
        super().__init__(project, lambda sql, *values: database.read(sql, values))
        self._database, self._vectors = database, vectors
        # The last query for the nearest, and their cosines by number. A search asks for those next.
        self._last_nearest: tuple[Vector | None, dict[int, float]] = None, {}

    def similarity(self, vector: Vector, rows: Rows) -> Floats:
        sql = """SELECT passage, 1 - (embedding <=> ?::halfvec) FROM embeddings
                 WHERE +space = (SELECT number FROM spaces WHERE name = ?) AND passage = ANY(?::bigint[])"""
        numbers = self._numbers.rows[rows]
        last_vector, last_cosines = self._last_nearest
        cosines = dict(last_cosines) if last_vector is vector else {}
        rest = numbers[~np.isin(numbers, list(cosines))]
        if len(rest):
            cosines.update(self._query(sql, vector_literal(vector.values), vector.space, _array_literal(rest)))
        return np.nan_to_num(np.array([cosines.get(number, 0) for number in numbers.tolist()], np.float32))

    def _nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows:
        """Return the rows whose vectors are nearest.

        The project, and what the caller may see, are conditions of the query, and so come before its limit.
        """
        numbers, has_tier = self._numbers.rows, self._has_tier.rows
        is_allowed = has_tier if among is None else has_tier & among
        allowed, others = numbers[is_allowed], numbers[has_tier & ~is_allowed]
        plan = (
            self._vectors.search_plan(vector.space, self._project_number, len(allowed), len(others))
            if len(allowed)
            else None
        )
        if plan is None:
            return np.zeros(0, np.intp)
        space, by_index = plan
        in_project = f"embeddings WHERE space = {int(space)} AND project = {int(self._project_number)}"
        test, listed = ("!= ALL", others) if len(others) < len(allowed) else ("= ANY", allowed)
        wanted = f"passage <= ?2 AND passage {test}(?3::bigint[])"
        values = (vector_literal(vector.values), int(numbers[-1]), _array_literal(listed), count)
        found = []
        if by_index:
            width = len(vector.values)
            scan_limit = max(2 * count, min(len(allowed) // 4, _MAX_SCANNED_ROWS))
            # The index is of this expression and for these very numbers, so it is used only if they are spelled out.
            sql = f"""SELECT * FROM (
                          SELECT passage, embedding::halfvec({width}) <=> ?1::halfvec({width}) AS distance
                          FROM {in_project} ORDER BY distance LIMIT {scan_limit}
                      ) AS near WHERE {wanted} LIMIT ?4"""
            found = self._search_index(sql, values, count)
        if len(found) < count:  # Also when so many others are nearer that the index was given up.
            sql = f"""SELECT passage, embedding <=> ?1::halfvec AS distance FROM {in_project} AND {wanted}
                      ORDER BY distance LIMIT ?4"""
            found = self._database.read(sql, values, planned_anew=True)
        self._last_nearest = vector, {number: 1 - distance for number, distance in found}
        passages = np.array([number for number, _ in found], np.int64)
        rows = self._rows_of(passages)[0]
        # One that was erased while its vector was being saved may be unknown here.
        known: Rows = rows[numbers[rows] == passages]
        return known

    def _search_index(self, sql: str, values: tuple[object, ...], count: int) -> list[tuple[int, float]]:
        """Run a nearest-neighbour query with the settings that make it use the HNSW index."""
        with self._database.transaction() as db:
            db.connection.execute(
                f"""SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.max_scan_tuples = 200000;
                    SET LOCAL hnsw.scan_mem_multiplier = 16; SET LOCAL enable_sort = off;
                    SET LOCAL hnsw.ef_search = {min(count, _MAX_CANDIDATES)}"""
            )
            return db.execute(sql, values, prepare=False).fetchall()

    def _occurrences(self, term: str, limit: int) -> Numbers:
        [term_hash] = term_hashes(self._project_number, [term])
        [(listed,)] = self._query(_POSTINGS, term_hash, limit)
        return np.fromstring((listed or "").rstrip(","), np.int64, sep=",")


def _array_literal(numbers: Numbers) -> str:
    """Return the numbers as a PostgreSQL array literal."""
    return f"{{{str(numbers.tolist())[1:-1]}}}"
