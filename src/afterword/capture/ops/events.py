"""The operation that adds events over the REST API."""

from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.fields import TIME_FORMAT, ProjectName, in_utc
from afterword.api.operation import Need, Request, operation
from afterword.capture import events as capture
from afterword.capture.given_text import check_capture_is_on
from afterword.capture.typed_text import Prompt, read_prompt
from afterword.model.errors import Conflict
from afterword.model.event import Event, Kind
from afterword.model.visibility import Visibility
from afterword.projects.registry import safe_name
from afterword.projects.resolve import project_to_write
from afterword.redaction.private_tags import quote_unclosed_tags
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import SystemStore
from afterword.store.rights import OWNER
from afterword.text.command_output import informative_lines
from afterword.text.strings import digest

MAX_BATCH = 1000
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
def add_events(context: Context, request: AddEventsRequest, system: SystemStore) -> Accepted:
    """Store events, all or none, and reply once they are durable. An id that its project has seen is stored once."""
    check_capture_is_on(context)
    times = [in_utc(event.time) for event in request.events]
    names = list(dict.fromkeys(event.project for event in request.events))

    def events_in(projects: dict[str, str]) -> list[Event]:
        return [
            _cleaned_event(_without_private(context, event), projects[event.project], time, context.actor.role)
            for event, time in zip(request.events, times, strict=True)
        ]

    if known := _last_known_projects(context, names, system):
        with suppress(Conflict):
            store = system.scoped_to(context.rights.assuming(known))
            return Accepted(store.commit(events_in(known), context.actor))
    events = events_in({name: project_to_write(context, name).id for name in names})
    try:
        return Accepted(context.store.commit(events, context.actor))
    except Conflict:
        return Accepted(
            retry_on_conflict(lambda: context.store.commit(_with_unique_ids(context, events, system), context.actor))
        )


def _last_known_projects(context: Context, names: list[str], system: SystemStore) -> dict[str, str]:
    """Return the ids of all of these projects if the store remembers them, which spares a round trip; or else none."""
    if context.rights.account is not OWNER:  # Checking a user's rights has brought their projects along.
        return {}
    found = {name: system.last_known_project(name) for name in names if name}
    ids = {name: project.id for name, project in found.items() if project and name == safe_name(name)}
    return ids if len(ids) == len(names) else {}


def _with_unique_ids(context: Context, events: list[Event], system: SystemStore) -> list[Event]:
    """Return the events with new ids where another user has theirs already.

    Two users may each call a session `1`. The second one's ids end in their name.
    """
    store = system.unrestricted
    own = system.scoped_to(Visibility(context.actor.user))

    def is_another_users(project: str, id: str) -> bool:
        exists = any(each.project == project for each in store.events_by_id(id))
        return exists and not any(each.project == project for each in own.events_by_id(id))

    @cache
    def session_id(project: str, id: str) -> str:
        return id_for_user(context, id) if store.session(project, id) and not own.session(project, id) else id

    return [
        replace(
            event,
            id=id_for_user(context, event.id) if is_another_users(event.project, event.id) else event.id,
            session=session_id(event.project, event.session),
        )
        for event in events
    ]


def id_for_user(context: Context, id: str) -> str:
    """Return an id that is made unique to the caller."""
    return f"{id}@{context.actor.user}" if len(id) < 150 else digest(id, context.actor.user)


def _without_private(context: Context, event: NewEvent) -> NewEvent:
    text = event.text if event.kind == "prompt" else quote_unclosed_tags(event.text)
    hidden = context.private_values.hide(text, event.session)
    return event if hidden == event.text else replace(event, text=hidden)


def _cleaned_event(event: NewEvent, project: str, time: datetime, role: str) -> Event:
    kind = Kind(event.kind)
    message = read_prompt(event.text) if kind is Kind.PROMPT else Prompt(event.text)
    text = capture.clean_message(message.text, kind)
    if kind is Kind.TOOL and len(text) > capture.MAX_FAILURE_OUTPUT:
        text = informative_lines(text, capture.MAX_FAILURE_OUTPUT, failed=True)
    return Event(
        id=_safe_id(event.id),
        project=project,
        session=_safe_id(event.session),
        agent=capture.clean_name(event.agent),
        kind=kind,
        time=time,
        text=text,
        by_machine=message.by_machine,
        role=role,
    )


def _safe_id(given: str) -> str:
    """Return the id, or its digest if redaction would change it, since redaction could make two ids one."""
    return given if capture.clean_name(given) == given else digest(given)
