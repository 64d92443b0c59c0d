"""Erases raw tool output that has had its time: first from the journal, then from the index. Safe to interrupt."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from afterword.model.event import Event
from afterword.model.retention import without_output
from afterword.store.local.database import Database
from afterword.store.local.entries import Entry
from afterword.store.local.indexer import Indexer, decode_event, encode
from afterword.store.local.journal import Journal
from afterword.store.local.search_rows import SearchRows

_BATCH = 300
Lock = AbstractContextManager[object]


def prune_journal(journal: Journal, database: Database, writing: Lock, before: datetime) -> None:
    [(done,)] = database.read("SELECT segment FROM pruned")
    due = [segment for segment, began in journal.first_times(after=done).items() if began < before]
    with writing:
        indexer = Indexer(database.writer)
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
                database.writer.execute("UPDATE pruned SET segment = ?", (segment,))


def prune_index(database: Database, writing: Lock, before: datetime) -> int:
    count = 0
    sql = "SELECT number, stored, data FROM events WHERE number > (SELECT event FROM pruned) ORDER BY number LIMIT ?"
    while True:
        with writing, database.writer as writer:
            rows: list[Any] = writer.execute(sql, (_BATCH,)).fetchall()
            old = next((rows[:at] for at, (_, stored, _) in enumerate(rows) if stored >= before.timestamp()), rows)
            for number, _, data in old:
                if (short := without_output(event := decode_event(data))) != event:
                    writer.execute("UPDATE events SET data = ? WHERE number = ?", (encode(short), number))
                    SearchRows(writer).shorten_event(number, short)
                    count += 1
            if old:
                writer.execute("UPDATE pruned SET event = ?", (old[-1][0],))
        if len(old) < _BATCH:
            break
    if count:
        with writing:
            database.writer.execute("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return count


def _pruning(before: datetime, note: Callable[[datetime], None]) -> Callable[[Entry], Entry]:
    def change(entry: Entry) -> Entry:
        note(entry.time)
        if isinstance(entry.data, Event) and entry.time < before:
            return replace(entry, data=without_output(entry.data))
        return entry

    return change
