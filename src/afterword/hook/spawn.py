"""The data dir's lock, and starting a server when none holds it."""

import fcntl
import os
import subprocess
import sys
import threading
import time

from afterword.hook.transport import SOCKET, ServerAway, connect

SERVER_LOCK = "run/server.lock"
ALREADY_RUNNING = 3
START_LOCK = "run/start.lock"
# A script that asks the service manager for a server. It is there only if the login service is.
SERVICE_STARTER = "bin/afterword-start"
PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
# Seconds for the service's server to take the lock. It leaves a session's start the time to start one itself.
_SERVICE_PATIENCE = 3.0
_START_LOG = "logs/start.log"
_LEAST_ROOM = 1024 * 1024


class StartFailed(OSError):
    """The server did not come up. The message is what it said."""


def try_lock(home: str, name: str) -> int | None:
    """A descriptor that holds the lock until it is closed or the process dies; None if another has it."""
    for folder in (home, f"{home}/run", f"{home}/logs"):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    descriptor = os.open(f"{home}/{name}", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(home: str) -> bool:
    descriptor = try_lock(home, SERVER_LOCK)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def is_listening(home: str) -> bool:
    try:
        connect(home, SOCKET, 1).close()
    except ServerAway:
        return False
    return True


def detach(home: str, arguments: list[str], *, stdin: int, stdout: int, stderr: int) -> "subprocess.Popen[bytes]":
    """Run a module of the full package in a process that outlives the agent."""
    # -E and -P: neither the agent's PYTHONPATH nor its repository may supply our imports.
    return subprocess.Popen(
        [sys.executable, "-E", "-P", "-m", *arguments],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd="/",
        env={**os.environ, "AFTERWORD_HOME": home},
        start_new_session=True,
    )


def ensure_server(home: str, timeout: float, *, wait_for_others: bool = True) -> None:
    """Return once a server listens. Of many callers at once, one starts it."""
    deadline = time.monotonic() + timeout
    turn: int | None = None
    server: subprocess.Popen[bytes] | None = None
    may_ask = os.path.exists(f"{home}/{SERVICE_STARTER}")
    try:
        while not is_listening(home):
            if time.monotonic() > deadline:
                raise StartFailed(f"The server did not start within {timeout:.0f} s. See {home}/logs/.")
            if turn is None:
                turn = try_lock(home, START_LOCK)
                if turn is None and not wait_for_others:
                    return
            if server is not None and server.poll() not in (None, ALREADY_RUNNING):
                with open(f"{home}/{_START_LOG}", encoding="utf-8", errors="replace") as log:
                    raise StartFailed(log.read().strip().removeprefix("afterword: ") or _why_it_said_nothing(home))
            if turn is not None and (server is None or server.returncode is not None) and not is_locked(home):
                if may_ask:
                    may_ask = False
                    _ask_the_service(home, min(deadline, time.monotonic() + _SERVICE_PATIENCE))
                else:
                    server = _start(home)
            time.sleep(0.02)
    finally:
        if turn is not None:
            os.close(turn)
        if server is not None:
            _reap(server)


def _why_it_said_nothing(home: str) -> str:
    disk = os.statvfs(home)
    if disk.f_bavail * disk.f_frsize < _LEAST_ROOM:
        return f"The server cannot start: the disk that holds {home} is full. Free some space."
    return f"The server stopped as it started. See {home}/logs/."


def _ask_the_service(home: str, deadline: float) -> None:
    """Return once its server has the lock, or it is clear that none will. If one comes late, the lock turns it away."""
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", f"{home}/{SERVICE_STARTER}", PACKAGE, home]
    asking = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True)
    while not asking.poll() and not is_locked(home) and time.monotonic() < deadline:
        time.sleep(0.02)
    _reap(asking)


def _reap(process: "subprocess.Popen[bytes]") -> None:
    """A caller that lives on, such as a program with the Python client, gets no zombie and no ResourceWarning."""
    threading.Thread(target=process.wait, daemon=True).start()


def _start(home: str) -> "subprocess.Popen[bytes]":
    with open(f"{home}/{_START_LOG}", "wb") as log:
        quiet = subprocess.DEVNULL
        return detach(home, ["afterword", "serve"], stdin=quiet, stdout=quiet, stderr=log.fileno())
