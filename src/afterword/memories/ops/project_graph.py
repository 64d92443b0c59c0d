"""The operation that returns a project as a graph of its memories and the entities that they name."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.ops.history import graph_around
from afterword.model import lookup_keys
from afterword.model.event import now
from afterword.model.memory import Memory, MemoryType
from afterword.model.page_headings import Heading
from afterword.projects.resolve import project_to_read
from afterword.text.entities import Entity, EntityKind, entities

_MAX_ENTITIES_PER_MEMORY = 4


class ProjectGraphRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    around: Annotated[str, Meta(description="A memory's id, to start from it instead of from the weightiest.")] = ""
    limit: Annotated[int, Meta(ge=1, le=300, description="From 1 to 300 memories.")] = 80


class GraphNode(Struct):
    """A memory or an entity. `kind` is a memory's type, or file, symbol, package, command or error."""

    id: str
    label: str
    kind: str
    is_memory: bool


class GraphLink(Struct):
    """An edge of the graph. `type` is a link's, or `names` from a memory to an entity."""

    source: str
    type: str
    target: str


class ProjectGraph(Struct):
    nodes: list[GraphNode]
    links: list[GraphLink]


@operation("POST", "/v1/graph", Need.READ)
def project_graph(context: Context, request: ProjectGraphRequest) -> ProjectGraph:
    """List memories, the links among them, and the entities that they name."""
    store = context.store
    project = project_to_read(context, request.project)
    if request.around:
        found = graph_around(context, request.around).memories
        files = [lookup_keys.of_file(each.name) for each in _entities_of(found[0]) if each.kind is EntityKind.FILE]
        found += store.memories_by_key(found[0].project, files, now(), request.limit)
    elif project:
        found = store.curated_memories(project.id, now(), request.limit)
        # A young project has little but its sessions' pages.
        page_limit = max(0, request.limit // 4 - len(found))
        found += store.newest_memories(
            project.id, type=MemoryType.SESSION, status=None, pinned=False, after="", limit=page_limit
        )
    else:
        return ProjectGraph([], [])
    memories = {memory.id: memory for memory in found[: request.limit]}
    named = {id: _entities_of(memory) for id, memory in memories.items()}
    things = dict.fromkeys(entity for own in named.values() for entity in own)
    nodes = [GraphNode(id, memory.title, memory.type, is_memory=True) for id, memory in memories.items()]
    nodes += [GraphNode(_id(entity), entity.name, entity.kind, is_memory=False) for entity in things]
    edges = (edge for edge in store.edges(list(memories)) if edge.source in memories and edge.target in memories)
    links = [GraphLink(edge.source, edge.type, edge.target) for edge in edges]
    links += [GraphLink(id, "names", _id(entity)) for id, own in named.items() for entity in own]
    return ProjectGraph(nodes, links)


def _entities_of(memory: Memory) -> list[Entity]:
    """Return the first entities that a memory names. For a session's page, they are its changed files."""
    anchored = [Entity(EntityKind.FILE, anchor.file) for anchor in memory.anchors]
    text = memory.text
    if memory.type is MemoryType.SESSION:
        text = text.partition(f"## {Heading.FILES_CHANGED}\n")[2].partition("\n\n")[0]
    return list(dict.fromkeys([*anchored, *entities(text[:2000])]))[:_MAX_ENTITIES_PER_MEMORY]


def _id(entity: Entity) -> str:
    return f"{entity.kind}:{entity.name}"
