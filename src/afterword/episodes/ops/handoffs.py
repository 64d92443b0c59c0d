"""The operations that read a handoff, and give one to a teammate."""

from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.access.ops.users import find_user
from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.fields import ContextText, ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.events import clean_name
from afterword.episodes import sent_handoffs
from afterword.episodes.handoffs import MAX_SESSIONS, Handoffs
from afterword.episodes.lookup import find_handoff, whole_handoff_id
from afterword.episodes.render import handoff_items, sent_handoff_items, shareable_items
from afterword.model.errors import Invalid, NotFound
from afterword.model.event import now
from afterword.model.sent_handoff import SentHandoff, sent_handoff_id
from afterword.projects.resolve import existing_project, project_to_read
from afterword.redaction.cleaning import clean
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import SystemStore
from afterword.store.rights import Rights
from afterword.text.items import render
from afterword.text.packing import FENCE_BYTES, MAX_BYTES, estimate_tokens, pack, size_in_bytes

# It has to fit into the teammate's brief, beside their own pins and rules.
_GIVEN_BYTES = 5000
_ID_HELP = "An episode's or a session's id. The default is the latest work."


class GiveHandoffRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    to: Annotated[str, Meta(description="A user's name.")]
    session: Annotated[str, Meta(max_length=200, description=_ID_HELP)] = ""
    text: Annotated[
        str, Meta(max_length=MAX_BYTES, description=f"Up to {MAX_BYTES:,} characters to give in place of its own.")
    ] = ""
    sessions: Annotated[
        tuple[Annotated[str, Meta(max_length=200)], ...],
        Meta(max_length=MAX_SESSIONS, description="The sessions that `text` quotes. Purging one takes the handoff."),
    ] = ()


class GivenHandoff(Struct):
    id: str
    to: str
    text: Annotated[str, Meta(description="All that they get. The session's events stay yours.")]
    expires: datetime


@operation("POST", "/v1/handoffs/give", Need.WRITE)
def give(
    context: Context, request: GiveHandoffRequest, system: SystemStore, upstream: Upstream, handoffs: Handoffs
) -> GivenHandoff:
    """Give a teammate a handoff, as it reads now. Their next session in the project is offered it."""
    project = existing_project(context, request.project)
    session, sessions = request.session, request.sessions
    text = clean(request.text).strip()
    if not text:
        if (handoff := find_handoff(context, request.project, request.session, handoffs)) is None:
            raise NotFound("There is no work to hand off.")
        session, sessions = handoff.episode.id, tuple(handoff.sessions)
        text = render(shareable_items(handoff, _GIVEN_BYTES), level=3)
    forwarded = GiveHandoffRequest(to=request.to, session=session, text=text, sessions=sessions)
    if given := upstream.forward(give, context, project, forwarded):
        return given
    user = find_user(context, request.to)
    if not Rights(system, user.id).may_write(project.id):
        raise Invalid(f"{user.id} cannot work on {project.name}.", fix="An admin can give them access as a member.")
    sent_handoff = SentHandoff(
        project=project.id,
        id=sent_handoff_id(context.actor.user, clean_name(session) or text, user.id),
        giver=context.actor.user,
        to=user.id,
        text=text,
        given=now(),
        expires=now() + timedelta(days=context.settings.handoff_days),
        sources=tuple(sent_handoff_id(context.actor.user, clean_name(each), user.id) for each in sessions),
    )
    retry_on_conflict(
        lambda: context.store.commit(
            [sent_handoff.replacing(context.store.get_record(SentHandoff, sent_handoff.id, project.id))], context.actor
        )
    )
    return GivenHandoff(sent_handoff.id, sent_handoff.to, sent_handoff.text, sent_handoff.expires)


class HandoffRequest(Request, frozen=True, kw_only=True):
    session: Annotated[str, Meta(description=_ID_HELP)] = ""
    project: ProjectName = ""


@operation("POST", "/v1/handoffs/read", Need.READ)
def handoff(context: Context, request: HandoffRequest, handoffs: Handoffs) -> ContextText:
    """Read a handoff, whether or not it has been claimed. It claims nothing."""
    request = replace(request, session=whole_handoff_id(context, request.project, request.session, handoffs))
    sent_handoff = _requested_sent_handoff(context, request)
    items = sent_handoff_items(sent_handoff, now(), MAX_BYTES // 2) if sent_handoff else []
    names_sent_handoff = bool(sent_handoff and request.session)
    found = None if names_sent_handoff else find_handoff(context, request.project, request.session, handoffs)
    if found:
        items += handoff_items(
            found, now(), MAX_BYTES - FENCE_BYTES - size_in_bytes(items), in_full=bool(request.session)
        )
    text = pack(items, MAX_BYTES).text
    return ContextText(text, estimate_tokens(text))


def _requested_sent_handoff(context: Context, request: HandoffRequest) -> SentHandoff | None:
    """Return the teammate's handoff that `session` names or, without one, the newest that nobody has taken."""
    if request.session and context.store.memory(request.session):  # It names a session's page.
        return None
    if (project := project_to_read(context, request.project)) is None:
        return None
    given = sent_handoffs.sent_to_user(context.store, project.id, now())
    if request.session:
        return next((sent_handoff for sent_handoff in given if sent_handoff.id == request.session), None)
    return next((sent_handoff for sent_handoff in given if not sent_handoff.taker), None)
