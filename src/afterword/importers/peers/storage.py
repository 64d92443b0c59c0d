"""Reads a memory tool's JSON export or SQLite database, and never writes to it."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import MAX_DOCUMENT_BYTES, open_read_only_database, parse_record
from afterword.importers.documents import read_text
from afterword.importers.peers.peer import Skipped
from afterword.model.errors import Invalid
from afterword.support.text_io import encoding_of

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
_CLOSING = {"[": "]", "{": "}"}
_MAX_NESTING = 200


class Export(NamedTuple):
    """The content of a JSON export, and what of it was damaged."""

    data: Payload
    damage: list[Skipped]


def read_export(path: Path) -> Export:
    """Return a JSON file's content, which is empty if it is not JSON. A cut file gives the records before the cut."""
    start = _first_bytes(path)
    if not start.decode(encoding_of(start), "replace").lstrip().startswith(("{", "[")):
        return Export(Payload(None), [])
    text = read_text(path, MAX_DOCUMENT_BYTES)
    data = parse_record(text)
    if data.value is not None:
        return Export(data, [])
    return Export(
        parse_record(_cut_to_whole_records(text)), [Skipped("the end of the file", "It is cut short or damaged.")]
    )


def _cut_to_whole_records(text: str) -> str:
    """Return JSON that ends after the last whole record, with its brackets closed.

    A record is an object in an outermost list, or in a map at the top.
    """
    opened = ""
    end = 0
    open_at_end = ""
    for token in _TOKEN.finditer(text):
        if token[0] in _CLOSING:
            opened += token[0]
            if len(opened) > _MAX_NESTING:
                break
        elif token[0] in "]}":
            opened = opened[:-1]
            if token[0] == "}" and (opened == "{{" or (opened and opened.find("[") == len(opened) - 1)):
                end = token.end()
                open_at_end = opened
            if not opened:
                break
    return text[:end] + "".join(_CLOSING[each] for each in reversed(open_at_end))


def is_database(path: Path) -> bool:
    """Return whether the file is an SQLite database."""
    return _first_bytes(path).startswith(b"SQLite format 3\0")


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1024)


class PeerDatabase:
    """A peer's open SQLite database."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._run = connection.execute

    def columns(self, table: str) -> list[str]:
        """Return the table's column names, or none if there is no such table."""
        return [name for (name,) in self._run("SELECT name FROM pragma_table_info(?)", (table,)) if name.isidentifier()]

    def rows(self, table: str) -> Iterator[Payload]:
        """Yield the table's rows with every value as text, so that one which is not UTF-8 does not end the reading."""
        if names := self.columns(table):
            columns = ", ".join(f'CAST("{name}" AS BLOB)' for name in names)
            for row in self._run(f'SELECT {columns} FROM "{table}" ORDER BY rowid'):
                values = (value.decode(errors="replace") if value else value for value in row)
                yield Payload(dict(zip(names, values, strict=True)))


@contextmanager
def open_database(path: Path) -> Iterator[PeerDatabase]:
    """Open a peer's database read-only. An SQLite error becomes Invalid."""
    try:
        with closing(open_read_only_database(path)) as connection:
            yield PeerDatabase(connection)
    except apsw.Error as error:
        raise Invalid(
            f"This database cannot be read: {error}.", fix="Import a copy that sqlite3's `.backup` has made."
        ) from error
