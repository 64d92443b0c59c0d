"""The adapter for Goose, from its docs. Its hooks report no output, and can add no context."""

from pathlib import Path

from afterword.agents.agent import HOOKS_FOLDER, Agent, folder_from
from afterword.agents.common_hooks import new_stamp
from afterword.agents.config.edits import ConfigEdit, JsonEdit, OwnFile, YamlEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, Member, hook_groups
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event, with_implied_exit_code
from afterword.model.event import Action, Kind, RawEvent

NAME = "goose"
HOOKS = {
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "SessionEnd": Kind.END,
}
ACTIONS = {"shell": Action.COMMAND, "write": Action.EDIT, "edit": Action.EDIT, "tree": Action.SEARCH}
_MANIFEST = {"name": SERVER_NAME, "version": "1.0.0", "description": "Records Goose's sessions in Afterword."}


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add a plugin with the hooks, and the MCP server."""
    plugin = Path.home() / ".agents/plugins" / SERVER_NAME
    server = {"name": SERVER_NAME, "type": "stdio", "cmd": str(launchers.mcp), "args": [], "enabled": True}
    return [
        OwnFile.of_json(plugin / "plugin.json", "plugin", _MANIFEST),
        JsonEdit(plugin / "hooks/hooks.json", "hooks", hook_groups(NAME, HOOKS, launchers)),
        YamlEdit(folder / "config.yaml", "MCP server", [Member(("extensions", SERVER_NAME), server)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = RawEvent(
        kind=kind,
        session=payload.text("session_id"),
        folder=payload.text("working_dir") or HOOKS_FOLDER,
        key=payload.text("tool_call_id"),
        stamp=new_stamp(),
        text=payload.text("message", "last_assistant_message"),
    )
    if kind is not Kind.TOOL:
        return [event]
    name = payload.text("tool_name").removeprefix("developer__")
    failed = payload.text("event").endswith("Failure")
    return [with_implied_exit_code(tool_call_event(event, ACTIONS, name, payload["tool_input"], "", failed=failed))]


AGENT = Agent(
    name=NAME,
    label="Goose",
    program="goose",
    has_ambiguous_program=True,
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "goose"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda _hook, _text: "",
    caveat="It reports that a command failed, but not its output.",
)
