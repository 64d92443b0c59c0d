"""Records of what a person chose not to have captured, which a later import must leave out too."""

from datetime import datetime, timedelta
from enum import StrEnum

from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import digest

# How long a session is taken to have run with capture off, if its record does not say.
_ASSUMED_LENGTH = timedelta(hours=8)


class OptOutReason(StrEnum):
    PAUSE = "pause"
    VARIABLE = "variable"
    RULES_FILE = "rules-file"
    PURGE = "purge"
    # Not of a session, but of a note that an agent wrote into its native memory while capture was off.
    NOTE = "note"


class OptOut(VersionedRecord, frozen=True, kw_only=True, tag="opt-out"):
    """A record that all or part of a session ran with capture off. Its id is a digest of the session's."""

    reason: OptOutReason
    time: datetime
    # Whether the session's current turn is left out. A prompt with capture on ends that.
    is_off: bool = True
    # A few minutes after the last hook that was left out.
    until: datetime | None = None

    def covers(self, time: datetime) -> bool:
        """Return whether the session may have been at work with capture off at this time."""
        if self.reason in (OptOutReason.PURGE, OptOutReason.NOTE):
            return False
        return self.time <= time <= (self.until or self.time + _ASSUMED_LENGTH)


class Pause(VersionedRecord, frozen=True, kw_only=True, tag="pause"):
    """A time in which capture was paused for all sessions."""

    start: datetime
    # None until the person resumes.
    end: datetime | None = None

    def covers(self, time: datetime) -> bool:
        return self.start <= time and not self.has_ended(time)

    def has_ended(self, time: datetime) -> bool:
        return self.end is not None and self.end <= time


def opt_out_id(session: str) -> str:
    """Return the id of a session's opt-out. It leaves out the agent, since some agents run others' hooks."""
    return digest("opt-out", session)
