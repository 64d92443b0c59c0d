"""A note in a rules file, for an agent that has neither hooks nor MCP, or whose hooks can tell it nothing."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from afterword.agents.agent import Agent
from afterword.agents.config.edits import Part

_OPENING, _CLOSING = "<!-- afterword: begin -->", "<!-- afterword: end -->"
_NOTE = f"""{_OPENING}
## Memory

Afterword holds what earlier sessions in this project did and learned, whichever agent ran them. Use its MCP tools if
you have them. Otherwise run these commands, or suggest them:

- `afterword brief`: where work left off. Read it before you take up earlier work, unless you have been given it.
- `afterword search "WORDS"`: past decisions, failures and fixes.
- `afterword remember "TEXT"`: save a lasting fact that the code does not show.
{_CLOSING}
"""
_BLOCK = re.compile(rf"(\n?){_OPENING}.*?{_CLOSING}\n?", re.DOTALL)


@dataclass(frozen=True)
class RulesEdit:
    path: Path
    purpose: str = "a note on Afterword"

    def add(self, text: str) -> str:
        if found := _find(text):
            return text[: found.end(1)] + _NOTE + text[found.end() :]
        return f"{text}\n{_NOTE}" if text else _NOTE

    def remove(self, text: str) -> str:
        if not (found := _find(text)):
            return text
        before, after = text[: found.start()], text[found.end() :]
        return before + ("\n" if before and after and not before.endswith("\n") else "") + after

    def only(self, part: Part) -> Self | None:
        return self if part is Part.RULES else None


def _find(text: str) -> re.Match[str] | None:
    found = _BLOCK.search(text)
    if not text.count(_OPENING) == text.count(_CLOSING) == bool(found):
        raise ValueError(f"it should have `{_OPENING}` and then `{_CLOSING}` once each, or neither")
    return found


def reader_of(path: Path) -> Agent:
    """Stands for whichever agents read this file."""
    return Agent(
        name="rules",
        label="rules file",
        program="",
        config_folder=lambda: path.parent,
        wiring=lambda *_: [RulesEdit(path)],
    )
