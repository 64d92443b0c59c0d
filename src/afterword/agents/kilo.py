"""Kilo Code, which is built on OpenCode and takes its plugin. Recorded calls are in tests/fixtures/kilo/."""

from pathlib import Path

from afterword.agents import opencode
from afterword.agents.agent import Agent, folder_from
from afterword.agents.wiring import SERVER_NAME, ConfigEdit, JsonEdit, Launchers, Member, OwnFile

NAME = "kilo"


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    plugin = opencode.wiring(folder, launchers)[0].add("").replace('["opencode", ', f'["{NAME}", ')
    server = Member(("mcp", SERVER_NAME), {"type": "local", "command": [str(launchers.mcp)]})
    # Kilo merges this file with a kilo.jsonc beside it.
    return [
        OwnFile(folder / "plugins/afterword.js", "plugin", plugin),
        JsonEdit(folder / "kilo.json", "MCP server", [server]),
    ]


AGENT = Agent(
    name=NAME,
    label="Kilo Code",
    program="kilo",
    has_namesakes=True,
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "kilo"),
    hooks=opencode.HOOKS,
    wiring=wiring,
    read_hook=opencode.read_hook,
    reply=opencode.AGENT.reply,
)
