"""Finds a project's episodes as one user sees them, and keeps them in memory between calls."""

import threading
from collections import OrderedDict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from afterword.episodes.episode import Episode
from afterword.episodes.grouping import Grouping, SessionEntry
from afterword.episodes.saved_links import SavedLinks
from afterword.model.session import Session
from afterword.sessions.segments import SessionSegments, segments_of
from afterword.sessions.summary import Work
from afterword.sessions.turn_logs import TurnLogs, decode_segments
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.store.values import SessionVersion
from afterword.text.strings import digest

_MAX_CACHED_PROJECTS = 16
_SESSIONS_PER_READ = 500


@dataclass
class _Cached:
    """One user's episodes of one project, with the versions of the sessions that they were made from."""

    saved: SavedLinks
    lock: threading.Lock = field(default_factory=threading.Lock)
    # The store's stamp of the sessions, and those that were forgotten.
    stamp: tuple[object, set[str]] | None = None
    versions: set[SessionVersion] = field(default_factory=set)
    sessions: dict[str, SessionEntry] = field(default_factory=dict)
    grouping: Grouping = field(default_factory=lambda: Grouping({}))


class EpisodeIndex:
    """Groups the sessions that a store shows into episodes. An episode is so as private as its sessions."""

    def __init__(self, system: SystemStore, logs: TurnLogs, folder: Path) -> None:
        """`folder` is where the links between segments are kept for the next start."""
        self._system = system
        self._folder = folder
        self.logs = logs
        self._cached: OrderedDict[tuple[str, str, str | None, str], _Cached] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, store: ScopedStore, project: str, at: datetime) -> Grouping:
        """Return the project's episodes, without the sessions that are forgotten."""
        cached = self._cached_for(store, project)
        with cached.lock:
            forgotten = store.forgotten_sessions(project, at)
            stamp = store.sessions_stamp(project), forgotten
            if stamp == cached.stamp:
                return cached.grouping
            versions = {each for each in store.session_versions(project) if each.id not in forgotten}
            if versions != cached.versions:
                sessions = {each.id: cached.sessions[each.id] for each in versions & cached.versions}
                sessions |= self._read(store, project, list(versions - cached.versions))
                cached.grouping = Grouping(sessions, cached.grouping.links or cached.saved.load())
                cached.saved.update(cached.grouping.links)
                cached.sessions, cached.versions = sessions, versions
            cached.stamp = stamp
            return cached.grouping

    def last_grouped(self, store: ScopedStore, project: str) -> tuple[Grouping, Container[SessionVersion]]:
        """Return what `of` last returned, which may be out of date, and the versions of its sessions."""
        cached = self._cached_for(store, project)
        with cached.lock:
            return cached.grouping, cached.versions

    def events_to_derive(self, store: ScopedStore, project: str) -> int:
        """Return how many events are in the sessions that `of` would first have to derive, as after an import."""
        _, known = self.last_grouped(store, project)
        events = {each.id: each.events for each in store.session_versions(project) if each not in known}
        ids = list(events)
        batches = (ids[start : start + _SESSIONS_PER_READ] for start in range(0, len(ids), _SESSIONS_PER_READ))
        return sum(events.values()) - sum(events[id] for batch in batches for id in store.segments(project, batch))

    def works(self, store: ScopedStore, project: str, episode: Episode, limit: int) -> list[tuple[Session, Work]]:
        """Return the episode's first session and its latest ones, at most `limit` in all, each with its turns in it."""
        latest = sorted(episode.segments, key=lambda segment: segment.last_active, reverse=True)
        ids = list(dict.fromkeys(segment.session for segment in [episode.segments[0], *latest]))[:limit]
        turns = {id for segment in episode.segments for id in segment.turns}
        works = []
        for session in filter(None, (store.session(project, id) for id in ids)):
            log = self.logs.of(session)
            if own := [turn for turn in log.turns if turn.id in turns]:
                works.append((session, Work(log, own)))
        return works

    def _cached_for(self, store: ScopedStore, project: str) -> _Cached:
        generation, user, role = self._system.generation(), store.visibility.user, store.visibility.only_role
        key = (generation, project, user, role)
        with self._lock:
            if (cached := self._cached.get(key)) is None:
                path = self._folder / digest(project, repr(user), repr(role))
                cached = self._cached[key] = _Cached(SavedLinks(path, generation))
            self._cached.move_to_end(key)
            if len(self._cached) > _MAX_CACHED_PROJECTS:
                self._cached.popitem(last=False)
        return cached

    def _read(self, store: ScopedStore, project: str, versions: list[SessionVersion]) -> dict[str, SessionEntry]:
        """Return the sessions' segments: as stored if those are up to date, or else derived now."""
        entries = {}
        for start in range(0, len(versions), _SESSIONS_PER_READ):
            batch = versions[start : start + _SESSIONS_PER_READ]
            stored = store.segments(project, [each.id for each in batch])
            for each in batch:
                content = (
                    decode_segments(stored[each.id]) if each.id in stored else self._derive(store, project, each.id)
                )
                stamp = int(digest(each.id, str(each.events), each.continues, length=15), 16)
                entries[each.id] = SessionEntry(content, each.continues, stamp)
        return entries

    def _derive(self, store: ScopedStore, project: str, id: str) -> SessionSegments:
        session = store.session(project, id)
        return segments_of(session, self.logs.of(session)) if session else SessionSegments()
