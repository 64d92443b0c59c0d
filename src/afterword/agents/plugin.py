"""Builds the plugin for an agent without command hooks, and reads the payloads that it sends.

A plugin is plugin.js followed by the agent's own script. It runs Afterword's hook.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from afterword.agents.config.edits import OwnFile
from afterword.agents.config.entries import Launchers
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.model.event import Action, Kind, RawEvent

_HOOKS = {
    "sessionStart": Kind.START,
    "prompt": Kind.PROMPT,
    "tool": Kind.TOOL,
    "reply": Kind.REPLY,
    "compaction": Kind.COMPACTION,
    "summary": Kind.SUMMARY,
    "error": Kind.ERROR,
    "interrupt": Kind.INTERRUPT,
    "sessionEnd": Kind.END,
}


def plugin_hooks(*kinds: Kind) -> dict[str, Kind]:
    """Return the hooks that every plugin has, and those for these further kinds of event."""
    wanted = {Kind.START, Kind.PROMPT, Kind.TOOL, Kind.REPLY, *kinds}
    return {hook: kind for hook, kind in _HOOKS.items() if kind in wanted}


def plugin_file(path: Path, agent: str, launchers: Launchers, *, scripts: Sequence[str] = ()) -> OwnFile:
    """Return the edit that writes an agent's plugin. `scripts` names its parts, if they are not the agent's script."""
    names = ("plugin", *(scripts or [agent]))
    shared, *own = (Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8") for name in names)
    named = shared.replace('["HOOK_LAUNCHER", "AGENT_NAME"]', json.dumps([str(launchers.hook), agent]))
    return OwnFile(path, "plugin", "\n".join([named, *own]))


def base_event(kind: Kind, payload: Payload) -> RawEvent:
    """Return an event with the fields that every payload of a plugin has."""
    return RawEvent(
        kind=kind,
        session=payload.text("session"),
        folder=payload.text("cwd"),
        key=payload.text("id"),
        stamp=payload.text("stamp"),
        subagent=payload.text("subagent"),
        text=payload.text("text"),
    )


def plugin_event(kind: Kind, payload: Payload, actions: Mapping[str, Action]) -> RawEvent:
    """Return the event in a payload that a plugin sent."""
    event = base_event(kind, payload)
    if kind is not Kind.TOOL:
        return event
    name, output = payload.text("tool"), payload.text("error") or payload["output"].content()
    failed = bool(payload["failed"] or payload["error"])
    return tool_call_event(
        event, actions, name, payload["args"], output, failed=failed, exit_code=payload.number("exit")
    )
