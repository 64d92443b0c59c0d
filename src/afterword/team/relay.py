"""Keeps shared projects in step with their homes, in the background. No hook ever waits for a home.

The outbox is the store itself: all that has come since a cursor. The cursors are derived, since an exchange that is
made again adds nothing.
"""

import logging
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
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
_BUSY_FOR = 600.0
_LONGEST_BACK_OFF = 10.0
_SLICE_SECONDS = 5.0
# Seconds for which one project's exchange may keep the next one's waiting, and a command that can do without its own.
_HEAD_START, _TURN_PATIENCE = 0.2, 2.0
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


@dataclass
class _Link:
    turn: threading.Lock = field(default_factory=threading.Lock)
    errand: threading.Thread | None = None
    # The store's, when it was last looked at for mail.
    head: object = None
    due: float = 0.0
    busy_until: float = 0.0
    back_off: float = 0.0
    problem: str = ""
    last_exchange: datetime | None = None
    last_news: datetime | None = None


class Relay:
    def __init__(self, store: Store, homes: Homes, folder: Path) -> None:
        self._store, self._homes, self._folder = store, homes, folder
        self._own = store.seen_by(Sight(LOCAL_USER))
        self._links: dict[str, _Link] = defaultdict(_Link)
        # One item for each command that has paused it. Unlike a count, a list needs no lock.
        self._pauses: list[None] = []

    def shared(self) -> list[Sharing]:
        return [sharing for sharing in self._store.unrestricted.cards(Sharing) if sharing.home]

    def has_exchanged(self, project: str) -> bool:
        """Since the server started. It costs no query."""
        return project in self._links

    def heard(self, project: str) -> None:
        """An agent is at work on the project."""
        if link := self._links.get(project):
            link.due = 0 if link.busy_until < time.monotonic() else link.due
            link.busy_until = time.monotonic() + _BUSY_FOR

    def hurry(self, project: str) -> None:
        self._links[project].due = 0

    def has_news(self, project: str, since: datetime) -> bool:
        return bool((link := self._links.get(project)) and link.last_news and link.last_news > since)

    def work(self, is_stopping: Callable[[], bool] = lambda: False) -> bool:
        """Each exchange has a thread, and one that hangs is left behind."""
        if self._homes.team is None or self._pauses:
            return False
        head, deadline = self._store.unrestricted.head(), time.monotonic() + _SLICE_SECONDS
        started: dict[threading.Thread, _Link] = {}
        for sharing in (each for each in self.shared() if each.relayed):
            link = self._links[sharing.id]
            if link.turn.locked() or (link.errand and link.errand.is_alive()):
                continue
            has_changed, link.head = head != link.head, head
            has_mail = has_changed and not link.problem and self.waiting(sharing)
            if has_mail or (time.monotonic() >= link.due and not is_stopping()):
                link.errand = threading.Thread(target=self._run_errand, args=[sharing], name="relay", daemon=True)
                link.errand.start()
                link.errand.join(_HEAD_START)
                started[link.errand] = link
        for errand in started:
            errand.join(max(0, deadline - time.monotonic()))
        return any(
            not (errand.is_alive() or link.problem) and link.due <= time.monotonic() for errand, link in started.items()
        )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a command that is to report all that moved."""
        self._pauses.append(None)
        try:
            yield
        finally:
            self._pauses.pop()

    def waiting(self, sharing: Sharing) -> int:
        return self._waiting(sharing, self._progress(sharing))

    def _run_errand(self, sharing: Sharing) -> None:
        with suppress(Exception):  # The link has it as its problem.
            self.exchange(sharing, seconds=_SLICE_SECONDS)

    def exchange(self, sharing: Sharing, *, seconds: float = math.inf, retry: bool = False) -> Exchanged:
        """In both directions, until nothing is left or the time is up. `retry`: what was refused is offered again."""
        link = self._links[sharing.id]
        with _turn_at(link, -1 if seconds == math.inf else _TURN_PATIENCE):
            began = time.monotonic()
            try:
                done = self._exchange(sharing, began + seconds, retry)
            except Exception as error:
                is_foreseen = isinstance(error, AfterwordError)
                problem = clean(str(error)) if is_foreseen else _unforeseen(error)
                if problem != link.problem:
                    log.warning("%s is not being exchanged: %s", sharing.name, problem, exc_info=not is_foreseen)
                link.problem, link.back_off = problem, min(max(1, 2 * link.back_off), _LONGEST_BACK_OFF)
                link.due = began + link.back_off  # To have waited for an answer is to have backed off.
                raise
            pause = 0 if done.is_more else BUSY_PAUSE if time.monotonic() < link.busy_until else IDLE_PAUSE
            link.problem, link.back_off, link.due, link.last_exchange = "", 0, time.monotonic() + pause, now()
            if done.received.get("events") or done.received.get("cards"):
                link.last_news = now()
            return done

    def pass_on(self, sharing: Sharing, purge: Purge) -> str:
        """Has the home carry out a purge that was made here. Says why, if it will not."""
        self.exchange(sharing, retry=True)
        if purge.for_project(sharing.id).id in self._progress(sharing).told:
            return ""
        return "You may only read the project there: ask an admin."

    def purge_project(self, sharing: Sharing, purge: Purge) -> Purged:
        """At its home first, since afterwards nothing here says where that is."""
        request = {"project": sharing.id, "parcel": Parcel(purges=[purge]), "purges": []}
        with _turn_at(self._links[sharing.id], -1):
            try:
                home = self._homes.at(sharing.home)
                reply = home.call("POST", "/v1/sync", request, SyncReply, timeout=_PURGE_SECONDS)
            except Unavailable as error:
                fix = "To purge only the copy here, run `afterword share --stop` first."
                raise Unavailable(
                    f"Nothing was purged here, since its home comes first, and {error}", fix=fix
                ) from error
            if not reply.purges:
                raise Unavailable(f"Nothing was purged here, since {sharing.home} did not confirm the purge.")
            return purges.take_from_home(self._store, sharing, reply.purges[-1])

    def status(self) -> list[SharedStatus]:
        found = []
        for sharing in self.shared():
            progress, link = self._progress(sharing), self._links.get(sharing.id) or _Link()
            found.append(
                SharedStatus(
                    project=project.name if (project := self._store.unrestricted.project(sharing.id)) else sharing.name,
                    home=sharing.home,
                    user=sharing.user,
                    relayed=sharing.relayed,
                    may_write=progress.may_write or not progress.received,
                    waiting=self._waiting(sharing, progress),
                    last_exchange=link.last_exchange,
                    problem=link.problem,
                )
            )
        return found

    def problems(self) -> list[str]:
        found = list(filter(None, [self._homes.problem]))
        for problem in dict.fromkeys(link.problem for each in self.shared() if (link := self._links.get(each.id))):
            found += [f"{problem} Capture goes on, and nothing is lost."] if problem else []
        for sharing in self.shared():
            progress = self._progress(sharing)
            recent = ((id, text) for id, (at, text) in progress.conflicts.items() if now() - at < _CONFLICTS_SHOWN_FOR)
            found += [f"Memory {id} of {sharing.name}: {text}" for id, text in recent]
            found += [
                f"In {sharing.name}, {id} was not exchanged: {why} `afterword sync` tries again."
                for id, why in list(progress.failures.items())[-_MOST_NOTES:]
            ]
        return found

    def _exchange(self, sharing: Sharing, deadline: float, retry: bool) -> Exchanged:
        remote, replica, progress = self._homes.at(sharing.home), Replica(self._store, sharing), self._progress(sharing)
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


@contextmanager
def _turn_at(link: _Link, patience: float) -> Iterator[None]:
    if not link.turn.acquire(timeout=patience):
        raise Unavailable("An earlier exchange is still waiting for the project's home.")
    try:
        yield
    finally:
        link.turn.release()


def _unforeseen(error: Exception) -> str:
    return f"An exchange failed with {type(error).__name__}. logs/server.log in the data dir says more."


def _note(progress: _Progress, reply: SyncReply, replica: Replica) -> None:
    for answer in reply.answers:
        progress.failures.pop(answer.memory.id, None)
    progress.failures |= reply.refusals | replica.failures
    noted = progress.conflicts | {id: (now(), text) for id, text in reply.conflicts.items()}
    progress.conflicts = dict(list(noted.items())[-_MOST_NOTES:])
