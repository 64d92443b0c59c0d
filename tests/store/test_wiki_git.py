"""The wiki while a person works in it with git."""

import subprocess

import pytest

from afterword.memories.ops import edit, remember, slots
from afterword.model.errors import Invalid
from afterword.model.memory import AGENT, PERSON
from afterword.projects.ops import projects
from afterword.store.sql.entries import PageChange, file_hash

from tests.helpers.inside import Inside
from tests.helpers.machine import git

pytestmark = [pytest.mark.local_only, pytest.mark.durability]

CONFLICT = "<<<<<<< HEAD\nThe port is 7070.\n=======\nThe port is 9090.\n>>>>>>> other"


def rewrite(path, old, new):
    path.chmod(0o600)
    path.write_text(new.join(path.read_text().rsplit(old, 1)))


def stops(wiki, command):
    with pytest.raises(subprocess.CalledProcessError):
        git(wiki, *command.split())


def state_of(wiki):
    files = {path: path.read_bytes() for path in wiki.rglob("*.md")}
    return files, git(wiki, "log", "--all", "--oneline"), git(wiki, "ls-files", "--stage")


class Diverged:
    """The branch `other` has another port and lacks a page. `main` has a third port, and a newer page."""

    def __init__(self, inside):
        self.inside, self.wiki = inside, inside.home.wiki
        self.port = inside.remember("The port is 8080.", pinned=True)
        self.dropped = inside.remember("The cache is warm.")
        inside.rescan()
        self.page = inside.page(self.port)
        git(self.wiki, "switch", "--create", "other")
        rewrite(self.page, "8080", "9090")
        inside.page(self.dropped).unlink()
        git(self.wiki, "commit", "--all", "--message", "Other")
        git(self.wiki, "switch", "main")
        inside.rescan()
        inside.do(edit.edit, id=self.port.id, text="The port is 7070.")
        inside.rescan()
        self.newer = inside.remember("The host is db1.")
        inside.rescan()

    def finish_merge(self, text):
        git(self.wiki, "checkout", "--ours", self.page)
        rewrite(self.page, "The port is 7070.", text)
        git(self.wiki, "commit", "--all", "--no-edit")
        self.inside.rescan()


@pytest.fixture
def diverged(inside):
    return Diverged(inside)


def stop_am(wiki):
    (patch := wiki.parent / "other.patch").write_text(git(wiki, "format-patch", "-1", "--stdout", "other"))
    stops(wiki, f"am --3way {patch}")


def stop_stash_pop(wiki):
    git(wiki, "switch", "--detach", "other~1")
    git(wiki, "restore", "--source", "other", ".")
    git(wiki, "stash")
    git(wiki, "switch", "main")
    stops(wiki, "stash pop")


OPERATIONS = {
    "merge": (lambda wiki: stops(wiki, "merge other"), "merge --abort"),
    "squash": (lambda wiki: stops(wiki, "merge --squash other"), "reset --merge"),
    "rebase": (lambda wiki: stops(wiki, "rebase other"), "rebase --abort"),
    "cherry-pick": (lambda wiki: stops(wiki, "cherry-pick other"), "cherry-pick --abort"),
    "revert": (lambda wiki: stops(wiki, "revert other"), "revert --abort"),
    "am": (stop_am, "am --abort"),
    "bisect": (lambda wiki: git(wiki, "bisect", "start", "main", "main~2"), "bisect reset"),
    "stash pop": (stop_stash_pop, "reset --merge"),
    "old commit": (lambda wiki: git(wiki, "switch", "--detach", "main~2"), "switch main"),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_operation_in_progress_is_left_to_the_person(inside, diverged, operation):
    start, abort = OPERATIONS[operation]
    start(diverged.wiki)
    before = state_of(diverged.wiki)

    saved = inside.remember("The queue is durable.")
    inside.do(edit.edit, id=diverged.port.id, importance=0.9)
    inside.do(edit.edit, id=diverged.newer.id, text="The host is db2.")
    inside.rescan()

    assert state_of(diverged.wiki) == before
    [warning] = inside.store.problems()
    assert f"`git {abort.removesuffix(' main')}`" in warning
    assert inside.store.counts().backlog == 0
    told = {"The port is 7070.", "The cache is warm.", "The host is db2.", "The queue is durable."}
    assert set(inside.found("port cache host queue")) == told

    git(diverged.wiki, *abort.split())
    inside.rescan()

    assert set(inside.found("port cache host queue")) == told
    assert (inside.store.problems(), git(diverged.wiki, "status", "--porcelain")) == ([], "")
    assert inside.page(saved).exists() and "importance: 0.9" in diverged.page.read_text()


def test_a_finished_merge_is_taken_in_together_with_the_writes_that_waited(inside, diverged):
    stops(diverged.wiki, "merge other")
    inside.do(edit.edit, id=diverged.port.id, importance=0.9)
    inside.reopen()
    saved = inside.remember("The queue is durable.")
    inside.rescan()

    diverged.finish_merge("The port is 6060.")

    port = inside.fresh(diverged.port)
    assert (port.title, port.text, port.importance) == ("The port is 6060.", "The port is 6060.", 0.9)
    assert (inside.fresh(diverged.dropped).status, inside.page(saved).exists()) == ("archived", True)
    assert (inside.store.problems(), git(diverged.wiki, "status", "--porcelain")) == ([], "")
    assert inside.store.verify().problems == []


def test_the_title_follows_a_correction_that_came_by_git(inside, diverged):
    git(diverged.wiki, "restore", "--source", "other", diverged.page)
    assert "title: The port is 8080." in diverged.page.read_text()
    inside.rescan()

    assert inside.fresh(diverged.port).title == "The port is 9090."


def test_a_write_that_clashes_with_the_merge_is_kept_beside_the_page(inside, diverged):
    stops(diverged.wiki, "merge other")
    inside.do(edit.edit, id=diverged.port.id, text="The port is 5050.")

    diverged.finish_merge("The port is 6060.")

    [beside] = diverged.wiki.rglob("*.conflict.md")
    assert inside.found("port") == ["The port is 6060."] and "5050" in beside.read_text()
    assert inside.store.problems()[0].startswith(str(beside))


def test_a_page_that_an_abort_takes_along_is_written_again(inside, diverged):
    saved = inside.remember("The queue is durable.")
    stops(diverged.wiki, "merge other")
    inside.rescan()
    git(diverged.wiki, "add", "--all")
    git(diverged.wiki, "merge", "--abort")
    assert not inside.page(saved).exists()

    inside.rescan()

    assert inside.fresh(saved).status == "active" and inside.page(saved).exists()


def test_a_project_that_is_renamed_during_a_merge_moves_afterwards(inside, diverged):
    stops(diverged.wiki, "merge other")
    inside.do(projects.rename_project, project="shop", name="store")
    assert diverged.page.exists()

    git(diverged.wiki, "merge", "--abort")
    inside.rescan()

    assert {path.partition("/")[0] for path in git(diverged.wiki, "ls-files").split()} == {"store"}
    assert len(inside.found("port cache host")) == 3


def test_markers_that_the_person_committed_reach_no_agent(inside, diverged):
    stops(diverged.wiki, "merge other")
    git(diverged.wiki, "commit", "--all", "--no-edit")
    inside.rescan()

    assert inside.found("port") == ["The port is 7070."]
    assert inside.store.problems()[0].startswith(f"{diverged.page}: It has conflict markers")


@pytest.mark.parametrize(
    "text",
    [
        CONFLICT,
        CONFLICT.replace("\n", "\r\n"),
        CONFLICT.replace("=======", "||||||| base\nThe port is 1.\n======="),
        CONFLICT.replace("<" * 7, "<" * 20).replace("=" * 7, "=" * 20).replace(">" * 7, ">" * 20),
        "<<<<<<< Conflict 1 of 1\n%%%%%%% Changes\n-a\n+b\n+++++++ Contents\nc\n>>>>>>> Conflict 1 of 1 ends",
        "The port is 9090.\n>>>>>>> 1a2b3c4 (Change the port)",
        "```\n<<<<<<< HEAD\na\n```\n=======\nb\n```\n>>>>>>> other",
    ],
)
def test_markers_of_any_style_leave_the_last_good_version(inside, text):
    port = inside.remember("The port is 8080.")
    inside.rescan()
    rewrite(inside.page(port), "The port is 8080.", text)
    moved = inside.page(port).rename(inside.page(port).with_name("moved.md"))
    moved.with_name("new.md").write_text(f"A walrus.\n{text}")
    inside.rescan()

    assert inside.found("port walrus") == ["The port is 8080."]
    assert ["conflict markers" in problem for problem in inside.store.problems()] == [True, True]


def test_a_conflict_inside_a_code_block_is_told_from_an_example(inside):
    note = inside.remember("To start:\n```sh\nserve --port 7070\n```")
    inside.rescan()
    example = f"\n\nA conflict looks like this:\n~~~\n{CONFLICT}\n~~~\n\nNext\n=======\n>>>>>>>>>>>> Mind the gap"
    inside.page(note).write_text(page := inside.page(note).read_text().rstrip() + example)
    inside.rescan()
    assert (inside.fresh(note).text, inside.store.problems()) == (note.text + example, [])

    conflict = "<<<<<<< HEAD\nserve --port 7070\n=======\nserve --port 9090\n>>>>>>> other"
    inside.page(note).write_text(page.replace("serve --port 7070", conflict))
    inside.rescan()
    assert inside.fresh(note).text == note.text + example
    assert "conflict markers" in inside.store.problems()[0]


def test_markers_that_an_earlier_release_took_in_are_not_told(inside):
    port = inside.remember("The port is 8080.")
    inside.rescan()
    rewrite(inside.page(port), "The port is 8080.", CONFLICT)
    page, path = inside.page(port).read_text(), port.path.removeprefix("wiki/")
    change = PageChange(id=port.id, project=port.project, path=path, page=page, found=file_hash(page.encode()))
    inside.store.commit([change], PERSON)
    inside.store.reindex()

    assert inside.found("port") == ["The port is 8080."]
    assert ["conflict markers" in problem for problem in inside.store.problems()] == [True]


def test_markers_are_refused_from_commands_too_unless_they_are_code(inside):
    shown = inside.remember(f"Resolve this:\n```\n{CONFLICT}\n```", actor=AGENT)

    for operation, arguments in (
        (remember.remember, {}),
        (edit.edit, {"id": shown.id}),
        (slots.write_slot, {"name": "focus"}),
    ):
        with pytest.raises(Invalid, match="put the markers in a code block"):
            inside.do(operation, text=CONFLICT, **arguments)
    assert CONFLICT in inside.fresh(shown).text


def test_a_mirror_waits_for_a_merge_and_names_a_copy(tmp_path, empty_store):
    inside = Inside(tmp_path, database_url=empty_store)
    diverged = Diverged(inside)
    stops(diverged.wiki, "merge other")
    before = state_of(diverged.wiki)
    saved = inside.remember("The queue is durable.")
    inside.rescan()
    assert state_of(diverged.wiki) == before
    assert "`git merge --abort`" in inside.store.problems()[0] and inside.store.counts().backlog == 0

    git(diverged.wiki, "commit", "--all", "--no-edit")
    inside.rescan()
    assert diverged.page.read_text().endswith("\n\nThe port is 7070.\n")
    assert inside.page(saved).exists() and inside.page(diverged.dropped).exists()

    (copy := diverged.page.with_stem(f"{diverged.page.stem} 2")).write_text("The port is 1.")
    inside.rescan()
    assert copy.name in inside.store.problems()[0] and inside.found("port") == ["The port is 7070."]
    copy.unlink()
    assert inside.store.problems() == []
    inside.store.close(tidy=False)
