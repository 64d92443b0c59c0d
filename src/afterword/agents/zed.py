"""Zed's own agent, from its docs. It has no hooks."""

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import JsonEdit, mcp_server
from afterword.agents.config.formats import JSONC

AGENT = Agent(
    name="zed",
    label="Zed",
    program="zed",
    has_namesakes=True,
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "zed"),
    wiring=lambda folder, launchers: [
        JsonEdit(folder / "settings.json", "MCP server", [mcp_server(launchers, "context_servers")], accepts=JSONC)
    ],
)
