"""Calls, starts and stops the local server for a command."""

import json
import os
import time
from typing import Any

from afterword.hook.transport import ServerAway, SocketRefused, caller_headers, exchange
from afterword.model.errors import Unavailable, error_from_reply
from afterword.support.data_dir import Home, data_dir_error, find_home

# Rebuilding a large index is the slowest thing that a command waits for.
_TIMEOUT = 1800.0
_STOP_TIMEOUT = 60.0


def call(method: str, path: str, body: dict[str, Any] | None = None, *, home: Home | None = None) -> Any:
    """Send a request without its None fields, and return the reply's JSON. It starts the server if need be."""
    home = home or find_home()
    data = json.dumps({name: value for name, value in (body or {}).items() if value is not None}).encode()
    headers = caller_headers(_working_folder())
    try:
        try:
            status, reply = exchange(str(home), method, path, data, headers, _TIMEOUT)
        except ServerAway:
            start_server(home)
            status, reply = exchange(str(home), method, path, data, headers, _TIMEOUT)
    except SocketRefused as error:
        raise Unavailable(str(error)) from error
    except OSError as error:
        raise Unavailable(f"The server did not answer: {error}.", fix=f"Try again, or see {home.log}.") from error
    value = json.loads(reply)
    if status >= 400:
        raise error_from_reply(status, value.get("code"), value["detail"])
    return value


def start_server(home: Home) -> None:
    """Start the server unless it is running, and wait until it listens."""
    from afterword.hook.spawn import StartFailed, ensure_server

    try:
        ensure_server(str(home), _TIMEOUT)
    except (StartFailed, SocketRefused) as error:
        raise Unavailable(str(error)) from error
    except OSError as error:
        raise data_dir_error(home, error) from error


def stop_server(home: Home) -> bool:
    """Stop the server and wait for it to end. Return whether one was running."""
    from afterword.hook.spawn import SERVER_LOCK, is_locked

    if not (home.root / SERVER_LOCK).exists() or not is_locked(str(home)):
        return False
    deadline = time.monotonic() + _STOP_TIMEOUT
    while is_locked(str(home)):
        if time.monotonic() > deadline:
            fix = f"End process {server_pid(home)}; nothing that it acknowledged is lost."
            raise Unavailable("The server does not stop.", fix=fix)
        try:
            exchange(str(home), "POST", "/local/stop", b"", {}, 5)
        except SocketRefused as error:
            raise Unavailable(str(error)) from error
        except OSError:  # It is still starting, or already leaving.
            time.sleep(0.02)
    return True


def server_pid(home: Home) -> str:
    from afterword.hook.spawn import SERVER_LOCK

    return (home.root / SERVER_LOCK).read_text().strip()


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""
