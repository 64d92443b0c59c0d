"""How memories fade: the forgetting curve, and what follows from it."""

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
_LONGEST_PAUSE = 7
_PROCEDURAL = (MemoryType.LESSON, MemoryType.WORKFLOW, MemoryType.PATTERN, MemoryType.PREFERENCE)


class Activity(Struct, frozen=True):
    """A memory's counters. They never touch its page."""

    # When it was last written, read or borne out.
    touched: datetime
    reads: int = 0
    repeats: int = 0
    # Its status is the server's doing, so use may undo it.
    has_faded: bool = False


class HalfLives(NamedTuple):
    """In days, by tier. 0 is for ever."""

    episodic: float
    semantic: float
    procedural: float

    def of(self, memory: Memory) -> float:
        return float(getattr(self, tier(memory.type)))


def tier(type: MemoryType) -> str:
    if type in (MemoryType.SESSION, MemoryType.TASK):
        return "episodic"
    return "procedural" if type in _PROCEDURAL else "semantic"


def strength(memory: Memory, activity: Activity, idle: timedelta, half_lives: HalfLives) -> float:
    """How much of a memory is left, from 1 down to 0."""
    if memory.pinned or not (days := half_lives.of(memory)):
        return 1.0
    # Logarithmic, so that a memory that was once popular still fades in the end.
    days *= (1 + math.log1p(activity.reads + activity.repeats)) * max(1, 2 * memory.importance)
    days *= 2 if memory.source is Source.EXPLICIT else 1
    return math.exp2(-max(idle / timedelta(days=1), 0) / days)


def confidence(memory: Memory, activity: Activity, left: float) -> float:
    """Each repeat closes a fifth of the gap to certainty. Left alone, it sinks towards half."""
    borne_out = 1 - (1 - memory.confidence) * 0.8 ** min(activity.repeats, 20)
    return round(borne_out * (0.5 + 0.5 * min(1, left / _CONFIDENCE_HOLDS_ABOVE)), 6)


def working_time(since: datetime, working_days: Sequence[date]) -> timedelta:
    """Time in which the project was worked on, so that one that rests, or a clock that jumps, archives nothing."""
    days = [since.date(), *working_days[bisect_left(working_days, since.date()) :]]
    return timedelta(days=sum(min((later - earlier).days, _LONGEST_PAUSE) for earlier, later in pairwise(days)))
