"""Passages: the stretches of an event or a memory that are matched, embedded and shown."""

from collections.abc import Iterator
from enum import IntEnum

from afterword.model.event import Event, Kind
from afterword.model.memory import Memory, MemoryType

SIZE = 800
_EMBEDDED_OF_A_PROMPT = 3


class Tier(IntEnum):
    """The order in which passages get their vectors."""

    MEMORY = 1
    PROMPT = 2
    REPLY = 3


def body(item: Memory | Event) -> str:
    heading = item.command or item.title if isinstance(item, Event) else ""
    return f"{heading}\n{item.text}".strip() if heading else item.text or item.title


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Cut at the end of a line, else of a sentence, else of a word."""
    start = 0
    while len(text) - start > SIZE:
        breaks = (text.rfind(mark, start + SIZE // 2, start + SIZE) for mark in ("\n", ". ", "。", " "))
        stop = next((at + 1 for at in breaks if at >= 0), start + SIZE)
        yield start, stop
        start = stop
    if text[start:].strip():
        yield start, len(text)


def is_generated(item: Memory | Event) -> bool:
    """A session page that only restates its events."""
    if not isinstance(item, Memory):
        return False
    return item.type is MemoryType.SESSION and item.session is not None and not item.edited_by_hand


def tier(item: Memory | Event, position: int, *, session_used_tools: bool) -> Tier | None:
    """Which passages are worth the sentence model. One costs as much as capturing dozens of events."""
    if isinstance(item, Memory):
        if is_generated(item):
            return Tier.REPLY if position == 0 else None
        return Tier.MEMORY
    if item.kind is Kind.PROMPT:
        return Tier.PROMPT if position < _EMBEDDED_OF_A_PROMPT else None
    # A long reply reports a finding if it follows work. Otherwise it is an essay on its prompt.
    is_telling = session_used_tools or len(item.text) <= SIZE // 2
    return Tier.REPLY if item.kind in (Kind.REPLY, Kind.SUBAGENT) and position == 0 and is_telling else None


def text_to_embed(item: Memory | Event, start: int, stop: int) -> str:
    if is_generated(item):
        return item.title
    text = body(item)[start:stop].strip()
    has_own_title = isinstance(item, Memory) and not text.lstrip("# ").startswith(item.title.rstrip("…"))
    return f"{item.title}\n{text}" if has_own_title else text
