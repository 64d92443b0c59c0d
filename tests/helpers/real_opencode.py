"""Runs the real OpenCode, 1 or 2, against a scripted model, and reads what was recorded of it."""

import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pyte
import pytest

from tests.helpers.machine import eventually, git
from tests.helpers.real_agents import PREFIX, RIG, TEST
from tests.helpers.terminal import Screen, Terminal

_SECOND_PREFIX = os.environ.get("RIG_OPENCODE_2_PREFIX") or Path(__file__).parents[2] / "build/opencode-2"
PREFIXES = {1: PREFIX, 2: Path(_SECOND_PREFIX)}
# OpenCode 2 takes only a summary that has one of its headings.
SUMMARY = "## Objective\n- Fix add() in app.py."
_ROWS, _COLUMNS = 100, 160


def prepare(machine, *agents):
    """Give the machine a repository with a bug, and wire OpenCode and these agents."""
    if not all((prefix / "node_modules").is_dir() for prefix in PREFIXES.values()):
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    (machine.repo / "app.py").write_text("def add(a, b):\n    return a - b\n")
    (machine.repo / "test_app.py").write_text(TEST)
    git(machine.repo, "add", ".")
    git(machine.repo, "commit", "-qm", "Add app")
    machine.set_up_patiently("opencode", *agents)
    return machine


def call(name, **arguments):
    return {"do": "tool", "name": name, "args": arguments}


def say(text):
    return {"do": "say", "text": text}


class OpenCodeTerminal(Terminal):
    """It starts with a shell, in which `opencode` is that version and talks to a model that plays `steps`."""

    def __init__(self, machine, version, steps, subagent=()):
        script, self._log = machine.folder / "opencode-script.json", machine.folder / "opencode-requests.jsonl"
        side = {"side": [say(SUMMARY)] * 20, "side_phrases": ["You MUST summarize"]}
        script.write_text(json.dumps({"steps": steps, "subagent": list(subagent), **side}))
        self._log.write_text("")
        self._agent = "opencode"
        self._pty, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (_ROWS, _COLUMNS))
        self._screen = Screen(_COLUMNS, _ROWS)
        self._screen.write_process_input = self.press
        self._stream = pyte.ByteStream(self._screen)
        places = ["--prefix", PREFIXES[version], "--home", machine.user_home, "--cwd", machine.repo]
        command = [sys.executable, RIG.with_name("opencode_shell.py"), "opencode", *places]
        command += ["--script", script, "--log", self._log]
        self._rig = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)

    def run_to_end(self, command):
        self.run(command)
        self.wait_for_shell()

    @property
    def requests(self):
        """What reached the model in each request of the main conversation."""
        entries = map(json.loads, self._log.read_text().splitlines())
        return [json.dumps(entry["request"], ensure_ascii=False) for entry in entries if entry["lane"] == "main"]


def check_story(machine, *expected):
    """The project's only session has just these events, in this order, and an import finds the same."""
    rest = machine.rest()

    def stored():
        [session] = rest.post("/v1/sessions/list", project="shop")["sessions"]
        events = rest.post("/v1/sessions/read", project="shop", session=session["id"])["events"]
        return [_describe(event) for event in events if event["kind"] not in ("start", "end")]

    with suppress(AssertionError):  # A slow hook's event comes by the spool. The next check says what is missing.
        eventually(lambda: len(stored()) >= len(expected), 20)
    assert stored() == list(expected), "\n".join(map(str, stored()))
    imported = machine.json("import")
    # OpenCode deletes an undone turn.
    has_read_all = imported["known"] == len(expected) or ("taken back",) in expected
    assert (imported["added"], has_read_all) == (0, True), (imported, stored())


def _describe(event):
    kind, text, outcome = event["kind"], event.get("text", ""), event.get("outcome", "ok")
    if kind == "tool":
        words = [text] if text and (outcome == "declined" or event.get("action") == "question") else []
        return (event["title"], "by user" if event.get("by_user") else outcome, *words)
    if event.get("amends"):
        return ("taken back",)
    label = f"subagent's {kind}" if event.get("subagent") else kind
    return (label, event["title"] if kind == "error" else text) if text else (label,)
