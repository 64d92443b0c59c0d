"""`afterword migrate`, and the wiki's mirror."""

import shutil
from unittest import mock

import pytest

from afterword.access.ops import users
from afterword.board.ops import board, tasks
from afterword.memories.ops import edit, snapshots
from afterword.model.audit import AuditQuery
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.projects.ops import projects
from afterword.redaction.cleaning import clean
from afterword.store import migrate
from afterword.store.sql.vectors import VectorCache
from afterword.support.data_dir import DataDir

from tests.helpers.exports import everything
from tests.helpers.inside import Inside
from tests.helpers.machine import FIXTURES, eventually, git


@pytest.fixture
def mirrored(tmp_path, empty_store, patient):
    inside = Inside(tmp_path, database_url=empty_store)
    yield inside
    inside.store.close(tidy=False)


def fill(inside):
    inside.session("one").leave_a_task("Always use pnpm. Finish the Đà Nẵng export")
    taker = inside.session("two")
    taker.start(), taker.prompt("Carry on")
    port = inside.remember("The port is 5432.", key="db.port")
    inside.do(snapshots.take_snapshot, name="before")
    inside.do(edit.edit, id=port.id, text="The port is 6543.")
    inside.remember("The walrus was elsewhere.", project="blog")
    inside.do(projects.merge_project, project="blog", into="shop")
    inside.do(tasks.add_task, title="Mend the export")
    inside.do(users.add_user, name="alice")
    inside.settle()
    (inside.home.wiki / "shop/by-hand.md").write_text("Written by hand.\n")
    inside.remember("Deleted by hand.")
    inside.rescan()
    next(inside.home.wiki.rglob("deleted-by-hand*")).unlink()
    inside.rescan()


def state(inside, at):
    hits = [(each.id, each.score) for each in inside.search("port export walrus", now=at.isoformat())]
    with mock.patch.object(inside.services.embedding, "query", return_value=None):
        by_keyword = everything(inside, at)
    return by_keyword, hits, inside.store.audit(AuditQuery()), inside.do(board.read_board).tasks


def test_a_store_goes_to_postgresql_and_back_unchanged(inside, postgres, model, tmp_path):
    settings = {"embedding": "local", "embedding_model": str(model)}
    inside.reopen(**settings)
    fill(inside)
    inside.settle()
    before, url = state(inside, at := now()), postgres.database()
    pages = {path.relative_to(inside.home.wiki): path.read_bytes() for path in inside.home.wiki.rglob("*.md")}
    inside.store.close()

    there = migrate.to_postgres(inside.home, url, clean)
    inside.open(**settings, database_url=url)
    inside.services.embedding.work(60)
    on_postgres = state(inside, at)
    inside.store.close(tidy=False)
    (elsewhere := DataDir(tmp_path / "elsewhere")).root.mkdir()
    back = migrate.to_local(elsewhere, url, clean)
    inside.home = elsewhere
    inside.open(**settings)
    inside.settle()

    assert there._replace(set_aside="") == back and there.events == 6 and there.vectors > 0
    assert state(inside, at) == before
    assert on_postgres[0] == before[0] and on_postgres[2:] == before[2:]
    assert dict(on_postgres[1]) == pytest.approx(dict(before[1]), abs=0.002)
    assert {path.relative_to(elsewhere.wiki): path.read_bytes() for path in elsewhere.wiki.rglob("*.md")} == pages


def test_the_first_format_migrates_by_the_command(machine, postgres):
    shutil.copytree(FIXTURES / "format-1", machine.home.root, dirs_exist_ok=True)
    before = machine.settle()
    assert "Set AFTERWORD_DATABASE_URL" in machine.error("migrate", "postgres")
    database = {"AFTERWORD_DATABASE_URL": postgres.database()}

    machine.json("stop")
    assert "holds a local store. Move it there" in machine.error("status", env=database)
    assert machine.json("migrate", "postgres", env=database)["events"] == before["events"]
    assert "holds no local store" in machine.error("migrate", "postgres", env=database)
    # As an agent's hooks are, these are without the variable.
    status = machine.json("status")
    assert (status["memories"], status["warnings"]) == (before["memories"], []) and status["database"]
    machine.json("remember", "The walrus came on PostgreSQL.")
    printed = machine.run("migrate", "local").stdout

    assert "checked the copy" in printed and f"is in {machine.home.backups}" in printed
    assert machine.found("walrus came")[0] == "The walrus came on PostgreSQL."
    assert machine.settle()["memories"] == before["memories"] + 1


def test_a_migration_that_was_cut_short_is_finished_and_another_store_is_not_written_over(
    inside, postgres, monkeypatch, tmp_path
):
    inside.remember("The walrus came first.")
    other, url = Inside(tmp_path / "other"), postgres.database()
    other.remember("The otter is elsewhere.")
    inside.store.close(), other.store.close()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migrate, "_copy_vectors_and_compare", mock.Mock(side_effect=KeyboardInterrupt))
        migrate.to_postgres(inside.home, url, clean)
    inside.open()
    inside.remember("The walrus came again.")
    inside.store.close()

    with pytest.raises(Invalid, match="holds a store already"):
        migrate.to_postgres(other.home, url, clean)
    assert migrate.to_postgres(inside.home, url, clean).memories == 2
    inside.open(database_url=url)


def test_the_wikis_history_carries_on_without_secrets_or_anything_personal(inside, postgres):
    page, url = inside.page(inside.remember("The key is elsewhere.")), postgres.database()
    inside.rescan()
    git(inside.home.wiki, "remote", "add", "origin", "git@example.com:acme/wiki.git")
    first = git(inside.home.wiki, "rev-parse", "HEAD")
    page.write_text(page.read_text() + "<private>narwhal</private>\n")
    inside.store.close()

    [warning] = migrate.to_postgres(inside.home, url, clean).warnings
    inside.open(database_url=url)
    inside.remember("I keep a narwhal.", scope="personal")
    inside.rescan()
    assert "holds a secret or private text" in warning and page.exists()
    assert "narwhal" not in git(inside.home.wiki, "log", "--patch")
    assert inside.store.leads("daily")
    with pytest.raises(Unavailable, match="Other servers are using"):
        migrate.to_local(inside.home, url, clean)
    inside.store.close()
    eventually(lambda: not postgres.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'", url))
    migrate.to_local(inside.home, url, clean)
    inside.open()

    assert first.strip() in git(inside.home.wiki, "log") and git(inside.home.wiki, "remote") == "origin\n"
    assert inside.found("narwhal") == ["I keep a narwhal."]


def test_a_copy_that_differs_is_refused_and_changes_nothing_here(mirrored, monkeypatch):
    mirrored.remember("The walrus is whole.")
    mirrored.store.vectors.save("space", {1: b"ab"})
    mirrored.settle()
    monkeypatch.setattr(VectorCache, "save", lambda *_: None)

    with pytest.raises(Unavailable, match="differs from the store in its vectors"):
        migrate.to_local(mirrored.home, mirrored.database_url, clean)
    assert sorted(path.name for path in mirrored.home.root.iterdir()) == ["run", "wiki"]
    with pytest.raises(Invalid, match="holds no local store"):
        migrate.to_postgres(mirrored.home, mirrored.database_url, clean)


def test_the_mirror_follows_edits_and_renames_in_git(mirrored):
    wiki, memory = mirrored.home.wiki, mirrored.remember("The port is 5432.")
    mirrored.rescan()
    mirrored.do(edit.edit, id=memory.id, text="The port is 6543.")
    mirrored.do(projects.rename_project, project="shop", name="store")
    mirrored.rescan()

    assert git(wiki, "ls-files").split() == [
        "index.md",
        f"store/facts/the-port-is-5432-{memory.id}.md",
        "store/index.md",
    ]
    assert mirrored.page(mirrored.fresh(memory)).read_text().endswith("The port is 6543.\n")
    assert "+The port is 5432." in git(wiki, "log", "--patch")
    shutil.rmtree(wiki)
    mirrored.do(edit.forget, id=memory.id)
    mirrored.rescan()
    assert "status: archived" in git(wiki, "show", f"HEAD:{git(wiki, 'ls-files').strip()}")


@pytest.mark.parametrize("is_restarted", [False, True])
def test_an_edit_to_the_mirror_is_set_aside_and_stays_out_of_git(mirrored, is_restarted):
    memory = mirrored.remember("The port is 5432.")
    mirrored.rescan()
    (page := mirrored.page(memory)).chmod(0o600)
    page.write_text("The narwhal wrote here.\n")
    if is_restarted:
        mirrored.reopen()
    mirrored.do(edit.edit, id=memory.id, importance=0.9)
    mirrored.rescan()

    assert mirrored.found("narwhal") == [] and "5432" in page.read_text()
    assert "narwhal" not in git(mirrored.home.wiki, "log", "--patch")
    assert [path.read_text() for path in mirrored.home.backups.rglob("*.md")] == ["The narwhal wrote here.\n"]


def test_a_mirror_is_not_mistaken_for_a_local_store(mirrored):
    mirrored.remember("The port is 5432.")
    mirrored.rescan()

    with pytest.raises(Unavailable, match="is a mirror of a PostgreSQL store"):
        Inside(None, home=mirrored.home, repo=mirrored.repo)
