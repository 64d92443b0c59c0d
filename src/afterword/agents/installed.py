"""Tells whether an agent seems to be installed."""

import os
import shutil
from glob import glob
from pathlib import Path

from afterword.agents.agent import Agent, application_folder

# Antigravity keeps its files in ~/.gemini too. Only Gemini CLI makes these.
_GEMINI_FILES = ("settings.json", "projects.json", "tmp", "extensions")


def is_installed(agent: Agent) -> bool:
    """Return whether the agent's program or its files are here."""
    if not agent.has_ambiguous_program and shutil.which(agent.program):
        return True
    folder = agent.config_folder()
    if agent.name == "gemini" and _holds_antigravity(folder):
        return any(os.path.exists(folder / name) for name in _GEMINI_FILES)
    if agent.name == "antigravity":
        return _holds_antigravity(folder.parent)
    if agent.name == "devin" and (shutil.which("devin-desktop") or os.path.isdir(application_folder("Devin/User")())):
        return True
    return os.path.isdir(folder)


def _holds_antigravity(folder: Path) -> bool:
    return os.path.isdir(folder / "config") or bool(glob("antigravity*", root_dir=folder))
