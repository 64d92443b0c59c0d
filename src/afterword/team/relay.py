"""Keeps shared projects in step with their homes, in the background. No hook ever waits for a home.

The outbox is the store itself: all that has come since a cursor. The cursors are derived, since an exchange that is
made again adds nothing.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.capture.cleaning import clean
from afterword.files import write_atomically
from afterword.model.board import LastingCard
from afterword.model.errors import AfterwordError, Unavailable
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER
from afterword.model.purge import Purge, Purged
from afterword.model.sight import Sight
from afterword.model.team import Sharing
from afterword.model.text import digest
from afterword.store.protocol import Store
from afterword.team import purges
from afterword.team.adopting import adopt, is_at, note_read_only
from afterword.team.homes import TIMEOUT, Homes
from afterword.team.parcels import MOST, MOST_PURGES, Parcel, SyncReply
from afterword.team.replica import Replica

# Seconds between two looks at the home, while agents work on the project and while none does.
BUSY_PAUSE, IDLE_PAUSE = 2.0, 20.0
_BUSY_SECONDS = 600.0
_MAX_BACK_OFF = 10.0
_SLICE_SECONDS = 5.0
# Seconds for which one project's exchange may keep the next one's waiting.
_HEAD_START = 0.2
# Seconds for which a command that can do without an exchange waits for one that is under way.
_LOCK_TIMEOUT = 2.0
_CONFLICTS_SHOWN_FOR = timedelta(days=3)
_MOST_NOTES = 20
# The home answers once it has built its index anew.
_PURGE_SECONDS = 1500.0
log = logging.getLogger(__name__)


class _Progress(Struct):
    sent: str = ""
    received: str = ""
    # Any cursor of this store's, to tell when it has been rebuilt.
    mark: str = ""
    # Until all has been offered once, the home may lack anything.
    is_whole: bool = True
    # The home may have lost part of the board that came from it.
    offers_board: bool = False
    may_write: bool = False
    used: datetime = datetime.fromtimestamp(0, UTC)
    conflicts: dict[str, tuple[datetime, str]] = {}
    failures: dict[str, str] = {}
    # The ids of the purges that the home has had.
    told: list[str] = []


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
    # Events, claims and memories that have not gone to the home yet.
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
        self.last_news: datetime | None = None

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
                self.last_news = now()

    def record_failure(self, problem: str, began: float) -> None:
        with self._lock:
            self.problem = problem
            self._back_off = min(max(1, 2 * self._back_off), _MAX_BACK_OFF)
            self._due = began + self._back_off  # The time spent waiting for an answer counts as backing off.


class Relay:
    """Decides when each shared project is exchanged with its upstream server, and reports how that goes."""

    def __init__(self, store: Store, homes: Homes, folder: Path) -> None:
        self._store, self._upstreams, self._folder = store, homes, folder
        self._own = store.seen_by(Sight(LOCAL_USER))
        # Held to change the two fields below. No other lock is taken under it.
        self._lock = threading.Lock()
        self._states: dict[str, _SyncState] = {}
        self._pause_count = 0

    def shared(self) -> list[Sharing]:
        """Return the projects that have an upstream server."""
        return [sharing for sharing in self._store.unrestricted.cards(Sharing) if sharing.home]

    def has_exchanged(self, project: str) -> bool:
        """Return whether the project has been up for an exchange since the server started. It costs no query."""
        return project in self._states

    def heard(self, project: str) -> None:
        """Record that an agent is at work on the project, so that it is exchanged more often."""
        if state := self._states.get(project):
            state.record_activity()

    def hurry(self, project: str) -> None:
        """Make the project's next exchange due at once."""
        self._state(project).make_due()

    def has_news(self, project: str, since: datetime) -> bool:
        """Return whether events or cards have come from upstream after that time."""
        state = self._states.get(project)
        return state is not None and state.last_news is not None and state.last_news > since

    def is_syncing(self) -> bool:
        """Return whether any sync thread still runs."""
        with self._lock:
            states = list(self._states.values())
        return any(state.has_live_thread() for state in states)

    def work(self, is_stopping: Callable[[], bool] = lambda: False) -> bool:
        """Start the exchanges that are due, and return whether one has more to do. One thread calls this.

        Each exchange has a sync thread, and one that hangs is left behind.
        """
        if self._upstreams.team is None or self._pause_count:
            return False
        head, deadline = self._store.unrestricted.head(), time.monotonic() + _SLICE_SECONDS
        started: dict[threading.Thread, _SyncState] = {}
        for sharing in self.shared():
            if not sharing.relayed:
                continue
            state = self._state(sharing.id)
            if state.is_exchanging():
                continue
            has_changed, state.head = head != state.head, head
            has_unsent = has_changed and not state.problem and self.waiting(sharing)
            if has_unsent or (state.is_due() and not is_stopping()):
                thread = threading.Thread(target=self._run_sync_thread, args=[sharing], name="relay", daemon=True)
                state.sync_thread, started[thread] = thread, state
                thread.start()
                thread.join(_HEAD_START)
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

    def waiting(self, sharing: Sharing) -> int:
        """Return how many events, claims and memories have not gone upstream yet."""
        return self._waiting(sharing, self._progress(sharing))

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

    def pass_on(self, sharing: Sharing, purge: Purge) -> str:
        """Have the upstream server carry out a purge that was made here. Return why it will not, or ""."""
        self.exchange(sharing, retry=True)
        if purge.for_project(sharing.id).id in self._progress(sharing).told:
            return ""
        return "You may only read the project there: ask an admin."

    def purge_project(self, sharing: Sharing, purge: Purge) -> Purged:
        """Purge a whole project upstream, then here. In that order, since afterwards nothing here names the server."""
        request = {"project": sharing.id, "parcel": Parcel(purges=[purge]), "purges": []}
        with self._state(sharing.id).exchanging():
            try:
                upstream = self._upstreams.at(sharing.home)
                reply = upstream.call("POST", "/v1/sync", request, SyncReply, timeout=_PURGE_SECONDS)
            except Unavailable as error:
                fix = "To purge only the copy here, run `afterword share --stop` first."
                raise Unavailable(
                    f"Nothing was purged here, since its home comes first, and {error}", fix=fix
                ) from error
            if not reply.purges:
                raise Unavailable(f"Nothing was purged here, since {sharing.home} did not confirm the purge.")
            return purges.take_from_home(self._store, sharing, reply.purges[-1])

    def status(self) -> list[SharedStatus]:
        """Return how each shared project stands."""
        found = []
        for sharing in self.shared():
            progress = self._progress(sharing)
            state = self._states.get(sharing.id) or _SyncState()
            project = self._store.unrestricted.project(sharing.id)
            found.append(
                SharedStatus(
                    project=project.name if project else sharing.name,
                    home=sharing.home,
                    user=sharing.user,
                    relayed=sharing.relayed,
                    may_write=progress.may_write or not progress.received,
                    waiting=self._waiting(sharing, progress),
                    last_exchange=state.last_exchange,
                    problem=state.problem,
                )
            )
        return found

    def problems(self) -> list[str]:
        """Return the warnings for `afterword status`: failed exchanges, recent conflicts and refusals."""
        shared = self.shared()
        found = [self._upstreams.problem] if self._upstreams.problem else []
        states = [self._states[sharing.id] for sharing in shared if sharing.id in self._states]
        for problem in dict.fromkeys(state.problem for state in states):
            if problem:
                found.append(f"{problem} Capture goes on, and nothing is lost.")
        for sharing in shared:
            progress = self._progress(sharing)
            recent = ((id, text) for id, (at, text) in progress.conflicts.items() if now() - at < _CONFLICTS_SHOWN_FOR)
            found += [f"Memory {id} of {sharing.name}: {text}" for id, text in recent]
            found += [
                f"In {sharing.name}, {id} was not exchanged: {why} `afterword sync` tries again."
                for id, why in list(progress.failures.items())[-_MOST_NOTES:]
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
        remote, replica, progress = (
            self._upstreams.at(sharing.home),
            Replica(self._store, sharing),
            self._progress(sharing),
        )
        if retry and progress.failures:
            offers_board = progress.offers_board or bool(progress.received)
            progress = _Progress(may_write=progress.may_write, conflicts=progress.conflicts, offers_board=offers_board)
        sent: Counter[str] = Counter()
        conflicts: dict[str, str] = {}
        while True:
            before = msgspec.json.encode(progress)
            news = replica.view.news(sharing.id, progress.sent)
            progress.mark = news.cursor
            parcel = replica.parcel(news, is_whole=progress.is_whole) if progress.may_write else Parcel()
            if progress.may_write and progress.is_whole and progress.offers_board:
                parcel.board = [card for card in news.cards if isinstance(card, LastingCard)]
            used = sorted(replica.view.used_since(sharing.id, progress.used).items(), key=lambda pair: pair[1])[:MOST]
            parcel.used = dict(used) if progress.may_write else {}
            untold = [each for each in purges.for_home(self._store, sharing.id) if each.id not in progress.told]
            parcel.purges = untold[:MOST_PURGES] if progress.may_write else []
            request = {"project": sharing.id, "cursor": progress.received, "parcel": parcel}
            request["purges"] = purges.known(self._store, sharing.id)
            timeout = _PURGE_SECONDS if parcel.purges else TIMEOUT
            reply = remote.call("POST", "/v1/sync", request, SyncReply, timeout=timeout)
            if reply.purges:
                return self._after_purges(sharing, reply.purges, deadline, retry)
            if parcel.purges and reply.may_write:
                progress.told += [each.id for each in parcel.purges]
            replica.take_answers(reply, parcel)
            if reply.place and not is_at(sharing, reply.place) and self._store.unrestricted.sharing(sharing.id):
                moved = adopt(self._store, self._store.unrestricted.project(sharing.id), reply.place, sharing)[0]
                if moved.id != sharing.id:
                    return self.exchange(moved, seconds=deadline - time.monotonic())
                sharing = moved
            if sharing.read_only == reply.may_write:
                note_read_only(self._store, sharing.id, read_only=not reply.may_write)
            is_taken = progress.may_write and reply.may_write
            if is_taken:
                sent.update(events=len(parcel.events), memories=sum(each.is_changed for each in parcel.memories))
                progress.sent, progress.is_whole = news.cursor, progress.is_whole and news.is_more
                progress.used = max([progress.used, *parcel.used.values()])
            if reply.is_anew and progress.received:  # The home was rebuilt, perhaps from a backup.
                progress.sent, progress.received, progress.is_whole, progress.told = "", "", True, []
                progress.offers_board = True
            progress.may_write = reply.may_write
            # The home hears of all that is here first. If it has gone back in time, it must not take this side along.
            if not (progress.is_whole and reply.may_write):
                replica.take_news(reply)
                progress.received = reply.cursor
            conflicts |= reply.conflicts
            _note(progress, reply, replica)
            if msgspec.json.encode(progress) != before:
                write_atomically(self._path(sharing), msgspec.json.encode(progress), durable=False)
            has_purges = any(each.id not in progress.told for each in untold)
            is_more = reply.is_more or (reply.may_write and (has_purges or self._has_mail(sharing, replica, progress)))
            if not is_more or time.monotonic() > deadline:
                break
        received = {name: count for name, count in replica.taken.items() if count}
        return Exchanged(sharing.name, dict(+sent), received, progress.may_write, conflicts, progress.failures, is_more)

    def _after_purges(self, sharing: Sharing, missed: list[Purge], deadline: float, retry: bool) -> Exchanged:
        for purge in missed:
            if self._store.unrestricted.card(Purge, purge.id):
                raise Unavailable(f"{sharing.home} keeps sending the same purge.", fix="Upgrade both servers.")
            purges.take_from_home(self._store, sharing, purge)
            log.info("A %s was purged, as on %s", purge.what, sharing.home)
        if self._store.unrestricted.sharing(sharing.id) is None:
            return Exchanged(sharing.name, {}, {"purges": len(missed)}, True, {}, {})
        done = self._exchange(sharing, deadline, retry)
        done.received["purges"] = done.received.get("purges", 0) + len(missed)
        return done

    def _has_mail(self, sharing: Sharing, replica: Replica, progress: _Progress) -> bool:
        """What has only come from the home is passed over here, without a request."""
        news = replica.view.news(sharing.id, progress.sent)
        if news.is_more or progress.is_whole or replica.parcel(news, is_whole=False):
            return True
        if news.cursor != progress.sent:
            progress.sent = news.cursor
            write_atomically(self._path(sharing), msgspec.json.encode(progress), durable=False)
        return False

    def _waiting(self, sharing: Sharing, progress: _Progress) -> int:
        is_read_only = progress.received and not progress.may_write
        return 0 if is_read_only else self._own.count_news(sharing.id, progress.sent)

    def _progress(self, sharing: Sharing) -> _Progress:
        with suppress(OSError, ValueError, RecursionError):
            progress = msgspec.json.decode(self._path(sharing).read_bytes(), type=_Progress)
            if self._own.knows(progress.mark):
                return progress
        return _Progress()

    def _path(self, sharing: Sharing) -> Path:
        return self._folder / f"{digest(sharing.id, sharing.home, sharing.user)}.json"


def _describe_unforeseen(error: Exception) -> str:
    return f"An exchange failed with {type(error).__name__}. logs/server.log in the data dir says more."


def _note(progress: _Progress, reply: SyncReply, replica: Replica) -> None:
    for answer in reply.answers:
        progress.failures.pop(answer.memory.id, None)
    progress.failures |= reply.refusals | replica.failures
    noted = progress.conflicts | {id: (now(), text) for id, text in reply.conflicts.items()}
    progress.conflicts = dict(list(noted.items())[-_MOST_NOTES:])
