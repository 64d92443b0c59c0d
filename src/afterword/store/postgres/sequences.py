"""Sequences that readers can follow, although transactions commit in another order than that of their numbers.

Before a transaction draws numbers, it announces the sequence's last value, as the key of a shared advisory lock.
The lock ends once the transaction is visible. So up to the lowest announced value, no row can appear any more.
"""

from dataclasses import dataclass

from afterword.store.sql.database import Database

# No other shared lock has a key of this kind. Its lowest bit says which sequence is meant.
_ANNOUNCED = """
SELECT key / 2 FROM pg_locks, LATERAL (SELECT classid::bigint << 32 | objid::bigint AS key) AS lock
WHERE locktype = 'advisory' AND mode = 'ShareLock' AND objsubid = 1 AND key % 2 = ?
AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY 1
"""


@dataclass(frozen=True)
class NumberSequence:
    """One of the two sequences whose numbers are followed across projects."""

    name: str
    bit: int

    @property
    def announce(self) -> str:
        """The statement that must come before a transaction's first `next`."""
        return f"SELECT pg_advisory_xact_lock_shared(last_value * 2 + {self.bit}) IS NULL FROM {self.name}"

    @property
    def next(self) -> str:
        """The expression that draws a number."""
        return f"nextval('{self.name}')"

    def last(self, db: Database) -> int:
        """Return the last number that was drawn."""
        return int(db.read(f"SELECT last_value FROM {self.name}")[0][0])

    def announced(self, db: Database) -> list[int]:
        """Return the values that open transactions have announced. Read `last` first."""
        return [value for (value,) in db.read(_ANNOUNCED, (self.bit,))]

    def horizon(self, db: Database) -> int:
        """Return a number up to which all transactions have ended. Only a later query is sure to see their rows."""
        last = self.last(db)
        return min([last, *self.announced(db)])


# Of the journal's entries. They are drawn in the same round trip as the commit, so the horizon lags by little.
ENTRY_NUMBERS = NumberSequence("afterword.entry_numbers", 0)
# Of the index's events, memories and passages.
ROW_NUMBERS = NumberSequence("afterword.row_numbers", 1)
