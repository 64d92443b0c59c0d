"""Groups a project's segments into episodes. The result depends on the segments alone, not on when they came."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from afterword.episodes.episode import Episode, Place, Runs, latest_of
from afterword.episodes.linking import find_predecessor, is_unfinished
from afterword.model.episode_status import EpisodeStatus
from afterword.sessions.command_log import Failure, Pass
from afterword.sessions.segments import Segment, SessionSegments
from afterword.sessions.turn_log import Mark

# A segment is compared with this many of the latest, and this many more that left work open among the last so many.
_MAX_RECENT, _MAX_UNFINISHED, _MAX_LOOKED_THROUGH = 30, 100, 500


class SessionEntry(NamedTuple):
    """A session's segments, and the turn or the session whose handoff it took."""

    content: SessionSegments
    continues: str
    # It changes whenever either of those may have.
    stamp: int


class Link(NamedTuple):
    """The number of a segment's episode, with the stamp of the segment's session."""

    stamp: int
    episode: int


class _Placed(NamedTuple):
    """A segment, with its episode's number. An episode is numbered by the position of its first segment."""

    segment: Segment
    episode: int


class Grouping:
    """The episodes of a set of sessions."""

    def __init__(self, sessions: Mapping[str, SessionEntry], earlier: Sequence[Link] = ()) -> None:
        """Group the segments. An `earlier` grouping's links are kept up to the first session that has changed."""
        ordered = sorted(
            (
                (segment, "" if position else entry.continues, entry.stamp)
                for entry in sessions.values()
                for position, segment in enumerate(entry.content.segments)
            ),
            key=lambda each: (each[0].started, each[0].turns[0]),
        )
        self._placed: list[_Placed] = []
        for (segment, _, stamp), link in zip(ordered, earlier, strict=False):
            if stamp != link.stamp:
                break
            self._placed.append(_Placed(segment, link.episode))
        # One for each segment, in order.
        self.links = list(earlier[: len(self._placed)])
        self._marks: defaultdict[str, list[Mark]] = defaultdict(list)
        for mark in (mark for entry in sessions.values() for mark in entry.content.marks if mark.status):
            self._marks[mark.turn].append(mark)
        for segment, continues, stamp in ordered[len(self._placed) :]:
            episode = self._place(segment, continues)
            self._placed.append(_Placed(segment, episode))
            self.links.append(Link(stamp, episode))
        self.sessions = sessions.keys()
        # The last active first.
        self.episodes = _episodes(self._placed, sessions)

    def active_since(self, time: datetime) -> list[Episode]:
        """Return the episodes that were last active at or after a time, the last active first."""
        return self.episodes[: bisect(self.episodes, False, key=lambda each: each.last_active < time)]

    def holding(self, turn: str) -> Episode | None:
        """Return the episode that has the turn."""
        return next((each for each in self.episodes if any(turn in part.turns for part in each.segments)), None)

    def during(self, session: str, time: datetime) -> Episode | None:
        """Return the episode that a session was in at a time."""
        own = self._by_session.get(session, [])
        return next((episode for started, episode in reversed(own) if started <= time), own[0][1] if own else None)

    def of_session(self, session: str) -> list[Episode]:
        """Return the episodes that a session worked on, the last active first."""
        own = {episode.id: episode for _, episode in self._by_session.get(session, [])}
        return sorted(own.values(), key=lambda episode: episode.last_active, reverse=True)

    @cached_property
    def _by_session(self) -> dict[str, list[tuple[datetime, Episode]]]:
        """Each session's episodes, with the times at which it entered them, in order."""
        entered = [(segment, episode) for episode in self.episodes for segment in episode.segments]
        by_session: dict[str, list[tuple[datetime, Episode]]] = {}
        for segment, episode in sorted(entered, key=lambda pair: pair[0].started):
            by_session.setdefault(segment.session, []).append((segment.started, episode))
        return by_session

    def last_of(self, session: str) -> Episode | None:
        """Return the episode that a session was last in."""
        last = next((each.segment for each in reversed(self._placed) if each.segment.session == session), None)
        return self.holding(last.turns[0]) if last else None

    def _place(self, segment: Segment, continues: str) -> int:
        """Return the number of the episode that the segment belongs to."""
        recent = self._placed[-_MAX_RECENT:]
        candidates = [*recent, *islice(self._older_unfinished(recent), _MAX_UNFINISHED)]
        closed = {
            each.episode for each in candidates if self._marks and self._was_closed(each.segment, segment.started)
        }
        candidates = [each for each in candidates if each.episode not in closed]
        candidates.sort(key=lambda each: min(each.segment.last_active, segment.started), reverse=True)
        named = (each for each in reversed(self._placed) if _is_named(each.segment, continues))
        offered = next(named, None) if continues else None
        openers = [self._placed[number].segment for number in {each.episode for each in recent}]
        segments = [each.segment for each in candidates]
        found = find_predecessor(segment, segments, offered.segment if offered else None, openers)
        placed = (each for each in [*candidates, offered] if each and each.segment is found)
        return next((each.episode for each in placed), len(self._placed))

    def _was_closed(self, segment: Segment, at: datetime) -> bool:
        """Return whether a person had closed or dropped the segment's episode by then, and it has not gone on since."""
        marks = [mark for turn in segment.turns for mark in self._marks.get(turn, ()) if mark.time < at]
        last = max(marks, key=lambda mark: mark.time, default=None)
        if last is None or last.status == EpisodeStatus.OPEN:
            return False
        return not (segment.last_work and segment.last_work > last.time)

    def _older_unfinished(self, recent: Sequence[_Placed]) -> Iterator[_Placed]:
        """Yield the last segment of each earlier episode that was left open, the newest first."""
        seen = {each.episode for each in recent}
        for each in islice(reversed(self._placed), len(recent), _MAX_LOOKED_THROUGH):
            if each.episode not in seen and is_unfinished(each.segment):
                yield each
            seen.add(each.episode)


def _is_named(segment: Segment, turn_or_session: str) -> bool:
    return turn_or_session == segment.session or turn_or_session in segment.turns


def _episodes(placed: Sequence[_Placed], sessions: Mapping[str, SessionEntry]) -> list[Episode]:
    """Return the episodes, the last active first, each with what people did to it."""
    segments: defaultdict[int, list[Segment]] = defaultdict(list)
    for each in placed:
        segments[each.episode].append(each.segment)
    marks: defaultdict[int, list[Mark]] = defaultdict(list)
    marked = [(session, mark) for session, entry in sessions.items() for mark in entry.content.marks]
    in_marked = {session: list[_Placed]() for session, _ in marked}
    for each in placed:
        if each.segment.session in in_marked:
            in_marked[each.segment.session].append(each)
    for session, mark in marked:
        if holder := next((each for each in in_marked[session] if mark.turn in each.segment.turns), None):
            marks[holder.episode].append(mark)
    runs = _runs(sessions)
    for own_marks in marks.values():
        own_marks.sort(key=lambda mark: mark.time)
    episodes = [Episode(own, latest_of(own), marks.get(number, ()), runs) for number, own in segments.items()]
    return sorted(episodes, key=attrgetter("latest.last_active"), reverse=True)


def _runs(sessions: Mapping[str, SessionEntry]) -> Runs:
    passes: defaultdict[Place, list[Pass]] = defaultdict(list)
    failures: defaultdict[Place, list[Failure]] = defaultdict(list)
    for entry in sessions.values():
        for segment in entry.content.segments:
            failures[segment.worktree, segment.branch] += segment.failing
        for last in entry.content.segments[-1:]:
            passes[last.worktree, last.branch] += entry.content.passes
    return Runs(passes, failures)
