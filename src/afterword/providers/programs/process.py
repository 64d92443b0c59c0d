"""Runs a program in a process group of its own, and leaves none of that group running."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

MAX_OUTPUT_BYTES = 16 * 1024 * 1024
_POLL_SECONDS = 0.05
# For a program that is told to end to finish what it is writing, which may be its sign-in.
_GRACE_SECONDS = 2


class Finished(NamedTuple):
    """What a process printed, and its exit status. That is None if it had to be ended."""

    status: int | None
    stdout: str
    stderr: str


def run_process(
    command: Sequence[str],
    stdin: str,
    *,
    folder: Path,
    environment: Mapping[str, str],
    timeout: float,
    cancel: threading.Event,
) -> Finished:
    """Run a command until it exits, its time is up or `cancel` is set. Raise OSError if it cannot be started."""
    # Files without names, since a child that kept a pipe open would keep us waiting.
    with (
        tempfile.TemporaryFile(dir=folder) as given,
        tempfile.TemporaryFile(dir=folder) as stdout,
        tempfile.TemporaryFile(dir=folder) as stderr,
    ):
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(
            command, stdin=given, stdout=stdout, stderr=stderr, cwd=folder, env=environment, start_new_session=True
        )
        deadline = time.monotonic() + timeout
        try:
            while (status := process.poll()) is None and time.monotonic() < deadline:
                if cancel.wait(_POLL_SECONDS):
                    break
        finally:
            _end_group(process)
        return Finished(status, _read(stdout), _read(stderr))


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        # The group may be empty, for which macOS can give either error.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace")
