"""The figures behind charts, and a project's graph."""

from collections import Counter
from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from afterword.model import cues
from afterword.model.entities import Entity, EntityKind, entities
from afterword.model.event import now
from afterword.model.fading import tier
from afterword.model.memory import LOCAL_USER, Memory, MemoryType
from afterword.operations.context import Context, ProjectName
from afterword.operations.history import graph
from afterword.operations.memories import MemoryRequest
from afterword.operations.operation import Need, Request, operation
from afterword.store.protocol import Measure

_ENTITIES_OF_A_MEMORY = 4


class StatsRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    days: Annotated[int, Meta(ge=1, le=3660, description="From 1 to 3,660, up to today.")] = 30


Table = dict[str, dict[str, int]]


class Stats(Struct, kw_only=True):
    first_day: date
    last_day: date
    events: Annotated[Table, Meta(description="By UTC day, then by agent.")]
    tokens_told: Annotated[Table, Meta(description="By UTC day, then as briefs or hints.")]
    llm_tokens: Annotated[Table, Meta(description="By UTC day, then by use, in all projects.")]
    memories: Annotated[Table, Meta(description="By tier, then by status.")]


@operation("POST", "/v1/stats", Need.READ)
def stats(context: Context, request: StatsRequest) -> Stats:
    """Activity, memories, and the tokens that agents were told and that the LLM took."""
    project, today = context.project_to_read(request.project), now().date()
    first, id = today - timedelta(days=request.days - 1), project.id if project else "none"
    tiers: dict[str, Counter[str]] = {}
    for status, types in context.store.tallies(id, Measure.MEMORIES).items():
        for label, count in types.items():
            tiers.setdefault(tier(MemoryType(label)), Counter())[status] += count
    return Stats(
        first_day=first,
        last_day=today,
        events=context.store.tallies(id, Measure.EVENTS, str(first)),
        tokens_told=context.store.tallies(id, Measure.TOLD, str(first)),
        llm_tokens=context.store.tallies("", Measure.SPENT, str(first)) if context.actor.user == LOCAL_USER else {},
        memories={name: dict(counts) for name, counts in tiers.items()},
    )


class MapRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    around: Annotated[str, Meta(description="A memory's id, to start from it instead of from the weightiest.")] = ""
    limit: Annotated[int, Meta(ge=1, le=300, description="From 1 to 300 memories.")] = 80


class Node(Struct):
    """`kind` is a memory's type, or file, symbol, package, command or error."""

    id: str
    label: str
    kind: str
    is_memory: bool


class Arc(Struct):
    """`type` is a link's, or `names` from a memory to an entity."""

    source: str
    type: str
    target: str


class Map(Struct):
    nodes: list[Node]
    links: list[Arc]


@operation("POST", "/v1/graph", Need.READ)
def project_graph(context: Context, request: MapRequest) -> Map:
    """Memories, the links among them, and the entities that they name."""
    store, project = context.store, context.project_to_read(request.project)
    if request.around:
        found = graph(context, MemoryRequest(request.around)).memories
        files = [cues.of_file(each.name) for each in _named(found[0]) if each.kind is EntityKind.FILE]
        found += store.cued(found[0].project, files, now(), request.limit)
    elif project:
        found = store.curated_memories(project.id, now(), request.limit)
        # A young project has little but its sessions' pages.
        room = max(0, request.limit // 4 - len(found))
        found += store.newest_memories(
            project.id, type=MemoryType.SESSION, status=None, pinned=False, after="", limit=room
        )
    else:
        return Map([], [])
    memories = {memory.id: memory for memory in found[: request.limit]}
    named = {id: _named(memory) for id, memory in memories.items()}
    nodes = [Node(id, memory.title, memory.type, True) for id, memory in memories.items()]
    nodes += [
        Node(_id(each), each.name, each.kind, False) for each in dict.fromkeys(e for own in named.values() for e in own)
    ]
    links = [
        Arc(e.source, e.type, e.target)
        for e in store.edges(list(memories))
        if e.source in memories and e.target in memories
    ]
    return Map(nodes, links + [Arc(id, "names", _id(entity)) for id, own in named.items() for entity in own])


def _named(memory: Memory) -> list[Entity]:
    anchored = [Entity(EntityKind.FILE, anchor.file) for anchor in memory.anchors]
    text = memory.text
    if memory.type is MemoryType.SESSION:
        text = text.partition("## Files changed\n")[2].partition("\n\n")[0]
    return list(dict.fromkeys([*anchored, *entities(text[:2000])]))[:_ENTITIES_OF_A_MEMORY]


def _id(entity: Entity) -> str:
    return f"{entity.kind}:{entity.name}"
