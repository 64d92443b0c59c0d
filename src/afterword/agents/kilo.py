"""The adapter for Kilo Code, which is built on OpenCode and takes its plugin.

Recorded calls are in tests/fixtures/kilo/.
"""

from afterword.agents import opencode
from afterword.agents.agent import Agent, folder_from

NAME = "kilo"


AGENT = Agent(
    name=NAME,
    label="Kilo Code",
    program="kilo",
    has_ambiguous_program=True,
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "kilo"),
    hooks=opencode.HOOKS,
    config_edits=lambda folder, launchers: opencode.config_edits(folder, launchers, NAME),
    read_hook=opencode.read_hook,
    reply=opencode.AGENT.reply,
)
