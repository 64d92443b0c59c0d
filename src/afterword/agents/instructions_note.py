"""Adds a note on Afterword to an agent's instructions file, such as AGENTS.md.

It is for an agent that has neither hooks nor MCP, or whose hooks cannot add context.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from afterword.agents.agent import Agent
from afterword.agents.config.entries import Part

_OPENING, _CLOSING = "<!-- afterword: begin -->", "<!-- afterword: end -->"
_NOTE = f"""{_OPENING}
## Memory

Afterword holds what earlier sessions in this project did and learned, whichever agent ran them. Use its MCP tools.
The commands are only for an agent without them, and fail in a sandbox such as Codex's: there, ask the user to run them.

- `handoff`, or `afterword brief`: where work left off. Read it before you take up earlier work, if you lack it.
- `search`, or `afterword search "WORDS"`: past decisions, failures and fixes.
- `remember`, or `afterword remember "TEXT"`: save a lasting fact that the code does not show.
{_CLOSING}
"""
_BLOCK = re.compile(rf"(\n?){_OPENING}.*?{_CLOSING}\n?", re.DOTALL)


@dataclass(frozen=True)
class InstructionsNoteEdit:
    """A `ConfigEdit` that adds the note, between two markers, or removes it."""

    path: Path
    purpose: str = "a note on Afterword"

    def add(self, text: str) -> str:
        if found := _find_note(text):
            return text[: found.end(1)] + _NOTE + text[found.end() :]
        return f"{text}\n{_NOTE}" if text else _NOTE

    def remove(self, text: str) -> str:
        if not (found := _find_note(text)):
            return text
        before, after = text[: found.start()], text[found.end() :]
        return before + ("\n" if before and after and not before.endswith("\n") else "") + after

    def only(self, part: Part) -> Self | None:
        return self if part is Part.INSTRUCTIONS else None


def _find_note(text: str) -> re.Match[str] | None:
    """Return the note's match, if any. Raise ValueError if its markers are unpaired or repeated."""
    found = _BLOCK.search(text)
    expected = 1 if found else 0
    if text.count(_OPENING) != expected or text.count(_CLOSING) != expected:
        raise ValueError(f"it should have `{_OPENING}` and then `{_CLOSING}` once each, or neither")
    return found


def agent_for_file(path: Path) -> Agent:
    """Return a stand-in for whichever agents read this instructions file."""
    return Agent(
        name="rules",
        label="rules file",
        program="",
        config_folder=lambda: path.parent,
        config_edits=lambda *_: [InstructionsNoteEdit(path)],
    )
