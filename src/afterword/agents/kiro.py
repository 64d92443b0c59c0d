"""The adapter for Kiro CLI 3, from its docs. Version 2 has hooks only inside each custom agent's file."""

from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event, new_stamp
from afterword.agents.config.edits import ConfigEdit, JsonEdit, OwnFile
from afterword.agents.config.entries import Launchers, mcp_server_entry
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event, with_exit_code
from afterword.model.event import Action, Kind, RawEvent

NAME = "kiro"
HOOKS = {"SessionStart": Kind.START, "UserPromptSubmit": Kind.PROMPT, "PostToolUse": Kind.TOOL, "Stop": Kind.REPLY}
ACTIONS = {
    **dict.fromkeys(("execute_bash", "shell"), Action.COMMAND),
    **dict.fromkeys(("fs_read", "read", "read_file"), Action.READ),
    **dict.fromkeys(("fs_write", "fs_append", "write", "str_replace"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "grep_search", "file_search"), Action.SEARCH),
}


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = [
        {
            "name": f"afterword-{hook}",
            "trigger": hook,
            "action": {"type": "command", "command": launchers.hook_command(NAME, hook)},
        }
        for hook in HOOKS
    ]
    return [
        OwnFile.of_json(folder / "hooks/afterword.json", "hooks", {"version": "v1", "hooks": hooks}),
        JsonEdit(folder / "settings/mcp.json", "MCP server", [mcp_server_entry(launchers)], accepts=WITH_COMMENTS),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = replace(common_event(kind, payload), stamp=new_stamp())
    if kind is not Kind.TOOL:
        return [replace(event, text=event.text or payload.text("assistant_response"))]
    name = payload.text("tool_name").removeprefix("@").replace("/", "_")
    response = payload["tool_response"]
    output = response.content().removeprefix("Output:\n")
    failed = response["success"].value is False
    event = tool_call_event(event, ACTIONS, name, payload["tool_input"], output, failed=failed)
    return [with_exit_code(event, r"\s*Exit Code: (\d{1,9})")]


AGENT = Agent(
    name=NAME,
    label="Kiro CLI",
    program="kiro-cli",
    config_folder=folder_from("KIRO_HOME", ".kiro"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: "" if hook == "PostToolUse" else text,
    # It cuts a reply at 3,000 characters. The rest of those is for a notice to the user.
    max_reply_bytes=2_700,
    caveat="Hooks need version 3. Version 2 gets only MCP. A brief has at most 2,700 bytes.",
)
