"""Running totals in the index, so that a chart costs the same however much is stored."""

from collections import Counter
from datetime import UTC, datetime

import apsw

from afterword.model.memory import Memory
from afterword.store.protocol import Measure


class Tallies:
    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._waiting: Counter[tuple[str, str, Measure, str, str]] = Counter()

    def count(self, project: str, owner: str, measure: Measure, at: datetime, label: str, amount: int = 1) -> None:
        self._waiting[project, owner, measure, at.astimezone(UTC).date().isoformat(), label] += amount

    def count_memory(self, memory: Memory, amount: int) -> None:
        self._waiting[memory.project, memory.owner, Measure.MEMORIES, memory.status, memory.type] += amount

    def flush(self) -> None:
        sql = "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET amount = amount + ?6"
        self._connection.executemany(sql, [(*key, amount) for key, amount in self._waiting.items() if amount])
        self.discard()

    def discard(self) -> None:
        self._waiting.clear()

    def merge(self, project: str, into: str) -> None:
        """Events and memories are counted again as they move."""
        self.flush()
        sql = """INSERT INTO tallies SELECT ?, owner, measure, bucket, label, amount FROM tallies
                 WHERE project = ? AND measure = ? ON CONFLICT DO UPDATE SET amount = amount + excluded.amount"""
        self._connection.execute(sql, (into, project, Measure.TOLD))
        self._connection.execute("DELETE FROM tallies WHERE project = ?", (project,))
