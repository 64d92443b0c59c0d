import gzip
import hashlib
import json
import re
import shutil
import tarfile
from contextlib import closing

import apsw
import pytest

from afterword.episodes.ops import handoffs
from afterword.importers import transcripts
from afterword.importers.cli.import_ import offer_import
from afterword.importers.ops import import_
from afterword.model.errors import Invalid
from afterword.model.event import Kind, Outcome

from tests.helpers.inside import section
from tests.helpers.machine import FIXTURES
from tests.helpers.recordings import (
    PROMPT,
    check_the_recorded_session,
    only_session,
    recorded,
    replay,
    through_the_plugin,
)
from tests.helpers.transcripts import CODEX, take

CLAUDE = FIXTURES / "claude-code/transcript.jsonl"
COPILOT = FIXTURES / "copilot/transcript.jsonl"
GEMINI = FIXTURES / "gemini/transcript.jsonl"
OPENCODE = FIXTURES / "opencode/transcript.json"
GEMINI_SESSION = "496236a9-651f-47c3-bbf8-b87a0b9008e3"


def placed(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


def lay_out(home, agent):
    """The recorded session's files, where the agent keeps them."""
    match agent:
        case "claude-code":
            return [placed(CLAUDE, home / ".claude/projects/-home-dev-project/one.jsonl")]
        case "codex":
            return [placed(CODEX, home / ".codex/sessions/2026/12/25/rollout.jsonl")]
        case "copilot":
            return [placed(COPILOT, home / ".copilot/session-state/one/events.jsonl")]
        case "gemini":
            chats = home / ".gemini/tmp/project/chats"
            child = placed(GEMINI.with_name("transcript-subagent.jsonl"), chats / GEMINI_SESSION / "child.jsonl")
            (chats.parent / ".project_root").write_text("/home/dev/project")
            (chats.parent / "logs.json").write_text("[]")
            return [placed(GEMINI, chats / "session-one.jsonl"), child]
    (folder := home / ".local/share/opencode").mkdir(parents=True)
    with closing(apsw.Connection(str(folder / "opencode.db"))) as database:
        database.pragma("journal_mode", "wal")
        database.execute((FIXTURES / "opencode/database.sql").read_text())
    return [folder / "opencode.db"]


def test_with_no_path_it_reads_the_agents_own_folders(machine):
    for agent in ("claude-code", "codex", "gemini", "copilot", "opencode"):
        lay_out(machine.user_home, agent)

    assert machine.json("import", "--from=codex")["sessions"] == 1
    rest = machine.json("import")
    assert (rest["sessions"], rest["unchanged"], rest["projects"], rest["skipped"]) == (4, 1, ["project"], [])
    assert "Read 0 files: 0 new events.\nUnchanged since the last import: 6 files." in machine.run("import").stdout
    assert "Read 6 files: 0 new events." in machine.run("import", "--again").stdout
    assert machine.settle()["memories"] == 6  # Five pages, and the profile of their project.


def test_the_offer_imports_only_if_it_is_taken(machine, monkeypatch):
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    asked = []
    assert offer_import(asked.append) == ""
    lay_out(machine.user_home, "copilot")

    assert "whenever you like" in offer_import(asked.append)
    assert re.fullmatch(r"Import your past sessions now \(1 file, [\d.]+kB\)\?", *asked)
    assert "from 1 session, in: project." in offer_import(lambda _: True)


@pytest.mark.parametrize("agent", ["gemini", "copilot", "opencode"])
def test_a_recorded_session_gives_the_events_that_its_hooks_would(inside, tmp_path, agent):
    assert {take(inside, path).agent for path in lay_out(tmp_path, agent)} == {agent}

    events = only_session(inside)
    check_the_recorded_session(events)
    assert (events[0].text, events[-1].text) == (PROMPT, "Fixed add() in app.py; the tests pass.")
    assert f"{events[0].time:%F}" == "2026-12-25" and events[0].time < events[-1].time


@pytest.mark.parametrize("agent", ["gemini", "copilot", "opencode"])
def test_what_hooks_captured_is_not_added_again(inside, tmp_path, agent):
    replay(inside, agent, through_the_plugin(tmp_path) if agent == "opencode" else recorded(agent))
    hooked = only_session(inside)

    for path in [OPENCODE] if agent == "opencode" else lay_out(tmp_path, agent):
        assert take(inside, path).known > 0

    added = [event.text for event in only_session(inside) if event not in hooked]
    assert added == (["Fixed add() in app.py; the tests pass."] if agent == "copilot" else [])  # No hook has it.


def gemini_chat(path, *messages, folder="/home/dev/shop"):
    header = {"sessionId": "g", "projectHash": hashlib.sha256(folder.encode()).hexdigest()}
    numbered = [{"id": str(number), **message} for number, message in enumerate(messages)]
    path.write_text(json.dumps({**header, "messages": numbered}, indent=2))
    return path


def gemini_call(id, name, status="success", **arguments):
    return {"id": id, "name": name, "args": arguments, "status": status}


def test_a_call_without_an_id_is_matched_once_and_a_joined_reply_covers_its_parts(inside, tmp_path):
    gemini = inside.session("g", agent="gemini")
    gemini.send("AfterTool", tool_name="run_shell_command", tool_input={"command": "make"}, tool_use_id="")
    gemini.send("AfterAgent", prompt_response="Building.\nBuilt.")
    calls = [gemini_call(id, "run_shell_command", command="make") for id in "ab"]
    said = [{"type": "gemini", "content": "Building.", "toolCalls": calls}, {"type": "gemini", "content": "Built."}]
    path = gemini_chat(tmp_path / "chat.json", *said)

    assert [take(inside, path, again=True).added for _ in range(2)] == [1, 0]
    assert sorted(event.kind for event in inside.events("g")) == [Kind.REPLY, Kind.TOOL, Kind.TOOL]


def test_an_older_gemini_chat_finds_its_folder_by_its_hash(inside, tmp_path):
    call = gemini_call("a", "replace", "cancelled", file_path="/home/dev/shop/src/cart.py")
    path = gemini_chat(
        tmp_path / "chat.json", {"type": "user", "content": "Fix"}, {"type": "gemini", "toolCalls": [call]}
    )

    assert take(inside, path).projects == {"shop"}
    assert [(e.files, e.outcome) for e in inside.events("g")[1:]] == [(("src/cart.py",), Outcome.DECLINED)]


@pytest.mark.parametrize("source", [CLAUDE, CODEX, COPILOT, GEMINI])
def test_unknown_records_and_a_cut_last_line_cost_only_themselves(inside, tmp_path, source):
    odd = b'{"type": "unheard-of", "data": 7, "payload": [], "toolCalls": 1}\n[1]\n"text"\n'
    (path := tmp_path / "cut.jsonl").write_bytes(source.read_bytes().replace(b"\n", b"\n" + odd) + b'{"type": "\xc3')

    assert take(inside, path).damaged_lines == 1
    assert take(inside, source).added == 0


def test_a_document_that_was_cut_short_keeps_the_messages_before_the_cut(inside, tmp_path):
    text = OPENCODE.read_text()
    (path := tmp_path / "cut.json").write_text(text[: text.rindex("the tests pass")])

    assert take(inside, path).damaged_lines == 1
    assert take(inside, OPENCODE).added == 1


def test_a_damaged_row_costs_only_itself_and_a_row_still_in_the_log_is_seen(inside, tmp_path):
    [path] = lay_out(tmp_path, "opencode")
    with closing(apsw.Connection(str(path))) as opencode:
        row = opencode.execute("SELECT data, id FROM part WHERE data LIKE '%the tests pass%'").get
        opencode.execute("UPDATE part SET data = '{' WHERE id = ?", row[1:])
        assert take(inside, path).damaged_lines == 1
        assert take(inside, path).unchanged

        opencode.execute("UPDATE part SET data = ? WHERE id = ?", row)
        assert take(inside, path).added == 1


@pytest.mark.local_only
def test_a_wrong_format_is_named(inside, tmp_path):
    with closing(apsw.Connection(str(tmp_path / "other.db"))) as database:
        database.execute("CREATE TABLE notes (text)")
    (tmp_path / "broken.db").write_bytes(b"SQLite format 3\0" + b"x" * 200)
    (tmp_path / "packed.gz").write_bytes(gzip.compress(tarfile.TarInfo("journal").tobuf()))
    (tmp_path / "notes.txt").write_text("Buy milk")
    causes = {
        "other.db": "an SQLite database",
        "broken.db": "cannot be read",
        "packed.gz": "tar archive.*Unpack it first.*backup --restore",
        "notes.txt": "not JSON",
    }

    for name, cause in causes.items():
        with pytest.raises(Invalid, match=cause):
            take(inside, tmp_path / name)


def test_an_interrupted_import_goes_on_without_reading_finished_files(inside, monkeypatch):
    take(inside, CODEX)
    commit, batches = inside.store.commit, []

    def failing(records, actor):
        if len(batches) == 2:
            raise KeyboardInterrupt
        batches.append(records)
        return commit(records, actor)

    monkeypatch.setattr(transcripts, "_BATCH_SIZE", 3)
    monkeypatch.setattr(inside.store, "commit", failing)
    with pytest.raises(KeyboardInterrupt):
        take(inside, CLAUDE)
    inside.reopen()

    rest = take(inside, CLAUDE)
    assert (rest.known, rest.unchanged) == (3, False) and rest.added > 0
    monkeypatch.delattr(import_, "read_transcript")
    assert [take(inside, path).unchanged for path in (CODEX, CLAUDE)] == [True, True]


@pytest.mark.local_only
def test_a_file_is_read_again_if_it_or_the_project_changed_or_the_store_lost_it(inside, tmp_path):
    lines = CLAUDE.read_text().splitlines(keepends=True)
    (path := tmp_path / "one.jsonl").write_text("".join(lines[: len(lines) // 2]))
    take(inside, path)
    shutil.copytree(inside.home.journal, tmp_path / "backup")
    path.write_text("".join(lines))
    assert (grown := take(inside, path).added) > 0

    shutil.copytree(tmp_path / "backup", inside.home.journal, dirs_exist_ok=True)
    inside.reopen()

    assert take(inside, path).added == grown
    assert take(inside, path, project="other").projects == {"other"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-be", "utf-32"])
def test_accents_survive_any_encoding(inside, tmp_path, encoding):
    record = {"type": "user", "sessionId": "s", "message": {"content": "Café – 5 €"}}
    (path := tmp_path / "t.jsonl").write_text(json.dumps(record, ensure_ascii=False), encoding=encoding)
    take(inside, path)

    assert [event.text for event in inside.events("s")] == ["Café – 5 €"]


def test_a_bad_file_costs_only_itself_and_is_named(machine):
    (folder := machine.folder / "old").mkdir()
    (folder / "cut.jsonl").write_bytes(b'{"type": "unheard-of"}\nnot json\n' + CLAUDE.read_bytes() + b'{"type": "us')
    (folder / "empty.jsonl").touch()
    (folder / "other.jsonl").write_text('{"a": 1}\n')

    result = machine.json("import", folder, "--project=archive")

    assert (result["files"], result["damaged_lines"], result["projects"]) == (2, 2, ["archive"])
    [skipped] = result["skipped"]
    assert skipped["path"] == str(folder / "other.jsonl")
    assert skipped["reason"].startswith("It is JSON of another kind, and no transcript of Claude Code, Codex")
    assert "Fixed add() in app.py; the tests pass." in [
        r["text"] for r in machine.json("search", "fixed", "--project=archive")["results"]
    ]
    assert "It is a transcript of Codex" in machine.error("import", CODEX, "--from=claude-code")
    assert "no file or folder" in machine.error("import", "nowhere")
    assert "Choose from claude-code, codex" in machine.error("import", "--from=clippy")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("source", [CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE])
def test_a_file_saved_on_windows_gives_the_same_events(inside, tmp_path, source, encoding):
    (saved := tmp_path / "saved.jsonl").write_text(source.read_text(), encoding=encoding, newline="\r\n")
    first = inside.do(import_.import_file, path=str(source))

    second = inside.do(import_.import_file, path=str(saved))

    assert (second.added, second.known, second.damaged_lines) == (0, first.added, 0)


def test_a_transcript_that_grew_adds_only_the_rest(inside, tmp_path):
    lines = CLAUDE.read_text().splitlines(keepends=True)
    (growing := tmp_path / "growing.jsonl").write_text("".join(lines[: len(lines) // 2]))
    first = inside.do(import_.import_file, path=str(growing))

    second = inside.do(import_.import_file, path=str(CLAUDE))

    assert second.known == first.added > 0 < second.added


@pytest.mark.parametrize("folder", ["", "relative/shop"])
def test_a_record_without_a_usable_folder_is_still_imported(inside, tmp_path, folder):
    record = {"type": "user", "sessionId": "s", "cwd": folder, "message": {"content": "Fix it"}}
    (path := tmp_path / "t.jsonl").write_text(json.dumps(record))

    assert [inside.do(import_.import_file, path=str(path)).added for _ in range(2)] == [1, 0]


def test_what_fix_these_refers_to_is_part_of_the_goal(inside, tmp_path):
    said = [
        "<bash-input>mypy</bash-input>",
        "<bash-stdout>a.py:1: error: Bad type\nFound 1 error</bash-stdout>",
        "fix these",
    ]
    records = [
        {"type": "user", "sessionId": "s", "cwd": str(inside.repo), "message": {"content": text}} for text in said
    ]
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    inside.do(import_.import_file, path=str(path))

    assert section(inside.brief(), "Goal") == "fix these (just after `mypy` failed (a.py:1: error: Bad type))"


def test_every_real_transcript_imports_once(machine, real_transcripts):
    folders = [real_transcripts / agent for agent in ("claude-code", "codex", "gemini", "copilot", "opencode")]
    for folder in folders:
        first = machine.json("import", folder)
        assert first["added"] > 0
        assert (first["files"], first["skipped"]) == (
            len(set(folder.rglob("*.json*")) - set(folder.rglob("*.meta.json"))),
            [],
        )
    before = machine.settle()

    assert {machine.json("import", folder, "--again")["added"] for folder in folders} == {0}
    assert machine.settle() == before
    assert before["warnings"] == []


def test_every_real_session_with_a_prompt_has_a_goal_and_none_is_noise(inside, real_transcripts):
    prompted = set()
    for path in (real_transcripts / "claude-code").rglob("*.jsonl"):
        inside.do(import_.import_file, path=str(path))
        for record in map(json.loads, path.read_text().splitlines()):
            if record["type"] == "assistant" and not record["isSidechain"]:
                prompted.add(record["sessionId"])
    sessions = [s for project in inside.store.projects() for s in inside.store.sessions(project.id, limit=99)]

    assert {session.id for session in sessions} >= prompted
    for session in sessions:
        handoff = inside.do(handoffs.handoff, project=session.project, session=session.id).context
        assert re.match(r"\w", section(handoff, "Goal")), handoff
        assert not re.search(r"<(command-|local-command|bash-|ide_|system-reminder)|Caveat:|\[redacted", handoff), (
            handoff
        )
