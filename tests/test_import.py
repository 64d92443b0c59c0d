import json
import re
import shutil

import pytest

from afterword.operations import importing, recall

from inside import section
from machine import FIXTURES

CLAUDE = FIXTURES / "claude-code/transcript.jsonl"
CODEX = FIXTURES / "codex/transcript.jsonl"


def test_with_no_path_it_reads_the_agents_own_folders(machine):
    for source, folder in ((CLAUDE, ".claude/projects/-home-dev-project"), (CODEX, ".codex/sessions/2026/12/25")):
        (machine.user_home / folder).mkdir(parents=True)
        shutil.copy(source, machine.user_home / folder)

    assert machine.json("import", "--from=codex")["sessions"] == 1
    assert machine.json("import")["sessions"] == 1
    assert "0 new events" in machine.run("import").stdout
    assert machine.settle()["memories"] == 2


def test_a_bad_file_costs_only_itself_and_is_named(machine):
    (folder := machine.folder / "old").mkdir()
    (folder / "cut.jsonl").write_bytes(b'{"type": "unheard-of"}\nnot json\n' + CLAUDE.read_bytes() + b'{"type": "us')
    (folder / "empty.jsonl").touch()
    (folder / "other.jsonl").write_text('{"a": 1}\n')

    result = machine.json("import", folder, "--project=archive")

    assert (result["files"], result["damaged_lines"], result["projects"]) == (2, 2, ["archive"])
    assert result["skipped"] == [
        {"path": str(folder / "other.jsonl"), "reason": "It is not a Claude Code or Codex transcript."}
    ]
    assert "Fixed add() in app.py; the tests pass." in [
        r["text"] for r in machine.json("search", "fixed", "--project=archive")["results"]
    ]
    assert "It is a Codex transcript" in machine.error("import", CODEX, "--from=claude-code")
    assert "no file or folder" in machine.error("import", "nowhere")
    assert "Choose claude-code or codex" in machine.error("import", "--from=clippy")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("source", [CLAUDE, CODEX])
def test_a_file_saved_on_windows_gives_the_same_events(inside, tmp_path, source, encoding):
    (saved := tmp_path / "saved.jsonl").write_text(source.read_text(), encoding=encoding, newline="\r\n")
    first = inside.do(importing.import_file, path=str(source))

    second = inside.do(importing.import_file, path=str(saved))

    assert (second.added, second.known, second.damaged_lines) == (0, first.added, 0)


def test_a_transcript_that_grew_adds_only_the_rest(inside, tmp_path):
    lines = CLAUDE.read_text().splitlines(keepends=True)
    (growing := tmp_path / "growing.jsonl").write_text("".join(lines[: len(lines) // 2]))
    first = inside.do(importing.import_file, path=str(growing))

    second = inside.do(importing.import_file, path=str(CLAUDE))

    assert second.known == first.added > 0 < second.added


@pytest.mark.parametrize("folder", ["", "relative/shop"])
def test_a_record_without_a_usable_folder_is_still_imported(inside, tmp_path, folder):
    record = {"type": "user", "sessionId": "s", "cwd": folder, "message": {"content": "Fix it"}}
    (path := tmp_path / "t.jsonl").write_text(json.dumps(record))

    assert [inside.do(importing.import_file, path=str(path)).added for _ in range(2)] == [1, 0]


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
    inside.do(importing.import_file, path=str(path))

    assert section(inside.brief(), "Goal") == "fix these (just after `mypy` failed (a.py:1: error: Bad type))"


def test_every_real_transcript_imports_once(machine, real_transcripts):
    for agent in ("claude-code", "codex"):
        first = machine.json("import", real_transcripts / agent)
        assert (first["files"], first["skipped"]) == (len(list((real_transcripts / agent).rglob("*.jsonl"))), [])
    before = machine.settle()

    assert [machine.json("import", real_transcripts / agent)["added"] for agent in ("claude-code", "codex")] == [0, 0]
    assert machine.settle() == before
    assert before["warnings"] == []


def test_every_real_session_with_a_prompt_has_a_goal_and_none_is_noise(inside, real_transcripts):
    prompted = set()
    for path in (real_transcripts / "claude-code").rglob("*.jsonl"):
        inside.do(importing.import_file, path=str(path))
        for record in map(json.loads, path.read_text().splitlines()):
            if record["type"] == "assistant" and not record["isSidechain"]:
                prompted.add(record["sessionId"])
    sessions = [
        s for project in inside.store.projects() for s in inside.store.sessions(project.id, owner="local", limit=99)
    ]

    assert {session.id for session in sessions} >= prompted
    for session in sessions:
        handoff = inside.do(recall.handoff, project=session.project, session=session.id).context
        assert re.match(r"\w", section(handoff, "Goal")), handoff
        assert not re.search(r"<(command-|local-command|bash-|ide_|system-reminder)|Caveat:|\[redacted", handoff), (
            handoff
        )
