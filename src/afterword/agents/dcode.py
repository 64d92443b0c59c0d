"""The adapter for Deep Agents Code. Recorded payloads are in tests/fixtures/dcode/."""

import ast
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, hook_groups, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import as_declined, tool_call_event, with_exit_code
from afterword.hook.workspace import WORKSPACE_VARIABLE
from afterword.model.event import Action, Kind, RawEvent

NAME = "dcode"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "Bash": Action.COMMAND,
    "Read": Action.READ,
    **dict.fromkeys(("Edit", "Write", "delete"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob", "LS"), Action.SEARCH),
    "write_todos": Action.PLAN,
}
_EXIT_CODE = r"\s*(?:\[Command \w+ with exit|Command exited with non-zero status) code (-?\d{1,9})\]?"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    # It starts the user's MCP servers in a temporary folder.
    server = mcp_server_entry(launchers, env={WORKSPACE_VARIABLE: "${DEEPAGENTS_CODE_SERVER_CWD:-}"})
    return [
        JsonEdit(folder / "hooks.json", "hooks", hook_groups(NAME, HOOKS, launchers)),
        JsonEdit(folder / ".mcp.json", "MCP server", [server]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = replace(common_event(kind, payload), transcript="")
    if kind is not Kind.TOOL:
        return [replace(event, text=_words(event.text)) if kind is Kind.REPLY else event]
    error, result = payload.text("error"), payload["tool_response"]
    name, arguments, code = payload.text("tool_name"), payload["tool_input"], result["artifact"].number("exit_code")
    call = tool_call_event(
        event, ACTIONS, name, arguments, error or result.content(), failed=bool(error), exit_code=code
    )
    return [as_declined(call) if payload["is_interrupt"] else with_exit_code(call, _EXIT_CODE)]


def _words(reply: str) -> str:
    """Return a reply's text. With some models it comes as Python's notation for a list of parts."""
    if not reply.startswith("[{'"):
        return reply
    try:
        parts = Payload(ast.literal_eval(reply))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return reply
    return "".join(part.text("text") for part in parts if part.text("type") == "text")


AGENT = Agent(
    name=NAME,
    label="Deep Agents Code",
    program="dcode",
    config_folder=folder_from("DEEPAGENTS_HOME", ".deepagents"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    caveat="It reports a failing command's exit code, but not its output. `dcode -n` refuses MCP tools that write.",
)
