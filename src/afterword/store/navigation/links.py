"""Keeps a list of working links at the end of each page that has links.

A memory names another by its id or its title, which neither Obsidian nor a forge can follow. The list is only in the
file, so a move changes no memory, and no other server is told this one's paths.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from enum import Enum, auto
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.model.memory import LIVE, MAX_LINKS, LinkType, MemoryType
from afterword.store.navigation.generated import relative_link, with_links, without_links
from afterword.store.sql.entries import PageState, file_hash
from afterword.store.sql.system_queries import ProjectFolder, SystemQueries
from afterword.support.files import replacing, sync, sync_through_drive_cache, write_atomically

_LABELS = {
    LinkType.SUPERSEDES: "Supersedes",
    LinkType.CONTRADICTS: "Contradicts",
    LinkType.FIXES: "Fixes",
    LinkType.DEPENDS_ON: "Depends on",
    LinkType.RELATES_TO: "Related",
}
_INCOMING_LABELS = {LinkType.SUPERSEDES: "Superseded by", LinkType.CONTRADICTS: "Contradicts"}


class _Outcome(Enum):
    """What came of writing a page's list."""

    WRITTEN = auto()
    UNCHANGED = auto()
    # Its file is still to be written, or has an edit that is still to be read.
    PAGE_IS_BEHIND = auto()


class _Progress(Struct):
    """How far the lists are up to date. Without it every page is looked at again."""

    build: str = ""
    # By project, the number of its last changed memory.
    numbers: dict[str, int] = {}
    # The memories whose lists are still to be written.
    waiting: set[str] = set()


class LinkLists:
    """The lists of links in one wiki. Whoever writes a page there holds `lock`."""

    def __init__(
        self,
        root: Path,
        reader: SystemQueries,
        lock: AbstractContextManager[object],
        progress_file: Path | None,
        *,
        has_personal_pages: bool,
    ) -> None:
        self._root, self._reader, self._lock = root, reader, lock
        self._progress_file = progress_file
        self._has_personal_pages = has_personal_pages
        self._progress = _Progress()
        if progress_file:
            with suppress(OSError, ValueError):
                self._progress = msgspec.json.decode(progress_file.read_bytes(), type=_Progress)

    def note_changes(self, projects: Sequence[ProjectFolder]) -> set[str]:
        """Return the ids of the memories that have changed since the last call, and note whose lists they bear on."""
        if self._progress.build != (build := self._reader.build()):
            self._progress = _Progress(build)
        numbers, changed = self._progress.numbers, set()
        for project in projects:
            if (last := numbers.get(project.id, 0)) != project.last_memory:
                ids = self._reader.changed_memories(project.id, last)
                changed.update(ids)
                # With no earlier number to go by, every page is among them.
                self._progress.waiting.update(ids, *map(self._neighbours, ids if numbers else ()))
        self._progress.numbers = {each.id: each.last_memory for each in projects}
        return changed

    def update(self) -> bool:
        """Write the lists that are out of date, and return whether there were any."""
        if not self._progress.waiting:
            return False
        folders = set()
        for id in sorted(self._progress.waiting):
            state = self._reader.page(id)
            outcome = self._write(state) if state and self._gets_a_list(state) else _Outcome.UNCHANGED
            if state and outcome is _Outcome.WRITTEN:
                folders.add((self._root / state.path).parent)
            if outcome is not _Outcome.PAGE_IS_BEHIND:
                self._progress.waiting.remove(id)
        for folder in folders:  # Once each, and before the progress says that their lists are written.
            with suppress(FileNotFoundError):
                sync(folder)
        if self._progress_file:
            with suppress(OSError):
                write_atomically(self._progress_file, msgspec.json.encode(self._progress), durable=False)
        return bool(folders)

    def _gets_a_list(self, state: PageState) -> bool:
        """Return whether Afterword made the page, and it has a file here. One written by hand is left as it is."""
        has_file = bool(state.expected) and (self._has_personal_pages or not state.memory.owner)
        return has_file and not state.redacted and "\ngenerated:" in state.page

    def _write(self, state: PageState) -> _Outcome:
        """Give a page's file its list, if the file is as the journal has it."""
        items = list(dict.fromkeys(self._items(state)))[:MAX_LINKS]
        with self._lock:
            try:
                old = (self._root / state.path).read_bytes()
            except OSError:
                return _Outcome.PAGE_IS_BEHIND
            if file_hash(without_links(old)) != state.expected:
                return _Outcome.PAGE_IS_BEHIND
            if (new := with_links(old, items)) == old:
                return _Outcome.UNCHANGED
            # The journal may have the page as safely on disk, so a power cut must not leave it empty.
            with replacing(self._root / state.path, durable=False) as file:
                file.write(new)
                file.flush()
                if not sync_through_drive_cache(file.fileno()):
                    os.fsync(file.fileno())
        return _Outcome.WRITTEN

    def _items(self, state: PageState) -> Iterator[str]:
        """Yield an item for each page that the memory links to. Only its owner's pages name a personal one."""
        memory = state.memory
        named = [(_LABELS[link.type], link.to) for link in memory.all_links()]
        for edge in self._reader.edges([memory.id]):
            if edge.source == memory.id:
                named.append((_LABELS[edge.type], edge.target))
            elif edge.type in _INCOMING_LABELS:
                named.append((_INCOMING_LABELS[edge.type], edge.source))
        for label, id in dict.fromkeys(named):
            target = self._reader.page(id)
            if (
                target is None
                or not target.expected
                or target.redacted
                or target.memory.owner not in ("", memory.owner)
            ):
                continue
            if not memory.episode or target.memory.status in LIVE:
                label = "Session" if memory.episode and target.memory.type is MemoryType.SESSION else label
                yield f"{label}: {relative_link(target.memory.title, target.path, state.path)}"

    def _neighbours(self, id: str) -> set[str]:
        """Return the ids of the memories whose lists may name this one."""
        ends = {end for edge in self._reader.edges([id]) for end in (edge.source, edge.target)}
        return ends.union(self._reader.memories_linking_to(id))
