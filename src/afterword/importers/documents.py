"""Reads other people's text files, and splits markdown into front matter and sections."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword.agents.payload import Payload
from afterword.model.errors import Invalid
from afterword.store.front_matter import load_toml, repair, split_toml
from afterword.store.page import MAX_NESTING, load, split
from afterword.support.text_io import read_user_text
from afterword.text.keys import plain_key
from afterword.text.markdown import trim

MAX_FILE = 4 * 1024 * 1024
_FIELD = re.compile(r"^[ \t]*([\w-]+):[ \t]+(.+)$", re.MULTILINE)
# YAML takes `tags: #a #b` for a comment.
_BARE_TAGS = re.compile(r"^(tags?:[ \t]+|[ \t]*-[ \t]+)(#[\w/][^\n\"\\]*)$", re.MULTILINE | re.IGNORECASE)
# What a template has left unfilled: Obsidian's and Templater's.
_PLACEHOLDER = re.compile(r"(?:\[\[)?(?:\{\{[^{}]*\}\}|<%[^%]*%>)(?:[ T](?:\{\{[^{}]*\}\}|<%[^%]*%>))*(?:\]\])?")
_NO_VALUE = ("", "null", "~")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_HEADING = re.compile(r"(?:#{1,6}|={1,6}) +(\S.*)")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,}|~{4,}|\^{3,}|\*{4,})\s*")


class Document(NamedTuple):
    """A text's front matter and the body below it."""

    fields: Payload
    body: str

    def entries(self, *names: str) -> list[tuple[str, str]]:
        """Return the key as typed and the value of each of these fields that is filled in, in the order of `names`."""
        filled = [(plain_key(key), key, value) for key, value in flattened(self.fields) if is_filled_in(value)]
        return [(key, value) for name in map(plain_key, names) for plain, key, value in filled if plain == name]

    def text(self, *names: str) -> str:
        """Return the value of the first of these fields that is filled in, however its key is spelt, or ""."""
        return next((value for _, value in self.entries(*names)), "")


class Section(NamedTuple):
    """A heading and the text up to the next one."""

    heading: str
    text: str


def read_text(path: Path, limit: int = MAX_FILE) -> str:
    """Return a file's text with Unix line ends. Raise Invalid if it is too large, unreadable or not text."""
    try:
        if not path.is_file():
            raise Invalid("It is not a regular file.")
        if path.stat().st_size > limit:
            raise Invalid(f"It is larger than {limit >> 20} MiB.")
        text = read_user_text(path.read_bytes(), lenient=True)
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise Invalid("It is not text, or its encoding is unclear.", fix="Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_document(text: str) -> Document:
    """Split a text into its YAML or TOML front matter and its body. Of malformed YAML, take what can be read."""
    if toml := split_toml(text):
        with suppress(Invalid):
            return Document(Payload(load_toml(toml[0])), trim(toml[1]))
    front, body = split(text)
    front = repair(_BARE_TAGS.sub(r'\1"\2"', front))
    try:
        fields = load(front)
    except Invalid:
        # A value may be unfinished. Or it was only text between two rules.
        fields = {}
        for entry in filter(str.strip, re.split(r"\n(?=\w)", front)):
            try:
                fields |= load(entry)
            except Invalid:
                found = _FIELD.findall(entry)
                fields |= {key: value.strip().strip("\"'") for key, value in found}
                if len(found) < len([line for line in entry.splitlines() if line.strip()]):
                    body = text
    return Document(Payload(fields), trim(body))


def is_filled_in(value: str) -> bool:
    """Return whether a field's value is more than nothing, or than a template's placeholder."""
    return value.lower() not in _NO_VALUE and not _PLACEHOLDER.fullmatch(value)


def flattened(fields: Payload) -> Iterator[tuple[str, str]]:
    """Yield each field with its value as text. A list's items are joined by commas, and a table's keys follow a dot."""
    if isinstance(fields.value, dict):
        for key, value in fields.value.items():
            yield from _flattened(str(key), value, depth=0)


def _flattened(key: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if depth > MAX_NESTING:
        return
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}", inner, depth + 1)
    elif (text := _as_text(value)) is not None:
        yield key, text
    elif isinstance(value, list):
        items = [_as_text(item) for item in value]
        if None not in items:
            yield key, ", ".join(filter(None, items))
        else:
            for item in value:
                yield from _flattened(key, item, depth + 1)


def _as_text(value: object) -> str | None:
    """Return a single value as text, or None for a list or a table."""
    match value:
        case [[str(name)]]:  # YAML reads a wikilink without quotes as a list in a list.
            return f"[[{name}]]"
        case list() | dict():
            return None
    return "" if value is None else str(value).strip()


def sections(body: str) -> Iterator[Section]:
    """Yield the sections of markdown, reStructuredText or AsciiDoc. The first may have no heading."""
    heading, fence = "", ""
    lines: list[str] = []
    for line in body.split("\n"):
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
            lines.append(line)
            continue
        marked = _HEADING.fullmatch(line)
        is_rule = bool(_UNDERLINE.fullmatch(line))
        underlines_heading = is_rule and bool(lines and lines[-1].strip())
        opening = _FENCE.match(line)
        if opening and not underlines_heading:
            fence = opening[1]
            is_rule = False
        if marked or underlines_heading:
            following = marked[1].rstrip("# ") if marked else lines.pop().strip()
            if heading or any(lines):
                yield Section(heading, "\n".join(lines).strip("\n"))
            heading, lines = following, []
        elif not is_rule:
            lines.append(line)
    yield Section(heading, "\n".join(lines).strip("\n"))
