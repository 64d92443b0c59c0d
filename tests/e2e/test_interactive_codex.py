"""Codex as people run it: interactive, with its hooks under its background server, and its commands in its sandbox."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.machine import stored_bytes
from tests.helpers.real_agents import PREFIX

pytestmark = pytest.mark.agents
RIG = Path(__file__).parents[1] / "rig/interactive_codex.py"


@pytest.fixture
def machine(machine):
    if not (PREFIX / "node_modules").is_dir():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    machine.json("setup", "--yes", "--agent=codex")
    return machine


def test_each_interactive_session_has_its_own_switch_and_a_pause_needs_none(machine):
    off = {"AFTERWORD_CAPTURE": "off"}
    pause = shlex.join(["env", f"AFTERWORD_HOME={machine.home}", sys.executable, "-m", "afterword", "pause"])
    sessions = [
        {"prompt": "Count the walrus", "env": off},  # It starts the background server.
        {"prompt": "Count the narwhal"},
        {"prompt": "Count the orca", "before": pause},
    ]
    command = [sys.executable, RIG, PREFIX, machine.user_home, machine.repo]

    done = subprocess.run(command, input=json.dumps(sessions), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    machine.run("resume")
    imported = machine.json("import")

    first, second, third = json.loads(done.stdout)
    assert "AFTERWORD_CAPTURE is off" in first and "Afterword" not in second and "Afterword is paused" in third
    assert imported["opted_out"] == 2 and "Count the narwhal" in machine.found("narwhal")
    assert not [word for word in (b"walrus", b"orca") if word in stored_bytes(machine.home)]


def test_in_the_sandbox_a_command_fails_at_once_with_the_true_cause(machine):
    codex = [PREFIX / "node_modules/.bin/codex", "sandbox", "-c", 'sandbox_mode="workspace-write"', "--"]
    env = machine.env | {"PATH": os.environ["PATH"]}

    done = subprocess.run(
        [*codex, sys.executable, "-m", "afterword", "status"], cwd=machine.repo, env=env, capture_output=True, text=True
    )

    assert done.returncode == 1 and "outside the sandbox" in done.stderr and "AFTERWORD_HOME" not in done.stderr
