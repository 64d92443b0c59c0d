"""Computes how a memory's strength and confidence fall while it is not used."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from afterword.model.memory import Memory, MemoryType, Source

# Two half-lives, and four.
STALE_BELOW, ARCHIVED_BELOW = 1 / 4, 1 / 16
_CONFIDENCE_HOLDS_ABOVE = 3 / 4
_MAX_PAUSE_DAYS = 7
_PROCEDURAL = (MemoryType.LESSON, MemoryType.WORKFLOW, MemoryType.PATTERN, MemoryType.PREFERENCE)


class Activity(Struct, frozen=True):
    """A memory's counters. They never touch its page."""

    # When it was last written, read or repeated.
    touched: datetime
    reads: int = 0
    repeats: int = 0
    # Its status is the server's doing, so use may undo it.
    has_faded: bool = False


class HalfLives(NamedTuple):
    """The half-life of each tier of memory, in days. 0 is for ever."""

    episodic: float
    semantic: float
    procedural: float

    def of(self, memory: Memory) -> float:
        """Return the half-life of the memory's tier."""
        return float(getattr(self, tier(memory.type)))


def tier(type: MemoryType) -> str:
    """Return the name of the field of `HalfLives` that applies to a type of memory."""
    if type in (MemoryType.SESSION, MemoryType.EPISODE, MemoryType.TASK):
        return "episodic"
    return "procedural" if type in _PROCEDURAL else "semantic"


def strength(memory: Memory, activity: Activity, idle: timedelta, half_lives: HalfLives) -> float:
    """Return how much of a memory is left after an idle time, from 1 down to 0."""
    days = half_lives.of(memory)
    if memory.pinned or not days:
        return 1.0
    # Logarithmic, so that a memory that was once popular still fades in the end.
    days *= (1 + math.log1p(activity.reads + activity.repeats)) * max(1, 2 * memory.importance)
    if memory.source is Source.EXPLICIT:
        days *= 2
    return math.exp2(-max(idle / timedelta(days=1), 0) / days)


def confidence(memory: Memory, activity: Activity, strength: float) -> float:
    """Return a memory's confidence after its repeats and its loss of strength.

    Each repeat closes a fifth of the gap to certainty. Left alone, it sinks towards half.
    """
    with_repeats = 1 - (1 - memory.confidence) * 0.8 ** min(activity.repeats, 20)
    return round(with_repeats * (0.5 + 0.5 * min(1, strength / _CONFIDENCE_HOLDS_ABOVE)), 6)


def working_time(since: datetime, working_days: Sequence[date]) -> timedelta:
    """Return the time since `since` in which the project was worked on.

    A long pause counts as a short one, so that a project that rests, or a clock that jumps, archives nothing.
    """
    days = [since.date(), *working_days[bisect_left(working_days, since.date()) :]]
    return timedelta(days=sum(min((later - earlier).days, _MAX_PAUSE_DAYS) for earlier, later in pairwise(days)))
