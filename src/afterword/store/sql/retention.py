"""Erases old tool output from the index, a batch at a time, so that other writes go on in between."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from afterword.model.retention import last_expired
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import Indexer

_BATCH_SIZE = 300


class IndexRetention:
    """One run of retention over the index. If it is cut short, the next one finishes its work."""

    def __init__(
        self,
        query: Callable[..., list[Row]],
        transaction: Callable[[Collection[str]], AbstractContextManager[Indexer]],
        before: datetime,
        locked: Collection[str],
    ) -> None:
        """Prepare to erase what was stored before a time, except in the `locked` projects.

        `transaction` opens one that excludes mergers, splits, and writes to the projects that it is given.
        """
        self._query, self._transaction = query, transaction
        self._before, self._locked = before, locked

    def run(self, horizon: int) -> int:
        """Erase the output, and return of how many events. No event up to `horizon` can still be committed."""
        with self._transaction(()) as indexer:
            indexer.tellings.prune(self._before)
        try:
            return self._prune_in_order(horizon) + self._prune_moved()
        finally:
            # Only once, since every server then loads its corpora again.
            if self._query("SELECT 1 FROM pruned_sessions LIMIT 1"):
                with self._transaction(()) as indexer:
                    indexer.start_epoch()

    def _prune_in_order(self, horizon: int) -> int:
        """Prune the expired events after the index's mark. The mark stays before the first that is left out."""
        [(after,)] = self._query("SELECT pruned FROM state")
        last = min(last_expired(self._times_stored(after), self._before) or 0, horizon)
        sql = "SELECT number, project FROM events WHERE number > ? AND number <= ? ORDER BY number LIMIT ?"
        count = 0
        while batch := self._query(sql, after, last, _BATCH_SIZE):
            end = batch[-1][0]
            count += self._prune(batch)
            if not any(project in self._locked for _, project in batch):
                with self._transaction(()) as indexer:
                    indexer.move_pruned_mark(after, end)
            after = end
        return count

    def _prune_moved(self) -> int:
        """Prune the expired events that a merger has moved. They come after newer ones, so only their time counts."""
        sql = """SELECT number, project FROM moved_events JOIN events ON number = event
                 WHERE event > ? AND stored < ? ORDER BY event LIMIT ?"""
        after = count = 0
        while batch := self._query(sql, after, self._before.timestamp(), _BATCH_SIZE):
            count += self._prune(batch)
            after = batch[-1][0]
        return count

    def _prune(self, batch: list[Row]) -> int:
        """Prune events, given as numbers and projects, unless their project is locked. Return how many had output."""
        projects = {project for _, project in batch if project not in self._locked}
        with self._transaction(projects) as indexer:
            return indexer.prune([number for number, project in batch if project in projects])

    def _times_stored(self, after: int) -> Iterator[tuple[int, datetime]]:
        """Yield the number of each event after this one, and when it was stored."""
        sql = "SELECT number, stored FROM events WHERE number > ? ORDER BY number LIMIT ?"
        while rows := self._query(sql, after, _BATCH_SIZE):
            after = rows[-1][0]
            yield from ((number, datetime.fromtimestamp(stored, UTC)) for number, stored in rows)
