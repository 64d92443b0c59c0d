"""Getting things back: search, the brief, a handoff."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from afterword.consolidate.handoffs import Handoff
from afterword.model.event import now
from afterword.model.project import Project
from afterword.operations.context import Context, ProjectName
from afterword.operations.events import find_session
from afterword.operations.operation import Request, operation
from afterword.recall import brief as briefs
from afterword.recall import search as ranking

MAX_QUERY = 10_000


class SearchRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    query: Annotated[str, Meta(max_length=MAX_QUERY, description=f"Plain words, at most {MAX_QUERY:,} characters.")]
    limit: Annotated[int, Meta(ge=1, le=100, description="From 1 to 100.")] = 10
    mode: Annotated[Literal["keyword"], Meta(description="keyword.")] = "keyword"
    per_session: Annotated[int, Meta(ge=1, description="The most results from one session, at least 1.")] = 3
    all_projects: bool = False


class Results(Struct):
    results: list[ranking.Result]


@operation("POST", "/v1/search")
def search(context: Context, request: SearchRequest) -> Results:
    """Find memories and events. The search sees every write that was acknowledged before it began."""
    project = None
    if not request.all_projects and (project := context.project_to_read(request.project)) is None:
        return Results([])
    scope = project.id if project else None
    return Results(
        ranking.search(
            context.store, scope, request.query, limit=request.limit, per_session=request.per_session, at=now()
        )
    )


class BriefRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    budget: Annotated[int | None, Meta(description="In tokens. The default is the brief_tokens setting.")] = None


class Brief(Struct):
    context: str
    tokens: int


@operation("POST", "/local/brief")
def brief(context: Context, request: BriefRequest) -> Brief:
    """What a new session would be told. It claims nothing."""
    text = ""
    if project := context.project_to_read(request.project):
        budget = request.budget or context.services.settings.brief_tokens
        handoff = _latest(context, project, is_named=bool(request.project))
        text = briefs.brief(context.store, project.id, context.actor.user, handoff, budget=budget, at=now())
    return Brief(text, briefs.tokens(text))


class HandoffRequest(Request, frozen=True, kw_only=True):
    session: Annotated[str, Meta(description="A session's id. The default is the latest work.")] = ""
    project: ProjectName = ""


@operation("POST", "/local/handoff")
def handoff(context: Context, request: HandoffRequest) -> Brief:
    """A handoff, claimed or not. It claims nothing."""
    found = None
    if request.session:
        found = context.services.handoffs.of(find_session(context, request.project, request.session), now())
    elif project := context.project_to_read(request.project):
        found = _latest(context, project, is_named=bool(request.project))
    text = briefs.packed(briefs.handoff_items(found, now()), briefs.MAX_BYTES) if found else ""
    return Brief(text, briefs.tokens(text))


def _latest(context: Context, project: Project, *, is_named: bool) -> Handoff | None:
    checkout = None if is_named else context.checkout()
    worktree, branch = (checkout.root, checkout.branch) if checkout else ("", "")
    return context.services.handoffs.choose(project.id, context.actor, worktree=worktree, branch=branch, at=now())
