"""The hook: forward the agent's bytes, print the server's reply, and exit 0 in time whatever happens."""

import _signal  # type: ignore[import-not-found]
import posix
import sys
import time

from afterword.hook.transport import CAPTURE_OFF, ServerAway, is_off, role_and_mode, send_hook_call

MAX_PAYLOAD_BYTES = 32 * 1024 * 1024
# Seconds until the hook exits regardless. Only a session's start waits for a cold server.
START_DEADLINE = 8.0
DEADLINE = 2.0
# The part of the deadline that is kept for spooling.
_SPOOL_SECONDS = 1.0
# A longer path would not fit the line of fields.
_MAX_FOLDER_BYTES = 1500
_MAX_INHERITED_DESCRIPTORS = 1024
_TURN_START_HOOKS = ("SessionStart", "UserPromptSubmit")
_SESSION_VARIABLES = (b"AFTERWORD_CAPTURE", b"AFTERWORD_BRIEF", b"AFTERWORD_ROLE")


def main() -> None:
    """Run one hook call. The arguments are the data dir, the agent, the hook's name and an optional default reply."""
    reply = b""
    try:
        data_dir, agent, event = sys.argv[1:4]
        reply = _forward_payload(data_dir, agent, event)
    finally:
        _print_and_exit(reply)


def _print_and_exit(reply: bytes) -> None:
    """Print the reply and exit 0. An agent that needs a reply from every hook has a default as the last argument."""
    try:
        _signal.signal(_signal.SIGALRM, lambda *_: posix._exit(0))
        sys.stdout.buffer.write(reply or "".join(sys.argv[4:5]).encode())
        sys.stdout.buffer.flush()
    finally:
        posix._exit(0)


def _forward_payload(data_dir: str, agent: str, event: str) -> bytes:
    """Send standard input to the server and return its reply. If the server does not take it, spool it."""
    is_start = event.lower().endswith("start")
    allowed = START_DEADLINE if is_start else DEADLINE
    _signal.signal(_signal.SIGALRM, lambda *_: _print_and_exit(b""))
    _signal.setitimer(_signal.ITIMER_REAL, allowed)
    answer_by = time.monotonic() + allowed - _SPOOL_SECONDS

    payload = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    while sys.stdin.buffer.read(65536):  # A closed pipe would be an error in the agent.
        pass
    if not payload or len(payload) > MAX_PAYLOAD_BYTES:
        return b""
    environments = _environments(agent, event)
    # With capture off the call is still made, so that the session is noted as one that no import may take.
    flags = [CAPTURE_OFF] if any(is_off(each, b"AFTERWORD_CAPTURE") for each in environments) else []
    brief = "off" if any(is_off(each, b"AFTERWORD_BRIEF") for each in environments) else "on"
    # The id and time are minted here, so that a spooled copy is the same event as one the server did get.
    call = [
        agent,
        event,
        posix.urandom(8).hex(),
        repr(time.time()),
        _working_folder(),
        *role_and_mode(environments[-1]),
        *flags,
    ]

    def send() -> tuple[int, bytes]:
        return send_hook_call(data_dir, [*call, brief], payload, max(answer_by - time.monotonic(), 0.1))

    try:
        try:
            status, reply = send()
        except ServerAway:
            if not is_start:
                raise
            from afterword.hook.spawn import ensure_server, wait_as_a_hook

            wait_as_a_hook(data_dir)
            ensure_server(data_dir, answer_by - time.monotonic())
            status, reply = send()
    except OSError:
        status, reply = 503, b""
    if status == 200:
        return reply
    _spool_in_a_child(data_dir, call, payload)
    return b""


def _working_folder() -> str:
    """Return Devin's project or the working folder, for payloads that name none. Empty if it is gone or too long."""
    try:
        folder = posix.environ.get(b"DEVIN_PROJECT_DIR") or posix.getcwdb()
    except OSError:
        return ""
    is_usable = len(folder) <= _MAX_FOLDER_BYTES
    return folder.decode(sys.getfilesystemencoding(), "surrogateescape") if is_usable else ""


def _environments(agent: str, event: str) -> list[dict[bytes, bytes]]:
    """Return the environments that may be the one in which the person started this session. Mostly it is our own."""
    # Looking costs time. A turn's other events go by its prompt, unless there are variables that may be stale.
    if agent == "codex" and (event in _TURN_START_HOOKS or any(name in posix.environ for name in _SESSION_VARIABLES)):
        from afterword.hook.codex_daemon import client_environments

        return client_environments(_working_folder()) or [posix.environ]
    return [posix.environ]


def _spool_in_a_child(data_dir: str, arguments: list[str], payload: bytes) -> None:
    """Spool the payload in a forked process, and wait for that.

    On a busy machine, starting the spooler can outlast the hook's deadline. The child has none, so the event is kept.
    """
    try:
        child = posix.fork()
    except OSError:
        return _spool(data_dir, arguments, payload)
    if child:
        posix.waitpid(child, 0)
        return None
    try:
        # The agent must neither wait for the child's copies of its pipes, nor end it along with the hook.
        posix.setsid()
        nowhere = posix.open("/dev/null", posix.O_RDWR)
        for stream in (0, 1, 2):
            posix.dup2(nowhere, stream)
        posix.closerange(3, _MAX_INHERITED_DESCRIPTORS)
        _spool(data_dir, arguments, payload)
    finally:
        posix._exit(0)


def _spool(data_dir: str, arguments: list[str], payload: bytes) -> None:
    """Hand the payload to the full package, which redacts it. It goes by pipe: raw text never touches the disk."""
    from subprocess import DEVNULL, PIPE

    from afterword.hook.spawn import start_detached

    spooler = start_detached(
        data_dir, ["afterword.capture.spooler", *arguments], stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    assert spooler.stdin and spooler.stdout
    spooler.stdin.write(payload)
    spooler.stdin.close()
    spooler.stdout.read(1)  # It closes this once the event is on disk.
