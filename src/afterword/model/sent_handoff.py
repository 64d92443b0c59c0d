"""A handoff that one user sent to another."""

from datetime import datetime

from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import digest


class SentHandoff(VersionedRecord, frozen=True, kw_only=True, tag="gift"):
    """A handoff, as it read when its owner sent it to a teammate."""

    giver: str
    to: str
    text: str
    given: datetime
    expires: datetime
    # The session that claimed it.
    taker: str = ""
    # A `sent_handoff_id` for each session that it quotes, so that purging any of them takes it.
    sources: tuple[str, ...] = ()

    @property
    def live_until(self) -> datetime:
        return self.expires

    @property
    def audience(self) -> tuple[str, ...]:
        return self.giver, self.to

    @property
    def audit_text(self) -> str:
        return f"a handoff from {self.giver}, {'taken by' if self.taker else 'for'} {self.to}"


def sent_handoff_id(giver: str, session: str, to: str) -> str:
    """Return the id of the handoff that `giver` sent from a session or an episode to the user `to`."""
    return digest("gift", giver, session, to, length=12)
