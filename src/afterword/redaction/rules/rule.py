"""The type of a redaction rule.

Patterns are RE2; if one has a group, that is the secret. An empty group says that the secret is the value,
quoted or not, which starts there.

A rule is tried only where one of its hints occurs. Those are short patterns too, for the text in lower case.
tests/redaction/test_redaction.py has a sample of each rule.
"""

from collections.abc import Callable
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
