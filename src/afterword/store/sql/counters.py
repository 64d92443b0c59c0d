"""Running totals in the index, so that a chart costs the same however much is stored."""

from collections import Counter
from datetime import UTC, datetime

from afterword.model.memory import Memory
from afterword.store.protocol import Measure
from afterword.store.sql.database import Writer

_ADDING = "ON CONFLICT (project, measure, bucket, label, owner) DO UPDATE SET amount = tallies.amount + excluded.amount"


class Counters:
    def __init__(self, connection: Writer) -> None:
        self._connection = connection
        self._waiting: Counter[tuple[str, str, Measure, str, str]] = Counter()

    def count(self, project: str, owner: str, measure: Measure, at: datetime, label: str, amount: int = 1) -> None:
        self._waiting[project, owner, measure, at.astimezone(UTC).date().isoformat(), label] += amount

    def count_memory(self, memory: Memory, amount: int) -> None:
        self._waiting[memory.project, memory.owner, Measure.MEMORIES, memory.status, memory.type] += amount

    def flush(self) -> None:
        sql = f"INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) {_ADDING}"
        self._connection.executemany(sql, [(*key, amount) for key, amount in self._waiting.items() if amount])
        self.discard()

    def discard(self) -> None:
        self._waiting.clear()

    def merge(self, project: str, into: str) -> None:
        """Events and memories are counted again as they move."""
        self.flush()
        sql = f"""INSERT INTO tallies SELECT ?, owner, measure, bucket, label, amount FROM tallies
                 WHERE project = ? AND measure = ? {_ADDING}"""
        self._connection.execute(sql, (into, project, Measure.RECALLED))
        self._connection.execute("DELETE FROM tallies WHERE project = ?", (project,))
