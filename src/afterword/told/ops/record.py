"""The operations that read the record of what agents were told."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes.index import EpisodeIndex
from afterword.model.session import Session
from afterword.projects.resolve import project_to_read
from afterword.sessions.lookup import find_session
from afterword.told.describe import TellingDescriber, Told, ToldSession, describe_session

MAX_LISTED = 200
Limit = Annotated[int, Meta(ge=1, le=MAX_LISTED, description=f"From 1 to {MAX_LISTED}.")]


class ToldSessionsRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    after: Annotated[str, Meta(max_length=200, description="The id of the last session of the page before.")] = ""
    limit: Limit = 50


class ToldSessions(Struct):
    sessions: list[ToldSession]


@operation("POST", "/v1/told/list", Need.READ)
def list_told(context: Context, request: ToldSessionsRequest) -> ToldSessions:
    """List your sessions that were told anything by this server's hooks, the last told first."""
    store = context.store
    if (project := project_to_read(context, request.project)) is None:
        return ToldSessions([])
    ids = store.told_sessions(project.id, after=request.after, limit=request.limit)
    totals = store.told_totals(project.id, ids)
    sessions = filter(None, (store.session(project.id, id) for id in ids))
    return ToldSessions([describe_session(store, each, totals.get(each.id)) for each in sessions])


class ToldRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    session: Annotated[str, Meta(max_length=200, description="The default is the last that was told anything.")] = ""
    offset: Annotated[int, Meta(ge=0, le=10**9, description="How many of the first to leave out.")] = 0
    limit: Limit = MAX_LISTED


class SessionTold(Struct):
    session: Annotated[ToldSession | None, Meta(description="None if none was named, and none was told anything.")]
    told: list[Told]


@operation("POST", "/v1/told/read", Need.READ)
def read_told(context: Context, request: ToldRequest, index: EpisodeIndex) -> SessionTold:
    """Read the briefs, hints and notices of a session of yours, oldest first, with why each part was chosen."""
    store = context.store
    session = find_session(context, request.project, request.session) if request.session else _latest(context, request)
    if session is None:
        return SessionTold(None, [])
    totals = store.told_totals(session.project, [session.id]).get(session.id)
    tellings = store.tellings(session.project, session.id, offset=request.offset, limit=request.limit)
    describer = TellingDescriber(store, session.project, index)
    return SessionTold(describe_session(store, session, totals), list(map(describer.describe, tellings)))


def _latest(context: Context, request: ToldRequest) -> Session | None:
    project = project_to_read(context, request.project)
    ids = context.store.told_sessions(project.id, after="", limit=1) if project else []
    return context.store.session(project.id, ids[0]) if project and ids else None
