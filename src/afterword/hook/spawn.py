"""Takes the data dir's locks, and starts a server when none is running."""

import fcntl
import os
import subprocess
import sys
import threading
import time

from afterword.hook.transport import SOCKET, ServerAway, connect

SERVER_LOCK = "run/server.lock"
# The exit status of a server that finds the lock taken.
ALREADY_RUNNING = 3
# Whoever holds this one may start a server.
START_LOCK = "run/start.lock"
# Held, shared, by each hook that waits for a server to start. The server answers those before it does anything else.
_WAITING_HOOKS_LOCK = "run/waiting-hooks.lock"
# A script that asks the service manager for a server. It is there only if the login service is.
SERVICE_STARTER = "bin/afterword-start"
PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
# Seconds for the service's server to take the lock. It leaves a session's start the time to start one itself.
_SERVICE_TIMEOUT = 3.0
_START_LOG = "logs/start.log"
_MIN_FREE_BYTES = 1024 * 1024


class StartFailed(OSError):
    """The server did not come up. The message is what it said."""


def try_lock(data_dir: str, name: str, kind: int = fcntl.LOCK_EX) -> int | None:
    """Take a lock and return its descriptor, or None if another has it.

    The lock is held until the descriptor is closed or the process dies.
    """
    for folder in (data_dir, f"{data_dir}/run", f"{data_dir}/logs"):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    descriptor = os.open(f"{data_dir}/{name}", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(data_dir: str) -> bool:
    """Return whether a server holds the data dir's lock."""
    return _is_held(data_dir, SERVER_LOCK)


def wait_as_a_hook(data_dir: str) -> None:
    """Have a server that is starting put off its other work until this process has ended."""
    try_lock(data_dir, _WAITING_HOOKS_LOCK, fcntl.LOCK_SH)


def is_a_hook_waiting(data_dir: str) -> bool:
    """Return whether a hook that had to wait for the server is still running."""
    return os.path.exists(f"{data_dir}/{_WAITING_HOOKS_LOCK}") and _is_held(data_dir, _WAITING_HOOKS_LOCK)


def _is_held(data_dir: str, name: str) -> bool:
    descriptor = try_lock(data_dir, name)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def is_listening(data_dir: str) -> bool:
    """Return whether a server accepts connections on the data dir's socket."""
    try:
        connect(data_dir, SOCKET, 1).close()
    except ServerAway:
        return False
    return True


def start_detached(
    data_dir: str, arguments: list[str], *, stdin: int, stdout: int, stderr: int
) -> "subprocess.Popen[bytes]":
    """Run a module of the full package in a process that outlives the agent."""
    # -E and -P: neither the agent's PYTHONPATH nor its repository may supply our imports.
    return subprocess.Popen(
        [sys.executable, "-E", "-P", "-m", *arguments],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd="/",
        env={**os.environ, "AFTERWORD_HOME": data_dir},
        start_new_session=True,
    )


def ensure_server(data_dir: str, timeout: float, *, wait_for_others: bool = True) -> None:
    """Return once a server listens. Of many callers at once, one starts it."""
    deadline = time.monotonic() + timeout
    start_lock: int | None = None
    server: subprocess.Popen[bytes] | None = None
    may_use_service = os.path.exists(f"{data_dir}/{SERVICE_STARTER}")
    try:
        while not is_listening(data_dir):
            if time.monotonic() > deadline:
                raise StartFailed(f"The server did not start within {timeout:.0f} s. See {data_dir}/logs/.")
            if start_lock is None:
                start_lock = try_lock(data_dir, START_LOCK)
                if start_lock is None and not wait_for_others:
                    return
            if server is not None and server.poll() not in (None, ALREADY_RUNNING):
                with open(f"{data_dir}/{_START_LOG}", encoding="utf-8", errors="replace") as log:
                    raise StartFailed(log.read().strip().removeprefix("afterword: ") or _explain_silent_exit(data_dir))
            is_starting = server is not None and server.returncode is None
            if start_lock is not None and not is_starting and not is_locked(data_dir):
                if may_use_service:
                    may_use_service = False
                    _start_through_service(data_dir, min(deadline, time.monotonic() + _SERVICE_TIMEOUT))
                else:
                    server = _start_server(data_dir)
            time.sleep(0.005)
    finally:
        if start_lock is not None:
            os.close(start_lock)
        if server is not None:
            _reap(server)


def _explain_silent_exit(data_dir: str) -> str:
    """Return the message for a server that stopped as it started, and printed nothing."""
    disk = os.statvfs(data_dir)
    if disk.f_bavail * disk.f_frsize < _MIN_FREE_BYTES:
        return f"The server cannot start: the disk that holds {data_dir} is full. Free some space."
    return f"The server stopped as it started. See {data_dir}/logs/."


def _start_through_service(data_dir: str, deadline: float) -> None:
    """Ask the login service for a server, and wait until that has the lock or it is clear that none will.

    One that comes late finds the lock taken, and exits.
    """
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", f"{data_dir}/{SERVICE_STARTER}", PACKAGE, data_dir]
    starter = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True)
    while not starter.poll() and not is_locked(data_dir) and time.monotonic() < deadline:
        time.sleep(0.02)
    _reap(starter)


def _reap(process: "subprocess.Popen[bytes]") -> None:
    """Wait for the process in a background thread.

    A caller that lives on, such as a program with the Python client, then gets no zombie and no ResourceWarning.
    """
    threading.Thread(target=process.wait, daemon=True).start()


def _start_server(data_dir: str) -> "subprocess.Popen[bytes]":
    with open(f"{data_dir}/{_START_LOG}", "wb") as log:
        quiet = subprocess.DEVNULL
        return start_detached(data_dir, ["afterword", "serve"], stdin=quiet, stdout=quiet, stderr=log.fileno())
