"""What an agent keeps in its own memory files reaches the other agents, and no other project."""

import os
from datetime import timedelta
from pathlib import Path

import pytest

from afterword.capture.opt_outs import end_pause, start_pause
from afterword.importers.ops.import_ import import_file
from afterword.memories.ops import edit
from afterword.model.event import now
from afterword.model.memory import LIVE, Origin, Scope
from afterword.purge.ops import purge

from tests.helpers.inside import section
from tests.helpers.machine import git, repository
from tests.helpers.peer_data import SECRET, claude_folder, write

HEADING = "What other agents noted for themselves"
LABELS = {"claude-code": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}
GROUP = """# Task Group: deploys

scope: how it is deployed
applies_to: cwd={cwd}; reuse_rule=this checkout only

## Task 1: deploy, success

### rollout_summary_files

{rollouts}

### keywords

- deploy, staging

## Reusable knowledge

{items}

"""
each_agent = pytest.mark.parametrize("agent", LABELS)


def group(folder, *texts, rollouts=None):
    rollouts = [(folder, "thread")] if rollouts is None else rollouts
    lines = (
        f"- rollout_summaries/a.md (cwd={cwd}, rollout_path=/r.jsonl, updated_at={now().isoformat()}, thread_id={id})"
        for cwd, id in rollouts
    )
    return GROUP.format(cwd=folder, rollouts="\n".join(lines), items="\n".join(f"- {text} [Task 1]" for text in texts))


def keep(agent, folder, *texts):
    """Write the agent's memory as it would, with these notes and no others. Gives the file of the last."""
    home = Path.home()
    if agent == "codex":
        return write(home / ".codex/memories/MEMORY.md", group(folder, *texts))
    if agent == "gemini":
        write(home / ".gemini/projects.json", {"projects": {str(folder): "shop"}})
        items = "".join(f"- {text}\n" for text in texts)
        return write(home / ".gemini/tmp/shop/memory/MEMORY.md", f"# Project memory\n\n{items}")
    notes = claude_folder(home, folder)
    for old in notes.glob("*.md"):
        old.unlink()
    path = write(notes / "MEMORY.md", "".join(f"- [{text[:4]}]({text[:4]}.md) — a hook\n" for text in texts))
    for text in texts:
        path = write(notes / f"{text[:4]}.md", f"---\nname: {text[:4]}\nmetadata:\n  type: project\n---\n\n{text}\n")
    return path


def start(inside, agent="droid", **options):
    return inside.session(f"s{next(inside.numbers)}", agent=agent, **options).start()


def followed(inside):
    memories = (memory for project in inside.store.projects() for memory in inside.store.memories(project.id))
    return [memory for memory in memories if memory.imported_from and memory.status in LIVE]


def texts(inside):
    return sorted(memory.text.removesuffix(" (On: deploys)") for memory in followed(inside))


@each_agent
def test_a_note_is_followed_as_it_is_added_edited_and_removed(inside, agent):
    keep(agent, inside.repo, "Staging is on port 5433.", f"The cache has password={SECRET} set.")
    files = {path: path.read_bytes() for path in Path.home().rglob("*") if path.is_file()}

    told = section(start(inside), HEADING)

    assert "Staging is on port 5433." in told and f"from {LABELS[agent]}'s own memory" in told
    assert {(each.scope, each.origin) for each in followed(inside)} == {(Scope.PERSONAL, Origin.AGENT)}
    assert len(followed(inside)) == 2 and SECRET.encode() not in inside.stored()
    assert files == {path: path.read_bytes() for path in Path.home().rglob("*") if path.is_file()}

    inside.reopen()
    keep(agent, inside.repo, "Staging is on port 6000.")
    assert "port 6000" in start(inside) and texts(inside) == ["Staging is on port 6000."]
    keep(agent, inside.repo).unlink()
    assert start(inside) == ""


@each_agent
def test_it_is_not_told_back_to_the_agent_that_has_it(inside, agent):
    sessions = {reader: inside.session(reader, agent=reader) for reader in (agent, "droid")}
    for session in sessions.values():
        session.start()
    keep(agent, inside.repo, "Invoice exports in export.py must round half up.")

    for reader, is_told in ((agent, False), ("droid", True)):
        assert ("round half up" in start(inside, reader)) is is_told
        session = sessions[reader]
        hook = "BeforeAgent" if reader == "gemini" else "UserPromptSubmit"
        assert ("round half up" in session.send(hook, prompt="Round invoice exports half up")) is is_told


def test_claude_code_has_its_notes_in_a_worktree_but_not_in_another_clone(inside, tmp_path):
    git(inside.repo, "remote", "add", "origin", "git@example.com:a/shop")
    git(inside.repo, "worktree", "add", "-q", str(tmp_path / "fix"))
    keep("claude-code", inside.repo, "Staging is on port 5433.")

    assert start(inside, "claude-code", folder=tmp_path / "fix") == ""
    assert "port 5433" in start(inside, "claude-code", folder=repository(tmp_path / "clone", "git@example.com:a/shop"))


@each_agent
def test_another_projects_notes_stay_there(inside, tmp_path, agent):
    keep(agent, other := repository(tmp_path / "bank"), "The vault is on port 1.")

    assert "vault" in start(inside, folder=other)
    assert start(inside) == ""


def test_what_cannot_be_tied_to_the_project_is_left_out(inside, tmp_path):
    home, other = Path.home(), repository(tmp_path / "bank")
    write(home / ".gemini/GEMINI.md", "## Gemini Added Memories\n- For all projects")
    write(home / ".claude/settings.json", {"autoMemoryDirectory": "~/notes"})
    write(home / "notes/MEMORY.md", "For all projects")
    write(home / ".codex/memories/memory_summary.md", "v1\n## User preferences\n- For all projects")
    inside.session("in-a-worktree-that-is-gone", agent="codex").start()
    groups = [
        group(inside.repo, "Drawn from two", rollouts=[(inside.repo, "a"), (other, "b")]),
        group("any repository", "For a workflow", rollouts=[]),
        group(f"{inside.repo} and {other}", "For two", rollouts=[]),
        group(inside.repo / "api", "By its folder", rollouts=[]),
        "#\N{NO-BREAK SPACE}Misc\n\n## User preferences\n\n- In no group\n",
        group("/gone", "By its session", rollouts=[("/gone", "in-a-worktree-that-is-gone")]),
    ]
    write(home / ".codex/memories/MEMORY.md", "".join(groups))

    start(inside)

    assert texts(inside) == ["By its folder", "By its session"]


def test_a_folder_that_claude_code_shares_between_two_projects_is_left_out(inside, tmp_path):
    ours, theirs = repository(tmp_path / "a-b"), repository(tmp_path / "a.b")
    keep("claude-code", theirs, "The vault is on port 1.")

    assert start(inside, folder=ours) == ""


def test_claude_codes_notes_go_by_their_session_where_a_subfolder_is_a_project(inside):
    subfolder = write(inside.repo / "pay/.afterword.toml", 'project = "pay"').parent
    inside.session("in-pay", folder=subfolder).start()
    note = keep("claude-code", inside.repo, "Staging is on port 5433.")
    write(note.with_name("vault.md"), "---\nmetadata:\n  originSessionId: in-pay\n---\nThe vault is on port 1.")

    at_root, below = start(inside), start(inside, folder=subfolder)

    assert "Staging" in at_root and "vault" not in at_root
    assert "vault" in below and "Staging" not in below


@pytest.mark.parametrize("rules", ["enabled = false", 'allow = ["src/"]', 'exclude = ["~/.claude/"]', ""])
def test_capture_rules_and_a_setting_switch_it_off(inside, rules):
    write(inside.repo / ".afterword.toml", f"[capture]\n{rules}")
    inside.reopen(native_memory=bool(rules))
    keep("claude-code", inside.repo, "Staging is on port 5433.")

    start(inside)
    inside.settle()

    assert b"port 5433" not in inside.stored()


@each_agent
@pytest.mark.parametrize("how", ["pause", "variable"])
def test_what_was_noted_with_capture_off_never_comes(inside, clock, agent, how):
    def note(*texts):
        clock.advance(seconds=1)
        keep(agent, inside.repo, *texts)
        for path in Path.home().rglob("*.md"):
            os.utime(path, (now().timestamp(),) * 2)

    clock.advance(days=-1)
    note("Staging is on port 5433.")
    start(inside)
    clock.advance(hours=1)
    if how == "pause":
        start_pause(inside.home.pause, None)
    for _ in range(2):
        clock.advance(hours=1)
        inside.session("thread", agent=agent, capture=how == "pause").start()
    note("Staging is on port 5433.", "Dana is leaving.")
    end_pause(inside.store.unrestricted, inside.home.pause)
    clock.advance(hours=1)

    assert "port 5433" in start(inside)
    note("Staging is on port 5433.", "Dana is leaving.", "Builds take an hour.")
    # Codex names the session that its notes are from.
    assert ("Builds take" in start(inside)) is (agent != "codex")
    assert b"Dana" not in inside.stored()


def test_a_captured_write_counts_while_another_session_is_off_and_goes_with_its_session(inside):
    inside.session("off", capture=False, ago=timedelta(minutes=1)).start()
    session = inside.session("on")
    session.prompt("Note the port")
    session.tool("Write", file_path=str(keep("claude-code", inside.repo, "Staging is on port 5433.")), content="…")
    session.reply("Noted.")
    inside.settle()
    assert texts(inside) == ["Staging is on port 5433."]

    inside.do(purge, what="session", session="on")
    write(claude_folder(Path.home(), inside.repo) / "other.md", "Another note")
    start(inside)

    assert b"port 5433" not in inside.stored()


def test_a_purged_project_does_not_get_its_old_notes_again(inside):
    path = keep("claude-code", inside.repo, "Staging is on port 5433.")
    start(inside)
    inside.do(purge, what="project", project="shop")
    inside.reopen()
    write(path.with_name("other.md"), "Another note")

    start(inside)

    assert b"port 5433" not in inside.stored()


def test_nothing_that_import_brought_is_doubled_and_later_words_are_not_shared(inside):
    path = keep("claude-code", inside.repo, "Staging is on port 5433.")
    inside.do(import_file, path=str(path.parent))

    assert start(inside).count("port 5433") == 1 and start(inside, "claude-code") == ""
    keep("claude-code", inside.repo, "Staging is on port 6000.")
    start(inside)
    assert inside.do(import_file, path=str(path.parent)).memories == 0
    assert [(each.text, each.scope) for each in followed(inside)] == [("Staging is on port 6000.", Scope.PERSONAL)]


def test_what_the_user_did_to_a_note_stays(inside):
    keep("claude-code", inside.repo, "Staging is on port 5433.", "Builds take an hour.")
    start(inside)
    builds, staging = sorted(followed(inside), key=lambda each: each.text)
    inside.do(edit.forget, id=builds.id)
    inside.do(edit.edit, id=staging.id, text="Staging is on port 7000.")

    keep("claude-code", inside.repo, "Builds take two hours.")
    start(inside)

    assert texts(inside) == ["Staging is on port 7000."]
    assert "port 7000" in start(inside, "claude-code")


def test_a_renamed_note_stays_one_and_a_long_one_shows_its_start(inside):
    path = keep("claude-code", inside.repo, "Staging is on port 5433. " + "It is slow. " * 60)
    start(inside)
    path.rename(path.with_name("ports.md"))
    path.with_name("MEMORY.md").unlink()

    assert "Staging is on port 5433. It is slow." in start(inside)
    assert len(followed(inside)) == 1 and start(inside, "claude-code") == ""


def test_the_newest_note_is_in_a_brief_however_full(inside):
    for number in range(110):
        inside.remember(f"Shelf {number} is blue.")
    keep("gemini", inside.repo, "Staging is on port 5433.")

    assert "port 5433" in start(inside)


def test_gemini_clis_index_and_the_notes_beside_it(inside):
    index = keep("gemini", inside.repo)
    write(index, "- [Ports](ports.md): all\n\n## Tests\n* Run them\n  - with -x\n* Twice\n\n## Release\nDo:\n- a\n- b")
    write(index.with_name("ports.md"), "# Ports\n\nStaging has 5433.")
    write(index.with_name("skills") / "x/SKILL.md", "A skill")

    start(inside)

    assert texts(inside) == [
        "# Ports\n\nStaging has 5433.",
        "Release: Do:\n- a\n- b",
        "Tests: Run them\n  - with -x",
        "Tests: Twice",
    ]
