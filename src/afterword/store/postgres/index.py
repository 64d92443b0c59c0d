"""The index in PostgreSQL. A passage's terms are an array of their hashes, and ranking stays the shared BM25."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

from afterword.store.postgres.database import PgConnection
from afterword.store.sql import schema
from afterword.store.sql.indexer import Indexer

SCHEMA = (
    "CREATE SCHEMA afterword_index;"
    + schema.tables(
        number="BIGINT PRIMARY KEY",
        serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        text='TEXT COLLATE "C"',
        clustered="",
    )
    + """
INSERT INTO state VALUES (replace(gen_random_uuid()::text, '-', ''), 0, 0, 0);
-- It rises with each write that a search of the project could show.
CREATE TABLE stamps (project TEXT PRIMARY KEY, number BIGINT NOT NULL);
CREATE TABLE words (passage BIGINT PRIMARY KEY, terms BIGINT[] NOT NULL);
-- Each look-up reads the whole list of pending entries.
CREATE INDEX words_by_term ON words USING gin (terms) WITH (gin_pending_list_limit = 256);
CREATE TABLE embeddings (
    space BIGINT, passage BIGINT, project BIGINT NOT NULL, embedding halfvec NOT NULL, PRIMARY KEY (passage, space)
);
CREATE INDEX embeddings_in_project ON embeddings (space, project, passage);
"""
)
STAMP = """INSERT INTO stamps SELECT DISTINCT project, 1 FROM ({}) AS changed ORDER BY project
           ON CONFLICT (project) DO UPDATE SET number = stamps.number + 1"""


@lru_cache(maxsize=100_000)
def term_hash(project: int, term: str) -> int:
    """Return the 64-bit hash that stands for a term in one project."""
    return int.from_bytes(hashlib.blake2b(f"{project} {term}".encode(), digest_size=8).digest(), signed=True)


class _Words:
    """The inverted index, as arrays of term hashes."""

    def __init__(self, db: PgConnection) -> None:
        self._db = db

    def add(self, passages: Sequence[tuple[int, int, str]]) -> None:
        arrays = [
            ",".join([str(term_hash(project, term)) for term in terms.split(" ")]) for _, project, terms in passages
        ]
        sql = """INSERT INTO words SELECT passage, string_to_array(terms, ',')::bigint[]
                 FROM unnest(?::bigint[], ?::text[]) AS new (passage, terms)"""
        self._db.execute(sql, ([number for number, _, _ in passages], arrays))

    def erase(self, passages: Sequence[int]) -> None:
        if not passages:
            return
        for table in ("words", "embeddings"):
            self._db.execute(f"DELETE FROM {table} WHERE passage IN ?", (list(passages),))


def indexer(db: PgConnection) -> Indexer:
    """Return an `Indexer` that writes on this connection."""
    return Indexer(db, _Words(db))
