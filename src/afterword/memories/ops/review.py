"""The operations that list what waits for a person's decision, and carry one out."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.lookup import MemoryRequest, existing_memory
from afterword.memories.ops import edit
from afterword.memories.ops.remember import Markdown
from afterword.memories.review import ReviewItem, ReviewKind, items_for, list_items
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import now
from afterword.model.memory import Memory, Status
from afterword.projects.resolve import project_to_read


class ReviewRequest(Request, frozen=True):
    project: ProjectName = ""
    rescan: Annotated[bool, Meta(description="Whether to look first for pages that were edited a moment ago.")] = True


class Review(Struct):
    items: list[ReviewItem]


@operation("POST", "/v1/review", Need.READ)
def review(context: Context, request: ReviewRequest) -> Review:
    """List the proposals, conflicts and stale memories that wait for a decision."""
    if request.rescan:
        context.store.ingest_wiki_edits()
    project = project_to_read(context, request.project)
    return Review(list_items(context, project.id) if project else [])


class Decision(StrEnum):
    """What a person says of a memory that waits."""

    ACCEPT = "accept"
    REWORD = "reword"
    REJECT = "reject"
    KEEP_BOTH = "keep-both"


class DecisionRequest(Request, frozen=True, kw_only=True):
    id: str
    decision: Annotated[Decision, Meta(description=f"One of {', '.join(Decision)}. The last is for a conflict.")]
    text: Markdown | None = None
    version: Annotated[edit.VersionNumber, Meta(description="The one that you read. If it has moved on, 409.")] = None
    rivals: Annotated[
        list[str] | None, Meta(description="The ids of those that you read. By default, it settles with all.")
    ] = None


@operation("POST", "/v1/memories/{id}/review", Need.WRITE, for_agents=False)
def decide(context: Context, request: DecisionRequest, writer: MemoryWriter) -> Memory:
    """Accept, reword or reject a memory that waits. One that is accepted or reworded supersedes its rivals."""
    if (request.decision is Decision.REWORD) != (request.text is not None):
        raise Invalid("`text` goes with the decision reword, and with no other.")
    context.store.ingest_wiki_edits()
    memory = existing_memory(context, request.id)
    items = items_for(context, memory.project, [memory])
    if not items:
        _check_is_repeat(memory, request)
        return memory
    if request.version not in (None, memory.version):
        raise Conflict(f"Memory {memory.id} has changed meanwhile.", fix="Review it again.")
    if request.decision is Decision.REJECT:
        return edit.forget.handler(context, MemoryRequest(memory.id), writer)
    return _accept(context, items[0], request, writer)


def _check_is_repeat(memory: Memory, request: DecisionRequest) -> None:
    """Raise unless a memory that does not wait is as the decision would leave it."""
    if request.decision is Decision.REJECT:
        is_repeat, command = not memory.is_live(now()), "forget"
    elif memory.is_live(now()):
        is_repeat, command = request.text is None or request.text.strip() == memory.text, "edit"
    else:
        is_repeat, command = False, "restore"
    if not is_repeat:
        fix = f"Use `afterword {command} {memory.id}`."
        raise Invalid(f"Memory {memory.id} does not wait for review.", fix=fix)


def _accept(context: Context, item: ReviewItem, request: DecisionRequest, writer: MemoryWriter) -> Memory:
    """Put the memory in force, with any new text, for the code as it is now, and settle its conflicts."""
    both_hold = request.decision is Decision.KEEP_BOTH
    if both_hold and item.kind is not ReviewKind.CONFLICT:
        raise Invalid(f"Memory {item.id} is in no conflict.", fix="Accept or reject it.")
    # First, as a text may be refused.
    change = edit.EditRequest(id=item.id, text=request.text, reanchor=True)
    is_stale = existing_memory(context, item.id).status is Status.STALE
    memory = edit.edit.handler(context, change, writer)
    for rival in item.rivals:
        if request.rivals is None or rival.id in request.rivals:
            memory = edit.resolve.handler(context, edit.ResolveRequest(id=item.id, rival=rival.id, both_hold=both_hold))
    # Restoring also confirms it, so that it is never archived for lack of use.
    if memory.status is Status.PROPOSED or (is_stale and not item.rivals):
        memory = edit.restore.handler(context, edit.RestoreRequest(id=item.id), writer)
    return memory
