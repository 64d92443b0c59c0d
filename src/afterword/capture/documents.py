"""Other people's text files, in whatever encoding, and markdown's front matter and sections."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import ANSI
from afterword.files import encoding_of
from afterword.model.errors import Invalid
from afterword.store.page import load, split

MAX_FILE = 4 * 1024 * 1024
_FIELD = re.compile(r"^[ \t]*([\w-]+):[ \t]+(.+)$", re.MULTILINE)
_HEADING = re.compile(r"(?:#{1,6}|={1,6}) +(\S.*)")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,}|~{4,}|\^{3,}|\*{4,})\s*")


class Document(NamedTuple):
    fields: Payload
    body: str


class Section(NamedTuple):
    heading: str
    text: str


def read_text(path: Path, limit: int = MAX_FILE) -> str:
    try:
        if not path.is_file():
            raise Invalid("It is not a regular file.")
        if path.stat().st_size > limit:
            raise Invalid(f"It is larger than {limit >> 20} MiB.")
        data = path.read_bytes()
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from error
    encoding = encoding_of(data)
    text = data.decode(encoding, ANSI if encoding.startswith("utf-8") else "replace")
    if (sample := text[:2000].rstrip("\0")).count("\0") > max(1, len(sample) // 20):
        raise Invalid("It is not text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def document(text: str) -> Document:
    front, body = split(text)
    try:
        fields = load(front)
    except Invalid:
        # Models write `description: Plan: phase 2`, which is no YAML. Or it was only text between two rules.
        fields = {key: value.strip().strip("\"'") for key, value in _FIELD.findall(front)}
        if len(fields) < sum(bool(line.strip()) for line in front.splitlines()):
            body = text
    return Document(Payload(fields), body.strip())


def sections(body: str) -> Iterator[Section]:
    """Of markdown, reStructuredText or AsciiDoc. The first may have no heading."""
    heading, is_code = "", False
    lines: list[str] = []
    for line in body.split("\n"):
        is_code ^= line.lstrip().startswith(("```", "~~~")) and not _UNDERLINE.fullmatch(line)
        marked = None if is_code else _HEADING.fullmatch(line)
        is_underline = not is_code and _UNDERLINE.fullmatch(line)
        if marked or (is_underline and lines and lines[-1].strip()):
            following = marked[1].rstrip("# ") if marked else lines.pop().strip()
            if heading or any(lines):
                yield Section(heading, "\n".join(lines).strip("\n"))
            heading, lines = following, []
        elif not is_underline:
            lines.append(line)
    yield Section(heading, "\n".join(lines).strip("\n"))
