"""The adapter for Cascade in Windsurf and Devin Desktop, from its docs. Its hooks report no output, and add nothing."""

from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import HOOKS_FOLDER, Agent, home_folder
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, ListItem, Part, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "windsurf"
ACTIONS = {"read_code": Action.READ, "write_code": Action.EDIT, "run_command": Action.COMMAND}
HOOKS = {
    "pre_user_prompt": Kind.PROMPT,
    **{f"post_{tool}": Kind.TOOL for tool in ACTIONS},
    "post_cascade_response": Kind.REPLY,
}
# The response is the whole turn, with this before each thing that the agent said.
_REPLY_HEADING = "### Planner Response"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = [ListItem(("hooks", hook), {"command": launchers.hook_command(NAME, hook)}, Part.HOOKS) for hook in HOOKS]
    return [
        JsonEdit(folder / "hooks.json", "hooks", hooks),
        JsonEdit(folder / "mcp_config.json", "MCP server", [mcp_server_entry(launchers)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    info = payload["tool_info"]
    event = RawEvent(
        kind=kind,
        session=payload.text("trajectory_id"),
        folder=info.text("cwd") or HOOKS_FOLDER,
        stamp=payload.text("timestamp"),
        text=info.text("user_prompt") or info.text("response").rpartition(_REPLY_HEADING)[2],
    )
    if kind is not Kind.TOOL:
        return [event]
    event = tool_call_event(event, ACTIONS, payload.text("agent_action_name").removeprefix("post_"), info, "")
    if event.action is Action.COMMAND:
        return [replace(event, subject=info.text("command_line"), outcome=Outcome.UNKNOWN)]
    return [event]


AGENT = Agent(
    name=NAME,
    label="Windsurf",
    program="windsurf",
    config_folder=home_folder(".codeium/windsurf"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda _hook, _text: "",
    caveat="It covers Cascade, in Devin Desktop too, which does not report how a command ended.",
)
