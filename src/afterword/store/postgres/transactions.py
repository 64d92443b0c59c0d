"""Opens write transactions with the locks that they need, so that one which waits holds up no other."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import psycopg

from afterword.store.postgres import migrations, stalls
from afterword.store.postgres.database import PgDatabase
from afterword.store.postgres.indexer import PgIndexer
from afterword.store.postgres.pipeline import Pipeline, Result
from afterword.store.postgres.sequences import ROW_NUMBERS
from afterword.store.postgres.stalls import Stalled, Stalls
from afterword.store.postgres.write_locks import NEW_SNAPSHOT, WHOLE_STORE, LockKind, WriteLock, shared

# How long a transaction waits for a lock while it holds others, which keeps those from their writers.
_HOLDING_SECONDS = 0.1
# The same, if it takes them out of order. Its holder may then be waiting for this transaction.
_OUT_OF_ORDER_SECONDS = 0.002
STORE_IN_USE = shared(LockKind.STORE)
# Stands for a lock on a row or a table, of which it is not known whose it is.
A_ROW = "a row"
_AFTER_LOCKING = f"""SELECT {migrations.IS_CURRENT}, catalog, set_config('lock_timeout', ?, true),
                            ({ROW_NUMBERS.announce}) FROM head"""


class Transaction(NamedTuple):
    """A write transaction that holds its locks."""

    db: Pipeline
    indexer: PgIndexer
    locks: frozenset[WriteLock]
    catalog_version: str


# It reads under the locks that are held so far, and returns any others that turn out to be needed.
FindLocks = Callable[[Pipeline, PgIndexer], Iterable[WriteLock]]


class Transactions:
    """Opens one server's write transactions."""

    def __init__(self, database: PgDatabase, stalls: Stalls) -> None:
        self._database = database
        self._stalls = stalls

    @contextmanager
    def open(self, *locks: WriteLock) -> Iterator[Transaction]:
        """Open a transaction that holds these locks, and commit it at the end."""
        with ExitStack() as stack:
            yield self._stalls.retry({*locks, STORE_IN_USE}, lambda: stack.enter_context(self.attempt(locks)))

    def is_stalled(self, lock: WriteLock) -> bool:
        """Return whether the lock stays taken. Unless that is known already, wait for it for one attempt."""
        if self._stalls.is_stalled(lock) or self._stalls.is_stalled(STORE_IN_USE):
            return True
        # A hook may be asking, and must not wait that long again and again.
        was_stalled = self._stalls.was_stalled(lock) or self._stalls.was_stalled(STORE_IN_USE)
        try:
            with self.attempt([lock], seconds=_HOLDING_SECONDS if was_stalled else None):
                return False
        except Stalled as stalled:
            self._stalls.note_stalled(stalled.lock)
            return True

    @contextmanager
    def attempt(
        self, locks: Collection[WriteLock], find_locks: FindLocks = lambda *_: (), seconds: float | None = None
    ) -> Iterator[Transaction]:
        """Open a transaction, or raise Stalled. With `seconds`, wait that long for each lock, and briefly for a row.

        If the connection breaks at the commit itself, it may have been stored. Every write is safe to repeat.
        """
        with self._database.pipeline() as db:
            try:
                yield self._begin(db, {*locks, STORE_IN_USE}, find_locks, seconds)
                db.execute("COMMIT")
                db.send()
            except psycopg.errors.LockNotAvailable:
                if seconds:
                    raise Stalled(A_ROW) from None
                raise

    def _begin(self, db: Pipeline, locks: set[WriteLock], find_locks: FindLocks, seconds: float | None) -> Transaction:
        """Begin a transaction with all of the locks.

        Only the first is waited for at length. If another is not free soon, it starts again with that one first.
        So a writer that waits holds up nobody else, and no deadlock lasts.
        """
        deadline = time.monotonic() + stalls.attempt_seconds()
        first = min(locks, key=lambda lock: (not self._stalls.is_stalled(lock), lock))
        while True:
            db.execute("BEGIN")
            taken = _take(db, locks, first, seconds)
            state = db.execute(_AFTER_LOCKING, (f"{_HOLDING_SECONDS if seconds else stalls.MAX_WAIT_SECONDS}s",))
            indexer = PgIndexer(db)
            try:
                missing = set(find_locks(db, indexer)) - locks
                is_current, catalog_version, *_ = state.get
            except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                db.roll_back()
                if (refused := next((lock for lock in taken if taken[lock].rows is None), None)) is None:
                    raise
                was_first = refused == next(iter(taken))
                # Other projects' writers have queued behind it, and now get their turn.
                if was_first and refused in (WHOLE_STORE, NEW_SNAPSHOT):
                    time.sleep(stalls.attempt_seconds())
                if seconds or was_first or time.monotonic() > deadline:
                    raise Stalled(refused) from None
                first = refused
                continue
            if not is_current:
                raise migrations.newer_database_error(self._database.label)
            if not missing:
                self._stalls.note_taken(locks)
                return Transaction(db, indexer, frozenset(locks), catalog_version)
            db.roll_back()
            locks = locks | missing
            first = min(missing)


def _take(db: Pipeline, locks: set[WriteLock], first: WriteLock, seconds: float | None) -> dict[WriteLock, Result]:
    """Queue the statements that take the locks, and return them in that order."""
    if seconds:
        return {lock: lock.take(db, seconds) for lock in sorted(locks)}
    if WHOLE_STORE in locks:  # It stands for all others.
        return {WHOLE_STORE: WHOLE_STORE.take(db, stalls.attempt_seconds())}
    taken = {first: first.take(db, stalls.attempt_seconds())}
    for lock in sorted(locks - {first}):
        taken[lock] = lock.take(db, _HOLDING_SECONDS if lock > first else _OUT_OF_ORDER_SECONDS)
    return taken
