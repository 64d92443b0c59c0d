"""The plugins and their skills, as files and inside the real agents."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from afterword.server.mcp.catalog import TOOLS

from tests.helpers.inside import section
from tests.helpers.real_agents import DONE, PREFIX, play

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "plugins/afterword"
BIN = Path(sys.executable).parent
INSTALL = {
    "claude": [["plugin", "marketplace", "add", ROOT], ["plugin", "install", "afterword@afterword"]],
    "codex": [["plugin", "marketplace", "add", ROOT], ["plugin", "add", "afterword@afterword"]],
    "copilot": [["plugin", "marketplace", "add", ROOT], ["plugin", "install", "afterword@afterword"]],
    "gemini": [["extensions", "install", ROOT / "plugins/gemini", "--consent"]],
}


def test_the_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/make-plugins"))["files"]().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, "run scripts/make-plugins"


@pytest.mark.parametrize("path", sorted(PLUGIN.glob("skills/*/SKILL.md")), ids=lambda path: path.parent.name)
def test_a_skill_is_well_formed_and_names_only_tools_that_exist(path):
    _, front, body = path.read_text(encoding="utf-8").split("---\n", 2)
    fields = yaml.safe_load(front)

    assert fields["name"] == path.parent.name
    assert "Use when" in fields["description"] and len(fields["description"]) <= 1024
    assert set(re.findall(r"(?:[Cc]all|Afterword's)(?: the)? `(\w+)`", body)) <= set(TOOLS)
    # Afterword's commands fail in Codex's sandbox, so a skill names one only as the user's to run.
    for paragraph in body.split("\n\n"):
        assert "`afterword " not in paragraph or re.search("terminal of their own|tell the user that", paragraph)


def test_the_closing_message_that_the_handoff_skill_teaches_is_understood(inside):
    example = re.search(r"```text\n(.*?)```", (PLUGIN / "skills/handoff/SKILL.md").read_text(), re.DOTALL)[1]
    inside.session("one").leave_a_task().reply(example)

    brief = inside.brief()

    assert "Quoting with str.replace didn't work" in section(brief, "What did not work")
    assert "csv.writer" in section(brief, "Next step")
    assert "written as NULL?" in section(brief, "Open questions")


def hook(machine, agent, event, **env):
    payload = json.dumps({"session_id": "one", "cwd": str(machine.repo), "prompt": "Hello", "padding": "x" * 200_000})
    command = ["sh", PLUGIN / "scripts/hook", agent, event]
    done = subprocess.run(command, input=payload, env=machine.env | env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_without_the_package_the_hook_says_so_at_the_start_and_breaks_nothing(machine):
    shutil.rmtree(machine.home.root)

    assert "Install it" in json.loads(hook(machine, "claude-code", "SessionStart"))["systemMessage"]
    assert hook(machine, "claude-code", "UserPromptSubmit") == hook(machine, "clippy", "SessionStart") == ""


@pytest.mark.parametrize("env", [{}, {"XDG_DATA_HOME": "relative"}, {"AFTERWORD_HOME": "~/my data"}])
def test_the_hook_finds_the_data_dir_that_the_command_does(machine, env):
    del machine.env["AFTERWORD_HOME"]
    assert machine.run("mcp", env=env).returncode == 0
    [launcher] = machine.user_home.rglob("afterword-hook")
    launcher.write_text('#!/bin/sh\ncat >/dev/null; echo "$@"\n')

    assert hook(machine, "codex", "Stop", **env) == "codex Stop\n"


def test_the_hook_stands_back_where_setup_has_wired_the_agent(machine):
    names = ("claude-code", "codex", "copilot", "gemini")
    machine.json("setup", "--yes", *(f"--agent={name}" for name in names))
    machine.home.hook_launcher.write_text("#!/bin/sh\ncat >/dev/null; echo ran\n")

    assert [hook(machine, name, "Stop") for name in names] == [""] * 4
    machine.json("uninstall", "--yes", "--agent=codex")
    assert [hook(machine, name, "Stop") for name in names] == ["", "ran\n", "", ""]


def install(machine, agent):
    if not (PREFIX / "node_modules").is_dir():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    path = f"{PREFIX}/node_modules/.bin:{Path(shutil.which('node')).parent}:{machine.env['PATH']}"
    env = machine.env | {"PATH": path, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    offline = [shutil.which("unshare"), "-n" if os.geteuid() == 0 else "-rn"]
    for arguments in INSTALL[agent]:
        done = subprocess.run(
            [*offline, agent, *arguments], env=env, cwd=machine.repo, input=b"y\n", capture_output=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.agents
@pytest.mark.parametrize("agent", INSTALL)
def test_the_plugin_captures_alone_and_once_beside_setup(machine, agent):
    if agent in ("copilot", "gemini") and not os.environ.get("RIG_ALL_PLUGINS"):
        pytest.skip("slow; set RIG_ALL_PLUGINS=1")
    # This leaves the MCP server warm, as agents do not wait long for it. The plugin must write the launchers itself.
    machine.json("setup", "--yes", "--agent=opencode")
    shutil.rmtree(machine.home.hook_launcher.parent)
    install(machine, agent)
    name = agent.replace("claude", "claude-code")
    rig = ["--path", BIN, *(f"--env={key}={value}" for key, value in machine.env.items() if "AFTERWORD" in key)]
    allowed = ["--allowedTools=mcp__plugin_afterword_afterword"] if agent == "claude" else []
    failing = {"do": "shell", "command": "make walrus"}
    saving = {"do": "mcp", "tool": "remember", "args": {"text": "Sums are audited."}}

    alone = play(machine, agent, "Build the walrus", [failing, saving, DONE], rig=rig, extra=allowed)
    machine.json("setup", "--yes", f"--agent={name}")
    beside = play(machine, agent, "Carry on", [failing, DONE], rig=rig)

    assert "which-session-wrote-this" in alone[0]
    assert beside[0].count("## Goal\\nBuild the walrus") == 1
    assert machine.found("audited") == ["Sums are audited."]
    machine.settle()
    lines = [line for path in machine.home.journal.iterdir() for line in path.read_text().splitlines()]
    events = [data for line in lines if (data := json.loads(line)["data"])["record"] == "event"]
    assert {event["agent"] for event in events} == {name}
    kinds = [event["kind"] for event in events if event["kind"] != "reply" or "text" in event]
    assert sorted(kinds) == sorted(["start", "prompt", "tool", "reply", "end"] * 2)
