"""The local copy of a shared project: packs its changes for the upstream server, and stores what comes back."""

from collections import Counter
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from afterword.model.errors import Conflict, Invalid
from afterword.model.memory import AGENT, LOCAL_USER, SERVER, Actor, Edit, Memory, Origin
from afterword.model.sent_handoff import SentHandoff
from afterword.model.sharing import UPSTREAM_OWNER, CacheReset, MergeBase, Sharing
from afterword.projects.registry import root_of
from afterword.sharing.protocol import (
    CONTENT,
    MAX_ITEMS,
    MemoryCopy,
    Proposal,
    SyncBatch,
    SyncReply,
    admitted_memory,
    fingerprint,
)
from afterword.sharing.upstream import should_skip_claim, store_events
from afterword.store.protocol import ChangeBatch, Record, SystemStore, UpstreamRecord, retry_on_conflict
from afterword.store.rights import Rights

_MAX_ANCESTORS = 50


class Replica:
    """One project's local copy. Of what is personal, only the data dir's owner's is sent, since the token is theirs."""

    def __init__(self, store: SystemStore, sharing: Sharing) -> None:
        self._store, self._sharing, self._project = store, sharing, sharing.id
        self.view = store.scoped_to(Rights(store, LOCAL_USER))
        # Events that came from upstream need not go back.
        self._received: set[str] = set()
        self.taken: Counter[str] = Counter()
        # By a memory's id, or a session's: why it was not taken in.
        self.failures: dict[str, str] = {}

    def parcel(self, news: ChangeBatch, *, is_whole: bool) -> SyncBatch:
        """Return the changes to send. With `is_whole`, also the memories that upstream should have already."""
        changed = (each for each in news.memories if is_whole or not self._is_agreed(each))
        events = [replace(event, transcript="") for event in news.events if event.id not in self._received]
        return SyncBatch(
            events=events,
            claims=[claim for claim in news.claims if is_whole or not claim.granted],
            memories=[self.proposal(memory) for memory in changed],
            gifts={card.id: card.taker for card in news.cards if isinstance(card, SentHandoff) and card.taker},
        )

    def proposal(self, memory: Memory) -> Proposal:
        """Return a memory with the fingerprints of its history, by which upstream finds the merge base."""
        versions, agreed = self.view.versions(memory.id), self._agreement(memory.id)
        here, upstream_version = (agreed.here, agreed.at_home) if agreed else (0, 0)
        before = [fingerprint(each.memory) for each in versions if each.memory.version <= here]
        before += [agreed.fingerprint] if agreed else []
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

    def take_answers(self, reply: SyncReply, parcel: SyncBatch) -> None:
        """Store how upstream merged the memories that the parcel proposed."""
        sent = {each.memory.id: each.memory.version for each in parcel.memories}
        for copy in reply.answers:
            self._take_memory(copy, answering=sent.get(copy.memory.id, 0))

    def take_news(self, reply: SyncReply) -> None:
        """Store the events, claims, memories and cards that have changed upstream."""
        if reply.is_anew:
            self._store.unrestricted.commit([CacheReset(self._project)], SERVER)
        # So that a session from another machine is one that this checkout can take over.
        root = root_of(self._store.unrestricted, self._project, None) if reply.events else ""
        events = [replace(event, worktree=root) for event in reply.events]
        added, refusals = store_events(self._store.unrestricted, self._project, AGENT, events)
        self._received |= {event.id for event in events}
        self.taken["events"] += added
        self.failures |= refusals
        for claim in (replace(each, project=self._project, granted=True) for each in reply.claims):
            self._store.unrestricted.commit([] if should_skip_claim(self.view, claim) else [claim], AGENT)
        for copy in reply.memories:
            # A reader's change would never go, and would keep out every correction.
            overruled = 0 if reply.may_write else self._changed_version(copy.memory.id)
            self._take_memory(copy, answering=overruled)
            if overruled:
                reply.conflicts[copy.memory.id] = "You may only read it, so your change is now only in its history."
        for card in reply.cards:
            with suppress(msgspec.ValidationError):
                self._store_card(replace(msgspec.convert(card, UpstreamRecord), project=self._project))

    def _take_memory(self, copy: MemoryCopy, *, answering: int) -> None:
        """Store a memory from upstream, unless it has changed here. Then it is sent, merged there, and comes back."""
        id, agreed = copy.memory.id, self._agreement(copy.memory.id)
        own = self._store.unrestricted.memory(id)
        if own and (own.project != self._project or own.version not in (answering, agreed and agreed.here)):
            return
        try:
            theirs = admitted_memory(copy.memory, self._project)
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
            if agreed is None or (agreed.here, agreed.at_home) != (here, theirs.version):
                agreement = MergeBase(
                    project=self._project, id=id, here=here, at_home=theirs.version, fingerprint=fingerprint(theirs)
                )
                records = [*([] if is_same else [new]), agreement.after(agreed)]
            self._store.unrestricted.commit(records, by)
            if records and not is_same:
                self.taken["memories"] += 1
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
        own, agreed = self._store.unrestricted.memory(memory), self._agreement(memory)
        return own.version if own and agreed and own.version != agreed.here else 0

    def _is_agreed(self, memory: Memory) -> bool:
        return bool((agreed := self._agreement(memory.id)) and agreed.here == memory.version)

    def _agreement(self, memory: str) -> MergeBase | None:
        return self._store.unrestricted.get_record(MergeBase, memory, self._project)

    def _store_card(self, card: UpstreamRecord) -> None:
        def attempt() -> None:
            stored, new = self._store.unrestricted.get_record(type(card), card.id, self._project), card
            if isinstance(new, SentHandoff) and isinstance(stored, SentHandoff) and stored.given == new.given:
                new = replace(new, taker=new.taker or stored.taker)  # The claim is on its way.
            if stored is None or replace(new, version=stored.version) != stored:
                self.taken["cards"] += self._store.unrestricted.commit([new.after(stored)], SERVER)

        retry_on_conflict(attempt)


def _is_same(own: Memory, theirs: Memory) -> bool:
    return fingerprint(own) == fingerprint(theirs) and theirs.last_edit in (None, own.last_edit)
