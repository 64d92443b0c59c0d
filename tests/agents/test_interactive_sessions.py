"""Gemini CLI's and Copilot CLI's interactive sessions: recordings of the real programs, and variants."""

import json
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from afterword.model.event import now

from tests.helpers.inside import section
from tests.helpers.machine import FIXTURES
from tests.helpers.stories import COPILOT_STORY, GEMINI_STORY, GOAL, PLAN, check_handoff, story
from tests.helpers.transcripts import take

ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
PLAN_FILE = re.compile(r"(?<= )/[^\s\"]+/plan\.md")


def time_of(record):
    stamp = record["timestamp"]
    return datetime.fromtimestamp(stamp / 1000, UTC) if isinstance(stamp, int) else datetime.fromisoformat(stamp)


def recording(inside, agent):
    """The hooks' calls and the transcript's lines, each with its time, as if they had begun here an hour ago."""
    hooks, lines = (
        (FIXTURES / agent / f"{name}-interactive.jsonl")
        .read_text()
        .replace("/home/dev/project", str(inside.repo))
        .replace("/home/dev", str(Path.home()))
        for name in ("hooks", "transcript")
    )
    calls = [json.loads(line) for line in hooks.splitlines()]
    shift = now() - timedelta(hours=1) - time_of(calls[0]["payload"])
    written = []
    for line in lines.splitlines():
        line = ISO_TIME.sub(lambda time: (datetime.fromisoformat(time[0]) + shift).isoformat(), line)
        times = re.findall(r'"(?:timestamp|lastUpdated)":"([^"]+)"', line)
        written.append((max(map(datetime.fromisoformat, times)) if times else written[-1][0], line + "\n"))
    return [(time_of(call["payload"]) + shift, call["event"], call["payload"]) for call in calls], written


def stored(inside, session):
    return story(msgspec.to_builtins(inside.events(session)))


@pytest.mark.parametrize("is_watched", [False, True], ids=["read at the end", "read after each hook"])
@pytest.mark.parametrize(("agent", "expected"), [("gemini", GEMINI_STORY), ("copilot", COPILOT_STORY)])
def test_a_recorded_session_is_stored_whole_and_once(inside, patient, agent, expected, is_watched):
    calls, lines = recording(inside, agent)
    first = calls[0][2]
    session = first.get("session_id") or first["sessionId"]
    transcript = Path(first.get("transcript_path") or Path.home() / f".copilot/session-state/{session}/events.jsonl")
    plan = Path(PLAN_FILE.search(json.dumps([payload for *_, payload in calls]))[0])
    for path in (transcript, plan):
        path.parent.mkdir(parents=True, exist_ok=True)
    plan.write_text(PLAN)
    os.utime(plan, (0, 0))
    (transcript.parents[1] / ".project_root").write_text(str(inside.repo))

    for time, hook, payload in calls:
        transcript.write_text("".join(line for written, line in lines if written <= time))
        inside.hook(agent, hook, payload, ago=now() - time)
        if is_watched:
            inside.brief()
    brief = inside.brief()

    assert stored(inside, session) == expected
    check_handoff(brief)
    assert take(inside, transcript).added == 0


def write(inside, agent, records):
    """Write a session's transcript with a record each few seconds, unless it has a time of its own."""
    start = now() - timedelta(minutes=10)
    header = {
        "gemini": {"sessionId": "s", "projectHash": "0", "cwd": str(inside.repo)},
        "copilot": {"type": "session.start", "data": {"sessionId": "s", "context": {"cwd": str(inside.repo)}}},
    }[agent]
    lines = [json.dumps(header)]
    for number, record in enumerate(records):
        time = (start + timedelta(seconds=record.get("second", 3 * number))).isoformat()
        lines.append(json.dumps(record if "$rewindTo" in record else {"id": f"m{number}", "timestamp": time, **record}))
    path = Path.home() / "shop/chats/session.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parents[1] / ".project_root").write_text(str(inside.repo))
    path.write_text("\n".join(lines) + "\n")
    return path


def imported(inside, agent, *records):
    take(inside, write(inside, agent, records))
    return stored(inside, "s")


def user(text, **fields):
    return {"type": "user", "content": [{"text": text}], **fields}


@pytest.mark.parametrize(
    ("before", "after", "ending"),
    [
        ([{"type": "info", "content": "Request cancelled."}], [], ("interrupt",)),
        ([], [{"type": "error", "content": "[API Error: 429 Too many requests]"}], ("error", "rate limit")),
    ],
)
def test_a_prompt_that_gemini_rewinds_by_itself_is_still_the_persons(inside, before, after, ending):
    assert imported(inside, "gemini", user(GOAL), *before, {"$rewindTo": "m0"}, *after) == [("person", GOAL), ending]
    assert section(inside.brief(), "Goal") == GOAL


def test_geminis_copy_of_its_history_and_its_own_prompts_are_not_the_persons(inside):
    snapshot, answer = "<state_snapshot>Read app.py.</state_snapshot>", {"type": "gemini", "content": "Done."}
    copy = [user(snapshot), user(GOAL), {"type": "gemini", "content": [{"text": "Done."}]}]

    events = imported(
        inside,
        "gemini",
        *(user(GOAL), answer, user("System: Potential loop detected. Details: it repeats.")),
        *(record | {"second": second} for second in (9, 10) for record in copy),
        *(user(GOAL, second=10), answer),
    )

    turn = [("person", GOAL), ("reply", "Done.")]
    assert sorted(events) == sorted([*turn, ("compaction",), ("summary", "Read app.py."), *turn])


def gemini_call(name, status, error, **fields):
    result = [{"functionResponse": {"response": {"error": error}}}]
    call = {"id": name, "name": name, "status": status, "result": result, **fields}
    return {"type": "gemini", "content": "", "toolCalls": [call]}


def test_a_call_that_geminis_policy_denies_and_a_dismissed_plan_need_no_hook(inside):
    plan = Path.home() / "plans/plan.md"
    plan.parent.mkdir(parents=True)
    plan.write_text(PLAN)
    os.utime(plan, (0, 0))
    denied = gemini_call("run_shell_command", "error", "Tool execution denied by policy.", args={"command": "git push"})
    dismissed = gemini_call(
        "exit_plan_mode",
        "cancelled",
        "[Operation Cancelled] Reason: User denied execution.",
        description=f"Requesting plan approval for: {plan}",
    )
    path = write(inside, "gemini", [user(GOAL), denied, dismissed])

    inside.session("s", agent="gemini", ago=timedelta(minutes=10)).send(
        "BeforeAgent", prompt=GOAL, transcript_path=str(path)
    )
    inside.brief()

    expected = [("git push", "blocked"), ("exit_plan_mode", "declined"), ("whole plan", PLAN, "declined")]
    assert stored(inside, "s")[1:] == expected


def record(kind, **data):
    return {"type": kind, "data": data}


def copilot_call(id, name, arguments, **result):
    start = record("tool.execution_start", toolCallId=id, toolName=name, arguments=arguments)
    return [start, record("tool.execution_complete", toolCallId=id, success="error" not in result, **result)]


def copilot_live(inside, *records):
    """What is stored of a session of which only the prompt's hook has come."""
    path = write(inside, "copilot", [record("user.message", content=GOAL), *records])
    payload = {"sessionId": "s", "cwd": str(inside.repo), "prompt": f"[[PLAN]] {GOAL}", "transcriptPath": str(path)}
    inside.hook("copilot", "userPromptSubmitted", payload, ago=timedelta(minutes=10))
    inside.brief()
    prompt, *rest = stored(inside, "s")
    assert prompt == ("person", GOAL) and take(inside, path).added == 0
    return rest


@pytest.mark.parametrize(
    ("message", "code", "outcome"),
    [
        ("The user rejected this tool call.", "rejected", "declined"),
        ("Permission to run this tool was denied due to the following rules: `shell(git push)`", "denied", "blocked"),
        ("Permission denied and could not request permission from user", "denied", "blocked"),
    ],
)
def test_a_call_that_copilot_may_not_run_is_no_failure(inside, message, code, outcome):
    call = copilot_call("1", "bash", {"command": "git push"}, error={"message": message, "code": code})

    assert copilot_live(inside, *call) == [("git push", outcome)]


def test_a_command_whose_dialog_the_person_escapes_in_copilot_is_declined(inside):
    start, _ = copilot_call("1", "bash", {"command": "git push"})
    closed = record("permission.completed", toolCallId="1", result={"kind": "cancelled", "reason": "Session aborted"})

    events = copilot_live(inside, start, closed, record("abort", reason="user_initiated"))

    assert events == [("git push", "declined"), ("interrupt",)]


def test_a_plan_that_the_person_dismisses_in_copilot_is_kept_without_made_up_feedback(inside):
    message = (
        "Plan not approved. User feedback:\n\nUser requested changes but did not provide specific feedback.\n\n"
        "Please update the plan based on this feedback and try again."
    )
    start, end = copilot_call(
        "1", "exit_plan_mode", {"summary": "Swap"}, error={"message": message, "code": "rejected"}
    )
    answer = record("human_response.recorded", toolCallId="1", response={"planContent": PLAN, "approved": False})

    assert copilot_live(inside, start, answer, end) == [
        ("exit_plan_mode", "declined"),
        ("whole plan", PLAN, "declined"),
    ]


def test_a_command_that_a_message_moves_to_the_background_has_passed_only_once_it_ends(inside):
    moved = "<command with shellId: 2 moved to background by the user. You will be automatically notified.>"
    ended = "1 failed\n<shellId: 2 completed with exit code 1>"
    path = write(
        inside,
        "copilot",
        [
            *copilot_call("1", "bash", {"command": "pytest"}, result={"content": moved}),
            *copilot_call("2", "read_bash", {"shellId": "2"}, result={"content": ended}),
        ],
    )

    take(inside, path)

    assert stored(inside, "s") == [("pytest", "unknown"), ("pytest", "failed")]


def test_a_failed_compaction_is_none_and_a_credit_limit_is_no_interrupt(inside):
    records = record("session.compaction_complete", success=False), record("abort", reason="autopilot_credit_limit")

    assert copilot_live(inside, *records) == [("error", "autopilot credit limit")]
