"""Finds the prompts that a person took back, as a transcript is read."""

from dataclasses import dataclass

from msgspec.structs import replace

from afterword.model.event import RawEvent


def as_taken_back(prompts: list[RawEvent]) -> list[RawEvent]:
    """Return the events which say that these prompts were taken back."""
    return [replace(prompt, is_taken_back=True) for prompt in prompts]


@dataclass(eq=False)
class _Turn:
    """A prompt and what followed it. Positions count the transcript's records."""

    prompts: list[RawEvent]
    previous: "_Turn | None"
    last_position: int
    replaced_at: int | None = None


class MessageTree:
    """Follows a transcript whose records name their parents.

    A prompt in another's place takes that one back, unless its branch goes on, as it does in a second terminal.
    """

    def __init__(self) -> None:
        # For each record, the last message up to and including it.
        self._last_message: dict[str, str] = {}
        self._turn_of: dict[str, _Turn] = {}
        self._turn_after: dict[str, _Turn] = {}
        self._turns: list[_Turn] = []

    def __contains__(self, id: str) -> bool:
        return id in self._last_message

    def add_record(self, id: str, parent: str, *, is_message: bool) -> None:
        """Note a record. Notes and attachments can come between a prompt and the message that it follows."""
        if not id or id in self:
            return
        if turn := self._turn_of.get(id) or self._turn_of.get(parent):
            self._turn_of[id] = turn
            if is_message:
                turn.last_position = len(self._last_message)
        self._last_message[id] = id if is_message else self._last_message.get(parent, parent)

    def start_turn(self, prompt: RawEvent, parent: str) -> None:
        """Note a prompt that begins a turn, before its record."""
        position = len(self._last_message)
        turn = _Turn([prompt], self._turn_of.get(parent), position)
        self._turns.append(turn)
        self._turn_of[prompt.key] = turn
        # A prompt without a parent replaces nothing: a resumed session may have lost the link.
        if follows := self._last_message.get(parent, parent):
            if follows in self._turn_after:
                self._turn_after[follows].replaced_at = position
            self._turn_after[follows] = turn

    def add_to_turn(self, prompt: RawEvent, parent: str) -> None:
        """Note a prompt that replaces none, and is taken back with the turn that it is in."""
        if parent in self._turn_of:
            self._turn_of[parent].prompts.append(prompt)

    def taken_back(self) -> list[RawEvent]:
        """Return the events that take back the replaced branches. Call it at the transcript's end."""
        for turn in reversed(self._turns):
            if turn.previous:
                turn.previous.last_position = max(turn.previous.last_position, turn.last_position)
        dropped: set[_Turn] = set()
        for turn in self._turns:
            if turn.previous in dropped or (turn.replaced_at is not None and turn.last_position < turn.replaced_at):
                dropped.add(turn)
        return as_taken_back([prompt for turn in self._turns if turn in dropped for prompt in turn.prompts])
