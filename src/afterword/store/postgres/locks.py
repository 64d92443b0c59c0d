"""Locks that hold across servers, and the check that a commit's locks have not been lost.

A lock ends with its connection, as when the database restarts, and its holder is not told. So each holder also locks
a random token, which its commits carry. If the writer can take that token, the locks were lost.
"""

import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakValueDictionary

from psycopg.errors import LockNotAvailable

from afterword.model.errors import Unavailable
from afterword.store.postgres.database import PgConnection, PgDatabase
from afterword.store.postgres.pipeline import Answer, Pipeline
from afterword.store.postgres.stalls import Stalled, Stalls, attempt_seconds
from afterword.store.sql.commit_queue import QueuedCommit

# Ends a query that waits for a lock. Its parameter is the timeout.
WITH_TIMEOUT = "WHERE set_config('lock_timeout', ?, true) != ''"
_LOCK = f"SELECT pg_advisory_xact_lock(hashtextextended(?, 0)), pg_advisory_xact_lock(?::bigint) {WITH_TIMEOUT}"
_IS_FREE = "pg_try_advisory_xact_lock(column1::bigint)"


class _Holder(threading.local):
    """The connection, the token and the names of one thread's locks."""

    db: PgConnection | None = None
    token: int | None = None
    names: frozenset[str] = frozenset()


class _Gate:
    """Where this process's threads queue for one name. Only the first of them waits at the database."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.times_passed = 0


class AdvisoryLocks:
    """Named locks across servers.

    A lock belongs to the thread that took it, as an RLock does, and covers only the commits of that thread.
    """

    def __init__(self, database: PgDatabase, stalls: Stalls) -> None:
        self._database = database
        self._stalls = stalls
        self._gates: WeakValueDictionary[str, _Gate] = WeakValueDictionary()
        self._gates_lock = threading.Lock()
        self._holder = _Holder()

    @property
    def token(self) -> int | None:
        """The token of the calling thread's locks, if it holds any."""
        return self._holder.token

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        """Hold the lock of that name. Raise Locked if it stays taken."""
        outer_names = self._holder.names
        with ExitStack() as stack:
            if name not in outer_names:
                self._stalls.retry([name], lambda: stack.enter_context(self._attempt(name)))
            self._holder.names = outer_names | {name}
            try:
                yield
            finally:
                self._holder.names = outer_names

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        """Hold the lock, or raise Stalled if nobody here gets it for the time of an attempt."""
        with self._gates_lock:
            gate = self._gates.setdefault(name, _Gate())
        times_passed = gate.times_passed
        while not gate.lock.acquire(timeout=attempt_seconds()):
            if gate.times_passed == times_passed:
                raise Stalled(name)
            times_passed = gate.times_passed
        try:
            with self._hold_in_database(name):
                gate.times_passed += 1
                self._stalls.note_taken([name])
                yield
        finally:
            gate.lock.release()

    @contextmanager
    def _hold_in_database(self, name: str) -> Iterator[None]:
        """Hold the advisory lock. Nested locks share the outermost one's connection and token."""
        holder = self._holder
        if holder.db:
            # Only a rollback frees a lock before its transaction ends.
            with self._database.translate_errors(), holder.db.connection.transaction(force_rollback=True):
                _take(holder.db, name, holder.token)
                yield
            return
        token = secrets.randbits(63)
        with self._database.for_locks() as connection, PgConnection(connection) as db:
            _take(db, name, token)
            holder.db, holder.token = db, token
            try:
                yield
            finally:
                holder.db = holder.token = None

    def ask_if_lost(self, db: Pipeline, group: list[QueuedCommit]) -> list[tuple[QueuedCommit, Answer]]:
        """Queue, for each commit that was made under locks, the question whether those have been lost."""
        commits = [commit for commit in group if commit.lock_token is not None]
        return list(zip(commits, db.look_up(_IS_FREE, [(commit.lock_token,) for commit in commits]), strict=True))

    def refuse_lost(self, asked: list[tuple[QueuedCommit, Answer]]) -> None:
        """Give an error to each commit whose locks were lost."""
        for commit, is_lost in asked:
            if is_lost.get:
                cause = f"A connection to the database at {self._database.label} broke."
                commit.error = Unavailable(cause, fix="Try again.")


def _take(db: PgConnection, name: str, token: int | None) -> None:
    try:
        db.execute(_LOCK, (name, token, f"{attempt_seconds()}s"))
    except LockNotAvailable:
        raise Stalled(name) from None
