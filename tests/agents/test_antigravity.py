"""Antigravity's hooks and transcript, in the shapes that its docs and published recordings have."""

import json
import subprocess
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.agents.config import plan
from afterword.agents.config.entries import Launchers
from afterword.model.event import Action, Kind, Outcome

from tests.helpers.other_agents import FAILING, OUTPUT, PROJECT, PROMPT, SAID, check_the_session, deliver, stored

TIMES = "Created At: 2026-11-24T08:08:16Z\nCompleted At: 2026-11-24T08:08:21Z\n"


class Conversation:
    """Writes steps and calls hooks in Antigravity's order. A result is written only after its PostToolUse."""

    def __init__(self, inside, transcript, *, is_written=True):
        self.inside, self.transcript, self.is_written = inside, transcript, is_written
        self.steps, self.requests, self.printed = 0, 0, []

    def hook(self, name, **fields):
        common = {"conversationId": "c1", "workspacePaths": [PROJECT], "transcriptPath": str(self.transcript)}
        self.printed.append(deliver(self.inside, "antigravity", name, common | fields))

    def step(self, source, type, **fields):
        record = {"step_index": self.steps, "source": source, "type": type, "status": "DONE", **fields}
        self.steps += 1
        if self.is_written:
            with self.transcript.open("a") as file:
                file.write(f"{json.dumps(record)}\n")

    def request(self, **fields):
        self.hook("PreInvocation", invocationNum=self.requests, initialNumSteps=self.steps, **fields)
        self.requests += 1
        for added in json.loads(self.printed[-1] or "{}").get("injectSteps", []):
            self.step("SYSTEM_SDK", "USER_INPUT", content=f"<USER_REQUEST>\n{added['userMessage']}\n</USER_REQUEST>")

    def prompt(self, text, **fields):
        content = f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n<ADDITIONAL_METADATA>\nIt is noon.\n</ADDITIONAL_METADATA>"
        self.step("USER_EXPLICIT", "USER_INPUT", content=content)
        self.requests = 0
        self.request(**fields)

    def call(self, name, args, **result):
        self.step("MODEL", "PLANNER_RESPONSE", tool_calls=[{"name": name, "args": args}])
        self.hook("PostToolUse", toolCall={"name": name, "args": args}, stepIdx=self.steps, error="")
        self.step("MODEL", result.pop("type", "GENERIC"), **result)
        self.request()

    def say(self, text, **fields):
        self.step("MODEL", "PLANNER_RESPONSE", content=text)
        self.hook("Stop", executionNum=0, terminationReason="NO_TOOL_CALL", fullyIdle=True, **{"error": ""} | fields)


@pytest.fixture
def agy(inside, tmp_path):
    return Conversation(inside, tmp_path / "transcript_full.jsonl")


def test_a_session_is_recorded_and_briefed_once(inside, agy):
    inside.remember("Tabs, not spaces.", folder=PROJECT)
    note = {"ServerName": "afterword", "ToolName": "remember", "Arguments": {"text": "add() lives in app.py"}}

    agy.hook("SessionStart")
    agy.prompt(PROMPT, lastUserInput=PROMPT)
    agy.call("replace_file_content", {"TargetFile": f'"{PROJECT}/app.py"', "ReplacementContent": "return a + b"})
    failure = f"{TIMES}\nThe command exited with code 3.\nOutput:\n{OUTPUT}\n"
    agy.call("run_command", {"CommandLine": FAILING, "Cwd": PROJECT}, content=failure)
    agy.call("call_mcp_tool", note, content="Saved.")
    agy.say(SAID)

    check_the_session(stored(inside), "antigravity")
    [brief] = filter(None, agy.printed)
    [added] = json.loads(brief)["injectSteps"]
    assert (brief, "Tabs, not spaces." in added["userMessage"]) == (agy.printed[1], True)


@pytest.mark.parametrize(
    ("result", "outcome", "code"),
    [
        ({"content": f"{TIMES}\n\t\t\t\tThe command completed successfully.\n\t\t\t\tOutput:\nok"}, Outcome.OK, 0),
        ({"content": f"{TIMES}The command failed with exit code: 2", "type": "RUN_COMMAND"}, Outcome.FAILED, 2),
        ({"content": "Command exited with code 0."}, Outcome.OK, 0),
        ({"content": "Tool is running as a background task", "status": "RUNNING"}, Outcome.UNKNOWN, None),
        ({"content": "Cancelled. It had printed:\nThe command exited with code 0."}, Outcome.UNKNOWN, None),
        ({"status": "ERROR", "error": "user denied permission"}, Outcome.DECLINED, None),
        ({"status": "ERROR", "error": "no such folder"}, Outcome.FAILED, None),
    ],
)
def test_a_command_passes_only_if_its_result_says_so(inside, agy, result, outcome, code):
    agy.prompt(PROMPT)
    agy.call("run_command", {"CommandLine": "./deploy"}, **result)
    agy.say(SAID)

    assert [(event.outcome, event.exit_code) for event in stored(inside) if event.command] == [(outcome, code)]


@pytest.mark.parametrize("fields", [{"lastUserInput": PROMPT}, {}])
def test_without_a_transcript_the_payloads_give_what_they_can(inside, tmp_path, fields):
    inside.remember("Tabs, not spaces.", folder=PROJECT)
    agy = Conversation(inside, tmp_path / "none", is_written=False)

    agy.prompt(PROMPT, **fields)
    agy.call("run_command", {"CommandLine": "pytest"})
    agy.say("", finalModelOutput=SAID)

    events = inside.events("c1")
    assert [event.text for event in events if event.text] == [*fields.values(), SAID]
    assert [event.outcome for event in events if event.action is Action.COMMAND] == [Outcome.UNKNOWN]
    assert "Tabs, not spaces." in agy.printed[0]


def test_a_prompt_typed_twice_is_kept_twice_and_a_woken_turn_repeats_none(inside, agy):
    for _ in range(2):
        agy.prompt("Go on", lastUserInput="Go on")
        agy.say("Going.")
    agy.step("SYSTEM", "SYSTEM_MESSAGE", content="A task has finished.")
    agy.requests = 0
    agy.request(lastUserInput="Go on")
    agy.say("", error="429: quota reached")

    kinds = [Kind.PROMPT, Kind.REPLY, Kind.PROMPT, Kind.REPLY, Kind.ERROR]
    assert [event.kind for event in stored(inside)] == kinds


def test_a_session_without_a_workspace_belongs_to_no_project(inside, agy):
    agy.hook("PreInvocation", workspacePaths=[], lastUserInput=PROMPT)

    assert inside.store.counts().sessions == 0


def test_every_hook_prints_an_object_even_if_afterword_is_gone(tmp_path):
    gone = Launchers(tmp_path / "afterword-hook", tmp_path / "afterword-mcp")
    hooks = json.loads(AGENTS["antigravity"].config_edits(tmp_path, gone)[0].add(""))["afterword"]
    handlers = [*hooks.pop("PostToolUse")[0]["hooks"], *(handler for [handler] in hooks.values())]

    runs = [subprocess.run(["sh", "-c", handler["command"]], capture_output=True) for handler in handlers]

    assert ([(run.returncode, run.stdout) for run in runs], "PreToolUse" in hooks) == ([(0, b"{}\n")] * 4, False)


@pytest.mark.parametrize(
    ("made", "found"),
    [
        ([".gemini/antigravity-cli"], ["antigravity"]),
        ([".gemini/antigravity", ".gemini/config", ".gemini/GEMINI.md"], ["antigravity"]),
        ([".gemini/config", ".gemini/tmp"], ["gemini", "antigravity"]),
        ([".gemini/antigravity-ide", ".gemini/settings.json"], ["gemini", "antigravity"]),
        ([".gemini"], ["gemini"]),
        ([], []),
    ],
)
def test_a_folder_that_only_antigravity_made_is_not_taken_for_gemini_cli(monkeypatch, made, found):
    monkeypatch.setenv("PATH", "")
    for name in made:
        (Path.home() / name).mkdir(parents=True)

    assert [agent.name for agent in plan.detected_agents()] == found
