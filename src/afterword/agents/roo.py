"""The adapter for Roo Code, an extension for VS Code, from its docs. It has no hooks."""

from pathlib import Path

from afterword.agents.agent import Agent, application_folder
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, mcp_server_entry


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edit that adds the MCP server."""
    return [JsonEdit(folder / "settings/mcp_settings.json", "MCP server", [mcp_server_entry(launchers)])]


AGENT = Agent(
    name="roo",
    label="Roo Code",
    program="code",
    has_ambiguous_program=True,
    config_folder=application_folder("Code/User/globalStorage/rooveterinaryinc.roo-cline"),
    config_edits=config_edits,
    caveat="Its makers have ended it. Zoo Code is its successor.",
)
