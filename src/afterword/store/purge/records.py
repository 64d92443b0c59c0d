"""Erases secrets from a record, a page or a file. Its shape, its ids and its labels stay as they are."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import yaml
from msgspec import Struct
from msgspec.structs import replace

from afterword.model.access import Token
from afterword.model.errors import Invalid
from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.model.session import Briefing, Hinting
from afterword.model.telling import Part, Telling
from afterword.redaction.eraser import Eraser
from afterword.store import page as pages
from afterword.store.records import UpstreamRecord
from afterword.store.sql.entries import PageChange
from afterword.support.text_io import encoding_of

T = TypeVar("T")
# Bytes that are no text are decoded as lone surrogates, which the eraser cannot search.
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[^\udc80-\udcff]+")
# Other records refer to these, or they are no free text.
_KEPT_FIELDS = frozenset(
    (
        *("id", "project", "session", "agent", "role", "user", "author", "path", "hash", "fingerprint", "thread"),
        *("events", "derived_from", "episode", "needs", "gates", "sources", "generated", "stale_after", "max_length"),
        *("type", "status", "scope", "origin", "source", "confidence", "importance", "pinned"),
    )
)
_WITH_TEXTS = Event | Memory | Briefing | Hinting | Telling | Token | UpstreamRecord
_COMMENT = re.compile(r"(?<!\S)#.*")


def erased(record: T, eraser: Eraser) -> T:
    """Return a journal record without the secrets."""
    if isinstance(record, PageChange):
        return replace(record, path=eraser.erase_path(record.path), page=erased_page(record.page, eraser))
    if isinstance(record, Telling):
        return replace(record, parts=tuple(erased_part(part, eraser) for part in record.parts))
    return _erased_value(record, eraser) if isinstance(record, _WITH_TEXTS) else record


def erased_part(part: Part, eraser: Eraser) -> Part:
    """Return a part of what an agent was told without the secrets. Its matched words may be pieces of one."""
    new: Part = _erased_value(part, eraser)
    return new if new == part else replace(new, matched=())


def texts_of(record: object) -> list[str]:
    """Return the texts that `erased` may change."""
    if isinstance(record, PageChange):
        return [record.path, record.page]
    return list(_texts_in(record)) if isinstance(record, _WITH_TEXTS) else []


def _texts_in(value: object) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            if name not in _KEPT_FIELDS:
                yield from _texts_in(getattr(value, name))


def erased_page(page: str, eraser: Eraser) -> str:
    """Return a page without the secrets.

    `[purged]` is not valid everywhere in YAML, so each value that changes is put in quotes.
    """
    if not eraser.may_change(page):
        return page
    front, body = pages.split(page)
    try:
        pages.load(front)  # It is within the limits.
        root = yaml.compose(front, yaml.BaseLoader)
    except (Invalid, yaml.YAMLError):
        return eraser.erase_text(page)
    parts = []
    done = 0
    for node, is_kept in _scalars(root, is_kept=False):
        start, end = node.start_mark.index, node.end_mark.index
        written = front[start:end]
        new = node.value if is_kept else eraser.erase_text(node.value)
        if new != node.value:
            written = json.dumps(new, ensure_ascii=False) + written[len(written.rstrip()) :]
        parts += [_erased_comments(front[done:start], eraser), written]
        done = end
    head = page[: len(page) - len(body)]
    return head.replace(front, "".join(parts) + _erased_comments(front[done:], eraser), 1) + _erased_body(body, eraser)


def erased_file(path: str, data: bytes, eraser: Eraser) -> bytes:
    """Return a file without the secrets. It keeps its encoding, its line ends and any bytes that are no text."""
    encoding = encoding_of(data, lenient=True)
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError:  # Damaged UTF-16 or UTF-32. The scan after a purge reports a file that still holds a secret.
        return data
    if _UNDECODED.search(text) or not path.lower().endswith(".md"):
        new = _DECODED.sub(lambda run: eraser.erase_text(run[0]), text)
    else:
        plain = text.replace("\r\n", "\n")
        new = erased_page(plain, eraser)
        if new == plain:
            return data
        if plain != text:
            new = new.replace("\n", "\r\n")
    return data if new == text else new.encode(encoding, "surrogateescape")


def _erased_value(value: Any, eraser: Eraser) -> Any:
    if type(value) is str:  # Not an enum's.
        return eraser.erase_text(value)
    if isinstance(value, tuple):
        return tuple(_erased_value(item, eraser) for item in value)
    if isinstance(value, Struct):
        names = (name for name in value.__struct_fields__ if name not in _KEPT_FIELDS)
        return replace(value, **{name: _erased_value(getattr(value, name), eraser) for name in names})
    return value


def _erased_body(body: str, eraser: Eraser) -> str:
    """Return a page's body without the secrets.

    It is searched as its memory's text, which has no line break at its end.
    """
    text = body.rstrip()
    return eraser.erase_text(text) + body[len(text) :]


def _erased_comments(between_values: str, eraser: Eraser) -> str:
    return _COMMENT.sub(lambda comment: "#" + eraser.erase_text(comment[0][1:]), between_values)


def _scalars(node: yaml.Node | None, *, is_kept: bool) -> Iterator[tuple[yaml.ScalarNode, bool]]:
    """Yield the scalars of a YAML node in the order in which they are written, each with whether it must stay."""
    if isinstance(node, yaml.ScalarNode):
        yield node, is_kept
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scalars(item, is_kept=is_kept)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _scalars(key, is_kept=True)
            yield from _scalars(value, is_kept=is_kept or str(key.value) in _KEPT_FIELDS)
