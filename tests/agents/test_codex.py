"""What is stored of a Codex transcript. tests/e2e/test_interactive.py has the newest format, from the real program."""

import json
from datetime import timedelta

import pytest

from afterword.agents.codex_scripts import calls_in
from afterword.model.event import Kind, now

from tests.helpers.transcripts import take

PLAN = "# Quote the fields\n\nThe writer joins them with commas.\n\n1. Use csv.writer\n2. Add a test"
FAILED = "FAILED test_export.py::test_quotes\n1 failed in 0.1s"


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def turn(prompt, *records, mode="default", id="t1"):
    return [
        event("task_started", turn_id=id, collaboration_mode_kind=mode),
        event("user_message", message=prompt),
        *records,
    ]


def say(text, phase="final_answer"):
    return event("agent_message", message=text, phase=phase)


def call(id, name, arguments, *output):
    """A result of several texts is a list."""
    kind, given = (
        ("custom_tool_call", {"input": arguments})
        if name == "exec"
        else ("function_call", {"arguments": json.dumps(arguments)})
    )
    result = output[0] if len(output) == 1 else [{"type": "input_text", "text": text} for text in output]
    return [
        {"type": "response_item", "payload": {"type": kind, "call_id": id, "name": name, **given}},
        {"type": "response_item", "payload": {"type": f"{kind}_output", "call_id": id, "output": result}},
    ]


def header(state="completed"):
    return f"Script {state}\nWall time 0.1 seconds\nOutput:\n"


def chunk(output, **fields):
    return json.dumps({"chunk_id": "a1", **fields, "output": output})


def run(command):
    return f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"


PATCHED = event(
    "patch_apply_end", call_id="exec-1", success=True, changes={"export.py": {"unified_diff": "+import csv"}}
)
PROPOSAL = event("item_completed", item={"type": "Plan", "id": "p1", "text": PLAN})


@pytest.fixture
def stored(inside):
    """Imports the records, twice, and gives the session's events."""
    start = now() - timedelta(hours=1)

    def import_records(records):
        meta = {"type": "session_meta", "payload": {"id": "one", "cwd": str(inside.repo)}}
        lines = [
            json.dumps(record | {"timestamp": (start + timedelta(seconds=number)).isoformat()})
            for number, record in enumerate([meta, *records])
        ]
        for name in ("rollout-1-one.jsonl", "rollout-2-one.jsonl"):
            (path := inside.repo.parent / name).write_text("\n".join(lines) + "\n")
            added = take(inside, path).added
        assert added == 0
        return inside.events("one")

    return import_records


def commands(events):
    return [(each.command, each.outcome, each.exit_code) for each in events if each.command]


@pytest.mark.parametrize(
    ("prompt", "mode", "outcomes"),
    [
        (f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}", "default", ["unknown", "ok"]),
        ("implement that plan, but keep the header", "default", ["unknown", "ok"]),
        ("Implement the plan in two steps: how would that look?", "plan", ["unknown"]),
        ("Don't implement the plan", "default", ["unknown"]),
    ],
)
def test_a_plan_is_stored_whole_and_again_once_it_is_approved(stored, prompt, mode, outcomes):
    proposed = turn("Fix the export", PROPOSAL, event("task_complete"), mode="plan")
    stored(proposed)

    events = stored([*proposed, *turn(prompt, mode=mode, id="t2")])

    assert [(each.text, each.outcome) for each in events if each.kind is Kind.PLAN] == [
        (PLAN, each) for each in outcomes
    ]


@pytest.mark.parametrize(
    ("ending", "last"),
    [
        ([], ("The comma is the cause.", True)),
        ([say("Quoted."), event("task_complete")], ("Quoted.", False)),
        ([PROPOSAL, event("task_complete")], ("", False)),
    ],
)
def test_only_a_finished_turn_ends_with_a_last_reply(stored, ending, last):
    events = stored(turn("Fix the export", say("The comma is the cause.", "commentary"), *ending))

    assert (events[-1].kind, events[-1].text, events[-1].is_mid_turn) == (Kind.REPLY, *last)


@pytest.mark.parametrize(
    ("info", "message", "cause"),
    [
        ("usage_limit_exceeded", "Try again tomorrow.", "usage limit"),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, "Last status: 429", "rate limit"),
        ("other", "The stream ended.", "API error"),
    ],
)
def test_an_error_is_stored_once_with_its_cause(stored, info, message, cause):
    error = {"message": message, "codex_error_info": info}
    ending = [event("error", **error), event("task_complete", turn_id="t1", error=error)]

    events = stored(turn("Fix the export", say("Looking.", "commentary"), *ending))

    assert [(each.kind, each.title, each.text) for each in events[2:]] == [(Kind.ERROR, cause, message)]


def test_an_encrypted_summary_leaves_only_the_compaction(stored):
    events = stored(turn("Fix the export", {"type": "compacted", "payload": {"message": ""}}))

    assert [each.kind for each in events] == [Kind.PROMPT, Kind.COMPACTION]


@pytest.mark.parametrize(
    ("result", "outcome", "answers"),
    [
        ({"b": {"answers": ["No", "it is slow"]}, "a": {"answers": ["Commas"]}}, "ok", "1. Commas\n2. No; it is slow"),
        ({}, "unknown", ""),
    ],
)
def test_answers_are_in_the_order_of_their_questions(stored, result, outcome, answers):
    questions = [{"id": "a", "question": "Which separator?"}, {"id": "b", "question": "Sort the rows?"}]
    asking = call("c1", "request_user_input", {"questions": questions}, json.dumps({"answers": result}))

    question = stored(turn("Fix the export", *asking))[-1]

    assert (question.title, question.outcome) == ("1. Which separator?\n2. Sort the rows?", outcome)
    assert question.text == answers


def test_a_declined_patch_is_no_edit(stored):
    item = {"type": "FileChange", "id": "e1", "status": "declined", "changes": {"export.py": {"unified_diff": "+x"}}}

    assert stored(turn("Fix the export", event("item_completed", item=item)))[-1].outcome == "declined"


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        (
            'await tools.a({"cmd": "ls \\"x\\"\\n", n: -1.5, on: true,})',
            [("a", {"cmd": 'ls "x"\n', "n": -1.5, "on": True})],
        ),
        ("tools.a({cmd: 'it\\'s (\\u00e9)', /* why */ all: [`x`,]})", [("a", {"cmd": "it's (é)", "all": ["x"]})]),
        ("tools.a({cmd: `ls ${folder}`}); tools.b({cmd}); tools.c({cmd: 'a' + b})", [(name, None) for name in "abc"]),
        ("tools.a({cmd: await tools.b({})})", [("a", None), ("b", {})]),
        ('const patch = "tools.a({})"; // tools.b({})\ntools.c(patch)', [("c", None)]),
        ('tools.a({cmd: "never closed\\', [("a", None)]),
    ],
)
def test_only_literal_arguments_are_read_from_a_script(script, calls):
    assert [(each.name, each.arguments.value) for each in calls_in(script)] == calls


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (call("c1", "exec", run("pytest"), header(), chunk(FAILED, exit_code=1)), [("pytest", "failed", 1)]),
        (call("c1", "exec", run("pytest"), header(), FAILED), [("pytest", "failed", None)]),
        (call("c1", "exec", run("git push"), "aborted by user after 3.0s"), [("git push", "declined", None)]),
        (call("c1", "exec", run("pytest"), header("failed"), "Script error: no such tool"), []),
        (
            call("c1", "exec", run("ruff") + run("pytest"), header(), chunk("", exit_code=0), chunk("", exit_code=2)),
            [("ruff", "ok", 0), ("pytest", "failed", 2)],
        ),
        (
            call("c1", "exec", run("ruff") + run("pytest"), header(), FAILED),
            [("ruff", "unknown", None), ("pytest", "unknown", None)],
        ),
        (
            [
                *call("c1", "exec", run("pytest"), header("running with cell ID 7")),
                *call("c2", "wait", {"cell_id": "7"}, header("running with cell ID 7")),
                *call("c3", "wait", {"cell_id": "7"}, header(), chunk("", session_id=5)),
                *call("c4", "exec", "text(await tools.write_stdin({session_id: 5}))", header(), chunk("", exit_code=1)),
            ],
            [("pytest", "failed", 1)],
        ),
        (
            [
                *call("c1", "exec_command", {"cmd": "pytest"}, "Process running with session ID 5\nOutput:\n"),
                PATCHED,
                *call("c2", "write_stdin", {"session_id": 5}, "Process exited with code 0\nOutput:\n2 passed"),
            ],
            [("pytest", "unknown", 0)],
        ),
    ],
    ids=["result", "output", "declined", "never run", "two", "one text of two", "waited for", "edited meanwhile"],
)
def test_a_command_without_a_record_has_the_outcome_that_the_model_saw(stored, records, expected):
    assert commands(stored(turn("Fix the export", *records))) == expected


def test_a_scripts_command_with_a_record_is_stored_once(stored):
    asked, answered = call("c1", "exec", run("pytest"), header(), FAILED)
    record = event("exec_command_end", call_id="exec-1", command=["pytest"], exit_code=1)

    assert commands(stored(turn("Fix the export", asked, record, answered))) == [("pytest", "failed", 1)]


def test_a_scripts_patch_names_its_files(stored):
    asked, answered = call("c1", "exec", "text(await tools.apply_patch(patch))", header(), "{}")

    events = stored(turn("Fix the export", asked, PATCHED, answered))

    assert [(each.action, each.files, each.text) for each in events[1:]] == [("edit", ("export.py",), "import csv")]


def test_import_adds_only_the_scripts_commands_that_no_hook_delivered(inside, stored):
    agent = inside.session("one", agent="codex")
    agent.prompt("Fix the export")
    agent.send(
        "PostToolUse", tool_name="Bash", tool_input={"command": "pytest"}, tool_response=FAILED, tool_use_id="exec-1"
    )
    twice = [record for id in ("c1", "c2") for record in call(id, "exec", run("pytest"), header(), FAILED)]

    assert commands(stored(turn("Fix the export", *twice))) == [("pytest", "failed", None)] * 2
