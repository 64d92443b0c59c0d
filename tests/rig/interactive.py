#!/usr/bin/env python3
"""Run a shell on this terminal, in which one of the main agents starts interactively against the scripted model.

Codex's sessions share its background server, as a person's do. All of it runs in its own network and process
namespaces, so that everything ends with this script.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from launch import KEY, merge
from main_programs import claude, copilot, gemini
from mock_model import Player, serve
from run_agent import INSIDE, base_environment, isolate


def configure_claude(url: str, home: Path, env: dict[str, str]) -> None:
    """Answer the questions of a first start."""
    env |= claude(url, home, "").env
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY]},
        "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
    }
    merge(home / ".claude.json", answers)


def configure_codex(url: str, home: Path, env: dict[str, str]) -> None:
    """Flags would keep Codex from using its background server, so everything goes into its config."""
    env["MOCK_KEY"] = KEY
    path = home / ".codex/config.toml"
    path.write_text(
        f'model_provider = "mock"\ncheck_for_update_on_startup = false\n{path.read_text()}\n'
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n'
        f'[projects.{json.dumps(os.getcwd())}]\ntrust_level = "trusted"\n'
    )
    trust_codex_hooks(path, env)


def trust_codex_hooks(config_path: Path, env: dict[str, str]) -> None:
    """Write what `/hooks` writes."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "rig", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}},
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(["codex", "app-server"], stdin=pipe, stdout=pipe, env=env, text=True) as codex:
        print(*map(json.dumps, requests), sep="\n", file=codex.stdin, flush=True)
        reply = next(message for message in map(json.loads, codex.stdout) if message.get("id") == 2)
    with config_path.open("a") as config:
        for hook in reply["result"]["data"][0]["hooks"]:
            print(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"', file=config)


def configure_gemini(url: str, home: Path, env: dict[str, str]) -> None:
    """Name a model, or Gemini CLI would ask one which to use for each prompt."""
    env |= gemini(url, home, "").env | {"GEMINI_MODEL": "gemini-2.5-pro"}


def configure_copilot(url: str, home: Path, env: dict[str, str]) -> None:
    """Answer the questions of a first start."""
    env |= copilot(url, home, "").env | {"COPILOT_AUTO_UPDATE": "false"}
    merge(home / ".copilot/config.json", {"trustedFolders": [os.getcwd()]})


CONFIGURE = {
    "claude": configure_claude,
    "codex": configure_codex,
    "gemini": configure_gemini,
    "copilot": configure_copilot,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", choices=CONFIGURE)
    for name in ("--prefix", "--home", "--cwd", "--script", "--log"):
        parser.add_argument(name, type=lambda path: Path(path).resolve(), required=True, help="as for run_agent.py")
    args = parser.parse_args()
    if INSIDE not in os.environ:
        flags = ["-n" if os.geteuid() == 0 else "-rn", "--pid", "--fork", "--mount-proc", "--kill-child"]
        os.execvpe("unshare", ["unshare", *flags, sys.executable, *sys.argv], {**os.environ, INSIDE: "1"})
    isolate()
    os.chdir(args.cwd)
    player = Player(json.loads(args.script.read_text()), args.cwd, args.log)
    env = base_environment(args.prefix, args.home, args.cwd) | {"TERM": "xterm", "PS1": "shell$ "}
    CONFIGURE[args.agent](f"http://127.0.0.1:{serve(player).server_port}", args.home, env)
    return subprocess.run(["setsid", "--ctty", "--wait", "bash", "--norc"], env=env).returncode


if __name__ == "__main__":
    sys.exit(main())
