"""The adapter for Junie, from its docs. Its hooks are left out: none reports a tool's result."""

from afterword.agents.agent import Agent, home_folder
from afterword.agents.config.edits import JsonEdit
from afterword.agents.config.entries import mcp_server_entry

AGENT = Agent(
    name="junie",
    label="Junie",
    program="junie",
    config_folder=home_folder(".junie"),
    config_edits=lambda folder, launchers: [
        JsonEdit(folder / "mcp/mcp.json", "MCP server", [mcp_server_entry(launchers)])
    ],
    caveat="Its hooks are in early access and report no tool's result, so they are not used.",
)
