"""The adapter for Amp, from the plugin API that it prints with `amp plugins show-docs`. Its plugin is amp.js."""

from pathlib import Path

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import ConfigEdit, JsonEdit, json_or_jsonc
from afterword.agents.config.entries import Launchers, mcp_server_entry
from afterword.agents.config.formats import JSONC
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.model.event import Action, Kind

NAME = "amp"
ACTIONS = {
    **dict.fromkeys(("Bash", "shell_command"), Action.COMMAND),
    "Read": Action.READ,
    **dict.fromkeys(("edit_file", "create_file", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("Grep", "glob", "finder"), Action.SEARCH),
    "todo_write": Action.PLAN,
}


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the plugin and the MCP server."""
    return [
        plugin_file(folder / "plugins/afterword.ts", NAME, launchers),
        JsonEdit(
            json_or_jsonc(folder / "settings.json"),
            "MCP server",
            [mcp_server_entry(launchers, "amp.mcpServers")],
            accepts=JSONC,
        ),
    ]


AGENT = Agent(
    name=NAME,
    label="Amp",
    program="amp",
    has_ambiguous_program=True,
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "amp"),
    hooks=plugin_hooks(Kind.INTERRUPT),
    config_edits=config_edits,
    read_hook=lambda kind, payload: [plugin_event(kind, payload, ACTIONS)],
    reply=lambda hook, text: "" if hook == "tool" else text,
)
