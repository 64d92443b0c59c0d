"""The interface of a service manager, and the helpers that systemd and launchd share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Protocol

from afterword.model.errors import Unavailable
from afterword.providers.programs import PROGRAMS
from afterword.providers.programs.program import Program
from afterword.support.data_dir import DataDir
from afterword.support.settings import load_settings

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
    """Return the service's variables: the data dir, a PATH that has git, and what the LLM's program needs."""
    variables = {"AFTERWORD_HOME": str(data_dir)}
    folders = [os.path.dirname(os.path.abspath(shutil.which("git") or "/usr/bin/git")), "/usr/bin", "/bin"]
    if program := llm_program(data_dir):
        # What npm installs starts with Node. A version manager's folder may be a link that lasts for one shell.
        found = filter(None, map(shutil.which, ("node", program.executable)))
        own = [os.path.realpath(os.path.dirname(path)) for path in found]
        # In this shell's order, so that each name finds what it finds here.
        folders = [*(each for each in map(os.path.realpath, os.get_exec_path()) if each in own), *folders]
        if os.environ.get(program.home_variable):
            variables[program.home_variable] = str(program.home())
    return variables | {"PATH": ":".join(dict.fromkeys(folders))}


def llm_program(data_dir: DataDir) -> Program | None:
    """Return the agent's program that the settings name as the LLM, if they name one."""
    return PROGRAMS.get(load_settings(data_dir).llm)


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
