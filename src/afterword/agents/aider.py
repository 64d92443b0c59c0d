"""The adapter for Aider. It has neither hooks nor MCP, so it is given a note to read."""

from pathlib import Path

from afterword.agents.agent import Agent, home_folder
from afterword.agents.config.edits import ConfigEdit, YamlEdit
from afterword.agents.config.entries import Launchers, ListItem, Part
from afterword.agents.instructions_note import InstructionsNoteEdit


def config_edits(folder: Path, _: Launchers) -> list[ConfigEdit]:
    """Return the edits that write the note, and have Aider read it."""
    note = folder / "afterword.md"
    read = ListItem(("read",), str(note), Part.INSTRUCTIONS, may_be_single=True)
    return [InstructionsNoteEdit(note), YamlEdit(folder.parent / ".aider.conf.yml", "read that note", [read])]


AGENT = Agent(
    name="aider",
    label="Aider",
    program="aider",
    config_folder=home_folder(".aider"),
    config_edits=config_edits,
    caveat="The note has it suggest `afterword` commands. A `read:` in a repository's own config replaces ours.",
)
