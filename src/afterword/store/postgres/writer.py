"""Writes to PostgreSQL. Each project has a lock there and a queue here, so that no project waits for another.

A commit of events takes two round trips. The first takes the locks and reads, and the second writes and commits.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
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
from afterword.store.postgres.mixed_groups import MixedGroups
from afterword.store.postgres.pipeline import Pipeline, Result
from afterword.store.postgres.sequences import ROW_NUMBERS
from afterword.store.postgres.stalls import Stalled, Stalls
from afterword.store.postgres.write_locks import (
    WHOLE_STORE,
    LockKind,
    WriteLock,
    locks_of_used_memories,
    named_locks,
    project_lock,
    shared,
    stored_locks,
)
from afterword.store.protocol import Record, ScopedStore
from afterword.store.purge.plan import project_of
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
# A commit of at most so many events may join those of other projects.
_MAX_MIXED_EVENTS = 8
# How long such a group waits for a lock, if it is for one project alone. For several, it hardly waits.
_MIXED_SECONDS = 0.02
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
        self._mixed_groups = MixedGroups(self._write_mixed_group)
        # By lock, until when its commits stay out of mixed groups, having found it taken.
        self._unmixed_until: dict[Hashable, float] = {}
        self._commits_under_way = 0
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
        new_commit = partial(QueuedCommit, records, actor, self.subject_locks.token, rights)
        with self._counted():
            if self._may_mix(records, locks) and self._mixed_groups.submit(commit := new_commit()):
                if commit.error:
                    raise commit.error
                return len(commit.entries)
            with self._queues_lock:
                if (queue := self._queues.get(locks)) is None:
                    queue = self._queues[locks] = CommitQueue(partial(self._write_group, locks), threading.RLock())
            return self.stalls.retry({*locks, _STORE_IN_USE}, lambda: queue.submit(new_commit()))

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

    @contextmanager
    def _counted(self) -> Iterator[None]:
        """Count a commit as under way, and note if it is not the only one."""
        with self._queues_lock:
            if self._commits_under_way:
                self._contended_until = time.monotonic() + CONTENDED_SECONDS
            self._commits_under_way += 1
        try:
            yield
        finally:
            with self._queues_lock:
                self._commits_under_way -= 1

    def _may_mix(self, records: Sequence[Committable], locks: frozenset[WriteLock]) -> bool:
        """Return whether the commit is a few events, whose locks are likely to be free."""
        if len(records) > _MAX_MIXED_EVENTS or not all(isinstance(record, Event) for record in records):
            return False
        moment = time.monotonic()
        return not any(
            self._unmixed_until.get(lock, 0) > moment or self.stalls.is_stalled(lock)
            for lock in (*locks, _STORE_IN_USE)
        )

    def _write_mixed_group(self, group: list[QueuedCommit]) -> bool:
        """Give each commit its outcome, or return False if a lock was taken or one of them was refused."""
        locks = frozenset(project_lock(project_of(record)) for commit in group for record in commit.records)
        try:
            self._write(locks, group, _MIXED_SECONDS if len(locks) == 1 else _OUT_OF_ORDER_SECONDS)
        except Stalled as stalled:
            self._unmixed_until[stalled.lock] = time.monotonic() + stalls.STALL_SECONDS
            return False
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Unavailable):
                return False
            self._fail(group, error)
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
                self._fail(group, error)
        finally:
            acknowledge(group)

    def _write(self, locks: frozenset[WriteLock], group: list[QueuedCommit], seconds: float | None = None) -> None:
        """Write the commits in one transaction. With `seconds`, wait no longer than that for any lock."""
        records = [_unwrapped(record) for commit in group for record in commit.records]
        users = {shared(LockKind.USER, commit.rights.account.id) for commit in group if commit.rights}

        def read_ahead(db: Pipeline, indexer: PgIndexer) -> set[WriteLock]:
            db.read_ahead(TOMBSTONES)
            db.read_ahead(MERGED_PROJECTS)
            indexer.read_ahead(records)
            return stored_locks(records, locks, db)

        # The commit point is the end of this block.
        with self._attempt(locks | users, read_ahead, seconds) as (db, indexer, held, catalog_version):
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

    def _fail(self, group: list[QueuedCommit], error: Exception) -> None:
        """Give the commits of a failed write the error that their callers are to get."""
        if isinstance(error, psycopg.errors.UniqueViolation):  # A memory's id, in two projects at once.
            error = Conflict("Another writer came first.", fix="Try again.")
        elif isinstance(error, psycopg.Error):
            log.error("A write failed", exc_info=error)
            cause = f"Cannot write to the database at {self._database.label}: {type(error).__name__}."
            error = Unavailable(cause, fix="Try again.")
        for commit in group:
            commit.error = error

    @contextmanager
    def _attempt(
        self, locks: Collection[WriteLock], find_locks: FindLocks, seconds: float | None = None
    ) -> Iterator[Transaction]:
        """Open a transaction, or raise Stalled.

        If the connection breaks at the commit itself, it may have been stored. Every write is safe to repeat.
        """
        with self._database.pipeline() as db:
            yield self._begin(db, {*locks, _STORE_IN_USE}, find_locks, seconds)
            db.execute("COMMIT")

    def _begin(self, db: Pipeline, locks: set[WriteLock], find_locks: FindLocks, seconds: float | None) -> Transaction:
        """Begin a transaction with all of the locks.

        Only the first is waited for at length. If another is not free soon, it starts again with that one first.
        So a writer that waits holds up nobody else, and no deadlock lasts.
        """
        deadline = time.monotonic() + stalls.attempt_seconds()
        first = min(locks, key=lambda lock: (not self.stalls.is_stalled(lock), lock))
        while True:
            db.execute("BEGIN")
            taken = _take(db, locks, first, seconds)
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
                if seconds or refused == next(iter(taken)) or time.monotonic() > deadline:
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


def _unwrapped(record: Committable) -> object:
    return record.data if isinstance(record, Entry) else record
