"""Running totals in the index, so that a chart costs the same however much is stored."""

from collections import Counter
from datetime import UTC, datetime

from afterword.model.memory import Memory
from afterword.store.sql.database import Writer
from afterword.store.values import Measure

_ADD_ON_CONFLICT = (
    "ON CONFLICT (project, measure, bucket, label, owner) DO UPDATE SET amount = tallies.amount + excluded.amount"
)


class Counters:
    """Collects changes to the totals during a transaction, and writes them together."""

    def __init__(self, connection: Writer) -> None:
        self._connection = connection
        self._waiting: Counter[tuple[str, str, Measure, str, str]] = Counter()

    def count(self, project: str, owner: str, measure: Measure, at: datetime, label: str, amount: int = 1) -> None:
        """Add to a measure's total for the day of `at`."""
        self._waiting[project, owner, measure, at.astimezone(UTC).date().isoformat(), label] += amount

    def count_memory(self, memory: Memory, amount: int) -> None:
        """Add to the number of memories that have this one's status and type. Episodes' pages are not counted."""
        if not memory.episode:
            self._waiting[memory.project, memory.owner, Measure.MEMORIES, memory.status, memory.type] += amount

    def flush(self) -> None:
        sql = f"INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) {_ADD_ON_CONFLICT}"
        self._connection.executemany(sql, [(*key, amount) for key, amount in self._waiting.items() if amount])
        self.discard()

    def discard(self) -> None:
        self._waiting.clear()

    def merge(self, project: str, into: str) -> None:
        """Move a project's totals of recalled tokens to another, and delete its other totals.

        Events and memories are counted again as they move.
        """
        self.flush()
        sql = f"""INSERT INTO tallies SELECT ?, owner, measure, bucket, label, amount FROM tallies
                 WHERE project = ? AND measure = ? {_ADD_ON_CONFLICT}"""
        self._connection.execute(sql, (into, project, Measure.RECALLED))
        self._connection.execute("DELETE FROM tallies WHERE project = ?", (project,))
