"""Keeps the private folders in which `run` hands a history and an episode to an agent. The server reads no history."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword.support.data_dir import DataDir
from afterword.text.strings import digest

VARIABLE = "AFTERWORD_HISTORY"
_NAME = "afterword-history"
_EPISODE = "episode"


class Launch(NamedTuple):
    """What `run` or `continue` has left for a session."""

    history_file: Path | None = None
    episode: str = ""


def is_named_in(text: str) -> bool:
    """Return whether a command or a path refers to a history file."""
    return _NAME in text or VARIABLE in text


def create(data_dir: DataDir, agent: str, worktree: str, episode: str) -> Path:
    """Make the folder for the agent that this process is about to become, and return it. `episode` may be empty."""
    folder = data_dir.root / "run" / f"{_prefix(agent, worktree)}-{secrets.token_hex(4)}-{os.getpid()}"
    folder.mkdir(mode=0o700)
    (folder / _EPISODE).write_text(episode, encoding="utf-8")
    return folder


def write_history(folder: Path, text: str) -> Path:
    """Write the history file into a launch's folder, and return its path."""
    path = folder / f"{_NAME}.md"
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8")
    return path


def remove_abandoned(data_dir: DataDir) -> None:
    """Delete the folders of processes that are gone, as after a power cut."""
    for folder in data_dir.root.glob(f"run/{_NAME}-*"):
        if not _is_in_use(folder):
            shutil.rmtree(folder, ignore_errors=True)


def claim_for_session(data_dir: DataDir, agent: str, worktree: str, session: str) -> Launch:
    """Return what was left for the session, if anything. The first session of its agent in its worktree takes it."""
    folders = list(filter(_is_in_use, data_dir.root.glob(f"run/{_prefix(agent, worktree)}-*")))
    own = [folder for folder in folders if (folder / "reader" / digest(session)).exists()]
    for folder in own or folders:
        with suppress(OSError):
            if not own:
                (folder / "reader").mkdir()
                (folder / "reader" / digest(session)).touch()
            history = folder / f"{_NAME}.md"
            return Launch(history if history.exists() else None, (folder / _EPISODE).read_text(encoding="utf-8"))
    return Launch()


def _prefix(agent: str, worktree: str) -> str:
    return f"{_NAME}-{digest(agent, worktree, length=8)}"


def _is_in_use(folder: Path) -> bool:
    try:
        os.kill(int(folder.name.rpartition("-")[2]), 0)
    except (OSError, ValueError, OverflowError):
        return False
    return True
