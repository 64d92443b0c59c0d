"""The operations that list a project's memories, and those that need attention."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.warnings import WarningKind, warning_checker_for
from afterword.model import lookup_keys
from afterword.model.event import now
from afterword.model.memory import Memory, MemoryType, Status
from afterword.projects.resolve import project_to_read

After = Annotated[str, Meta(description="For the next page: the last one's id.")]
Limit = Annotated[int, Meta(ge=1, le=200, description="From 1 to 200.")]
_MAX_CHECKED_PER_KIND = 40


class MemoriesRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    type: Annotated[
        MemoryType | None, Meta(description=f"One of {', '.join(MemoryType)}. By default all but session and episode.")
    ] = None
    status: Annotated[Status | None, Meta(description=f"One of {', '.join(Status)}. By default the first two.")] = None
    pinned: Annotated[bool, Meta(description="Only pinned memories and slots.")] = False
    after: After = ""
    limit: Limit = 50


class Memories(Struct):
    memories: list[Memory]
    warnings: dict[str, list[str]]


@operation("POST", "/v1/memories/list", Need.READ)
def list_memories(context: Context, request: MemoriesRequest) -> Memories:
    """List a project's memories, newest first, each with its warnings."""
    if (project := project_to_read(context, request.project)) is None:
        return Memories([], {})
    found = context.store.newest_memories(
        project.id,
        type=request.type,
        status=request.status,
        pinned=request.pinned,
        after=request.after,
        limit=request.limit,
    )
    return Memories(found, warning_checker_for(context, project.id).warnings(found))


class AttentionRequest(Request, frozen=True):
    project: ProjectName = ""


class Attention(Struct):
    proposals: list[Memory]
    conflicts: list[Memory]
    anchors: list[Memory]
    warnings: dict[str, list[str]]
    problems: Annotated[list[str], Meta(description="Of the store, such as a page that cannot be read.")]


@operation("POST", "/v1/attention", Need.READ)
def attention(context: Context, request: AttentionRequest) -> Attention:
    """Find proposals, conflicts and stale anchors among the newest and most important memories. `lint` checks all."""
    store = context.store
    at = now()
    if (project := project_to_read(context, request.project)) is None:
        return Attention([], [], [], {}, store.problems())
    candidates = [
        *store.memories_by_key(project.id, [lookup_keys.CONTESTED], at, _MAX_CHECKED_PER_KIND),
        *store.memories_by_key(project.id, [lookup_keys.ANCHORED], at, _MAX_CHECKED_PER_KIND),
        *store.curated_memories(project.id, at, _MAX_CHECKED_PER_KIND),
    ]
    memories = {each.id: each for each in candidates}
    warnings = warning_checker_for(context, project.id).check(list(memories.values()))

    def with_warning(kind: WarningKind) -> list[Memory]:
        return [memories[id] for id, found in warnings.items() if any(warning.kind is kind for warning in found)]

    texts = {id: [warning.text for warning in found] for id, found in warnings.items() if found}
    proposals = store.newest_memories(
        project.id, type=None, status=Status.PROPOSED, pinned=False, after="", limit=_MAX_CHECKED_PER_KIND
    )
    conflicts, anchors = with_warning(WarningKind.CONTRADICTION), with_warning(WarningKind.ANCHOR)
    return Attention(proposals, conflicts, anchors, texts, store.problems())
