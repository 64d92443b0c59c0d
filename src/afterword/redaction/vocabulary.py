"""The words that programmers use, which distinguish names in code from passwords.

`userToken2` and `purpleOtter2` have one form, but programmers seldom write of otters. scripts/make-vocabulary writes
the list.
"""

import re
from functools import cache
from pathlib import Path

_UNSPEAKABLE = re.compile(
    r"[^aeiouy]{5}|[aeiou]{4}|q[^u]|[jvx][^aeiouytl]|z[^aeiouytzlw]|[bcdfgkmpv][qxz]|\A[^aeiouy]{4,}\Z"
)
_ENDING = re.compile(r"(?:s|es|ed|d|ing|er|r|or|able)\Z")


@cache
def _common_words() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("vocabulary.txt").read_text(encoding="ascii").split())


def is_common(word: str) -> bool:
    """Return whether a word in lower case is one that programmers use, or two of them joined."""
    words = _common_words()
    if len(word) < 3 or word in words or _ENDING.sub("", word) in words:
        return True
    return any(word[:cut] in words and word[cut:] in words for cut in range(3, min(len(word), 20) - 2))


def is_speakable(word: str) -> bool:
    """Return whether letters in lower case could be a word, or several, rather than random."""
    return word in _common_words() or not _UNSPEAKABLE.search(word)
