"""Mem0 2: what `get_all` or `history` returns, saved as JSON, or the database of that history."""

from collections.abc import Iterator
from pathlib import Path

from afterword.agents.payload import Payload
from afterword.importers.note_status import status_in_fields
from afterword.importers.peers.peer import ImportedMemory, Peer, Place, Record, Skipped, identifier, memory_type, moment
from afterword.importers.peers.storage import database, is_database, read_export
from afterword.importers.upsert import Draft
from afterword.model.memory import MemoryType
from afterword.text.strings import digest

_DEFAULT_PAGE = 20


def _listed(data: Payload) -> list[Payload]:
    return list(data["results"] or data["memories"] or data)


def recognises(path: Path) -> bool:
    if is_database(path):
        with database(path) as opened:
            return "new_memory" in opened.columns("history")
    data = read_export(path).data
    has_memories = any(row["id"] and row.text("memory", "new_memory") for row in _listed(data))
    return has_memories or data.value == {"results": []}


def read(path: Path) -> Iterator[Record]:
    if is_database(path):
        with database(path) as opened:
            rows = list(opened.rows("history"))
    else:
        data, damage = read_export(path)
        rows = _listed(data)
        yield from damage
        if len(rows) == _DEFAULT_PAGE and data["results"]:
            yield Skipped("any memories after the first 20", "`get_all` stops there, unless it is given `top_k`.")
    # A history is oldest first, and only its last word on each memory counts.
    latest = {row.text("memory_id") or identifier(row) or digest(repr(row.value)): row for row in rows}
    for id, row in latest.items():
        if row.text("event") == "DELETE":
            yield Skipped("memories", "Deleted there.")
        elif text := row.text("memory", "new_memory"):
            about = row["metadata"]
            draft = Draft(
                id=id,
                text=text,
                type=memory_type(about.text("type", "category"), MemoryType.FACT),
                time=moment(row, "updated_at", "created_at"),
                expires=moment(row, "expiration_date"),
                status=status_in_fields(about),
            )
            yield ImportedMemory(Place(about.text("project"), (about.text("cwd"),)), draft)
        else:
            yield Skipped("memories", "Empty, or of an unknown shape.")


PEER = Peer(name="mem0", label="a Mem0 export", recognises=recognises, read=read)
