"""What a hook's call leads to: its events are stored, and the agent may be told something."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from afterword import agents
from afterword.agents.notices import reply_with_notice
from afterword.capture import history_files
from afterword.capture.commits import with_quiet_commit
from afterword.capture.delivery import Delivery, HookCall, filed, read_call, read_withheld
from afterword.capture.losses import note_loss, withdraw_loss
from afterword.capture.opt_outs import is_in_turn_left_out, record_opt_out
from afterword.capture.ordering import place_delivered
from afterword.capture.projects import find_project, root_of
from afterword.consolidate.handoffs import Handoff
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.opt_out import OptOutReason
from afterword.model.project import Checkout
from afterword.model.session import Briefing, Hinting, Session
from afterword.operations.checkouts import folder_notices, follow_checkouts, parting_notice
from afterword.operations.context import Context, Services
from afterword.operations.savings import note_savings
from afterword.recall.beside import beside
from afterword.recall.brief import Told
from afterword.recall.fence import fenced
from afterword.recall.occasions import touched_files
from afterword.recall.packing import MAX_BYTES, ago, tokens
from afterword.team import gifts, notices

# `setup` sends this key to see that a hook's text would come back. Nothing is stored.
PROBE = "afterword_probe"
# Seconds that a search may take, well inside the time for which the hook waits.
_START_PATIENCE, _PROMPT_PATIENCE = 2.0, 0.5
# Among what a session has been shown, these mark a teammate's handoff, and the word that another has it.
_GIFT, _LOST = "gift:", "lost:"
log = logging.getLogger(__name__)


def on_hook(services: Services, call: HookCall, *, wants_brief: bool) -> str:
    """Store the call's events, and return what the hook is to print."""
    if (agent := agents.AGENTS.get(call.agent)) is None:
        return ""
    if probe := call.payload.text(PROBE):
        return agent.reply(call.hook, probe)
    is_start = agent.hooks.get(call.hook) is Kind.START
    try:
        delivery = read_call(call, services.home, services.private)
    except Invalid as error:
        log.warning("Not captured: %s", error)
        return reply_with_notice(agent, call.hook, "", f"Afterword captures nothing here: {error}" if is_start else "")
    context = Context(services, Actor(LOCAL_USER, Origin.AGENT, call.role), isolated=call.isolated)
    wants_brief = wants_brief and call.adds_context
    if delivery is None:
        return reply_with_notice(agent, call.hook, _beside_withheld(context, call, wants_brief=wants_brief), "")
    # What is spooled happened first, and a brief needs the last session's final events.
    with suppress(Unavailable):
        drain_spool(services, seconds=1 if agent.hooks.get(call.hook) in (Kind.START, Kind.PROMPT) else 0.1)
    try:
        text = _accept(context, delivery, is_heard=True, wants_brief=wants_brief)
    except Unavailable as error:
        log.warning("A hook's call waits to be stored: %s", error)
        _keep_for_later(services, delivery)
        text = _brief_without_writing(context, delivery.checkout) if is_start and wants_brief else ""
        notice = f"Afterword cannot save this session for now: {error}" if is_start and delivery.events else ""
        return reply_with_notice(agent, call.hook, text, notice)
    return reply_with_notice(agent, call.hook, text, _start_notice(services, call, delivery) if is_start else "")


def drain_spool(services: Services, seconds: float) -> None:
    """Store the deliveries that wait on disk or in memory."""

    def accept(delivery: Delivery) -> None:
        actor = Actor(LOCAL_USER, Origin.AGENT, delivery.events[0].role if delivery.events else "")
        _accept(Context(services, actor), delivery, is_heard=False, wants_brief=False)

    services.spool.drain(accept, seconds)
    for delivery in services.spool.held():
        accept(delivery)
        services.spool.release(delivery)
        withdraw_loss(services.home, delivery)


def _keep_for_later(services: Services, delivery: Delivery) -> None:
    try:
        services.spool.put(delivery)
    except OSError:
        services.spool.hold(delivery)
        note_loss(services.home, delivery)


def _start_notice(services: Services, call: HookCall, delivery: Delivery) -> str:
    """Return what the person is told as a session starts. Mostly it is empty."""
    if delivery.opt_out is None:
        lines = [*folder_notices(services.own, delivery.checkout), parting_notice(services.own, delivery.checkout)]
        return " ".join(["Afterword:", *filter(None, lines)]) if any(lines) else ""
    if delivery.opt_out.reason is OptOutReason.PAUSE:
        return "Afterword is paused, and keeps nothing of this session. `afterword resume` ends that."
    # There the variable may be an earlier session's, or that of another in the same folder.
    if delivery.opt_out.reason is OptOutReason.VARIABLE and call.agent == "codex":
        return (
            "Afterword keeps nothing of this session, since AFTERWORD_CAPTURE is off. If you did not set it, Codex's "
            "background server has it from an earlier session: run `codex app-server daemon restart`."
        )
    return ""


def _brief_without_writing(context: Context, checkout: Checkout) -> str:
    """Return the brief for a session that cannot be stored. Its handoff stays open."""
    if not checkout.root or (project := find_project(context.store, checkout)) is None:
        return ""
    handoff = context.services.handoffs.choose(
        project.id, context.rights, worktree=checkout.root, branch=checkout.branch, at=now()
    )
    return context.teller(project.id, checkout.root, _START_PATIENCE).brief(handoff, None, branch=checkout.branch).text


def _accept(context: Context, delivery: Delivery, *, is_heard: bool, wants_brief: bool) -> str:
    """`is_heard`: the hook is still waiting for an answer."""
    services, store, checkout = context.services, context.services.own, delivery.checkout
    if delivery.opt_out:
        record_opt_out(services.store.unrestricted, delivery.opt_out)
        return ""
    if is_in_turn_left_out(services.store.unrestricted, delivery.events[0]):
        return ""
    if is_heard and delivery.events[0].kind in (Kind.START, Kind.PROMPT):
        follow_checkouts(services.store, checkout)
    events = place_delivered(store, filed(store, delivery, context.actor), is_live=is_heard)
    if is_heard:
        events = [with_quiet_commit(event, services.private) for event in events]
    is_new = services.store.unrestricted.commit(events, context.actor) > 0
    event = events[-1]
    services.relay.heard(event.project)
    if event.kind is Kind.TOOL:
        return _after_a_tool(context, events, checkout) if wants_brief and is_new else ""
    if event.kind not in (Kind.START, Kind.PROMPT) or event.subagent:
        return ""
    if (session := store.session(event.project, event.session)) is None:
        return ""
    if event.kind is Kind.START and not is_heard:
        if session.briefed:  # The hook gave up waiting, so the brief never arrived.
            store.commit([Briefing(session.project, session.id, owed=True)], context.actor)
        return ""
    # Two resumes look alike, so each gets a brief. Only a startup that is delivered twice gets none.
    is_owed = not session.briefed or (event.kind is Kind.START and (is_new or event.title != "startup"))
    text = ""
    if wants_brief and (is_owed or _is_brief_outdated(context, session, event, checkout)):
        text = _with_history(services, session, _brief(context, session, event, checkout))
    if event.kind is Kind.PROMPT and (session := store.session(event.project, event.session)):
        text = _joined(_claim(context, session) or text, _claim_gift(context, session))
    if not (wants_brief and session):
        return text
    text = _joined(text, _notices(context, session.project, session.id, _room(text), hurried=False))
    if event.kind is Kind.PROMPT:
        teller = context.teller(session.project, _root(services, session, checkout), _PROMPT_PATIENCE)
        text = _joined(text, _noted(context, session, teller.hints(event.text, session.shown, _room(text))))
    return text


def _after_a_tool(context: Context, events: list[Event], checkout: Checkout) -> str:
    call = events[-1]
    text = _overruled(context, call)
    edited = [path for each in events if _has_written(each) for path in each.files]
    told = _notices(context, call.project, call.session, _room(text), edited=edited, subagent=call.subagent)
    text = _joined(text, told)
    return _joined(text, _beside(context, call, checkout, _room(text)))


def _beside_withheld(context: Context, call: HookCall, *, wants_brief: bool) -> str:
    """The reply of one of our own tools or commands may say which holder this session is."""
    store = context.services.own
    if not (tool := read_withheld(call)) or not (project := store.project_of_session(call.agent, tool.session)):
        return ""
    context.services.relay.heard(project)
    if tool.own_call and (session := store.session(project, tool.session)):
        note_savings(context.services.store, session, tool.own_call)
        if tool.holders:
            notices.bind(store, session, tool.holders, context.actor)
    return _notices(context, project, tool.session, MAX_BYTES, subagent=tool.subagent) if wants_brief else ""


def _notices(
    context: Context,
    project: str,
    session: str,
    room: int,
    *,
    edited: Sequence[str] = (),
    subagent: str = "",
    hurried: bool = True,
) -> str:
    board = notices.Notices(context.services.store, context.services.own, project, session, now())
    return board.tell(context.actor, room, edited=edited, subagent=subagent, hurried=hurried)


def _has_written(call: Event) -> bool:
    """A command that failed may have written first."""
    if call.action is Action.COMMAND:
        return call.outcome not in (Outcome.DECLINED, Outcome.BLOCKED)
    return call.action is Action.EDIT and call.outcome is Outcome.OK


def _room(text: str) -> int:
    """The bytes that may still be joined to it."""
    return MAX_BYTES - len(text.encode()) - bool(text)


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _with_history(services: Services, session: Session, brief: str) -> str:
    """Tells a session that `afterword run` started where its history file is."""
    if (path := history_files.meant_for(services.home, session.agent, session.worktree, session.id)) is None:
        return brief
    note = fenced(f"The earlier conversation, with more detail than a handoff has, is in {path} (newest last).")
    return _joined(brief, note) if len(note.encode()) <= _room(brief) else brief


def _brief(context: Context, session: Session, event: Event, checkout: Checkout) -> str:
    patience = _START_PATIENCE if event.kind is Kind.START else _PROMPT_PATIENCE / 2
    # A session that resumes, or was compacted, gets its own state back and claims nothing.
    earlier_prompts = session.prompts - 1 if event.kind is Kind.PROMPT else session.prompts
    is_resumed = earlier_prompts > 0
    handoff = context.services.handoffs.of(session, now()) if is_resumed else _chosen(context, session, checkout)
    gift = gifts.offered(context.store, session.project, session.id, now())
    if is_resumed and gift and not gift.taker:
        gift = None
    teller = context.teller(session.project, _root(context.services, session, checkout), patience)
    told = teller.brief(handoff, gift, branch=checkout.branch, reader=session.id)
    shown = (*told.shown, *([f"{_GIFT}{gift.id}"] if gift else []))
    offer = handoff.offer if handoff else None
    context.services.store.unrestricted.commit(
        [Briefing(session.project, session.id, offer, shown=shown, tokens=tokens(told.text))], context.actor
    )
    return told.text


def _chosen(context: Context, session: Session, checkout: Checkout) -> Handoff | None:
    return context.services.handoffs.choose(
        session.project, context.rights, worktree=checkout.root, branch=checkout.branch, at=now(), reader=session.id
    )


def _is_brief_outdated(context: Context, session: Session, event: Event, checkout: Checkout) -> bool:
    """A machine that has just woken up briefs from its cache, and hears from the project's home a moment later."""
    is_first_prompt = event.kind is Kind.PROMPT and session.prompts == 1
    if not (is_first_prompt and context.services.relay.has_news(session.project, session.first_stored)):
        return False
    handoff = _chosen(context, session, checkout)
    gift = gifts.offered(context.store, session.project, session.id, now())
    return bool(handoff and handoff.offer != session.offer) or bool(gift and f"{_GIFT}{gift.id}" not in session.shown)


def _beside(context: Context, call: Event, checkout: Checkout, room: int) -> str:
    if call.outcome is not Outcome.FAILED and not touched_files(call):
        return ""
    if (session := context.services.own.session(call.project, call.session)) is None:
        return ""
    teller = context.teller(call.project, _root(context.services, session, checkout), _PROMPT_PATIENCE)
    told = beside(teller, call, session)
    return _noted(context, session, told) if len(told.text.encode()) <= room else ""


def _noted(context: Context, session: Session, told: Told) -> str:
    if told.text:
        hinting = Hinting(session.project, session.id, told.shown, tokens(told.text))
        context.services.store.unrestricted.commit([hinting], context.actor)
    return told.text


def _root(services: Services, session: Session, checkout: Checkout) -> str:
    """A session may wander into another repository."""
    return (
        checkout.root
        if checkout.root == session.worktree
        else root_of(services.store.unrestricted, session.project, checkout)
    )


def _overruled(context: Context, call: Event) -> str:
    """In a shared project a claim holds until its home answers, which may be to say that another came first."""
    if call.subagent or not context.services.relay.has_exchanged(call.project):
        return ""
    session = context.services.own.session(call.project, call.session)
    return _joined(_claim(context, session), _claim_gift(context, session)) if session and session.prompts else ""


def _claim(context: Context, session: Session) -> str:
    if (holder := context.services.handoffs.claim(session, context.actor)) is None:
        return ""
    context.services.store.unrestricted.commit([Briefing(session.project, session.id)], context.actor)
    return fenced(
        f"The handoff shown when this session started has been taken by {agents.label(holder.agent)} "
        f"(session {holder.id}, last active {ago(holder.last_active, now())}), which may be working on it now."
    )


def _claim_gift(context: Context, session: Session) -> str:
    for id in (each.removeprefix(_GIFT) for each in session.shown if each.startswith(_GIFT)):
        gift = gifts.claim(context.store, session.project, id, session.id, context.actor)
        if gift and gift.taker != session.id and f"{_LOST}{id}" not in session.shown:
            lost = (
                f"The handoff from {gift.giver} has been taken by session {gift.taker}, which may be working on it now."
            )
            return _noted(context, session, Told(fenced(lost), (f"{_LOST}{id}",)))
    return ""
