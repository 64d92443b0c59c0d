"""The type of a redaction rule.

Patterns are RE2; if one has a group, that is the secret. An empty group says that the secret is the value,
quoted or not, which starts there.

A rule is tried only where one of its hints occurs. Those are short patterns too, for the text in lower case.
tests/redaction/test_redaction.py has a sample of each rule.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

# A line's end, and a character within a line, in plain text or in JSON.
BREAK = r"(?:\n|(?:\\+r)?\\+n)"
IN_LINE = r"(?:[^\n\\]|\\+[tu])"

# Given a value and the text that announced it, returns whether the value is a secret.
ValueCheck = Callable[[str, str], bool]


class Rule(NamedTuple):
    """A pattern that finds one kind of secret. `name` is what its mark calls the secret."""

    name: str
    hints: tuple[str, ...]
    pattern: str
    # For a pattern that says where a secret would be, not what it looks like.
    check: ValueCheck | None = None
    # How many characters before the match the check is shown.
    reach: int = 0


@cache
def compiled(pattern: str) -> Any:
    """Return a pattern compiled for RE2. Most are never needed by a short-lived process."""
    return re2.compile(pattern)


class EncodedText:
    """A text that several RE2 patterns search. Given a string, RE2 would encode it anew for each."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._data = text.encode()

    def matches(self, pattern: str) -> Iterator[tuple[int, int, int, int]]:
        """Yield the start of each match, the start and end of its last group or else of itself, and its end."""
        regexp, data = compiled(pattern), self._data
        group = _group_count(pattern)
        is_ascii = len(data) == len(self.text)
        bytes_read = characters_read = 0
        for match in regexp.finditer(data):
            start, end = match.span()
            group_start, group_end = match.span(group) if group else (start, end)
            if is_ascii:
                yield start, group_start, group_end, end
                continue
            offsets = []
            for offset in (start, group_start, group_end, end):
                characters_read += len(data[bytes_read:offset].decode())
                bytes_read = offset
                offsets.append(characters_read)
            yield offsets[0], offsets[1], offsets[2], offsets[3]


@cache
def _group_count(pattern: str) -> int:
    return int(compiled(pattern).groups)
