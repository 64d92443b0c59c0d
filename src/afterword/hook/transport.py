"""One exchange with the server, over its owner-only Unix sockets.

Every tool call of every agent waits for this module. Importing `os`, `socket` or `json` would cost more than the
exchange itself, so it uses the built-in modules beneath them.
"""

import _socket
import _thread
import posix
import time

from afterword import __version__

SOCKET = "run/server.sock"
HOOK_SOCKET = "run/hook.sock"
# The status with which a server makes way for a newer install.
OUTDATED = 426
# The install time tells apart two installs of one version number.
_INSTALLED_AT = int(posix.stat(__file__).st_mtime)
BUILD = f"{__version__}+{_INSTALLED_AT}"
_LONGEST_ADDRESS = 100
# Threads share the working folder. One that came in between would take the data dir for the folder to go back to.
_CHANGING_FOLDER = _thread.allocate_lock()
_ROLE_VARIABLES = (b"AFTERWORD_ROLE", b"AFTERWORD_ROLE_MODE")


class ServerAway(OSError):
    """Nothing listens, or the listener is leaving. The request had no effect."""


def attach(sock: _socket.socket, home: str, name: str, *, bind: bool = False) -> None:
    """Connect or bind to a socket in the data dir, however long its path."""
    action = sock.bind if bind else sock.connect
    path = f"{home}/{name}"
    if len(path.encode(errors="replace")) <= _LONGEST_ADDRESS:
        return action(path)
    with _CHANGING_FOLDER:
        before = posix.open(".", posix.O_RDONLY)
        try:
            posix.chdir(home)
            return action(name)
        finally:
            posix.fchdir(before)
            posix.close(before)


def connect(home: str, name: str, timeout: float) -> _socket.socket:
    sock = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    sock.settimeout(timeout)
    try:
        attach(sock, home, name)
    except OSError as error:
        sock.close()
        raise ServerAway(str(error)) from error
    return sock


def exchange(
    home: str, method: str, path: str, body: bytes, headers: dict[str, str], timeout: float
) -> tuple[int, bytes]:
    """An HTTP reply's status and body. Header values must be ASCII on one line: see `hexed`."""
    fields = {"Host": "localhost", "Afterword-Build": BUILD, "Content-Length": str(len(body)), **headers}
    head = f"{method} {path} HTTP/1.0\r\n" + "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
    reply_head, _, reply = _converse(home, SOCKET, f"{head}\r\n".encode() + body, timeout).partition(b"\r\n\r\n")
    return _status(reply_head[9:12]), reply


def deliver(home: str, fields: list[str], payload: bytes, timeout: float) -> tuple[int, bytes]:
    """A hook's call: a line of fields, then the payload. The reply is three digits, then what to print.

    HTTP would cost an agent a quarter more for each tool call. In every version, the line begins with the build.
    """
    line = " ".join([BUILD, str(len(payload)), *map(hexed, fields)])
    reply = _converse(home, HOOK_SOCKET, f"{line}\n".encode() + payload, timeout)
    return _status(reply[:3]), reply[3:]


def role_and_mode() -> list[str]:
    """Of the agent that this process runs under."""
    return [posix.environ.get(name, b"")[:100].decode(errors="replace") for name in _ROLE_VARIABLES]


def caller_headers(folder: str) -> dict[str, str]:
    role, mode = ("".join([f"%{byte:02x}" for byte in text.encode()]) for text in role_and_mode())
    return {"Afterword-Folder": hexed(folder), "Afterword-Role": role, "Afterword-Role-Mode": mode}


def is_newer(build: str) -> bool:
    """Whether a client was installed after this code."""
    stamp = build.rpartition("+")[2]
    return stamp.isascii() and stamp.isdigit() and int(stamp) > _INSTALLED_AT


def _converse(home: str, name: str, request: bytes, timeout: float) -> bytes:
    deadline = time.monotonic() + timeout
    sock = connect(home, name, timeout)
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


def _status(digits: bytes) -> int:
    if not digits.isdigit():
        raise ConnectionError("the server closed the connection without a reply")
    if int(digits) == OUTDATED:
        raise ServerAway("the server is making way for a newer install")
    return int(digits)


def hexed(text: str) -> str:
    """Any path or name as a header value."""
    return text.encode(errors="surrogateescape").hex()
