"""The `Peer` declaration, the records that a peer's reader yields, and helpers that readers share."""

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
    **{label.value: label for label in MemoryType if label is not MemoryType.EPISODE},
    **dict.fromkeys(("bugfix", "incident"), MemoryType.BUG),
    **dict.fromkeys(("discovery", "project", "invariant"), MemoryType.FACT),
    **dict.fromkeys(("user", "feedback", "rule"), MemoryType.PREFERENCE),
    **dict.fromkeys(("procedure", "runbook", "guide"), MemoryType.WORKFLOW),
    "gotcha": MemoryType.LESSON,
    "concept": MemoryType.ARCHITECTURE,
    "session summary": MemoryType.SESSION,
}


class Place(NamedTuple):
    """The little that a peer knows of a record's project. It may know nothing."""

    name: str = ""
    folders: tuple[str, ...] = ()
    remote: str = ""


class ImportedMemory(NamedTuple):
    """A memory that was read from a peer."""

    place: Place
    draft: Draft
    # The files that it was drawn from, beyond its anchors. Capture rules hold for them too.
    read: tuple[str, ...] = ()
    # For a page: returns its text with the links to other pages named as the store needs them.
    relink: Callable[[str, LinkNamer], str] | None = None
    # The agent's id of the session that it was drawn from, if that is known.
    session: str = ""


class ImportedEvent(NamedTuple):
    """An event that was read from a peer."""

    place: Place
    agent: str
    # It has a key.
    event: RawEvent


class Skipped(NamedTuple):
    """A record or file that was left out. The summary counts those with the same words."""

    what: str
    why: str


Record = ImportedMemory | ImportedEvent | Skipped


@dataclass(frozen=True, kw_only=True)
class Peer:
    """Another memory tool: how to find, recognise and read its data."""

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
    """Return whether a peer's label stands for one of our memory types."""
    return label.lower() in _TYPES


def memory_type(label: str, default: MemoryType = MemoryType.NOTE) -> MemoryType:
    """Return the memory type that a peer's label stands for."""
    return _TYPES.get(label.lower(), default)


def first_time(record: Payload, *keys: str) -> datetime | None:
    """Return the first valid time under any of the keys."""
    return next((time for time in map(record.time, keys) if time and time.year >= 1970), None)


def record_id(record: Payload) -> str:
    """Return the record's id as text, or ""."""
    return record.text("id") or str(record.number("id") or "")


def strings(listed: Payload) -> tuple[str, ...]:
    """Return the strings of a list that are not blank. The list may be JSON inside a string."""
    return tuple(each.value for each in listed.decoded() if isinstance(each.value, str) and each.value.strip())


def anchors(listed: Payload) -> tuple[Anchor, ...]:
    """Return an anchor for each listed file, without a hash: nothing says what the files were at the time."""
    return tuple(map(Anchor, strings(listed)))


def bullets(items: tuple[str, ...]) -> str:
    """Return the items as a markdown list."""
    return "\n".join(f"- {item}" for item in items)


def paragraphs(*parts: str) -> str:
    """Join the parts that are not empty with blank lines."""
    return "\n\n".join(filter(None, parts))
