"""A handoff is compared with the checkout when it is given."""

import os
import time
from datetime import timedelta

import pytest

from afterword.episodes import git_checks
from afterword.episodes.ops.why import why_anything
from afterword.purge.ops import purge

from tests.helpers.inside import section
from tests.helpers.machine import git

GOAL = "Finish the CSV export"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(git_checks, "TIMEOUT_SECONDS", 60)


@pytest.fixture
def agent(inside):
    """A session on the branch `fix` that stopped half a minute ago, with its edit on disk."""
    git(inside.repo, "commit", "-q", "--amend", "--allow-empty", "--no-edit", "--date=2020-01-01")
    git(inside.repo, "checkout", "-qb", "fix")
    (inside.repo / "export.py").write_text("rows = 1\n")
    os.utime(inside.repo / "export.py", (0, time.time() - 40))
    return inside.session("one", ago=timedelta(seconds=30)).leave_a_task()


def in_git(inside, **arguments):
    return section(inside.brief(**arguments), "In git now")


def commit_by_hand(inside, subject):
    git(inside.repo, "add", "-A")
    git(inside.repo, "commit", "-qm", subject)


def test_it_follows_the_checkout_from_one_brief_to_the_next(inside, agent):
    assert "- Uncommitted here: `export.py`." in in_git(inside)

    commit_by_hand(inside, "Quote by hand with ghp_" + "a1B2" * 9)
    assert "(changes its files)" in in_git(inside) and "Quote by hand with [" in in_git(inside)
    assert "Uncommitted" not in in_git(inside) and "lacks" not in in_git(inside)

    git(inside.repo, "checkout", "-q", "main")
    assert "It was on `fix`, and this checkout is on `main`." in in_git(inside)
    assert "This checkout lacks its last edits to `export.py`" in in_git(inside)

    git(inside.repo, "merge", "-q", "fix")
    assert "All commits of its branch `fix` are in `main`" in in_git(inside)

    git(inside.repo, "branch", "-qd", "fix")
    assert "Its branch `fix` has since been deleted" in in_git(inside)


def test_its_own_commit_is_not_a_later_one(inside, agent):
    commit_by_hand(inside, "Quote commas")
    agent.passes(
        "git commit -am 'Quote commas'",
        f"[fix {git(inside.repo, 'rev-parse', '--short', 'HEAD').strip()}] Quote commas",
    )

    assert "Quote commas" not in in_git(inside) and "history" not in in_git(inside)


def test_a_second_machine_is_told_what_it_lacks_and_still_gets_the_handoff(inside):
    old = inside.session("old", ago=timedelta(hours=1), wants_brief=False)
    old.prompt("Add a dark theme")
    old.edit("theme.css")
    git(inside.repo, "symbolic-ref", "HEAD", "refs/heads/elsewhere")
    agent = inside.session("one", wants_brief=False).leave_a_task()
    agent.passes("git commit -am 'Quote commas'", "[elsewhere 1a2b3c4] Quote commas")
    agent.edit("export.py")
    git(inside.repo, "symbolic-ref", "HEAD", "refs/heads/main")

    assert section(inside.brief(), "Goal") == GOAL
    assert "Its branch `elsewhere` is not in this checkout." in in_git(inside)
    assert "Its last commit, 1a2b3c4, is not in this checkout's history" in in_git(inside)
    assert "This checkout lacks its last edits to `export.py`" in in_git(inside)


def test_an_edit_that_no_hook_reported_is_named_unless_its_file_is_excluded(inside, agent):
    for name in ("half made.py", ".env"):
        (inside.repo / name).write_text("def quote(")

    assert "perhaps half made: `half made.py`. See `git diff`." in in_git(inside)


def test_an_edit_to_an_ignored_file_is_not_called_missing(inside):
    (inside.repo / ".git/info").mkdir(exist_ok=True)
    (inside.repo / ".git/info/exclude").write_text("export.py\n")
    (inside.repo / "export.py").touch()
    inside.session("one").leave_a_task()

    assert in_git(inside) == ""


def test_a_check_that_takes_too_long_is_left_out(inside, agent, monkeypatch, tmp_path):
    assert "Uncommitted" in in_git(inside)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text("#!/bin/sh\nexec sleep 60\n")
    (tmp_path / "bin/git").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(git_checks, "TIMEOUT_SECONDS", 0.05)

    brief = inside.brief()

    assert section(brief, "Goal") == GOAL and "In git now" not in brief


def test_in_a_monorepo_a_folders_own_work_comes_first(inside):
    for folder, goal in (("api", "Paginate the orders endpoint"), ("web", "Add a dark theme")):
        (inside.repo / folder / "src").mkdir(parents=True)
        agent = inside.session(folder, wants_brief=False)
        agent.prompt(goal)
        agent.edit(f"{folder}/src/main.py")

    assert section(inside.brief(), "Goal") == "Add a dark theme"
    assert section(inside.session("new", folder=inside.repo / "api/src").start(), "Goal").startswith("Paginate")


def test_a_quiet_worktree_keeps_its_handoff(inside, tmp_path):
    git(inside.repo, "worktree", "add", "-qb", "export", tmp_path / "export")
    inside.session("one", folder=tmp_path / "export").leave_a_task()
    for number in range(55):
        agent = inside.session(f"s{number}", wants_brief=False)
        agent.prompt(f"Translate chapter{number}")
        agent.edit(f"{number}.po")

    assert section(inside.brief(folder=tmp_path / "export"), "Goal") == GOAL


def test_what_is_private_or_purged_does_not_come_back_from_git(inside, agent):
    agent.prompt("The customer is <private>Umbrella Holdings</private>, and the passphrase walrus-tusk-4711")
    inside.do(purge, what="secret", secrets=["walrus-tusk-4711"])
    commit_by_hand(inside, "Bill Umbrella Holdings with walrus-tusk-4711")

    for told in (in_git(inside), inside.do(why_anything, id="export.py:1").text):
        assert "Bill " in told and "Umbrella" not in told and "tusk" not in told


def test_a_later_commit_is_named_though_it_repeats_a_subject(inside, agent):
    commit_by_hand(inside, "wip")
    agent.passes("git commit -am wip", f"[fix {git(inside.repo, 'rev-parse', '--short', 'HEAD').strip()}] wip")
    (inside.repo / "export.py").write_text("rows = 2\n")
    commit_by_hand(inside, "wip")

    assert in_git(inside).count(" wip") == 1


def test_edits_in_another_worktree_are_not_taken_for_this_ones(inside, tmp_path):
    git(inside.repo, "worktree", "add", "-qb", "export", tmp_path / "export")
    inside.session("one", folder=tmp_path / "export").leave_a_task()
    (inside.repo / "export.py").write_text("other = 1\n")

    assert f"in the worktree {tmp_path / 'export'}" in in_git(inside) and "Uncommitted here" not in in_git(inside)


def test_each_missing_edit_is_named(inside, agent):
    agent.edit("stashed.py")

    assert "Uncommitted here: `export.py`." in in_git(inside) and "last edits to `stashed.py`." in in_git(inside)
