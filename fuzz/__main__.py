"""python -m fuzz parsers [TARGET...] | stretch [TARGET...] | api | replay TARGET FILE.

It needs Linux, and the extra `fuzz`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from fuzz import ROOT

_SCRATCH = "FUZZ_SCRATCH"


def options():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    parsers, stretch, api = map(commands.add_parser, ("parsers", "stretch", "api"))
    for command in (parsers, stretch):
        command.add_argument("targets", nargs="*", help="all of them, if none is named")
        command.add_argument("--seconds", type=int, default=60, help="for each target")
        command.add_argument("--keep", default="build/fuzz", help="the folder for findings, and inputs to go on from")
    api.add_argument("--seconds", type=int, default=300)
    api.add_argument("--postgres", action="store_true")
    api.add_argument("--role", choices=["owner", "admin", "member", "reader"], default="owner")
    for command in (parsers, stretch, api):
        command.add_argument("--seed", type=int, default=1)
    replay = commands.add_parser("replay")
    replay.add_argument("target")
    replay.add_argument("file")
    return parser.parse_args()


def confined():
    """Runs this command again with no network but a loopback of its own, and a scratch HOME."""
    with tempfile.TemporaryDirectory(prefix="afterword-fuzz-") as scratch:
        env = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "HOME": scratch, "PYTHONPATH": str(ROOT), _SCRATCH: scratch}
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", "fuzz", *sys.argv[1:]]
        return subprocess.run(["unshare", "-rn", *inside], env=env).returncode


def main():
    chosen = options()
    if _SCRATCH not in os.environ:
        return confined()
    started_in, scratch = Path.cwd(), Path(os.environ[_SCRATCH])
    os.chdir(scratch)
    if chosen.command == "api":
        from fuzz import api

        return api.run(scratch, chosen.seconds, chosen.seed, chosen.role, on_postgres=chosen.postgres)
    # The engine comes first, since it must see the product being imported.
    runner = import_module("fuzz.engine" if chosen.command == "parsers" else "fuzz.stretching")
    from fuzz.targets import TARGETS
    from fuzz.trial import Place

    names = [chosen.target] if chosen.command == "replay" else chosen.targets or list(TARGETS)
    if unknown := set(names) - TARGETS.keys():
        return f"There is no target {unknown.pop()}. There are: {', '.join(TARGETS)}."
    if chosen.command != "replay":
        return runner.run(names, scratch, started_in / chosen.keep, chosen.seconds, chosen.seed)
    with Place(scratch / "replay") as place:
        TARGETS[chosen.target].trial(place, (started_in / chosen.file).read_bytes())
    print("It passes.")
    return 0


sys.exit(main())
