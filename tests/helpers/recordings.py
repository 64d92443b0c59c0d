"""Replays agents' recorded hook calls, and checks the session that they make."""

import json
import shutil
import subprocess

import pytest

from afterword.agents import AGENTS
from afterword.agents.config.entries import Launchers
from afterword.model.event import Action, Kind, Outcome

from tests.helpers.machine import FIXTURES

PROMPT = "Fix the add function in app.py and run the tests."
FAILING = "echo collecting tests; ls missing_dir; exit 3"
DRIVE_PLUGIN = """
import { readFileSync } from "node:fs"
const { Afterword } = await import(process.argv[1])
const handlers = await Afterword({ directory: "/home/dev/project" })
for (const line of readFileSync(process.argv[2], "utf8").trim().split("\\n")) {
  const { event, payload } = JSON.parse(line)
  await (event === "event" ? handlers.event({ event: payload }) : handlers[event]?.(payload.input, payload.output))
}
"""


def recorded(agent, name="hooks.jsonl"):
    return [
        (call["event"], call["payload"]) for call in map(json.loads, (FIXTURES / agent / name).read_text().splitlines())
    ]


def through_the_plugin(folder):
    """What OpenCode's plugin passes to the hook, when it is given the recorded session."""
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    hook, log = folder / "afterword-hook", folder / "calls"
    hook.write_text(f'#!/bin/sh\n{{ printf \'{{"event":"%s","payload":\' "$2"; cat; echo "}}"; }} >> "{log}"\n')
    hook.chmod(0o700)
    (plugin := folder / "plugin.mjs").write_text(
        AGENTS["opencode"].config_edits(folder, Launchers(hook, hook))[0].add("")
    )
    subprocess.run(
        ["node", "--input-type=module", "-e", DRIVE_PLUGIN, plugin, FIXTURES / "opencode/hooks.jsonl"], check=True
    )
    return [(call["event"], call["payload"]) for call in map(json.loads, log.read_text().splitlines())]


def replay(inside, agent, calls):
    printed = []
    for hook, payload in calls:
        if agent == "codex":
            payload["transcript_path"] = str(FIXTURES / "codex/transcript.jsonl")
        printed.append((hook, inside.hook(agent, hook, payload)))
    return printed


def only_session(inside):
    [project] = inside.store.projects()
    [session] = inside.store.sessions(project.id, limit=10)
    assert inside.store.counts().sessions == 1
    return inside.store.events(project.id, session.id)


def check_the_recorded_session(events):
    assert [event.text for event in events if event.kind is Kind.PROMPT and not event.subagent] == [PROMPT]
    [edit] = [event for event in events if event.action is Action.EDIT]
    assert (edit.files, edit.text) == (("app.py",), "return a + b")
    commands = {event.command: event for event in events if event.command}
    assert (commands[FAILING].outcome, commands[FAILING].exit_code) == (Outcome.FAILED, 3)
    assert commands[FAILING].text == "collecting tests\nls: cannot access 'missing_dir': No such file or directory"
    assert (commands["echo 1 passed"].outcome, commands["echo 1 passed"].text) == (Outcome.OK, "1 passed")
    assert "echo from subagent" in commands
    assert len([event for event in events if event.outcome is Outcome.FAILED and "missing.py" in event.title]) == 1
    everything = " ".join(event.title + event.text for event in events)
    assert "No other callers of add()." in everything
    for own_output in ("add() lives in app.py", "Handoff: the last", "Recall: tests run"):
        assert own_output not in everything
