"""Fits whole items into a budget of bytes, and estimates tokens."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from afterword.text.fence import escape_fence_tags, fenced
from afterword.text.items import Item, render

# Claude Code and Codex cut what a hook adds at 10,000 bytes.
MAX_BYTES = 9_800
BYTES_PER_TOKEN = 4
FENCE_BYTES = len(fenced("").encode())


def estimate_tokens(text: str) -> int:
    """Return an estimate of the text's tokens, from its size in bytes."""
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)


class Packed(NamedTuple):
    """The items that fitted, and their fenced text."""

    text: str
    items: list[Item]


def pack(items: Sequence[Item], budget_bytes: int) -> Packed:
    """Choose the items that fit in the budget, and render them inside the fence."""
    kept = choose(items, budget_bytes - FENCE_BYTES)
    text = fenced(render(kept, level=2)) if kept else ""
    return Packed(text, kept)


def choose(items: Sequence[Item], budget_bytes: int) -> list[Item]:
    """Choose whole items by rank for as long as they fit in the budget, and return them in their given order."""
    chosen: set[int] = set()
    headings: set[str] = set()
    for index in sorted(range(len(items)), key=lambda index: items[index].rank):
        item = items[index]
        size = _text_bytes(item) + (0 if item.heading in headings else heading_bytes(item.heading))
        if size <= budget_bytes:
            budget_bytes -= size
            chosen.add(index)
            headings.add(item.heading)
    return [items[index] for index in sorted(chosen)]


def size_in_bytes(items: Sequence[Item]) -> int:
    """Return how much of a budget the items take."""
    return sum(map(_text_bytes, items)) + sum(map(heading_bytes, {item.heading for item in items}))


def _text_bytes(item: Item) -> int:
    return len(escape_fence_tags(f"\n{item.text}").encode())


def heading_bytes(heading: str) -> int:
    """Return how much of a budget a heading takes."""
    return len(escape_fence_tags(f"\n\n## {heading}").encode())
