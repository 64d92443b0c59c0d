"""Writes an export, and defines its format.

An export is a header, then the journal's lines less those that only concern this server, then the versioned records.

Each line keeps its time and its actor. Pages are named by where they are now, within their project's folder.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, Memory, Repeat, Scope, Status, Use
from afterword.model.project import Split
from afterword.model.session import Briefing, Claim, Consolidation, Enrichment, Hinting
from afterword.model.snapshot import Snapshot
from afterword.model.telling import Part, PartKind, Telling, Undelivered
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
_NOT_EXPORTED = "[left out of an export: it is from another project]"
_ToldRecord = Briefing | Hinting | Telling | Undelivered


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

    last_entries: dict[RecordKey, Entry] = {}
    for entry in entries:
        if isinstance(entry.data, VersionedRecord):
            if selector.sees_record(entry.data):
                last_entries[record_key(entry.data, selector.merged)] = entry
            continue
        for each in selector.in_place_of(entry):
            if selected := selector.select(each):
                project, data = selected
                if only in ("", project) and (not project or visibility.admits(project)):
                    data = selector.without_other_projects(data, exported) if isinstance(data, Telling) else data
                    yield msgspec.json.encode(replace(each, data=data))
    for entry in record_entries_to_export(reader, last_entries.values(), exported, only):
        yield msgspec.json.encode(entry)


class _Selector:
    """Decides which of the journal's records one user's export has."""

    def __init__(self, reader: SystemQueries, visibility: Visibility) -> None:
        self._reader, self._visibility = reader, visibility
        self.merged = reader.merged_projects()
        self._sees_session = lru_cache(maxsize=1024)(self._look_up_session)
        self._first_author = lru_cache(maxsize=1024)(lambda id: reader.versions(id)[0].memory.author)
        # By project and session: what it was told there, if it has been split off since.
        self._left_behind: defaultdict[tuple[str, str], list[tuple[Entry, _ToldRecord]]] = defaultdict(list)

    def sees_record(self, record: VersionedRecord) -> bool:
        visibility = self._visibility
        return not record.audience or visibility.user is None or visibility.name_in(record.project) in record.audience

    def in_place_of(self, entry: Entry) -> Iterator[Entry]:
        """Yield the entry, unless it says what a session was told before a split.

        That comes in the split's place and names the new project, where the session exists only from then on.
        """
        data = entry.data
        if isinstance(data, Split):
            for session in data.sessions:
                for earlier, told in self._left_behind.pop((self._current_id(data.project), session), []):
                    yield from self.in_place_of(replace(earlier, data=_moved(told, data.into)))
        elif isinstance(data, _ToldRecord) and not self._sees_session(self._current_id(data.project), data.session):
            self._left_behind[self._current_id(data.project), data.session].append((entry, data))
        else:
            yield entry

    def without_other_projects(self, telling: Telling, exported: set[str]) -> Telling:
        """Return what an agent was told, less the memories that are not exported and the sessions that are elsewhere.

        After an import, a purge looks for the sessions that it quotes only in its own project.
        """

        def is_from_elsewhere(part: Part) -> bool:
            memory = self._reader.memory(part.id) if part.kind is PartKind.MEMORY else None
            project = memory.project if memory else self._current_id(part.project)
            has_its_sessions = all(self._sees_session(telling.project, session) for session in part.sources)
            return not has_its_sessions or (bool(project) and project not in exported)

        return telling.without(is_from_elsewhere, _NOT_EXPORTED)

    def _current_id(self, project: str) -> str:
        return self.merged.get(project, project)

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
                project = self._current_id(data.project)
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


def _moved(told: _ToldRecord, into: str) -> _ToldRecord:
    """Return the record as one of the project that its session was split to."""
    if isinstance(told, Briefing):
        return replace(told, project=into, offer=None)
    if isinstance(told, Telling):
        # A signal or a teammate's handoff stays the old project's.
        parts = (
            replace(part, project=told.project) if part.id and not (part.project or part.sources) else part
            for part in told.parts
        )
        return replace(told, project=into, parts=tuple(parts))
    return replace(told, project=into)


def _portable_change(change: PageChange, current: Memory, path: str) -> PageChange:
    """Return the change as another server can take it: without this one's files, found or deleted."""
    page = change.page
    if change.deleted:
        then = pages.parse(page, replace(current, status=Status.ACTIVE))
        page = pages.revise(page, then, replace(then, status=Status.ARCHIVED))
    by_hand = change.by_hand or bool(change.found)
    portable = PageChange(id=change.id, project=current.project, path=path.partition("/")[2], page=page)
    return replace(portable, by_hand=by_hand, put_back=change.put_back, last_edit=change.last_edit)
