"""Writes to PostgreSQL. Each project has a lock there and a queue here, so that no project waits for another.

A commit of events takes two round trips. The first takes the locks and reads, and the second writes and commits.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple, cast
from weakref import WeakValueDictionary

import psycopg

from afterword.model.errors import Conflict, Forbidden, Unauthorized, Unavailable
from afterword.model.event import Event
from afterword.model.memory import Actor, Repeat, Use
from afterword.store.authorization import check_writes
from afterword.store.postgres import index, journal, migrations, stalls
from afterword.store.postgres.catalog import NEW_VERSION, CachedCatalog, CatalogCache, CatalogRecord
from afterword.store.postgres.database import PgDatabase
from afterword.store.postgres.indexer import PgIndexer
from afterword.store.postgres.locks import AdvisoryLocks
from afterword.store.postgres.pipeline import Pipeline, Result
from afterword.store.postgres.sequences import ROW_NUMBERS
from afterword.store.postgres.stalls import Stalled, Stalls
from afterword.store.postgres.write_locks import (
    WHOLE_STORE,
    LockKind,
    WriteLock,
    locks_of_used_memories,
    named_locks,
    shared,
    stored_locks,
)
from afterword.store.protocol import Record, ScopedStore
from afterword.store.purge.tombstone_filter import TOMBSTONES, filter_purged
from afterword.store.rights import Rights
from afterword.store.sql.commit_indexing import index_commits
from afterword.store.sql.commit_queue import CONTENDED_SECONDS, CommitQueue, Committable, QueuedCommit, acknowledge
from afterword.store.sql.entries import Entry, PageChange
from afterword.store.sql.project_rows import MERGED_PROJECTS

# How long a transaction waits for a lock while it holds others, which keeps those from their writers.
_HOLDING_SECONDS = 0.1
# The same, if it takes them out of order. Its holder may then be waiting for this transaction.
_OUT_OF_ORDER_SECONDS = 0.002
_STORE_IN_USE = shared(LockKind.STORE)
_AFTER_LOCKING = f"""SELECT {migrations.IS_CURRENT}, catalog, set_config('lock_timeout', ?, true),
                            ({ROW_NUMBERS.announce}) FROM head"""
log = logging.getLogger(__name__)


class Transaction(NamedTuple):
    """A write transaction that holds its locks."""

    db: Pipeline
    indexer: PgIndexer
    locks: frozenset[WriteLock]
    catalog_version: str


# It reads under the locks that are held so far, and returns any others that turn out to be needed.
FindLocks = Callable[[Pipeline, PgIndexer], Iterable[WriteLock]]


class PgWriter:
    """One server's commits and other write transactions."""

    def __init__(self, database: PgDatabase, unrestricted: ScopedStore, catalog: CatalogCache) -> None:
        self._database = database
        self._unrestricted = unrestricted
        self._catalog = catalog
        self.stalls = Stalls(database.label)
        self.subject_locks = AdvisoryLocks(database, self.stalls)
        self._queues: WeakValueDictionary[frozenset[WriteLock], CommitQueue] = WeakValueDictionary()
        self._queues_lock = threading.Lock()
        self._contended_until = 0.0
        # It is replaced with each commit that has added to the journal.
        self.last_commit = object()

    def note_commit(self) -> None:
        self.last_commit = object()

    def is_contended(self) -> bool:
        """Return whether a commit has just come while another was under way."""
        return time.monotonic() < self._contended_until

    def commit(self, records: Sequence[Committable], actor: Actor, rights: Rights | None = None) -> int:
        """Commit the records, with all that wait for the same locks. `rights` are those that allowed them."""
        if not records:
            return 0
        unwrapped = [_unwrapped(record) for record in records]
        locks = named_locks(unwrapped) | locks_of_used_memories(unwrapped, self._database)
        with self._queues_lock:
            if self._queues:
                self._contended_until = time.monotonic() + CONTENDED_SECONDS
            if (queue := self._queues.get(locks)) is None:
                queue = self._queues[locks] = CommitQueue(partial(self._write_group, locks), threading.RLock())
        token = self.subject_locks.token
        return self.stalls.retry(
            {*locks, _STORE_IN_USE}, lambda: queue.submit(QueuedCommit(records, actor, token, rights))
        )

    @contextmanager
    def transaction(self, *locks: WriteLock, find_locks: FindLocks = lambda *_: ()) -> Iterator[Transaction]:
        """Open a transaction that holds these locks, and commit it at the end."""
        with ExitStack() as stack:
            yield self.stalls.retry(
                {*locks, _STORE_IN_USE}, lambda: stack.enter_context(self._attempt(locks, find_locks))
            )

    def is_stalled(self, lock: WriteLock) -> bool:
        """Return whether the lock stays taken. Unless that is known already, wait for it for one attempt."""
        if self.stalls.is_stalled(lock) or self.stalls.is_stalled(_STORE_IN_USE):
            return True
        try:
            with self._attempt([lock], lambda *_: ()):
                return False
        except Stalled as stalled:
            self.stalls.note_stalled(stalled.lock)
            return True

    def _write_group(self, locks: frozenset[WriteLock], group: list[QueuedCommit]) -> None:
        """Write the commits in one transaction, and acknowledge them. One bad commit costs only itself."""
        try:
            self._write(locks, group)
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Unavailable | Stalled):
                for commit in group:
                    self._write_group(locks, [commit])
            else:
                failure = self._explained(error)
                for commit in group:
                    commit.error = failure
        finally:
            acknowledge(group)

    def _write(self, locks: frozenset[WriteLock], group: list[QueuedCommit]) -> None:
        records = [_unwrapped(record) for commit in group for record in commit.records]
        users = {shared(LockKind.USER, commit.rights.account.id) for commit in group if commit.rights}

        def read_ahead(db: Pipeline, indexer: PgIndexer) -> set[WriteLock]:
            db.read_ahead(TOMBSTONES)
            db.read_ahead(MERGED_PROJECTS)
            indexer.read_ahead(records)
            return stored_locks(records, locks, db)

        # The commit point is the end of this block.
        with self._attempt(locks | users, read_ahead) as (db, indexer, held, catalog_version):
            for commit in group:
                commit.error = commit.error or self._refusal(commit, catalog_version)
            allowed = self.subject_locks.refuse_lost(db, group)
            filter_purged(allowed, db)
            entries = index_commits(allowed, indexer, fatal=Exception)
            # All writers may want the rows from here on, so they are changed in the same round trip as the commit.
            if any(isinstance(entry.data, Event | PageChange | Use | Repeat) for entry in entries):
                index.raise_stamps(db, [lock.name for lock in held if lock.kind is LockKind.PROJECT])
            changes_catalog = any(isinstance(entry.data, CatalogRecord) for entry in entries)
            if changes_catalog:
                db.execute(NEW_VERSION)
            if entries:
                journal.append(db, entries)
        if changes_catalog:
            self._catalog.note_change()
        if entries:
            self.note_commit()

    def _refusal(self, commit: QueuedCommit, catalog_version: str) -> Exception | None:
        """Return the error for a commit whose user has lost the right to it since it was checked."""
        rights = commit.rights
        if rights is None or cast(CachedCatalog, rights.catalog).version == catalog_version:
            return None
        try:
            check_writes(self._unrestricted, rights.renewed(), cast(Sequence[Record], commit.records), commit.actor)
        except (Forbidden, Unauthorized) as error:
            return error
        return None

    def _explained(self, error: Exception) -> Exception:
        """Return the error that the callers of a failed write are to get."""
        if isinstance(error, psycopg.errors.UniqueViolation):  # A memory's id, in two projects at once.
            return Conflict("Another writer came first.", fix="Try again.")
        if not isinstance(error, psycopg.Error):
            return error
        log.error("A write failed", exc_info=error)
        cause = f"Cannot write to the database at {self._database.label}: {type(error).__name__}."
        return Unavailable(cause, fix="Try again.")

    @contextmanager
    def _attempt(self, locks: Collection[WriteLock], find_locks: FindLocks) -> Iterator[Transaction]:
        """Open a transaction, or raise Stalled.

        If the connection breaks at the commit itself, it may have been stored. Every write is safe to repeat.
        """
        with self._database.pipeline() as db:
            yield self._begin(db, {*locks, _STORE_IN_USE}, find_locks)
            db.execute("COMMIT")

    def _begin(self, db: Pipeline, locks: set[WriteLock], find_locks: FindLocks) -> Transaction:
        """Begin a transaction with all of the locks.

        Only the first is waited for at length. If another is not free soon, it starts again with that one first.
        So a writer that waits holds up nobody else, and no deadlock lasts.
        """
        deadline = time.monotonic() + stalls.attempt_seconds()
        first = min(locks, key=lambda lock: (not self.stalls.is_stalled(lock), lock))
        while True:
            db.execute("BEGIN")
            taken = _take(db, locks, first)
            state = db.execute(_AFTER_LOCKING, (f"{stalls.MAX_WAIT_SECONDS}s",))
            indexer = PgIndexer(db)
            try:
                missing = set(find_locks(db, indexer)) - locks
                is_current, catalog_version, *_ = state.get
            except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                db.roll_back()
                if (refused := next((lock for lock in taken if taken[lock].rows is None), None)) is None:
                    raise
                if refused == WHOLE_STORE:  # All other writers have queued behind it, and now get their turn.
                    time.sleep(stalls.attempt_seconds())
                if refused == next(iter(taken)) or time.monotonic() > deadline:
                    raise Stalled(refused) from None
                first = refused
                continue
            if not is_current:
                raise migrations.newer_database_error(self._database.label)
            if not missing:
                self.stalls.note_taken(locks)
                return Transaction(db, indexer, frozenset(locks), catalog_version)
            db.roll_back()
            locks = locks | missing
            first = min(missing)


def _take(db: Pipeline, locks: set[WriteLock], first: WriteLock) -> dict[WriteLock, Result]:
    """Queue the statements that take the locks, and return them in that order."""
    if WHOLE_STORE in locks:  # It stands for all others.
        return {WHOLE_STORE: WHOLE_STORE.take(db, stalls.attempt_seconds())}
    taken = {first: first.take(db, stalls.attempt_seconds())}
    for lock in sorted(locks - {first}):
        taken[lock] = lock.take(db, _HOLDING_SECONDS if lock > first else _OUT_OF_ORDER_SECONDS)
    return taken


def _unwrapped(record: Committable) -> object:
    return record.data if isinstance(record, Entry) else record
