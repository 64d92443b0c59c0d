"""Writes to PostgreSQL. Each project has a lock there and a queue here, so that no project waits for another.

A commit of events takes two round trips. The first takes the locks and reads, and the second writes and commits.
"""

import logging
import threading
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import cast
from weakref import WeakValueDictionary

import psycopg

from afterword.model.errors import Conflict, Forbidden, Unauthorized, Unavailable
from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, Actor, Repeat, Use
from afterword.store.authorization import check_writes
from afterword.store.postgres import index, journal, stalls
from afterword.store.postgres.catalog import NEW_VERSION, CachedCatalog, CatalogCache, CatalogRecord
from afterword.store.postgres.database import PgDatabase
from afterword.store.postgres.indexer import PgIndexer
from afterword.store.postgres.locks import AdvisoryLocks
from afterword.store.postgres.mixed_groups import MixedGroups
from afterword.store.postgres.pipeline import Answer, Pipeline
from afterword.store.postgres.stalls import Stalled, Stalls
from afterword.store.postgres.transactions import A_ROW, STORE_IN_USE, Transactions
from afterword.store.postgres.write_locks import (
    LockKind,
    WriteLock,
    locks_of_used_memories,
    named_locks,
    shared,
    stored_locks,
)
from afterword.store.protocol import ScopedStore
from afterword.store.purge.tombstone_filter import TOMBSTONES, filter_purged
from afterword.store.records import Record
from afterword.store.rights import Rights
from afterword.store.sql.commit_indexing import index_commits
from afterword.store.sql.commit_queue import CONTENDED_SECONDS, CommitQueue, Committable, QueuedCommit, acknowledge
from afterword.store.sql.entries import Entry, PageChange
from afterword.store.sql.project_rows import MERGED_PROJECTS

# A commit of at most so many events may join those of other projects.
_MAX_MIXED_EVENTS = 8
# How long such a group waits for a lock.
_ONE_PROJECT_SECONDS = 0.02
_SEVERAL_PROJECTS_SECONDS = 0.002
log = logging.getLogger(__name__)


class PgWriter:
    """One server's commits."""

    def __init__(self, database: PgDatabase, unrestricted: ScopedStore, catalog: CatalogCache) -> None:
        self._database = database
        self._unrestricted = unrestricted
        self._catalog = catalog
        self._stalls = Stalls(database.label)
        self.transactions = Transactions(database, self._stalls)
        self.subject_locks = AdvisoryLocks(database, self._stalls)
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
            if self._may_mix(records, locks) and self._mixed_groups.submit(commit := new_commit(), locks):
                if commit.error:
                    raise commit.error
                return len(commit.entries)
            with self._queues_lock:
                if (queue := self._queues.get(locks)) is None:
                    queue = self._queues[locks] = CommitQueue(partial(self._write_group, locks), threading.RLock())
            return self._stalls.retry({*locks, STORE_IN_USE}, lambda: queue.submit(new_commit()))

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
            self._unmixed_until.get(lock, 0) > moment or self._stalls.is_stalled(lock)
            for lock in (*locks, STORE_IN_USE)
        )

    def _write_mixed_group(self, locks: frozenset[WriteLock], group: list[QueuedCommit]) -> bool:
        """Give each commit its outcome, or return False if a lock was taken or one of them was refused."""
        try:
            self._write(locks, group, _ONE_PROJECT_SECONDS if len(locks) == 1 else _SEVERAL_PROJECTS_SECONDS)
        except Stalled as stalled:
            for lock in locks if stalled.lock == A_ROW else [stalled.lock]:
                self._unmixed_until[lock] = time.monotonic() + stalls.STALL_SECONDS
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
        accounts = {commit.rights.account.id for commit in group if commit.rights}
        users = {shared(LockKind.USER, id) for id in accounts - {LOCAL_USER}}
        asked_if_lost: list[tuple[QueuedCommit, Answer]] = []

        def read_ahead(db: Pipeline, indexer: PgIndexer) -> set[WriteLock]:
            """Queue the group's reads, and return any further locks. It runs again if the transaction restarts."""
            nonlocal asked_if_lost
            asked_if_lost = self.subject_locks.ask_if_lost(db, group)
            db.read_ahead(TOMBSTONES)
            db.read_ahead(MERGED_PROJECTS)
            indexer.read_ahead(records)
            return stored_locks(records, locks, db)

        # The commit point is the end of this block.
        with self.transactions.attempt(locks | users, read_ahead, seconds) as (db, indexer, held, catalog_version):
            for commit in group:
                commit.error = commit.error or self._refusal(commit, catalog_version)
            self.subject_locks.refuse_lost(asked_if_lost)
            allowed = [commit for commit in group if not commit.error]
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
        """Return the error for a commit whose user has lost the right to it since it was checked.

        There is one, too, if a name that it assumed has passed to another project.
        """
        if (rights := commit.rights) is None:
            return None
        if rights.assumed_projects and not self._catalog.has_projects(rights.assumed_projects, catalog_version):
            return Conflict("A project was renamed, merged or purged meanwhile.", fix="Try again.")
        if not isinstance(rights.catalog, CachedCatalog) or rights.catalog.version == catalog_version:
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


def _unwrapped(record: Committable) -> object:
    return record.data if isinstance(record, Entry) else record
