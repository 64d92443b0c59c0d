"""What fuzzing has found. Those that once took very long run under the fuzzer's bound on CPU time."""

import json
import os

import pytest

from afterword.agents.rules_files import unscoped_files_in
from afterword.board.routine_file import read_steps
from afterword.importers.ops.import_ import import_file
from afterword.memories.ops import edit
from afterword.model.errors import Invalid
from afterword.projects.checkout import examine_folder
from afterword.projects.remote_urls import normalise_remote
from afterword.text.fence import escape_fence_tags
from afterword.text.own_words import typed_lines

from fuzz.trial import bounded
from tests.helpers.machine import git, repository


@pytest.mark.parametrize("rest", ["example.com:acme/shop.git", "example.com", "git@example.com:acme/shop", "", "a#b/c"])
def test_a_remote_that_is_no_proper_url_loses_its_password_too(tmp_path, rest):
    git(repo := repository(tmp_path / "shop"), "remote", "add", "origin", url := f"https://me:hunter2@{rest}")

    assert "hunter2" not in normalise_remote(url) + examine_folder(str(repo))[0].remote


@pytest.mark.parametrize("name", [".git", ".git/commondir"])
def test_git_files_that_a_crash_filled_with_zeros(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_bytes(b"\0" * 40)
    if name != ".git":
        (tmp_path / ".git/HEAD").write_text("ref: refs/heads/main")

    assert examine_folder(str(tmp_path))[0].root == os.path.realpath(tmp_path)


def test_half_a_character_in_an_export(inside, tmp_path):
    header = {"afterword_export": 1, "projects": [{"id": "c7", "name": "cut \ud83d", "aliases": []}]}
    (path := tmp_path / "export.jsonl").write_text(json.dumps(header))

    inside.do(import_file, path=str(path))

    assert inside.store.project("cut \ufffd")


def test_a_routines_aliases_work_until_they_stand_for_too_much(tmp_path):
    (path := tmp_path / "routine.yaml").write_text("- {key: a, needs: &n [x]}\n- {key: b, needs: *n}\n")
    assert [step["needs"] for step in read_steps(str(path))] == [["x"], ["x"]]

    path.write_text(f"- &s {{needs: [&t {'x' * 5000}{', *t' * 300}]}}\n" + "- *s\n" * 300)
    with pytest.raises(Invalid, match="aliases stand for too much"):
        read_steps(str(path))


@pytest.mark.parametrize("stars", ["*a" * 12, "*" * 40 + "a"])
def test_a_pattern_with_many_stars_is_quick_and_holds(tmp_path, stars):
    (tmp_path / ".afterword.toml").write_text(
        f'[capture]\nexclude = ["{stars}*b", "my #1 é/"]\nallow = ["{stars}*", ".env"]'
    )
    rules = examine_folder(str(tmp_path))[1]

    with bounded():
        assert not rules.forbids("a" * 80) and not rules.forbids_command(f"cat {'a' * 80}")
        assert all(map(rules.forbids, ["a" * 80 + "b", f"my #1 é/{'a' * 12}", "unlisted\udcff", ".env"]))


@pytest.mark.parametrize(
    "front",
    ["pinned: yes\nmine: kept\npinned: yes", "  pinned: yes\n  mine: kept", "pinned: yes\nmine: kept\n... # end"],
)
def test_a_page_of_an_odd_layout_can_be_changed(inside, front):
    memory = inside.remember("Prices are integer cents.")
    inside.page(memory).write_text(f"---\n{front}\n---\nPrices are integer cents.\n")
    inside.rescan()

    assert not inside.do(edit.edit, id=memory.id, pinned=False, key="money").pinned
    assert inside.fresh(memory).key == "money" and "mine: kept" in inside.page(memory).read_text()


def test_a_long_gap_after_a_bracket():
    with bounded():
        assert escape_fence_tags(f"<{' ' * 100_000}x < / afterword-memory>").endswith("x ‹ / afterword-memory>")


def test_many_blank_lines_before_a_paste():
    with bounded():
        assert typed_lines("Read this file:" + "\n" * 100_000 + "Always use tabs.") == ["Read this file:"]


def test_many_blank_lines_in_a_rules_files_front_matter(tmp_path):
    (path := tmp_path / "rules.md").write_text("---" + "\n" * 100_000 + "Use tabs.")

    with bounded():
        assert unscoped_files_in([tmp_path.parent], tmp_path.name) == [str(path)]


@pytest.mark.parametrize("path", ["cut\ud83d", "/outside/cut\ud83d", "~\ud83d/notes", "cut\ud83d/*.py"])
def test_half_a_character_in_a_path(inside, path):
    session = inside.session("one")
    session.edit(path)
    session.passes(f"cat {path} > {path}.copy")

    assert [event.title.count("\ufffd") for event in inside.events("one")] == [1, 2]
