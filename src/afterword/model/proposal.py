"""The text of a proposal: a person's words that may be a standing rule, and then what those words answered."""

from collections.abc import Iterable
from datetime import timedelta

from msgspec.structs import replace

from afterword.model.memory import Memory, Source, Status

# A proposal that nobody accepts or repeats in this time is archived.
LIFETIME = timedelta(days=30)
_IN_ANSWER_TO = "\n\n> In answer to the agent: "


def compose(words: str, answered: str) -> str:
    """Return the text of a proposal. `answered` is one line, or empty."""
    return f"{words}{_IN_ANSWER_TO}{answered}" if answered else words


def words_of(memory: Memory) -> str:
    """Return the person's own words."""
    return memory.text.partition(_IN_ANSWER_TO)[0]


def answered_by(memory: Memory) -> str:
    """Return what the agent had said or done before those words, or an empty string."""
    return memory.text.partition(_IN_ANSWER_TO)[2]


def was_proposed(versions: Iterable[Memory]) -> bool:
    """Return whether any of a memory's versions was a proposal."""
    return any(each.status is Status.PROPOSED for each in versions)


def in_force(memory: Memory) -> Memory:
    """Return a proposal as a rule, which holds only the person's words."""
    return replace(memory, text=words_of(memory), status=Status.ACTIVE, source=Source.EXPLICIT)
