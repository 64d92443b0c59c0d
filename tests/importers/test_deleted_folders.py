"""A session whose folder is gone joins its repository on evidence, and that repository's rules hold for it."""

import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from afterword.capture.transcripts import visible_events
from afterword.importers.folder_hints import gather_hints
from afterword.importers.sources import find_importable
from afterword.model.event import Kind
from afterword.redaction.private_values import PrivateValues

from tests.helpers.machine import git, repository
from tests.helpers.transcripts import codex_prompt, codex_records, take, write_records

REMOTE = "https://git.example/acme/till.git"


@pytest.fixture
def till(inside):
    """A repository that Afterword knows."""
    (till := repository(Path.home() / "code/till", REMOTE)).joinpath("web").mkdir()
    inside.remember("The till is open.", folder=till)
    return till


def claude(folder, id="s", *, reads=(), before=(), **fields):
    base = {"sessionId": id, "cwd": str(folder), **fields}
    records = [*before, {**base, "type": "user", "uuid": "u", "message": {"content": "Fix the cart"}}]
    for number, file in enumerate(reads):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Read", "input": {"file_path": f"{folder}/{file}"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "text"}
        records += [{**base, "type": "assistant", "message": {"content": [call]}}]
        records += [{**base, "type": "user", "message": {"content": [result]}}]
    return write_records(Path.home() / f".claude/projects/-any/{id}.jsonl", records)


def codex(folder, remote, id="s", *records):
    records = codex_records(id, folder, codex_prompt("Fix the cart"), *records, git={"repository_url": remote})
    return write_records(Path.home() / f".codex/sessions/2026/09/01/rollout-{id}.jsonl", records)


def import_all(inside):
    """Returns each session's project."""
    found = find_importable(None, "")
    for path in found:
        take(inside, path, hints=msgspec.to_builtins(gather_hints(found)))
    return {
        each.id: project.name
        for project in inside.store.projects()
        for each in inside.store.sessions(project.id, limit=99)
    }


WORKTREES = [
    "code/till/.claude/worktrees/refunds",
    "code/till/.worktrees/refunds",
    "code/till.worktrees/refunds",
    "code/till-refunds",
    "conductor/workspaces/till/paris",
    ".codex/worktrees/7f3a/till",
    ".cursor/worktrees/till/abc",
    ".claude-worktrees/till/keen-darwin",
]


def test_a_deleted_worktree_joins_its_repository_under_that_ones_rules(inside, till):
    (till / ".afterword.toml").write_text('[capture]\nexclude = ["/web/customers/"]\n')
    (till / "web/.afterword.toml").write_text('[capture]\nexclude = ["*.csv"]\n')
    for number, name in enumerate(WORKTREES):
        reads = ["web/customers/a.txt", "web/b.csv", "web/cart.py"]
        claude(Path.home() / name, f"root{number}", reads=reads, gitBranch="fix/refunds")
        claude(Path.home() / name / "web", f"below{number}", reads=["customers/a.txt", "cart.py"], gitBranch="refunds")

    projects = import_all(inside)

    assert list(projects.values()) == ["till"] * 2 * len(WORKTREES)
    for session in projects:
        assert [event.files for event in inside.events(session) if event.kind is Kind.TOOL] == [("web/cart.py",)]


def test_a_repository_that_opted_out_is_known_only_from_other_transcripts(inside):
    till = repository(Path.home() / "code/till", REMOTE)
    (till / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    for number, name in enumerate([*WORKTREES, "code/till-other"]):
        claude(Path.home() / name, f"a{number}")
    codex("/gone/anywhere", "git@git.example:acme/till")
    claude(till, "z")

    assert import_all(inside) == {}


def test_an_agents_config_names_a_repository_that_opted_out(inside):
    till = repository(Path.home() / "code/till", REMOTE)
    (till / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    codex(Path.home() / ".codex/worktrees/1/till", REMOTE)
    (Path.home() / ".codex/config.toml").write_text(f'[projects."{till}"]\ntrust_level = "trusted"\n')

    assert import_all(inside) == {}


def test_a_command_in_a_deleted_worktree_prints_nothing_that_is_excluded(inside, till):
    (till / ".afterword.toml").write_text('[capture]\nexclude = ["/web/customers.txt"]\n')
    (till / "web/customers.txt").touch()
    outputs = {"cat web/cust*": "Quillon", "grep -r on .": "./web/customers.txt:Quillon\n./web/cart.py:button"}
    ends = [
        ("event_msg", {"type": "exec_command_end", "call_id": each, "command": each, "aggregated_output": output})
        for each, output in outputs.items()
    ]
    codex("/gone/anywhere", REMOTE, "s", *ends)

    assert import_all(inside) == {"s": "till"}
    assert b"Quillon" not in inside.stored() and b"cart.py:button" in inside.stored()


def test_the_next_agent_is_shown_nothing_excluded_of_a_deleted_worktree(inside, till, tmp_path):
    (till / ".afterword.toml").write_text('[capture]\nexclude = ["/a.txt"]\n')
    transcript = claude(Path.home() / "conductor/workspaces/till/paris", reads=["a.txt", "b.txt"])
    import_all(inside)
    stored = inside.events("s")
    session = replace(inside.store.session(stored[0].project, "s"), transcript=str(transcript))

    shown = visible_events(session, stored, PrivateValues(tmp_path / "private"))

    assert [event.files for event in shown[1:]] == [("b.txt",)]


def test_other_evidence_places_a_worktree_of_any_name(inside, till, tmp_path):
    git(till, "worktree", "add", "-q", tmp_path / "unpruned")
    git(till, "worktree", "add", "-q", Path.home() / "conductor/workspaces/renamed/oslo")
    shutil.rmtree(tmp_path / "unpruned")
    (Path.home() / ".codex/worktrees/1/till/node_modules").mkdir(parents=True)
    state = {"type": "worktree-state", "worktreeSession": {"originalCwd": str(till), "worktreePath": "/gone/a"}}
    claude(tmp_path / "unpruned", "listed")
    claude(Path.home() / "conductor/workspaces/renamed/paris", "beside")
    claude(Path.home() / ".codex/worktrees/1/till", "left")
    claude("/gone/a", "stated", before=[state])
    claude("/gone/b", "same-folder")
    codex("/gone/b", "git@git.example:Acme/till", "remote")
    slug = "".join(each if each.isalnum() else "-" for each in f"{Path.home()}/cursor/worktrees/till/abc").strip("-")
    chat = Path.home() / f".cursor/projects/{slug}/agent-transcripts/cursor/cursor.jsonl"
    write_records(chat, [{"role": "user", "message": {"content": "Fix the cart"}}])

    sessions = ("listed", "beside", "left", "stated", "same-folder", "remote", "cursor")
    assert import_all(inside) == dict.fromkeys(sessions, "till")


def test_a_moved_checkout_keeps_its_sessions_and_rules(inside, till, tmp_path):
    moved = till.rename(tmp_path / "elsewhere")
    inside.remember("It has moved.", folder=moved)
    (moved / ".afterword.toml").write_text('[capture]\nexclude = ["/web/a.txt"]\n')
    claude(till / "web", reads=["a.txt", "b.txt"])

    assert import_all(inside) == {"s": "till"}
    assert [event.files for event in inside.events("s")[1:]] == [("web/b.txt",)]


def test_a_deleted_repository_is_one_project_which_a_later_clone_joins(inside, tmp_path):
    claude("/gone/till", "a")
    codex("/gone/till", REMOTE, "b")
    codex(Path.home() / ".codex/worktrees/1/till", REMOTE, "c")
    for city in ("oslo", "paris"):
        claude(Path.home() / "conductor/workspaces/yard" / city, city)

    assert import_all(inside) == {"a": "till", "b": "till", "c": "till", "oslo": "yard", "paris": "yard"}
    assert inside.found("cart", folder=repository(tmp_path / "new", REMOTE))


def test_when_in_doubt_a_deleted_folder_stays_apart(inside, till, tmp_path):
    for name in "ab":
        inside.remember("A note.", folder=repository(tmp_path / name / "api", f"git@git.example:{name}/api"))
    inside.remember("A note.", folder=repository(tmp_path / "starter", "git@git.example:vendor/starter"))
    known = {project.name for project in inside.store.projects()}
    claude("/gone/till", "namesake")
    claude(f"{till}-admin", "neighbour", gitBranch="main")
    claude(Path.home() / "conductor/workspaces/api/paris", "ambiguous")
    codex(Path.home() / ".codex/worktrees/1/till", "git@git.example:fork/till", "fork")
    for name in ("one", "two"):
        codex(f"/gone/client-{name}", "git@git.example:vendor/starter", f"client-{name}")
        codex("/gone/scratch", f"git@git.example:acme/{name}", f"scratch-{name}")

    projects = import_all(inside)

    assert len(set(projects.values()) - known) == len(projects) == 8


def test_a_deleted_subfolder_stays_in_its_repository(inside, till):
    claude(till / "docs/worktrees/a/b", reads=["c.md"])

    assert import_all(inside) == {"s": "till"}
    assert inside.events("s")[1].files == ("docs/worktrees/a/b/c.md",)
