"""Recognises which peer some data is from, and stores that peer's records."""

import itertools
import os
from collections import Counter
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.capture.delivery import is_folder_name
from afterword.capture.events import clean_name, to_event
from afterword.capture.opt_outs import ImportFilter
from afterword.importers.note_status import status_in_text
from afterword.importers.peers import PEERS
from afterword.importers.peers.peer import ImportedEvent, ImportedMemory, Peer, Place, Skipped
from afterword.importers.peers.project_resolver import Destination, ProjectResolver
from afterword.importers.transcripts import Imported
from afterword.importers.upsert import Upsert, Upserter, UpsertResult, without_private_values
from afterword.model.errors import Invalid
from afterword.model.event import Event, now
from afterword.model.memory import Anchor, MemoryType
from afterword.projects.checkout import relative_path
from afterword.redaction.cleaning import clean
from afterword.redaction.private_values import PrivateValues
from afterword.text.strings import clip, digest, well_formed

_BATCH_SIZE = 200
_OPTED_OUT = "Capture was off for their sessions, or those were purged."


class Skip(Struct):
    """A count of the records that were left out for one reason."""

    what: str
    count: int
    reason: str


class ImportedWithMemories(Imported):
    """The counts of an import that can bring memories as well as events."""

    memories: int = 0
    updated_memories: int = 0
    known_memories: int = 0
    left_out: list[Skip] = []  # noqa: RUF012
    # Those of `projects` that no folder leads to.
    unattached: set[str] = set()  # noqa: RUF012


def recognise_peer(path: Path, named: str = "") -> Peer | None:
    """Return the peer whose data the path holds, or None. Raise Invalid if it is another than the one named."""
    claimed = PEERS.get(named)
    if claimed and claimed.keeps_pages and path.is_dir():
        return claimed
    found = next((peer for peer in PEERS.values() if peer.recognises(path)), None)
    if found and named not in ("", found.name):
        raise Invalid(f"It is {found.label}.", fix=f"Leave out --from, or say --from {found.name}.")
    return found


class PeerImport:
    """One import of a peer's file or folder."""

    def __init__(self, peer: Peer, resolver: ProjectResolver, private: PrivateValues, opt_outs: ImportFilter) -> None:
        self._private, self._opt_outs = private, opt_outs
        self._peer, self._resolver, self._store = peer, resolver, resolver.store
        self._result = ImportedWithMemories(peer.name)
        self._skipped: Counter[Skipped] = Counter()
        self._destinations: dict[Place, Destination | str] = {}
        self._upserters: dict[str, Upserter] = {}
        self._staged_results: dict[str, UpsertResult] = {}
        # Each session's project; None if it has come another way, and would then be there twice.
        self._sessions: dict[str, str | None] = {}
        self._events: list[Event] = []

    def run(self, path: Path) -> ImportedWithMemories:
        """Import the path's records in batches, and return the counts."""
        records = self._peer.read(path)
        while batch := list(itertools.islice(records, _BATCH_SIZE)):
            for record in batch:
                try:
                    if isinstance(record, Skipped):
                        self._skipped[record] += 1
                    elif isinstance(record, ImportedMemory):
                        self._import_memory(record, self._destination(record.place))
                    else:
                        self._import_event(record, self._destination(record.place))
                except Invalid as error:
                    what = "memories" if isinstance(record, ImportedMemory) else "events"
                    self._skipped[Skipped(what, str(error))] += 1
            self._commit()
        self._result.left_out = [
            Skip(clip(clean(what), 500), count, well_formed(why)) for (what, why), count in self._skipped.items()
        ]
        return self._result

    def _destination(self, place: Place) -> Destination:
        if place not in self._destinations:
            try:
                self._destinations[place] = self._resolver.destination(place)
            except Invalid as error:
                self._destinations[place] = str(error)
        found = self._destinations[place]
        if isinstance(found, str):
            raise Invalid(found)
        return found

    def _import_memory(self, record: ImportedMemory, destination: Destination) -> None:
        """Stage a memory, or raise Invalid with the reason to leave it out."""
        if record.session and self._opt_outs.has_opted_out(clean_name(record.session)):
            raise Invalid(_OPTED_OUT)
        anchors = _anchors_in_checkout(record, destination)
        if destination.project.id not in self._upserters:
            self._upserters[destination.project.id] = Upserter(self._store, destination.project.id, self._peer.name)
        upserter = self._upserters[destination.project.id]
        draft = replace(record.draft, anchors=anchors)
        if draft.expires and draft.expires <= now() and not upserter.has(draft):
            raise Invalid("They have expired at their source.")
        if record.relink:
            draft = replace(draft, text=record.relink(draft.text, upserter.link_name))
            # The same file is never an older copy of itself, whatever date it now gives.
            stored = self._store.memory(upserter.id_of(draft)) if os.path.isabs(draft.id) else None
            if stored and draft.time:
                draft = replace(draft, time=max(draft.time, stored.created))
        elif not draft.status and draft.type not in (MemoryType.SESSION, MemoryType.TASK):
            # A page's reader has looked already. The status in a session or a task is that of the work.
            draft = replace(draft, status=status_in_text(draft.text))
        changes = upserter.upsert(without_private_values(draft, self._private))
        if not changes:
            raise Invalid("Empty, or all private.")
        self._count_changes(changes, destination.project.id)

    def _count_changes(self, changes: list[Upsert], project: str) -> None:
        for outcome, memory in changes:
            if outcome is UpsertResult.LEFT:
                self._skipped[Skipped("changes to memories", "They have been changed here too, and stay so.")] += 1
            elif outcome is UpsertResult.UNCHANGED:
                self._result.known_memories += 1
            else:
                self._staged_results[memory.id] = outcome
                self._report_project(project)

    def _import_event(self, record: ImportedEvent, destination: Destination) -> None:
        """Stage an event, or raise Invalid with the reason to leave it out."""
        raw, agent = record.event, record.agent
        session = clean_name(raw.session)
        if session not in self._sessions:
            holders = (self._store.project_of_session(each, session) for each in (agent, *AGENTS))
            earlier = None if self._resolver.chosen else next(filter(None, holders), None)
            project = earlier or destination.project.id
            stored = self._store.events(project, session)
            self._sessions[session] = project if all(e.fingerprint == self._fingerprint(e) for e in stored) else None
        if (target := self._sessions[session]) is None:
            raise Invalid("Their sessions are here already, from hooks, transcripts or another tool.")
        raw = raw if is_folder_name(raw.folder) else replace(raw, folder=destination.checkout.root)
        checkout = replace(destination.checkout, branch="")
        convert = partial(to_event, agent=agent, minted_id="", at=now(), checkout=checkout, rules=destination.rules)
        if not (event := self._private.capture(raw, convert)):
            raise Invalid("Empty, or kept out by the capture rules.")
        if not self._opt_outs.allows(event):
            raise Invalid(_OPTED_OUT)
        # With a fingerprint, a prompt is matched by its words when its transcript is imported later.
        worktree = "" if checkout.root == "/" else checkout.root
        self._events.append(replace(event, project=target, fingerprint=self._fingerprint(event), worktree=worktree))

    def _fingerprint(self, event: Event) -> str:
        return digest(self._peer.name, event.id)

    def _commit(self) -> None:
        result = self._result
        for (project, session), group in itertools.groupby(self._events, lambda event: (event.project, event.session)):
            events = list(group)
            added = self._store.commit(events, self._resolver.actor)
            result.added += added
            result.known += len(events) - added
            if added:
                result.sessions.add(session)
                self._report_project(project)
        for upserter in self._upserters.values():
            for id, why in upserter.commit().items():
                self._staged_results.pop(id, None)
                self._skipped[Skipped("memories", why)] += 1
        counts = Counter(self._staged_results.values())
        result.memories += counts[UpsertResult.NEW]
        result.updated_memories += counts[UpsertResult.UPDATED] + counts[UpsertResult.RETIRED]
        self._events, self._staged_results = [], {}

    def _report_project(self, id: str) -> None:
        """List the project in the result, and as unattached if no folder leads to it."""
        project = self._store.project(id)
        if project and project.name not in self._result.projects:
            self._result.projects.add(project.name)
            is_declared = any(
                isinstance(destination, Destination) and destination.checkout.declared_name == project.name
                for destination in self._destinations.values()
            )
            is_reachable = any(
                key.startswith("remote:") or os.path.isdir(key.removeprefix("path:")) for key in self._store.aliases(id)
            )
            if not (self._resolver.chosen or is_declared or is_reachable):
                self._result.unattached.add(project.name)


def _anchors_in_checkout(record: ImportedMemory, destination: Destination) -> tuple[Anchor, ...]:
    """Return a memory's anchors within the checkout. Raise Invalid if it draws on a file that is kept out."""
    files = [anchor.file for anchor in record.draft.anchors]
    if any(destination.rules.forbids(well_formed(file[:1000])) for file in (*files, *record.read)):
        raise Invalid("They draw on files that the capture rules keep out.")
    inside = (
        relative_path(well_formed(file[:1000]), destination.checkout.root, destination.checkout) for file in files
    )
    return tuple(Anchor(file) for file in inside if file != "." and not os.path.isabs(file))
