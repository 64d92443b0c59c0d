"""Calls, starts and stops the local server for a command."""

import json
import os
import time
from typing import Any

from afterword.hook.transport import ServerAway, SocketRefused, caller_headers, exchange
from afterword.model.errors import Unavailable, error_from_reply
from afterword.support.data_dir import DataDir, data_dir_error, find_data_dir

# Rebuilding a large index is the slowest thing that a command waits for.
_TIMEOUT = 1800.0
_STOP_TIMEOUT = 60.0


def call(method: str, path: str, body: dict[str, Any] | None = None, *, data_dir: DataDir | None = None) -> Any:
    """Send a request without its None fields, and return the reply's JSON. It starts the server if need be."""
    data_dir = data_dir or find_data_dir()
    data = json.dumps({name: value for name, value in (body or {}).items() if value is not None}).encode()
    headers = caller_headers(_working_folder())
    try:
        try:
            status, reply = exchange(str(data_dir), method, path, data, headers, _TIMEOUT)
        except ServerAway:
            start_server(data_dir)
            status, reply = exchange(str(data_dir), method, path, data, headers, _TIMEOUT)
    except SocketRefused as error:
        raise Unavailable(str(error)) from error
    except OSError as error:
        raise Unavailable(f"The server did not answer: {error}.", fix=f"Try again, or see {data_dir.log}.") from error
    value = json.loads(reply)
    if status >= 400:
        raise error_from_reply(status, value.get("code"), value["detail"])
    return value


def start_server(data_dir: DataDir) -> None:
    """Start the server unless it is running, and wait until it listens."""
    from afterword.hook.spawn import StartFailed, ensure_server

    try:
        ensure_server(str(data_dir), _TIMEOUT)
    except (StartFailed, SocketRefused) as error:
        raise Unavailable(str(error)) from error
    except OSError as error:
        raise data_dir_error(data_dir, error) from error


def stop_server(data_dir: DataDir) -> bool:
    """Stop the server and wait for it to end. Return whether one was running."""
    from afterword.hook.spawn import SERVER_LOCK, is_locked

    if not (data_dir.root / SERVER_LOCK).exists() or not is_locked(str(data_dir)):
        return False
    deadline = time.monotonic() + _STOP_TIMEOUT
    while is_locked(str(data_dir)):
        if time.monotonic() > deadline:
            fix = f"End process {server_pid(data_dir)}; nothing that it acknowledged is lost."
            raise Unavailable("The server does not stop.", fix=fix)
        try:
            exchange(str(data_dir), "POST", "/local/stop", b"", {}, 5)
        except SocketRefused as error:
            raise Unavailable(str(error)) from error
        except OSError:  # It is still starting, or already leaving.
            time.sleep(0.02)
    return True


def server_pid(data_dir: DataDir) -> str:
    from afterword.hook.spawn import SERVER_LOCK

    return (data_dir.root / SERVER_LOCK).read_text().strip()


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""
