"""The index in PostgreSQL. A passage's terms are an array of their hashes, and ranking stays the shared BM25."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from afterword.store.postgres.sequences import ROW_NUMBERS
from afterword.store.sql import schema
from afterword.store.sql.database import Writer

SCHEMA = (
    "CREATE SCHEMA afterword_index;"
    + schema.tables(
        number="BIGINT PRIMARY KEY",
        serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        text='TEXT COLLATE "C"',
        clustered="",
    )
    + f"""
-- Retention follows the events of all projects by number, and the mirror their memories.
ALTER TABLE events ALTER number DROP IDENTITY;
ALTER TABLE memories ALTER number DROP IDENTITY;
ALTER TABLE memories ALTER number SET DEFAULT {ROW_NUMBERS.next};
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


def raise_stamps(db: Writer, projects: Iterable[str]) -> None:
    """Raise these projects' stamps. The rows are locked in one order, so that there is no deadlock."""
    sql = "INSERT INTO stamps VALUES (?, 1) ON CONFLICT (project) DO UPDATE SET number = stamps.number + 1"
    db.executemany(sql, [(project,) for project in sorted(projects)])


def term_hashes(project: int, terms: Iterable[str]) -> Iterator[int]:
    """Return the 64-bit hashes that stand for terms in one project."""
    # No term has a space. Hashed apart from its project, a term takes one place in the cache.
    return map(_hash(f"project {project}").__xor__, map(_hash, terms))


@lru_cache(maxsize=100_000)
def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class PgWords:
    """The inverted index, as arrays of term hashes."""

    def __init__(self, db: Writer) -> None:
        self._db = db

    def add(self, passages: Sequence[tuple[int, int, str]]) -> None:
        rows = [
            (number, "{" + ",".join(map(str, term_hashes(project, terms.split(" ")))) + "}")
            for number, project, terms in passages
        ]
        self._db.executemany("INSERT INTO words VALUES (?, ?::bigint[])", rows)

    def erase(self, passages: Sequence[int]) -> None:
        if not passages:
            return
        for table in ("words", "embeddings"):
            self._db.execute(f"DELETE FROM {table} WHERE passage IN ?", (list(passages),))
