"""The record of what a hook told an agent: the exact text, in parts that each say why they were chosen."""

from collections.abc import Callable, Iterable
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from afterword.model.event import Kind


class TellingKind(StrEnum):
    BRIEF = "brief"
    HINT = "hint"
    # Of the board, of a handoff that another session took, or the invitation to save a rule.
    NOTICE = "notice"


class PartKind(StrEnum):
    HANDOFF = "handoff"
    FINDING = "finding"
    MEMORY = "memory"
    NOTICE = "notice"
    # The fence and the headings.
    FRAME = "frame"
    # A note in the place of text that was purged, or left out of an export.
    REMOVED = "removed"


class Part(Struct, frozen=True, omit_defaults=True):
    """Some whole lines of what an agent was told."""

    text: str
    kind: PartKind = PartKind.FRAME
    # Of the handoff, the finding, the memory or the board's record that it shows.
    id: str = ""
    why: str = ""
    # The words of its text that were in what it was looked up for.
    matched: tuple[str, ...] = ()
    # The sessions whose words it may have, so that purging any of them takes it.
    sources: tuple[str, ...] = ()
    # Its memory's project.
    project: str = ""


class Telling(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="telling", tag_field="record"):
    """A brief, a hint or a notice, as a hook gave it to a session."""

    project: str
    session: str
    kind: TellingKind
    time: datetime
    # The id of the hook's call, and the kind and the id of the event that it reported.
    call: str
    occasion: Kind
    event: str = ""
    subagent: str = ""
    tokens: int
    # Empty once its retention time is over.
    parts: tuple[Part, ...] = ()

    def without(self, is_removed: Callable[[Part], bool], note: str) -> "Telling":
        """Return the record with the note in the place of some parts."""
        parts = (Part(note, PartKind.REMOVED) if is_removed(part) else part for part in self.parts)
        return replace(self, parts=tuple(parts))


class Undelivered(Struct, frozen=True, tag="undelivered", tag_field="record"):
    """A record that the agent did not get what has been recorded so far for one call of a hook."""

    project: str
    session: str
    call: str


class ToldTotals(Struct, frozen=True):
    """How much one session was told."""

    session: str
    last_told: datetime
    briefs: int
    hints: int
    notices: int
    tokens: int


def text_of(parts: Iterable[Part]) -> str:
    """Return the text that the parts were cut from."""
    return "\n".join(part.text for part in parts)
