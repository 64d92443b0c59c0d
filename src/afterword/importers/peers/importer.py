"""A peer's records into the store."""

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
from afterword.importers.upsert import Upserter, UpsertResult, without_private_values
from afterword.model.errors import Invalid
from afterword.model.event import Event, now
from afterword.model.memory import Anchor, MemoryType
from afterword.projects.checkout import relative_path
from afterword.redaction.cleaning import clean
from afterword.redaction.private_values import PrivateValues
from afterword.text.strings import clip, digest, well_formed

_BATCH = 200
_OPTED_OUT = "Capture was off for their sessions, or those were purged."


class Skip(Struct):
    what: str
    count: int
    reason: str


class ImportedWithMemories(Imported):
    memories: int = 0
    updated_memories: int = 0
    known_memories: int = 0
    left_out: list[Skip] = []  # noqa: RUF012
    # Those of `projects` that no folder leads to.
    unattached: set[str] = set()  # noqa: RUF012


def recognise_peer(path: Path, named: str = "") -> Peer | None:
    """Raises Invalid if it is another's than the one named."""
    if (claimed := PEERS.get(named)) and claimed.keeps_pages and path.is_dir():
        return claimed
    found = next((peer for peer in PEERS.values() if peer.recognises(path)), None)
    if found and named not in ("", found.name):
        raise Invalid(f"It is {found.label}.", fix=f"Leave out --from, or say --from {found.name}.")
    return found


class PeerImport:
    def __init__(self, peer: Peer, resolver: ProjectResolver, private: PrivateValues, opt_outs: ImportFilter) -> None:
        self._private, self._opt_outs = private, opt_outs
        self._peer, self._resolver, self._store = peer, resolver, resolver.store
        self._result = ImportedWithMemories(peer.name)
        self._omitted: Counter[Skipped] = Counter()
        self._destinations: dict[Place, Destination | str] = {}
        self._intakes: dict[str, Upserter] = {}
        self._fates: dict[str, UpsertResult] = {}
        # Each session's project; None if it has come another way, and would then be there twice.
        self._sessions: dict[str, str | None] = {}
        self._events: list[Event] = []

    def run(self, path: Path) -> ImportedWithMemories:
        records = self._peer.read(path)
        while batch := list(itertools.islice(records, _BATCH)):
            for record in batch:
                try:
                    if isinstance(record, Skipped):
                        self._omitted[record] += 1
                    elif isinstance(record, ImportedMemory):
                        self._memory(record, self._destination(record.place))
                    else:
                        self._event(record, self._destination(record.place))
                except Invalid as error:
                    self._omitted[
                        Skipped("memories" if isinstance(record, ImportedMemory) else "events", str(error))
                    ] += 1
            self._commit()
        self._result.left_out = [
            Skip(clip(clean(what), 500), count, well_formed(why)) for (what, why), count in self._omitted.items()
        ]
        return self._result

    def _destination(self, place: Place) -> Destination:
        if place not in self._destinations:
            try:
                self._destinations[place] = self._resolver.destination(place)
            except Invalid as error:
                self._destinations[place] = str(error)
        if isinstance(found := self._destinations[place], str):
            raise Invalid(found)
        return found

    def _memory(self, kept: ImportedMemory, to: Destination) -> None:
        if kept.session and self._opt_outs.has_opted_out(clean_name(kept.session)):
            raise Invalid(_OPTED_OUT)
        files = [anchor.file for anchor in kept.draft.anchors]
        if any(to.rules.forbids(well_formed(file[:1000])) for file in (*files, *kept.read)):
            raise Invalid("They draw on files that the capture rules keep out.")
        inside = (relative_path(well_formed(file[:1000]), to.checkout.root, to.checkout) for file in files)
        anchors = tuple(Anchor(file) for file in inside if file != "." and not os.path.isabs(file))
        if to.project.id not in self._intakes:
            self._intakes[to.project.id] = Upserter(self._store, to.project.id, self._peer.name)
        intake, draft = self._intakes[to.project.id], replace(kept.draft, anchors=anchors)
        if draft.expires and draft.expires <= now() and not intake.has(draft):
            raise Invalid("They have expired at their source.")
        if kept.relink:
            draft = replace(draft, text=kept.relink(draft.text, intake.link_name))
        elif not draft.status and draft.type not in (MemoryType.SESSION, MemoryType.TASK):
            # A page's reader has looked already. The status in a session or a task is that of the work.
            draft = replace(draft, status=status_in_text(draft.text))
        if not (changes := intake.take(without_private_values(draft, self._private))):
            raise Invalid("Empty, or all private.")
        for fate, memory in changes:
            if fate is UpsertResult.LEFT:
                self._omitted[Skipped("changes to memories", "They have been changed here too, and stay so.")] += 1
            elif fate is UpsertResult.UNCHANGED:
                self._result.known_memories += 1
            else:
                self._fates[memory.id] = fate
                self._count_in(to.project.id)

    def _event(self, happened: ImportedEvent, to: Destination) -> None:
        raw, agent, session = happened.event, happened.agent, clean_name(happened.event.session)
        if session not in self._sessions:
            holders = (self._store.project_of_session(each, session) for each in (agent, *AGENTS))
            earlier = None if self._resolver.chosen else next(filter(None, holders), None)
            stored = self._store.events(project := earlier or to.project.id, session)
            self._sessions[session] = project if all(e.fingerprint == self._mark(e) for e in stored) else None
        if (target := self._sessions[session]) is None:
            raise Invalid("Their sessions are here already, from hooks, transcripts or another tool.")
        raw = raw if is_folder_name(raw.folder) else replace(raw, folder=to.checkout.root)
        checkout = replace(to.checkout, branch="")
        convert = partial(to_event, agent=agent, minted_id="", at=now(), checkout=checkout, rules=to.rules)
        if not (event := self._private.capture(raw, convert)):
            raise Invalid("Empty, or kept out by the capture rules.")
        if not self._opt_outs.allows(event):
            raise Invalid(_OPTED_OUT)
        # With a fingerprint, a prompt is matched by its words when its transcript is imported later.
        worktree = "" if checkout.root == "/" else checkout.root
        self._events.append(replace(event, project=target, fingerprint=self._mark(event), worktree=worktree))

    def _mark(self, event: Event) -> str:
        return digest(self._peer.name, event.id)

    def _commit(self) -> None:
        result = self._result
        for (project, session), group in itertools.groupby(self._events, lambda event: (event.project, event.session)):
            added = self._store.commit(events := list(group), self._resolver.actor)
            result.added, result.known = result.added + added, result.known + len(events) - added
            if added:
                result.sessions.add(session)
                self._count_in(project)
        for intake in self._intakes.values():
            for id, why in intake.commit().items():
                self._fates.pop(id, None)
                self._omitted[Skipped("memories", why)] += 1
        fates = Counter(self._fates.values())
        result.memories += fates[UpsertResult.NEW]
        result.updated_memories += fates[UpsertResult.UPDATED] + fates[UpsertResult.RETIRED]
        self._events, self._fates = [], {}

    def _count_in(self, id: str) -> None:
        if (project := self._store.project(id)) and project.name not in self._result.projects:
            self._result.projects.add(project.name)
            is_declared = any(
                isinstance(to, Destination) and to.checkout.declared_name == project.name
                for to in self._destinations.values()
            )
            is_reachable = any(
                key.startswith("remote:") or os.path.isdir(key.removeprefix("path:")) for key in self._store.aliases(id)
            )
            if not (self._resolver.chosen or is_declared or is_reachable):
                self._result.unattached.add(project.name)
