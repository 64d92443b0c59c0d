"""Schedules the exchanges that keep shared projects in step with their upstream servers. No hook waits for one."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct

from afterword.model.errors import AfterwordError, Unavailable
from afterword.model.event import now
from afterword.model.purge import Purge, Purged
from afterword.model.sharing import Sharing
from afterword.redaction.cleaning import clean
from afterword.sharing import purges
from afterword.sharing.exchange import PURGE_TIMEOUT, Exchange, ProgressFiles
from afterword.sharing.protocol import SyncBatch, SyncReply
from afterword.sharing.remotes import Remotes
from afterword.store.protocol import SystemStore

# Seconds between two exchanges, while agents work on the project and while none does.
BUSY_PAUSE, IDLE_PAUSE = 2.0, 20.0
_BUSY_SECONDS = 600.0
_MAX_BACK_OFF_SECONDS = 10.0
_SLICE_SECONDS = 5.0
# Seconds for which one project's exchange may keep the next one's waiting.
_HEAD_START_SECONDS = 0.2
# Seconds for which a command that can do without an exchange waits for one that is under way.
_LOCK_TIMEOUT = 2.0
_CONFLICTS_SHOWN_FOR = timedelta(days=3)
_MAX_FAILURES_SHOWN = 20
log = logging.getLogger(__name__)


class Exchanged(Struct):
    project: str
    sent: dict[str, int]
    received: dict[str, int]
    may_write: bool
    # By a memory's id.
    conflicts: dict[str, str]
    failures: dict[str, str]
    is_more: bool = False


class SharedStatus(Struct):
    project: str
    home: str
    user: str
    relayed: bool
    may_write: bool
    # Events, claims and memories that have not gone upstream yet.
    waiting: int
    last_exchange: datetime | None
    problem: str


class _SyncState:
    """When one project's next exchange is due, and how its last one went. Hook threads and sync threads share it."""

    def __init__(self) -> None:
        # Only `Relay.work` sets these two. The head is the store's, when it was last checked for changes to send.
        self.sync_thread: threading.Thread | None = None
        self.head: object = None
        # Held for a whole exchange.
        self._exchange_lock = threading.Lock()
        # Held to change the fields below. No other lock is taken under it.
        self._lock = threading.Lock()
        self._due = self._busy_until = self._back_off = 0.0
        self.problem = ""
        self.last_exchange: datetime | None = None
        self.last_received: datetime | None = None

    @contextmanager
    def exchanging(self, timeout: float = -1) -> Iterator[None]:
        """Keep out the project's other exchanges. Raises Unavailable if one runs for longer than the timeout."""
        if not self._exchange_lock.acquire(timeout=timeout):
            raise Unavailable("An earlier exchange is still waiting for the project's home.")
        try:
            yield
        finally:
            self._exchange_lock.release()

    def is_exchanging(self) -> bool:
        return self._exchange_lock.locked() or self.has_live_thread()

    def has_live_thread(self) -> bool:
        return self.sync_thread is not None and self.sync_thread.is_alive()

    def is_due(self) -> bool:
        return self._due <= time.monotonic()

    def make_due(self) -> None:
        with self._lock:
            self._due = 0

    def record_activity(self) -> None:
        with self._lock:
            if self._busy_until < time.monotonic():
                self._due = 0
            self._busy_until = time.monotonic() + _BUSY_SECONDS

    def record_success(self, done: Exchanged) -> None:
        with self._lock:
            pause = BUSY_PAUSE if time.monotonic() < self._busy_until else IDLE_PAUSE
            self._due = time.monotonic() + (0 if done.is_more else pause)
            self.problem, self._back_off, self.last_exchange = "", 0, now()
            if done.received.get("events") or done.received.get("cards"):
                self.last_received = now()

    def record_failure(self, problem: str, began: float) -> None:
        with self._lock:
            self.problem = problem
            self._back_off = min(max(1, 2 * self._back_off), _MAX_BACK_OFF_SECONDS)
            self._due = began + self._back_off  # The time spent waiting for an answer counts as backing off.


class Relay:
    """Decides when each shared project is exchanged with its upstream server, and reports how that goes."""

    def __init__(self, system: SystemStore, remotes: Remotes, folder: Path) -> None:
        self._system, self._remotes = system, remotes
        self._progress = ProgressFiles(system, folder)
        # Held to change the two fields below. No other lock is taken under it.
        self._lock = threading.Lock()
        self._states: dict[str, _SyncState] = {}
        self._pause_count = 0

    def shared(self) -> list[Sharing]:
        """Return the projects that have an upstream server."""
        return [sharing for sharing in self._system.unrestricted.list_records(Sharing) if sharing.home]

    def has_exchanged(self, project: str) -> bool:
        """Return whether the project has been up for an exchange since the server started. It costs no query."""
        return project in self._states

    def record_activity(self, project: str) -> None:
        """Record that an agent is at work on the project, so that it is exchanged more often."""
        if state := self._states.get(project):
            state.record_activity()

    def make_due(self, project: str) -> None:
        """Make the project's next exchange due at once."""
        self._state(project).make_due()

    def has_received_since(self, project: str, since: datetime) -> bool:
        """Return whether events or board records have come from upstream after that time."""
        state = self._states.get(project)
        return state is not None and state.last_received is not None and state.last_received > since

    def is_syncing(self) -> bool:
        """Return whether any sync thread still runs."""
        with self._lock:
            states = list(self._states.values())
        return any(state.has_live_thread() for state in states)

    def work(self, is_stopping: Callable[[], bool] = lambda: False) -> bool:
        """Start the exchanges that are due, and return whether one has more to do. One thread calls this.

        Each exchange has a sync thread, and one that hangs is left behind.
        """
        if self._remotes.team is None or self._pause_count:
            return False
        head, deadline = self._system.unrestricted.head(), time.monotonic() + _SLICE_SECONDS
        started: dict[threading.Thread, _SyncState] = {}
        for sharing in self.shared():
            if not sharing.relayed:
                continue
            state = self._state(sharing.id)
            if state.is_exchanging():
                continue
            has_changed, state.head = head != state.head, head
            has_unsent = has_changed and not state.problem and self.count_unsent(sharing)
            if has_unsent or (state.is_due() and not is_stopping()):
                if self._system.is_locked(sharing.id):  # Waiting for its thread would delay all other exchanges.
                    state.head = None
                    continue
                thread = threading.Thread(target=self._run_sync_thread, args=[sharing], name="relay", daemon=True)
                state.sync_thread, started[thread] = thread, state
                thread.start()
                thread.join(_HEAD_START_SECONDS)
        for thread in started:
            thread.join(max(0, deadline - time.monotonic()))
        return any(not state.has_live_thread() and not state.problem and state.is_due() for state in started.values())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Start no exchange in the background, for a command that is to report all that moved."""
        with self._lock:
            self._pause_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._pause_count -= 1

    def count_unsent(self, sharing: Sharing) -> int:
        """Return how many events, claims and memories have not gone upstream yet."""
        return self._progress.count_unsent(sharing, self._progress.load(sharing))

    def exchange(self, sharing: Sharing, *, seconds: float = math.inf, retry: bool = False) -> Exchanged:
        """Send and receive until nothing is left or the time is up. With `retry`, what was refused is offered again."""
        state = self._state(sharing.id)
        with state.exchanging(-1 if seconds == math.inf else _LOCK_TIMEOUT):
            began = time.monotonic()
            try:
                done = self._exchange(sharing, began + seconds, retry)
            except Exception as error:
                is_foreseen = isinstance(error, AfterwordError)
                problem = clean(str(error)) if is_foreseen else _describe_unforeseen(error)
                if problem != state.problem:
                    log.warning("%s is not being exchanged: %s", sharing.name, problem, exc_info=not is_foreseen)
                state.record_failure(problem, began)
                raise
            state.record_success(done)
            return done

    def send_purge(self, sharing: Sharing, purge: Purge) -> str:
        """Have the upstream server carry out a purge that was made here. Return why it will not, or ""."""
        self.exchange(sharing, retry=True)
        if purge.for_project(sharing.id).id in self._progress.load(sharing).told:
            return ""
        return "You may only read the project there: ask an admin."

    def purge_project(self, sharing: Sharing, purge: Purge) -> Purged:
        """Purge a whole project upstream, then here. In that order, since afterwards nothing here names the server."""
        request = {"project": sharing.id, "parcel": SyncBatch(purges=[purge]), "purges": []}
        with self._state(sharing.id).exchanging():
            try:
                upstream = self._remotes.at(sharing.home)
                reply = upstream.call("POST", "/v1/sync", request, SyncReply, timeout=PURGE_TIMEOUT)
            except Unavailable as error:
                fix = "To purge only the copy here, run `afterword share --stop` first."
                raise Unavailable(
                    f"Nothing was purged here, since its home comes first, and {error}", fix=fix
                ) from error
            if not reply.purges:
                raise Unavailable(f"Nothing was purged here, since {sharing.home} did not confirm the purge.")
            return purges.apply_from_upstream(self._system, sharing, reply.purges[-1])

    def status(self) -> list[SharedStatus]:
        """Return how each shared project stands."""
        found = []
        for sharing in self.shared():
            progress = self._progress.load(sharing)
            state = self._states.get(sharing.id) or _SyncState()
            project = self._system.unrestricted.project(sharing.id)
            found.append(
                SharedStatus(
                    project=project.name if project else sharing.name,
                    home=sharing.home,
                    user=sharing.user,
                    relayed=sharing.relayed,
                    may_write=progress.may_write or not progress.received,
                    waiting=self._progress.count_unsent(sharing, progress),
                    last_exchange=state.last_exchange,
                    problem=state.problem,
                )
            )
        return found

    def problems(self) -> list[str]:
        """Return the warnings for `afterword status`: failed exchanges, recent conflicts and refusals."""
        shared = self.shared()
        found = [self._remotes.problem] if self._remotes.problem else []
        states = [self._states[sharing.id] for sharing in shared if sharing.id in self._states]
        for problem in dict.fromkeys(state.problem for state in states):
            if problem:
                found.append(f"{problem} Capture goes on, and nothing is lost.")
        for sharing in shared:
            progress = self._progress.load(sharing)
            recent = ((id, text) for id, (at, text) in progress.conflicts.items() if now() - at < _CONFLICTS_SHOWN_FOR)
            found += [f"Memory {id} of {sharing.name}: {text}" for id, text in recent]
            found += [
                f"In {sharing.name}, {id} was not exchanged: {why} `afterword sync` tries again."
                for id, why in list(progress.failures.items())[-_MAX_FAILURES_SHOWN:]
            ]
        return found

    def _state(self, project: str) -> _SyncState:
        with self._lock:
            if project not in self._states:
                self._states[project] = _SyncState()
            return self._states[project]

    def _run_sync_thread(self, sharing: Sharing) -> None:
        with suppress(Exception):  # It is recorded as the project's problem.
            self.exchange(sharing, seconds=_SLICE_SECONDS)

    def _exchange(self, sharing: Sharing, deadline: float, retry: bool) -> Exchanged:
        exchange = Exchange(self._system, self._remotes.at(sharing.home), sharing, self._progress, retry=retry)
        exchange.run(deadline)
        if exchange.missed_purges:
            return self._purge_and_resume(exchange.sharing, exchange.missed_purges, deadline, retry)
        if exchange.moved_to:
            return self.exchange(exchange.moved_to, seconds=deadline - time.monotonic())
        return Exchanged(
            project=exchange.sharing.name,
            sent={kind: count for kind, count in exchange.sent.items() if count},
            received={kind: count for kind, count in exchange.received.items() if count},
            may_write=exchange.progress.may_write,
            conflicts=exchange.conflicts,
            failures=exchange.progress.failures,
            is_more=exchange.is_more,
        )

    def _purge_and_resume(self, sharing: Sharing, missed: list[Purge], deadline: float, retry: bool) -> Exchanged:
        """Carry out the purges that were made upstream, then exchange the project if it is still there."""
        for purge in missed:
            if self._system.unrestricted.get_record(Purge, purge.id):
                raise Unavailable(f"{sharing.home} keeps sending the same purge.", fix="Upgrade both servers.")
            purges.apply_from_upstream(self._system, sharing, purge)
            log.info("A %s was purged, as on %s", purge.what, sharing.home)
        if self._system.unrestricted.sharing(sharing.id) is None:
            return Exchanged(sharing.name, {}, {"purges": len(missed)}, True, {}, {})
        done = self._exchange(sharing, deadline, retry)
        done.received["purges"] = done.received.get("purges", 0) + len(missed)
        return done


def _describe_unforeseen(error: Exception) -> str:
    return f"An exchange failed with {type(error).__name__}. logs/server.log in the data dir says more."
