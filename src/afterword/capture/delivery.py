"""Turns one hook call into redacted events, and assigns their project. The server and the spooler both use it."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS, RUN_OTHERS_HOOKS
from afterword.agents.agent import HOOKS_FOLDER
from afterword.agents.payload import Payload
from afterword.capture import hook_activity
from afterword.capture.derived_events import capture_with_derived
from afterword.capture.events import agent_role, clean_name, to_event
from afterword.capture.opt_outs import current_pause
from afterword.hook.transport import CAPTURE_OFF
from afterword.model.board import HOLDER_LINE
from afterword.model.event import Action, Event, Kind, RawEvent
from afterword.model.memory import Actor
from afterword.model.opt_out import OptOut, OptOutReason, opt_out_id
from afterword.model.project import Checkout
from afterword.projects.checkout import examine_folder
from afterword.projects.registry import ensure_project
from afterword.redaction.cleaning import clean, without_own_output
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.data_dir import DataDir
from afterword.text.strings import digest

_MAX_HOLDERS = 50
_clean_path = lru_cache(maxsize=256)(clean)


class HookCall(Struct, frozen=True, kw_only=True):
    """One call of the hook, with the agent's payload still unredacted."""

    agent: str
    hook: str
    id: str
    time: datetime
    payload: Payload
    # Where the hook was run.
    folder: str = ""
    role: str = ""
    isolated: bool = False
    # False if AFTERWORD_CAPTURE is off for its session.
    capture: bool = True

    @classmethod
    def parse(cls, fields: Sequence[str], payload: bytes) -> "HookCall":
        """Parse the fields and the payload that the hook client sends."""
        agent, hook, minted_id, moment, folder, role, mode, *flags = fields
        time = datetime.fromtimestamp(float(moment), UTC)
        parsed = Payload.parse(payload)
        agent, hook = _sender(agent, hook, parsed)
        return cls(
            agent=agent,
            hook=hook,
            id=minted_id,
            time=time,
            payload=parsed,
            folder=folder,
            role=agent_role(role),
            isolated=is_isolated(mode),
            capture=CAPTURE_OFF not in flags,
        )

    @property
    def adds_context(self) -> bool:
        """Return whether the agent shows this hook's reply to its model.

        If not, the agent would never see a brief, and must not use one up or claim a handoff.
        """
        agent = AGENTS.get(self.agent)
        return agent is not None and agent.adds_context(self.hook) and not agent.hides_reply(self.payload)


def is_isolated(mode: str) -> bool:
    """Return whether a session's mode, as its environment gives it, is `isolated`."""
    return mode.strip().lower() == "isolated"


def _sender(agent: str, hook: str, payload: Payload) -> tuple[str, str]:
    """Return the agent that really sent the payload, and its own name for the hook.

    Some agents run the hooks in another's config as well as their own. Under one name, the copies are one event.
    """
    sender = next((AGENTS[name] for name in RUN_OTHERS_HOOKS if AGENTS[name].is_own_payload(payload)), None)
    if sender is None or sender.name == agent or agent not in AGENTS:
        return agent, hook
    kind = AGENTS[agent].hooks.get(hook)
    return sender.name, next((own for own in sender.hooks if sender.hooks[own] is kind), "")


class Delivery(Struct, frozen=True):
    """The redacted events of one hook call, safe to store. This is also the spool's format."""

    checkout: Checkout
    events: list[Event]
    # In place of the events, if capture is off.
    opt_out: OptOut | None = None
    # The id of the hook's call.
    call: str = ""


def read_call(call: HookCall, data_dir: DataDir, private: PrivateValues) -> Delivery | None:
    """Return a hook call's redacted events or its opt-out, or None if there is nothing to store."""
    agent = AGENTS.get(call.agent)
    if agent is None or call.hook not in agent.hooks:
        return None
    parsed = agent.read_hook(agent.hooks[call.hook], call.payload)
    hook_activity.record_call(data_dir, agent.name, call.hook, hook_activity.problem_in(call.payload.value, parsed))
    with_folders = (replace(raw, folder=call.folder) if raw.folder == HOOKS_FOLDER else raw for raw in parsed)
    raws = [raw for raw in with_folders if is_folder_name(raw.folder)]
    if not raws:
        return None
    if current_pause(data_dir.pause):
        return _opt_out_delivery(raws, OptOutReason.PAUSE, call, private)
    if not call.capture:
        return _opt_out_delivery(raws, OptOutReason.VARIABLE, call, private)
    checkout, rules = examine_folder(raws[0].folder)
    if not rules.enabled:
        return _opt_out_delivery(raws, OptOutReason.RULES_FILE, call, private)
    convert = partial(to_event, agent=agent.name, minted_id=call.id, at=call.time, checkout=checkout, rules=rules)
    events = []
    for raw in raws:
        for event in capture_with_derived(raw, private, convert):
            # The agent's stamp is what makes a command that was really run twice two events.
            identity = (event.agent, event.session, event.subagent, event.kind, event.command, event.title, event.text)
            fingerprint = digest(*identity, raw.key, raw.stamp)
            transcript = _clean_path(raw.transcript[:4096])
            events.append(replace(event, fingerprint=fingerprint, transcript=transcript, role=call.role))
    safe = replace(checkout, branch=clean_name(checkout.branch), declared_name=clean_name(checkout.declared_name))
    return Delivery(safe, events, call=call.id) if events else None


def _opt_out_delivery(raws: list[RawEvent], reason: OptOutReason, call: HookCall, private: PrivateValues) -> Delivery:
    """Return a delivery that says only that the session has opted out."""
    for raw in raws:
        if raw.kind is Kind.PROMPT:  # The agent may repeat its private values once capture is on again.
            private.learn(raw)
    opt_out = OptOut(id=opt_out_id(clean_name(raws[0].session)), reason=reason, time=call.time)
    return Delivery(Checkout(root="", main_root=""), [], opt_out)


class Withheld(Struct, frozen=True):
    """A tool call of which nothing is kept."""

    session: str
    subagent: str
    # The ids that a tool or command of ours said that its caller has.
    holders: list[str]
    # If it was a tool or command of ours. It is not redacted.
    own_call: RawEvent | None = None


def read_withheld(call: HookCall) -> Withheld | None:
    """Return what is known of a call in which `read_call` found nothing, or None if it was no tool call."""
    agent = AGENTS.get(call.agent)
    if agent is None or agent.hooks.get(call.hook) is not Kind.TOOL:
        return None
    if not (raws := [raw for raw in agent.read_hook(Kind.TOOL, call.payload) if raw.kind is Kind.TOOL]):
        return None
    holders = [id for raw in raws for id in _holder_ids(raw)]
    own_call = next((raw for raw in raws if "afterword" in raw.tool + raw.subject), None)
    return Withheld(clean_name(raws[0].session), clean_name(raws[0].subagent), holders[:_MAX_HOLDERS], own_call)


def _holder_ids(raw: RawEvent) -> list[str]:
    """Return the holder ids that a command or tool of ours printed for its caller.

    What others wrote is indented in a command's output, and fenced in a tool's.
    """
    if raw.action is Action.COMMAND:
        lines = raw.text.split("\n") if "afterword" in raw.subject else []
        return [found[1] for line in lines if (found := HOLDER_LINE.match(line))]
    # Not by lines, since some agents pass a tool's reply on as JSON.
    return HOLDER_LINE.findall(without_own_output(raw.text))[:1] if "afterword" in raw.tool else []


def is_folder_name(text: str) -> bool:
    """Return whether the text is an absolute path that the file system can take."""
    return os.path.isabs(text) and len(text) < 4096 and not re.search("[\0\ud800-\udfff]", text)


def assign_project(store: ScopedStore, delivery: Delivery, actor: Actor) -> list[Event]:
    """Return the events with their project, which is created if it is new.

    A session stays in the project where it began, even if it changes folders.
    """
    first = delivery.events[0]
    project = (
        store.project_of_session(first.agent, first.session)
        or ensure_project(store, delivery.checkout, actor, first.time).id
    )
    return [replace(event, project=project) for event in delivery.events]
