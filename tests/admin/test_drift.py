"""Noticing an agent that runs without its hooks, or sends what its adapter cannot read."""

import json
import os
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from afterword.admin.drift import find_drift
from afterword.capture import hook_activity
from afterword.model.durations import DAY, HOUR


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "claude").write_text("#!/bin/sh\necho '9.8.7 (Claude Code)'\n")
    (programs / "claude").chmod(0o700)
    monkeypatch.setenv("PATH", f"{programs}:/usr/bin:/bin")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    return tmp_path / "user"


def write_transcript(home, *, prompted_ago=0, changed_ago=0, kind="user"):
    moment = datetime.fromtimestamp(time.time() - prompted_ago, UTC).isoformat()
    record = {"type": kind, "sessionId": "s", "uuid": "u", "cwd": "/shop", "timestamp": moment}
    path = home / ".claude/projects/-shop/s.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record | {"message": {"role": "user", "content": "Fix the sums"}}) + "\n")
    os.utime(path, (time.time() - changed_ago,) * 2)


def make_older(data_dir, seconds):
    for path in (data_dir.root / "run/agents").iterdir():
        os.utime(path, (time.time() - seconds,) * 2)


def messages(inside):
    return [each.message for each in find_drift(inside.home)]


@pytest.mark.parametrize(
    ("transcript", "is_drift"),
    [
        ({"prompted_ago": HOUR}, True),
        ({"kind": "a new kind of record"}, True),
        # The agent has only added to a session whose prompt was recorded.
        ({"prompted_ago": 3 * HOUR}, False),
        ({"prompted_ago": 3 * HOUR, "changed_ago": 3 * HOUR}, False),
    ],
)
def test_a_session_after_the_last_hook_call_is_reported_until_the_next_call(inside, user_home, transcript, is_drift):
    inside.session("one").start()
    make_older(inside.home, 2 * HOUR)
    write_transcript(user_home, **transcript)

    assert ["Claude Code 9.8.7 has run, but sent no events" in each for each in messages(inside)] == [True] * is_drift
    inside.session("two").start()
    assert messages(inside) == []


def test_history_from_before_setup_and_an_agent_that_was_given_up_are_not_reported(inside, user_home):
    write_transcript(user_home, prompted_ago=40 * DAY, changed_ago=40 * DAY)
    hook_activity.record_setup(inside.home, "claude-code")
    assert messages(inside) == []
    make_older(inside.home, 50 * DAY)
    assert messages(inside) == []


def test_a_database_counts_only_for_a_prompt_in_it(inside, user_home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(user_home))
    hook_activity.record_setup(inside.home, "opencode")
    make_older(inside.home, HOUR)
    (user_home / "opencode").mkdir(parents=True)
    with closing(sqlite3.connect(user_home / "opencode/opencode.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE session_v2(id, parent_id, directory, time_created, time_updated)")
        database.execute("CREATE TABLE session_message(id, session_id, type, seq, data)")
        for id, ago, warnings in (("ses_old", DAY, 0), ("ses_new", 0, 1)):
            moment = int((time.time() - ago) * 1000)
            prompt = json.dumps({"text": "Fix the sums", "time": {"created": moment}})
            database.execute("INSERT INTO session_v2 VALUES (?, NULL, '/shop', ?, ?)", (id, moment, moment))
            database.execute("INSERT INTO session_message VALUES (?, ?, 'user', 1, ?)", (id, id, prompt))
            assert len(messages(inside)) == warnings


def test_a_call_with_capture_off_counts_as_a_call(inside, user_home):
    hook_activity.record_setup(inside.home, "claude-code")
    make_older(inside.home, HOUR)
    write_transcript(user_home)
    inside.session("one", capture=False).prompt("Fix the sums")
    assert messages(inside) == []


@pytest.mark.parametrize(
    ("hook", "changes", "calls", "problem"),
    [
        ("UserPromptSubmit", {"session_id": None, "conversation": "s"}, 1, "name no session"),
        ("UserPromptSubmit", {"cwd": None}, 3, "name no folder"),
        ("UserPromptSubmit", {"prompt": [{"words": "Fix it"}]}, 3, "hold no prompt"),
        ("PostToolUse", {"tool_name": None}, 1, "name no tool"),
    ],
)
def test_payloads_of_a_new_shape_are_reported_until_one_is_read(inside, hook, changes, calls, problem):
    payload = {"session_id": "s", "cwd": str(inside.repo), "prompt": "Fix it", "tool_name": "Bash"}
    for _ in range(calls):
        assert messages(inside) == []
        inside.hook("claude-code", hook, payload | changes)

    assert messages(inside) == [f"Claude Code 9.8.7 sends {hook} payloads that Afterword cannot read: they {problem}."]
    inside.hook("claude-code", hook, payload)
    assert messages(inside) == []


def test_status_and_doctor_name_an_agent_that_has_run_since_setup_in_silence(machine, tmp_path):
    machine.env["PATH"] = os.environ["PATH"]
    machine.json("setup", "--yes", "--agent", "Claude Code")
    make_older(machine.home, HOUR)
    write_transcript(machine.user_home)

    said = "Claude Code 9.8.7 has run, but sent no events since its setup"
    assert said in machine.run("status").stdout
    [check] = [each for each in machine.json("doctor")["checks"] if each["check"] == "claude-code"]
    assert check["verdict"] == "warning" and said in check["message"]
    machine.json("uninstall", "--agent", "claude")
    # A session that is still open calls once more.
    machine.hook("Stop", last_assistant_message="Done.")
    make_older(machine.home, HOUR)
    assert machine.json("status")["warnings"] == []


def test_prompts_that_are_undone_are_no_new_format_but_a_payload_without_its_hooks_name_is(inside):
    for number in range(3):
        inside.hook("opencode", "interrupt", {"session": "s", "cwd": str(inside.repo), "undone": 1, "id": f"m{number}"})
    assert messages(inside) == []
    inside.hook("grok", "Stop", {"event": "stop", "sessionId": "s", "cwd": str(inside.repo)})
    assert ["sends Stop payloads" in each for each in messages(inside)] == [True]
