"""`uv tool install` and `pipx install`, from a wheel and from a git URL: set-up, upgrade and removal."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from afterword import __version__
from afterword.agents.config.launchers import write_launchers
from afterword.hook.spawn import is_listening
from afterword.install.smoke_test import check_mcp

from tests.helpers.installs import run, with_installer
from tests.helpers.machine import eventually, git
from tests.helpers.service_manager import StandIn

slow = pytest.mark.more_installs

COMMANDS = {"uv": ["uv", "tool"], "pipx": ["pipx"]}
REPLACE = {"uv": "--reinstall", "pipx": "--force"}
NEXT_VERSION = "99.0.0"


def build_wheel(env, source):
    folder = source.with_name("dist")
    run(env, sys.executable, "-m", "uv", "build", "--wheel", "--clear", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


def commit_next_version(source):
    file = source / "src/afterword/__init__.py"
    file.write_text(file.read_text().replace(__version__, NEXT_VERSION))
    git(source, "commit", "-qam", "Release the next version")


@pytest.fixture
def stand_in(machine, monkeypatch):
    return StandIn(machine, monkeypatch)


@pytest.mark.install
@pytest.mark.parametrize(
    ("installer", "origin"),
    [
        ("uv", "git"),
        pytest.param("uv", "wheel", marks=slow),
        pytest.param("pipx", "git", marks=slow),
        pytest.param("pipx", "wheel", marks=slow),
    ],
)
def test_install_upgrade_and_removal(machine, stand_in, env, source, installer, origin):
    uv_env = with_installer("uv", machine, env)
    env = uv_env if installer == "uv" else with_installer(installer, machine, env)
    tool, afterword = COMMANDS[installer], machine.user_home / ".local/bin/afterword"

    run(env, *tool, "install", f"git+{source.as_uri()}" if origin == "git" else build_wheel(uv_env, source))
    printed = run(env, afterword, "setup", "--yes", "--agent=claude-code", cwd=machine.repo)
    run(env, afterword, "remember", "The walrus audits sums.", cwd=machine.repo)
    assert "The hook and the MCP server ran and answered for Claude Code." in printed
    assert str(Path(sys.prefix)) not in machine.home.hook_launcher.read_text()

    commit_next_version(source)
    if origin == "git":
        run(env, *tool, "upgrade", "afterword")
    else:
        run(env, *tool, "install", REPLACE[installer], build_wheel(uv_env, source))
    eventually(lambda: "The walrus audits sums." in machine.hook("SessionStart", "after", source="startup"))
    status = json.loads(run(env, afterword, "status", "--json"))
    assert status["version"].startswith(NEXT_VERSION)
    if sys.platform == "linux":  # launchd is left alone under a scratch HOME.
        assert "The server runs as a systemd user service" in printed
        assert status["pid"] == stand_in.pid()
    assert "## Still failing" in run(env, afterword, "demo", cwd=machine.user_home)

    # Without `afterword uninstall`, so the hooks stay in the agent's config.
    run(env, afterword, "stop")
    run(env, *tool, "uninstall", "afterword")
    hooks = json.loads((machine.user_home / ".claude/settings.json").read_text())["hooks"]
    commands = [hook["command"] for groups in hooks.values() for group in groups for hook in group["hooks"]]
    left = [subprocess.run(line, shell=True, input=b"{}", env=env, capture_output=True) for line in commands]
    assert {(done.returncode, done.stdout, done.stderr) for done in left} == {(0, b"", b"")}
    assert not afterword.exists() and not is_listening(str(machine.home))


def test_the_launchers_work_after_an_upgrade_to_another_python_has_moved_the_packages(machine, monkeypatch):
    monkeypatch.setattr("afterword.__file__", str(machine.folder / "python3.10/site-packages/afterword/__init__.py"))
    write_launchers(machine.home)
    machine.json("remember", "The walrus audits sums.")

    eventually(lambda: "The walrus audits sums." in machine.hook("SessionStart", source="startup"))
    check_mcp(machine.home)
