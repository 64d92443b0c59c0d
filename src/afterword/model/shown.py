"""The entries by which a session records what it has been shown, so that nothing is shown twice."""

from collections.abc import Iterable
from enum import Enum


class ShownKind(Enum):
    """A kind of entry in `Session.shown`. Each value is a stored prefix; an entry without one is a memory's id."""

    SENT_HANDOFF = "gift:"
    # That another session has taken the handoff which a teammate sent.
    LOST_HANDOFF = "lost:"
    FILE = "file:"
    # An event that a hint has quoted, and one that the brief has.
    FINDING = "finding:"
    IN_BRIEF = "brief:"
    # An error that has been looked up in earlier sessions.
    ERROR = "error:"
    # A subagent whose task has been looked up.
    SUBAGENT = "subagent:"
    # That the agent has been invited to save a rule.
    INVITATION = "invitation:"
    # A holder id under which the session acts on the board.
    HOLDER = "holder:"
    SIGNAL = "signal:"
    LEASE = "lease:"

    def mark(self, id: str) -> str:
        """Return the entry for one thing of this kind."""
        return f"{self.value}{id}"

    def ids_in(self, marks: Iterable[str]) -> list[str]:
        """Return the ids in the entries of this kind."""
        return [mark.removeprefix(self.value) for mark in marks if mark.startswith(self.value)]
