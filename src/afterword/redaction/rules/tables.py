"""Finds secrets in the columns of tables: Markdown, a database client's, CSV, aligned text and SQL's INSERT."""

import re
from collections.abc import Iterator

from afterword.redaction.rules.names import PASSWORD, names_password, names_secret
from afterword.redaction.rules.shapes import Shape, shape_of
from afterword.redaction.rules.words import Span, Word
from afterword.text.lazy_regex import lazy_regex

COLUMN = rf"{PASSWORD}|pass|pw|secret|token|key|credential|\bpin\b"
_IN_HEADER = r"""[\w .()/\-|,;\t"'`*#\x{80}-\x{ffff}]*"""
HEADER = rf"(?im)^{_IN_HEADER}(?:{COLUMN}){_IN_HEADER}$"
_MAX_ROW_CHARS = 2000
_CELLS = (
    lazy_regex(r"([^|│┃║]*)(?:[|│┃║]|\Z)"),
    lazy_regex(r"([^\t]*)(?:\t|\Z)"),
    lazy_regex(r"""( *"[^"]*"| *'[^']*'|[^,]*)(?:,|\Z)"""),
    lazy_regex(r"""( *"[^"]*"|[^;]*)(?:;|\Z)"""),
    lazy_regex(r" *(\S+(?: \S+)*)"),
)
_BETWEEN_CELLS = lazy_regex(r"[|,;\t│┃║]|  ")
_HEADING = lazy_regex(r"[^\W\d][\w .()/\-]{0,40}|#|\d+|")
_END_OF_JSON = lazy_regex(r'" ?\}')
_RULING = lazy_regex(r"[\s|:+=\-─-╿]*")
_PADDING = " \t\"'`*"
_NO_VALUE = lazy_regex(
    r"(?i)(?:yes|none|required|optional|string|text|varchar|hidden|unset|empty|missing|same|unchanged|default|hashed"
    r"|valid|invalid|correct|wrong|any|\d{1,3})"
)
_INSERT_COLUMNS = lazy_regex(r"\(([^()]{1,1000})\)\s*(?i:values)\s*")
_SQL_VALUE = lazy_regex(r"\s*(?:[NE]?'((?:[^']|''){0,2000}+)'|\w*\([^()]{0,500}\)|[^,()']{0,100})\s*([,)])")
_NEXT_SQL_ROW = lazy_regex(r"\s*,?\s*\(")


def in_columns(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the secrets below a line that may be a table's header."""
    line = text[start:end].strip()
    if len(line) > _MAX_ROW_CHARS or line.endswith((",", ";", ".")) or not _BETWEEN_CELLS.search(line):
        return
    for cell in _CELLS:
        header = _split_cells(cell, text, start, end)
        if columns := _secret_columns(header):
            for row in _rows(cell, text, end, len(header)):
                yield from ((row[n].start, row[n].end) for n in columns if _is_secret(row[n].text, columns[n]))
                if _secret_columns(row):  # It is read as a header next.
                    break
            return


def in_insert(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the secrets among the values of an INSERT that names its columns."""
    if not (columns := _INSERT_COLUMNS.match(text, end)):
        return
    names = [name.strip(_PADDING + "\n") for name in columns[1].split(",")]
    position = columns.end()
    while row := _NEXT_SQL_ROW.match(text, position):
        position = row.end()
        for name in names:
            if not (value := _SQL_VALUE.match(text, position)):
                return
            position = value.end()
            if value[1] and names_secret(name) and _is_secret(value[1], _min_shape(name)):
                yield value.span(1)


def _secret_columns(header: list[Word]) -> dict[int, Shape]:
    """Return the numbers of the columns that hold secrets, each with what its cells must look like."""
    names = [cell.text for cell in header]
    # A listing's line numbers are no column.
    if sum(bool(name) and not name.isdigit() for name in names) < 2 or not all(map(_HEADING.fullmatch, names)):
        return {}
    return {column: _min_shape(name) for column, name in enumerate(names) if _is_secret_heading(name)}


def _rows(cell: re.Pattern[str], text: str, header_end: int, width: int) -> Iterator[list[Word]]:
    """Yield the rows below a header."""
    start = header_end + 1
    while start < len(text):
        end = text.find("\n", start, start + _MAX_ROW_CHARS)
        end = min(len(text), start + _MAX_ROW_CHARS) if end < 0 else end
        if closing := _END_OF_JSON.search(text, start, end):
            end = closing.start()
        if not text[start:end].strip():
            return
        if not _RULING.fullmatch(text, start, end):
            row = _split_cells(cell, text, start, end)
            if len(row) != width:
                return
            yield row
        start = end + 1


def _split_cells(cell: re.Pattern[str], text: str, start: int, end: int) -> list[Word]:
    """Return the cells of one line, without their padding. `cell` is the pattern of one cell."""
    cells = []
    for match in cell.finditer(text, start, end):
        opened = match[1].lstrip(_PADDING)
        first = match.end(1) - len(opened)
        inner = opened.rstrip(_PADDING)
        cells.append(Word(first, first + len(inner), inner))
        if match.end(1) == end:
            break
    return cells


def _is_secret_heading(name: str) -> bool:
    is_name = len(name.split()) <= 3 and not any(map(str.isdigit, name))
    return is_name and name not in ("PASS", "Pass") and names_secret(name)


def _min_shape(name: str) -> Shape:
    """Return what a cell must look like. A column of keys or tokens often holds only their names."""
    return Shape.PLAIN if names_password(name) else Shape.LIKELY


def _is_secret(cell: str, min_shape: Shape) -> bool:
    """Return whether a cell of a secret column holds a passphrase, or a word of at least that shape."""
    if " " in cell:
        words = cell.split()
        return (
            min_shape is Shape.PLAIN
            and len(words) >= 4
            and all(word.isalpha() and len(word) > 3 for word in words)
            and cell.islower()
        )
    return shape_of(cell) >= min_shape and not _NO_VALUE.fullmatch(cell) and not (cell.isalpha() and names_secret(cell))
