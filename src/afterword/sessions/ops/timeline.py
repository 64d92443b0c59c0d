"""The operation that lists recent sessions, or the events of one."""

import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.ops.read import ReadRequest, read_item
from afterword.memories.read_counts import ReadCounter
from afterword.model.errors import Invalid
from afterword.model.event import Event, now
from afterword.model.moments import parse_moment
from afterword.model.session import Session
from afterword.projects.resolve import project_to_read
from afterword.sessions.lookup import find_session
from afterword.sessions.summary import summarise_session
from afterword.sessions.turn_logs import TurnLogs
from afterword.store.protocol import ScopedStore

_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_Moment = Annotated[str, Meta(max_length=100, description="A day, an RFC 3339 time, or a time ago like 7d.")]


class TimelineRequest(Request, frozen=True, kw_only=True):
    session: Annotated[str, Meta(description="A session's id. Without it, recent sessions are listed.")] = ""
    around: Annotated[str, Meta(description="An event's id, to see what came before and after it.")] = ""
    since: _Moment = ""
    until: _Moment = ""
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
    store = context.store
    since = parse_moment(request.since, "since") if request.since else _EARLIEST
    until = parse_moment(request.until, "until", is_upper_bound=True) if request.until else _LATEST
    if since > until:
        raise Invalid("since is later than until.", fix="Swap them, or leave one out.")
    if request.around:
        centre = read_item(context, ReadRequest(id=request.around, project=request.project), reads)
        events = [each for each in store.events(centre.project, centre.session or "") if since <= each.order <= until]
        start = max(0, events.index(centre) - request.limit // 2) if centre in events else 0
        return Timeline(events=events[start : start + request.limit])
    if request.session:
        session = find_session(context, request.project, request.session)
        events = [each for each in store.events(session.project, session.id) if since <= each.order <= until]
        return Timeline(events=events[-request.limit :])
    if (project := project_to_read(context, request.project)) is None:
        return Timeline()
    # Any number of sessions may have come after `until`.
    sessions = store.sessions(project.id, limit=sys.maxsize if request.until else request.limit)
    active = (each for each in sessions if _was_active(store, each, since, until))
    return Timeline(sessions=list(islice(_session_lines(store, active, logs), request.limit)))


def _was_active(store: ScopedStore, session: Session, since: datetime, until: datetime) -> bool:
    """Return whether the session has an event in that time. One that was resumed later may have lain idle then."""
    if session.last_active < since or session.started > until:
        return False
    return session.last_active <= until or bool(
        store.events_between(session.project, session.id, since, until, limit=1)
    )


def _session_lines(store: ScopedStore, sessions: Iterable[Session], logs: TurnLogs) -> Iterator[SessionLine]:
    """Yield the sessions with their titles, except those that are forgotten."""
    for session in sessions:
        page = store.memory(session.page_id)
        if page is None or page.is_live(now()):
            yield SessionLine(session, page.title if page else summarise_session(logs.of(session)).title)
