"""The operations that list a project's sessions and read one, as the viewer does."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword import agents
from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.ops.browse import After, Limit
from afterword.model.event import Event, Kind, now
from afterword.model.memory import Memory, Status
from afterword.model.session import Session
from afterword.projects.resolve import project_to_read
from afterword.sessions.lookup import find_session
from afterword.sessions.turn_logs import TurnLogs
from afterword.text.strings import headline


class SessionInfo(Struct, kw_only=True):
    id: str
    agent: str
    agent_label: str
    title: str
    page: Annotated[str, Meta(description="Its page's id; empty until there is one.")]
    forgotten: bool
    shared: Annotated[bool, Meta(description="Whether its page is shared with the project. Its events never are.")]
    branch: str
    started: datetime
    last_active: datetime
    events: int
    prompts: int
    continues: Annotated[str, Meta(description="The session whose handoff it took; or empty.")]
    continued_by: list[str]


class SessionsRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    after: After = ""
    limit: Limit = 50


class Sessions(Struct):
    sessions: list[SessionInfo]


@operation("POST", "/v1/sessions/list", Need.READ)
def list_sessions(context: Context, request: SessionsRequest) -> Sessions:
    """List sessions, the last active first, without those that only started and ended."""
    if (project := project_to_read(context, request.project)) is None:
        return Sessions([])
    found = context.store.newest_sessions(project.id, after=request.after, limit=request.limit)
    return Sessions([_session_info(context, session) for session in found])


class SharedPages(Struct):
    pages: list[Memory]


@operation("POST", "/v1/sessions/shared", Need.READ)
def list_shared_sessions(context: Context, request: SessionsRequest) -> SharedPages:
    """List the pages of the sessions and episodes that anyone has shared with the project, newest first."""
    if (project := project_to_read(context, request.project)) is None:
        return SharedPages([])
    return SharedPages(context.store.shared_summaries(project.id, after=request.after, limit=request.limit))


class SessionRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    session: Annotated[str, Meta(description="Its id, or its page's.")]
    offset: Annotated[int, Meta(ge=0, le=2**40, description="How many events to pass over.")] = 0
    limit: Annotated[int, Meta(ge=1, le=2000, description="From 1 to 2,000 events.")] = 500
    around: Annotated[
        str, Meta(max_length=200, description="An event's id. If the session has it, it takes the place of `offset`.")
    ] = ""


class SessionEvents(Struct, kw_only=True):
    session: SessionInfo
    events: list[Event]
    related: Annotated[list[SessionInfo], Meta(description="The one that it continues, and those that continued it.")]
    offset: Annotated[int, Meta(description="The position of the first of these events in the session, from 0.")]
    turns: Annotated[list[int], Meta(description="The positions at which all the session's turns begin.")]
    failures: Annotated[list[int], Meta(description="The positions of all the session's events that failed.")]


@operation("POST", "/v1/sessions/read", Need.READ)
def read_session(context: Context, request: SessionRequest, logs: TurnLogs) -> SessionEvents:
    """Read a session and its events, oldest first."""
    store = context.store
    session = find_session(context, request.project, request.session)
    related = (
        store.session(session.project, id) for id in (session.continues, *(each.session for each in session.takers))
    )
    offset = request.offset
    if request.around and (position := store.event_position(session.project, session.id, request.around)) is not None:
        offset = max(0, min(position - request.limit // 2, session.events - request.limit))
    return SessionEvents(
        session=_session_info(context, session),
        events=store.events(session.project, session.id, offset=offset, limit=request.limit),
        related=[_session_info(context, each) for each in related if each],
        offset=offset,
        turns=[turn.start for turn in logs.of(session).turns],
        failures=store.failure_positions(session.project, session.id),
    )


def _session_info(context: Context, session: Session) -> SessionInfo:
    """Return a session's listing. Until it has a page, its title comes from its first prompt."""
    page = context.store.memory(session.page_id)
    opening = () if page else context.store.events(session.project, session.id, limit=20)
    return SessionInfo(
        id=session.id,
        agent=session.agent,
        agent_label=agents.agent_label(session.agent),
        title=page.title if page else next((headline(each.text) for each in opening if each.kind is Kind.PROMPT), ""),
        page=page.id if page else "",
        forgotten=bool(page and page.status is Status.ARCHIVED),
        shared=bool(page and page.is_shared_summary and page.is_live(now())),
        branch=session.branch,
        started=session.started,
        last_active=session.last_active,
        events=session.events,
        prompts=session.prompts,
        continues=session.continues,
        continued_by=[taker.session for taker in session.takers],
    )
