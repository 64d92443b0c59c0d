"""A peer's JSON export or SQLite database, only ever read."""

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
    data: Payload
    damage: list[Skipped]


def read_export(path: Path) -> Export:
    """Of one that was cut short, the records before the cut. Empty if it is not JSON."""
    start = _start(path)
    if not start.decode(encoding_of(start), "replace").lstrip().startswith(("{", "[")):
        return Export(Payload(None), [])
    text = read_text(path, MAX_DOCUMENT_BYTES)
    if (whole := parse_record(text)).value is not None:
        return Export(whole, [])
    return Export(parse_record(_whole_records(text)), [Skipped("the end of the file", "It is cut short or damaged.")])


def _whole_records(text: str) -> str:
    """A record is an object in an outermost list, or in a map at the top."""
    opened, end, owed = "", 0, ""
    for token in _TOKEN.finditer(text):
        if token[0] in _CLOSING:
            if len(opened := opened + token[0]) > _MAX_NESTING:
                break
        elif token[0] in "]}":
            opened = opened[:-1]
            if token[0] == "}" and (opened == "{{" or (opened and opened.find("[") == len(opened) - 1)):
                end, owed = token.end(), opened
            if not opened:
                break
    return text[:end] + "".join(_CLOSING[each] for each in reversed(owed))


def is_database(path: Path) -> bool:
    return _start(path).startswith(b"SQLite format 3\0")


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1024)


class PeerDatabase:
    def __init__(self, connection: apsw.Connection) -> None:
        self._run = connection.execute

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self._run("SELECT name FROM pragma_table_info(?)", (table,)) if name.isidentifier()]

    def rows(self, table: str) -> Iterator[Payload]:
        """Every value as text, so that one which is not UTF-8 does not end the reading."""
        if names := self.columns(table):
            columns = ", ".join(f'CAST("{name}" AS BLOB)' for name in names)
            for row in self._run(f'SELECT {columns} FROM "{table}" ORDER BY rowid'):
                values = (value and value.decode(errors="replace") for value in row)
                yield Payload(dict(zip(names, values, strict=True)))


@contextmanager
def database(path: Path) -> Iterator[PeerDatabase]:
    try:
        with closing(open_read_only_database(path)) as connection:
            yield PeerDatabase(connection)
    except apsw.Error as error:
        raise Invalid(
            f"This database cannot be read: {error}.", fix="Import a copy that sqlite3's `.backup` has made."
        ) from error
