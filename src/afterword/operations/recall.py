"""Getting things back: search, context, the brief, a handoff."""

from datetime import datetime
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from afterword.agents import AGENTS
from afterword.api.context import Context, ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.brief.contributors import builder_for
from afterword.capture.checkout import examine, relative_path
from afterword.consolidate.company import team_project
from afterword.consolidate.handoffs import Handoff, Handoffs
from afterword.consolidate.learning.learner import profile_id
from afterword.consolidate.prose import gist
from afterword.model.errors import Invalid
from afterword.model.event import Kind, now
from afterword.model.memory import LIVE, Memory, MemoryType, Status
from afterword.model.project import Project
from afterword.model.team import Gift
from afterword.operations.cached_search import Found, SearchCache
from afterword.operations.events import TIME_FORMAT, find_session, in_utc
from afterword.projects.resolve import callers_checkout, checkout_root, project_to_read
from afterword.recall import search as searching
from afterword.recall.brief import gift_items, handoff_items, personal_items
from afterword.recall.doubts import doubts_for
from afterword.recall.embedding import Embedding
from afterword.recall.filters import Filters
from afterword.recall.packing import BYTES_PER_TOKEN, MAX_BYTES, pack, tokens
from afterword.recall.personal import personal_profile
from afterword.recall.search import Mode
from afterword.team import gifts

MAX_QUERY = 10_000
_TYPES = (*MemoryType, Kind.PROMPT, Kind.REPLY, Kind.TOOL, Kind.SUBAGENT)
QueryText = Annotated[str, Meta(max_length=MAX_QUERY, description=f"Plain words, at most {MAX_QUERY:,} characters.")]


class SearchRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    query: QueryText
    limit: Annotated[int, Meta(ge=1, le=100, description="From 1 to 100.")] = 10
    mode: Annotated[Mode, Meta(description=f"One of {', '.join(Mode)}.")] = Mode.HYBRID
    per_session: Annotated[int, Meta(ge=1, description="The most results from one session, at least 1.")] = 3
    all_projects: bool = False
    now: Annotated[datetime | None, Meta(description=f"What “last week” and recency count from. {TIME_FORMAT}")] = None
    as_of: Annotated[datetime | None, Meta(description=f"Search what was known at this time. {TIME_FORMAT}")] = None
    since: Annotated[datetime | None, Meta(description=f"Only what dates from this time on. {TIME_FORMAT}")] = None
    until: Annotated[datetime | None, Meta(description=f"Only what dates from up to this time. {TIME_FORMAT}")] = None
    type: Annotated[str, Meta(description=f"One or several, with commas, of: {', '.join(_TYPES)}.")] = ""
    agent: Annotated[str, Meta(description="Only this agent's events and session pages.")] = ""
    file: Annotated[str, Meta(max_length=4096, description="Only what touches or names this path.")] = ""
    status: Annotated[
        Status | None, Meta(description=f"One of {', '.join(Status)}. The default is active and stale.")
    ] = None
    explain: Annotated[bool, Meta(description="Whether to give the parts of each score.")] = False


class Results(Struct):
    results: list[searching.Result]
    mode: Annotated[Mode, Meta(description="keyword, if hybrid was asked for and there is no model.")]


@operation("POST", "/v1/search", Need.READ)
def search(context: Context, request: SearchRequest, embedding: Embedding, cache: SearchCache) -> Results:
    """Find memories and events. By keyword, it sees every write that was acknowledged before it began."""
    filters, at = _filters(context, request), in_utc(request.now or request.as_of or now())
    projects = []
    if request.all_projects:
        projects = [project.id for project in context.store.projects()]
    elif project := project_to_read(context, request.project):
        projects = [project.id, team_project(context.store, project.id)]
    hits, mode = cache.get_or_search(
        context,
        projects,
        (request, filters),
        request.mode,
        at,
        lambda: _find(context, request, projects, filters, at, embedding),
    )
    explain = gist(request.query) if request.explain else None
    return Results(searching.results(context.store, hits, partial(doubts_for, context), explain=explain), mode)


def _find(
    context: Context, request: SearchRequest, projects: list[str], filters: Filters, at: datetime, embedding: Embedding
) -> Found:
    text = gist(request.query)
    vector = None if request.mode is Mode.KEYWORD else embedding.query(text)
    mode = request.mode
    if vector is None and request.query.strip():
        if mode is Mode.SEMANTIC:
            cause = embedding.problem() or "Search is by keyword only: no model could embed this query."
            raise Invalid(cause, fix="Leave the mode out to search anyway.", code=embedding.problem_code())
        mode = Mode.KEYWORD if mode is Mode.HYBRID else mode
    query = searching.Query(
        text=text,
        vector=vector,
        at=at,
        mode=request.mode,
        filters=filters,
        limit=request.limit,
        per_session=request.per_session,
    )
    return Found(searching.search_all(context.store, context.settings, projects, query), mode)


def _filters(context: Context, request: SearchRequest) -> Filters:
    types = tuple(filter(None, map(str.strip, request.type.lower().split(","))))
    if unknown := [label for label in types if label not in _TYPES]:
        raise Invalid(f"There is no type {unknown[0][:40]!r}.", fix=f"Choose from {', '.join(_TYPES)}.")
    is_local_path = request.file and context.folder and not request.project
    return Filters(
        types=types,
        agent=next((agent.name for agent in AGENTS.values() if agent.program == request.agent), request.agent),
        file=relative_path(request.file, context.folder, callers_checkout(context)) if is_local_path else request.file,
        since=request.since and in_utc(request.since),
        until=request.until and in_utc(request.until),
        as_of=request.as_of and in_utc(request.as_of),
        statuses=(request.status,) if request.status else LIVE,
    )


class ContextRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    query: QueryText = ""
    budget: Annotated[
        Annotated[int, Meta(ge=1, le=100_000)] | None,
        Meta(description="From 1 to 100,000 tokens, at four bytes each. The default is the brief_tokens setting."),
    ] = None
    at_checkout: Annotated[bool, Meta(description="Choose the handoff as for a session in the project's checkout.")] = (
        False
    )


class ContextText(Struct):
    context: str
    tokens: int


@operation("POST", "/v1/context", Need.READ)
def recall_context(context: Context, request: ContextRequest, handoffs: Handoffs, embedding: Embedding) -> ContextText:
    """One string for a system prompt: what bears on the query or, without one, the brief. It claims nothing."""
    text, settings = "", context.settings
    budget = request.budget or settings.brief_tokens
    if project := project_to_read(context, request.project):
        teller = builder_for(context, embedding, project.id, checkout_root(context, project.id))
        if request.query.strip():
            text = teller.context(request.query, budget)
        else:
            worktree, branch = _checkout(context, project) if request.at_checkout else _place(context, request.project)
            gift = gifts.offered(context.store, project.id, "", now())
            text = teller.brief(
                _latest(context, project, worktree, branch, handoffs), gift, branch=branch, budget=budget
            ).text
    elif not request.query.strip():
        text = pack(personal_items(context.store, settings, "", now()), budget * BYTES_PER_TOKEN).text
    return ContextText(text, tokens(text))


class ProfileRequest(Request, frozen=True):
    project: ProjectName = ""


class Profile(Struct):
    project: Annotated[Memory | None, Meta(description="Its key files, its concepts, and how to build and test it.")]
    person: Annotated[list[Memory], Meta(description="The preferences that hold in any project.")]


@operation("POST", "/v1/profile", Need.READ)
def profile(context: Context, request: ProfileRequest) -> Profile:
    """What has been learned of the project, and of how the person works."""
    project = project_to_read(context, request.project)
    page = project and context.store.memory(profile_id(project.id))
    person = personal_profile(context.store, now()) if context.settings.personal_profile else []
    return Profile(page if page and page.is_live(now()) else None, person)


class HandoffRequest(Request, frozen=True, kw_only=True):
    session: Annotated[str, Meta(description="A session's id. The default is the latest work.")] = ""
    project: ProjectName = ""


@operation("POST", "/local/handoff", Need.READ)
def handoff(context: Context, request: HandoffRequest, handoffs: Handoffs) -> ContextText:
    """A handoff, claimed or not. It claims nothing."""
    gift = _gift(context, request)
    items = gift_items(gift, now(), MAX_BYTES // 2) if gift else []
    if not (gift and request.session) and (found := find_handoff(context, request.project, request.session, handoffs)):
        items += handoff_items(found, now())
    text = pack(items, MAX_BYTES).text
    return ContextText(text, tokens(text))


def _gift(context: Context, request: HandoffRequest) -> Gift | None:
    """The teammate's handoff that `session` names or, without one, the newest that nobody has taken."""
    names_a_page = request.session and context.store.memory(request.session)
    if names_a_page or (project := project_to_read(context, request.project)) is None:
        return None
    given = gifts.meant_for(context.store, project.id, now())
    if request.session:
        return next((gift for gift in given if gift.id == request.session), None)
    return next((gift for gift in given if not gift.taker), None)


def find_handoff(context: Context, project_name: str, session: str, handoffs: Handoffs) -> Handoff | None:
    """Without a session, the latest work's."""
    if session:
        return handoffs.of(find_session(context, project_name, session), now())
    project = project_to_read(context, project_name)
    return _latest(context, project, *_place(context, project_name), handoffs) if project else None


def _place(context: Context, named_project: str) -> tuple[str, str]:
    """The caller's worktree and branch, unless it asks about a project by name."""
    checkout = None if named_project else callers_checkout(context)
    return (checkout.root, checkout.branch) if checkout else ("", "")


def _checkout(context: Context, project: Project) -> tuple[str, str]:
    checkout = examine(root)[0] if (root := checkout_root(context, project.id)) else None
    return (checkout.root, checkout.branch) if checkout else ("", "")


def _latest(context: Context, project: Project, worktree: str, branch: str, handoffs: Handoffs) -> Handoff | None:
    return handoffs.choose(project.id, context.rights, worktree=worktree, branch=branch, at=now())
