"""Verifies a store: the journal is replayed into a scratch index, which must equal the real one."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from afterword.model.retention import without_output
from afterword.store.local.database import SqliteDatabase
from afterword.store.local.index import SCHEMA, LocalIndexer
from afterword.store.sql.entries import Entry
from afterword.store.sql.indexer import decode_event
from afterword.store.sql.schema import VERSION
from afterword.store.sql.system_queries import CONTENTS, SystemQueries
from afterword.store.values import Verification
from afterword.text.strings import counted

_WHICH_IS_RIGHT = (
    "`afterword reindex` makes the index follow the journal. If it is the journal that was damaged or changed by hand, "
    "restore a backup instead."
)


def verify(index: SystemQueries, journal: Iterable[Entry | None], scratch: Path) -> Verification:
    """Compare the index with the journal. Both must be from one instant. None stands for a line that cannot be read."""
    fresh = SqliteDatabase(scratch / "index.db", SCHEMA, version=VERSION)
    lines = damaged = 0
    try:
        with (indexer := LocalIndexer(fresh.writer)).transaction():
            for entry in journal:
                lines += 1
                if entry is None or indexer.replay(entry) is None:
                    damaged += 1
        problems = [f"{text} {_WHICH_IS_RIGHT}" for text in _differences(index, SystemQueries(fresh))]
    finally:
        fresh.close()
    if damaged:
        what = f"{counted(damaged, 'line')} of the journal cannot be read, or built on one that cannot."
        problems.insert(0, f"{what} All else is in use. A backup from before the damage has what they said.")
    return Verification(lines, problems)


def _differences(index: SystemQueries, replayed: SystemQueries) -> Iterator[str]:
    """Yield a sentence for each way in which the index differs from the replayed one."""
    faults: Counter[tuple[str, str]] = Counter()
    is_pruned_alike = True
    for table in CONTENTS:
        for actual, expected in _side_by_side(index.keyed_contents(table), replayed.keyed_contents(table)):
            if actual == expected:
                continue
            if table == "events" and actual and expected and _differ_by_retention(actual, expected):
                is_pruned_alike = False
            elif actual and expected:
                faults[table, "differ"] += 1
            elif expected:
                faults[table, "are missing"] += 1
            else:
                faults[table, "are not in the journal"] += 1
    yield from (f"In the index, {count:,} of the {table} {fault}." for (table, fault), count in faults.items())
    if is_pruned_alike and not faults and index.passage_totals() != replayed.passage_totals():
        yield "The index has other passages to search than the journal makes."


def _differ_by_retention(first: bytes, second: bytes) -> bool:
    """Return whether two events differ only in raw output.

    Retention erases that from the journal first, and from the index a moment later.
    """
    one, other = decode_event(first), decode_event(second)
    return one == without_output(other) or other == without_output(one)


def _side_by_side(*tables: Iterable[tuple[tuple[str, ...], bytes]]) -> Iterator[list[bytes | None]]:
    """Yield each key's row from every table, None where it is missing. The tables must be sorted by key."""

    def numbered(side: int) -> Iterator[tuple[tuple[str, ...], int, bytes]]:
        return ((key, side, data) for key, data in tables[side])

    for _, rows in groupby(heapq.merge(*map(numbered, range(len(tables)))), key=lambda row: row[0]):
        by_side = {side: data for _, side, data in rows}
        yield [by_side.get(side) for side in range(len(tables))]
