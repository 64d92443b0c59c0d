"""The operations that read a handoff, and give one to a teammate."""

from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from afterword.access.ops.users import find_user
from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.fields import ContextText, ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.events import clean_name
from afterword.model.errors import Invalid, NotFound
from afterword.model.event import now
from afterword.model.sent_handoff import SentHandoff, sent_handoff_id
from afterword.projects.resolve import existing_project, project_to_read
from afterword.redaction.cleaning import clean
from afterword.sessions import sent_handoffs
from afterword.sessions.handoffs import Handoffs
from afterword.sessions.lookup import find_handoff
from afterword.sessions.render import handoff_items, sent_handoff_items
from afterword.store.protocol import SystemStore, retry_on_conflict
from afterword.store.rights import Rights
from afterword.text.items import Rank, render
from afterword.text.packing import MAX_BYTES, estimate_tokens, pack
from afterword.text.strings import keep_ends


class GiveHandoffRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    to: Annotated[str, Meta(description="A user's name.")]
    session: Annotated[str, Meta(max_length=200, description="A session's id. The default is the latest work.")] = ""
    text: Annotated[
        str, Meta(max_length=MAX_BYTES, description=f"Up to {MAX_BYTES:,} characters to give in place of its own.")
    ] = ""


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
    session = request.session
    text = clean(request.text).strip()
    if not text:
        if (handoff := find_handoff(context, request.project, request.session, handoffs)) is None:
            raise NotFound("There is no recent work to hand off.")
        items = (item for item in handoff.outline() if item.rank < Rank.PAGE_ONLY)
        session = handoff.session.id
        text = keep_ends(render(items, level=3), MAX_BYTES - 100)
    if given := upstream.forward(give, context, project, GiveHandoffRequest(to=request.to, session=session, text=text)):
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
    )
    retry_on_conflict(
        lambda: context.store.commit(
            [sent_handoff.replacing(context.store.get_record(SentHandoff, sent_handoff.id, project.id))], context.actor
        )
    )
    return GivenHandoff(sent_handoff.id, sent_handoff.to, sent_handoff.text, sent_handoff.expires)


class HandoffRequest(Request, frozen=True, kw_only=True):
    session: Annotated[str, Meta(description="A session's id. The default is the latest work.")] = ""
    project: ProjectName = ""


@operation("POST", "/local/handoff", Need.READ)
def handoff(context: Context, request: HandoffRequest, handoffs: Handoffs) -> ContextText:
    """Read a handoff, whether or not it has been claimed. It claims nothing."""
    sent_handoff = _requested_sent_handoff(context, request)
    items = sent_handoff_items(sent_handoff, now(), MAX_BYTES // 2) if sent_handoff else []
    names_sent_handoff = bool(sent_handoff and request.session)
    found = None if names_sent_handoff else find_handoff(context, request.project, request.session, handoffs)
    if found:
        items += handoff_items(found, now())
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
