"""The tables of docs/reference/agents.md, from the adapters and the versions that the tests run."""

import json
import os
import re
from pathlib import Path
from unittest import mock

from afterword.agents import AGENTS
from afterword.agents.config.entries import Launchers, Part
from afterword.model.event import Kind

RIG = Path(__file__).parents[1] / "rig"
# The packages that the tests with real agents run.
PACKAGES = {
    "claude-code": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "copilot": "@github/copilot",
    "opencode": "opencode-ai",
    "aider": "aider-chat",
    "cline": "cline",
    "crush": "crush",
    "dcode": "deepagents-code",
    "droid": "droid",
    "grok": "@xai-official/grok",
    "hermes": "hermes-agent[mcp]",
    "kilo": "@kilocode/cli",
    "kimi": "@moonshot-ai/kimi-code",
    "openclaw": "openclaw",
    "pi": "@earendil-works/pi-coding-agent",
    "qwen": "@qwen-code/qwen-code",
    "reasonix": "reasonix",
    "vibe": "mistral-vibe",
}
REMARKS = {
    "amp": ": a session needs its makers' service",
    "auggie": ": a session needs its makers' service",
    "crush": ": MCP only, as that version has no hooks",
    "droid": ": `droid exec`, which has no prompt hook",
}
# With these, a prompt that no hook reports is read from the transcript.
RECORDED = {Kind.TOOL, Kind.REPLY}
MOMENTS = {Kind.START: "start", Kind.PROMPT: "prompt", Kind.TOOL: "tool"}


def how_tested(name):
    if name not in PACKAGES:
        return f"untested{REMARKS.get(name, '')}"
    in_ci, more = (
        json.loads((RIG / each).read_text())["dependencies"] for each in ("package.json", "more/package.json")
    )
    for file in ("more/pypi.txt", "more/conda.txt"):
        more |= dict(re.split("=+", line) for line in (RIG / file).read_text().split())
    package = PACKAGES[name]
    if name == "opencode":
        [second] = json.loads((RIG / "opencode-2/package.json").read_text())["dependencies"].values()
        return f"CI, {in_ci[package]} and {second}"
    return f"CI, {in_ci[package]}" if package in in_ci else f"{more[package]}{REMARKS.get(name, '')}"


def edits(agent):
    return agent.config_edits(agent.config_folder(), Launchers(Path("hook"), Path("mcp")))


def abilities(agent):
    moments = {agent.hooks[hook] for hook in agent.hooks if agent.adds_context(hook)}
    return [
        f"{agent.label} (`{agent.name}`)",
        "yes" if RECORDED.issubset(agent.hooks.values()) else "partly" if Kind.REPLY in agent.hooks.values() else "no",
        ", ".join(word for kind, word in MOMENTS.items() if kind in moments) or "no",
        "yes" if any(edit.only(Part.MCP) for edit in edits(agent)) else "no",
        "yes" if agent.importable else "no",
        how_tested(agent.name),
        agent.caveat,
    ]


def files(agent):
    folders = {}
    for edit in edits(agent):
        folder = str(edit.path.parent).replace("/nobody", "~").replace("Library/Application Support", ".config")
        folders.setdefault(folder, []).append(edit.path.name)
    named = (
        f"{folder}/{names[0] if len(names) == 1 else '{' + ','.join(names) + '}'}" for folder, names in folders.items()
    )
    return [f"`{agent.name}`", ", ".join(f"`{path}`" for path in named)]


def rows(columns):
    with mock.patch.dict(os.environ, {"HOME": "/nobody"}, clear=True):
        return [columns(agent) for agent in AGENTS.values()]
