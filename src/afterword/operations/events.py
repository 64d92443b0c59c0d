"""Adding events, and reading them back."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context, ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture import events as capture
from afterword.capture.given_text import check_capture_is_on
from afterword.capture.noise import typed_text
from afterword.capture.private import quote_unclosed_tags
from afterword.consolidate.handoffs import Handoffs
from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.model.event import Event, Kind, now
from afterword.model.memory import Memory
from afterword.model.output import telling_lines
from afterword.model.session import Session
from afterword.model.sight import Sight
from afterword.model.text import clip, digest
from afterword.operations.reads import Reads
from afterword.projects.resolve import project_to_read, project_to_write
from afterword.store.protocol import Store, retrying

MAX_BATCH = 1000
TIME_FORMAT = "RFC 3339, like 2026-01-31T09:00:00Z."
Name = Annotated[str, Meta(min_length=1, max_length=capture.MAX_NAME, description="1 to 200 characters.")]


class NewEvent(Request, frozen=True, kw_only=True):
    id: Name
    project: ProjectName = ""
    session: Name
    agent: Name = "api"
    kind: Annotated[Literal["prompt", "reply", "tool"], Meta(description="prompt, reply or tool.")]
    time: Annotated[datetime | None, Meta(description=f"{TIME_FORMAT} The default is now.")] = None
    text: str


class AddEventsRequest(Request, frozen=True):
    events: Annotated[list[NewEvent], Meta(max_length=MAX_BATCH, description=f"At most {MAX_BATCH:,} at a time.")]


class Accepted(Struct):
    accepted: Annotated[int, Meta(description="How many were new.")]


@operation("POST", "/v1/events", Need.WRITE)
def add_events(context: Context, request: AddEventsRequest, system: Store) -> Accepted:
    """Store events, all or none, and reply once they are durable. An id that its project has seen is stored once."""
    check_capture_is_on(context)
    times = [in_utc(event.time) for event in request.events]
    projects = {name: project_to_write(context, name).id for name in dict.fromkeys(e.project for e in request.events)}
    events = [
        _captured(_without_private(context, event), projects[event.project], time, context.actor.role)
        for event, time in zip(request.events, times, strict=True)
    ]
    try:
        return Accepted(context.store.commit(events, context.actor))
    except Conflict:
        return Accepted(retrying(lambda: context.store.commit(_apart(context, events, system), context.actor)))


def _apart(context: Context, events: list[Event], system: Store) -> list[Event]:
    """Two users may each call a session `1`. The second one's ids end in their name."""
    whole = system.unrestricted
    own = system.seen_by(Sight(context.actor.user))

    def is_anothers(project: str, id: str) -> bool:
        held = [any(each.project == project for each in view.events_by_id(id)) for view in (whole, own)]
        return held[0] and not held[1]

    @cache
    def session(project: str, id: str) -> str:
        return _own_id(context, id) if whole.session(project, id) and not own.session(project, id) else id

    return [
        replace(
            event,
            id=_own_id(context, event.id) if is_anothers(event.project, event.id) else event.id,
            session=session(event.project, event.session),
        )
        for event in events
    ]


def _own_id(context: Context, id: str) -> str:
    return f"{id}@{context.actor.user}" if len(id) < 150 else digest(id, context.actor.user)


def _without_private(context: Context, event: NewEvent) -> NewEvent:
    text = event.text if event.kind == "prompt" else quote_unclosed_tags(event.text)
    hidden = context.private_values.hide(text, event.session)
    return event if hidden == event.text else replace(event, text=hidden)


def _captured(event: NewEvent, project: str, time: datetime, role: str) -> Event:
    kind = Kind(event.kind)
    text = capture.clean_message(typed_text(event.text) if kind is Kind.PROMPT else event.text, kind)
    if kind is Kind.TOOL and len(text) > capture.MAX_FAILURE_OUTPUT:
        text = telling_lines(text, capture.MAX_FAILURE_OUTPUT, failed=True)
    return Event(
        id=_identifier(event.id),
        project=project,
        session=_identifier(event.session),
        agent=capture.clean_name(event.agent),
        kind=kind,
        time=time,
        text=text,
        role=role,
    )


def _identifier(given: str) -> str:
    """Redaction could make two ids one."""
    return given if capture.clean_name(given) == given else digest(given)


def in_utc(time: datetime | None) -> datetime:
    if time is None:
        return now()
    if not 1970 <= time.year <= 9000:
        raise Invalid(f"{time.isoformat()} is out of range.", fix="Give a year from 1970 on.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


class ReadRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="From a search result or the brief.")]
    project: ProjectName = ""


@operation("POST", "/local/read", Need.READ)
def read(context: Context, request: ReadRequest, reads: Reads) -> Memory | Event:
    """A memory or an event, whole."""
    return read_item(context, request, reads)


def read_item(context: Context, request: ReadRequest, reads: Reads) -> Memory | Event:
    """Return the memory or the event with that id, and count a memory as read."""
    if memory := context.store.memory(request.id):
        reads.count(memory.id, context.actor)
        return memory
    events = context.store.events_by_id(request.id)
    if len(events) > 1 and (project := project_to_read(context, request.project)):
        events = [event for event in events if event.project == project.id] or events
    if not events:
        raise NotFound(f"There is no memory or event {clip(request.id, 80)!r}.", fix="Find its id with a search.")
    return events[0]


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
def timeline(context: Context, request: TimelineRequest, handoffs: Handoffs, reads: Reads) -> Timeline:
    """A session's last events, the events around one, or the recent sessions."""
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
            lines.append(SessionLine(session, page.title if page else handoffs.summary(session).goal))
    return Timeline(sessions=lines)


def find_session(context: Context, project_name: str, id: str) -> Session:
    """By its own id, or by its page's."""
    page = context.store.memory(id)
    if page and page.session and (session := context.store.session(page.project, page.session)):
        return session
    project = project_to_read(context, project_name)
    if project and (
        session := context.store.session(project.id, id) or context.store.session(project.id, _own_id(context, id))
    ):
        return session
    raise NotFound(f"This project has no session {clip(id, 80)!r}.", fix="The timeline lists the recent ones.")
