"""An episode: the segments on one subject, across sessions and agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from afterword.model.episode_status import EpisodeStatus
from afterword.model.memory import Memory
from afterword.sessions.command_log import Failure, Pass
from afterword.sessions.segments import Segment
from afterword.sessions.targets import Target
from afterword.sessions.turn_log import Mark

# A worktree and a branch. What passes in one says nothing about another.
Place = tuple[str, str]
# With more calls than this, answering a question was a piece of work.
_MAX_CALLS_OF_A_LOOKUP = 20
# With more than this, a question about an episode has moved it on.
_MAX_CALLS_OF_A_QUESTION = 8


@dataclass(frozen=True)
class Runs:
    """The commands that last passed and failed in a project's sessions, by where they ran."""

    passes: Mapping[Place, Sequence[Pass]]
    failures: Mapping[Place, Sequence[Failure]]

    def failures_beside(self, segment: Segment) -> Sequence[Failure]:
        """Return the failures in the segment's place."""
        return self.failures.get((segment.worktree, segment.branch), ())

    def have_outdated(self, failure: Failure, segment: Segment) -> bool:
        """Return whether a segment's failing command has run again in the same place."""
        place = segment.worktree, segment.branch
        if self._last_failed.get((place, tuple(failure.targets)), failure.time) > failure.time:
            return True
        programs = {target.program for target in failure.targets}
        passed = [each for program in programs for each in self._last_passed.get((place, program), {}).items()]
        return failure.is_settled_by([target for target, time in passed if time > failure.time])

    # These two spare each failure a comparison with every run in the project.
    @cached_property
    def _last_failed(self) -> dict[tuple[Place, tuple[Target, ...]], datetime]:
        """When each command last failed, by its place and its targets."""
        last: dict[tuple[Place, tuple[Target, ...]], datetime] = {}
        for place, failures in self.failures.items():
            for failure in failures:
                key = place, tuple(failure.targets)
                last[key] = max(failure.time, last.get(key, failure.time))
        return last

    @cached_property
    def _last_passed(self) -> dict[tuple[Place, tuple[str, ...]], dict[Target, datetime]]:
        """When each target last passed, by its place and its program."""
        last: dict[tuple[Place, tuple[str, ...]], dict[Target, datetime]] = {}
        for place, passes in self.passes.items():
            for each in passes:
                times = last.setdefault((place, each.target.program), {})
                times[each.target] = max(each.time, times.get(each.target, each.time))
        return last


@dataclass(frozen=True)
class Episode:
    """One piece of work. Its id is its first turn's, and any other turn's id names it too."""

    # In the order in which they began.
    segments: Sequence[Segment]
    # As `latest_of` gives it.
    latest: Segment
    # Oldest first.
    marks: Sequence[Mark]
    runs: Runs

    @property
    def id(self) -> str:
        return self.segments[0].turns[0]

    @property
    def started(self) -> datetime:
        return self.segments[0].started

    @property
    def last_active(self) -> datetime:
        return self.latest.last_active

    @property
    def sessions(self) -> list[str]:
        return list(dict.fromkeys(segment.session for segment in self.segments))

    @property
    def given_title(self) -> str:
        """The title that a person gave it, or an empty string."""
        return next((mark.title for mark in reversed(self.marks) if mark.title), "")

    def was_renamed_since(self, page: Memory) -> bool:
        """Return whether a person gave it a title after the page's words last changed."""
        changed = page.last_edit.at if page.last_edit else page.created
        return any(mark.title and mark.time > changed for mark in self.marks)

    @property
    def title(self) -> str:
        return self.given_title or next((each.title for each in self.segments if each.title), "Untitled work")

    @cached_property
    def failing(self) -> list[Failure]:
        """The commands that failed in it, and that no session has run since in the same place."""
        return [
            failure
            for segment in self.segments
            for failure in segment.failing
            if not self.runs.have_outdated(failure, segment) and not self.runs.have_outdated(failure, self.latest)
        ]

    @cached_property
    def given_status(self) -> EpisodeStatus | None:
        """The status that a person gave it. That holds until a later turn changes or commits something."""
        mark = next((mark for mark in reversed(self.marks) if mark.status), None)
        if mark is None or any(each.last_work and each.last_work > mark.time for each in self.segments):
            return None
        return EpisodeStatus(mark.status)

    @cached_property
    def status(self) -> EpisodeStatus:
        is_open = self.latest.has_work_left or bool(self.failing)
        return self.given_status or (EpisodeStatus.OPEN if is_open else EpisodeStatus.DONE)

    @property
    def is_open(self) -> bool:
        return self.status is EpisodeStatus.OPEN

    @property
    def is_slight(self) -> bool:
        """Whether it only answered a question, or is a prompt that nothing has followed yet."""
        if any(each.last_work for each in self.segments) or self.given_status is EpisodeStatus.OPEN:
            return False
        if self.is_open:
            return self.latest.is_cut_off and not any(each.calls or len(each.turns) > 1 for each in self.segments)
        return sum(each.calls for each in self.segments) <= _MAX_CALLS_OF_A_LOOKUP


def latest_of(segments: Sequence[Segment]) -> Segment:
    """Return the segment that was last active, unless that only asked about the work."""
    if len(segments) == 1:
        return segments[0]
    return max(segments, key=lambda each: (has_substance(each), each.last_active))


def has_substance(segment: Segment) -> bool:
    """Return whether a segment did something, or went on for more than a question."""
    if segment.last_work or segment.failing or (segment.calls and segment.is_cut_off):
        return True
    return segment.has_acted or segment.calls > _MAX_CALLS_OF_A_QUESTION or len(segment.turns) > 2
