"""Loads an export into a store, skipping what the store has already or has in a newer version."""

import itertools
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import PurePosixPath

import msgspec
from msgspec.structs import replace

from afterword.model import proposal
from afterword.model.access import Access
from afterword.model.errors import Invalid
from afterword.model.event import Event, now
from afterword.model.memory import PERSON, RETIRED, Memory, MemoryType, Origin, Repeat, Status, Use
from afterword.model.passages import is_generated
from afterword.model.project import Alias, Project, Renaming
from afterword.model.purge import Purge, PurgeKind
from afterword.model.session import Briefing, Claim, Consolidation, Enrichment, Hinting
from afterword.model.snapshot import Snapshot
from afterword.model.telling import Telling, Undelivered
from afterword.model.versioned_record import VersionedRecord
from afterword.store import page as pages
from afterword.store.records import UpstreamRecord
from afterword.store.sql.entries import Entry, Journaled, PageChange
from afterword.store.sql.export import FORMAT, Header, ListedProject
from afterword.store.sql.record_export import (
    ExportedRecord,
    RecordKey,
    is_outdated,
    record_key,
    record_to_import,
)
from afterword.store.sql.system_queries import SystemQueries
from afterword.text.strings import map_strings

_BATCH_SIZE = 200
_OF_A_PROJECT = (Event, PageChange, Briefing, Hinting, Telling, Undelivered, Claim, Consolidation, Enrichment)


class ExportImporter:
    """Stores the lines of one export, and counts what it stored and what it skipped."""

    def __init__(
        self,
        reader: SystemQueries,
        entries: Iterable[Entry],
        commit: Callable[[Sequence[Entry]], int],
        redact: Callable[[str], str],
    ) -> None:
        self._reader, self._commit, self._redact = reader, commit, redact
        self._known: set[int] = set()
        # By memory: its last change here, until the export shows that it knows of that change.
        self._own_changes: dict[str, int] = {}
        self._record_times: dict[RecordKey, datetime] = {}
        merged = reader.merged_projects()
        for entry in entries:
            if isinstance(entry.data, VersionedRecord):
                self._record_times[record_key(entry.data, merged)] = entry.time
            identity = hash(entry.identity)
            self._known.add(identity)
            if isinstance(entry.data, PageChange) and entry.actor.origin is not Origin.TOOL:
                self._own_changes[entry.data.id] = identity
        self._projects: dict[str, str] = {}
        self._new_projects: set[str] = set()
        # The export's ids of the projects that are left out, since they were purged.
        self._purged: set[str] = set()
        # By project: the type, slot and text of each live memory that it had.
        self._texts: dict[str, set[tuple[MemoryType, str | None, str]]] = {}
        # The path of each memory that this has written.
        self._paths: dict[str, str] = {}
        self._taken_paths = set(reader.known_files())
        self.counts: Counter[str] = Counter()

    def load(self, header: Header, records: Iterable[object], *, with_purged: bool) -> None:
        """Store the export's projects, and then its records."""
        if header.afterword_export > FORMAT:
            raise Invalid(f"It is an export of format {header.afterword_export}.", fix="Install a newer Afterword.")
        purged = {
            each.within
            for each in self._reader.list_records(Purge)
            if each.what is PurgeKind.PROJECT and not with_purged
        }
        self._purged = {each.id for each in header.projects if each.id in purged and not self._reader.project(each.id)}
        self.counts["purged"] = len(self._purged)
        self._projects = {
            each.id: self._find_or_create_project(each) for each in header.projects if each.id not in self._purged
        }
        self._texts = {
            project: {
                (each.type, each.slot, each.text)
                for each in self._reader.memories(project)
                if each.status not in RETIRED
            }
            for project in self._projects.values()
        }
        self.counts["memories"] = 0
        entries = filter(None, map(self._parse_line, records))
        while batch := list(itertools.islice(entries, _BATCH_SIZE)):
            # Events go by themselves, since one that came here by another way is found out only by the commit.
            for is_event, run in itertools.groupby(batch, key=lambda entry: isinstance(entry.data, Event)):
                part = list(run)
                added = self._commit(part)
                if is_event:
                    self.counts.update(events=added, known=len(part) - added)

    def _find_or_create_project(self, listed: ListedProject) -> str:
        """Return the id of the project here that is the same repository, creating one if there is none."""
        reader = self._reader
        name = self._redact(listed.name)[:190] or "project"
        same = (reader.alias_target(key) for key in listed.aliases if not key.startswith("path:"))
        if project := reader.project(next(filter(None, same), listed.id)) or self._namesake(listed):
            return project.id
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        former = [each for each in map(self._redact, listed.former_names) if each and not reader.project(each)]
        first, *later = [*former, next(each for each in names if not reader.project(each))]
        id = listed.id if listed.id.isalnum() else secrets.token_hex(6)
        records: list[Journaled] = [Project(id, first), *(Renaming(id, each) for each in later)]
        records += [Alias(key, id) for key in listed.aliases if not reader.alias_target(key)]
        self._commit([Entry(now(), PERSON, record) for record in records])
        self._new_projects.add(id)
        return id

    def _namesake(self, listed: ListedProject) -> Project | None:
        """Return the project of the same name, if it can be taken for the same one.

        A name is enough with the same path and no other remote, or where neither is known by more than its name.
        """
        project = self._reader.project(listed.name)
        ours, theirs = set(self._reader.aliases(project.id) if project else ()), set(listed.aliases)
        have_remotes = all(any(key.startswith("remote:") for key in keys) for keys in (ours, theirs))
        return project if (ours & theirs and not have_remotes) or not (ours or theirs) else None

    def _parse_line(self, line: object) -> Entry | None:
        """Return the entry to store for one of the export's lines, or None if it is skipped or damaged."""
        try:
            return self._entry_to_store(msgspec.convert(line, Entry))
        except (ValueError, KeyError, Invalid):
            self.counts["damaged"] += 1
            return None

    def _entry_to_store(self, entry: Entry) -> Entry | None:
        """Return the entry as it is to be stored here, or None if it is skipped."""
        data = entry.data
        is_importable = isinstance(data, (*_OF_A_PROJECT, Use, Repeat, Snapshot, ExportedRecord))
        if entry.time.tzinfo is None or not is_importable:
            raise ValueError(entry)
        project = data.id if isinstance(data, Access) else getattr(data, "project", "")
        if project in self._purged:
            return None
        if isinstance(data, ExportedRecord):
            return self._record_entry(entry, data)
        if hash(entry.identity) in self._known:
            self._note_known(entry)
            return None
        if isinstance(data, _OF_A_PROJECT):
            data = replace(data, project=self._projects[data.project])
        if isinstance(data, Event):
            data = self._redacted_event(data)
        if isinstance(data, Telling):
            data = self._imported_telling(data)
        if isinstance(data, PageChange):
            change = self._place_page(data, entry)
            return None if change is None else replace(entry, data=change)
        return replace(entry, data=data)

    def _note_known(self, entry: Entry) -> None:
        """Note that the export has an entry that this store has too."""
        data = entry.data
        self.counts["known"] += 1 if isinstance(data, Event) else 0
        if isinstance(data, PageChange) and self._own_changes.get(data.id) == hash(entry.identity):
            del self._own_changes[data.id]

    def _record_entry(self, entry: Entry, versioned: ExportedRecord) -> Entry | None:
        """Return the entry that stores a versioned record, or None if it is not wanted or there is a newer one."""
        if (placed := record_to_import(self._reader, versioned, self._projects, self._new_projects)) is None:
            self.counts["shared_board"] += 1 if isinstance(versioned, UpstreamRecord) else 0
            return None
        if isinstance(placed, UpstreamRecord):
            placed = msgspec.convert(map_strings(msgspec.to_builtins(placed), self._redact), type(placed))
        stored = self._reader.get_record(type(placed), placed.id, placed.project)
        if is_outdated(placed, stored, entry.time, self._record_times.get(record_key(placed, {}))):
            return None
        self.counts["board"] += 1 if isinstance(placed, UpstreamRecord) else 0
        return replace(entry, data=placed.replacing(stored))

    def _is_here_already(self, memory: Memory, *, is_untouched: bool) -> bool:
        """Return whether the memory is here under another id, as when both stores made it from the same history."""
        if memory.episode:
            return False
        if is_generated(memory) and (session := self._reader.session(memory.project, memory.session or "")):
            return is_untouched and self._reader.page(session.page_id) is not None
        texts = [memory.text, proposal.words_of(memory)] if memory.status is Status.PROPOSED else [memory.text]
        return any((memory.type, memory.slot, text) in self._texts[memory.project] for text in texts)

    def _redacted_event(self, event: Event) -> Event:
        """Return the event with its secrets redacted. An export is redacted already, unless someone has edited it."""
        if event.time.tzinfo is None:
            raise ValueError(event)
        return replace(event, **{name: self._redact(getattr(event, name)) for name in ("title", "text", "command")})

    def _imported_telling(self, telling: Telling) -> Telling:
        """Return what an agent was told with its secrets redacted, and with the ids that projects have here."""
        if telling.time.tzinfo is None:
            raise ValueError(telling)
        parts = (
            replace(part, text=self._redact(part.text), project=self._projects.get(part.project, part.project))
            for part in telling.parts
        )
        return replace(telling, parts=tuple(parts))

    def _place_page(self, change: PageChange, entry: Entry) -> PageChange | None:
        """Return the change to store, or None if the memory has changed here too, or has another id here."""
        parts = PurePosixPath(change.path).parts
        if not change.path.lower().endswith(".md") or any(part[0] in "./" or not part.isprintable() for part in parts):
            raise ValueError(change.path)
        page = self._redact(change.page)
        memory = pages.parse(page, Memory(id=change.id, project=change.project, title="", text="", created=entry.time))
        if change.id not in self._paths:
            if (state := self._reader.page(change.id)) is None:
                if self._is_here_already(memory, is_untouched=entry.actor.origin is Origin.TOOL):
                    return None
                path = "/".join([self._reader.folder(change.project), *parts])
                path = f"{path[:-3]}-{change.id}.md" if path in self._taken_paths else path
            elif (
                state.redacted
                or change.id in self._own_changes
                or self._reader.versions(change.id)[-1].since > entry.time
            ):
                self.counts["outdated"] += 1
                return None
            else:
                path = state.path
            self._paths[change.id] = path
            self.counts["memories"] += 0 if memory.episode else 1
            self._taken_paths.add(path)
        imported = PageChange(id=change.id, project=change.project, path=self._paths[change.id], page=page)
        return replace(imported, by_hand=change.by_hand, put_back=change.put_back, last_edit=change.last_edit)
