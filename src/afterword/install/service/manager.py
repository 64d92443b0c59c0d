"""The interface of a service manager, and the helpers that systemd and launchd share."""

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
    """A service manager: systemd or launchd.

    The methods that change something raise Unavailable if the manager refuses.
    """

    name: str
    # The unit or the plist.
    path: Path
    # The command that shows why the service failed.
    log_command: str

    def why_unavailable(self) -> str:
        """Return why it cannot run a service for this user, or an empty string if it can."""

    def definitions(self, data_dir: DataDir) -> list[bytes]:
        """Return the contents that `path` may have, the most confined first."""

    def data_dir_marker(self, data_dir: DataDir) -> str:
        """Return text that is only in the definitions for this data dir."""

    def restart_command(self) -> list[str]:
        """Return the command that restarts the service."""

    def enable_and_start(self) -> None:
        """Load the file at `path`, and run the service now and at each login."""

    def is_enabled(self) -> bool:
        """Return whether the service starts at login."""

    def pid(self) -> int:
        """Return the service's process id, or 0 if it is not running."""

    def disable(self) -> None:
        """Stop the service, and no longer start it at login."""

    def clean_up(self) -> None:
        """Clear what the manager still has of the service, once `path` is gone."""


def server_command() -> list[str]:
    """Return the command that runs this install's server."""
    return [sys.executable, "-E", "-P", "-m", "afterword", "serve"]


def server_environment(data_dir: DataDir) -> dict[str, str]:
    """Return the service's variables: the data dir, and a PATH that has git."""
    git = os.path.dirname(os.path.abspath(shutil.which("git") or "/usr/bin/git"))
    return {"AFTERWORD_HOME": str(data_dir), "PATH": ":".join(dict.fromkeys([git, "/usr/bin", "/bin"]))}


def run(*command: str) -> str:
    """Run a command and return its output. Raise Unavailable if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"`{command[0]}` could not be run: {getattr(error, 'strerror', None) or error}.") from error
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0].rstrip(".") or f"status {done.returncode}"
        raise Unavailable(f"`{' '.join(command)}` failed: {reason}.")
    return done.stdout


def try_run(*command: str) -> str | None:
    """Run a command and return its output, or None if it fails."""
    try:
        return run(*command)
    except Unavailable:
        return None
