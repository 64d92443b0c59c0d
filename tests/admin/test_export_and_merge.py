"""Export, and renaming and merging projects."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from afterword.admin.ops import export
from afterword.capture.ops import events
from afterword.episodes.ops import why
from afterword.importers.ops import import_
from afterword.memories.ops import edit, read, slots, snapshots
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.projects.ops import projects

from tests.helpers.exports import everything
from tests.helpers.inside import Inside
from tests.helpers.machine import git, repository, stored_bytes

pytestmark = pytest.mark.contract


@pytest.fixture
def other(tmp_path):
    other = Inside(tmp_path / "other")
    yield other
    other.store.close(tidy=False)


def fill(inside):
    edited, deleted, moved = (inside.remember(f"The walrus {verb}.") for verb in ("swims", "dives", "sings"))
    inside.do(snapshots.take_snapshot, name="start")
    inside.do(edit.edit, id=edited.id, text="The walrus swims fast.")
    inside.do(read.read, id=edited.id)
    inside.do(slots.write_slot, name="focus", text="Ship it.")
    inside.session("one").leave_a_task().prompt("Always use pnpm.")
    inside.session("two").leave_a_task("Carry on")
    inside.remember("The walrus blogs.", project="blog")
    inside.settle()
    inside.page(deleted).unlink()
    inside.page(moved).rename(inside.page(moved).with_name("song.md"))
    (inside.home.wiki / "shop/own.md").write_text("---\nmood: calm # mine\n---\nA walrus by hand.\n")
    inside.settle()


def counts(inside):
    return replace(inside.store.counts(), backlog=0)


def carry(source, target, **options):
    path = source.do(export.export, **options).path
    taken = target.do(import_.import_file, path=path)
    target.settle()
    return taken


@pytest.mark.local_only
def test_importing_an_export_gives_the_same_store_however_often(inside, other):
    fill(inside)
    at = now()

    taken = carry(inside, other)

    assert (taken.added, taken.memories, taken.damaged_lines) == (9, 10, 0)
    assert everything(other, at) == everything(inside, at)
    assert "mood: calm # mine" in (other.home.wiki / "shop/own.md").read_text()
    for source, target in ((inside, other), (other, inside), (inside, inside)):
        assert carry(source, target).memories == 0
    other.store.reindex()
    assert everything(other, at) == everything(inside, at)
    assert other.store.problems() == []


def test_an_export_joins_the_same_repository_and_overwrites_nothing_newer(inside, other):
    for each in (inside, other):
        git(each.repo, "remote", "add", "origin", "https://example.com/shop.git")
    other.remember("Only here.")
    other.remember("Another blog.", project="blog")
    shared = inside.remember("The port is 1.")
    blog = inside.remember("The walrus blogs.", project="blog")
    inside.session("one").leave_a_task()
    inside.settle()
    carry(inside, other)
    other.do(edit.edit, id=shared.id, text="The port is 3.")
    inside.do(edit.edit, id=shared.id, pinned=True)
    inside.do(edit.edit, id=blog.id, text="The walrus vlogs.")

    assert carry(inside, other).left_out[0].count == 1

    assert [project.name for project in other.store.projects()] == ["blog", "shop"]
    assert other.fresh(blog).text == "The walrus vlogs."
    assert (other.found("port"), len(other.learned("session"))) == (["The port is 3."], 1)
    other.do(edit.forget, id=other.learned("session")[0].id)
    assert "CSV" not in other.brief()


def say(inside, project):
    said = {"id": "1", "session": "s", "kind": "prompt", "text": "Always use pnpm.", "project": project}
    inside.do(events.add_events, events=[said])
    inside.do(slots.write_slot, name="goal", text=f"Ship {project}.", project=project)
    inside.settle()


def test_two_stores_that_were_filled_from_the_same_history_double_nothing(inside, other):
    for each in (inside, other):
        say(each, "blog")
    before = counts(other)

    carry(inside, other)

    assert (counts(other), len(other.store.projects())) == (before, 1)


def test_a_merge_doubles_nothing_and_is_finished_after_a_crash(inside, other, monkeypatch):
    for name in ("a", "b"):
        say(inside, name)
    with monkeypatch.context() as crashing:
        crashing.setattr("afterword.store.local.wiki.Wiki.finish_moves", lambda _: None)
        inside.do(projects.merge_project, project="a", into="b")
    inside.reopen()
    inside.settle()

    assert [[each.status for each in inside.learned(type)].count("active") for type in ("session", "preference")] == [
        1,
        1,
    ]
    assert len({slot.slot for slot in inside.do(slots.list_slots, project="b").slots}) == 2
    assert sorted(path.name for path in inside.home.wiki.glob("[!.]*")) == ["b", "index.md"]
    carry(inside, other)
    assert other.store.project("a").name == "b"


def test_a_damaged_or_doctored_line_costs_only_itself(inside, other):
    inside.remember("The walrus swims.")
    inside.remember("Elsewhere.", project="blog")
    path = Path(inside.do(export.export, project="shop").path)
    header, page, _checkout = path.read_text().splitlines()
    record, token = json.loads(page), "ghp_" + "aBcD" * 9
    changes = [
        {"path": "../../out.md"},
        {"path": "/out.md"},
        {"path": ".git/x.md"},
        {"record": "novel"},
        {"page": "---\na: [\n---\n"},
    ]
    bad = [
        json.dumps({**record, "data": {**record["data"], "id": f"bad{n}", **change}})
        for n, change in enumerate(changes)
    ]
    path.write_text(
        "\r\n".join([header, *bad, page.replace('swims.\\n"', f'swims. {token}\\n"'), '{"time": "20']),
        encoding="utf-16",
    )

    taken = other.do(import_.import_file, path=str(path))

    assert (taken.memories, taken.damaged_lines, len(other.store.projects())) == (1, 6, 1)
    assert other.found("walrus", project="shop")[0].startswith("The walrus swims. [redacted")
    assert token.encode() not in stored_bytes(other.home)
    path.write_text('{"afterword_export": 99, "projects": []}')
    with pytest.raises(Invalid, match="newer Afterword"):
        other.do(import_.import_file, path=str(path))


@pytest.mark.local_only
def test_a_renamed_project_takes_its_folder_along_and_answers_to_both_names(inside):
    fill(inside)
    (inside.home.wiki / "shop/logo.png").write_bytes(b"png")

    inside.do(projects.rename_project, project="shop", name="Web Store")

    assert sorted(path.name for path in inside.home.wiki.iterdir()) == [".git", "blog", "index.md", "web-store"]
    assert (inside.home.wiki / "web-store/logo.png").exists()
    assert (
        inside.found("fast", project="shop") == inside.found("fast", project="Web Store") == inside.found("fast") != []
    )
    assert inside.remember("New.", project="shop").path.startswith("wiki/web-store/")
    assert not any(page.edited_by_hand for page in inside.learned("session"))
    with pytest.raises(Invalid, match="already"):
        inside.do(projects.rename_project, project="blog", name="Web Store")


@pytest.mark.local_only
def test_a_merged_project_loses_nothing(inside, other):
    fill(inside)
    (inside.home.wiki / "blog/own.md").write_text("Another walrus by hand.")
    elsewhere = repository(inside.repo.with_name("fork"))
    inside.session("three", folder=elsewhere).leave_a_task("Mend the narwhal feed").passes(
        "git commit", "[main 1a2b3c4] Feed"
    )
    inside.settle()
    before = counts(inside)

    for name in ("blog", "fork"):
        inside.do(projects.merge_project, project=name, into="shop")
    inside.settle()

    [shop] = inside.do(projects.list_projects).projects
    assert (counts(inside), shop.sessions, len(shop.paths)) == (before, 3, 2)
    assert sorted(inside.found("by hand", project="blog")) == ["A walrus by hand.", "Another walrus by hand."]
    assert inside.found("narwhal", type="prompt") and "Ship it." in inside.brief(folder=elsewhere)
    assert inside.do(why.why_anything, id="1a2b3c4").memory.title == "Mend the narwhal feed"
    assert sorted(path.name for path in inside.home.wiki.iterdir()) == [".git", "index.md", "shop"]
    merged = everything(inside, at := now())
    inside.store.reindex()
    assert (everything(inside, at), inside.store.problems()) == (merged, [])
    carry(inside, other)
    assert counts(other) == before


def test_the_commands(machine):
    machine.json("remember", "The walrus swims.")
    machine.json("remember", "The walrus blogs.", "--project=blog")

    assert "Say --yes" in machine.error("project", "merge", "blog", "shop")
    assert "required: NAME" in machine.error("project", "rename", "blog")
    assert "The projects are: blog, shop" in machine.error("project", "rename", "nope", "x")
    assert machine.json("project", "merge", "blog", "shop", "--yes")["memories"] == 2
    assert f"2 memories, 0 sessions\n    {machine.repo}" in machine.run("project").stdout

    path = machine.json("export", machine.folder)["path"]
    assert "exists already" in machine.error("export", path)
    assert machine.run("export", "-").stdout == Path(path).read_text()
    assert not list(machine.home.root.glob("export-*"))
    assert "Read 1 file" in machine.run("import", path).stdout


def test_an_export_that_fails_leaves_no_file(inside, monkeypatch):
    def cut_short():
        raise Unavailable("The database went away.")

    monkeypatch.setattr(inside.store, "entries", cut_short)

    with pytest.raises(Unavailable):
        inside.do(export.export)

    assert list(inside.home.root.glob("export-*")) == []
