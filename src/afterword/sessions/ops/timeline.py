"""The operation that lists recent sessions, or the events of one."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.ops.read import ReadRequest, read_item
from afterword.memories.read_counts import ReadCounter
from afterword.model.event import Event, now
from afterword.model.session import Session
from afterword.projects.resolve import project_to_read
from afterword.sessions.lookup import find_session
from afterword.sessions.summary import summarise_session
from afterword.sessions.turn_logs import TurnLogs


class TimelineRequest(Request, frozen=True, kw_only=True):
    session: Annotated[str, Meta(description="A session's id. Without it, recent sessions are listed.")] = ""
    around: Annotated[str, Meta(description="An event's id, to see what came before and after it.")] = ""
    limit: Annotated[int, Meta(ge=1, le=200, description="From 1 to 200.")] = 30
    project: ProjectName = ""


class SessionLine(Struct):
    session: Session
    title: str


class Timeline(Struct):
    sessions: list[SessionLine] = []
    events: list[Event] = []


@operation("POST", "/local/timeline", Need.READ)
def timeline(context: Context, request: TimelineRequest, logs: TurnLogs, reads: ReadCounter) -> Timeline:
    """List a session's last events, the events around one, or the recent sessions."""
    if request.around:
        centre = read_item(context, ReadRequest(id=request.around, project=request.project), reads)
        events = context.store.events(centre.project, centre.session or "")
        start = max(0, events.index(centre) - request.limit // 2) if centre in events else 0
        return Timeline(events=events[start : start + request.limit])
    if request.session:
        session = find_session(context, request.project, request.session)
        return Timeline(events=context.store.events(session.project, session.id)[-request.limit :])
    project = project_to_read(context, request.project)
    lines = []
    for session in context.store.sessions(project.id, limit=request.limit) if project else []:
        page = context.store.memory(session.page_id)
        if page is None or page.is_live(now()):
            lines.append(SessionLine(session, page.title if page else summarise_session(logs.of(session)).title))
    return Timeline(sessions=lines)
