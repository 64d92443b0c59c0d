"""The adapter for Zed's own agent, from its docs. It has no hooks."""

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import JsonEdit
from afterword.agents.config.entries import mcp_server_entry
from afterword.agents.config.formats import JSONC

AGENT = Agent(
    name="zed",
    label="Zed",
    program="zed",
    has_ambiguous_program=True,
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "zed"),
    config_edits=lambda folder, launchers: [
        JsonEdit(
            folder / "settings.json", "MCP server", [mcp_server_entry(launchers, "context_servers")], accepts=JSONC
        )
    ],
)
