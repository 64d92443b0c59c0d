"""Joins several texts as a numbered list, and finds them in it again."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"^\d{1,3}\. ", re.MULTILINE)
_INDENT = "\n   "


def numbered(texts: Sequence[str]) -> str:
    """Return one text as it is, or several as a numbered list. An empty one is left out, and its number with it."""
    if len(texts) == 1:
        return texts[0]
    items = (text.strip().replace("\n", _INDENT) for text in texts)
    return "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1) if item)


def item_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each item of a numbered list, without its number, or else those of the whole text."""
    numbers = list(_NUMBER.finditer(text))
    starts = [0, *(number.end() for number in numbers)]
    stops = [*(number.start() for number in numbers), len(text)]
    return [(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]
