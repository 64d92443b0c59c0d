"""Holds a store against its own truth: the journal is replayed into a scratch index, which must equal the real one."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from afterword.model.retention import without_output
from afterword.store.local.database import SqliteDatabase
from afterword.store.local.index import SCHEMA, LocalIndexer
from afterword.store.protocol import Verification
from afterword.store.sql.entries import Entry
from afterword.store.sql.indexer import decode_event
from afterword.store.sql.schema import VERSION
from afterword.store.sql.system_queries import CONTENTS, SystemQueries
from afterword.text.strings import counted

_WHICH_IS_RIGHT = (
    "`afterword reindex` makes the index follow the journal. If it is the journal that was damaged or changed by hand, "
    "restore a backup instead."
)


def verify(index: SystemQueries, journal: Iterable[Entry | None], scratch: Path) -> Verification:
    """Both are as they were at one instant. None is a line that cannot be read."""
    fresh, lines, damaged = SqliteDatabase(scratch / "index.db", SCHEMA, version=VERSION), 0, 0
    try:
        with (indexer := LocalIndexer(fresh.writer)).transaction():
            for entry in journal:
                lines += 1
                damaged += entry is None or indexer.replay(entry) is None
        problems = [f"{text} {_WHICH_IS_RIGHT}" for text in _differences(index, SystemQueries(fresh))]
    finally:
        fresh.close()
    if damaged:
        what = f"{counted(damaged, 'line')} of the journal cannot be read, or built on one that cannot."
        problems.insert(0, f"{what} All else is in use. A backup from before the damage has what they said.")
    return Verification(lines, problems)


def _differences(index: SystemQueries, replayed: SystemQueries) -> Iterator[str]:
    faults: Counter[tuple[str, str]] = Counter()
    is_pruned_alike = True
    for table in CONTENTS:
        for held, due in _side_by_side(index.keyed_contents(table), replayed.keyed_contents(table)):
            if held == due:
                continue
            if table == "events" and held and due and _differ_by_retention(held, due):
                is_pruned_alike = False
            else:
                faults[table, "differ" if held and due else "are missing" if due else "are not in the journal"] += 1
    yield from (f"In the index, {count:,} of the {table} {fault}." for (table, fault), count in faults.items())
    if is_pruned_alike and not faults and index.passage_totals() != replayed.passage_totals():
        yield "The index has other passages to search than the journal makes."


def _differ_by_retention(first: bytes, second: bytes) -> bool:
    """It erases output from the journal first, and from the index a moment later."""
    one, other = decode_event(first), decode_event(second)
    return one == without_output(other) or other == without_output(one)


def _side_by_side(*tables: Iterable[tuple[tuple[str, ...], bytes]]) -> Iterator[list[bytes | None]]:
    """Of tables that are in the order of their keys."""

    def numbered(side: int) -> Iterator[tuple[tuple[str, ...], int, bytes]]:
        return ((key, side, data) for key, data in tables[side])

    for _, rows in groupby(heapq.merge(*map(numbered, range(len(tables)))), key=lambda row: row[0]):
        by_side = {side: data for _, side, data in rows}
        yield [by_side.get(side) for side in range(len(tables))]
