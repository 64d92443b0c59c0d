"""Styles text for a terminal, and fits it to the terminal's width. In a pipe, text stays plain and whole."""

import os
import re
import sys
import unicodedata
from typing import TextIO

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN, _RESET = (f"\x1b[{code}m" for code in (1, 2, 31, 32, 33, 36, 0))
STYLE = re.compile(r"(\x1b\[(?:0|1|2|31|32|33|36)m)")
_DEFAULT_WIDTH, _MIN_WIDTH = 80, 20
# A word, with the spaces before it. A short code span counts as one word, so that a command can be copied.
_WORD = re.compile(r"( *)((?:`[^`]{1,60}`|[^ ])+)")
_CHARACTER = re.compile(rf"{STYLE.pattern}|.")
_INDENT = re.compile(r" *(?:(?:[-*+$>]|\d+\.) )?")
_COLUMN_GAP = re.compile(r"(?<=[^ .]) {2,}")
# The terminal breaks such a line by itself, and it can then still be copied in one piece.
_LINK_OR_TOKEN = re.compile(r"https?://\S+|aw_\w+")
_EMOJI_STYLE = "\ufe0f"


def bold(text: str) -> str:
    return _styled(_BOLD, text)


def dim(text: str) -> str:
    return _styled(_DIM, text)


def red(text: str) -> str:
    return _styled(_RED, text)


def green(text: str) -> str:
    return _styled(_GREEN, text)


def yellow(text: str) -> str:
    return _styled(_YELLOW, text)


def cyan(text: str) -> str:
    return _styled(_CYAN, text)


def bold_headings(markdown: str) -> str:
    """Return the markdown with its headings in bold."""
    return re.sub(r"(?m)^#{2,3} .*", lambda heading: bold(heading[0]), markdown)


def _styled(style: str, text: str) -> str:
    return f"{style}{text}{_RESET}" if text and has_styles(sys.stdout) else text


def has_styles(stream: TextIO) -> bool:
    """Return whether bold and colour may be written to the stream."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def terminal_width(stream: TextIO) -> int | None:
    """Return the number of columns of the stream's terminal, or None if it is no terminal."""
    if not stream.isatty():
        return None
    given = os.environ.get("COLUMNS", "")
    columns = int(given) if given.isdecimal() else os.get_terminal_size(stream.fileno()).columns
    return max(columns or _DEFAULT_WIDTH, _MIN_WIDTH)


def display_width(text: str) -> int:
    """Return the number of columns that one line takes."""
    plain = STYLE.sub("", text)
    return len(plain) if plain.isascii() else sum(map(_character_width, plain))


def _character_width(character: str) -> int:
    if character == _EMOJI_STYLE:  # It makes the character before it wide.
        return 1
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def fit(text: str, width: int) -> str:
    """Return the text with each line that is wider than `width` wrapped. No word is lost."""
    return "\n".join(part for line in text.expandtabs(4).split("\n") for part in _wrap(line, width))


def abridge(text: str, *, lines: int = 1, indent: int = 0) -> str:
    """Return as much of the text as fills so many lines of the terminal, after an indent. A pipe gets all of it."""
    if (width := terminal_width(sys.stdout)) is None:
        return text
    room = max(width - indent, _MIN_WIDTH)
    flowed = " ".join(text.split())
    if len(_wrap(flowed, room)) <= lines:
        return flowed
    end = 0
    for part in map(str.strip, _wrap(flowed, room - 1)[:lines]):
        end = flowed.index(part, end) + len(part)
    return f"{flowed[:end]}…"


def _wrap(line: str, width: int) -> list[str]:
    """Break one line between words, and a word that is wider than a line between characters."""
    if display_width(line) <= width or _LINK_OR_TOKEN.fullmatch(line):
        return [line]
    indent = _hanging_indent(line, width)
    lines, used = [""], 0
    for spaces, word in _WORD.findall(line.rstrip(" ")):
        for piece in _pieces(word, width - indent):
            size = display_width(piece)
            if used + len(spaces) + size > width:
                spaces = " " * indent
                lines.append("")
                used = 0
            lines[-1] += spaces + piece
            used += len(spaces) + size
            spaces = ""
    if line.endswith(" ") and used < width:  # As after a question.
        lines[-1] += " "
    return [each for each in lines if each]


def _pieces(word: str, room: int) -> list[str]:
    return [word] if display_width(word) <= room else [found[0] for found in _CHARACTER.finditer(word)]


def _hanging_indent(line: str, width: int) -> int:
    """Return the column where a line goes on: that of its last column, or else of its first word."""
    start = STYLE.sub("", line)[:width]
    prefixes = [_INDENT.findall(start)[0], *(start[: gap.end()] for gap in _COLUMN_GAP.finditer(start))]
    return max((size for size in map(display_width, prefixes) if size <= width * 0.45), default=0)
