"""Erases raw tool output that has had its time from the journal. Safe to interrupt."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime

from afterword.store.local.database import Database
from afterword.store.local.index import LocalIndexer
from afterword.store.local.journal import Journal
from afterword.store.sql.entries import Entry

Lock = AbstractContextManager[object]


def prune_journal(journal: Journal, database: Database, writing: Lock, before: datetime) -> None:
    [(done,)] = database.read("SELECT pruned FROM position")
    due = [segment for segment, began in journal.first_times(after=done).items() if began < before]
    with writing:
        indexer = LocalIndexer(database.writer)
        indexer.catch_up(journal)
        if journal.end.segment in due:
            journal.start_segment()
            indexer.position = journal.end
    is_all_old = True
    for segment in due:
        times: list[datetime] = []
        journal.rewrite(segment, _pruning(before, times.append))
        if is_all_old := is_all_old and all(time < before for time in times):
            with writing:
                database.writer.execute("UPDATE position SET pruned = ?", (segment,))


def _pruning(before: datetime, note: Callable[[datetime], None]) -> Callable[[Entry], Entry]:
    def change(entry: Entry) -> Entry:
        note(entry.time)
        return entry.without_output() if entry.time < before else entry

    return change
