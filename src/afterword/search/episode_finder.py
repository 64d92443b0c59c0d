"""Names the episodes of one search's results, without going through all of a project's sessions each time."""

from datetime import datetime
from functools import cache, partial

from afterword.episodes.index import EpisodeIndex
from afterword.model.event import Event
from afterword.search.query import EpisodeName
from afterword.store.protocol import ScopedStore
from afterword.store.values import SessionVersion

# With more waiting, results go without their episodes until the server has caught up.
MAX_EVENTS_TO_DERIVE = 10_000


class EpisodeFinder:
    """Uses the episodes as they were last grouped, unless one of a result's episode's sessions has changed since."""

    def __init__(self, index: EpisodeIndex, store: ScopedStore, at: datetime) -> None:
        self._store = store
        self._last_grouped = cache(partial(index.last_grouped, store))
        self._grouped_now = cache(partial(index.of, store, at=at))
        self._events_to_derive = cache(partial(index.events_to_derive, store))
        self._version = cache(self._read_version)
        self._forgotten = cache(partial(store.forgotten_sessions, at=at))

    def find(self, event: Event) -> EpisodeName | None:
        """Return the event's episode, or None if the caller has none that holds it."""
        grouping, versions = self._last_grouped(event.project)
        episode = grouping.during(event.session, event.order)
        if episode is None or any(self._version(event.project, id) not in versions for id in episode.sessions):
            if self._events_to_derive(event.project) > MAX_EVENTS_TO_DERIVE:
                return None
            episode = self._grouped_now(event.project).during(event.session, event.order)
        return EpisodeName(episode.id, episode.title) if episode else None

    def _read_version(self, project: str, id: str) -> SessionVersion | None:
        session = None if id in self._forgotten(project) else self._store.session(project, id)
        return SessionVersion(id, session.events, session.continues_turn or session.continues) if session else None
