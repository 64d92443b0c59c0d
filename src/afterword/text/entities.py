"""The things that a text names: files, symbols, packages, commands and errors."""

import itertools
import re
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

_EDGES = "\"'`()[]{}<>,;:!?.*=“”‘’"
_NAME = re.compile(r"[\w@~.][\w@~./:-]*", re.ASCII)
_FILE = re.compile(
    r"(?:[\w@~.-]*/)*[\w.-]*\w\w\.[a-z][a-z0-9]{0,5}|(?:[\w@~.-]+/){2,}[\w.-]*|(?:\S*/)?(?:Dockerfile|Makefile)"
)
_JOINT = re.compile(r"[./-]")
_ERROR = re.compile(r"[A-Z]\w+(?:Error|Exception|Warning)|E[A-Z]{5,}|ERR_[A-Z_]+|[A-Z]{1,3}\d{3,5}")
_SYMBOL = re.compile(r"\w*(?:[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z0-9])\w*")
_PACKAGE = re.compile(
    r"\b(?:(?:pip3?|uv|poetry|npm|pnpm|yarn|cargo|gem|go|brew) (?:install|add|get|i) +(?:-\S+ +)*"
    r"|from ['\"]|require\(['\"])(@?[a-z][\w./-]*\w)"
)
_COMMAND = re.compile(r"(?:`|^\$ )([a-z][\w-]+(?: run)? [a-z][\w:-]+)(?=[ `]|$)", re.MULTILINE)


class EntityKind(StrEnum):
    FILE = "file"
    SYMBOL = "symbol"
    PACKAGE = "package"
    COMMAND = "command"
    ERROR = "error"


class Entity(Struct, frozen=True):
    kind: EntityKind
    name: str


def entities(text: str) -> list[Entity]:
    in_words = [entity for word in text.split() if not is_plain(word) for entity in in_word(word)]
    return list(dict.fromkeys(in_words + in_phrases(text)))


def in_phrases(text: str) -> list[Entity]:
    found = []
    # Looking first is far quicker than the patterns, and most prose has neither.
    if any(map(text.__contains__, (" install ", " add ", " get ", "npm i ", "from '", 'from "', "require("))):
        found += [Entity(EntityKind.PACKAGE, name) for name in _PACKAGE.findall(text)]
    if "`" in text or "$ " in text:
        found += [Entity(EntityKind.COMMAND, name) for name in _COMMAND.findall(text)]
    return found


def is_plain(word: str) -> bool:
    """As most words are: it names nothing, and has no parts. This is far quicker than the patterns."""
    return word.isascii() and word.isalpha() and word.islower()


@lru_cache(maxsize=4096)
def in_word(word: str) -> tuple[Entity, ...]:
    """`word` is whatever stood between two spaces."""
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
            for piece in itertools.filterfalse(is_plain, _JOINT.split(part)):
                if _ERROR.fullmatch(piece):
                    found.append(Entity(EntityKind.ERROR, piece))
                elif _SYMBOL.fullmatch(piece):
                    found.append(Entity(EntityKind.SYMBOL, piece))
    return tuple(found)
