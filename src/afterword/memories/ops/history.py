"""The operations that show a memory's versions, its sources and the memories linked to it."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.operation import Need, operation
from afterword.memories.lookup import MemoryRequest, existing_memory
from afterword.memories.strength import strengths
from afterword.memories.warnings import warning_checker_for
from afterword.model.event import Event, now
from afterword.model.memory import LinkType, Memory
from afterword.store.protocol import ScopedStore
from afterword.store.values import Edge, Version

MAX_RELATED = 50
_MAX_EVENTS = 20


class MemoryHistory(Struct):
    versions: Annotated[list[Version], Meta(description="Oldest first.")]
    chain: Annotated[list[Memory], Meta(description="It, and those that it superseded or that superseded it, by age.")]


@operation("GET", "/v1/memories/{id}/history", Need.READ)
def history(context: Context, request: MemoryRequest) -> MemoryHistory:
    """List each version of a memory, and the chain of memories that replaced one another."""
    memory = existing_memory(context, request.id)
    replaced, _ = _linked_memories(context.store, memory, MAX_RELATED, LinkType.SUPERSEDES)
    return MemoryHistory(context.store.versions(memory.id), sorted(replaced, key=lambda each: each.created))


class Reasons(Struct, kw_only=True):
    memory: Memory
    strength: Annotated[float, Meta(description="How much of it is left, from 1 down to 0.")]
    confidence: Annotated[float, Meta(description="Its page's confidence, after repeats and idle time.")]
    reads: int
    repeats: int
    last_touched: datetime
    warnings: list[str]
    rivals: Annotated[list[Memory], Meta(description="Those that it conflicts with.")]
    events: Annotated[list[Event], Meta(description="Those that it came from, or that bore it out.")]
    memories: Annotated[list[Memory], Meta(description="Those that it was written from.")]


@operation("GET", "/v1/memories/{id}/why", Need.READ)
def why(context: Context, request: MemoryRequest) -> Reasons:
    """Where a memory came from, and how strong it is."""
    return reasons_for(context, request.id)


def reasons_for(context: Context, id: str) -> Reasons:
    """Return a memory's sources, strength and warnings."""
    store = context.store
    memory = existing_memory(context, id)
    current = strengths(store, context.settings.half_lives, [memory], now())[memory.id]
    ids = dict.fromkeys([*memory.events, *(repeat.event for repeat in store.repeats(memory.id)[-10:])])
    events = [event for id in ids for event in store.events_by_id(id) if event.project == memory.project]
    if memory.session and not memory.events:
        events = [event for event in store.events(memory.project, memory.session) if event.text or event.command]
    warnings = warning_checker_for(context, memory.project).check([memory])[memory.id]
    return Reasons(
        memory=memory,
        strength=round(current.strength, 4),
        confidence=round(current.confidence, 4),
        reads=current.activity.reads,
        repeats=current.activity.repeats,
        last_touched=current.activity.touched,
        warnings=[warning.text for warning in warnings],
        rivals=list(filter(None, map(store.memory, dict.fromkeys(warning.rival for warning in warnings)))),
        events=[*events[:1], *events[1:][1 - _MAX_EVENTS :]],
        memories=list(filter(None, map(store.memory, memory.derived_from))),
    )


class MemoryGraph(Struct):
    memories: list[Memory]
    links: list[Edge]


@operation("GET", "/v1/memories/{id}/graph", Need.READ)
def graph(context: Context, request: MemoryRequest) -> MemoryGraph:
    """List the memories within two links of one."""
    return graph_around(context, request.id)


def graph_around(context: Context, id: str) -> MemoryGraph:
    """Return the memories within two links of one, and the links among them."""
    return MemoryGraph(*_linked_memories(context.store, existing_memory(context, id), 2))


def _linked_memories(
    store: ScopedStore, start: Memory, depth: int, only: LinkType | None = None
) -> tuple[list[Memory], list[Edge]]:
    """Return the memories within `depth` links of `start`, and their links. `only` limits the type."""
    found = {start.id: start}
    frontier = [start.id]
    edges: set[Edge] = set()
    for _ in range(depth):
        near = {edge for edge in store.edges(frontier) if only in (None, edge.type)}
        edges |= near
        frontier = sorted({end for edge in near for end in (edge.source, edge.target)} - found.keys())
        found |= {each.id: each for each in map(store.memory, frontier[: MAX_RELATED - len(found)]) if each}
        if not frontier or len(found) >= MAX_RELATED:
            break
    inside = (edge for edge in edges if edge.source in found and edge.target in found)
    return list(found.values()), sorted(inside, key=lambda edge: (edge.source, edge.target, edge.type))
