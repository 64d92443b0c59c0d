"""The adapter for Devin CLI and Devin Desktop's Devin Local, from their docs. They also run Claude Code's hooks."""

import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import HOOKS_FOLDER, Agent, added_context_reply, folder_from
from afterword.agents.background import as_still_running
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, hook_groups, mcp_server_entry
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event, with_exit_code
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "devin"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "PostCompaction": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "exec": Action.COMMAND,
    "read": Action.READ,
    **dict.fromkeys(("edit", "write", "notebook_edit", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep", "glob"), Action.SEARCH),
    "todo_write": Action.PLAN,
}
# Every other agent with these hooks sends one of these fields.
_OTHERS_FIELDS = frozenset(("cwd", "transcript_path", "permission_mode", "workspace_roots"))
_OUTPUT_HEADING = re.compile(r"\AOutput from command in shell \S+:\n")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    return [
        JsonEdit(folder / "config.json", "hooks", hook_groups(NAME, HOOKS, launchers), accepts=WITH_COMMENTS),
        JsonEdit(folder / "mcp_config.json", "MCP server", [mcp_server_entry(launchers)], accepts=WITH_COMMENTS),
    ]


def is_own_payload(payload: Payload) -> bool:
    """Return whether Devin sent this payload. It is Claude Code's, without a folder or a transcript."""
    is_like_claude_codes = payload.text("hook_event_name") in HOOKS and bool(payload.text("session_id"))
    return is_like_claude_codes and _OTHERS_FIELDS.isdisjoint(payload.value)


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = replace(common_event(kind, payload), folder=payload.text("cwd") or HOOKS_FOLDER)
    if kind is not Kind.TOOL:
        # A start comes twice if Claude Code is connected, and only a second startup is known not to need a brief.
        return [replace(event, text="startup") if kind is Kind.START else event]
    response, arguments = payload["tool_response"], payload["tool_input"]
    output = "\n".join(filter(None, [_OUTPUT_HEADING.sub("", response.text("output")), response.text("error")]))
    if patch := arguments.text("patch"):
        arguments = Payload(patch)
    # Some versions number their calls, so an id may come again in a later turn.
    event = replace(event, key=event.key and f"{event.stamp} {event.key}")
    failed = response["success"].value is False
    event = tool_call_event(event, ACTIONS, payload.text("tool_name"), arguments, output, failed=failed)
    event = with_exit_code(event, r"\s*Exit code: (-?\d{1,9})")
    # `success` says only that the command could be started.
    has_no_result = event.action is Action.COMMAND and event.exit_code is None and event.outcome is Outcome.OK
    return [as_still_running(event) if has_no_result else event]


AGENT = Agent(
    name=NAME,
    label="Devin",
    program="devin",
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "devin"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: "" if hook == "PostToolUse" else added_context_reply(hook, text),
    is_own_payload=is_own_payload,
    caveat="It covers Devin CLI and Devin Local in Devin Desktop. For Cascade there, connect `windsurf`.",
)
