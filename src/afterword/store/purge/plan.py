"""Works out what a purge makes of each entry of the journal, and of each file of the wiki."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from afterword.model.access import Access
from afterword.model.dismissal import Dismissal
from afterword.model.event import Event
from afterword.model.memory import Memory, Repeat, Use
from afterword.model.project import Alias, Merger, Project, Split
from afterword.model.purge import MARK, Purge, PurgeKind, Traces, is_evident_secret
from afterword.model.sent_handoff import SentHandoff, sent_handoff_id
from afterword.model.session import Briefing, Claim, Consolidation, Enrichment, Hinting, Saving
from afterword.model.sharing import MergeBase, Sharing
from afterword.model.telling import Part, Telling, Undelivered
from afterword.model.versioned_record import VersionedRecord
from afterword.redaction.eraser import Eraser
from afterword.store.navigation.generated import is_index, is_untouched, with_checksum, without_link_lines
from afterword.store.purge.fingerprints import hardened
from afterword.store.purge.records import erased, erased_file, erased_part
from afterword.store.records import UpstreamRecord
from afterword.store.sql.entries import Entry, PageChange
from afterword.store.sql.system_queries import SystemQueries

T = TypeVar("T")
_CONFLICT = re.compile(r"\.[0-9a-f]{8}\.conflict(?=\.md\Z)")
_ID_IN_NAME = re.compile(r"-([0-9a-f]{12})(?![0-9a-z])[^/]*\Z")
_PHRASE = re.compile(r"\w[\w ]{23,59}")
_MAX_SAMPLES = 200


def project_of(record: object) -> str:
    """Return the id of a record's project, or an empty string if it has none."""
    return record.id if isinstance(record, Project | Access | Sharing) else getattr(record, "project", "")


def without_session(record: T, session: str) -> T | None:
    """Return a record of the session's project without the session, or None if it goes altogether."""
    match record:
        case Claim() if record.offer.session == session:
            return None
        case Claim() if record.session == session:
            return replace(record, session="")  # Later claims count on its place.
        case Event() | Memory() | Briefing() | Hinting() | Consolidation() | Enrichment() if record.session == session:
            return None
        case Saving() | Telling() | Undelivered() if record.session == session:
            return None
        case Split() if session in record.sessions:
            return replace(record, sessions={id: page for id, page in record.sessions.items() if id != session})
        case Briefing() if record.offer and record.offer.session == session:
            return replace(record, offer=None)
        case SentHandoff() if sent_handoff_id(record.giver, session, record.to) in (record.id, *record.sources):
            return None
    return record


def _memory_id(record: PageChange | Use | Repeat) -> str:
    return record.id if isinstance(record, PageChange) else record.memory


class PurgePlan:
    """The changes that one purge makes. Call `survey` first."""

    def __init__(self, purge: Purge, reader: SystemQueries, secrets: Collection[str]) -> None:
        self.purge = purge
        self.eraser = Eraser(secrets)
        self._reader = reader
        self._merged_into = reader.merged_projects()
        self._project = self._merged_into.get(purge.within, purge.within)
        self.memories = self._covered_memories()
        if purge.what is not PurgeKind.SECRET:
            self.memories |= self._episode_pages_elsewhere()
        # For what others wrote and share, out of which a member cannot take a common word.
        self._others_eraser = Eraser(list(filter(is_evident_secret, secrets))) if purge.only_own else self.eraser
        self._own_paths: set[str] = set()
        self._is_own_memory = cache(self._is_all_own)
        # By a project and a session that was split off from it, the project that it went to.
        self._moved: dict[tuple[str, str], str] = {}
        self.changes_journal = False
        self._paths: set[str] = set()
        self._spared_paths: set[str] = set()
        self._aliases: set[Entry] = set()
        # The ids of the board's records and the sent handoffs that the purge changes or removes.
        self._changed_records: set[str] = set()
        is_project_wide = purge.what is not PurgeKind.SESSION and bool(self._project and reader.project(self._project))
        self._folder = reader.folder(self._project) if is_project_wide else None
        self._former_folders = {old for old, new in reader.former_folders().items() if new == self._folder}
        self.traces = Traces()
        self.found: dict[str, set[str]] = defaultdict(set)
        # For the byte scan: the secrets, or phrases from what is taken out.
        self.samples = set(secrets)

    def survey(self, entries: Callable[[], Iterable[Entry]]) -> None:
        """Read the journal, and note what the purge would change, and whose it is."""
        for split in (entry.data for entry in entries() if isinstance(entry.data, Split)):
            self._moved |= {
                (self._current_id(split.project), id): self._current_id(split.into) for id in split.sessions
            }
        board_records = set()
        aliases_by_key = defaultdict(list)
        for entry in entries():
            record = entry.data
            if isinstance(record, Alias) and self.purge.what is PurgeKind.PROJECT:
                # A path that the project took over must not lead to the one that had it before.
                aliases_by_key[record.key].append(entry)
                if self._is_within(record.project):
                    self._aliases.update(aliases_by_key[record.key])
                continue
            if isinstance(record, PageChange):
                self._note_path(record)
            revised = self.revised(entry)
            if revised == entry:
                continue
            self.changes_journal = True
            if isinstance(record, UpstreamRecord):
                board_records.add((record.kind(), record.id))
                self._changed_records.add(record.id)
            if isinstance(record, Telling):
                self.traces.tellings += 1
                # Under no project, since it went to no other server, and so none needs to hear of the purge.
                self.found[""].add(entry.actor.user)
            elif not isinstance(record, Purge):
                self._note_trace(entry, is_removed=revised is None)
        self.traces.board_entries = len(board_records)
        self.traces.projects = sorted(each.name for each in map(self._reader.project, self.found) if each)
        if self.purge.what is PurgeKind.PROJECT:  # A relay may still know it by an id that it had before a merger.
            self.found |= {id: {""} for id in (self._project, *self._merged_into) if self._is_within(id)}

    def _note_path(self, change: PageChange) -> None:
        """Note whether a page's path is purged or spared, and whether it is the user's own."""
        if change.id in self.memories:
            self._paths.add(change.path)
        else:
            self._spared_paths.add(change.path)
        if self._is_own_memory(change.id):
            self._own_paths.add(change.path)

    def _note_trace(self, entry: Entry, *, is_removed: bool) -> None:
        """Count an entry that the purge changes, and keep a phrase of a removed one for the byte scan."""
        record = entry.data
        project, owners = self._project_and_owners(entry)
        self.found[project].update(owners)
        if isinstance(record, Event):
            self.traces.events += 1
        elif isinstance(record, PageChange) and (memory := self._reader.memory(record.id)):
            self.traces.memories[memory.id] = self.eraser.erase_text(memory.title)
        if is_removed and isinstance(record, Event | PageChange) and len(self.samples) < _MAX_SAMPLES:
            text = record.text if isinstance(record, Event) else record.page.rpartition("\n---\n")[2]
            self.samples.update(_PHRASE.findall(text[:2000])[:1])

    def revised(self, entry: Entry) -> Entry | None:
        """Return the entry as the purge leaves it, or None if it is removed."""
        if isinstance(telling := entry.data, Telling):
            entry = replace(entry, data=self._without_quotes(telling, entry.actor.user))
        record = entry.data
        if isinstance(record, Purge):
            return replace(entry, data=replace(record, imprints=tuple(map(hardened, record.imprints))))
        if self.purge.what is PurgeKind.SECRET:
            return self._without_secrets(entry)
        if isinstance(record, PageChange | Use | Repeat):
            return None if _memory_id(record) in self.memories else entry
        if isinstance(record, Dismissal):
            return None if record.target in self.memories else entry
        if isinstance(record, Alias) and self.purge.what is PurgeKind.PROJECT:
            return None if entry in self._aliases else self._without_previous(entry, record)
        if isinstance(record, Split) and self.purge.what is PurgeKind.PROJECT:
            return None if self._is_within(record.into) else entry
        if not self._is_within(record.into if isinstance(record, Merger) else project_of(record)):
            return self._without_moved_sessions(entry)
        if self.purge.what is PurgeKind.PROJECT or (isinstance(record, MergeBase) and record.id in self.memories):
            return None
        left = without_session(record, self.purge.session)
        return None if left is None else replace(entry, data=left)

    def purged_path(self, path: str) -> str | None:
        """Return a wiki file's path after the purge, or None if the file is deleted."""
        if not self._covers(path):
            return path
        return self._eraser_for(path).erase_path(path) if self.purge.what is PurgeKind.SECRET else None

    def purged_content(self, path: str, data: bytes) -> bytes:
        """Return a wiki file's content after the purge."""
        new = without_link_lines(path, data, self._takes_link)
        if self.purge.what is PurgeKind.SECRET and self._covers(path):
            new = erased_file(path, new, self._eraser_for(path))
        # It must not look like a person's edit.
        return with_checksum(new) if new != data and is_index(path) and is_untouched(data) else new

    def _takes_link(self, target: str, line: str) -> bool:
        """Return whether a generated link names a page that goes, or shows a secret that goes from that page."""
        if self.purged_path(target) != target:
            return True
        return self._covers(target) and self._eraser_for(target).erase_text(line) != line

    def _without_quotes(self, telling: Telling, owner: str) -> Telling:
        """Return what an agent was told without what the purge takes from the things that it quotes."""

        def is_of_a_covered_session(part: Part) -> bool:
            project = self._current_id(telling.project)
            return any(
                self.purge.session in ("", session) and self._is_within(each)
                for session in part.sources
                for each in (project, *self._later_projects(project, session))
            )

        def is_covered(part: Part) -> bool:
            if part.id in self.memories or part.id in self._changed_records:
                return True
            return not self.purge.only_in and self.purge.reaches(owner) and is_of_a_covered_session(part)

        def without_secrets(part: Part) -> Part:
            is_own = self._is_own_memory(part.id) if part.id in self.memories else True
            return erased_part(part, self.eraser if is_own else self._others_eraser) if is_covered(part) else part

        if self.purge.what is PurgeKind.SECRET:
            return replace(telling, parts=tuple(map(without_secrets, telling.parts)))
        return telling.without(is_covered, MARK)

    def _without_secrets(self, entry: Entry) -> Entry:
        record = entry.data
        if not self.eraser.may_change(msgspec.json.encode(record)):
            return entry
        project, owners = self._project_and_owners(entry)
        is_listed = not self.purge.only_in or getattr(record, "id", "") in self.purge.only_in
        if not (is_listed and self._is_within(project) and any(map(self.purge.reaches, owners))):
            return entry
        is_own = self._is_own_memory(record.id) if isinstance(record, PageChange) else entry.actor.user == self.purge.by
        return replace(entry, data=erased(record, self.eraser if is_own else self._others_eraser))

    def _eraser_for(self, path: str) -> Eraser:
        return self.eraser if _CONFLICT.sub("", path) in self._own_paths else self._others_eraser

    def _is_all_own(self, memory: str) -> bool:
        """Return whether only the purge's user has written to the memory, if that matters."""
        versions = self._reader.versions(memory) if self.purge.only_own else []
        texts = [each.memory.text for each in versions]
        writers = {
            each.user for each, before in zip(versions, ["", *texts], strict=False) if each.memory.text != before
        }
        return writers <= {self.purge.by}

    def _without_moved_sessions(self, entry: Entry) -> Entry | None:
        """Return another project's entry without what it has of purged sessions from before they were split off."""
        record = entry.data
        project = self._current_id(project_of(record))
        named = list(record.sessions) if isinstance(record, Split) else [getattr(record, "session", "")]
        if isinstance(record, Claim | Briefing) and record.offer:
            named.append(record.offer.session)
        for session in filter(None, named):
            is_purged = self.purge.what is PurgeKind.PROJECT or session == self.purge.session
            if is_purged and any(map(self._is_within, self._later_projects(project, session))):
                if (left := without_session(record, session)) is None:
                    return None
                record = left
        return replace(entry, data=record)

    def _later_projects(self, project: str, session: str) -> list[str]:
        """Return the projects that a session went to from this one, in order."""
        projects: list[str] = []
        later = self._moved.get((project, session))
        while later and later not in projects:
            projects.append(later)
            later = self._moved.get((later, session))
        return projects

    def _current_id(self, project: str) -> str:
        """Return the id that a project has after any merger."""
        return self._merged_into.get(project, project)

    def _without_previous(self, entry: Entry, alias: Alias) -> Entry:
        """Return an alias without its mention of the purged project.

        Another project took the path over, and must keep it.
        """
        is_taken_over = alias.previous and self._is_within(alias.previous)
        return replace(entry, data=replace(alias, previous=None)) if is_taken_over else entry

    def _covers(self, path: str) -> bool:
        """Return whether the purge applies to a file of the wiki."""
        page = _CONFLICT.sub("", path)
        if page in self._spared_paths:
            return False
        folder = path.partition("/")[0]
        is_former_index = is_index(path) and folder in self._former_folders
        is_in_folder = not self._project or folder == self._folder or is_former_index
        return page in self._paths or (is_in_folder and not self.purge.only_in)

    def _is_within(self, project: str) -> bool:
        """Return whether the purge applies to a project."""
        return not self._project or self._current_id(project) == self._project

    def _project_and_owners(self, entry: Entry) -> tuple[str, tuple[str, ...]]:
        """Return an entry's project as that now is, and who sees it. An empty name stands for all."""
        record = entry.data
        if isinstance(record, PageChange | Use | Repeat):
            memory = self._reader.memory(_memory_id(record))
            if memory:
                return memory.project, (memory.owner,)
        project = self._current_id(project_of(record))
        later = self._later_projects(project, getattr(record, "session", ""))
        project = next(filter(self._is_within, [*reversed(later), project]), project)
        if isinstance(record, VersionedRecord):
            if record.audience:
                return project, record.audience
            if isinstance(record, UpstreamRecord):
                return project, ("",)
        return project, (entry.actor.user,)

    def _covered_memories(self) -> set[str]:
        """Return the ids of the memories that the purge applies to.

        For a session, they are its page, what was learned from it, and what was derived from those.
        """
        states = self._reader.pages_after(0, self._project)
        memories = (state.memory for _, state in states if self.purge.reaches(state.memory.owner))
        if self.purge.what is not PurgeKind.SESSION:
            return {memory.id for memory in memories if not self.purge.only_in or memory.id in self.purge.only_in}
        session = self._reader.session(self._project, self.purge.session)
        covered = {session.page_id} if session else set()
        sources = {}
        for saved in filter(None, map(self._reader.versions, self.purge.memories)):
            if not self.purge.only_own or saved[0].user == self.purge.by:
                covered.add(saved[0].memory.id)
        for memory in memories:
            if memory.session == self.purge.session:
                covered.add(memory.id)
            elif memory.derived_from:
                sources[memory.id] = memory.derived_from
        while derived := {id for id, origins in sources.items() if id not in covered and covered.intersection(origins)}:
            covered |= derived
        return covered

    def _episode_pages_elsewhere(self) -> set[str]:
        """Return the ids of the episodes' pages that quote a covered session, and were moved to another project."""
        pages = (state.memory for _, state in self._reader.pages_after(0) if state.memory.episode)
        own = (page for page in pages if self.purge.reaches(page.owner))
        return {page.id for page in own if not self.memories.isdisjoint(page.derived_from)}


class RepeatedPlan(PurgePlan):
    """The plan of a finished purge, for the wiki's history alone. The journal no longer says which files were meant."""

    def _covers(self, path: str) -> bool:
        named = _ID_IN_NAME.search(path)
        if self.purge.what is not PurgeKind.SECRET:
            return bool(named and named[1] in self.purge.memories and self._reader.memory(named[1]) is None)
        is_listed = not self.purge.only_in or bool(named and named[1] in self.purge.only_in)
        return is_listed and (not self._project or path.partition("/")[0] == self._folder)
