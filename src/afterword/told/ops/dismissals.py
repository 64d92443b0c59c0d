"""The operations that mark a finding, a memory or a handoff as wrong or useless, and undo that."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes.index import EpisodeIndex
from afterword.memories.writer import MemoryWriter
from afterword.model.dismissal import HANDOFF_PREFIX, Reason
from afterword.model.errors import Invalid, NotFound
from afterword.projects.resolve import project_to_read
from afterword.store.committing import retry_on_conflict
from afterword.told.targets import Target, dismissed_in, find_target

MAX_LISTED = 200


class TargetRequest(Request, frozen=True, kw_only=True):
    id: Annotated[
        str,
        Meta(
            max_length=200,
            description=f"A finding's, for its whole message; a memory's; or {HANDOFF_PREFIX} and an episode's.",
        ),
    ]
    project: ProjectName = ""


class DismissRequest(TargetRequest, frozen=True, kw_only=True):
    reason: Annotated[Reason, Meta(description=f"One of {', '.join(Reason)}.")]


class Marked(Struct, kw_only=True):
    id: str
    kind: Annotated[str, Meta(description="finding, memory or handoff.")]
    title: str
    reason: Annotated[Reason | None, Meta(description="None once it is undone.")]
    effect: Annotated[str, Meta(description="What that means, in a few sentences.")]


@operation("POST", "/v1/dismissals", Need.WRITE, for_agents=False)
def dismiss(context: Context, request: DismissRequest, index: EpisodeIndex, writer: MemoryWriter) -> Marked:
    """Keep a finding, a memory or a handoff out of your briefs and hints. A wrong memory is archived, if you may."""
    return _set_reason(context, request, request.reason, index, writer)


@operation("POST", "/v1/dismissals/undo", Need.WRITE, for_agents=False)
def undo_dismissal(context: Context, request: TargetRequest, index: EpisodeIndex, writer: MemoryWriter) -> Marked:
    """Let agents be told something again that you had marked as wrong or useless."""
    return _set_reason(context, request, None, index, writer)


class DismissalsRequest(Request, frozen=True):
    project: ProjectName = ""


class Dismissals(Struct):
    dismissals: Annotated[list[Marked], Meta(description=f"The last {MAX_LISTED}, newest first.")]


@operation("POST", "/v1/dismissals/list", Need.READ)
def list_dismissals(
    context: Context, request: DismissalsRequest, index: EpisodeIndex, writer: MemoryWriter
) -> Dismissals:
    """List what you have marked as wrong or useless, of all that a session in the project could be told."""
    project = project_to_read(context, request.project)
    found = []
    for id, reason in dismissed_in(context.store, project.id, index)[:MAX_LISTED] if project else ():
        with suppress(NotFound, Invalid):  # It is gone, or in another project.
            found.append(_describe(find_target(context, request.project, id, index, writer), reason))
    return Dismissals(found)


def _set_reason(
    context: Context, request: TargetRequest, reason: Reason | None, index: EpisodeIndex, writer: MemoryWriter
) -> Marked:
    def attempt() -> Marked:
        target = find_target(context, request.project, request.id.strip(), index, writer)
        target.set_reason(reason)
        return _describe(target, reason)

    return retry_on_conflict(attempt)


def _describe(target: Target, reason: Reason | None) -> Marked:
    return Marked(id=target.id, kind=target.kind, title=target.title, reason=reason, effect=target.effect(reason))
