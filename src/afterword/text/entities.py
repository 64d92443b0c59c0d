"""Finds the things that a text names: files, symbols, packages, commands and errors."""

import itertools
import re
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from afterword.text.lazy_regex import lazy_regex

_EDGES = "\"'`()[]{}<>,;:!?.*=“”‘’"
_NAME = lazy_regex(r"[\w@~.][\w@~./:-]*", re.ASCII)
_FILE = lazy_regex(
    r"(?:[\w@~.-]*/)*[\w.-]*\w\w\.[a-z][a-z0-9]{0,5}|(?:[\w@~.-]+/){2,}[\w.-]*|(?:\S*/)?(?:Dockerfile|Makefile)"
)
_SEPARATOR = lazy_regex(r"[./-]")
_ERROR = lazy_regex(r"[A-Z]\w+(?:Error|Exception|Warning)|E[A-Z]{5,}|ERR_[A-Z_]+|[A-Z]{1,3}\d{3,5}")
_SYMBOL = lazy_regex(r"\w*(?:[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z0-9])\w*")
_PACKAGE = lazy_regex(
    r"\b(?:(?:pip3?|uv|poetry|npm|pnpm|yarn|cargo|gem|go|brew) (?:install|add|get|i) +(?:-\S+ +)*"
    r"|from ['\"]|require\(['\"])(@?[a-z][\w./-]*\w)"
)
_COMMAND = lazy_regex(r"(?:`|^\$ )([a-z][\w-]+(?: run)? [a-z][\w:-]+)(?=[ `]|$)", re.MULTILINE)


class EntityKind(StrEnum):
    FILE = "file"
    SYMBOL = "symbol"
    PACKAGE = "package"
    COMMAND = "command"
    ERROR = "error"


class Entity(Struct, frozen=True):
    """A file, symbol, package, command or error that a text names."""

    kind: EntityKind
    name: str


def entities(text: str) -> list[Entity]:
    """Return the entities that a text names, each once."""
    in_words = [entity for word in text.split() if not is_plain(word) for entity in in_word(word)]
    return list(dict.fromkeys(in_words + in_phrases(text)))


def in_phrases(text: str) -> list[Entity]:
    """Return the entities that take several words to recognise: packages and commands."""
    found = []
    # Looking first is far quicker than the patterns, and most prose has neither.
    if any(map(text.__contains__, (" install ", " add ", " get ", "npm i ", "from '", 'from "', "require("))):
        found += [Entity(EntityKind.PACKAGE, name) for name in _PACKAGE.findall(text)]
    if "`" in text or "$ " in text:
        found += [Entity(EntityKind.COMMAND, name) for name in _COMMAND.findall(text)]
    return found


def is_plain(word: str) -> bool:
    """Return whether a word is only lower-case ASCII letters, so that it names nothing and has no parts.

    Most words are, and this is far quicker than the patterns.
    """
    return word.isascii() and word.isalpha() and word.islower()


@lru_cache(maxsize=4096)
def in_word(word: str) -> tuple[Entity, ...]:
    """Return the files, errors and symbols in a word, which is whatever stood between two spaces."""
    if len(word) > 300 or "://" in word:
        return ()
    found = []
    for name in _NAME.findall(word):
        for part in name.removeprefix("@").removeprefix("./").rstrip(_EDGES).split(":"):
            if is_plain(part):
                continue
            if _FILE.fullmatch(part):
                found.append(Entity(EntityKind.FILE, part))
                continue
            for piece in itertools.filterfalse(is_plain, _SEPARATOR.split(part)):
                if _ERROR.fullmatch(piece):
                    found.append(Entity(EntityKind.ERROR, piece))
                elif _SYMBOL.fullmatch(piece):
                    found.append(Entity(EntityKind.SYMBOL, piece))
    return tuple(found)
