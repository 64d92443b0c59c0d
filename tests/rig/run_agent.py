#!/usr/bin/env python3
"""Run one real coding agent, non-interactively, against the scripted mock model.

The agent gets an empty environment, the given HOME, a dummy key and, by default,
a network namespace holding only loopback. Hooks and MCP servers are whatever the
caller has put in HOME. Arguments after `--` go to the agent unchanged.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import main_programs
import more_programs
import opencode_programs
from mock_model import Player, serve

INSIDE = "RIG_INSIDE_NAMESPACE"
AGENTS = {
    each.__name__: each for module in (main_programs, opencode_programs, more_programs) for each in module.PROGRAMS
}


def parse(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    split = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument("prompt")
    parser.add_argument("--home", type=Path, required=True, help="scratch HOME; created if missing")
    parser.add_argument("--cwd", type=Path, required=True, help="the project the agent works in")
    parser.add_argument("--script", type=Path, required=True, help="steps for the mock model (JSON)")
    parser.add_argument("--log", type=Path, required=True, help="model requests are appended here (JSONL)")
    parser.add_argument(
        "--prefix",
        type=Path,
        default=os.environ.get("RIG_AGENTS_PREFIX"),
        help="the agents' npm install prefix (default: $RIG_AGENTS_PREFIX)",
    )
    parser.add_argument("--path", type=Path, action="append", default=[], help="directory to put first on PATH")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--timeout", type=float, default=120, help="seconds before the agent is killed (exit 124)")
    parser.add_argument(
        "--signal",
        choices=["INT", "TERM", "HUP", "KILL"],
        help='sent to the agent\'s process group when a step has "interrupt": true',
    )
    parser.add_argument("--no-isolate", action="store_true", help="stay in the caller's network namespace")
    args = parser.parse_args(argv[:split])
    if args.prefix is None:
        parser.error("give --prefix or set RIG_AGENTS_PREFIX")
    if not (args.prefix / "node_modules/.bin" / args.agent).exists():
        parser.error(f"{args.agent} is not installed under {args.prefix}")
    if not args.cwd.is_dir():
        parser.error(f"--cwd {args.cwd} is not a directory")
    return args, argv[split + 1 :]


def isolate() -> None:
    """Re-execute in a new network namespace; once there, bring loopback up."""
    if INSIDE not in os.environ:
        flags = "-n" if os.geteuid() == 0 else "-rn"
        os.execvpe("unshare", ["unshare", flags, sys.executable, *sys.argv], {**os.environ, INSIDE: "1"})
    set_interface_flags, up_loopback_running = 0x8914, 0x49
    with socket.socket() as sock:
        fcntl.ioctl(sock, set_interface_flags, struct.pack("16sH22x", b"lo", up_loopback_running))


def base_environment(prefix: Path, home: Path, cwd: Path, first_on_path: Sequence[Path] = ()) -> dict[str, str]:
    """The variables that every agent gets."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    node_bin = Path(shutil.which("node") or "/usr/bin/node").parent
    path = [*first_on_path, prefix / "node_modules/.bin", node_bin, "/usr/bin", "/bin"]
    return {
        "HOME": str(home),
        "PWD": str(cwd),
        "PATH": os.pathsep.join(map(str, path)),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "NO_COLOR": "1",
        "DO_NOT_TRACK": "1",
        "TMPDIR": str(home / "tmp"),
        # Copilot unpacks 235 MB of itself on its first run. This way it does so once, not once for each HOME.
        "COPILOT_PKG_CACHE_HOME": str(prefix / "node_modules/.cache/copilot"),
    }


def main() -> int:
    args, extra = parse(sys.argv[1:])
    if not args.no_isolate:
        isolate()
    home, cwd = args.home.resolve(), args.cwd.resolve()
    player = Player(json.loads(args.script.read_text()), cwd, args.log.resolve())
    agents_bin = args.prefix.resolve() / "node_modules/.bin"
    base = base_environment(args.prefix.resolve(), home, cwd, [path.resolve() for path in args.path])
    os.chdir(cwd)
    launch = AGENTS[args.agent](f"http://127.0.0.1:{serve(player).server_port}", home, args.prompt)

    env = {**base, **launch.env, **dict(pair.split("=", 1) for pair in args.env)}
    agent = subprocess.Popen(
        [agents_bin / launch.argv[0], *launch.argv[1:], *extra, *launch.tail],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )

    def send(number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(agent.pid, number)

    if args.signal:
        player.on_interrupt = lambda: send(signal.Signals[f"SIG{args.signal}"])
    try:
        status = agent.wait(args.timeout)
    except (subprocess.TimeoutExpired, KeyboardInterrupt):
        send(signal.SIGKILL)
        agent.wait()
        return 124
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
