"""Asks Codex which of our hooks it will run. Its config alone cannot tell: trust lapses when an entry changes."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from typing import NamedTuple

from afterword import __version__
from afterword.agents.config.entries import HOOK_NAME

TIMEOUT = 15
_REQUESTS = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "afterword", "version": __version__}}},
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}},
)


class ListedHooks(NamedTuple):
    """Codex's report on Afterword's hooks, with its errors and warnings."""

    # For each of our hooks that Codex has loaded, whether it runs.
    runs: list[bool]
    complaints: list[str]


def list_hooks(program: str) -> ListedHooks | None:
    """Return Codex's report on Afterword's hooks, or None if Codex is not installed or does not answer."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        [listed] = json.loads(_request_hook_list(program))["result"]["data"]
        ours = [hook for hook in listed["hooks"] if HOOK_NAME in (hook.get("command") or "")]
        runs = [hook["enabled"] and hook["trustStatus"] not in ("untrusted", "modified") for hook in ours]
        return ListedHooks(runs, [str(each) for each in (*listed.get("errors", ()), *listed.get("warnings", ()))])
    return None


def _request_hook_list(program: str) -> bytes:
    """Start Codex's app server, and return its reply to `hooks/list`."""
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    command = [program, "app-server"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, cwd="/", start_new_session=True) as codex:
        assert codex.stdin and codex.stdout

        def kill() -> None:
            with suppress(OSError):
                os.killpg(codex.pid, signal.SIGKILL)  # From npm it is a wrapper, with a child.

        timer = threading.Timer(TIMEOUT, kill)
        timer.daemon = True
        timer.start()
        try:
            # It exits as soon as its input ends, answered or not.
            codex.stdin.write("".join(f"{json.dumps(request)}\n" for request in _REQUESTS).encode())
            codex.stdin.flush()
            return next((line for line in codex.stdout if json.loads(line).get("id") == 2), b"")
        finally:
            with suppress(OSError):
                codex.stdin.close()
            codex.wait()
            timer.cancel()
