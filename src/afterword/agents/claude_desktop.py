"""The adapter for Claude Desktop's chat, from its docs. It has no hooks; its Code tab is Claude Code."""

from afterword.agents.agent import Agent, application_folder
from afterword.agents.config.edits import JsonEdit
from afterword.agents.config.entries import mcp_server_entry

AGENT = Agent(
    name="claude-desktop",
    label="Claude Desktop",
    program="claude-desktop",
    config_folder=application_folder("Claude"),
    config_edits=lambda folder, launchers: [
        JsonEdit(folder / "claude_desktop_config.json", "MCP server", [mcp_server_entry(launchers)])
    ],
    caveat="A chat has no folder, so name the project when you ask.",
)
