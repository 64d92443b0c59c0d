"""The journal is the truth, and all else can be had from it."""

import errno
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from afterword.memories.ops import edit
from afterword.model.errors import Unavailable
from afterword.store.local import journal

from tests.helpers.machine import git

pytestmark = [pytest.mark.local_only, pytest.mark.durability]


@pytest.fixture
def inside(inside):
    inside.session("one").leave_a_task()
    inside.remember("The export uses semicolons.", pinned=True)
    inside.do(edit.forget, id=inside.remember("The export uses tabs.").id)
    inside.settle()
    return inside


def answers(inside):
    return inside.search("export csv quotes"), inside.brief(), inside.store.counts().events


def segment(inside):
    return max(inside.home.journal.iterdir())


@pytest.mark.parametrize("harm", ["none", "deleted", "overwritten", "older schema"])
def test_the_index_is_rebuilt_with_the_same_answers(inside, harm):
    before = answers(inside)
    inside.store.close(tidy=False)
    index = inside.home.index / "index.db"
    if harm == "deleted":
        shutil.rmtree(inside.home.index)
    elif harm == "overwritten":
        index.write_bytes(b"junk" * 5000)
    elif harm == "older schema":
        apsw.Connection(str(index)).execute("DROP TABLE words; PRAGMA user_version = -1").connection.close()
    inside.open()

    assert answers(inside) == before
    inside.store.reindex()
    assert answers(inside) == before


def test_reindex_works_after_the_index_was_deleted_under_the_server(inside):
    before = answers(inside)
    shutil.rmtree(inside.home.index)

    inside.store.reindex()

    assert answers(inside) == before


def test_an_index_that_is_behind_catches_up_and_lost_pages_are_written(inside, tmp_path):
    inside.store.close(tidy=False)
    shutil.copytree(inside.home.index, tmp_path / "old")
    inside.open()
    missing, emptied = inside.remember("A walrus."), inside.remember("Another walrus.")
    inside.store.close(tidy=False)
    shutil.rmtree(inside.home.index)
    (tmp_path / "old").rename(inside.home.index)
    inside.page(missing).unlink()
    inside.page(emptied).write_text("")

    inside.open()
    inside.rescan()

    assert len(inside.found("walrus")) == 2
    assert all(inside.page(memory).read_text().endswith(f"{memory.text}\n") for memory in (missing, emptied))


def test_a_torn_last_line_costs_nothing(inside):
    before = answers(inside)
    with segment(inside).open("ab") as file:
        file.write(b'{"time":"2026-')
    inside.reopen()
    assert answers(inside) == before

    inside.remember("A walrus.")
    inside.store.reindex()
    assert (inside.found("walrus"), inside.store.problems()) == (["A walrus."], [])


def test_a_damaged_line_costs_only_itself_and_is_reported(inside):
    events = inside.store.counts().events
    segment(inside).write_bytes(segment(inside).read_bytes().replace(b'"kind":"tool"', b'"kind":\xff\xfeool"', 1))

    inside.store.reindex()

    assert inside.store.counts().events == events - 1
    assert "1 damaged line(s)" in inside.store.problems()[0]


def test_segments_roll_over(inside, monkeypatch):
    monkeypatch.setattr(journal, "SEGMENT_BYTES", 1000)
    for number in range(10):
        inside.remember(f"Walrus {number}.")
    inside.store.reindex()

    assert len(list(inside.home.journal.iterdir())) > 3
    assert len(inside.found("walrus")) == 10


def test_writers_that_wait_share_one_flush_and_none_returns_before_it(inside, monkeypatch):
    flushes, release = [], threading.Event()
    monkeypatch.setattr(journal, "_flush_to_disk", lambda descriptor: (flushes.append(descriptor), release.wait()))
    with ThreadPoolExecutor(10) as pool:
        first = pool.submit(inside.remember, "Walrus.", project="shop")
        while not flushes:
            release.wait(0.01)
        others = [pool.submit(inside.remember, f"Walrus {number}.", project="shop") for number in range(9)]
        while len(inside.store._queue._waiting) < 9:
            release.wait(0.01)
        assert not any(write.done() for write in (first, *others))
        assert inside.found("walrus") == []
        release.set()

    assert (len(flushes), len(inside.found("walrus"))) == (2, 10)


def test_a_full_disk_refuses_the_write_and_loses_nothing(inside, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = segment(inside).read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(journal, "_flush_to_disk", full)
        with pytest.raises(Unavailable, match=r"No space left.*Free some space"):
            inside.remember("A refused walrus.")
        with pytest.raises(Unavailable):
            inside.store.check_writable()
    assert segment(inside).read_bytes() == before

    inside.store.check_writable()
    inside.remember("A walrus.")
    assert (inside.found("walrus"), inside.store.problems()) == (["A walrus."], [])


def test_a_git_failure_loses_nothing_and_is_reported(inside):
    (lock := inside.home.wiki / ".git/index.lock").touch()
    os.utime(lock, (lock.stat().st_mtime + 5,) * 2)
    memory = inside.remember("A walrus.")
    inside.rescan()
    assert "could not be committed to git" in inside.store.problems()[0]
    assert inside.page(memory).exists()

    lock.unlink()
    inside.rescan()
    assert (inside.store.problems(), git(inside.home.wiki, "status", "--porcelain")) == ([], "")


def test_an_inherited_git_dir_does_not_send_commits_to_the_users_repository(inside, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(inside.repo / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(inside.repo / ".git/index"))
    inside.remember("A walrus.")
    inside.rescan()

    assert git(inside.repo, "log", "--format=%s") == "Start\n"
    assert git(inside.repo, "status", "--porcelain") == git(inside.home.wiki, "status", "--porcelain") == ""
