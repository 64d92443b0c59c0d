"""Finds the prompts that a person took back, as a transcript is read."""

from collections.abc import Container

from msgspec.structs import replace

from afterword.model.event import RawEvent


def as_taken_back(prompts: list[RawEvent]) -> list[RawEvent]:
    """Return the events which say that these prompts were taken back."""
    return [replace(prompt, is_taken_back=True) for prompt in prompts]


class MessageTree:
    """Follows a transcript whose records name their parents. A prompt in another's place takes that one back."""

    def __init__(self) -> None:
        # For each record, the last message up to and including it. The start of the conversation is "".
        self._last_message: dict[str, str] = {}
        # The prompts that stand, each with the message that it follows.
        self._prompts: list[tuple[str | None, RawEvent]] = []
        self._is_linked = False

    @property
    def records(self) -> Container[str]:
        """Return the ids of the records so far."""
        return self._last_message

    def add_record(self, id: str, parent: str, *, is_message: bool) -> None:
        """Note a record. Notes and attachments can stand between a prompt and the message that it follows."""
        self._is_linked = self._is_linked or parent in self._last_message
        if id:
            self._last_message[id] = id if is_message else self._last_message.get(parent, parent)

    def add_prompt(self, prompt: RawEvent, parent: str) -> list[RawEvent]:
        """Note a prompt that begins a turn, and return the events that take back those which it replaces."""
        follows = self._last_message.get(parent, parent)
        places = [place for place, _ in self._prompts]
        # Where no record names a parent, a prompt without one replaces nothing.
        kept = places.index(follows) if follows in places and (follows or self._is_linked) else len(places)
        replaced = [each for _, each in self._prompts[kept:]]
        self._prompts[kept:] = [(follows, prompt)]
        return as_taken_back(replaced)

    def add_to_turn(self, prompt: RawEvent) -> None:
        """Note a prompt that replaces none, and is taken back with the turn before it."""
        self._prompts.append((None, prompt))
