"""Reads a transcript file as records: JSONL or one JSON document, compressed or not, in any Unicode encoding."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from afterword.agents.compressed_files import DamagedCompression, open_decompressed, uncompressed_name
from afterword.agents.payload import MAX_LINE_BYTES, Payload
from afterword.model.errors import Invalid
from afterword.support.text_io import encoding_of, read_user_text

if TYPE_CHECKING:
    import apsw

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024
DAMAGED = Payload(None)
_OPENING_BYTES = 256
# No other form of Unicode begins so, and the detector takes longer than parsing a small transcript.
_UTF8_OPENINGS = (b'{"', b"{\n ", b"{\n\t")
_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_SEPARATOR = re.compile(r"[\s,]*")
_decode = msgspec.json.Decoder().decode


def opening_text(path: Path) -> tuple[str, str]:
    """Return the start of a file as text, and the file's Unicode encoding."""
    with open_decompressed(path) as file:
        start = file.read1(_OPENING_BYTES)
    encoding = "utf-8" if start.startswith(_UTF8_OPENINGS) else encoding_of(start)
    return start.decode(encoding, "replace"), encoding


def file_records(path: Path) -> Iterator[Payload]:
    """Yield each line of a JSONL file, or a JSON document and then each of its `messages`.

    What is damaged or too long gives an empty payload.
    """
    start, encoding = opening_text(path)
    may_be_document = uncompressed_name(path).endswith(".json") or start.split("\n")[0].strip() == "{"
    document = _document_records(read_document(path)) if may_be_document else []
    yield from document or line_records(path, encoding)


def read_document(path: Path) -> str:
    """Return the text of a transcript that has to be read whole, or nothing for binary data."""
    with open_decompressed(path) as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise Invalid(f"It is one document of more than {MAX_DOCUMENT_BYTES >> 20} MiB.")
    return _decode_text(data)


def line_records(path: Path, encoding: str = "utf-8") -> Iterator[Payload]:
    """Yield the records of a JSONL file whose encoding is known, as that of an agent's own file is."""
    # UTF-8 is parsed without being decoded first, which takes half the time. A damaged line then spoils no other.
    is_utf8 = encoding.startswith("utf-8")
    file = open_decompressed(path)
    with file if is_utf8 else io.TextIOWrapper(file, encoding, errors="replace") as lines:
        try:
            while line := lines.readline(MAX_LINE_BYTES):
                if not line.isspace():
                    yield parse_record(line)
        except DamagedCompression:
            yield DAMAGED


def parse_record(line: str | bytes) -> Payload:
    """Parse one JSON value. Damaged input gives an empty payload."""
    try:
        return Payload(_decode(line))
    except (ValueError, RecursionError):
        # The standard parser also takes NaN, and half of a surrogate pair.
        return Payload.parse(_decode_text(line) if isinstance(line, bytes) else line)


def _decode_text(data: bytes) -> str:
    """Return the text, or nothing for binary data."""
    try:
        if data.startswith(_UTF8_OPENINGS):
            with suppress(UnicodeError):
                return data.decode()
        return read_user_text(data, lenient=True)
    except UnicodeError:
        return ""


def _document_records(text: str) -> list[Payload]:
    """Return a JSON document and its messages, or nothing if the text is no document.

    Of one that was cut short, the messages before the cut are returned.
    """
    if (whole := parse_record(text)).value is not None:
        return [whole, *whole["messages"]]
    opening = _MESSAGES.search(text)
    if not opening:
        return []
    head = parse_record(f"{text[: opening.end()]}]}}")
    if not head:
        return []
    found = [head]
    at = opening.end()
    with suppress(ValueError, RecursionError):
        while between := _SEPARATOR.match(text, at):
            message, at = json.JSONDecoder().raw_decode(text, between.end())
            found.append(Payload(message))
    return [*found, DAMAGED]


def open_read_only_database(path: Path) -> "apsw.Connection":
    """Open another program's SQLite database for reading."""
    import apsw  # The spooler imports this module, and must start quickly.

    with path.open("rb") as file:
        # To read a database in WAL mode, SQLite makes two files beside it. Without a log, no program has it open.
        is_at_rest = file.read(19)[18:] == b"\2" and not Path(f"{path.resolve()}-wal").exists()
    address = path.resolve().as_uri() + ("?immutable=1" if is_at_rest else "")
    connection = apsw.Connection(address, flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
    connection.set_busy_timeout(5000)
    return connection
