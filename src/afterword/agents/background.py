"""Builds events for commands that outlive their tool call, and reads output that an agent leaves in a file."""

import os
from contextlib import suppress

from msgspec.structs import replace

from afterword.model.event import Outcome, RawEvent
from afterword.text import shell

MAX_SAVED_OUTPUT_BYTES = 1024 * 1024


def as_still_running(command: RawEvent) -> RawEvent:
    """Return the command's event with no outcome and no exit code."""
    return replace(command, outcome=Outcome.UNKNOWN, exit_code=None)


def completion_event(started: RawEvent, report: RawEvent, exit_code: int | None, output: str | None) -> RawEvent:
    """Return the event for the end of a command that was left running. `output` is None if it was not seen."""
    outcome = Outcome.UNKNOWN
    if exit_code is not None:
        outcome = Outcome.OK if exit_code == 0 else Outcome.FAILED
    return replace(
        started,
        key=f"{started.key}/end" if started.key else report.key,
        time=report.time,
        text=output or "",
        outcome=outcome,
        exit_code=exit_code,
        is_cut=output is None,
        is_completion=True,
    )


def read_saved_output(command: str, path: str, folder_name: str) -> str | None:
    """Return the whole output of a test or a linter from the agent's file. None if it is gone or too large.

    A transcript can name any path, so only a plain file in a folder of that name is read.
    """
    if not any(call.is_check for call in shell.calls(command)):
        return None
    with suppress(OSError, ValueError):
        real = os.path.realpath(path)
        is_in_place = os.path.basename(os.path.dirname(real)) == folder_name
        if is_in_place and os.path.isfile(real) and os.path.getsize(real) <= MAX_SAVED_OUTPUT_BYTES:
            with open(real, encoding="utf-8", errors="replace") as file:
                return file.read(MAX_SAVED_OUTPUT_BYTES)
    return None
