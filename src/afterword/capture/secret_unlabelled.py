"""Finds what looks so much like a secret that nothing needs to announce it.

This is for captured text only. Afterword's own ids, and what people save on purpose, may be just as random.
"""

import re
from collections.abc import Iterator

from afterword.capture.secret_names import names_identifier
from afterword.capture.secret_shapes import (
    Shape,
    Span,
    Word,
    is_chosen,
    is_quoted,
    shape_of,
    trim,
    without_label,
    words_in,
)
from afterword.capture.secret_values import UUID

_IN_WORD = r"""[^\s"'`\x{3000}-\x{ffef}]"""
# Random in both cases, or with a sign beside letters and digits. Searching for these is quicker than judging every word.
CANDIDATE = (
    rf"{_IN_WORD}*(?:[a-z][A-Z]+[a-z]{{0,2}}\d|\d[a-z]{{1,2}}[A-Z]|[A-Z]\d+[a-z]|[a-z][A-Z]{{2}}[a-z]{{1,2}}[A-Z]"
    rf"|\d[A-Za-z]{{1,3}}\d+[A-Za-z]{{1,4}}\d|[A-Za-z\d][!@#$%^&*]\w*\d|\d\w*[!@#$%^&*]){_IN_WORD}*"
)
URL = r"""\b(?:https?|wss?|rtmps?)://[^\s"'`<>?#)]+"""
# Where the end of a URL's path is what gives access: a webhook, a stream, a paid endpoint, a reset link.
_KEYED_PATH = re.compile(
    r"\Artmp|hook|\brpc\b|/v\d/\Z|/(?:reset|invite|magic|verify|confirm|token|key|ping|push|trigger)"
)
_SHORTEST_KEY = 20
_LONGEST_KEY = 300
_SHORT_MESSAGE = 60
_HEX = re.compile(r"[0-9a-f]{16}|[0-9A-F]{16}")
_ONE_RUN = re.compile(r"(?:[a-z]{2,8}[_\-])?[a-z\d]{24,}")
_HEX_KEY = re.compile(r"[0-9a-f]{32}|[0-9a-f]{48}|(?:0x)?[0-9a-f]{64}")
_HASHING = re.compile(r"(?i)hash|sha|md5|digest|sum\b|etag|assert|expect|trace|commit|docker|image")
_CHOSEN = re.compile(r"[\w!@#$%^&*?+~.\-]+")


def in_word(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the word in a span, if it is a long random key or a complex password, and no label calls it an id."""
    if not 8 <= end - start <= _LONGEST_KEY:
        return
    value = without_label(trim(text, start, end))
    shape = shape_of(value.text)
    if shape is Shape.COMPLEX:
        is_secret = _is_mixed(value.text) and bool(_CHOSEN.fullmatch(value.text)) and not _is_escaped(value.text)
    elif shape is not Shape.GENERATED or len(value.text) < _SHORTEST_KEY or UUID.search(value.text):
        is_secret = False
    elif _HEX.search(value.text):
        # Hashes are everywhere, but seldom a string in code. Those of git and Docker are, so they stay.
        is_string = is_quoted(text, value.start, value.end) and bool(_HEX_KEY.fullmatch(value.text))
        is_secret = is_string and not _HASHING.search(text, max(0, start - 200), end + 50)
    else:
        is_secret = _is_mixed(value.text) or value.text.isupper() or bool(_ONE_RUN.fullmatch(value.text))
    if is_secret and not _is_labelled_id(text, value) and not _is_in_block(text, start, end):
        yield value.start, value.end


def in_url(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the random end of a URL's path, where the rest says that it is a key rather than a page's id."""
    base, _, last = text[start:end].rstrip("/.,;:\\").rpartition("/")
    if len(last) >= 16 and _KEYED_PATH.search(f"{base}/") and shape_of(last) is Shape.GENERATED:
        if not re.search(r"/(?:commits?|tree|blob|webhooks|keys|tokens)\Z", base):
            yield start + len(base) + 1, start + len(base) + 1 + len(last)


def in_short_message(text: str) -> Iterator[Span]:
    """Yield what looks like a secret in a few typed lines, as when a person answers "What is the password?"."""
    words = list(words_in(text, 0, len(text))) if len(text) <= 10 * _SHORT_MESSAGE else []
    for word in words if len(words) <= _SHORT_MESSAGE else ():
        shape = shape_of(word.text)
        if shape is Shape.GENERATED:
            is_secret = not re.search(r"\b[0-9a-f]{40}\b", word.text) and not UUID.search(word.text)
        else:
            is_code = text[word.start - 1 : word.start] == "`" and len(words) > 1
            is_secret = shape is Shape.COMPLEX or (
                is_chosen(word.text) and not is_code and (shape is Shape.LIKELY or len(words) < 8)
            )
        if is_secret and not _is_labelled_id(text, word):
            yield word.start, word.end


def _is_mixed(word: str) -> bool:
    return not word.islower() and not word.isupper()


def _is_escaped(word: str) -> bool:
    return "%2" in word or "%3" in word


def _is_labelled_id(text: str, value: Word) -> bool:
    before = text[max(0, value.start - 40) : value.start].rpartition("\n")[2]
    return before.endswith(("/", "base64,")) or names_identifier(before.rpartition(",")[2]) or " d=" in before


def _is_in_block(text: str, start: int, end: int) -> bool:
    """Return whether a word is one line of encoded data, such as a certificate."""
    before, after = text[max(0, start - 70) : start], text[end : end + 70]
    return bool(re.search(r"(?:[\w+/]{60}|-----) ?\n\W*\Z", before) or re.match(r" ?\n\W*(?:[\w+/]{60}|-----)", after))
