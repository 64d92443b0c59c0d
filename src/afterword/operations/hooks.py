"""What a hook's call leads to: its events are stored, and the agent may be told something."""

import logging

from afterword import agents
from afterword.capture import history_files
from afterword.capture.commits import with_quiet_commit
from afterword.capture.delivery import Delivery, HookCall, filed, read_call
from afterword.capture.projects import root_of
from afterword.consolidate.handoffs import Handoff
from afterword.model.errors import Invalid
from afterword.model.event import Event, Kind, Outcome, now
from afterword.model.memory import AGENT
from afterword.model.project import Checkout
from afterword.model.session import Briefing, Hinting, Session
from afterword.operations.context import Services
from afterword.recall.beside import beside
from afterword.recall.brief import Told
from afterword.recall.fence import fenced
from afterword.recall.occasions import touched_files
from afterword.recall.packing import MAX_BYTES, ago, tokens

# `setup` sends this key to see that a hook's text would come back. Nothing is stored.
PROBE = "afterword_probe"
# Seconds that a search may take, well inside the time for which the hook waits.
_START_PATIENCE, _PROMPT_PATIENCE = 2.0, 0.5
log = logging.getLogger(__name__)


def on_hook(services: Services, call: HookCall, *, wants_brief: bool) -> str:
    """What the hook is to print."""
    try:
        delivery = read_call(call)
    except Invalid as error:
        log.warning("Not captured: %s", error)
        return ""
    text = call.payload.text(PROBE)
    if delivery and not text:
        if delivery.events[-1].kind in (Kind.START, Kind.PROMPT):
            drain_spool(services, seconds=1)  # The last session's final events may still be there.
        text = _accept(services, delivery, is_heard=True, wants_brief=wants_brief and call.adds_context)
    return agents.AGENTS[call.agent].reply(call.hook, text) if text and call.agent in agents.AGENTS else ""


def drain_spool(services: Services, seconds: float) -> None:
    services.spool.drain(lambda delivery: _accept(services, delivery, is_heard=False, wants_brief=False), seconds)


def _accept(services: Services, delivery: Delivery, *, is_heard: bool, wants_brief: bool) -> str:
    """`is_heard`: the hook is still waiting for an answer."""
    store = services.store
    events = filed(store, delivery, AGENT)
    if is_heard:
        events = [with_quiet_commit(event) for event in events]
    is_new = store.commit(events, AGENT) > 0
    event = events[-1]
    if event.kind is Kind.TOOL:
        return _beside(services, event, delivery.checkout) if wants_brief and is_new else ""
    if event.kind not in (Kind.START, Kind.PROMPT) or event.subagent:
        return ""
    if (session := store.session(event.project, event.session)) is None:
        return ""
    if event.kind is Kind.START and not is_heard:
        # The hook gave up waiting, so whatever was answered never arrived.
        store.commit([Briefing(session.project, session.id, owed=True)] if session.briefed else [], AGENT)
        return ""
    # A start that repeats an earlier one may be a second resume. It is not answered only if it came just now.
    is_owed = not session.briefed or (event.kind is Kind.START and (is_new or event.title != "startup"))
    text = _brief(services, session, event, delivery.checkout) if wants_brief and is_owed else ""
    text = _with_history(services, session, text) if wants_brief and is_owed else text
    if event.kind is Kind.PROMPT and (session := store.session(event.project, event.session)):
        text = _claim(services, session) or text
        if wants_brief:
            teller = services.teller(
                session.project, now(), _root(services, session, delivery.checkout), _PROMPT_PATIENCE
            )
            hints = teller.hints(event.text, session.shown, MAX_BYTES - len(text.encode()))
            text = "\n".join(filter(None, [text, _noted(services, session, hints)]))
    return text


def _with_history(services: Services, session: Session, brief: str) -> str:
    """Tells a session that `afterword run` started where its history file is."""
    if (path := history_files.meant_for(services.home, session.agent, session.worktree, session.id)) is None:
        return brief
    note = fenced(f"The earlier conversation, with more detail than a handoff has, is in {path} (newest last).")
    return both if len((both := f"{brief}\n{note}".strip()).encode()) <= MAX_BYTES else brief


def _brief(services: Services, session: Session, event: Event, checkout: Checkout) -> str:
    at, patience = now(), _START_PATIENCE if event.kind is Kind.START else _PROMPT_PATIENCE / 2
    handoff: Handoff | None
    # A session that resumes, or was compacted, gets its own state back and claims nothing.
    if session.prompts > (event.kind is Kind.PROMPT):
        handoff = services.handoffs.of(session, at)
    else:
        handoff = services.handoffs.choose(
            session.project, AGENT, worktree=checkout.root, branch=checkout.branch, at=at, reader=session.id
        )
    told = services.teller(session.project, at, _root(services, session, checkout), patience).brief(
        session.owner, handoff, branch=checkout.branch, reader=session.id
    )
    briefing = Briefing(
        session.project, session.id, handoff.offer if handoff else None, shown=told.shown, tokens=tokens(told.text)
    )
    services.store.commit([briefing], AGENT)
    return told.text


def _beside(services: Services, call: Event, checkout: Checkout) -> str:
    if call.outcome is not Outcome.FAILED and not touched_files(call):
        return ""
    if (session := services.store.session(call.project, call.session)) is None:
        return ""
    teller = services.teller(call.project, now(), _root(services, session, checkout), _PROMPT_PATIENCE)
    return _noted(services, session, beside(teller, call, session))


def _noted(services: Services, session: Session, told: Told) -> str:
    hinting = Hinting(session.project, session.id, told.shown, tokens(told.text))
    services.store.commit([hinting] if told.text else [], AGENT)
    return told.text


def _root(services: Services, session: Session, checkout: Checkout) -> str:
    """A session may wander into another repository."""
    return checkout.root if checkout.root == session.worktree else root_of(services.store, session.project, checkout)


def _claim(services: Services, session: Session) -> str:
    if (holder := services.handoffs.claim(session, AGENT)) is None:
        return ""
    services.store.commit([Briefing(session.project, session.id)], AGENT)
    return fenced(
        f"The handoff shown when this session started has been taken by {agents.label(holder.agent)} "
        f"(session {holder.id}, last active {ago(holder.last_active, now())}), which may be working on it now."
    )
