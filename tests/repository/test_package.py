"""A fresh install, with the newest release of each dependency."""

import json
import shutil
import sys

import pytest

from tests.helpers.installs import run

pytestmark = pytest.mark.install


def test_the_install_script_then_a_wheel_then_a_git_url_then_removal(machine, env, source, model):
    del env["AFTERWORD_EMBEDDING"]
    shutil.rmtree(machine.home.root)
    # Compiling every module of every dependency is most of pip's work, and few of them are ever imported.
    lazily = env | {"PIP_COMPILE": "false"}
    printed = run(lazily, source / "scripts/install", "--yes", "--agent=claude-code", "--agent=opencode")
    afterword = machine.user_home / ".local/bin/afterword"
    python = afterword.resolve().with_name("python")

    assert "The hook and the MCP server ran and answered for Claude Code, OpenCode." in printed
    run(env, afterword, "remember", "The walrus audits sums.", cwd=machine.repo)
    assert "walrus" in run(env, afterword, "search", "which animal checks totals", "--mode=semantic", cwd=machine.repo)
    servers = {json.loads(run(env, afterword, "status", "--json"))["pid"]}

    run(env, sys.executable, "-m", "build", "--wheel", "--outdir", machine.folder / "dist", source)
    for package in (next((machine.folder / "dist").glob("*.whl")), f"git+{source.as_uri()}"):
        run(env, python, "-m", "pip", "install", "--force-reinstall", "--no-deps", package)
        assert "The walrus audits sums." in machine.hook("SessionStart", str(package), source="startup")
        assert "Already set up" in run(env, afterword, "setup", "--agent=opencode")
        servers.add(json.loads(run(env, afterword, "status", "--json"))["pid"])
    assert len(servers) == 3  # Each install replaced the server of the one before.
    assert "## Still failing" in run(env, afterword, "demo")

    run(env, afterword, "stop")
    run(env, python, "-m", "pip", "uninstall", "--yes", "afterword")
    assert machine.hook("SessionStart", source="startup") == ""
