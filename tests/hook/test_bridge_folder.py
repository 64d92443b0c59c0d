"""The MCP bridge serves the workspace's project, and makes none out of the folder that an editor happens to be in."""

import json
import subprocess
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.agents.config import plan
from afterword.hook.workspace import WORKSPACE_VARIABLE, project_folder


@pytest.mark.parametrize(
    ("folder", "files", "is_a_project"),
    [
        ("/", [], False),
        ("~", [".git/HEAD"], False),
        ("~/..", [], False),
        ("~/.vscode-server/bin/abc", [], False),
        ("~/.config/Code - Insiders/User", [], False),
        ("~/apps/cursor", ["resources/app/product.json"], False),
        ("~/Applications/Zed.app/Contents/MacOS", ["../Info.plist"], False),
        ("~/notes", [], True),
        ("~/.config/nvim", [], True),
        ("~/.codex/worktrees/a1/shop/web", ["../.git"], True),
    ],
)
def test_which_folders_are_a_project(monkeypatch, folder, files, is_a_project):
    path = Path(folder).expanduser()
    path.mkdir(parents=True, exist_ok=True)
    for name in files:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).touch()
    monkeypatch.chdir(path)

    assert project_folder() == (str(path.resolve()) if is_a_project else "")


@pytest.mark.parametrize(("given", "expected"), [("~/shop", "shop"), ("${workspaceFolder}", "here"), ("/gone", "here")])
def test_a_workspace_counts_only_if_it_is_there(monkeypatch, given, expected):
    for name in ("shop", "here"):
        (Path.home() / name).mkdir()
    monkeypatch.chdir(Path.home() / "here")
    monkeypatch.setenv(WORKSPACE_VARIABLE, given)

    assert project_folder() == str(Path.home() / expected)


def test_started_in_the_home_folder_it_takes_cursors_workspace_or_asks(machine):
    def call(tool, env=(), **arguments):
        hello = {"protocolVersion": "2025-11-25", "clientInfo": {"name": "editor", "version": "1"}, "capabilities": {}}
        requests = [("initialize", hello), ("tools/call", {"name": tool, "arguments": arguments})]
        lines = [json.dumps({"jsonrpc": "2.0", "id": 1, "method": name, "params": each}) for name, each in requests]
        done = subprocess.run(
            [machine.home.mcp_launcher],
            input="\n".join(lines),
            cwd=machine.user_home,
            env=machine.env | dict(env),
            capture_output=True,
            text=True,
        )
        return json.loads(done.stdout.splitlines()[-1])["result"]["content"][0]["text"]

    config = plan.plan_setup(machine.home, [AGENTS["cursor"]])[-1].after.decode()
    cursors = json.loads(config.replace("${workspaceFolder}", str(machine.repo)))["mcpServers"]["afterword"]["env"]

    call("remember", cursors, text="The walrus audits sums.")

    assert machine.found("walrus") == ["The walrus audits sums."]
    for answer in (call("remember", text="The otter counts."), call("search", query="walrus"), call("handoff")):
        assert "Give `project`, a name or an id (shop)" in answer
    assert "audits sums" in call("search", query="walrus", project="shop")
