"""Aider. It has neither hooks nor MCP, so it is given a note to read."""

from pathlib import Path

from afterword.agents.agent import Agent, home_folder
from afterword.agents.config.edits import ConfigEdit, Launchers, ListItem, Part, YamlEdit
from afterword.agents.rules import RulesEdit


def wiring(folder: Path, _: Launchers) -> list[ConfigEdit]:
    """Return the edits that write the note, and have Aider read it."""
    note = folder / "afterword.md"
    read = ListItem(("read",), str(note), Part.RULES, may_be_single=True)
    return [RulesEdit(note), YamlEdit(folder.parent / ".aider.conf.yml", "read that note", [read])]


AGENT = Agent(
    name="aider",
    label="Aider",
    program="aider",
    config_folder=home_folder(".aider"),
    wiring=wiring,
    caveat="The note has it suggest `afterword` commands. A `read:` in a repository's own config replaces ours.",
)
