"""Erases old raw tool output from the journal. Safe to interrupt."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import islice

from afterword.model.retention import last_expired
from afterword.store.local.database import SqliteDatabase
from afterword.store.local.index import LocalIndexer
from afterword.store.local.journal import Journal, Position
from afterword.store.sql.entries import Entry

Lock = AbstractContextManager[object]


def prune_journal(journal: Journal, database: SqliteDatabase, write_lock: Lock, before: datetime) -> None:
    """Erase the raw output of the events that were stored before then."""
    [(done,)] = database.read("SELECT pruned FROM position")
    events = _events(journal, Position(done + 1, 0))
    found = last_expired(((each, each[0].time) for each in events), before)
    if found is None:
        return
    last, position_of_last = found
    with write_lock:
        indexer = LocalIndexer(database.writer)
        indexer.catch_up(journal)
        if journal.end.segment == position_of_last.segment:
            journal.start_segment()
            indexer.position = journal.end
    is_all_old = not any(
        at.segment == position_of_last.segment for _, at in islice(_events(journal, position_of_last), 1, 2)
    )
    prune = _pruner_up_to(last)
    for segment in (each for each in journal.segments() if done < each <= position_of_last.segment):
        journal.rewrite(segment, prune)
        if segment < position_of_last.segment or is_all_old:
            with write_lock:
                database.writer.execute("UPDATE position SET pruned = ?", (segment,))


def _events(journal: Journal, start: Position) -> Iterator[tuple[Entry, Position]]:
    return ((entry, at) for entry, at in journal.read(start) if entry and entry.may_hold_output)


def _pruner_up_to(last: Entry) -> Callable[[Entry], Entry]:
    """Return a function that erases each entry's output, up to and including `last`."""
    is_past = False

    def change(entry: Entry) -> Entry:
        nonlocal is_past
        changed = entry if is_past else entry.without_output()
        is_past = is_past or entry == last
        return changed

    return change
