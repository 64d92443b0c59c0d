"""Dismissals: a person's word that something is wrong or useless, so that agents are no longer told it."""

from datetime import datetime
from enum import StrEnum

from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import digest

# With an episode's id after it, it names that episode's handoff. The id alone may be that of an approved plan too.
HANDOFF_PREFIX = "handoff:"


class Reason(StrEnum):
    """Why something was dismissed."""

    WRONG = "wrong"
    USELESS = "useless"


class Dismissal(VersionedRecord, frozen=True, kw_only=True, tag="dismissal"):
    """One user's dismissal of a memory, or of a handoff that a teammate sent.

    It belongs to no project, since a brief has memories of several. A finding's dismissal is an event of its session.
    """

    user: str
    target: str
    time: datetime
    # None once it is undone.
    reason: Reason | None
    # It archived the memory, and so ends when anyone restores that.
    has_archived: bool = False

    @property
    def audience(self) -> tuple[str, ...]:
        return (self.user,)


def dismissal_id(user: str, target: str) -> str:
    """Return the id of a user's dismissal of a memory or a sent handoff."""
    return digest("dismissal", user, target)
