"""Reads Mem0 2: what `get_all` or `history` returns, saved as JSON, or the database of that history."""

from collections.abc import Iterator
from pathlib import Path

from afterword.agents.payload import Payload
from afterword.importers.note_status import status_in_fields
from afterword.importers.peers.peer import (
    ImportedMemory,
    Peer,
    Place,
    Record,
    Skipped,
    first_time,
    memory_type,
    record_id,
)
from afterword.importers.peers.storage import is_database, open_database, read_export
from afterword.importers.upsert import Draft
from afterword.model.memory import MemoryType
from afterword.text.strings import digest

_DEFAULT_PAGE_SIZE = 20


def _rows(data: Payload) -> list[Payload]:
    return list(data["results"] or data["memories"] or data)


def recognises(path: Path) -> bool:
    """Return whether the file is an export or a history database of Mem0."""
    if is_database(path):
        with open_database(path) as opened:
            return "new_memory" in opened.columns("history")
    data = read_export(path).data
    has_memories = any(row["id"] and row.text("memory", "new_memory") for row in _rows(data))
    return has_memories or data.value == {"results": []}


def read(path: Path) -> Iterator[Record]:
    """Yield the latest text of each memory that was not deleted."""
    if is_database(path):
        with open_database(path) as opened:
            rows = list(opened.rows("history"))
    else:
        data, damage = read_export(path)
        rows = _rows(data)
        yield from damage
        if len(rows) == _DEFAULT_PAGE_SIZE and data["results"]:
            yield Skipped("any memories after the first 20", "`get_all` stops there, unless it is given `top_k`.")
    # A history is oldest first, and only its last word on each memory counts.
    latest = {row.text("memory_id") or record_id(row) or digest(repr(row.value)): row for row in rows}
    for id, row in latest.items():
        if row.text("event") == "DELETE":
            yield Skipped("memories", "Deleted there.")
        elif text := row.text("memory", "new_memory"):
            metadata = row["metadata"]
            draft = Draft(
                id=id,
                text=text,
                type=memory_type(metadata.text("type", "category"), MemoryType.FACT),
                time=first_time(row, "updated_at", "created_at"),
                expires=first_time(row, "expiration_date"),
                status=status_in_fields(metadata),
            )
            yield ImportedMemory(Place(metadata.text("project"), (metadata.text("cwd"),)), draft)
        else:
            yield Skipped("memories", "Empty, or of an unknown shape.")


PEER = Peer(name="mem0", label="a Mem0 export", recognises=recognises, read=read)
