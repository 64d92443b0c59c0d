"""What systemd and launchd have in common."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Protocol

from afterword.model.errors import Unavailable
from afterword.support.data_dir import DataDir

_TIMEOUT = 30


class Manager(Protocol):
    """The methods that change something raise Unavailable if the manager refuses."""

    name: str
    # The unit or the plist.
    path: Path
    # The command that shows why the service failed.
    log_command: str

    def absence(self) -> str:
        """Why it cannot run a service for this user; empty if it can."""

    def definitions(self, data_dir: DataDir) -> list[bytes]:
        """What `path` may hold, the most confined first."""

    def mark(self, data_dir: DataDir) -> str:
        """Text that is in the definitions for this data dir alone."""

    def restart_command(self) -> list[str]: ...

    def enable_and_start(self) -> None: ...

    def is_enabled(self) -> bool: ...

    def pid(self) -> int:
        """0 if it is not running."""

    def disable(self) -> None: ...

    def forget(self) -> None:
        """Called once `path` is gone."""


def server_command() -> list[str]:
    return [sys.executable, "-E", "-P", "-m", "afterword", "serve"]


def server_environment(data_dir: DataDir) -> dict[str, str]:
    git = os.path.dirname(os.path.abspath(shutil.which("git") or "/usr/bin/git"))
    return {"AFTERWORD_HOME": str(data_dir), "PATH": ":".join(dict.fromkeys([git, "/usr/bin", "/bin"]))}


def run(*command: str) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"`{command[0]}` could not be run: {getattr(error, 'strerror', None) or error}.") from error
    if done.returncode:
        said = done.stderr.strip().partition("\n")[0].rstrip(".") or f"status {done.returncode}"
        raise Unavailable(f"`{' '.join(command)}` failed: {said}.")
    return done.stdout


def ask(*command: str) -> str | None:
    """None if it fails."""
    try:
        return run(*command)
    except Unavailable:
        return None
