"""Each agent's recorded hook calls and transcripts become the same events."""

import json
import shutil
import subprocess

import pytest

from afterword.agents import AGENTS
from afterword.agents.config.edits import Launchers
from afterword.importers.ops import import_ as operations
from afterword.model.event import Action, Kind, Outcome

from inside import section
from machine import FIXTURES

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
    (plugin := folder / "plugin.mjs").write_text(AGENTS["opencode"].wiring(folder, Launchers(hook, hook))[0].add(""))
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


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot", "opencode"])
def test_recorded_hooks(inside, agent, tmp_path):
    replay(inside, agent, through_the_plugin(tmp_path) if agent == "opencode" else recorded(agent))

    events = only_session(inside)
    check_the_recorded_session(events)
    assert {Kind.START, Kind.REPLY, Kind.END} <= {event.kind for event in events}


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_recorded_transcripts(inside, agent):
    for name in ("transcript.jsonl", "transcript-subagent.jsonl"):
        assert inside.do(operations.import_file, path=str(FIXTURES / agent / name)).agent == agent

    check_the_recorded_session(only_session(inside))


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot"])
def test_every_call_delivered_twice_is_stored_once(inside, agent):
    calls = recorded(agent)
    replay(inside, agent, calls)
    once = only_session(inside)

    replay(inside, agent, calls)

    assert only_session(inside) == once


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot"])
def test_only_the_start_is_answered_and_only_in_the_agents_own_shape(inside, agent):
    inside.remember("Tabs, not spaces.", folder="/home/dev/project")

    [(hook, printed)] = [(hook, printed) for hook, printed in replay(inside, agent, recorded(agent)) if printed]

    reply = json.loads(printed)
    if agent != "copilot":
        assert list(reply) == ["hookSpecificOutput"]
        reply = reply["hookSpecificOutput"]
        assert reply.pop("hookEventName") == hook == "SessionStart"
    assert list(reply) == ["additionalContext"]
    assert "Tabs, not spaces." in reply["additionalContext"]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_the_start_after_compaction_gets_the_sessions_own_state(inside, agent):
    printed = [text for _, text in replay(inside, agent, recorded(agent, "hooks-compact.jsonl")) if text]

    assert printed
    assert all("Where this session stands" in text and PROMPT in text for text in printed)
    assert not [event for event in only_session(inside) if event.kind is Kind.SUBAGENT]


def test_copilot_gets_the_brief_with_the_prompt_after_compaction(inside):
    calls = recorded("copilot", "hooks-compact.jsonl")
    replay(inside, "copilot", calls)
    hook, prompt = calls[1]

    first, second = (inside.hook("copilot", hook, {**prompt, "prompt": "More", "timestamp": n}) for n in (1, 2))

    assert section(json.loads(first)["additionalContext"], "Goal") == PROMPT
    assert second == ""


def test_gemini_gets_the_brief_with_the_prompt_after_its_transcript_shows_compaction(inside, tmp_path):
    transcript = tmp_path / "chat.jsonl"
    gemini = inside.session("g", agent="gemini")
    gemini.start()

    def prompt(text):
        return gemini.send("BeforeAgent", prompt=text, transcript_path=str(transcript))

    assert prompt(PROMPT) == prompt("And more") == ""
    snapshot = {"id": "4ce9", "type": "user", "content": [{"text": "<state_snapshot>Fixed add().</state_snapshot>"}]}
    transcript.write_text(json.dumps(snapshot) + "\n")

    assert section(prompt("Go on with it"), "Goal") == PROMPT
    assert prompt("And again") == ""


def test_an_interrupt_makes_the_next_prompt_a_correction(inside):
    calls = recorded("codex", "hooks-interrupt.jsonl")
    replay(inside, "codex", calls)
    inside.hook("codex", "UserPromptSubmit", {**calls[1][1], "prompt": "Use the decimal module"})

    assert "- Correction: Use the decimal module" in inside.brief(folder="/home/dev/project")


def test_a_folder_name_with_unusual_spaces_is_captured(inside, tmp_path):
    (folder := tmp_path / "私の\u3000店\u00a0é").mkdir()
    inside.session("one", folder=folder).prompt("Open the shop")

    assert inside.found("shop", folder=folder) == ["Open the shop"]
