"""Cuts events and memories into passages, the pieces that are matched, embedded and shown."""

from collections.abc import Iterator
from enum import IntEnum

from afterword.model.event import WRITTEN_BY_AGENT, Event, Kind
from afterword.model.memory import Memory, MemoryType

MAX_PASSAGE_CHARS = 800
_MAX_EMBEDDED_PROMPT_PASSAGES = 3


class Tier(IntEnum):
    """The order in which passages get their vectors."""

    MEMORY = 1
    PROMPT = 2
    REPLY = 3


def body(item: Memory | Event) -> str:
    """Return the text from which an item's passages are cut."""
    if isinstance(item, Event) and item.kind in (Kind.EPISODE, Kind.QUEUED):
        return ""
    if isinstance(item, Event) and (item.command or item.title):
        return f"{item.command or item.title}\n{item.text}".strip()
    return item.text or item.title


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each passage. A cut is at the end of a line, else of a sentence, else of a word."""
    start = 0
    while len(text) - start > MAX_PASSAGE_CHARS:
        breaks = (
            text.rfind(mark, start + MAX_PASSAGE_CHARS // 2, start + MAX_PASSAGE_CHARS)
            for mark in ("\n", ". ", "。", " ")
        )
        stop = next((at + 1 for at in breaks if at >= 0), start + MAX_PASSAGE_CHARS)
        yield start, stop
        start = stop
    if text[start:].strip():
        yield start, len(text)


def is_generated(item: Memory | Event) -> bool:
    """Return whether the item is a session's page that only restates its events."""
    if not isinstance(item, Memory):
        return False
    return item.type is MemoryType.SESSION and item.session is not None and not item.edited_by_hand


def tier(item: Memory | Event, position: int, *, session_used_tools: bool) -> Tier | None:
    """Return the tier in which a passage is embedded, or None if it is not worth that.

    Embedding one costs as much as capturing dozens of events.
    """
    if isinstance(item, Memory):
        if is_generated(item):
            return Tier.REPLY if position == 0 else None
        return Tier.MEMORY
    if item.kind is Kind.PROMPT:
        return Tier.PROMPT if position < _MAX_EMBEDDED_PROMPT_PASSAGES else None
    # A long reply reports a finding if it follows work. Otherwise it is an essay on its prompt.
    is_informative = session_used_tools or len(item.text) <= MAX_PASSAGE_CHARS // 2
    return Tier.REPLY if item.kind in WRITTEN_BY_AGENT and position == 0 and is_informative else None


def text_to_embed(item: Memory | Event, start: int, stop: int) -> str:
    """Return the text that stands for a passage, with its memory's title if that adds something."""
    if is_generated(item):
        return item.title
    text = body(item)[start:stop].strip()
    has_own_title = isinstance(item, Memory) and not text.lstrip("# ").startswith(item.title.rstrip("…"))
    return f"{item.title}\n{text}" if has_own_title else text
