#!/usr/bin/env python3
"""Run interactive Codex sessions one after another, in a pty, against the scripted model.

They share Codex's background server, as a person's sessions do. All of it runs in its own network and process
namespaces, so that server ends with this script. Standard input has the sessions as JSON, each
`{"prompt", "env", "before"}`, where `before` is a shell command. Standard output gets what each showed on its screen.
"""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
import time
from pathlib import Path

from mock_model import Player, serve
from run_agent import INSIDE, KEY, isolate

# What the scripted model says once it has no steps left.
REPLY = "Done."
TIMEOUT = 90
ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def configure(home: Path, cwd: Path, url: str) -> None:
    """Flags would keep Codex from using its background server, so everything goes into its config."""
    path = home / ".codex/config.toml"
    path.write_text(
        f'model_provider = "mock"\ncheck_for_update_on_startup = false\n{path.read_text()}\n'
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n'
        f'[projects.{json.dumps(str(cwd))}]\ntrust_level = "trusted"\n'
    )


def trust_hooks(home: Path, env: dict[str, str]) -> None:
    """Write what `/hooks` writes."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "rig", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}},
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(["codex", "app-server"], stdin=pipe, stdout=pipe, env=env, text=True) as codex:
        print(*map(json.dumps, requests), sep="\n", file=codex.stdin, flush=True)
        reply = next(message for message in map(json.loads, codex.stdout) if message.get("id") == 2)
    with (home / ".codex/config.toml").open("a") as config:
        for hook in reply["result"]["data"][0]["hooks"]:
            print(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"', file=config)


def play(prompt: str, env: dict[str, str]) -> str:
    """Return the text that the session showed."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (50, 200))
    codex = subprocess.Popen(["codex", prompt], env=env, preexec_fn=lambda: os.login_tty(theirs))
    screen, deadline = "", time.monotonic() + TIMEOUT
    while codex.poll() is None:
        if time.monotonic() > deadline:
            sys.exit(f"Codex did not finish:\n{ESCAPE.sub(' ', screen)[-3000:]}")
        if select.select([ours], [], [], 0.5)[0]:
            shown = os.read(ours, 65536).decode(errors="replace")
            screen += shown
            if "\x1b[6n" in shown:  # It asks where the cursor is.
                os.write(ours, b"\x1b[1;1R")
        elif REPLY in screen:
            os.write(ours, b"\x04")
    return " ".join(ESCAPE.sub(" ", screen).split())


def main() -> None:
    if INSIDE not in os.environ:
        flags = ["-n" if os.geteuid() == 0 else "-rn", "--pid", "--fork", "--mount-proc", "--kill-child"]
        os.execvpe("unshare", ["unshare", *flags, sys.executable, *sys.argv], {**os.environ, INSIDE: "1"})
    isolate()
    prefix, home, cwd = (Path(argument).resolve() for argument in sys.argv[1:])
    sessions = json.load(sys.stdin)
    player = Player({"steps": []}, cwd, home / "requests.jsonl")
    configure(home, cwd, f"http://127.0.0.1:{serve(player).server_port}")
    path = [prefix / "node_modules/.bin", Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
    env = {"HOME": str(home), "PATH": os.pathsep.join(map(str, path)), "TERM": "xterm", "MOCK_KEY": KEY}
    os.chdir(cwd)
    trust_hooks(home, env)
    screens = []
    for session in sessions:
        subprocess.run(session.get("before", "true"), shell=True, env=env, check=True, stdout=sys.stderr)
        screens.append(play(session["prompt"], env | session.get("env", {})))
    json.dump(screens, sys.stdout)


if __name__ == "__main__":
    main()
