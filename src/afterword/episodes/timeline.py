"""Goes through the episodes of several projects by when they were worked on, reading no more than is asked for."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, takewhile
from typing import NamedTuple

from afterword.episodes.episode import Episode
from afterword.episodes.handoffs import Handoffs
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.project import Project
from afterword.sessions.segments import Segment
from afterword.store.protocol import ScopedStore

EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Position(NamedTuple):
    """A place in the timeline, which runs from the greatest to the least."""

    time: datetime
    episode: str

    @property
    def cursor(self) -> str:
        return f"{self.time.isoformat()} {self.episode}"

    @classmethod
    def parse(cls, cursor: str) -> "Position":
        """Return the position that has this cursor. Raise Invalid if there is none."""
        time, _, episode = cursor.partition(" ")
        try:
            return cls(datetime.fromisoformat(time).astimezone(UTC), episode)
        except (ValueError, OverflowError) as error:
            raise Invalid("`after` is no cursor.", fix="Give the `next` of the page before.") from error


class Entry(NamedTuple):
    """An episode, at the last time within the period at which it is known to have been worked on."""

    time: datetime
    project: Project
    episode: Episode

    @property
    def position(self) -> Position:
        return Position(self.time, self.episode.id)


@dataclass(frozen=True)
class Timeline:
    """The episodes that were worked on in a period, as the store shows them."""

    store: ScopedStore
    handoffs: Handoffs
    since: datetime = EARLIEST
    until: datetime = LATEST
    # If given, only the episodes that it worked on.
    session: str = ""

    def entries(self, projects: Iterable[Project], after: Position | None = None) -> Iterator[Entry]:
        """Yield the entries that follow `after`, the latest first."""
        each_projects = [self._of_project(project, after or Position(LATEST, "")) for project in projects]
        merged = heapq.merge(*each_projects, key=lambda pair: pair[0], reverse=True)
        return (entry for _, entry in merged if entry)

    def _of_project(self, project: Project, after: Position) -> Iterator[tuple[Position, Entry | None]]:
        """Yield a position that none of the project's entries comes before, and then the entries.

        So a merge has the project's episodes grouped only once it has come to the project's last work.
        """
        latest = self.store.sessions(project.id, limit=1)
        if not latest or latest[0].last_active < self.since:
            return
        end = min(latest[0].last_active, self.until)
        yield Position(end, chr(0x10FFFF)), None
        grouping = self.handoffs.episodes(self.store, project.id, now())
        episodes = grouping.of_session(self.session) if self.session else grouping.episodes
        first_within = bisect_left(episodes, True, key=lambda each: each.last_active <= end)
        first_wanted = bisect_left(episodes, True, lo=first_within, key=lambda each: each.last_active <= after.time)

        resumed = (self._earlier_entry(project, each, end) for each in episodes[:first_within])
        earlier = sorted(filter(None, resumed), key=lambda entry: entry.time, reverse=True)
        within = (Entry(episodes[at].last_active, project, episodes[at]) for at in range(first_wanted, len(episodes)))
        by_time = heapq.merge(earlier, within, key=lambda entry: entry.time, reverse=True)
        in_period = takewhile(lambda entry: entry.time >= self.since, by_time)
        for _, tied in groupby(in_period, key=lambda entry: entry.time):
            for entry in sorted(tied, key=lambda entry: entry.episode.id, reverse=True):
                if entry.position < after:
                    yield entry.position, entry

    def _earlier_entry(self, project: Project, episode: Episode, end: datetime) -> Entry | None:
        """Return the entry of an episode that went on after `end`, or None if nobody worked on it in the period."""
        times = [time for segment in episode.segments if (time := self._time_of(project, segment, end))]
        return Entry(max(times), project, episode) if times else None

    def _time_of(self, project: Project, segment: Segment, end: datetime) -> datetime | None:
        """Return a time in the period at which the segment was active. One that spans it may have lain idle then."""
        if segment.started > end or segment.last_active < self.since:
            return None
        if segment.last_active <= end:
            return segment.last_active
        return self.store.last_event_time(project.id, segment.session, max(self.since, segment.started), end)
