"""Keeps the pages of episodes up to date in the background, and looks only at the episodes that have changed."""

import logging
import threading
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from afterword.episodes.episode import Episode
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.page_writer import PageWriter
from afterword.episodes.related import related_episodes
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.model.memory import Memory
from afterword.projects.identity import alias_values
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import SystemStore
from afterword.store.values import SessionTotals
from afterword.support.files import write_atomically
from afterword.support.foreground import FOREGROUND
from afterword.text.strings import digest

# An episode that stands in mid-turn has its page written after a pause this long.
MID_TURN_PAUSE = timedelta(minutes=1)
_SLICE_SECONDS = 2.0
# With more, as after an import, grouping would derive them a second time.
_MAX_UNDERIVED_EVENTS = 2000
log = logging.getLogger(__name__)


class _Progress(Struct):
    """What one user's pages in one project were made from. Without it they are made again, and come out the same."""

    build: str
    # Of the totals of the sessions. It is empty while a page is still to be written.
    stamp: str = ""
    last_memory: int = 0
    # By episode id.
    fingerprints: dict[str, str] = {}


class _Update(NamedTuple):
    """What one user's pages in one project were last updated for, and when another falls due even so."""

    generation: str
    totals: SessionTotals
    due: datetime | None


class EpisodePages:
    """The job that gives each episode worth keeping its page. It keeps its progress in `folder`."""

    def __init__(self, system: SystemStore, index: EpisodeIndex, folder: Path) -> None:
        self._system, self._index, self._folder = system, index, folder
        self._lock = threading.Lock()
        # The store's head when nothing was left to do.
        self._finished_at: object = None
        # By project and user.
        self._last_updates: dict[tuple[str, str], _Update] = {}
        # The versions of pages that it wrote itself, and need not look at again.
        self._written: set[tuple[str, int]] = set()
        self._next_round_at = 0.0
        self.has_more = False

    def work(self, *, at_once: bool = False) -> bool:
        """Write the pages that are due for one time slice, or with `at_once` all. Return whether more are due."""
        if not at_once and time.monotonic() < self._next_round_at:
            return False
        with self._lock:
            head = self._system.unrestricted.head()
            if head == self._finished_at and not at_once:
                return False
            started = time.thread_time()
            deadline = float("inf") if at_once else time.monotonic() + _SLICE_SECONDS
            is_finished = self._update_all(deadline, at_once=at_once)
            self._finished_at = head if is_finished else None
            self.has_more = not is_finished and time.monotonic() >= deadline
            # A round costs more the more sessions there are, and must leave most of the time to hooks.
            rest = 0 if self.has_more else min(20 * (time.thread_time() - started) - 1, 10)
            self._next_round_at = time.monotonic() + rest
            return self.has_more

    def work_after_import(self, projects: Container[str] | None = None) -> bool:
        """Write the pages of these projects, or of all, for one time slice. Return whether more are due.

        Unlike `work`, it takes no rest between rounds.
        """
        with self._lock:
            deadline = time.monotonic() + _SLICE_SECONDS
            self._update_all(deadline, at_once=False, projects=projects)
            return time.monotonic() >= deadline

    def write(self, project: str, owner: str, turn: str) -> None:
        """Write the page of the episode that has this turn now, however slight the episode."""
        writer = PageWriter(self._system, self._index, project, owner)
        grouping = self._index.of(writer.store, project, now())
        if episode := grouping.holding(turn):
            related = related_episodes(each for each in grouping.episodes if not each.is_slight).get(episode.id, [])
            with self._lock:
                retry_on_conflict(lambda: writer.update(episode, related, may_create=True))

    def _update_all(self, deadline: float, *, at_once: bool, projects: Container[str] | None = None) -> bool:
        """Update the pages in each project whose totals have changed. Return whether none is left to write."""
        generation = self._system.generation()
        is_finished = True
        for totals in self._system.session_totals():
            if projects is not None and totals.project not in projects:
                continue
            key = totals.project, totals.owner
            last = self._last_updates.get(key)
            if last and (last.generation, last.totals) == (generation, totals):
                if last.due is None:
                    continue
                if now() < last.due and not at_once:
                    is_finished = False
                    continue
            can_start = at_once or (totals.underived_events <= _MAX_UNDERIVED_EVENTS and time.monotonic() < deadline)
            if can_start and not self._system.is_locked(totals.project):
                due = self._update(totals, deadline, at_once=at_once)
                self._last_updates[key] = _Update(generation, totals, due)
                is_finished = is_finished and due is None
            else:
                is_finished = False
        return is_finished

    def _update(self, totals: SessionTotals, deadline: float, *, at_once: bool) -> datetime | None:
        """Update one user's pages in one project. Return when the next is due, or None if none is left to write."""
        writer = PageWriter(self._system, self._index, totals.project, totals.owner)
        path = self._folder / f"{digest(totals.project, totals.owner)}.json"
        progress = self._load(path)
        saved = msgspec.json.encode(progress)
        remotes = " ".join(alias_values(writer.store, totals.project, "remote"))
        stamp = digest(str(totals.sessions), str(totals.consolidated_events), remotes)
        changed = self._changed_by_others(totals, progress.last_memory)
        progress.last_memory = totals.last_memory
        due = None
        if changed or stamp != progress.stamp:
            episodes = self._index.of(writer.store, totals.project, now()).episodes
            _mark_as_changed(progress, episodes, changed)
            self._retire_orphans(writer, progress, episodes)
            due = self._write_changed(writer, totals.project, progress, episodes, remotes, deadline, at_once)
            progress.stamp = "" if due else stamp
            self._written |= writer.written
        if (encoded := msgspec.json.encode(progress)) != saved:
            with suppress(OSError):
                write_atomically(path, encoded, durable=False)
        return due

    def _load(self, path: Path) -> _Progress:
        """Return the saved progress, or a fresh one if it is missing, damaged or from before a rebuild."""
        build = self._system.build()
        with suppress(OSError, ValueError):
            progress = msgspec.json.decode(path.read_bytes(), type=_Progress)
            if progress.build == build:
                return progress
        return _Progress(build)

    def _changed_by_others(self, totals: SessionTotals, after: int) -> list[Memory]:
        """Return the user's pages of sessions and episodes that anyone but this job has changed."""
        pages = [page for page in self._system.summaries_after(totals.project, after) if page.author == totals.owner]
        changed = [page for page in pages if not after or (page.id, page.version) not in self._written]
        self._written -= {(page.id, page.version) for page in pages}
        return changed

    def _retire_orphans(self, writer: PageWriter, progress: _Progress, episodes: Sequence[Episode]) -> None:
        """Deal with the ids that no episode has any more. One may have become a later turn of another episode."""
        if gone := progress.fingerprints.keys() - {each.id for each in episodes}:
            holders = {turn: each.id for each in episodes for segment in each.segments for turn in segment.turns}
            for turn in gone:
                del progress.fingerprints[turn]
                if turn in holders:
                    progress.fingerprints[holders[turn]] = ""
                else:
                    _attempt(turn, partial(writer.retire_orphans, turn))

    def _write_changed(
        self,
        writer: PageWriter,
        project: str,
        progress: _Progress,
        episodes: Sequence[Episode],
        remotes: str,
        deadline: float,
        at_once: bool,
    ) -> datetime | None:
        """Write the pages of the episodes that have changed, and are due. Return when the next is, if one is left."""
        events = {each.id: each.events for each in writer.store.session_versions(project)}
        going_on = {each.id for each in self._system.unconsolidated() if each.project == project}
        related = related_episodes(each for each in episodes if not each.is_slight)
        pause_ends = []
        # The oldest first, since a page links to those of earlier episodes.
        for episode in sorted(episodes, key=lambda each: each.started):
            earlier = related.get(episode.id, [])
            fingerprint = _fingerprint(episode, earlier, events, remotes)
            # The totals change again once a session that goes on has paused.
            if progress.fingerprints.get(episode.id) == fingerprint or not going_on.isdisjoint(episode.sessions):
                continue
            if time.monotonic() >= deadline:
                return now()
            if not (at_once or _has_paused(writer, project, episode)):
                pause_ends.append(episode.last_active + MID_TURN_PAUSE)
                continue
            FOREGROUND.give_way()
            if writer.is_captured_here(episode.latest.session):
                _attempt(episode.id, partial(writer.update, episode, earlier, may_create=not episode.is_slight))
            progress.fingerprints[episode.id] = fingerprint
        return min(pause_ends, default=None)


def _mark_as_changed(progress: _Progress, episodes: Sequence[Episode], pages: Iterable[Memory]) -> None:
    """Have the episodes written again whose own pages have changed, or whose sessions' pages a person has edited."""
    edited = set()
    for page in pages:
        if page.episode:
            progress.fingerprints[page.episode.id] = ""
        elif page.edited_by_hand:
            edited.add(page.session)
    progress.fingerprints |= {each.id: "" for each in episodes if edited and not edited.isdisjoint(each.sessions)}


def _fingerprint(episode: Episode, related: Sequence[Episode], events: Mapping[str, int], remotes: str) -> str:
    """Return a hash of all that the episode's page depends on, but for other pages."""
    segments = (f"{each.turns[0]} {len(each.turns)} {events.get(each.session)}" for each in episode.segments)
    return digest(*segments, episode.status, str(len(episode.failing)), *(each.id for each in related), remotes)


def _has_paused(writer: PageWriter, project: str, episode: Episode) -> bool:
    """Return whether the agent has ended its turn or its session, or has been quiet for a while."""
    if not episode.latest.is_cut_off or abs(now() - episode.last_active) >= MID_TURN_PAUSE:
        return True
    session = writer.store.session(project, episode.latest.session)
    return session is None or session.ended


def _attempt(episode: str, write: Callable[[], None]) -> None:
    """Write, and log any fault. One episode must not hold up the rest, and its next change tries again."""
    try:
        retry_on_conflict(write)
    except (Unavailable, MemoryError):
        raise
    except Invalid as error:
        log.warning("The page of episode %s was left as it is: %s", episode, error)
    except Exception:
        log.exception("No page could be written for episode %s", episode)
