"""The upstream server's side of an exchange. A batch that comes twice changes nothing the second time."""

from contextlib import suppress
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from afterword.capture.events import agent_role, clean_name
from afterword.episodes import sent_handoffs
from afterword.memories.slots import live_slots
from afterword.model import lookup_keys
from afterword.model.authorship import is_edit
from afterword.model.errors import Conflict, Forbidden, Invalid, NotFound
from afterword.model.event import Event, now
from afterword.model.memory import LOCAL_USER, Actor, Edit, Link, LinkType, Memory, Origin, Scope, Status, Use
from afterword.model.session import Claim
from afterword.model.sharing import VIA
from afterword.model.statement import statement
from afterword.sharing import board_recovery
from afterword.sharing.merge import merge_proposal
from afterword.sharing.protocol import (
    MemoryCopy,
    Proposal,
    SyncBatch,
    SyncReply,
    is_valid_time,
    sanitised_event,
    sanitised_memory,
)
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore

_MAX_DUPLICATES = 50
_CLOCK_SKEW = timedelta(hours=1)


def exchange(
    store: ScopedStore, project: str, user: str, batch: SyncBatch, cursor: str, *, may_write: bool
) -> SyncReply:
    """Store the batch if the user may write, and return what has changed since the cursor."""
    reply = SyncReply(cursor=cursor, is_anew=False, is_more=False, may_write=may_write, purges=[])
    if may_write:
        _store_batch(store, project, Actor(user, Origin.AGENT), batch, reply)
    changes = store.project_changes(project, cursor)
    reply.cursor, reply.is_anew, reply.is_more = changes.cursor, changes.is_anew, changes.is_more
    sent = {event.id for event in batch.events} if may_write else set()
    answered = {(each.memory.id, each.memory.version) for each in reply.answers}
    reply.events = [event for event in changes.events if event.id not in sent]
    reply.claims, reply.cards = changes.claims, msgspec.to_builtins(changes.records)
    reply.memories = [copy_of(store, each) for each in changes.memories if (each.id, each.version) not in answered]
    return reply


def copy_of(store: ScopedStore, memory: Memory) -> MemoryCopy:
    """Return the memory with who wrote its latest version."""
    return MemoryCopy(memory, store.versions(memory.id)[-1].actor)


def store_events(store: ScopedStore, project: str, actor: Actor, events: list[Event]) -> tuple[int, dict[str, str]]:
    """Store events. Return how many were new, and why any session's were refused, which costs the others nothing."""
    with suppress(Conflict, Invalid):
        return store.commit([sanitised_event(event, project) for event in events], actor), {}
    added, refusals = 0, {}
    for event in events:
        try:
            added += store.commit([sanitised_event(event, project)], actor)
        except (Conflict, Invalid) as error:
            refusals[f"session {clean_name(event.session)}"] = str(error)
    return added, refusals


def should_skip_claim(store: ScopedStore, claim: Claim) -> bool:
    """Return whether a claim is to be skipped: it is granted already, malformed, or about a missing session."""
    offering, claiming = (store.session(claim.project, id) for id in (claim.offer.session, claim.session))
    lacks_claimer = claiming is None and claim.session != ""  # One that was purged leaves no id.
    if offering is None or lacks_claimer or claim.offer.claims < 0 or (claim.at and not is_valid_time(claim.at)):
        return True
    return [each.session for each in offering.takers[claim.offer.claims :][:1]] == [claim.session]


def _store_batch(store: ScopedStore, project: str, actor: Actor, batch: SyncBatch, reply: SyncReply) -> None:
    """Store a batch's events, claims, board, memories and uses, and add answers and refusals to the reply."""
    _, reply.refusals = store_events(store, project, actor, batch.events)
    for claim in (replace(each, project=project, granted=False) for each in batch.claims):
        with suppress(Conflict, NotFound):  # The loser hears of the winner's claim like any other.
            store.commit([] if should_skip_claim(store, claim) else [claim], actor)
    for sent_handoff, session in batch.gifts.items():
        sent_handoffs.claim(store, project, sent_handoff, clean_name(session), actor)
    if batch.board:
        reply.refusals |= board_recovery.recover(store, project, actor, batch.board)
    for proposal in batch.memories:
        try:
            _store_memory(store, project, actor.user, proposal, reply)
        except (Conflict, Forbidden, Invalid) as error:
            reply.refusals[clean_name(proposal.memory.id)] = str(error)
    used = [id for id in batch.used if (memory := store.memory(id)) and memory.project == project]
    store.commit([Use(id) for id, last in store.activity(used).items() if batch.used[id] > last.touched], actor)


def _store_memory(store: ScopedStore, project: str, user: str, proposal: Proposal, reply: SyncReply) -> None:
    """Store or merge a proposed memory, and add to the reply how it now stands."""
    theirs = sanitised_memory(proposal.memory, project)

    def on_behalf_of(writer: Actor) -> Actor:
        # The token vouches only for its own user.
        is_own = writer.user == LOCAL_USER or theirs.scope is Scope.PERSONAL
        name = user if is_own else f"{clean_name(writer.user)[:80]}{VIA}{user}"
        return Actor(name, writer.origin, agent_role(writer.role))

    if edit := theirs.last_edit:
        at = edit.at if edit.at < now() + _CLOCK_SKEW else now()
        theirs = replace(theirs, last_edit=Edit(on_behalf_of(edit.by), at, on_behalf_of(edit.saved_by)))
    sender = on_behalf_of(proposal.by)

    def attempt() -> None:
        if (ours := store.memory(theirs.id)) is None:
            status = Status.SUPERSEDED if _has_duplicate(store, theirs) else theirs.status
            new = replace(theirs, version=1, status=status)
            if slot := _slot_with_same_name(store, new):
                links = (*new.links, Link(LinkType.CONTRADICTS, slot.id))
                new = replace(new, slot=None, max_length=None, pinned=False, links=links)
                reply.conflicts[new.id] = f"Its home has a slot {slot.slot} already, so it is now a plain memory."
            store.commit([new], on_behalf_of(Actor(theirs.author, proposal.by.origin, theirs.role)))
            return
        if ours.project != project:
            raise Forbidden(f"The id {ours.id} is taken.", fix="Save it in other words.")
        result = merge_proposal(store.versions(ours.id), replace(proposal, memory=theirs))
        changed = [] if result.memory == ours else [result.memory.revised()]
        if changed and theirs.last_edit and is_edit(ours, result.memory, sender):
            # It keeps the time at which it was made there, which may be days before it arrives.
            changed = [result.memory.revised(last_edit=replace(theirs.last_edit, saved_by=ours.saved_by))]
        added = [result.rival] if result.rival and store.memory(result.rival.id) is None else []
        try:
            store.commit([*changed, *added], sender)
        except Forbidden as error:
            result = result._replace(conflict=f"{error} The change from here is only in its history.")
        if result.conflict:
            reply.conflicts[ours.id] = result.conflict

    with store.exclusively("gist", project, statement(theirs.text).gist):
        retry_on_conflict(attempt)
    reply.answers += [copy_of(store, memory) for memory in filter(None, [store.memory(theirs.id)])]


def _slot_with_same_name(store: ScopedStore, new: Memory) -> Memory | None:
    slots = live_slots(store, new.project) if new.slot and new.is_live(now()) else []
    return next((old for old in slots if str(old.slot).lower() == str(new.slot).lower()), None)


def _has_duplicate(store: ScopedStore, new: Memory) -> bool:
    """Return whether the same memory is here under another id, as when two people have learned the same thing."""
    if not new.is_live(now()) or new.pinned:
        return False
    retired = {link.to for link in new.links}
    alike = store.memories_by_key(new.project, [lookup_keys.of_gist(statement(new.text).gist)], now(), _MAX_DUPLICATES)
    same = ("text", "type", "scope", "key", "expires")
    return any(
        old.id not in retired and all(getattr(old, field) == getattr(new, field) for field in same) for old in alike
    )
