"""The adapter for Cline's extension for VS Code, from its docs.

A hook is an executable that is named after its event.
"""

import json
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, application_folder
from afterword.agents.config.edits import SCRIPT_HEADER, ConfigEdit, JsonEdit, Script
from afterword.agents.config.entries import Launchers, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.model.event import Action, Kind, RawEvent

NAME = "cline-vscode"
HOOKS = {
    "TaskStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "TaskComplete": Kind.REPLY,
    "TaskCancel": Kind.INTERRUPT,
    "PreCompact": Kind.COMPACTION,
}
ACTIONS = {
    "execute_command": Action.COMMAND,
    "read_file": Action.READ,
    **dict.fromkeys(("write_to_file", "replace_in_file", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("search_files", "list_files"), Action.SEARCH),
    "ask_followup_question": Action.QUESTION,
}
_CONTINUE_REPLY = '{"cancel":false}'


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    scripts = [
        Script(
            Path.home() / "Documents/Cline/Hooks" / hook,
            "hook",
            f"{SCRIPT_HEADER}{launchers.plain_command(NAME, hook, _CONTINUE_REPLY)} || echo '{_CONTINUE_REPLY}'\n",
        )
        for hook in HOOKS
    ]
    return [
        *scripts,
        JsonEdit(folder / "settings/cline_mcp_settings.json", "MCP server", [mcp_server_entry(launchers)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    # The CLI runs these files too, under other names for the events. Its plugin reports its sessions.
    if payload.text("hookName") not in HOOKS:
        return []
    event = RawEvent(
        kind=kind,
        session=payload.text("taskId"),
        folder=next((root.content() for root in payload["workspaceRoots"]), ""),
        stamp=payload.text("timestamp"),
        text=payload["userPromptSubmit"].text("prompt") or payload["taskComplete"]["taskMetadata"].text("result"),
    )
    if kind is not Kind.TOOL:
        return [replace(event, text="startup") if kind is Kind.START else event]
    call = payload["postToolUse"]
    name, arguments = call.text("toolName"), call["parameters"]
    if name == "use_mcp_tool":
        name = f"mcp__{arguments.text('server_name')}__{arguments.text('tool_name')}"
    return [
        tool_call_event(event, ACTIONS, name, arguments, call.text("result"), failed=call["success"].value is False)
    ]


AGENT = Agent(
    name=NAME,
    label="Cline in VS Code",
    program="code",
    has_ambiguous_program=True,
    config_folder=application_folder("Code/User/globalStorage/saoudrizwan.claude-dev"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda _, text: json.dumps({"cancel": False, "contextModification": text}),
    caveat="Switch hooks on in its settings. An event for which you have a hook file of your own is not recorded.",
)
