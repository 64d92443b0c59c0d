"""One HTTP exchange with the server, over its owner-only Unix socket.

Every tool call of every agent waits for this module. Importing `os`, `socket` or `json` would cost more than the
exchange itself, so it uses the built-in modules beneath them.
"""

import _socket
import posix
import time

from afterword import __version__

SOCKET = "run/server.sock"
# The status with which a server makes way for a newer install.
OUTDATED = 426
# The install time tells apart two installs of one version number.
BUILD = f"{__version__}+{int(posix.stat(__file__).st_mtime)}"
_LONGEST_ADDRESS = 100


class ServerAway(OSError):
    """Nothing listens, or the listener is leaving. The request had no effect."""


def attach(sock: _socket.socket, home: str, *, bind: bool = False) -> None:
    """Connect or bind to the data dir's socket, however long its path."""
    action = sock.bind if bind else sock.connect
    path = f"{home}/{SOCKET}"
    if len(path.encode(errors="replace")) <= _LONGEST_ADDRESS:
        return action(path)
    before = posix.open(".", posix.O_RDONLY)
    try:
        posix.chdir(home)
        return action(SOCKET)
    finally:
        posix.fchdir(before)
        posix.close(before)


def connect(home: str, timeout: float) -> _socket.socket:
    sock = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    sock.settimeout(timeout)
    try:
        attach(sock, home)
    except OSError as error:
        sock.close()
        raise ServerAway(str(error)) from error
    return sock


def exchange(
    home: str, method: str, path: str, body: bytes, headers: dict[str, str], timeout: float
) -> tuple[int, bytes]:
    """The reply's status and body. Header values must be ASCII on one line: see `hexed`."""
    deadline = time.monotonic() + timeout
    fields = {"Host": "localhost", "Afterword-Build": BUILD, "Content-Length": str(len(body)), **headers}
    head = f"{method} {path} HTTP/1.0\r\n" + "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
    sock = connect(home, timeout)
    chunks = []
    try:
        try:  # noqa: SIM105
            sock.sendall(head.encode() + b"\r\n" + body)
        except (BrokenPipeError, ConnectionResetError):
            pass  # The server refused early, and its reply says why.
        while True:
            sock.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                chunk = sock.recv(65536)
            except ConnectionResetError:
                break
            if not chunk:
                break
            chunks.append(chunk)
    finally:
        sock.close()
    reply_head, complete, reply = b"".join(chunks).partition(b"\r\n\r\n")
    if not complete or not reply_head[9:12].isdigit():
        raise ConnectionError("the server closed the connection without a reply")
    status = int(reply_head[9:12])
    if status == OUTDATED:
        raise ServerAway("the server is making way for a newer install")
    return status, reply


def hexed(text: str) -> str:
    """Any path or name as a header value."""
    return text.encode(errors="surrogateescape").hex()
