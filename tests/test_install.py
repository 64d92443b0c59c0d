"""A fresh install, with the newest release of each dependency."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from machine import git

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]
# pip needs its settings and its cache, which are found through the real environment.
PIP_ENV = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_", "PIP_", "SSL_", "REQUESTS_")) or name.upper().endswith("_PROXY")
}
PIP_CONFIG = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True).stdout


@pytest.fixture
def env(machine):
    settings = dict(line.partition(".")[2].split("=", 1) for line in PIP_CONFIG.splitlines())
    as_variables = {
        f"PIP_{name.upper().replace('-', '_')}": value.strip("'").replace("\\n", " ")
        for name, value in settings.items()
    }
    return machine.env | as_variables | PIP_ENV | {"PYTHON": sys.executable}


@pytest.fixture
def source(machine):
    """The working tree, as a repository of its own."""
    folder = machine.folder / "source"
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Source"]):
        git(folder, *command)
    return folder


def run(env, *command, **options):
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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
