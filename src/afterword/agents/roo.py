"""The adapter for Roo Code, an extension for VS Code, from its docs. It has no hooks."""

from afterword.agents.agent import Agent, application_folder
from afterword.agents.config.edits import JsonEdit
from afterword.agents.config.entries import mcp_server_entry

AGENT = Agent(
    name="roo",
    label="Roo Code",
    program="code",
    has_ambiguous_program=True,
    config_folder=application_folder("Code/User/globalStorage/rooveterinaryinc.roo-cline"),
    config_edits=lambda folder, launchers: [
        JsonEdit(folder / "settings/mcp_settings.json", "MCP server", [mcp_server_entry(launchers)])
    ],
)
