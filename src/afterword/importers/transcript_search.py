"""Finds the files that may be agents' transcripts."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from afterword.agents import AGENTS
from afterword.importers.file_search import find_files

_PATTERNS = ("**/*.jsonl", "**/*.json", "**/opencode*.db", "**/agent-transcripts/*.txt", "**/globalStorage/state.vscdb")


def find_transcripts(place: Path | None, name: str) -> list[Path]:
    """Return the files that may be transcripts, and the folders and links that could not be searched."""
    if place and place.is_file():
        return [place]
    searches = [(place, pattern) for pattern in _PATTERNS] if place else _usual_places(name)
    # A link in a folder that the user names may lead anywhere.
    found = {path for folder, pattern in searches for path in find_files(folder, pattern, follow_links=not place)}
    found -= {path for path in found if path.name.endswith(".meta.json")}  # Claude Code's note on a subagent.
    found -= {path for path in found if ".obsidian" in path.parts}
    return list({os.path.realpath(path): path for path in sorted(found, key=_import_order)}.values())


def named_as_transcripts(paths: Iterable[Path]) -> set[Path]:
    """Return the files that have a name which only an agent gives, or one which it gives and are in its folder."""
    names = [(folder, pattern.rpartition("/")[2]) for folder, pattern in _usual_places("")]
    return {
        path
        for path in filter(os.path.isfile, paths)
        for folder, name in names
        if fnmatchcase(path.name, name) and (not name.startswith("*") or path.is_relative_to(folder))
    }


def _usual_places(name: str) -> list[tuple[Path, str]]:
    """Return the folders in which one agent, or each, keeps transcripts, with the patterns of their paths."""
    agents = [AGENTS[each] for each in AGENTS if name in ("", each)]
    return [place for agent in agents if agent.importable for place in agent.importable.places(agent.config_folder())]


def _import_order(path: Path) -> tuple[bool, int, str]:
    """Return a key that puts a session's file before its subagents' and forks', so that it decides their project."""
    if path.name.startswith("rollout-"):  # Codex's names begin with the time, and its archive has no folders by date.
        return False, 0, path.name
    return path.name.startswith("agent-"), len(path.parts), str(path)
