"""Finds the variables that a person set for a Codex session whose hooks run under Codex's background server.

That server outlives the session that started it, and hands its own environment to every later session's hooks. The
variables that count are those of the `codex` program that the person is typing into. Only Linux shows them.
"""

import os

_MAX_ANCESTORS = 8
_NOT_INTERACTIVE = (b"app-server", b"exec", b"e", b"mcp-server", b"sandbox", b"--no-daemon")


def client_environments(folder: str) -> list[dict[bytes, bytes]]:
    """Return the environment of each interactive Codex that may be this session's.

    The list is empty if this process does not run under the background server, or if no such program is found.
    """
    if not _runs_under_daemon():
        return []
    in_folder: list[dict[bytes, bytes]] = []
    elsewhere: list[dict[bytes, bytes]] = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if not _read_proc_file(pid, "comm").startswith(b"codex"):
            continue
        arguments = _read_proc_file(pid, "cmdline").split(b"\0")
        variables = _read_proc_file(pid, "environ").split(b"\0")
        if not any(variables) or any(word in _NOT_INTERACTIVE for word in arguments[1:]):
            continue
        environment = {name: value for name, _, value in (each.partition(b"=") for each in variables)}
        # With --cd, or for a resumed session, its folder is not the session's.
        is_there = os.path.realpath(f"/proc/{pid}/cwd") == folder
        may_have_moved = any(word.startswith((b"-C", b"--cd")) for word in arguments[1:])
        if is_there or may_have_moved:
            in_folder.append(environment)
        else:
            elsewhere.append(environment)
    return in_folder or elsewhere


def _runs_under_daemon() -> bool:
    """Return whether the nearest Codex among this process's ancestors is the background server."""
    pid = str(os.getppid())
    for _ in range(_MAX_ANCESTORS):
        if _read_proc_file(pid, "comm").startswith(b"codex"):
            return b"--managed-daemon" in _read_proc_file(pid, "cmdline").split(b"\0")
        fields = _read_proc_file(pid, "stat").rpartition(b")")[2].split()
        if len(fields) < 2:
            break
        pid = fields[1].decode()
    return False


def _read_proc_file(pid: str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""
