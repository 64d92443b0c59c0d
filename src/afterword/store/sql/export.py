"""Writes an export, and defines its format.

An export is a header, then the journal's lines less those that only concern this server, then the versioned records.

Each line keeps its time and its actor. Pages are named by where they are now, within their project's folder.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, Memory, Repeat, Scope, Status, Use
from afterword.model.session import Briefing, Claim, Consolidation, Enrichment, Hinting
from afterword.model.snapshot import Snapshot
from afterword.model.telling import Part, Telling, Undelivered
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store import page as pages
from afterword.store.sql.entries import Entry, Journaled, PageChange
from afterword.store.sql.record_export import (
    RecordKey,
    record_entries_to_export,
    record_key,
)
from afterword.store.sql.system_queries import SystemQueries

FORMAT = 2
_NOT_EXPORTED = "[a memory of a project that was not exported]"


class ListedProject(Struct):
    """A project, as an export's header lists it."""

    id: str
    name: str
    aliases: list[str]
    former_names: list[str] = []


class Header(Struct):
    """An export's first line."""

    afterword_export: int
    projects: list[ListedProject]


def export_lines(reader: SystemQueries, entries: Iterable[Entry], only: str, visibility: Visibility) -> Iterator[bytes]:
    """Yield the lines of an export: what the user may see of one project, or with an empty `only` of all."""
    projects = [project for project in reader.projects() if only in ("", project.id) and visibility.admits(project.id)]
    listed = [
        ListedProject(each.id, each.name, reader.aliases(each.id), reader.former_names(each.id)) for each in projects
    ]
    selector = _Selector(reader, visibility)
    yield msgspec.json.encode(Header(FORMAT, listed))

    exported = {each.id for each in projects}

    def is_from_elsewhere(part: Part) -> bool:
        return bool(part.project) and selector.merged.get(part.project, part.project) not in exported

    last_entries: dict[RecordKey, Entry] = {}
    for entry in entries:
        if isinstance(entry.data, VersionedRecord):
            if selector.sees_record(entry.data):
                last_entries[record_key(entry.data, selector.merged)] = entry
        elif selected := selector.select(entry):
            project, data = selected
            if isinstance(data, Telling):
                data = data.without(is_from_elsewhere, _NOT_EXPORTED)
            if only in ("", project) and (not project or visibility.admits(project)):
                yield msgspec.json.encode(replace(entry, data=data))
    for entry in record_entries_to_export(reader, last_entries.values(), exported, only):
        yield msgspec.json.encode(entry)


class _Selector:
    """Decides which of the journal's records one user's export has."""

    def __init__(self, reader: SystemQueries, visibility: Visibility) -> None:
        self._reader, self._visibility = reader, visibility
        self.merged = reader.merged_projects()
        self._sees_session = lru_cache(maxsize=1024)(self._look_up_session)
        self._first_author = lru_cache(maxsize=1024)(lambda id: reader.versions(id)[0].memory.author)

    def sees_record(self, record: VersionedRecord) -> bool:
        visibility = self._visibility
        return not record.audience or visibility.user is None or visibility.name_in(record.project) in record.audience

    def select(self, entry: Entry) -> tuple[str, Journaled] | None:
        """Return the record's project and its exported form, or None if it is left out."""
        sees = self._visibility.sees
        match data := entry.data:
            case PageChange() if state := self._reader.page(data.id):
                change = _portable_change(data, state.memory, state.path)
                is_mine = sees(self._first_author(data.id), "") and sees(state.memory.owner, "")
                if is_mine or not pages.parse(change.page, replace(state.memory, scope=Scope.PROJECT)).owner:
                    return state.memory.project, change
            case Use() | Repeat() if memory := self._reader.memory(data.memory):
                if sees(entry.actor.user, "") and sees(memory.owner, ""):
                    return memory.project, data
            case (
                Event() | Briefing() | Hinting() | Telling() | Undelivered() | Claim() | Consolidation() | Enrichment()
            ):
                project = self.merged.get(data.project, data.project)
                if self._sees_session(project, data.session):
                    return project, replace(data, project=project)
            case Snapshot():
                return "", data
        return None

    def _look_up_session(self, project: str, id: str) -> bool:
        """Return whether the user may see a session."""
        if session := self._reader.session(project, id):
            return self._visibility.sees(session.owner, "")
        # A session with an id was split off. A claim without one is a purged session's.
        return not id and self._visibility.sees(LOCAL_USER, "")


def _portable_change(change: PageChange, current: Memory, path: str) -> PageChange:
    """Return the change as another server can take it: without this one's files, found or deleted."""
    page = change.page
    if change.deleted:
        then = pages.parse(page, replace(current, status=Status.ACTIVE))
        page = pages.revise(page, then, replace(then, status=Status.ARCHIVED))
    by_hand = change.by_hand or bool(change.found)
    portable = PageChange(id=change.id, project=current.project, path=path.partition("/")[2], page=page)
    return replace(portable, by_hand=by_hand, put_back=change.put_back, last_edit=change.last_edit)
