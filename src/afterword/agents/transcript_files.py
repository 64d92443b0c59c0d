"""A transcript file as records, whether it is JSONL or one JSON document, and in whatever encoding it was saved."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from afterword.agents.payload import MAX_LINE, Payload
from afterword.model.errors import Invalid
from afterword.support.text_io import encoding_of, read_user_text

if TYPE_CHECKING:
    import apsw

MAX_DOCUMENT = 256 * 1024 * 1024
DAMAGED = Payload(None)
_OPENING = 256
_BUFFER = 256 * 1024
_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_BETWEEN = re.compile(r"[\s,]*")
_decode = msgspec.json.Decoder().decode


def opening_text(path: Path) -> tuple[str, str]:
    """Return the start of a file as text, and the file's Unicode encoding."""
    with path.open("rb") as file:
        start = file.read(_OPENING)
    encoding = encoding_of(start)
    return start.decode(encoding, "replace"), encoding


def file_records(path: Path) -> Iterator[Payload]:
    """A document gives itself, then each of its `messages`. What is damaged or too long is an empty payload."""
    start, encoding = opening_text(path)
    if path.suffix == ".json" or start.split("\n")[0].strip() == "{":
        if path.stat().st_size > MAX_DOCUMENT:
            raise Invalid(f"It is one JSON document of more than {MAX_DOCUMENT >> 20} MiB.")
        if document := _document(_text(path.read_bytes())):
            yield from document
            return
    yield from line_records(path, encoding)


def line_records(path: Path, encoding: str = "utf-8") -> Iterator[Payload]:
    """Yield the records of a JSONL file whose encoding is known, as that of an agent's own file is."""
    # UTF-8 is parsed without being decoded first, which takes half the time. A damaged line then spoils no other.
    is_utf8 = encoding.startswith("utf-8")
    with path.open("rb", _BUFFER) if is_utf8 else path.open(encoding=encoding, errors="replace") as lines:
        while line := lines.readline(MAX_LINE):
            if not line.isspace():
                yield parsed(line)


def parsed(line: str | bytes) -> Payload:
    try:
        return Payload(_decode(line))
    except (ValueError, RecursionError):
        # The standard parser also takes NaN, and half of a surrogate pair.
        return Payload.parse(_text(line) if isinstance(line, bytes) else line)


def _text(data: bytes) -> str:
    """Return the text, or nothing for binary data."""
    try:
        return read_user_text(data, lenient=True)
    except UnicodeError:
        return ""


def _document(text: str) -> list[Payload]:
    """Of one that was cut short, the messages before the cut. Empty if it is no document."""
    if (whole := parsed(text)).value is not None:
        return [whole, *whole["messages"]]
    if not (opening := _MESSAGES.search(text)) or not (head := parsed(f"{text[: opening.end()]}]}}")):
        return []
    found, at = [head], opening.end()
    with suppress(ValueError, RecursionError):
        while between := _BETWEEN.match(text, at):
            message, at = json.JSONDecoder().raw_decode(text, between.end())
            found.append(Payload(message))
    return [*found, DAMAGED]


def read_only_database(path: Path) -> "apsw.Connection":
    import apsw  # The spooler imports this module, and has no time for it.

    with path.open("rb") as file:
        # To read a database in WAL mode, SQLite makes two files beside it. Without a log, no program has it open.
        is_at_rest = file.read(19)[18:] == b"\2" and not Path(f"{path.resolve()}-wal").exists()
    address = path.resolve().as_uri() + ("?immutable=1" if is_at_rest else "")
    connection = apsw.Connection(address, flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
    connection.set_busy_timeout(5000)
    return connection
