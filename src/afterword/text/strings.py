"""Small functions on strings: digests, shortening, sentences, valid Unicode, slugs, counts and ages."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import Any

FENCE = "afterword-memory"
_SURROGATE = re.compile("[\ud800-\udfff]")
_HALF_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")
# It begins with the signs, so that the search skips from one of them to the next.
_SENTENCE_END = re.compile(r"[.!?。！？](?:(?=\s)(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)|(?<=[。！？]))")


def digest(*parts: str, length: int = 16) -> str:
    """Return the first `length` hex digits of the parts' SHA-256."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:length]


def clip(text: str, limit: int) -> str:
    """Return the text as one line of at most `limit` characters, cut between words where that costs little."""
    line = " ".join(text[: limit * 8].split())
    if len(line) <= limit:
        return line
    head = line[: limit - 1]
    words = head.rpartition(" ")[0]
    return (words if len(words) > limit * 0.7 else head) + "…"


def keep_ends(text: str, limit: int) -> str:
    """Return about `limit` characters from the text's start and end, with a note of how much is left out."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[… {len(text) - limit:,} characters left out …]\n{text[-tail:]}"


def sentences(text: str) -> list[str]:
    """Return the text's sentences. A line's end also ends one."""
    lines = _SENTENCE_END.sub(lambda end: f"{end[0]}\n", text).splitlines()
    return [*filter(None, map(str.strip, lines))]


def headline(text: str) -> str:
    """Return the text's first line as a title: without heading marks, and at most 80 characters."""
    return clip(text.strip().partition("\n")[0].lstrip("# "), 80)


def well_formed(text: str) -> str:
    """Return the text with U+FFFD in place of each surrogate.

    JSON can hold half a character, as when JavaScript cuts an emoji in two. Nothing else can.
    """
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def possible_path(text: str) -> str:
    """Return the text without what makes the file system's functions raise.

    Python's stand-ins for undecodable bytes stay.
    """
    text = text.replace("\0", "")
    return text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return plain data with `change` applied to each string among its values."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def slug(text: str) -> str:
    """Return a file name for the text that any file system takes, and a person can read."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:200]).lower())
    return "-".join(words)[:48].strip("-") or "untitled"


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, as in `1 file` and `2,000 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def ago(moment: datetime, at: datetime) -> str:
    """Return how long before `at` the moment was, as in `3 hours ago`."""
    minutes = int((at - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 120:
        return f"{counted(minutes, 'minute')} ago"
    hours = minutes // 60
    return f"{counted(hours, 'hour')} ago" if hours < 48 else f"{counted(hours // 24, 'day')} ago"


def code(text: str, limit: int = 160) -> str:
    """Return the text as a markdown code span, on one line of at most `limit` characters."""
    line = clip(text, limit)
    return f"`` {line} ``" if "`" in line else f"`{line}`"


def caseless(text: str) -> str:
    """Return the form that a text shares with its spellings in other letter cases and Unicode forms."""
    return unicodedata.normalize("NFC", text).casefold()
