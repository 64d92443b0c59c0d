"""Sends one request to the server and reads its reply, over the server's owner-only Unix sockets.

Every tool call of every agent waits for this module. Importing `os`, `socket` or `json` would cost more than the
exchange itself, so it uses the built-in modules beneath them.
"""

import _socket
import posix
import time

from afterword import __version__

SOCKET = "run/server.sock"
HOOK_SOCKET = "run/hook.sock"
# A flag that may follow the fields of a hook call.
CAPTURE_OFF = "capture-off"
# The status with which a server makes way for a newer install.
OUTDATED = 426
# The install time tells apart two installs of one version number. It is that of a folder in which Python caches
# nothing: uv links a file that has not changed from its cache, old time and all.
_INSTALLED_AT = int(posix.stat(__file__.rsplit("/", 2)[0] + "/web").st_mtime)
BUILD = f"{__version__}+{_INSTALLED_AT}"
_MAX_ADDRESS_BYTES = 100
_REFUSED = (
    "This process may not use Afterword's socket in {}. An agent's sandbox does that: use Afterword's MCP tools, or "
    "run the command outside the sandbox. Otherwise, check that the folder is yours."
)
_ROLE_VARIABLES = (b"AFTERWORD_ROLE", b"AFTERWORD_ROLE_MODE")
_ON_VALUES = (b"", b"on", b"1", b"true", b"yes", b"y", b"enabled")


class ServerAway(OSError):
    """Nothing listens, or the listener is leaving. The request had no effect."""


class SocketRefused(OSError):
    """The system does not let this process use the socket, as in an agent's sandbox. No new server would help."""


def connect_or_bind(sock: _socket.socket, data_dir: str, name: str, *, bind: bool = False) -> None:
    """Connect or bind to a socket in the data dir, however long its path."""
    action = sock.bind if bind else sock.connect
    path = f"{data_dir}/{name}"
    if len(path.encode(errors="replace")) <= _MAX_ADDRESS_BYTES:
        return action(path)
    import os
    import tempfile

    # An address must be short, so it goes through a link. Linux has one for each open folder.
    folder = os.open(data_dir, os.O_RDONLY)
    try:
        link = f"/proc/self/fd/{folder}"
        if os.path.isdir(link):
            return action(f"{link}/{name}")
        with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
            link = f"{scratch}/data"
            os.symlink(data_dir, link)
            return action(f"{link}/{name}")
    finally:
        os.close(folder)


def connect(data_dir: str, name: str, timeout: float) -> _socket.socket:
    """Return a connection to a socket in the data dir, or raise ServerAway or SocketRefused."""
    try:
        sock = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    except PermissionError as error:
        raise SocketRefused(_REFUSED.format(data_dir)) from error
    sock.settimeout(timeout)
    try:
        connect_or_bind(sock, data_dir, name)
    except PermissionError as error:
        sock.close()
        raise SocketRefused(_REFUSED.format(data_dir)) from error
    except OSError as error:
        sock.close()
        raise ServerAway(str(error)) from error
    return sock


def exchange(
    data_dir: str, method: str, path: str, body: bytes, headers: dict[str, str], timeout: float
) -> tuple[int, bytes]:
    """Send an HTTP request, and return its status and body. Header values must be ASCII on one line: see `to_hex`."""
    fields = {"Host": "localhost", "Afterword-Build": BUILD, "Content-Length": str(len(body)), **headers}
    head = f"{method} {path} HTTP/1.0\r\n" + "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
    reply_head, _, reply = _send_and_receive(data_dir, SOCKET, f"{head}\r\n".encode() + body, timeout).partition(
        b"\r\n\r\n"
    )
    return _parse_status(reply_head[9:12]), reply


def send_hook_call(data_dir: str, fields: list[str], payload: bytes, timeout: float) -> tuple[int, bytes]:
    """Send a hook's call: a line of fields, then the payload. The reply is three digits, then what to print.

    HTTP would cost an agent a quarter more for each tool call. In every version, the line begins with the build.
    """
    line = " ".join([BUILD, str(len(payload)), *map(to_hex, fields)])
    reply = _send_and_receive(data_dir, HOOK_SOCKET, f"{line}\n".encode() + payload, timeout)
    return _parse_status(reply[:3]), reply[3:]


def is_off(environment: dict[bytes, bytes], variable: bytes) -> bool:
    """Return whether a switch is off. A value that is not understood counts as off, so that a typo leaks nothing."""
    return environment.get(variable, b"").strip().lower() not in _ON_VALUES


def role_and_mode(environment: dict[bytes, bytes]) -> list[str]:
    """Return the agent's role, and whether that is isolated, as they were set."""
    return [environment.get(name, b"")[:100].decode(errors="replace") for name in _ROLE_VARIABLES]


def caller_headers(folder: str) -> dict[str, str]:
    """Return the headers that say who is calling, and from where."""
    from afterword.hook.codex_daemon import client_environments
    from afterword.hook.origin import agent_variable

    environments = client_environments(folder) or [posix.environ]
    role, mode = ("".join([f"%{byte:02x}" for byte in text.encode()]) for text in role_and_mode(environments[-1]))
    return {
        "Afterword-Folder": to_hex(folder),
        "Afterword-Role": role,
        "Afterword-Role-Mode": mode,
        "Afterword-Origin": "agent" if agent_variable() else "person",
        "Afterword-Capture": "off" if any(is_off(each, b"AFTERWORD_CAPTURE") for each in environments) else "on",
    }


def is_newer(build: str) -> bool:
    """Return whether a client was installed after this code."""
    stamp = build.rpartition("+")[2]
    return stamp.isascii() and stamp.isdigit() and int(stamp) > _INSTALLED_AT


def _send_and_receive(data_dir: str, name: str, request: bytes, timeout: float) -> bytes:
    """Send the request, and return all that the server writes before it closes the connection."""
    deadline = time.monotonic() + timeout
    sock = connect(data_dir, name, timeout)
    chunks = []
    try:
        try:  # noqa: SIM105
            sock.sendall(request)
        except (BrokenPipeError, ConnectionResetError):
            pass  # The server refused early, and its reply says why.
        while True:
            sock.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (chunk := sock.recv(65536)):
                break
            chunks.append(chunk)
    except ConnectionResetError:
        pass
    finally:
        sock.close()
    return b"".join(chunks)


def _parse_status(digits: bytes) -> int:
    """Return a reply's status. Raise an error if there was no reply, or the server is outdated."""
    if not digits.isdigit():
        raise ConnectionError("the server closed the connection without a reply")
    if int(digits) == OUTDATED:
        raise ServerAway("the server is making way for a newer install")
    return int(digits)


def to_hex(text: str) -> str:
    """Return any path or name in a form that can be a header's value."""
    return text.encode(errors="surrogateescape").hex()
