"""Import finds archived, compressed and older transcripts, and names each file that gives nothing."""

import gzip
import json
import os
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from afterword.agents import compressed_files
from afterword.agents.agent import application_folder
from afterword.importers.file_search import why_unreadable
from afterword.importers.sources import find_importable
from afterword.model.errors import Invalid
from afterword.model.event import Kind, Outcome

from tests.helpers.machine import FIXTURES, git
from tests.helpers.permissions import denied
from tests.helpers.transcripts import CODEX, codex_prompt, codex_records, take, write_records

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESS = {".zst": zstd.compress, ".gz": gzip.compress}


def compress(path, suffix, target=None):
    target = Path(f"{target or path}{suffix}")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(COMPRESS[suffix](path.read_bytes()))
    return target


def message(role, *texts):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text} for text in texts]}


def said(inside, session):
    return [(event.kind, event.command or event.text) for event in inside.events(session)]


def test_every_usual_place_is_searched(monkeypatch):
    home = Path.home()
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", "~/pi-by-variable")
    write_records(home / ".pi/agent/settings.json", [{"sessionDir": "~/pi-by-setting"}])
    transcripts = [
        ".codex/archived_sessions/rollout-a.jsonl",
        ".codex/archived_sessions/rollout-b.jsonl.zst",
        ".codex/sessions/2026/01/02/rollout-c.jsonl.gz",
        ".codex/sessions/rollout-2025-04-17-d.json",
        ".config/claude/projects/-shop/e.jsonl",
        ".claude/projects/-shop/f/subagents/workflows/w/agent-g.jsonl",
        "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig/projects/-shop/h.jsonl",
        ".cursor/projects/shop/agent-transcripts/i.txt",
        ".pi/agent/2025-12-25T10-00-00-000Z_j.jsonl",
        "pi-by-variable/k.jsonl",
        "pi-by-setting/l.jsonl",
        "synced/m.jsonl",
    ]
    for name in [*transcripts, ".codex/history.jsonl", ".pi/agent/run-history.jsonl"]:
        write_records(home / name, [])
    for name, target in (("-linked", "synced"), ("-moved", ".claude/projects/-shop"), ("loop", ".claude/projects")):
        (home / ".claude/projects" / name).symlink_to(home / target)

    assert sorted(path.resolve() for path in find_importable(None, "")) == sorted(home / each for each in transcripts)


@pytest.mark.parametrize("suffix", COMPRESS)
@pytest.mark.parametrize("source", [CODEX, FIXTURES / "claude-code/transcript.jsonl"])
def test_a_transcript_that_is_moved_and_compressed_doubles_nothing(inside, tmp_path, source, suffix):
    first = take(inside, source)

    second = take(inside, compress(source, suffix, tmp_path / "archived_sessions/one.jsonl"))

    assert (second.added, second.known, second.damaged_lines, second.why_nothing) == (0, first.added, 0, "")


@pytest.mark.parametrize("suffix", COMPRESS)
def test_compressed_data_that_is_cut_short_keeps_what_came_before(inside, tmp_path, suffix):
    lines = [json.dumps(each).encode() + b"\n" for each in codex_records("s", inside.repo, *map(codex_prompt, "AB"))]
    whole, cut = COMPRESS[suffix](b"".join(lines[:2])), COMPRESS[suffix](lines[2])[:12]
    (path := tmp_path / f"cut.jsonl{suffix}").write_bytes(whole + cut)

    assert take(inside, path).damaged_lines == 1
    assert said(inside, "s") == [(Kind.PROMPT, "A")]

    path.write_bytes(cut)
    with pytest.raises(Invalid, match="compressed data is cut short or damaged"):
        take(inside, path)


def test_decompressed_size_is_limited(inside, tmp_path, monkeypatch):
    monkeypatch.setattr(compressed_files, "MAX_DECOMPRESSED_BYTES", 1 << 20)
    (path := tmp_path / "big.jsonl.zst").write_bytes(zstd.compress(CODEX.read_bytes() + b" " * (2 << 20)))

    with pytest.raises(Invalid, match=r"more than 1 MiB.*Decompress it"):
        take(inside, path)


def test_a_fork_finds_its_parent_compressed_in_the_archive(inside, tmp_path):
    parent = write_records(tmp_path / "p.jsonl", codex_records("p", inside.repo, codex_prompt("Plan it")))
    compress(parent, ".zst", tmp_path / "archived_sessions/rollout-1-p.jsonl")
    fork = codex_records("f", inside.repo, codex_prompt("Plan it"), codex_prompt("Build it"), forked_from_id="p")

    take(inside, write_records(tmp_path / "sessions/2026/09/01/rollout-2-f.jsonl", fork))

    assert said(inside, "f") == [(Kind.PROMPT, "Build it")]


def test_messages_without_events_are_read_and_added_context_is_not(inside, tmp_path):
    items = [
        message("developer", "Be brief."),
        message("user", "# AGENTS.md instructions for /x\n\nUse tabs.", "<recommended_plugins>a</recommended_plugins>"),
        message("user", "Fix <b>the</b> cart"),
        message("assistant", "Fixed."),
    ]
    records = codex_records("s", inside.repo, *(("response_item", item) for item in items))

    take(inside, write_records(tmp_path / "t.jsonl", records))

    assert said(inside, "s") == [(Kind.PROMPT, "Fix <b>the</b> cart"), (Kind.REPLY, "Fixed.")]


@pytest.mark.parametrize("has_reply_event", [True, False])
def test_a_message_with_an_event_is_stored_once(inside, tmp_path, has_reply_event):
    records = [("response_item", message("user", "Fix it")), codex_prompt("Fix it")]
    records += [("event_msg", {"type": "agent_message", "message": "Fixed."})] * has_reply_event
    records.append(("response_item", message("assistant", "Fixed.")))

    take(inside, write_records(tmp_path / "t.jsonl", codex_records("s", inside.repo, *records)))

    assert said(inside, "s") == [(Kind.PROMPT, "Fix it"), (Kind.REPLY, "Fixed.")]


OLD_HEADER = {"id": "old", "timestamp": "2025-05-07T17:24:21.123Z", "instructions": None}
OLD_ITEMS = [
    message("user", "Go on"),
    {"type": "local_shell_call", "call_id": "c", "action": {"type": "exec", "command": ["bash", "-lc", "make"]}},
    {"type": "function_call_output", "call_id": "c", "output": '{"output":"No rule","metadata":{"exit_code":2}}'},
    message("assistant", "It fails."),
    message("user", "Go on"),
]


@pytest.mark.parametrize("place", ["cwd tag", "cwd line", "remote", "document"])
def test_codexs_oldest_formats_are_read(inside, tmp_path, place):
    git(inside.repo, "remote", "add", "origin", "git@git.example:acme/shop")
    inside.remember("The shop is open.")
    told = {"cwd tag": f"<cwd>{inside.repo}</cwd>", "cwd line": f"Current working directory: {inside.repo}"}
    context = message("user", f"<environment_context>\n{told.get(place, '')}\n</environment_context>")
    header = OLD_HEADER | ({"git": {"repository_url": "https://git.example/acme/shop"}} if place == "remote" else {})
    path = write_records(tmp_path / "t.jsonl", [header, {"record_type": "state"}, context, *OLD_ITEMS])
    if place == "document":
        (path := tmp_path / "t.json").write_text(json.dumps({"session": header, "items": OLD_ITEMS}, indent=2))

    assert take(inside, path).projects == {"codex" if place == "document" else "shop"}
    assert take(inside, path, again=True).added == 0
    assert [text for _, text in said(inside, "old")] == ["Go on", "make", "It fails.", "Go on"]
    call = inside.events("old")[1]
    assert (call.outcome, f"{call.time:%F}") == (Outcome.FAILED, "2025-05-07")


def test_a_session_that_names_no_folder_stays_out_if_any_known_repository_has_capture_off(inside, tmp_path):
    inside.remember("The shop is open.")
    (inside.repo / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    (path := tmp_path / "t.json").write_text(json.dumps({"session": OLD_HEADER, "items": OLD_ITEMS}, indent=2))

    imported = take(inside, path)

    assert imported.added == 0 and "Capture is switched off" in imported.why_nothing


CURSOR_TEXT = """\
user:
<user_query>
Deploy this:
assistant:
  on: true
</user_query>

A:
[Thinking] I should look.
Deploying.
[Tool call] Shell
  command: make deploy
  description: Deploy

[Tool result] Shell
TOKEN in a file

assistant:
It needs:

user:
  name: ci
"""


def test_cursors_text_transcript_is_read_unless_it_was_rewritten_as_jsonl(inside, tmp_path):
    (folder := tmp_path / "projects/shop/agent-transcripts").mkdir(parents=True)
    for name in ("old", "new"):
        (folder / f"{name}.txt").write_text(CURSOR_TEXT)
    write_records(folder / "new/new.jsonl", [{"role": "user", "message": {"content": "Deploy"}}])

    for path in find_importable(tmp_path / "projects", "cursor"):
        take(inside, path)

    assert said(inside, "new") == [(Kind.PROMPT, "Deploy")]
    assert said(inside, "old") == [
        (Kind.PROMPT, "Deploy this:\nassistant:\n  on: true"),
        (Kind.REPLY, "Deploying."),
        (Kind.TOOL, "make deploy"),
        (Kind.REPLY, "It needs:\n\nuser:\n  name: ci"),
    ]


def write_database(path, table, rows):
    path.parent.mkdir(parents=True)
    with closing(apsw.Connection(str(path))) as database:
        database.execute(f"CREATE TABLE {table} (key TEXT UNIQUE, value BLOB)")
        database.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(key, json.dumps(rows[key])) for key in rows])


def test_cursors_database_gives_the_chats_that_have_no_transcript(inside):
    user, transcripts = application_folder("Cursor/User")(), Path.home() / ".cursor/projects/shop/agent-transcripts"
    prompt = {"bubbleId": "z", "type": 1, "text": "Build it"}
    call = {"name": "run_terminal_cmd", "params": '{"command": "make"}', "result": '{"output": "Built"}'}
    rows = {
        "composerData:a": {"createdAt": 1746638661000, "fullConversationHeadersOnly": [prompt, {"bubbleId": "y"}]},
        "bubbleId:a:z": prompt,
        "bubbleId:a:y": {"bubbleId": "y", "type": 2, "toolFormerData": call},
        "composerData:b": {"conversation": [prompt]},
        "composerData:c": {"conversation": [prompt]},
        "composerData:d": "damaged",
    }
    write_database(user / "globalStorage/state.vscdb", "cursorDiskKV", rows)
    listed = {"composer.composerData": {"allComposers": [{"composerId": "a"}]}}
    write_database(user / "workspaceStorage/1/state.vscdb", "ItemTable", listed)
    write_records(user / "workspaceStorage/1/workspace.json", [{"folder": inside.repo.as_uri()}])
    write_records(transcripts / "c/c.jsonl", [])

    done = take(inside, *(path for path in find_importable(None, "cursor") if path.suffix == ".vscdb"))

    assert (done.sessions, done.projects, done.damaged_lines) == ({"a", "b"}, {"shop", "cursor"}, 1)
    assert said(inside, "a") == [(Kind.PROMPT, "Build it"), (Kind.TOOL, "make")]
    assert f"{inside.events('a')[1].time:%F}" == "2025-05-07"

    resumed = [{"role": "user", "message": {"content": "Build it"}}] * 2
    assert take(inside, write_records(transcripts / "a/a.jsonl", resumed)).added == 1


def test_a_session_that_pi_has_given_ids_since_doubles_nothing(inside, tmp_path):
    header = {"type": "session", "id": "p", "cwd": str(inside.repo)}
    prompt = {"type": "message", "timestamp": "2025-11-20T10:00:00Z", "message": {"role": "user", "content": "Go on"}}
    take(inside, write_records(tmp_path / "p.jsonl", [header, prompt]))

    take(inside, write_records(tmp_path / "p.jsonl", [header, {**prompt, "id": "1"}, {**prompt, "id": "2"}]))

    assert said(inside, "p") == [(Kind.PROMPT, "Go on")] * 2


@pytest.mark.parametrize("name", ["-shop", "-shop/a.jsonl"])
def test_what_may_not_be_read_is_found_and_explained(name):
    projects = Path.home() / ".claude/projects"
    write_records(projects / "-shop/a.jsonl", [])

    with denied(projects / name):
        assert find_importable(None, "claude-code") == [projects / name]
        assert why_unreadable(projects / name) == "It cannot be read: Permission denied."


def test_each_file_that_gives_nothing_is_named_with_the_cause(machine):
    folder = machine.user_home / ".codex/sessions"
    good = write_records(folder / "good.jsonl", codex_records("a", machine.repo, codex_prompt("Fix it")))
    (off := machine.folder / "off").mkdir()
    (off / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    write_records(folder / "off.jsonl", codex_records("b", off, codex_prompt("Secret")))
    header = write_records(folder / "header.jsonl", codex_records("c", machine.repo)).read_bytes()
    contents = {"empty": b"", "cut": header + b'{"ty', "stub": b'{"ty', "zeros": b"\0" * 99, "other": b'{"a": 1}'}
    for name, content in (contents | {"partly": good.read_bytes() + b"{"}).items():
        (folder / f"{name}.jsonl").write_bytes(content)
    (folder / "link.jsonl").symlink_to("/nowhere")
    os.mkfifo(folder / "pipe.jsonl")
    nothing = {"off": "switched off", "header": "no prompt", "empty": "empty", "cut": "cut short"}
    unread = {"stub": "cut short", "zeros": "binary", "other": "another kind", "link": "/nowhere", "pipe": "pipe"}

    first, second, listed = machine.run("import").stdout, machine.run("import").stdout, machine.json("import")

    for name, cause in (nothing | unread | {"partly": "1 line of damaged JSON"}).items():
        assert cause in first.partition(f"/{name}.jsonl: ")[2].split("\n")[0], name
    assert "good.jsonl" not in first + second
    assert [name for name in (*nothing, "partly") if f"/{name}.jsonl" in second] == []
    assert {Path(each["path"]).stem for each in listed["gave_nothing"]} == set(nothing)
    assert {Path(each["path"]).stem for each in listed["skipped"]} == set(unread)
    assert "It is empty." in machine.run("import", folder / "empty.jsonl").stdout
