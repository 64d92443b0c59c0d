"""The journal's table. Replaying it by number gives the index, since writes that depend on each other share a lock.

Writes to different projects may become visible out of order, and numbers may be left out.
"""

import re
import time
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from afterword.store.postgres.pipeline import Pipeline
from afterword.store.postgres.sequences import ENTRY_NUMBERS
from afterword.store.sql.database import NO_END, Database, Row
from afterword.store.sql.entries import Entry

BATCH_SIZE = 1000
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9a-f]{8})")
# How long a reader of the latest entries waits for commits that are under way.
_SETTLE_SECONDS = 1.0
_encode_entry = msgspec.json.Encoder().encode
_decode_entry = msgspec.json.Decoder(Entry).decode


def append(db: Pipeline, entries: Sequence[Entry]) -> None:
    """Queue the entries. Commit next: until then, no reader of the feed gets past them."""
    db.execute(ENTRY_NUMBERS.announce)
    lines = [(_encode_entry(entry),) for entry in entries]
    db.executemany(f"INSERT INTO journal VALUES ({ENTRY_NUMBERS.next}, ?)", lines)


def rewrite(db: Pipeline, entries: Iterable[tuple[int, Entry | None]]) -> None:
    """Replace entries by number. None deletes one."""
    for number, entry in entries:
        if entry is None:
            db.execute("DELETE FROM journal WHERE number = ?", (number,))
        else:
            db.execute("UPDATE journal SET line = ? WHERE number = ?", (_encode_entry(entry), number))


def announce_rewrite(db: Pipeline) -> None:
    """Draw a number for no entry, so that all servers notice this transaction."""
    db.execute(ENTRY_NUMBERS.announce)
    db.execute(f"SELECT {ENTRY_NUMBERS.next}")


def read(db: Database, after: int = 0, end: int = NO_END) -> Iterator[tuple[int, Entry]]:
    """Yield the entries after a number, each with its own. Unless no write can come in between, end at the horizon."""
    sql = f"SELECT number, line FROM journal WHERE number > ? AND number <= ? ORDER BY number LIMIT {BATCH_SIZE}"
    while rows := db.read(sql, (after, end)):
        after = rows[-1][0]
        yield from ((number, _decode_entry(line)) for number, line in rows)


def committed(db: Database) -> Iterator[Entry]:
    """Yield all that had been committed at one instant, without keeping a transaction open."""
    horizon = ENTRY_NUMBERS.horizon(db)
    latest = db.read("SELECT line FROM journal WHERE number > ? ORDER BY number", (horizon,))
    yield from (entry for _, entry in read(db, end=horizon))
    yield from (_decode_entry(line) for (line,) in latest)


def entries_after(db: Database, cursor: str, limit: int) -> list[tuple[str, Entry]]:
    """Return up to `limit` entries after a cursor, each with its own. With an unknown cursor, return the latest."""
    if match := _CURSOR.fullmatch(cursor):
        number = int(match[1])
        sql = "SELECT number, line FROM journal WHERE number BETWEEN ? AND ? ORDER BY number LIMIT ?"
        found = _with_cursors(db.read(sql, (number, max(number, ENTRY_NUMBERS.horizon(db)), limit + 1)))
        if found and found[0][0] == cursor:
            return found[1:]
    sql = "SELECT number, line FROM journal WHERE number <= ? ORDER BY number DESC LIMIT ?"
    return _with_cursors(db.read(sql, (_settled_horizon(db), limit))[::-1])


def _settled_horizon(db: Database) -> int:
    """Return the horizon, once it has passed all that was acknowledged before the call, or has had the time to."""
    last = ENTRY_NUMBERS.last(db)
    deadline = time.monotonic() + _SETTLE_SECONDS
    while (horizon := ENTRY_NUMBERS.horizon(db)) < last and time.monotonic() < deadline:
        time.sleep(0.005)
    return horizon


def _with_cursors(rows: list[Row]) -> list[tuple[str, Entry]]:
    """Return the journal's rows as entries, each with its cursor.

    A cursor has a checksum, since a restored store gives its numbers to other entries.
    """
    entries = ((number, _decode_entry(line)) for number, line in rows)
    return [(f"{number}-{entry.checksum}", entry) for number, entry in entries]
