"""Cuts events and memories into passages, the pieces that are matched, embedded and shown."""

from collections.abc import Iterator
from enum import IntEnum

from afterword.model.event import Event, Kind
from afterword.model.memory import SUMMARY_TYPES, Memory
from afterword.text import prose

MAX_PASSAGE_CHARS = 800
# How many of an event's first passages get a vector.
_EMBEDDED_PASSAGES = {Kind.PROMPT: 3, Kind.REPLY: 3, Kind.PLAN: 3, Kind.COMMIT: 2, Kind.SUBAGENT: 1, Kind.SUMMARY: 1}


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


def spans(text: str, limit: int = MAX_PASSAGE_CHARS) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each passage. A cut is at the end of a line, else of a sentence, else of a word."""
    start = 0
    while len(text) - start > limit:
        breaks = (text.rfind(mark, start + limit // 2, start + limit) for mark in ("\n", ". ", "。", " "))
        stop = next((at + 1 for at in breaks if at >= 0), start + limit)
        yield start, stop
        start = stop
    if text[start:].strip():
        yield start, len(text)


def is_generated(item: Memory | Event) -> bool:
    """Return whether the item is a session's or an episode's page that only restates its events."""
    if not isinstance(item, Memory):
        return False
    return item.type in SUMMARY_TYPES and item.session is not None and not item.edited_by_hand


def is_searched(memory: Memory) -> bool:
    """Return whether search finds the memory. Until it is edited or shared, an episode's page only repeats turns."""
    return not (memory.episode and memory.owner and is_generated(memory))


def tier(item: Memory | Event, position: int, *, session_used_tools: bool) -> Tier | None:
    """Return the tier in which a passage is embedded, or None if it is not worth that.

    Embedding one costs as much as capturing dozens of events.
    """
    if isinstance(item, Memory):
        if is_generated(item):
            return Tier.REPLY if position == 0 else None
        return Tier.MEMORY
    if position >= _EMBEDDED_PASSAGES.get(item.kind, 0):
        return None
    if item.kind is Kind.PROMPT:
        return None if prose.is_filler(item.text) else Tier.PROMPT
    if len(item.text) <= MAX_PASSAGE_CHARS // 2:
        return None if item.kind is Kind.REPLY and not prose.without_narration(item.text) else Tier.REPLY
    # A long reply reports a finding if it follows work. Otherwise it is an essay on its prompt.
    return Tier.REPLY if session_used_tools or item.kind is not Kind.REPLY else None


def text_to_embed(item: Memory | Event, start: int, stop: int) -> str:
    """Return the text that stands for a passage, with its memory's title if that adds something."""
    if is_generated(item):
        return item.title
    text = body(item)[start:stop].strip()
    has_own_title = isinstance(item, Memory) and not text.lstrip("# ").startswith(item.title.rstrip("…"))
    return f"{item.title}\n{text}" if has_own_title else text
