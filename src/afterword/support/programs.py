"""Asks another program for its output."""

import os
import subprocess

_TIMEOUT_SECONDS = 15


def output_of(command: list[str], **variables: str) -> str:
    """Run a program in /, away from any project, and return its output: none if it is missing or does not answer."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            env=os.environ | variables,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
