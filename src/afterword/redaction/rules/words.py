"""Cuts text into the words that may be secrets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from afterword.redaction.rules.values import is_random
from afterword.text.lazy_regex import lazy_regex

Span = tuple[int, int]
# Chinese, Japanese, Korean and Thai run on into a Latin word without a space.
UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_WORD = lazy_regex(rf"""[^\s"'`“”‘’„«»{UNSPACED}]+|[{UNSPACED}]+""")
_LABEL = lazy_regex(r"[\w.@\-]{1,60}?(?:[:=/,]|%(?![0-9A-F]{2}))(?=[^=/])")
_FIELD = lazy_regex(r"[^:;,=|()<>\[\]{}]+(?:=+(?![^;,|)&]))?")
_MAX_WORD_CHARS = 500


class Word(NamedTuple):
    """A word and its span in the text."""

    start: int
    end: int
    text: str


def words_in(text: str, start: int, end: int) -> Iterator[Word]:
    """Yield the words that begin in a part of the text, without the quotes and punctuation around them."""
    for match in _WORD.finditer(text, start, end + _MAX_WORD_CHARS):
        if match.start() >= end:
            return
        yield trim(text, *match.span())


def long_words_in(text: str, start: int, end: int, min_chars: int) -> Iterator[tuple[Span | None, Word]]:
    """Yield the words of a line that have at least `min_chars`, each after the span of the last word with a letter."""
    previous = None
    for match in _WORD.finditer(text, start, end):
        whole = match[0]
        if len(whole) >= min_chars and len((word := trim(text, *match.span())).text) >= min_chars:
            yield previous, word
        if whole[0].isalpha() or any(map(str.isalpha, whole)):
            previous = match.span()


def trim(text: str, start: int, end: int) -> Word:
    """Return the word in a span, without a sentence's punctuation. Within quotes, all of it counts."""
    whole = text[start:end]
    if is_quoted(text, start, end):
        return Word(start, end, whole)
    opened = whole.lstrip("([{<*")
    inner = opened.rstrip(".,;:?)]}>\\" + ("*" if whole.startswith("*") or whole.endswith("**") else ""))
    if not inner:
        return Word(start, end, whole)
    start += len(whole) - len(opened)
    return Word(start, start + len(inner), inner)


def without_label(word: Word) -> Word:
    """Return what follows the name in `name=value`, `user:value` or `user/value`, or else the whole word."""
    label = _LABEL.match(word.text)
    if not label or is_random(label[0]) or (label[0].endswith("/") and len(word.text) > 30 and is_random(word.text)):
        return word
    return Word(word.start + label.end(), word.end, word.text[label.end() :])


def fields_of(word: Word) -> list[Word]:
    """Return the parts of a word such as `a=1,b=2` or `user:value@host.example`."""
    text = re.sub(r"@[\w\-]+\.[a-z].*", "", word.text)
    return [Word(word.start + part.start(), word.start + part.end(), part[0]) for part in _FIELD.finditer(text)]


def is_quoted(text: str, start: int, end: int) -> bool:
    """Return whether a span is all that stands between two quotes."""
    return start > 0 and end < len(text) and text[start - 1] in "\"'`“‘„«「" and text[end] in "\"'`”’“»」"
