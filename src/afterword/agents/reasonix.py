"""The adapter for Reasonix. Recorded payloads are in tests/fixtures/reasonix/."""

import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, added_context_reply, folder_from
from afterword.agents.common_hooks import new_stamp
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, ListItem, Part
from afterword.agents.config.toml_lists import TomlListEdit
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event, with_implied_exit_code
from afterword.model.event import Action, Kind, RawEvent

NAME = "reasonix"
# PostToolUse also fires for a call that failed.
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "bash": Action.COMMAND,
    "read_file": Action.READ,
    **dict.fromkeys(("edit_file", "multi_edit", "write_file"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "ls"), Action.SEARCH),
    "todo_write": Action.PLAN,
    "ask": Action.QUESTION,
}
# A prompt's hook that runs out of time blocks the prompt.
_TIMEOUT_MILLISECONDS = 30_000
# What Reasonix puts before the person's words: blocks with names such as hook-context, and plan mode's instructions.
_PREFIX = re.compile(
    r"(?:\s*(?:<(hook-context|(?:response|reasoning)-language|memory-update|background-jobs|active-goal|workspace"
    r"|autoresearch-runtime|available-skills|project-instructions|capability-route|interrupted-turn-recovery"
    r"|execution-policy|context-budget)\b[^<>]*>.*?</\1>|\[Plan mode — [^\n]*\]\n))*+\s*"
    r"(?:Referenced context:\n.*</(?:file|dir|resource|image)>\n\n)?",
    re.DOTALL,
)
_SHELL_RESET = "\n\nThe persistent shell was reset;"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    commands = {hook: launchers.hook_command(NAME, hook) for hook in HOOKS}
    hooks = [
        ListItem(("hooks", hook), {"command": command, "timeout": _TIMEOUT_MILLISECONDS}, Part.HOOKS)
        for hook, command in commands.items()
    ]
    server = {"name": SERVER_NAME, "command": str(launchers.mcp)}
    return [
        JsonEdit(folder / "settings.json", "hooks", hooks),
        TomlListEdit(folder / "config.toml", "MCP server", "plugins", [server], Part.MCP),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = RawEvent(kind=kind, session=payload.text("sessionId"), folder=payload.text("cwd"), stamp=new_stamp())
    if kind is Kind.PROMPT:
        return [replace(event, text=_PREFIX.sub("", payload.text("prompt"), count=1))]
    if kind is not Kind.TOOL:
        return [replace(event, text=payload.text("source", "lastAssistantText"))]
    output, error = payload.text("toolResult").partition(_SHELL_RESET)[0], payload.text("error")
    status = re.fullmatch(r"exit status (\d{1,9})", error)
    name, arguments, code = payload.text("toolName"), payload["toolArgs"], int(status[1]) if status else None
    call = tool_call_event(event, ACTIONS, name, arguments, output or error, failed=bool(error), exit_code=code)
    return [with_implied_exit_code(call)]


AGENT = Agent(
    name=NAME,
    label="Reasonix",
    program="reasonix",
    config_folder=folder_from("REASONIX_HOME", ".reasonix"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: added_context_reply(hook, text) if hook == "SessionStart" else "",
)
