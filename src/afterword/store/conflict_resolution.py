"""Updates contradicting memories once a person has decided between them, by a command or by an edit."""

from msgspec.structs import replace

from afterword.model import conflict, lookup_keys
from afterword.model.event import now
from afterword.model.memory import Link, LinkType, Memory, Source
from afterword.store.authorization import is_shared
from afterword.store.protocol import ScopedStore

MAX_RIVALS = 50


def confirm(store: ScopedStore, memory: Memory) -> Memory:
    """Return the memory as confirmed by a person: explicit, and with the confidence that rivals took from it."""
    confidence = memory.confidence
    for version in reversed(store.versions(memory.id)):
        if conflict.contested(version.memory.confidence) == confidence:
            confidence = version.memory.confidence
    return replace(memory, source=Source.EXPLICIT, confidence=confidence)


def live_rivals(store: ScopedStore, memory: Memory) -> list[Memory]:
    """Return the live memories that have its key, or are linked to it as contradicting."""
    same_key = (
        store.memories_by_key(memory.project, [lookup_keys.of_key(memory.key)], now(), MAX_RIVALS) if memory.key else []
    )
    edges = [edge for edge in store.edges([memory.id]) if edge.type is LinkType.CONTRADICTS]
    linked = filter(None, (store.memory(end) for edge in edges for end in (edge.source, edge.target)))
    others = {each.id: each for each in (*same_key, *linked) if each.id != memory.id}
    return [each for each in others.values() if each.is_live(now()) and may_conflict(store, memory, each)]


def may_conflict(store: ScopedStore, new: Memory, old: Memory) -> bool:
    """Return whether two memories can conflict. In a shared project, those with different owners cannot."""
    return new.owner == old.owner or not is_shared(store, new.project)


def confirm_winners(store: ScopedStore, before: Memory, after: Memory) -> list[Memory]:
    """Return the next versions of the rivals that a person's change to a memory leaves unopposed."""
    has_same_key = (before.key or "").casefold() == (after.key or "").casefold()
    if not before.is_live(now()) or (after.is_live(now()) and (has_same_key or not before.key)):
        return []
    winners = []
    for rival in live_rivals(store, before):
        if all(each.id == before.id for each in live_rivals(store, rival)):
            links = tuple(link for link in rival.links if link != Link(LinkType.CONTRADICTS, before.id))
            if (winner := replace(confirm(store, rival), links=links)) != rival:
                winners.append(winner.revised())
    return winners
