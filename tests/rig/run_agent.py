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
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mock_model import Player, serve

KEY = "dummy-key"
INSIDE = "RIG_INSIDE_NAMESPACE"


@dataclass
class Launch:
    """How to start an agent: `argv + extra arguments + tail`, with `env` added."""

    argv: list[str]
    tail: list[str]
    env: dict[str, str]


def claude(url: str, home: Path, prompt: str) -> Launch:
    return Launch(
        [
            "claude",
            "--allowedTools",
            "Bash,Read,Edit,Write,Agent,Skill,mcp__afterword",
            "--permission-mode",
            "acceptEdits",
        ],
        ["-p", prompt],
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_CONNECT_TIMEOUT_MS": "60000",
            "ENABLE_TOOL_SEARCH": "false",
        },  # Otherwise MCP tools are deferred and a script cannot call them.
    )


def codex(url: str, home: Path, prompt: str) -> Launch:
    (home / ".codex").mkdir(exist_ok=True)
    overrides = [
        'model_provider="mock"',
        "analytics.enabled=false",
        "mcp_optional_startup_grace_ms=60000",  # Otherwise it waits a second for a server's tools.
        "check_for_update_on_startup=false",
        f'model_providers.mock={{name="mock",base_url="{url}/v1",env_key="MOCK_KEY",wire_api="responses"}}',
    ]
    return Launch(
        [
            "codex",
            "exec",
            "--skip-git-repo-check",
            "--sandbox",
            "danger-full-access",
            *(part for override in overrides for part in ("-c", override)),
        ],
        [prompt],
        {"MOCK_KEY": KEY},
    )


def gemini(url: str, home: Path, prompt: str) -> Launch:
    path = home / ".gemini/settings.json"  # These have no flag, so they are merged into the user's file.
    settings = json.loads(path.read_text()) if path.exists() else {}
    settings.setdefault("security", {})["auth"] = {"selectedType": "gemini-api-key"}
    settings.setdefault("general", {}).update(enableAutoUpdate=False, enableAutoUpdateNotification=False)
    settings.setdefault("privacy", {})["usageStatisticsEnabled"] = False
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings, indent=2))
    return Launch(
        ["gemini", "--yolo", "--model", "gemini-2.5-pro"],
        ["-p", prompt],
        {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # Otherwise it starts twice, to get a larger heap.
        },
    )


def opencode(url: str, home: Path, prompt: str) -> Launch:
    # Its own catalogue of models takes seconds to load, and the mock is not in it.
    (catalogue := home / "tmp/models.json").write_text("{}")
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"mock": {"limit": {"context": 200_000, "output": 8_000}}},
    }
    config = {"provider": {"mock": provider}, "model": "mock/mock", "share": "disabled", "permission": "allow"}
    return Launch(
        ["opencode", "run"],
        [prompt],
        {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_MODELS_PATH": str(catalogue),
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        },
    )


def copilot(url: str, home: Path, prompt: str) -> Launch:
    return Launch(
        ["copilot", "--allow-all-tools", "--no-auto-update"],
        ["-p", prompt],
        {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "gpt-4.1",
            "COPILOT_OFFLINE": "true",
        },
    )


def merge(path: Path, settings: dict) -> None:
    """Settings that have no flag go into the user's file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings, indent=2))


def kilo(url: str, home: Path, prompt: str) -> Launch:
    env = {name.replace("OPENCODE", "KILO"): value for name, value in opencode(url, home, prompt).env.items()}
    del env["KILO_MODELS_PATH"]
    return Launch(["kilo", "run", "--auto"], [prompt], env)


def qwen(url: str, home: Path, prompt: str) -> Launch:
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "mock"}
    merge(home / ".qwen/settings.json", {"memory": {"enableManagedAutoMemory": False}})
    return Launch(["qwen", "--yolo", "--auth-type", "openai"], ["-p", prompt], env)


def pi(url: str, home: Path, prompt: str) -> Launch:
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "mock"}]}
    merge(home / ".pi/agent/models.json", {"providers": {"mock": provider}})
    return Launch(["pi", "--model", "mock/mock"], ["-p", prompt], {"PI_OFFLINE": "1"})


def droid(url: str, home: Path, prompt: str) -> Launch:
    model = {"model": "mock", "baseUrl": f"{url}/v1", "apiKey": KEY, "provider": "generic-chat-completion-api"}
    merge(home / ".factory/settings.json", {"customModels": [model], "cloudSessionSync": False})
    argv = ["droid", "exec", "--skip-permissions-unsafe", "--model", "custom:mock-0"]
    return Launch(argv, [prompt], {"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"})


def cline(url: str, home: Path, prompt: str) -> Launch:
    settings = {"provider": "openai-compatible", "apiKey": KEY, "model": "mock", "baseUrl": f"{url}/v1"}
    provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
    merge(home / ".cline/data/settings/providers.json", {"version": 1, "providers": {"openai-compatible": provider}})
    env = {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_SESSION_BACKEND_MODE": "local"}
    return Launch(["cline", "--provider", "openai-compatible", "--model", "mock"], [prompt], env)


def openclaw(url: str, home: Path, prompt: str) -> Launch:
    models = [{"id": "mock", "name": "mock", "contextWindow": 200_000}]
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": models}
    defaults = {"model": {"primary": "mock/mock"}, "workspace": os.getcwd(), "skipBootstrap": True}
    settings = {"models": {"providers": {"mock": provider}}, "agents": {"defaults": defaults}}
    merge(home / ".openclaw/openclaw.json", settings)
    return Launch(["openclaw", "agent", "--local", "--session-id", str(uuid.uuid4())], ["--message", prompt], {})


def hermes(url: str, home: Path, prompt: str) -> Launch:
    argv = ["hermes", "chat", "--quiet", "--yolo", "--accept-hooks", "--provider", "custom", "--model", "mock"]
    return Launch(argv, ["--query", prompt], {"CUSTOM_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY})


def crush(url: str, home: Path, prompt: str) -> Launch:
    models = [{"id": "mock", "name": "mock", "context_window": 200_000, "default_max_tokens": 8_000}]
    provider = {"type": "openai-compat", "base_url": f"{url}/v1", "api_key": KEY, "models": models}
    options = {"disable_provider_auto_update": True, "disable_metrics": True, "data_directory": str(home / "tmp")}
    merge(home / ".config/crush/crush.json", {"providers": {"mock": provider}, "options": options})
    return Launch(["crush", "run", "--quiet"], [prompt], {})


def aider(url: str, home: Path, prompt: str) -> Launch:
    quiet = ["--no-check-update", "--no-analytics", "--no-show-model-warnings", "--no-gitignore", "--map-tokens=0"]
    quiet += ["--no-show-release-notes"]
    env = {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return Launch(["aider", "--model", "openai/mock", "--yes-always", *quiet], ["--message", prompt], env)


AGENTS: dict[str, Callable[[str, Path, str], Launch]] = {
    agent.__name__: agent
    for agent in (
        claude,
        codex,
        gemini,
        opencode,
        copilot,
        kilo,
        qwen,
        pi,
        droid,
        cline,
        openclaw,
        hermes,
        crush,
        aider,
    )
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
