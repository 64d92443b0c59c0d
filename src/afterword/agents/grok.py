"""The adapter for Grok Build. It also runs Claude Code's hooks and, by its docs, Cursor's.

Recorded payloads are in tests/fixtures/grok/.
"""

import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, added_context_reply, folder_from
from afterword.agents.background import as_still_running
from afterword.agents.config.edits import ConfigEdit, JsonEdit, TomlEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, hook_groups
from afterword.agents.payload import Payload
from afterword.agents.request_errors import error_event
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Kind, RawEvent

NAME = "grok"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "StopFailure": Kind.ERROR,
    "StopCancelled": Kind.INTERRUPT,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "run_terminal_command": Action.COMMAND,
    "read_file": Action.READ,
    **dict.fromkeys(("search_replace", "write"), Action.EDIT),
    **dict.fromkeys(("grep", "list_dir"), Action.SEARCH),
    "todo_write": Action.PLAN,
}
# A file tool's result holds one of these, or else the name of what went wrong.
_SUCCESSES = ("FileContent", "ImageContent", "PdfPageImages", "EditsApplied")
_EXIT_LINE = re.compile(r"\Aexit: [^\n]*\n?")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    server = {"command": str(launchers.mcp), "args": []}
    return [
        JsonEdit(folder / "hooks/afterword.json", "hooks", hook_groups(NAME, HOOKS, launchers)),
        TomlEdit(folder / "config.toml", "MCP server", "mcp_servers", SERVER_NAME, server),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    if not payload["hookEventName"]:
        return [RawEvent(kind=kind)]  # It stores nothing, and counts as a payload that could not be read.
    # Grok runs some of Cursor's hooks at another moment than Cursor does. A subagent's payloads name no parent.
    if _hook_kind(payload) is not kind or payload["subagentType"]:
        return []
    event = RawEvent(
        kind=kind,
        session=payload.text("sessionId"),
        folder=payload.text("cwd"),
        key=payload.text("toolUseId"),
        stamp=payload.text("timestamp"),
    )
    match kind:
        case Kind.TOOL:
            return [_tool_event(event, payload)]
        case Kind.START:
            return [replace(event, text=payload.text("source").replace("new", "startup"))]
        case Kind.REPLY if payload.text("reason") != "end_turn":  # It also fires as the session ends.
            return []
        case Kind.INTERRUPT:
            return [event] if payload.text("cancelledBy") == "user" else []
        case Kind.ERROR:
            return [error_event(event, payload.text("lastAssistantMessage", "errorDetails"), payload.text("error"))]
    return [replace(event, text=payload.text("prompt", "lastAssistantMessage"))]


def _hook_kind(payload: Payload) -> Kind | None:
    """Return the kind of the hook that Grok says it runs, which it spells as in `post_tool_use`."""
    return HOOKS.get(payload.text("hookEventName").title().replace("_", ""))


def _tool_event(base: RawEvent, payload: Payload) -> RawEvent:
    name, arguments, result = payload.text("toolName"), payload["toolInput"], payload["toolResult"]
    action = ACTIONS.get(name)
    if path := arguments.text("target_file", "target_directory"):
        arguments = Payload({"path": path})
    if error := payload.text("error"):
        call = tool_call_event(base, ACTIONS, name, arguments, error, failed=True)
        return as_declined(call) if payload["isInterrupt"] else call
    if action is Action.COMMAND:
        output, code = _EXIT_LINE.sub("", result.text("output_for_prompt")), result.number("exit_code")
        call = tool_call_event(base, ACTIONS, name, arguments, output, failed=bool(result["timed_out"]), exit_code=code)
        # It was moved to the background, or its result was too large for the payload.
        return as_still_running(call) if code is None and not result["timed_out"] else call
    if action is Action.PLAN:  # The arguments may hold only the steps that changed.
        return tool_call_event(base, ACTIONS, name, result["TodosUpdated"] or arguments, "")
    if action in (Action.READ, Action.EDIT):
        failure = _failure(result)
        return tool_call_event(base, ACTIONS, name, arguments, failure, failed=bool(failure))
    output = "" if payload["toolResultTruncated"] else result["output"].text("OkayOutput") or result.content()
    return tool_call_event(base, ACTIONS, name, arguments["tool_input"] or arguments, output)


def _failure(result: Payload) -> str:
    """Return what went wrong in a file tool, or an empty string."""
    keys = result.value if isinstance(result.value, dict) else ()
    name = next((key for key in keys if key[:1].isupper() and key not in _SUCCESSES), "")
    return name and (result.text(name) or result[name].text("message") or name)


AGENT = Agent(
    name=NAME,
    label="Grok Build",
    program="grok",
    has_ambiguous_program=True,
    config_folder=folder_from("GROK_HOME", ".grok"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: added_context_reply(hook, text) if HOOKS.get(hook) is Kind.TOOL else "",
    is_own_payload=lambda payload: bool(payload["workspaceRoot"]) and payload.text("hookEventName").islower(),
    caveat="The brief comes with the first tool call. Of a subagent, only the report is recorded.",
)
