"""Handles a hook's call: record its events, then reply."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from afterword import agents
from afterword.agents.agent import Agent
from afterword.agents.notices import reply_with_notice
from afterword.api.context import Context
from afterword.board import notices
from afterword.brief.contributors import SessionBrief
from afterword.brief.reply import Contributor, RecordedCall, build_reply
from afterword.capture.delivery import Delivery, HookCall, read_call, read_withheld
from afterword.capture.postponed import Postponed
from afterword.capture.recorder import Recorder
from afterword.importers.native.follower import NativeMemoryFollower
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import Event, Kind
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.opt_out import OptOutReason
from afterword.model.project import Checkout
from afterword.model.session import Briefing
from afterword.model.telling import Undelivered
from afterword.projects.notices import folder_notices, left_project_notice
from afterword.purge.saved_by_session import store_savings
from afterword.sharing.relay import Relay
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.support.foreground import FOREGROUND

# `setup` sends this key to see that a hook's text would come back. Nothing is stored.
PROBE = "afterword_probe"
# How long a hook waits for the spool to be stored. A tool hook has little time.
_DRAIN_SECONDS, _TOOL_DRAIN_SECONDS = 1.0, 0.1
_MAX_ABANDONED_CALLS = 256
log = logging.getLogger(__name__)


class HookHandler:
    """Records each hook's call, and builds its reply from the contributors."""

    def __init__(
        self,
        system: SystemStore,
        owners_store: ScopedStore,
        recorder: Recorder,
        contributors: Sequence[Contributor],
        brief: SessionBrief,
        relay: Relay,
        native_memory: NativeMemoryFollower,
        make_context: Callable[..., Context],
    ) -> None:
        self._system, self._owners_store, self._recorder = system, owners_store, recorder
        self._contributors, self._brief = contributors, brief
        self._relay, self._native_memory, self._make_context = relay, native_memory, make_context
        # The ids of the last calls that came by the spool. One of them may still be being answered here.
        self._abandoned_calls: deque[str] = deque(maxlen=_MAX_ABANDONED_CALLS)

    def handle(self, call: HookCall, *, wants_brief: bool) -> str:
        """Store the call's events, and return what the hook is to print."""
        if (agent := agents.AGENTS.get(call.agent)) is None:
            return ""
        if probe := call.payload.text(PROBE):
            return agent.reply(call.hook, probe)
        with FOREGROUND.running():
            for_agent, for_person = self._answer(agent, call, wants_text=wants_brief and call.adds_context)
        is_start = agent.hooks.get(call.hook) is Kind.START
        return reply_with_notice(agent, call.hook, for_agent, for_person if is_start else "")

    def drain_spool(self, seconds: float) -> None:
        """Store the deliveries that wait on disk or in memory."""
        self._recorder.drain(self._accept_spooled, seconds)

    def drain_unlocked(self, seconds: float) -> None:
        """Store the waiting deliveries, except those of locked projects."""
        self._recorder.drain(self._accept_spooled, seconds, Postponed(self._system).add_if_locked)

    def _answer(self, agent: Agent, call: HookCall, *, wants_text: bool) -> tuple[str, str]:
        """Record the call, and return the text for the agent and the notice for the person."""
        kind = agent.hooks.get(call.hook)
        context = self._make_context(Actor(LOCAL_USER, Origin.AGENT, call.role), isolated=call.isolated)
        try:
            delivery = read_call(call, context.data_dir, context.private_values)
        except Invalid as error:
            log.warning("Not captured: %s", error)
            return "", f"Afterword captures nothing here: {error}"
        if delivery is None:
            return self._reply(agent, self._record_withheld(context, call, wants_text=wants_text)), ""
        # What is spooled happened first, and a brief needs the last session's final events.
        postponed = Postponed(self._system)
        with suppress(Unavailable):
            seconds = _DRAIN_SECONDS if kind in (Kind.START, Kind.PROMPT) else _TOOL_DRAIN_SECONDS
            self._recorder.drain(self._accept_spooled, seconds, postponed.add_if_locked)
        try:
            if postponed.precedes(delivery):
                raise Unavailable("Its project is locked in the database.", fix="It is saved once that has ended.")
            text = self._reply(agent, self._record(context, delivery, is_live=True, wants_text=wants_text))
        except Unavailable as error:
            log.warning("A hook's call waits to be stored: %s", error)
            self._recorder.spool_delivery(delivery)
            wants_brief = kind is Kind.START and wants_text
            text = self._brief.without_writing(context, delivery.checkout, agent.max_reply_bytes) if wants_brief else ""
            notice = f"Afterword cannot save this session for now: {error}" if delivery.events else ""
            return text, notice
        notice = self._start_notice(call, delivery) if kind is Kind.START else ""
        return text, notice

    def _record(self, context: Context, delivery: Delivery, *, is_live: bool, wants_text: bool) -> RecordedCall | None:
        """Store a delivery's events, and return the call for the contributors, or None if there is none."""
        if (recorded := self._recorder.record(delivery, context.actor, is_live=is_live)) is None:
            return None
        # A reply is to the tool call, not to the plan or the commit that came with it.
        events = [each for each in recorded.events if each.kind not in (Kind.PLAN, Kind.COMMIT)] or recorded.events
        event = events[-1]
        self._relay.record_activity(event.project)
        self._follow_native_memory(event, delivery.checkout, wants_text=wants_text)
        return RecordedCall(
            context=context,
            owners_store=self._owners_store,
            id=delivery.call,
            kind=event.kind,
            project=event.project,
            session_id=event.session,
            subagent=event.subagent,
            events=events,
            checkout=delivery.checkout,
            is_new=recorded.is_new,
            wants_text=wants_text,
        )

    def _follow_native_memory(self, event: Event, checkout: Checkout, *, wants_text: bool) -> None:
        """Take in what agents have noted for themselves: at once if a brief is due, and else in the background."""
        session = self._owners_store.session(event.project, event.session) if event.kind is Kind.PROMPT else None
        if wants_text and (event.kind is Kind.START or (session and not session.briefed)):
            self._native_memory.catch_up(event.project, checkout)
        elif event.kind is not Kind.TOOL:
            self._native_memory.schedule(event.project, checkout)

    def _record_withheld(self, context: Context, call: HookCall, *, wants_text: bool) -> RecordedCall | None:
        """Handle a tool call that is not captured. If it is one of ours, store what it saved and its holder id."""
        store = self._owners_store
        tool = read_withheld(call)
        if tool is None:
            return None
        project = store.project_of_session(call.agent, tool.session)
        if not project:
            return None
        self._relay.record_activity(project)
        if tool.own_call and (session := store.session(project, tool.session)):
            store_savings(self._system, session, tool.own_call)
            notices.bind_holders(store, session, tool.holders, context.actor)
        return RecordedCall(
            context=context,
            owners_store=store,
            id=call.id,
            kind=Kind.TOOL,
            project=project,
            session_id=tool.session,
            subagent=tool.subagent,
            wants_text=wants_text,
        )

    def _reply(self, agent: Agent | None, call: RecordedCall | None) -> str:
        if call and agent:
            is_late = agent.adds_context_only_after_tools
            call = replace(call, max_bytes=agent.max_reply_bytes, is_briefed_after_tools=is_late)
        text = build_reply(call, self._contributors) if call else ""
        if call and text and call.id in self._abandoned_calls:
            self._record_undelivered(call)
        return text

    def _record_undelivered(self, call: RecordedCall) -> None:
        """Take what a call was answered out of the record of what was told: its hook had given up waiting."""
        self._owners_store.commit([Undelivered(call.project, call.session_id, call.id)], call.context.actor)

    def _accept_spooled(self, delivery: Delivery) -> None:
        """Record a delivery whose hook no longer waits for a reply."""
        actor = Actor(LOCAL_USER, Origin.AGENT, delivery.events[0].role if delivery.events else "")
        self._abandoned_calls.append(delivery.call)
        call = self._record(self._make_context(actor), delivery, is_live=False, wants_text=False)
        if call and not call.is_new:
            self._record_undelivered(call)
        self._reply(None, call)  # Nobody reads it, but a prompt still claims its handoff.
        session = call.session() if call and call.kind is Kind.START and not call.subagent else None
        if session and session.briefed:  # The hook gave up waiting, so the brief never arrived.
            self._owners_store.commit([Briefing(session.project, session.id, owed=True)], actor)

    def _start_notice(self, call: HookCall, delivery: Delivery) -> str:
        """Return the notice for the person as a session starts. Mostly it is empty."""
        if delivery.opt_out is None:
            store, checkout = self._owners_store, delivery.checkout
            lines = [*folder_notices(store, checkout), left_project_notice(store, checkout)]
            return " ".join(["Afterword:", *filter(None, lines)]) if any(lines) else ""
        if delivery.opt_out.reason is OptOutReason.PAUSE:
            return "Afterword is paused, and keeps nothing of this session. `afterword resume` ends that."
        # There the variable may be an earlier session's, or that of another in the same folder.
        if delivery.opt_out.reason is OptOutReason.VARIABLE and call.agent == "codex":
            return (
                "Afterword keeps nothing of this session, since AFTERWORD_CAPTURE is off. If you did not set it, "
                "Codex's background server has it from an earlier session: run `codex app-server daemon restart`."
            )
        return ""
