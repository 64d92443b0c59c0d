"""Delivers the other agents' hook calls, and checks the session that they make."""

import json
import time

from afterword.capture.delivery import HookCall
from afterword.model.event import Action, Kind, Outcome

from tests.helpers.machine import FIXTURES

PROMPT = "Fix the add function in app.py and run the tests."
FAILING = "echo collecting tests; ls missing_dir; exit 3"
OUTPUT = "collecting tests\nls: cannot access 'missing_dir': No such file or directory"
SAID = "Fixed add(). Should it accept floats?"
PROJECT = "/home/dev/project"
RECORDED = ["cline", "droid", "hermes", "kilo", "openclaw", "pi", "qwen"]
DOCUMENTED = ["auggie", "cline-vscode", "cursor", "devin", "goose", "kiro", "vscode", "windsurf"]


def calls_of(agent):
    name = "hooks.jsonl" if agent in RECORDED else "hooks-from-docs.jsonl"
    calls = [json.loads(line) for line in (FIXTURES / agent / name).read_text().splitlines()]
    if agent == "droid":
        for call in calls:
            call["payload"]["transcript_path"] = str(FIXTURES / "droid/transcript.jsonl")
    return [(call["event"], call["payload"]) for call in calls]


def deliver(inside, agent, hook, payload):
    fields = [agent, hook, f"minted{next(inside.numbers)}", repr(time.time()), PROJECT, "", ""]
    return inside.services.hooks.handle(HookCall.parse(fields, json.dumps(payload).encode()), wants_brief=True)


def replay(inside, agent):
    return [(hook, deliver(inside, agent, hook, payload)) for hook, payload in calls_of(agent)]


def stored(inside):
    [project] = inside.store.projects()
    [session] = inside.store.sessions(project.id, limit=10)
    return inside.store.events(project.id, session.id)


def texts(events, kind):
    return [event.text for event in events if event.kind is kind and event.text]


def check_the_session(events, agent):
    assert {event.agent for event in events} == {agent}
    assert texts(events, Kind.PROMPT) == [PROMPT]
    assert [event.files for event in events if event.action is Action.EDIT] == [("app.py",)]
    assert texts(events, Kind.REPLY) == ([] if agent == "vscode" else [SAID])
    [failing] = [event for event in events if event.command == FAILING]
    assert (failing.outcome, failing.exit_code, failing.text) == {
        "windsurf": (Outcome.UNKNOWN, None, ""),
        "goose": (Outcome.FAILED, None, ""),
        "cline-vscode": (Outcome.FAILED, None, OUTPUT),
    }.get(agent, (Outcome.FAILED, 3, OUTPUT))
    assert "add() lives in app.py" not in " ".join(event.title + event.text for event in events)
