"""Ends the memories that were learned only from words which are not the person's after all."""

from collections.abc import Container, Sequence
from contextlib import suppress

from afterword.model.errors import Conflict, Invalid
from afterword.model.event import Event
from afterword.model.memory import LIVE, Actor, LinkType, Memory, Origin, Status
from afterword.model.speaker import amendment_id, apply_amendments
from afterword.model.statement import statement
from afterword.store.protocol import ScopedStore


def withdraw_memories(store: ScopedStore, actor: Actor, events: Sequence[Event], restated: Container[str]) -> None:
    """Archive what was learned from a session's amended turns alone, and bring back what it had replaced.

    `restated` holds the identities of the instructions in the session's other turns.
    """
    if not any(event.amends for event in events):
        return
    kept = {event.id for event in apply_amendments(events) if not event.by_machine}
    withdrawn = {event.id for event in events} - kept
    for memory in list(store.memories(events[0].project)):
        is_current = memory.status in (*LIVE, Status.PROPOSED)
        if not (is_current and memory.events) or instruction_identity(memory.text) in restated:
            continue
        sources = [*memory.events, *(repeat.event for repeat in store.repeats(memory.id))]
        is_unfounded = not withdrawn.isdisjoint(sources) and all(
            source in withdrawn or store.events_by_id(amendment_id(source)) for source in sources
        )
        if is_unfounded and not any(version.by is Origin.PERSON for version in store.versions(memory.id)):
            # With a time of expiry, ageing does not take it for one that has faded, and bring it back.
            archived = memory.revised(status=Status.ARCHIVED, expires=memory.created)
            with suppress(Conflict, Invalid):  # A person changed it meanwhile.
                store.commit([archived, *_restored(store, memory)], actor)


def was_withdrawn(store: ScopedStore, memory: Memory) -> bool:
    """Return whether the memory was archived because its prompt was amended, and by no person."""
    is_archived = memory.status is Status.ARCHIVED and store.versions(memory.id)[-1].by is Origin.TOOL
    return is_archived and any(store.events_by_id(amendment_id(source)) for source in memory.events)


def instruction_identity(text: str) -> str:
    """Return what two statements of one instruction have in common."""
    return " ".join(statement(text).words)


def _restored(store: ScopedStore, memory: Memory) -> list[Memory]:
    """Return the active next versions of the memories that this one superseded."""
    edges = (edge for edge in store.edges([memory.id]) if edge.type is LinkType.SUPERSEDES and edge.source == memory.id)
    replaced = filter(None, (store.memory(edge.target) for edge in edges))
    return [old.revised(status=Status.ACTIVE) for old in replaced if old.status is Status.SUPERSEDED]
