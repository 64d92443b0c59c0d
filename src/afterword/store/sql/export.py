"""An export: a header, then the journal's lines, less those that only concern this server, then the cards.

Each line keeps its time and its actor. Pages are named by where they are now, within their project's folder.
"""

import itertools
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.model.access import Access
from afterword.model.errors import Invalid
from afterword.model.event import Event, now
from afterword.model.memory import LIVE, LOCAL_USER, PERSON, Memory, MemoryType, Origin, Repeat, Scope, Status, Use
from afterword.model.passages import is_generated
from afterword.model.project import Alias, Project, Renaming
from afterword.model.purge import Purge, PurgeKind
from afterword.model.session import Briefing, Claim, Consolidation, Enrichment, Hinting
from afterword.model.snapshot import Snapshot
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store import page as pages
from afterword.store.protocol import UpstreamRecord
from afterword.store.sql.entries import Entry, Journaled, PageChange
from afterword.store.sql.record_export import (
    CardKey,
    ExportedRecord,
    card_key,
    exported_cards,
    is_outdated,
    placed_card,
)
from afterword.store.sql.system_queries import SystemQueries
from afterword.text.strings import with_texts

FORMAT = 2
_BATCH = 200
_OF_A_PROJECT = (Event, PageChange, Briefing, Hinting, Claim, Consolidation, Enrichment)


class Listed(Struct):
    id: str
    name: str
    aliases: list[str]
    former_names: list[str] = []


class Header(Struct):
    afterword_export: int
    projects: list[Listed]


def exported(reader: SystemQueries, entries: Iterable[Entry], only: str, visibility: Visibility) -> Iterator[bytes]:
    """Yield the lines of an export: what is in sight of one project, or with an empty `only` of all."""
    projects = [project for project in reader.projects() if only in ("", project.id) and visibility.admits(project.id)]
    listed = [Listed(each.id, each.name, reader.aliases(each.id), reader.former_names(each.id)) for each in projects]
    selector = _Selector(reader, visibility)
    yield msgspec.json.encode(Header(FORMAT, listed))

    last_cards: dict[CardKey, Entry] = {}
    for entry in entries:
        if isinstance(entry.data, VersionedRecord):
            if selector.sees_record(entry.data):
                last_cards[card_key(entry.data, selector.merged)] = entry
        elif selected := selector.select(entry):
            project, data = selected
            if only in ("", project) and (not project or visibility.admits(project)):
                yield msgspec.json.encode(replace(entry, data=data))
    for card in exported_cards(reader, last_cards.values(), {each.id for each in projects}, only):
        yield msgspec.json.encode(card)


class _Selector:
    """Decides which of the journal's records one user's export has."""

    def __init__(self, reader: SystemQueries, visibility: Visibility) -> None:
        self._reader, self._visibility = reader, visibility
        self.merged = reader.merged_projects()
        self._sees_session = lru_cache(maxsize=1024)(self._look_up_session)
        self._first_author = lru_cache(maxsize=1024)(lambda id: reader.versions(id)[0].memory.author)

    def sees_record(self, card: VersionedRecord) -> bool:
        return (
            not card.audience
            or self._visibility.user is None
            or self._visibility.name_in(card.project) in card.audience
        )

    def select(self, entry: Entry) -> tuple[str, Journaled] | None:
        """Return the record's project and its exported form, or None if it is left out."""
        sees = self._visibility.sees
        match data := entry.data:
            case PageChange() if state := self._reader.page(data.id):
                change = _portable(data, state.memory, state.path)
                is_mine = sees(self._first_author(data.id), "") and sees(state.memory.owner, "")
                if is_mine or not pages.parse(change.page, replace(state.memory, scope=Scope.PROJECT)).owner:
                    return state.memory.project, change
            case Use() | Repeat() if memory := self._reader.memory(data.memory):
                if sees(entry.actor.user, "") and sees(memory.owner, ""):
                    return memory.project, data
            case Event() | Briefing() | Hinting() | Claim() | Consolidation() | Enrichment():
                project = self.merged.get(data.project, data.project)
                if self._sees_session(project, data.session):
                    return project, replace(data, project=project)
            case Snapshot():
                return "", data
        return None

    def _look_up_session(self, project: str, id: str) -> bool:
        if session := self._reader.session(project, id):
            return self._visibility.sees(session.owner, "")
        # A session with an id was split off. A claim without one is a purged session's.
        return not id and self._visibility.sees(LOCAL_USER, "")


def _portable(change: PageChange, current: Memory, path: str) -> PageChange:
    """Return the change as another server can take it: without this one's files, found or deleted."""
    page = change.page
    if change.deleted:
        then = pages.parse(page, replace(current, status=Status.ACTIVE))
        page = pages.revise(page, then, replace(then, status=Status.ARCHIVED))
    by_hand = change.by_hand or bool(change.found)
    portable = PageChange(id=change.id, project=current.project, path=path.partition("/")[2], page=page)
    return replace(portable, by_hand=by_hand, last_edit=change.last_edit)


class ExportImporter:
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
        self._card_times: dict[CardKey, datetime] = {}
        merged = reader.merged_projects()
        for entry in entries:
            if isinstance(entry.data, VersionedRecord):
                self._card_times[card_key(entry.data, merged)] = entry.time
            self._known.add(identity := hash(entry.identity))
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
        self._taken = set(reader.known_files())
        self.counts: Counter[str] = Counter()

    def take(self, header: Header, records: Iterable[object], *, with_purged: bool) -> None:
        if header.afterword_export > FORMAT:
            raise Invalid(f"It is an export of format {header.afterword_export}.", fix="Install a newer Afterword.")
        purged = {
            each.within
            for each in self._reader.list_records(Purge)
            if each.what is PurgeKind.PROJECT and not with_purged
        }
        self._purged = {each.id for each in header.projects if each.id in purged and not self._reader.project(each.id)}
        self.counts["purged"] = len(self._purged)
        self._projects = {each.id: self._project(each) for each in header.projects if each.id not in self._purged}
        self._texts = {
            project: {
                (each.type, each.slot, each.text) for each in self._reader.memories(project) if each.status in LIVE
            }
            for project in self._projects.values()
        }
        entries = filter(None, map(self._entry, records))
        while batch := list(itertools.islice(entries, _BATCH)):
            # Events go by themselves, since one that came here by another way is found out only by the commit.
            for is_event, run in itertools.groupby(batch, key=lambda entry: isinstance(entry.data, Event)):
                added = self._commit(part := list(run))
                self.counts.update({"events": added, "known": len(part) - added} if is_event else {})
        self.counts["memories"] = len(self._paths)

    def _project(self, listed: Listed) -> str:
        """The one that is known to be the same repository, else one of its own."""
        reader, name = self._reader, self._redact(listed.name)[:190] or "project"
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

    def _namesake(self, listed: Listed) -> Project | None:
        """A name is enough with the same path and no other remote, or where neither is known by more than its name."""
        project = self._reader.project(listed.name)
        ours, theirs = set(self._reader.aliases(project.id) if project else ()), set(listed.aliases)
        have_remotes = all(any(key.startswith("remote:") for key in keys) for keys in (ours, theirs))
        return project if (ours & theirs and not have_remotes) or not (ours or theirs) else None

    def _entry(self, record: object) -> Entry | None:
        try:
            entry = msgspec.convert(record, Entry)
            if entry.time.tzinfo is None or not isinstance(
                entry.data, (*_OF_A_PROJECT, Use, Repeat, Snapshot, ExportedRecord)
            ):
                raise ValueError(entry)
            if (
                entry.data.id if isinstance(entry.data, Access) else getattr(entry.data, "project", "")
            ) in self._purged:
                return None
            if isinstance(entry.data, ExportedRecord):
                return self._card(entry, entry.data)
            if hash(entry.identity) in self._known:
                self.counts["known"] += isinstance(entry.data, Event)
                if isinstance(entry.data, PageChange) and self._own_changes.get(entry.data.id) == hash(entry.identity):
                    del self._own_changes[entry.data.id]
                return None
            data = entry.data
            if isinstance(data, _OF_A_PROJECT):
                data = replace(data, project=self._projects[data.project])
            if isinstance(data, Event):
                data = self._redacted(data)
            if isinstance(data, PageChange) and (page := self._page(data, entry)) is None:
                return None
        except (ValueError, KeyError, Invalid):
            self.counts["damaged"] += 1
            return None
        return replace(entry, data=page if isinstance(data, PageChange) and page else data)

    def _card(self, entry: Entry, card: ExportedRecord) -> Entry | None:
        """Return the entry that stores the card, unless it has no place here or there is a newer one."""
        if (placed := placed_card(self._reader, card, self._projects, self._new_projects)) is None:
            self.counts["shared_board"] += isinstance(card, UpstreamRecord)
            return None
        if isinstance(placed, UpstreamRecord):
            placed = msgspec.convert(with_texts(msgspec.to_builtins(placed), self._redact), type(placed))
        stored = self._reader.get_record(type(placed), placed.id, placed.project)
        if is_outdated(placed, stored, entry.time, self._card_times.get(card_key(placed, {}))):
            return None
        self.counts["board"] += isinstance(placed, UpstreamRecord)
        return replace(entry, data=placed.after(stored))

    def _is_here_already(self, memory: Memory, *, is_untouched: bool) -> bool:
        """Both stores made it from the same history."""
        if is_generated(memory) and (session := self._reader.session(memory.project, memory.session or "")):
            return is_untouched and self._reader.page(session.page_id) is not None
        return (memory.type, memory.slot, memory.text) in self._texts[memory.project]

    def _redacted(self, event: Event) -> Event:
        """An export is redacted already, unless someone has edited it."""
        if event.time.tzinfo is None:
            raise ValueError(event)
        return replace(event, **{name: self._redact(getattr(event, name)) for name in ("title", "text", "command")})

    def _page(self, change: PageChange, entry: Entry) -> PageChange | None:
        """None if the memory has changed here too, or is here under another id."""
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
                path = f"{path[:-3]}-{change.id}.md" if path in self._taken else path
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
            self._taken.add(path)
        imported = PageChange(id=change.id, project=change.project, path=self._paths[change.id], page=page)
        return replace(imported, by_hand=change.by_hand, last_edit=change.last_edit)
