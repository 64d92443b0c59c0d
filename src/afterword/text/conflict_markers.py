"""Finds the conflict markers that git and other merge tools leave in a text."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

# A line of `=======` alone underlines a heading, so it counts only between these two.
_START = re.compile(r"(<{7,})(?: [^<>]*)?")
_END = re.compile(r"(>{7,})(?: [^<>]*)?")
_DIVIDER = re.compile(r"={7,}\s*|(?:\|{7,}|%{7,}|\+{7,})(?: .*)?")
_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}|~{3,})([^`]*)")
# Git's own length. A longer run with no partner is more likely an ornament.
_USUAL_LENGTH = 7


def adds_markers(text: str, before: str = "") -> bool:
    """Return whether `text` has more conflict markers outside code blocks than `before` has."""
    count = _count_markers(text)
    return count > 0 and count > _count_markers(before)


def has_conflict_in_code(text: str, earlier_texts: Sequence[str]) -> bool:
    """Return whether a conflict in `text` is a real one, and not an example. `earlier_texts` are oldest first.

    A merge puts its markers around lines that the text had in that very place. An example is new as a whole.
    """
    lines = ["", *text.splitlines(), ""]
    earlier = [f"\n{each}\n" for each in earlier_texts]
    for start, end in _conflicts(lines):
        if earlier and "\n".join(lines[start : end + 1]) in earlier[-1]:
            continue
        cuts = [start, *(at for at in range(start, end) if _DIVIDER.fullmatch(lines[at])), end]
        for first, last in pairwise(cuts):
            in_place = "\n".join([lines[start - 1], *lines[first + 1 : last], lines[end + 1]])
            if any(in_place in each for each in earlier):
                return True
    return False


def may_have_markers(text: str) -> bool:
    """Return False for nearly every text, at next to no cost."""
    return "<" * _USUAL_LENGTH in text or ">" * _USUAL_LENGTH in text


def _count_markers(text: str) -> int:
    """Return how many conflict markers the text has outside code blocks."""
    if not may_have_markers(text):
        return 0
    lines = text.splitlines()
    markers = {at for conflict in _conflicts(lines) for at in conflict}
    for at, line in enumerate(lines):
        marker = _START.fullmatch(line) or _END.fullmatch(line)
        if marker and len(marker[1]) == _USUAL_LENGTH:
            markers.add(at)
    return len(markers - _fenced_lines(lines))


def _conflicts(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the first and the last line of each whole conflict."""
    start, is_divided = None, False
    for at, line in enumerate(lines):
        if _START.fullmatch(line):
            start, is_divided = at, False
        elif _DIVIDER.fullmatch(line):
            is_divided = True
        elif start is not None and is_divided and _END.fullmatch(line):
            yield start, at
            start = None


def _fenced_lines(lines: Sequence[str]) -> set[int]:
    """Return the lines in fenced code blocks. A block that never closes does not count: a merge may have cut it."""
    found: set[int] = set()
    opening, start = "", 0
    for at, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line)):
            continue
        if not opening:
            opening, start = fence[1], at
        elif fence[1].startswith(opening) and not fence[2].strip():
            found.update(range(start, at))
            opening = ""
    return found
