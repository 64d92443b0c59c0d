"""What a peer's file declares, and what reading its data gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from afterword.agents.payload import Payload
from afterword.importers.peers.links import LinkNamer
from afterword.importers.upsert import Draft
from afterword.model.event import RawEvent
from afterword.model.memory import Anchor, MemoryType

_TYPES = {
    **{label.value: label for label in MemoryType},
    **dict.fromkeys(("bugfix", "incident"), MemoryType.BUG),
    **dict.fromkeys(("discovery", "project", "invariant"), MemoryType.FACT),
    **dict.fromkeys(("user", "feedback", "rule"), MemoryType.PREFERENCE),
    **dict.fromkeys(("procedure", "runbook", "guide"), MemoryType.WORKFLOW),
    "gotcha": MemoryType.LESSON,
    "concept": MemoryType.ARCHITECTURE,
    "session summary": MemoryType.SESSION,
}


class Place(NamedTuple):
    """All that a peer knows of a project. It may know nothing."""

    name: str = ""
    folders: tuple[str, ...] = ()
    remote: str = ""


class ImportedMemory(NamedTuple):
    place: Place
    draft: Draft
    # The files that it was drawn from, beyond its anchors. Capture rules hold for them too.
    read: tuple[str, ...] = ()
    # For a page: returns its text with the links to other pages named as the store needs them.
    relink: Callable[[str, LinkNamer], str] | None = None
    # The agent's id of the session that it was drawn from, if that is known.
    session: str = ""


class ImportedEvent(NamedTuple):
    place: Place
    agent: str
    # It has a key.
    event: RawEvent


class Skipped(NamedTuple):
    """One record or file. The summary counts those with the same words."""

    what: str
    why: str


Record = ImportedMemory | ImportedEvent | Skipped


@dataclass(frozen=True, kw_only=True)
class Peer:
    name: str
    # Completes "It is ...".
    label: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path], Iterator[Record]]
    # Its usual files, or folders to search, whether or not they exist.
    places: Callable[[], list[Path]] = list
    # Its data is a folder of markdown, which --from may declare to be its own.
    keeps_pages: bool = False


def is_memory_type(label: str) -> bool:
    return label.lower() in _TYPES


def memory_type(label: str, default: MemoryType = MemoryType.NOTE) -> MemoryType:
    return _TYPES.get(label.lower(), default)


def moment(record: Payload, *keys: str) -> datetime | None:
    return next((time for time in map(record.time, keys) if time and time.year >= 1970), None)


def identifier(record: Payload) -> str:
    return record.text("id") or str(record.number("id") or "")


def strings(listed: Payload) -> tuple[str, ...]:
    """The list may be JSON inside a string."""
    return tuple(each.value for each in listed.decoded() if isinstance(each.value, str) and each.value.strip())


def anchors(listed: Payload) -> tuple[Anchor, ...]:
    """Without hashes: nothing says what the files were at the time."""
    return tuple(map(Anchor, strings(listed)))


def bullets(items: tuple[str, ...]) -> str:
    return "\n".join(f"- {item}" for item in items)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
