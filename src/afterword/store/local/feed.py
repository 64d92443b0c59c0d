"""The journal as a feed of changes. A cursor names the last line that was read."""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile

from afterword.store.local.journal import Journal, Position
from afterword.store.sql.entries import Entry

_CURSOR = re.compile(r"(\d{1,8})-(\d{1,12})-([0-9a-f]{8})")
_RECENT_BYTES = 128 * 1024


def entries_after(journal: Journal, end: Position, after: str, limit: int) -> list[tuple[str, Entry]]:
    """Return up to `limit` entries after a cursor, each with its own. With an unknown cursor, return the latest."""
    lines = _lines_after(journal, end, after)
    if lines is None:
        segment, offset = end if end.offset else Position(end.segment - 1, 0)
        chosen = list(durable_lines(journal, end, Position(segment, max(0, offset - _RECENT_BYTES))))[-limit:]
    else:
        chosen = list(islice(lines, limit))
    return [(f"{at.segment}-{at.offset}-{entry.checksum}", entry) for entry, at in chosen]


def _lines_after(journal: Journal, end: Position, cursor: str) -> Iterator[tuple[Entry, Position]] | None:
    """Return the lines after a cursor, or None if it is unknown.

    Retention moves lines within their segment, so the line at the offset is checked to be the one that was meant.
    """
    if not (match := _CURSOR.fullmatch(cursor)):
        return None
    segment, offset = int(match[1]), int(match[2])
    lines = durable_lines(journal, end, Position(segment, offset))
    first = next(lines, None)
    if first and first[1] == (segment, offset) and first[0].checksum == match[3]:
        return lines
    lines = dropwhile(
        lambda line: line[1].segment == segment and line[0].checksum != match[3],
        durable_lines(journal, end, Position(segment, 0)),
    )
    first = next(lines, None)
    return lines if first and first[1].segment == segment else None


def durable_lines(journal: Journal, end: Position, start: Position) -> Iterator[tuple[Entry, Position]]:
    """Yield the undamaged lines from `start` up to `end`, past which a write may still be under way."""
    return ((entry, at) for entry, at in takewhile(lambda line: line[1] < end, journal.read(start)) if entry)
