"""OpenCode's stores of each age: JSON files, the tables of OpenCode 1, and those of OpenCode 2."""

import json
from contextlib import closing

import apsw
import pytest

from afterword.model.event import Kind, Outcome
from afterword.model.speaker import apply_amendments

from tests.helpers.peer_data import write
from tests.helpers.transcripts import take

START = 1_780_000_000_000
TABLES = """
CREATE TABLE session(id, parent_id, directory, time_created);
CREATE TABLE message(id, session_id, time_created, data);
CREATE TABLE part(id, message_id, time_created, data);
CREATE TABLE session_v2(id, parent_id, directory, time_created, fork_session_id, revert);
CREATE TABLE session_message(id, session_id, type, seq, data);
"""


def database(inside, messages, *, revert=None, old=()):
    """One session of OpenCode 2. `old` has the messages that OpenCode 1 stored of it, each a role and a text."""
    path = inside.repo.parent / "opencode.db"
    with closing(apsw.Connection(str(path))) as db:
        db.execute(TABLES)
        header = ("ses_1", str(inside.repo), START)
        db.execute("INSERT INTO session_v2 VALUES (?, NULL, ?, ?, NULL, ?)", (*header, revert and json.dumps(revert)))
        if old:
            db.execute("INSERT INTO session VALUES (?, NULL, ?, ?)", header)
        for n, (role, text) in enumerate(old):
            info, part = {"role": role, "time": {"created": START + n}}, {"type": "text", "text": text}
            db.execute("INSERT INTO message VALUES (?, 'ses_1', ?, ?)", (f"msg_{n}", n, json.dumps(info)))
            db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (f"prt_{n}", f"msg_{n}", n, json.dumps(part)))
        for n, (kind, data) in enumerate(messages):
            text = data if isinstance(data, str) else json.dumps({"time": {"created": START + n}, **data})
            db.execute("INSERT INTO session_message VALUES (?, 'ses_1', ?, ?, ?)", (f"msg_{n}", kind, n, text))
    return path


def asks(text):
    return "user", {"text": text}


def says(text):
    return "assistant", {"content": [{"type": "text", "text": text}]}


def calls(name, arguments, **state):
    state = {"status": "error" if "error" in state else "completed", "input": arguments, **state}
    return "assistant", {"content": [{"type": "tool", "id": "call_1", "name": name, "state": state}]}


def texts(inside):
    return [event.text for event in apply_amendments(inside.events("ses_1"))]


def test_what_opencode_2_copied_from_1_comes_once(inside):
    old = [("user", "Rename the cart."), ("assistant", "It is a basket now.")]
    take(inside, database(inside, [asks(old[0][1]), says(old[1][1]), asks("Go on."), says("Done.")], old=old))
    assert texts(inside) == ["Rename the cart.", "It is a basket now.", "Go on.", "Done."]


def test_a_damaged_message_costs_only_itself(inside):
    assert take(inside, database(inside, [asks("Go on."), ("user", "{"), says("Done.")])).damaged_lines == 1
    assert texts(inside) == ["Go on.", "Done."]


def test_what_was_undone_is_taken_back(inside):
    messages = [asks("Add."), says("Added."), asks("Multiply."), says("Multiplied."), asks("Divide.")]
    take(inside, database(inside, messages, revert={"messageID": "msg_2"}))
    assert texts(inside) == ["Add.", "Added."]


def test_an_export_of_opencode_2_is_read_without_a_commands_template(inside):
    review = (
        "You are a code reviewer. Your job is to review code changes.\n\n---\n\nInput: main\n\n---\n\n## Determining"
    )
    messages = [{"id": "msg_1", "type": "user", "text": review}, {"id": "msg_2", "type": "synthetic", "text": "Plan."}]
    export = {"info": {"id": "ses_1", "location": {"directory": str(inside.repo)}}, "messages": messages}
    write(path := inside.repo.parent / "export.json", json.dumps(export))
    take(inside, path)
    assert texts(inside) == ["/review main"]


@pytest.mark.parametrize(
    ("state", "outcome", "text"),
    [
        ({"metadata": {"exit": 0}}, Outcome.OK, "3 passed"),
        ({"metadata": {"timeout": True}}, Outcome.FAILED, "3 passed"),
        ({"metadata": {"signal": "SIGKILL"}}, Outcome.FAILED, "3 passed"),
        ({"metadata": {"status": "running", "shellID": "sh_1"}}, Outcome.UNKNOWN, "3 passed"),
        ({"error": {"type": "aborted", "message": "The user declined this tool call"}}, Outcome.DECLINED, ""),
        ({"error": {"type": "permission.rejected", "message": "Use tox."}}, Outcome.DECLINED, "Use tox."),
        ({"error": {"type": "permission.rejected", "message": "Permission denied: shell"}}, Outcome.BLOCKED, None),
        ({"error": {"type": "aborted", "message": "Tool execution interrupted: shell"}}, Outcome.UNKNOWN, None),
    ],
)
def test_a_command_has_its_true_outcome(inside, state, outcome, text):
    content = [{"type": "text", "text": "3 passed"}, {"type": "text", "text": "How it ended"}]
    take(inside, database(inside, [calls("shell", {"command": "pytest"}, content=content, **state)]))
    [event] = inside.events("ses_1")
    assert (event.outcome, event.text) == (outcome, state["error"]["message"] if text is None else text)


@pytest.mark.parametrize(("tools", "is_kept"), [(["jira.search"], True), (["jira.search", "afterword.search"], False)])
def test_a_script_is_known_by_the_tools_that_it_called(inside, tools, is_kept):
    metadata = {"toolCalls": [{"tool": tool, "input": {"query": "cart"}} for tool in tools]}
    take(inside, database(inside, [asks("Look."), calls("execute", {"code": "…"}, metadata=metadata)]))
    assert [each.title for each in inside.events("ses_1") if each.kind is Kind.TOOL] == ["jira_search cart"] * is_kept


def test_the_json_storage_is_read_with_subagents_and_not_again_from_the_database(inside):
    storage = inside.repo.parent / "storage"
    for n, (session, parent) in enumerate([("ses_1", None), ("ses_2", "ses_1"), ("ses_3", "ses_2")]):
        header = {"id": session, "parentID": parent, "directory": str(inside.repo)}
        write(storage / f"session/p/{session}.json", json.dumps(header))
        write(storage / f"message/{session}/msg_{n}.json", json.dumps({"role": "user", "time": {"created": START + n}}))
        write(storage / f"part/msg_{n}/prt_{n}.json", json.dumps({"type": "text", "text": f"Task {n}"}))
    write(storage / "part/msg_0/prt_9.json", "{")

    assert [take(inside, path).damaged_lines for path in sorted(storage.glob("session/*/*"))] == [1, 0, 0]

    found = [(event.subagent, event.text) for event in inside.events("ses_1")]
    assert found == [("", "Task 0"), ("ses_2", "Task 1"), ("ses_3", "Task 2")]
    assert take(inside, database(inside, [], old=[("user", "Task 0")])).added == 0


@pytest.mark.parametrize(
    ("error", "outcome", "text"),
    [
        ("The user rejected permission to use this specific tool call.", Outcome.DECLINED, ""),
        (
            "The user rejected permission to use this specific tool call with the following feedback: Keep it.",
            Outcome.DECLINED,
            "Keep it.",
        ),
        ("No such file", Outcome.FAILED, "No such file"),
    ],
)
def test_opencode_1_tells_a_declined_edit_from_a_failed_one(inside, error, outcome, text):
    call = {"session": "ses_1", "cwd": str(inside.repo), "id": "c", "tool": "edit", "args": {"filePath": "app.py"}}
    inside.hook("opencode", "tool", {**call, "error": error})
    [event] = inside.events("ses_1")
    assert (event.title, event.outcome, event.text) == ("edit app.py", outcome, text)
