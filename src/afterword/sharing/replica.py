"""The local copy of a shared project: packs its changes for the upstream server, and stores what comes back."""

from collections import Counter
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from afterword.model.errors import Conflict, Invalid
from afterword.model.memory import AGENT, LOCAL_USER, SERVER, Actor, Edit, Memory, Origin
from afterword.model.sent_handoff import SentHandoff
from afterword.model.sharing import UPSTREAM_OWNER, CacheReset, MergeBase, Sharing
from afterword.projects.registry import project_root
from afterword.sharing.protocol import (
    CONTENT,
    MAX_ITEMS,
    MemoryCopy,
    Proposal,
    SyncBatch,
    SyncReply,
    fingerprint,
    sanitised_memory,
)
from afterword.sharing.upstream import should_skip_claim, store_events
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import SystemStore
from afterword.store.records import Record, UpstreamRecord
from afterword.store.rights import Rights
from afterword.store.values import ChangeBatch

_MAX_ANCESTORS = 50


class Replica:
    """One project's local copy. Of what is personal, only the data dir's owner's is sent, since the token is theirs."""

    def __init__(self, system: SystemStore, sharing: Sharing) -> None:
        self._store = system.unrestricted
        self._sharing, self._project = sharing, sharing.id
        self.view = system.scoped_to(Rights(system, LOCAL_USER))
        # Events that came from upstream need not go back.
        self._received: set[str] = set()
        self.stored_counts: Counter[str] = Counter()
        # By a memory's id, or a session's: why it was not taken in.
        self.failures: dict[str, str] = {}

    def build_batch(self, changes: ChangeBatch, *, is_full_sync: bool) -> SyncBatch:
        """Return the changes to send. With `is_full_sync`, also the memories that upstream should have already."""
        changed = (each for each in changes.memories if is_full_sync or not self._is_synced(each))
        events = [replace(event, transcript="") for event in changes.events if event.id not in self._received]
        return SyncBatch(
            events=events,
            claims=[claim for claim in changes.claims if is_full_sync or not claim.granted],
            memories=[self.proposal(memory) for memory in changed],
            gifts={
                record.id: record.taker
                for record in changes.records
                if isinstance(record, SentHandoff) and record.taker
            },
        )

    def proposal(self, memory: Memory) -> Proposal:
        """Return a memory with the fingerprints of its history, by which upstream finds the merge base."""
        versions, base = self.view.versions(memory.id), self._merge_base(memory.id)
        here, upstream_version = (base.here, base.at_home) if base else (0, 0)
        before = [fingerprint(each.memory) for each in versions if each.memory.version <= here]
        before += [base.fingerprint] if base else []
        unsent = [each for each in versions if each.memory.version > here]
        since = [fingerprint(each.memory) for each in unsent if each.memory.version < memory.version]
        # What Afterword wrote gives way upstream. It must not take an earlier edit along.
        by = next((each for each in reversed(unsent) if each.by is not Origin.TOOL), versions[-1]).actor
        return Proposal(
            memory,
            by,
            upstream_version,
            before[-_MAX_ANCESTORS:],
            since[-MAX_ITEMS:],
            is_changed=memory.version != here,
        )

    def store_answers(self, reply: SyncReply, batch: SyncBatch) -> None:
        """Store how upstream merged the memories that the batch proposed."""
        sent = {each.memory.id: each.memory.version for each in batch.memories}
        for copy in reply.answers:
            self._store_memory(copy, replaces_version=sent.get(copy.memory.id, 0))

    def store_changes(self, reply: SyncReply) -> None:
        """Store the events, claims, memories and board records that have changed upstream."""
        if reply.is_anew:
            self._store.commit([CacheReset(self._project)], SERVER)
        # So that a session from another machine is one that this checkout can take over.
        root = project_root(self._store, self._project, None) if reply.events else ""
        events = [replace(event, worktree=root) for event in reply.events]
        added, refusals = store_events(self._store, self._project, AGENT, events)
        self._received |= {event.id for event in events}
        self.stored_counts["events"] += added
        self.failures |= refusals
        for claim in (replace(each, project=self._project, granted=True) for each in reply.claims):
            self._store.commit([] if should_skip_claim(self.view, claim) else [claim], AGENT)
        for copy in reply.memories:
            # A reader's change would never go, and would keep out every correction.
            overruled = 0 if reply.may_write else self._changed_version(copy.memory.id)
            self._store_memory(copy, replaces_version=overruled)
            if overruled:
                reply.conflicts[copy.memory.id] = "You may only read it, so your change is now only in its history."
        for record in reply.cards:
            with suppress(msgspec.ValidationError):
                self._store_record(replace(msgspec.convert(record, UpstreamRecord), project=self._project))

    def _store_memory(self, copy: MemoryCopy, *, replaces_version: int) -> None:
        """Store a memory from upstream, unless it has changed here. Then it is sent, merged there, and comes back."""
        id = copy.memory.id
        base = self._merge_base(id)
        own = self._store.memory(id)
        synced_version = base.here if base else None
        if own and (own.project != self._project or own.version not in (replaces_version, synced_version)):
            return
        try:
            theirs = sanitised_memory(copy.memory, self._project)
            if edit := theirs.last_edit:
                theirs = replace(
                    theirs, last_edit=Edit(self._local_actor(edit.by), edit.at, self._local_actor(edit.saved_by))
                )
            records: list[Record] = []
            author = Actor(theirs.author, copy.by.origin, theirs.role)
            if own is None:
                by, new = self._local_actor(author), replace(theirs, version=1)
            else:
                has_same_words = (own.text, own.origin, own.scope) == (theirs.text, theirs.origin, theirs.scope)
                by = self._local_actor(copy.by if has_same_words else author)
                new = own.revised(**{name: getattr(theirs, name) for name in (*CONTENT, "last_edit", "edited_by_hand")})
            is_same = own is not None and _is_same(own, theirs)
            here = new.version - 1 if is_same else new.version
            if base is None or (base.here, base.at_home) != (here, theirs.version):
                new_base = MergeBase(
                    project=self._project, id=id, here=here, at_home=theirs.version, fingerprint=fingerprint(theirs)
                )
                records = [*([] if is_same else [new]), new_base.replacing(base)]
            self._store.commit(records, by)
            if records and not is_same:
                self.stored_counts["memories"] += 1
        except Conflict:
            pass
        except Invalid as error:
            self.failures[id] = str(error)

    def _local_actor(self, actor: Actor) -> Actor:
        """Return the actor under the name that they have here."""
        names = {LOCAL_USER: UPSTREAM_OWNER, self._sharing.user: LOCAL_USER}
        return replace(actor, user=names.get(actor.user, actor.user))

    def _changed_version(self, memory: str) -> int:
        """Return the local version if the memory has changed since it came from upstream, or else 0."""
        own, base = self._store.memory(memory), self._merge_base(memory)
        return own.version if own and base and own.version != base.here else 0

    def _is_synced(self, memory: Memory) -> bool:
        base = self._merge_base(memory.id)
        return bool(base and base.here == memory.version)

    def _merge_base(self, memory: str) -> MergeBase | None:
        return self._store.get_record(MergeBase, memory, self._project)

    def _store_record(self, record: UpstreamRecord) -> None:
        def attempt() -> None:
            stored, new = self._store.get_record(type(record), record.id, self._project), record
            if isinstance(new, SentHandoff) and isinstance(stored, SentHandoff) and stored.given == new.given:
                new = replace(new, taker=new.taker or stored.taker)  # The claim is on its way.
            if stored is None or replace(new, version=stored.version) != stored:
                self.stored_counts["cards"] += self._store.commit([new.replacing(stored)], SERVER)

        retry_on_conflict(attempt)


def _is_same(own: Memory, theirs: Memory) -> bool:
    return fingerprint(own) == fingerprint(theirs) and theirs.last_edit in (None, own.last_edit)
