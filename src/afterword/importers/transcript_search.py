"""Finds the files that may be agents' transcripts."""

import os
from pathlib import Path

from afterword.agents import AGENTS
from afterword.importers.file_search import find_files

_PATTERNS = ("**/*.jsonl", "**/*.json", "**/opencode*.db", "**/agent-transcripts/*.txt", "**/globalStorage/state.vscdb")


def find_transcripts(place: Path | None, name: str) -> list[Path]:
    """Return the files that may be transcripts, and the folders and links that could not be searched."""
    if place and place.is_file():
        return [place]
    if place:
        searches = [(place, pattern) for pattern in _PATTERNS]
    else:
        agents = [AGENTS[each] for each in AGENTS if name in ("", each)]
        searches = [
            search for agent in agents if agent.importable for search in agent.importable.places(agent.config_folder())
        ]
    # A link in a folder that the user names may lead anywhere.
    found = {path for folder, pattern in searches for path in find_files(folder, pattern, follow_links=not place)}
    found -= {path for path in found if path.name.endswith(".meta.json")}  # Claude Code's note on a subagent.
    found -= {path for path in found if ".obsidian" in path.parts}
    return list({os.path.realpath(path): path for path in sorted(found, key=_import_order)}.values())


def _import_order(path: Path) -> tuple[bool, int, str]:
    """Return a key that puts a session's file before its subagents' and forks', so that it decides their project."""
    if path.name.startswith("rollout-"):  # Codex's names begin with the time, and its archive has no folders by date.
        return False, 0, path.name
    return path.name.startswith("agent-"), len(path.parts), str(path)
