"""Runs git in a user's checkout, only to read."""

import os
import subprocess

_TIMEOUT_SECONDS = 3


def run_git(root: str, *arguments: str) -> list[str]:
    """Run git in `root`, and return its output split at each NUL. The list is empty if git fails."""
    done = try_git(root, *arguments)
    return [part for part in done.stdout.decode(errors="replace").split("\0") if part.strip()] if done else []


def try_git(root: str, *arguments: str, timeout: float = _TIMEOUT_SECONDS) -> subprocess.CompletedProcess[bytes] | None:
    """Run git in `root`, and return how it ended, or None if it could not start or took too long."""
    # A server started from inside a git hook inherits variables that name another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"}
    command = ["git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", *arguments]
    try:
        return subprocess.run(
            command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
