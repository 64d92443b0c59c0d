"""Import finds the sessions of Gemini CLI's and Copilot CLI's older and newer versions, and their projects."""

import hashlib
import json
from pathlib import Path

import msgspec
import pytest

from afterword.importers.sources import find_importable

from tests.helpers.stories import story
from tests.helpers.transcripts import take

START = "2025-10-01T10:00:00.000Z"


def write(path, *records):
    path = Path.home() / path
    path.parent.mkdir(parents=True, exist_ok=True)
    is_document = path.suffix == ".json"
    path.write_text("".join(json.dumps(each, indent=2 if is_document else None) + "\n" for each in records))


def numbered(*records):
    return [{"id": f"r{n}", "timestamp": f"2025-10-01T10:00:{n + 10}.000Z", **each} for n, each in enumerate(records)]


def import_all(inside, agent):
    """The story of the session `old`, after importing from the usual places. It must be of the one project."""
    for path in find_importable(None, agent):
        take(inside, path)
    assert [project.name for project in inside.store.projects()] == ["shop"]
    return story(msgspec.to_builtins(inside.events("old")))


GEMINI_MESSAGES = numbered({"type": "user", "content": "Fix add"}, {"type": "gemini", "content": "Fixed."})
GEMINI_STORY = [("person", "Fix add"), ("reply", "Fixed.")]


def gemini_header(inside):
    return {"sessionId": "old", "projectHash": hashlib.sha256(bytes(inside.repo)).hexdigest(), "startTime": START}


@pytest.mark.parametrize("listing", ["projects.json", "trustedFolders.json"])
def test_a_gemini_chat_that_names_no_path_is_placed_by_the_folders_in_its_config(inside, listing):
    header = gemini_header(inside)
    write(f".gemini/tmp/{header['projectHash']}/chats/session-1.json", header | {"messages": GEMINI_MESSAGES})
    folders = {"/somewhere/else": "other", str(inside.repo): "shop"}
    write(f".gemini/{listing}", {"projects": folders} if listing == "projects.json" else folders)

    assert import_all(inside, "gemini") == GEMINI_STORY


@pytest.mark.parametrize("store", [".gemini/tmp", ".cache/.gemini/tmp"])
def test_a_gemini_chat_that_was_copied_to_a_named_folder_and_resumed_is_one_session(inside, store):
    header = gemini_header(inside)
    for folder in (header["projectHash"], "shop"):
        write(f"{store}/{folder}/chats/session-1.json", header | {"messages": GEMINI_MESSAGES})
    more = {"id": "later", "timestamp": "2026-06-01T10:00:00.000Z", "type": "user", "content": [{"text": "Test it"}]}
    write(f"{store}/shop/chats/session-1.jsonl", header, *GEMINI_MESSAGES, more)
    (Path.home() / store / "shop/.project_root").write_text(str(inside.repo))
    write(f"{store}/../projects.json", {"projects": {str(inside.repo): "shop"}})

    assert import_all(inside, "gemini") == [*GEMINI_STORY, ("person", "Test it")]


def legacy_session(inside):
    def call(name, outcome, log="", **arguments):
        result = {"type": outcome, "log": log}
        return {"type": "tool_call_completed", "callId": log, "name": name, "arguments": arguments, "result": result}

    path = str(inside.repo / "src/app.py")
    timeline = numbered(
        {"type": "info", "text": "Logged in as user: dev"},
        {"type": "user", "text": "Fix add"},
        {"type": "copilot", "text": "I will look."},
        call("str_replace_editor", "success", "return a - b", command="view", path=path),
        call("str_replace_editor", "success", "diff", command="str_replace", path=path, new_str="return a + b"),
        call("bash", "success", "1 failed\n<exited with exit code 1>", command="pytest", sessionId="main"),
        call("bash", "rejected", command="git push"),
        {"type": "info", "text": "Operation cancelled by user"},
        {"type": "error", "text": "Unknown command: /undo"},
        {"type": "user", "text": "Do not push"},
        {"type": "copilot", "text": "Understood."},
    )
    return {"sessionId": "old", "startTime": START, "chatMessages": [], "timeline": timeline}


LEGACY_STORY = [
    ("person", "Fix add"),
    ("in mid-turn", "I will look."),
    ("read", "ok"),
    ("edit", "ok"),
    ("pytest", "failed"),
    ("git push", "declined"),
    ("interrupt",),
    ("person", "Do not push"),
    ("reply", "Understood."),
]
COPILOT_START = {"type": "session.start", "id": "start", "timestamp": START, "data": {"sessionId": "old"}}


@pytest.mark.parametrize("store", [".copilot", "state/.copilot"])
def test_copilots_first_sessions_are_read_from_their_timeline(inside, monkeypatch, store):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path.home() / "state"))
    write(f"{store}/history-session-state/session_old_1759312800000.json", legacy_session(inside))

    assert import_all(inside, "copilot") == LEGACY_STORY
    assert [event.files for event in inside.events("old") if event.files] == [("src/app.py",)] * 2


@pytest.mark.parametrize("is_original_kept", [False, True])
def test_a_first_session_that_a_later_copilot_resumed_is_whole_and_once(inside, is_original_kept):
    if is_original_kept:
        write(".copilot/history-session-state/session_old_1759312800000.json", legacy_session(inside))
    copied = {"type": "session.import_legacy", "data": {"legacySession": legacy_session(inside)}}
    more = {"type": "user.message", "id": "later", "timestamp": "2025-11-01T10:00:00Z", "data": {"content": "Test it"}}
    write(".copilot/session-state/old.jsonl", COPILOT_START, copied, more)

    assert import_all(inside, "copilot") == [*LEGACY_STORY, ("person", "Test it")]


@pytest.mark.parametrize(
    "evidence",
    [
        '{"type": "session.info", "data": {"message": "Folder REPO has been added to trusted folders."}}',
        '{"type": "tool.execution_start", "data": {"arguments": {"command": "cd REPO/src && make"}}}',
        '{"type": "tool.execution_start", "data": {"arguments": {"path": "REPO/src/app.py"}}}',
    ],
)
def test_a_flat_copilot_session_without_a_folder_is_placed_by_what_it_mentions(inside, evidence):
    prompt = {"type": "user.message", "data": {"content": "Fix add"}}
    records = numbered(prompt, json.loads(evidence.replace("REPO", str(inside.repo))))
    write(".copilot/session-state/old.jsonl", COPILOT_START, *records)

    assert import_all(inside, "copilot") == [("person", "Fix add")]
