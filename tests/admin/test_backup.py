"""Backups, restoring them, and `doctor --verify`."""

import gzip
import io
import os
import shutil
import sqlite3
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from afterword.access.ops import users
from afterword.admin.ops.backup import backup, verify
from afterword.board.ops import tasks
from afterword.memories.ops import edit
from afterword.model.access import Token
from afterword.model.errors import Invalid
from afterword.purge.ops import purge
from afterword.redaction.cleaning import clean
from afterword.store import restore as store_restore
from afterword.store.sql.system_queries import CONTENTS
from afterword.support.data_dir import DataDir

from tests.helpers.backups import backed_up, restore
from tests.helpers.inside import Inside
from tests.helpers.machine import git

pytestmark = pytest.mark.contract


@pytest.fixture
def used(inside):
    inside.session("one").leave_a_task()
    inside.do(edit.edit, id=inside.remember("The port is 5432.").id, text="The port is 5433.")
    inside.do(tasks.add_task, title="Quote the fields")
    inside.settle()
    return inside


def contents(inside):
    return {table: list(inside.store.queries.contents(table)) for table in ("events", "sessions", "cards")}


def test_a_backup_of_either_store_is_restored_to_a_data_dir(used, tmp_path):
    home = DataDir(tmp_path / "elsewhere")

    done = restore(backed_up(used), home)

    with closing((there := Inside(tmp_path, home=home, repo=used.repo)).store):
        assert (done.memories, done.events, done.warnings, done.set_aside) == (2, 4, [], "")
        assert (contents(there), there.brief()) == (contents(used), used.brief())
        assert "5433" in there.page(fact := there.learned("fact")[0]).read_text()
        assert [each.memory.text for each in there.store.versions(fact.id)] == ["The port is 5432.", fact.text]
        assert there.do(verify).problems == []
    assert sorted(path.name for path in used.home.root.iterdir() if "backup" in path.name) == []


@pytest.mark.local_only
def test_a_backup_is_restored_to_an_empty_database_and_to_no_other(used, empty_store, tmp_path):
    path, home = backed_up(used), DataDir(tmp_path / "elsewhere")

    restore(path, home, empty_store)

    with closing((there := Inside(tmp_path, home=home, repo=used.repo, database_url=empty_store)).store):
        assert (contents(there), there.brief()) == (contents(used), used.brief())
        there.remember("This came later.")
        with pytest.raises(Invalid, match="holds a store already"):
            restore(path, home, empty_store)


def test_a_backup_among_writers_has_all_that_was_acknowledged_before_it(inside, tmp_path):
    saved, enough, stop = [], threading.Event(), threading.Event()

    def write():
        while not stop.is_set():
            saved.append(inside.remember(f"Note {len(saved)}.", key=f"k{len(saved)}"))
            inside.store.maintain()
            if len(saved) == 5:
                enough.set()

    (writer := threading.Thread(target=write)).start()
    try:
        assert enough.wait(60)
        before, path = list(saved), backed_up(inside)
    finally:
        stop.set()
        writer.join()
    restore(path, home := DataDir(tmp_path / "elsewhere"))

    with closing((there := Inside(tmp_path, home=home, repo=inside.repo)).store):
        assert [there.fresh(each) for each in before] == before
        assert there.do(verify).problems == there.store.problems() == []


@pytest.mark.local_only
def test_restoring_keeps_what_was_there_and_brings_back_nothing_purged_or_revoked(used):
    lost, _ = (used.do(users.add_user, name=name).token for name in ("alice", "bob"))
    used.remember("The door opens with narwhal-tusk.")
    (used.home.wiki / "shop/sketch.png").write_bytes(b"\x89PNG")
    path, history = backed_up(used), git(used.home.wiki, "log", "--format=%ad")
    used.do(purge, what="secret", secrets=["narwhal-tusk"])
    used.do(users.revoke_token, id=lost)
    used.remember("The walrus came later.")
    used.store.close()

    done = restore(path, used.home)
    used.open()

    assert (done.purges, done.revocations) == (1, 1) and b"narwhal" not in used.stored()
    assert {each.user: each.revoked for each in used.store.list_records(Token)} == {"alice": True, "bob": False}
    assert (used.found("door"), used.found("walrus")) == (["The door opens with [purged]."], [])
    assert b"walrus" in Path(done.set_aside, "journal/00000002.jsonl").read_bytes()
    assert (used.home.wiki / "shop/sketch.png").exists()
    assert git(used.home.wiki, "log", "--format=%ad").endswith(history)


@pytest.mark.local_only
def test_restoring_deletes_not_even_a_history_without_its_store(used):
    path, head = backed_up(used), git(used.home.wiki, "rev-parse", "HEAD")
    used.store.close()
    for lost in (used.home.journal, used.home.wiki / "shop"):
        shutil.rmtree(lost)
    used.home.format.write_text("99\n")

    aside = DataDir(Path(restore(path, used.home).set_aside))

    assert git(aside.wiki, "rev-parse", "HEAD") == head
    assert (aside.format.read_text(), used.home.format.read_text()) == ("99\n", "2\n")


@pytest.mark.local_only
def test_a_backup_holds_no_password_and_leads_to_no_database_or_repository(used, tmp_path):
    urls = 'database_url = "postgresql://me:narwhal@db/a"\r\n# cache_url = "redis://:narwhal@cache"\r\n'
    used.home.config.write_text(f"{urls}hints = 2\r\n", "utf-16")
    git(used.home.wiki, "init", "--quiet", "--separate-git-dir", str(tmp_path / "history"))

    restore(backed_up(used), home := DataDir(tmp_path / "elsewhere"))

    assert home.config.read_text() == "hints = 2\n" and (home.wiki / ".git").is_dir()


@pytest.mark.local_only
def test_a_backup_of_a_wiki_whose_disk_is_away_restores_every_page(used, tmp_path):
    used.home.wiki.rename(tmp_path / "unmounted")
    used.home.wiki.mkdir()

    done = restore(backed_up(used), home := DataDir(tmp_path / "elsewhere"))

    assert done.warnings == [] and "5433" in (home.root / used.learned("fact")[0].path).read_text()


@pytest.mark.local_only
def test_a_backup_that_nobody_took_away_goes_with_a_later_one(inside):
    old, recent = (Path(inside.do(backup).path) for _ in range(2))
    os.utime(old, (0, 0))

    inside.do(backup)

    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.local_only
def test_checks_at_the_same_time_take_turns(used):
    path = backed_up(used)

    def check(_):
        with path.open("rb") as file:
            return store_restore.check(file, used.home, clean)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(check, range(3))) == [check(0)] * 3


@pytest.mark.local_only
def test_a_backup_that_was_unpacked_and_packed_again_is_restored(used, tmp_path):
    with tarfile.open(path := backed_up(used)) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    with tarfile.open(path, "w:gz") as archive:
        for part in sorted((tmp_path / "unpacked").iterdir(), reverse=True):
            archive.add(part, f"./{part.name}")

    assert restore(path, DataDir(tmp_path / "elsewhere"))[1:4] == (4, 2, [])


def repacked(data, change):
    packed = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(data)) as old, tarfile.open(fileobj=packed, mode="w:gz") as new:
        for member in old:
            content = old.extractfile(member)
            if changed := change(member):
                new.addfile(changed, content)
    return packed.getvalue()


@pytest.mark.local_only
def test_a_backup_that_is_not_whole_changes_nothing(used):
    good = (path := backed_up(used)).read_bytes()
    cases = {
        good[: len(good) // 2]: "damaged",
        good[:-4]: "damaged",
        good[:-8] + b"\0\0\0\0" + good[-4:]: "damaged",
        b"": "no backup",
        gzip.decompress(good): "if it was unzipped, gzip it",
        b'{"afterword_export": 1}': "no backup",
        repacked(good, lambda each: "json" not in each.name and each): "no backup of Afterword's",
        repacked(good, lambda each: "jsonl" not in each.name and each): "has 0 lines, and was made with",
        repacked(good, lambda each: each.replace(name=each.name.replace("journal/", "journal/../../"))): "it holds",
        gzip.compress(gzip.decompress(good).replace(b'_backup":1', b'_backup":2')): "or a newer one",
    }
    before = contents(used)

    for data, words in cases.items():
        path.write_bytes(data)
        with pytest.raises(Invalid, match=words):
            restore(path, used.home)

    assert contents(used) == before and not list(used.repo.parent.rglob(".restore"))


def change_index(inside, sql):
    if inside.database_url:
        with psycopg.connect(inside.database_url, options="-c search_path=afterword_index") as connection:
            connection.execute(sql)
    else:
        with closing(sqlite3.connect(inside.home.index / "index.db")) as connection, connection:
            connection.execute(sql)


def test_verify_finds_what_an_index_has_lost_and_reindex_mends_it(used):
    assert used.do(verify).problems == []

    change_index(used, "DELETE FROM passages WHERE number = (SELECT min(number) FROM passages)")
    assert "other passages" in used.do(verify).problems[0]
    for table in CONTENTS:
        change_index(used, f"DELETE FROM {table}" if table != "memories" else "UPDATE memories SET id = id || 'x'")
    assert {each.partition(".")[0] for each in used.do(verify).problems} >= {
        "In the index, 4 of the events are missing",
        "In the index, 3 of the memories are not in the journal",
        "In the index, 1 of the sessions are missing",
        "In the index, 2 of the cards are missing",
    }

    used.store.reindex()
    assert used.do(verify).problems == []


@pytest.mark.local_only
def test_verify_finds_damage_in_the_journal_the_wiki_and_git(used):
    segment = used.home.journal / "00000001.jsonl"
    segment.write_bytes(
        segment.read_bytes().replace(b"CSV export", b"CSV expert", 1).replace(b':"task",', b':"t\0sk",')
    )
    used.page(used.learned("fact")[0]).write_text("---\ntitle: [\n---\n")
    shutil.rmtree(next((used.home.wiki / ".git/objects").glob("??")))

    problems = "\n".join(used.do(verify).problems)

    for words in ("1 line of the journal", "1 of the events differ", "1 page in", "git repository"):
        assert words in problems


def test_verify_is_content_after_retention(used, clock):
    clock.advance(days=400)
    assert used.store.drop_output(clock.now(used.learned("fact")[0].created.tzinfo))
    assert used.do(verify).problems == []


def test_the_commands_as_a_user_meets_them(machine):
    machine.run("remember", "The port is 5432.")
    machine.home.config.write_text("handoff_days = 9\n")
    said = machine.run("backup", "saved.tar.gz").stdout
    path = machine.repo / "saved.tar.gz"

    assert said.startswith("Wrote saved.tar.gz (0.1 MB).") and path.stat().st_mode & 0o077 == 0
    assert machine.home.token.read_bytes() not in gzip.decompress(path.read_bytes())
    assert "exists already" in machine.error("backup", "saved.tar.gz")
    assert "no folder nowhere" in machine.error("backup", "nowhere/")
    checked = machine.run("backup", "--check", "-", input=path.read_bytes()).stdout
    assert "is whole, and holds 1 memory and 0 events" in checked
    machine.close()
    shutil.rmtree(machine.home.root)

    assert machine.json("backup", "--restore", path)["memories"] == 1
    assert machine.found("port") == ["The port is 5432."] and machine.home.config.read_text() == "handoff_days = 9\n"
    verdicts = {each["check"]: each["verdict"] for each in machine.json("doctor", "--verify")["checks"]}
    assert verdicts["verify"] == "ok"
