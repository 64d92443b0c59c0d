"""Importing from other memory tools. The fixtures here are built from their documented shapes."""

import json
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import apsw
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from afterword.importers.cli.import_ import offer_import
from afterword.importers.ops.import_ import import_file
from afterword.importers.peers import PEERS
from afterword.memories.ops import edit
from afterword.model.errors import Invalid
from afterword.model.event import Kind, Outcome
from afterword.model.memory import MAX_TEXT, Origin, Source, Status

from tests.helpers.machine import DATA_SETS, repository, stored_bytes
from tests.helpers.peer_data import (
    CAFE,
    SECRET,
    THEN,
    agentmemory,
    build,
    claude_folder,
    claude_mem,
    imported,
    note,
    reasons,
    write,
)
from tests.helpers.transcripts import CODEX, take

SAMPLES = DATA_SETS.parent / "peers/exports"


@pytest.mark.parametrize("name", PEERS)
def test_a_memory_keeps_its_time_and_source_gains_no_trust_and_comes_once(inside, tmp_path, name):
    path, _ = build(name, tmp_path / "home", inside.repo)

    first, second = take(inside, path), take(inside, path, agent=name)

    assert (first.agent, first.memories, first.projects) == (name, 1, {"shop"})
    assert (second.memories, second.updated_memories, second.known_memories, second.added) == (0, 0, 1, 0)
    [memory] = imported(inside)
    assert (memory.text, memory.created, memory.version) == (CAFE, datetime.fromisoformat(THEN), 1)
    assert memory.origin is (Origin.TOOL if name in ("claude-mem", "ai-memory") else Origin.AGENT)
    assert (memory.source, memory.pinned) == (Source.INFERRED, False)
    assert f"resource: afterword:import\n  id: {name}:" in inside.page(memory).read_text()
    inside.store.reindex()
    assert inside.found("café") == [CAFE] and imported(inside) == [memory]


@pytest.mark.parametrize("name", PEERS)
def test_secrets_stay_out(inside, tmp_path, name):
    take(inside, build(name, tmp_path / "home", inside.repo, f"Use postgres://app:{SECRET}@db/x at the café.")[0])
    inside.settle()

    assert len(imported(inside)) == 1 and SECRET.encode() not in stored_bytes(inside.home)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", sorted(set(PEERS) - {"claude-mem"}))
def test_a_file_saved_on_windows_reads_like_a_clean_one(inside, tmp_path, name, encoding):
    path, file = build(name, tmp_path / "home", inside.repo)
    file.write_text(file.read_text("utf-8"), encoding, newline="\r\n")

    assert take(inside, path).agent == name
    assert [memory.text for memory in imported(inside)] == [CAFE]


def test_a_change_at_the_source_is_taken_unless_the_memory_was_changed_here(inside, tmp_path):
    def export(word, time):
        notes = [note(id, f"The {id} is {word}.", updatedAt=time) for id in ("cache", "door", "port")]
        return agentmemory(tmp_path / f"{word}.json", inside.repo, *notes)

    take(inside, old := export("old", THEN))
    cache, door, _ = imported(inside)
    inside.do(edit.forget, id=cache.id)
    inside.do(edit.edit, id=door.id, text="The door is mine.")

    result = take(inside, export("new", "2025-06-01T00:00:00Z"))
    take(inside, old)

    assert (result.updated_memories, list(reasons(result))) == (1, [("changes to memories", 2)])
    assert [(each.text, each.status) for each in imported(inside)] == [
        ("The cache is old.", Status.ARCHIVED),
        ("The door is mine.", Status.ACTIVE),
        ("The port is new.", Status.ACTIVE),
    ]


def test_the_same_words_from_two_tools_are_one_memory_and_stay_forgotten(inside, tmp_path):
    take(inside, build("mem0", tmp_path, inside.repo)[0])
    inside.do(edit.forget, id=imported(inside)[0].id)

    assert take(inside, build("agentmemory", tmp_path, inside.repo)[0]).known_memories == 1
    assert inside.found("café") == []


def test_what_agentmemory_superseded_is_still_found_with_a_warning(inside, tmp_path):
    older, newer = note("a", "Staging uses port 5433."), note("b", "Production uses port 5432.", supersedes=["a"])
    take(inside, agentmemory(tmp_path / "1.json", inside.repo, older))
    take(inside, agentmemory(tmp_path / "2.json", inside.repo, {**older, "isLatest": False}, newer))
    inside.upkeep()

    assert inside.search("staging")[0].warnings[:2] == [
        "It is stale.",
        f"Memory {imported(inside)[0].id} “{imported(inside)[0].title}” supersedes it.",
    ]


def test_agentmemorys_other_records(inside, tmp_path):
    said = {"id": "o1", "timestamp": THEN, "title": "prompt_submit", "narrative": "Fix the cart"}
    ran = {"id": "o2", "timestamp": THEN, "title": "Bash", "narrative": '{"command":"pytest"} | 1 failed, 2 passed'}
    cut = {"id": "o3", "title": "Write", "narrative": f'{{"file_path":".env","content":"{SECRET}'}
    path = agentmemory(
        tmp_path / "export.json",
        inside.repo,
        7,
        observations={"s1": [said, ran, cut, []]},
        lessons=[{"id": "l", "content": "Migrate first", "confidence": 0.55, "project": "shop"}],
        summaries=[{"sessionId": "s1", "title": "Cart", "narrative": "Cart fixed.", "keyDecisions": ["Use cents"]}],
        proceduralMemories=[{"id": "p", "name": "Release", "steps": ["Test", "Tag"]}],
        actions=[{"id": "a", "title": "Deploy", "status": "pending"}, {"id": "b", "title": "Plan", "status": "done"}],
        novelties=[{}, {}],
    )

    result = take(inside, path)

    assert [(each.type, each.text) for each in imported(inside)] == [
        ("session", "Cart fixed.\n\n- Use cents"),
        ("task", "Deploy"),
        ("lesson", "Migrate first"),
        ("workflow", "Release\n\n1. Test\n2. Tag"),
    ]
    assert [(e.text, e.outcome) for e in inside.events("s1")] == [
        ("Fix the cart", Outcome.OK),
        ("1 failed, 2 passed", Outcome.FAILED),
    ]
    assert set(reasons(result)) == {(what, 1) for what in ("memories", "observations", "events", "actions")} | {
        ("novelties", 2)
    }
    inside.do(edit.forget, id=imported(inside)[0].id)
    assert "Fix the cart" in inside.found("cart")


def test_an_export_cut_anywhere_gives_only_whole_records(tmp_path):
    notes = [note(id, f'Note {id} has "}}" and ]', origin={"channel": "agent"}, files=["a.py"]) for id in "abc"]
    text = agentmemory(path := tmp_path / "export.json", "/home/dev/shop", *notes).read_text()
    counts = []
    for end in range(text.index('"memories"'), len(text) - 1):
        damage, *records = PEERS["agentmemory"].read(write(path, text[:end]))
        assert "cut short" in damage.why and all(record.draft.anchors for record in records)
        counts.append(len(records))

    assert counts == sorted(counts) and set(counts) == {0, 1, 2, 3}


FIELDS = (
    "id type title content memory new_memory narrative project files steps supersedes createdAt created_at updatedAt "
    "forgetAfter confidence metadata sessionId cwd tool_name tool_input content_session_id prompt_text facts"
)
ODD = st.sampled_from(
    [None, True, 10**30, 0.5, "", "s1", "\ud83d", "a\0b", "9999-12-31T23:59:59Z", "{", "/" * 5000, "~x"]
)
ROWS = st.lists(
    st.dictionaries(st.sampled_from(FIELDS.split()), ODD | st.lists(ODD, max_size=2), min_size=8) | ODD,
    min_size=1,
    max_size=3,
)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(ROWS)
def test_odd_records_cost_only_themselves(inside, tmp_path, rows):
    good = {"id": "good", "content": "Kept", "memory": "Kept", "narrative": "Kept"}
    start = {"exportedAt": THEN, "sessions": rows}
    for export in (
        {**start, "version": "1", "memories": [*rows, good], "routines": rows, "observations": {"s1": rows}},
        {**start, "observations": [*rows, good], "summaries": rows, "prompts": rows},
        {"results": [*rows, good]},
    ):
        result = take(inside, write(tmp_path / "odd.json", json.dumps(export)))
        assert result.memories + result.known_memories > 0


def test_claude_mems_database_is_left_as_it_is_and_its_log_is_read(inside, tmp_path):
    path = claude_mem(tmp_path / "why? #1/claude-mem.db", inside.repo)
    before = path.read_bytes()

    assert take(inside, path).added == 2
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    with closing(apsw.Connection(str(path))) as running:
        running.execute("INSERT INTO observations (id, narrative) VALUES (2, CAST(x'4e6577ff' AS TEXT))")
        assert take(inside, path).memories == 1


@pytest.mark.parametrize("is_transcript_first", [True, False])
def test_a_session_comes_once_from_its_transcript_and_from_peers(inside, tmp_path, is_transcript_first):
    turns = [
        ("user", "Fix the cart"),
        ("assistant", [{"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "pytest"}}]),
        ("user", [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "3 passed"}]),
    ]
    records = [{"type": t, "sessionId": "s1", "cwd": str(inside.repo), "message": {"content": c}} for t, c in turns]
    paths = [
        write(tmp_path / "t.jsonl", "\n".join(map(json.dumps, records))),
        claude_mem(tmp_path / "c.db", inside.repo),
    ]
    said = {"id": "o1", "title": "prompt_submit", "narrative": "Fix the cart"}
    for path in paths if is_transcript_first else reversed(paths):
        take(inside, path)

    last = take(inside, agentmemory(tmp_path / "a.json", inside.repo, observations={"s1": [said]}))

    assert [event.kind for event in inside.events("s1")] == [Kind.PROMPT, Kind.TOOL]
    assert "here already" in reasons(last)["events", 1]


def test_of_mem0s_history_only_the_last_word_counts(inside, tmp_path):
    steps = [("a", "ADD", "Redis"), ("a", "UPDATE", "Postgres"), ("b", "ADD", "Gone"), ("b", "DELETE", None)]
    rows = [{"id": f"h{at}", "memory_id": id, "event": e, "new_memory": text} for at, (id, e, text) in enumerate(steps)]
    with closing(apsw.Connection(str(tmp_path / "history.db"))) as database:
        database.execute("CREATE TABLE history (id, memory_id, event, new_memory)")
        database.executemany("INSERT INTO history VALUES (:id, :memory_id, :event, :new_memory)", rows)

    for path in (write(tmp_path / "history.json", rows), tmp_path / "history.db"):
        assert reasons(take(inside, path)) == {("memories", 1): "Deleted there."}
        assert [(each.text, each.imported_from) for each in imported(inside)] == [("Postgres", "mem0:a")]


def test_a_known_folder_or_remote_decides_the_project_and_a_name_does_not_mix_two(inside, tmp_path):
    other = repository(tmp_path / "elsewhere/shop", "git@example.com:Team/store.git")
    here, there = inside.remember("Here").project, inside.remember("There", folder=other).project
    wiki, _ = build("ai-memory", tmp_path, "/gone/shop", "By the café's remote")
    write(wiki / "_meta.md", "---\nproject: shop\nidentity: example.com/team/store\nidentity_source: git_remote\n---\n")
    take(inside, wiki)
    take(inside, agentmemory(tmp_path / "a.json", other, note("a", "By its folder")))
    take(inside, build("mem0", tmp_path, "", "From where I stand")[0])

    unclear = take(inside, build("mem0", tmp_path, "", "By name")[0], usual=True)

    assert unclear.unattached == {"shop (mem0)"}
    assert [each.project for each in imported(inside) if each.text != "By name"] == [there, there, here]


def test_capture_rules_hold(inside, tmp_path):
    assert (
        "capture rules" in reasons(take(inside, claude_mem(tmp_path / "c.db", inside.repo, read=".env")))["memories", 1]
    )
    write(inside.repo / ".afterword.toml", '[capture]\nexclude = ["private/"]')
    write(inside.repo / "notes/private/pay.md", "Salaries")
    assert "capture rules" in take(inside, inside.repo / "notes").left_out[0].reason
    write(inside.repo / ".afterword.toml", "[capture]\nenabled = false")
    for name in ("agentmemory", "claude-code-memory", "mem0"):
        assert "switched off" in take(inside, build(name, tmp_path, inside.repo)[0]).left_out[0].reason
    assert imported(inside) == []


def test_claude_codes_index_is_left_out_and_its_notes_are_not(inside, tmp_path):
    folder = claude_folder(tmp_path, "/home/dev/my.shop")
    write(folder.parent / "s.jsonl", json.dumps({"cwd": "/home/dev/my.shop"}))
    write(folder / "uv.md", "---\nname: Use uv\ndescription: Tooling: uv only\ntype: feedback\n---\nUse uv.")
    write(folder / "MEMORY.md", "# Memory\n\n## Index\n- [Use uv](uv.md) - tooling\n\n## Ports\n- Staging is 5433\n")

    assert take(inside, folder).projects == {"my.shop"}
    assert [(each.type, each.text) for each in imported(inside)] == [
        ("note", "Ports\n\n- Staging is 5433"),
        ("preference", "Tooling: uv only\n\nUse uv."),
    ]


def test_a_folder_of_markdown(inside, tmp_path):
    top = tmp_path / "vault"
    write(top / "money.md", "# Money in cents\n\nNever\0 floats.")
    write(top / "a/refunds.md", "---\ntags: [pay]\ndate: 2024-01-02\n---\nRefunds follow [[money]].")
    write(top / "ruled.md", "---\nText between rules\n---\nand after")
    write(top / "long.md", "# Long\n" + "Some words here.\n" * (MAX_TEXT // 15) + "walrus")
    for name in (".trash/old.md", "node_modules/x/README.md"):
        write(top / name, "Not mine")
    write(top / "empty.md", "")
    (top / "binary.md").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    (top / "link.md").symlink_to(write(tmp_path / "outside.txt", "Not mine"))

    result = take(inside, top)

    by_title = {each.title: each for each in imported(inside)}
    assert set(by_title) == {"Money in cents", "refunds", "ruled", "Long", "Long (part 2)"}
    assert by_title["refunds"].text == "Refunds follow [[Money in cents|money]].\n\nTags: pay"
    assert by_title["refunds"].created == datetime(2024, 1, 2, tzinfo=UTC)
    assert "Text between rules" in by_title["ruled"].text and by_title["Long (part 2)"].text.endswith("walrus")
    assert inside.store.broken_links(by_title["ruled"].project) == []
    assert {Path(skip.what).name: skip.reason for skip in result.left_out} == {
        "binary.md": "It is not text, or its encoding is unclear. Save it as UTF-8.",
        "empty.md": "It is empty.",
        "link.md": "It is a symbolic link.",
    }


@pytest.mark.local_only
def test_a_wrong_format_is_named(inside, tmp_path):
    for path, name, cause in [
        (build("mem0", tmp_path, "")[0], "claude-mem", "It is a Mem0 export. Leave out --from, or say --from mem0"),
        (claude_mem(tmp_path / "c.db", ""), "codex", "It is claude-mem's data"),
        (CODEX, "mem0", "It is not a Mem0 export. It is a transcript of Codex"),
        (write(tmp_path / "other.json", {"a": 1}), "agentmemory", "not an agentmemory export. It is JSON of another"),
        (inside.home.wiki, "", "Afterword's own"),
    ]:
        with pytest.raises(Invalid, match=cause):
            inside.do(import_file, path=str(path), agent=name)


def test_the_command_finds_the_usual_places_and_tells_formats_apart(machine, monkeypatch):
    home = machine.user_home
    for name in ("claude-mem", "ai-memory", "claude-code-memory", "basic-memory", "markdown"):
        build(name, home, machine.repo, f"From the café of {name}.")
    write(home / ".agentmemory/standalone.json", {"mem:memories": {"a": {"id": "a", "content": "Alone"}}})
    write(home / "notes/.obsidian/app.json", {})
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    asked = []

    summary = offer_import(lambda question: not asked.append(question))

    assert "past sessions and other tools' memories" in asked[0]
    assert "2 new events and 5 new memories.\nThey are in: agentmemory, basic-memory, shop.\nNo folder" in summary
    assert "nothing new.\nAlready there: 1 memory." in machine.run("import", "--from=ai-memory").stdout
    assert "plain markdown. Other formats were found here" in machine.run("import", home).stdout
    assert machine.run("import", home / "notes").stdout == "Read 1 file: 1 new memory.\nThey are in: shop.\n"


@pytest.mark.parametrize(
    ("sample", "name", "events", "count"),
    [
        ("agentmemory-0.9.29-export.json", "agentmemory", 9, 16),
        ("agentmemory-0.9.29-standalone-export.json", "agentmemory", 0, 3),
        ("agentmemory-0.9.29-standalone-store.json", "agentmemory", 0, 3),
        ("claude-mem-13.25.3.db", "claude-mem", 9, 6),
        ("basic-memory-0.24.1", "basic-memory", 0, 3),
        ("mem0-2.2.1-get_all.json", "mem0", 0, 5),
        ("mem0-2.2.1-history.json", "mem0", 0, 1),
    ],
)
def test_what_the_tools_themselves_wrote(inside, tmp_path, sample, name, events, count):
    if not (SAMPLES / sample).exists():
        pytest.skip("the peers' samples are outside data, in peers/exports beside the folder AFTERWORD_DATA_SETS names")
    path = shutil.copytree(SAMPLES, tmp_path / "samples") / sample

    first, second = take(inside, path), take(inside, path)

    assert (first.agent, first.added, first.memories) == (name, events, count)
    assert (second.added, second.known, second.known_memories) == (0, events, count)
    assert inside.found("Redis" if "history" in sample else "integer cents", all_projects=True)
    assert all(inside.store.broken_links(project.id) == [] for project in inside.store.projects())
