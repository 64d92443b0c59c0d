"""The operations that search, and that list memories by the same filters."""

from datetime import datetime
from functools import partial
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from afterword.agents import AGENTS
from afterword.agents.names import agent_name
from afterword.api.context import Context
from afterword.api.fields import TIME_FORMAT, ProjectName, QueryText, in_utc
from afterword.api.operation import Need, Request, operation
from afterword.embeddings.service import EmbeddingService
from afterword.episodes.index import EpisodeIndex
from afterword.memories.warnings import warning_checker_for
from afterword.model.errors import Invalid
from afterword.model.event import Kind, now
from afterword.model.memory import LIVE, Memory, MemoryType, Status
from afterword.projects.paths import possible_paths
from afterword.projects.resolve import project_to_read
from afterword.projects.teams import team_project
from afterword.search import pipeline
from afterword.search.cache import Found, SearchCache
from afterword.search.filters import Filters
from afterword.search.listing import matching_memories
from afterword.search.query import Mode, Query
from afterword.search.results import Result, build_results
from afterword.store.values import Measure
from afterword.text.keys import plain_key
from afterword.text.prose import searchable_text
from afterword.text.strings import clip

_TYPES = (
    *MemoryType,
    Kind.PROMPT,
    Kind.REPLY,
    Kind.TOOL,
    Kind.SUBAGENT,
    Kind.PLAN,
    Kind.SUMMARY,
    Kind.COMMIT,
    Kind.ERROR,
)


class FilterRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    all_projects: bool = False
    as_of: Annotated[datetime | None, Meta(description=f"Search what was known at this time. {TIME_FORMAT}")] = None
    since: Annotated[datetime | None, Meta(description=f"Only what dates from this time on. {TIME_FORMAT}")] = None
    until: Annotated[datetime | None, Meta(description=f"Only what dates from up to this time. {TIME_FORMAT}")] = None
    type: Annotated[str, Meta(description=f"One or several, with commas, of: {', '.join(_TYPES)}.")] = ""
    agent: Annotated[str, Meta(description="Only this agent's events and session pages.")] = ""
    file: Annotated[str, Meta(max_length=4096, description="Only what touches or names this file or folder.")] = ""
    status: Annotated[
        Status | None, Meta(description=f"One of {', '.join(Status)}. The default is active and stale.")
    ] = None


class SearchRequest(FilterRequest, frozen=True, kw_only=True):
    query: QueryText
    limit: Annotated[int, Meta(ge=1, le=100, description="From 1 to 100.")] = 10
    mode: Annotated[Mode, Meta(description=f"One of {', '.join(Mode)}.")] = Mode.HYBRID
    per_session: Annotated[int, Meta(ge=1, description="The most results from one session, at least 1.")] = 3
    now: Annotated[datetime | None, Meta(description=f"What “last week” and recency count from. {TIME_FORMAT}")] = None
    explain: Annotated[bool, Meta(description="Whether to give the parts of each score.")] = False


class Results(Struct):
    results: list[Result]
    mode: Annotated[Mode, Meta(description="keyword, if hybrid was asked for and there is no model.")]


@operation("POST", "/v1/search", Need.READ)
def search(
    context: Context, request: SearchRequest, embedding: EmbeddingService, cache: SearchCache, episodes: EpisodeIndex
) -> Results:
    """Find memories and events. By keyword, it sees every write that was acknowledged before it began."""
    filters = _filters(context, request)
    at = in_utc(request.now or request.as_of or now())
    projects = _projects(context, request)
    hits, mode = cache.get_or_search(
        context,
        projects,
        (request, filters),
        request.mode,
        at,
        lambda: _find(context, request, projects, filters, at, embedding, episodes),
    )
    explain = searchable_text(request.query) if request.explain else None
    return Results(build_results(context.store, hits, partial(warning_checker_for, context), explain=explain), mode)


class ListRequest(FilterRequest, frozen=True, kw_only=True):
    pinned: bool = False
    limit: Annotated[int, Meta(ge=1, le=10_000, description="From 1 to 10,000.")] = 20


class Listing(Struct):
    memories: list[Memory]
    # By a memory's id.
    warnings: dict[str, list[str]]
    # Their names, by id.
    projects: dict[str, str]
    has_more: bool


@operation("POST", "/local/list", Need.READ)
def list_filtered(context: Context, request: ListRequest) -> Listing:
    """List the memories that pass a search's filters, newest first."""
    filters = _filters(context, request)
    if events := [name for name in filters.types if name not in list(MemoryType)]:
        raise Invalid(f"{events[0]} is a kind of event, and no type of memory.", fix="A search finds events.")
    matching = matching_memories(context.store, _projects(context, request), filters, now())
    found = list(islice((each for each in matching if each.pinned or not request.pinned), request.limit + 1))
    listed = found[: request.limit]
    warnings: dict[str, list[str]] = {}
    for project in {each.project for each in listed}:
        warnings |= warning_checker_for(context, project).warnings([each for each in listed if each.project == project])
    names = {project.id: project.name for project in context.store.projects()}
    return Listing(listed, warnings, {each.project: names[each.project] for each in listed}, len(found) > len(listed))


def _projects(context: Context, request: FilterRequest) -> list[str]:
    """Return the ids of the projects to search."""
    if request.all_projects:
        return [project.id for project in context.store.projects()]
    project = project_to_read(context, request.project)
    return [project.id, team_project(context.store, project.id)] if project else []


def _find(
    context: Context,
    request: SearchRequest,
    projects: list[str],
    filters: Filters,
    at: datetime,
    embedding: EmbeddingService,
    episodes: EpisodeIndex,
) -> Found:
    """Run the search. Without a vector for the query, a hybrid one is by keyword and a semantic one fails."""
    text = searchable_text(request.query)
    vector = None if request.mode is Mode.KEYWORD else embedding.query(text)
    mode = request.mode
    if vector is None and request.query.strip():
        if mode is Mode.SEMANTIC:
            cause = embedding.problem() or "Search is by keyword only: no model could embed this query."
            raise Invalid(cause, fix="Leave the mode out to search anyway.", code=embedding.problem_code())
        mode = Mode.KEYWORD if mode is Mode.HYBRID else mode
    query = Query(
        text=text,
        vector=vector,
        at=at,
        mode=request.mode,
        filters=filters,
        limit=request.limit,
        per_session=request.per_session,
    )
    return Found(pipeline.search_all(context.store, context.settings, projects, query, episodes), mode)


def _filters(context: Context, request: FilterRequest) -> Filters:
    """Return a request's filters. Raise Invalid for an unknown type."""
    types = tuple(filter(None, map(str.strip, request.type.lower().split(","))))
    if unknown := [label for label in types if label not in _TYPES]:
        raise Invalid(f"There is no type {unknown[0][:40]!r}.", fix=f"Choose from {', '.join(_TYPES)}.")
    paths = possible_paths(context, _projects(context, request), request.file) if request.file.strip() else ()
    return Filters(
        types=types,
        agent=_agent_filter(context, request.agent),
        file=() if "." in paths else paths,
        since=in_utc(request.since) if request.since else None,
        until=in_utc(request.until) if request.until else None,
        as_of=in_utc(request.as_of) if request.as_of else None,
        statuses=(request.status,) if request.status else LIVE,
    )


def _agent_filter(context: Context, typed: str) -> str:
    """Return the agent that the text names. Raise Invalid if it is neither supported nor the sender of any event."""
    if not typed or typed in AGENTS:
        return typed
    store = context.store
    days = (day for project in store.projects() for day in store.measure_totals(project.id, Measure.EVENTS).values())
    senders = sorted({agent for day in days for agent in day})
    if typed in senders:
        return typed
    if (name := agent_name(typed)) in AGENTS:
        return name
    if alike := [each for each in senders if plain_key(each) == plain_key(typed)]:
        return alike[0]
    # A program that has no folder may ask for its own events before it has sent any.
    if not context.folder:
        return typed
    raise Invalid(f"There is no agent named {clip(typed, 40)!r}.", fix=f"Choose from {', '.join(senders or AGENTS)}.")
