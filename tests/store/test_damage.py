"""Files as a crash, a power cut or a bad disk leaves them."""

import os
import random
import shutil
import time
from contextlib import suppress

import pytest

from afterword.capture.ops import events
from afterword.capture.spool import Spool
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.memory import PERSON
from afterword.model.snapshot import Snapshot
from afterword.store.local import journal
from afterword.store.local.journal import Journal, Position
from afterword.store.sql.entries import Entry

from tests.helpers.machine import git

pytestmark = [pytest.mark.local_only, pytest.mark.durability]
PAGE = 4096


def entries(*names):
    return [Entry(now(), PERSON, Snapshot(name)) for name in names]


def names_after_opening(folder):
    opened = Journal(folder)
    opened.append(entries("later"))
    opened.close()
    return [entry and entry.data.name for entry, _ in opened.read(Position(0, 0))]


@pytest.mark.parametrize(
    ("earlier", "tail"),
    [([], b""), (["one", "two"], b""), (["one"], bytes(PAGE)), (["one"], b'\xff{"time": \xc3')],
    ids=["first write", "later write", "then zeros", "then garbage"],
)
def test_a_write_that_is_torn_at_any_byte_is_dropped_whole(tmp_path, monkeypatch, earlier, tail):
    for name in ("_flush_to_disk", "sync"):
        monkeypatch.setattr(journal, name, id)
    written = Journal(tmp_path)
    start = written.append(entries(*earlier)).offset if earlier else 0
    written.append(entries("å", "b", "c"))
    written.close()
    whole = written.path(1).read_bytes()

    for cut in range(start, len(whole) + 1):
        written.path(1).unlink()
        written.path(1).write_bytes(whole[:cut] + tail)
        # An editor may leave out the last newline.
        is_whole = cut == len(whole) or (cut == len(whole) - 1 and not tail)
        assert names_after_opening(tmp_path) == [*earlier, *"åbc" * is_whole, "later"], cut


@pytest.mark.parametrize("junk", [b"junk", b'{"data":' + b'{"a":' * 100_000], ids=["text", "deep"])
def test_lines_of_garbage_at_the_end_are_reported_until_they_are_deleted(inside, junk):
    inside.remember("A walrus.")
    inside.store.close()
    with (segment := inside.home.journal / "00000001.jsonl").open("ab") as file:
        file.write(junk + b"\n\0junk\n" + junk[:-1])
    inside.open()
    inside.remember("Another walrus.")
    assert "2 damaged line(s)" in inside.store.problems()[0]

    inside.store.close()
    segment.write_bytes(segment.read_bytes().replace(junk + b"\n\0junk\n", b""))
    inside.open()
    assert (len(inside.found("walrus")), inside.store.problems()) == (2, [])


def test_a_failed_write_that_could_not_be_cut_off_is_cut_before_the_next(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError("Input/output error")

    written = Journal(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(journal, "_flush_to_disk", fail)
        patch.setattr(os, "ftruncate", fail)
        written.append(entries("refused", "refused too"))
    written.append(entries("one"))
    written.close()

    assert names_after_opening(tmp_path) == ["one", "later"]


def test_what_a_killed_server_wrote_is_flushed_before_anything_is_acknowledged(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_flush_to_disk", (flushed := []).append)
    Journal(tmp_path).close()

    assert len(flushed) == 1


def test_half_written_files_are_cleared_away(inside):
    page = inside.page(inside.remember("A walrus."))
    inside.home.spool.mkdir()
    (git_info := inside.home.wiki / ".git/info").mkdir(parents=True, exist_ok=True)
    folders = inside.home.journal, page.parent, git_info, inside.home.spool
    drafts = [folder / ".afterword-a.tmp" for folder in folders]
    for draft in (*drafts, in_progress := inside.home.spool / ".afterword-b.tmp"):
        draft.write_text("A walr")
    os.utime(drafts[-1], (time.time() - 3600,) * 2)

    inside.reopen()
    Spool(inside.home.spool).drain(print, 1)

    assert list(inside.home.root.rglob("*.tmp")) == [in_progress]


def test_an_edit_of_a_new_page_is_no_conflict_after_a_crash(inside):
    edited, torn = (inside.page(inside.remember(text)) for text in ("A walrus.", "An otter."))
    edited.write_text(edited.read_text() + "It has tusks.\n")
    torn.write_bytes(torn.read_bytes()[:-8])

    inside.reopen()
    inside.rescan()

    assert inside.found("walrus") == ["A walrus.\nIt has tusks."]
    assert [path.read_text().splitlines()[-1] for path in inside.home.wiki.rglob("*.conflict.md")] == ["An otter."]


def overwrite(path, at, data):
    """In place, and from another process: closing a file here would drop SQLite's locks on it."""
    if not (child := os.fork()):
        with path.open("r+b") as file:
            file.seek(at)
            file.write(data)
        os._exit(0)
    os.waitpid(child, 0)


def scramble(path, pages):
    for page in pages:
        overwrite(path, page * PAGE, random.Random(page).randbytes(PAGE))


HARMS = {
    "header": lambda path: scramble(path, [0]),
    "all but the header": lambda path: overwrite(path, PAGE, bytes(path.stat().st_size - PAGE)),
    "second half": lambda path: overwrite(path, (half := path.stat().st_size // 2), b"\xaa" * half),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture
def filled(inside):
    inside.session("one").leave_a_task()
    inside.remember("The export uses semicolons.", pinned=True)
    said = [{"id": f"e{n}", "session": "two", "kind": "reply", "text": f"Export {n} is done."} for n in range(50)]
    inside.do(events.add_events, events=said)
    inside.settle()
    return inside


def answers(inside):
    return inside.found("export csv quotes"), inside.brief(), inside.store.counts().events


@pytest.mark.parametrize("is_running", [False, True], ids=["at start", "while running"])
def test_a_damaged_index_mends_itself(filled, is_running):
    before = answers(filled)
    for name, harm in HARMS.items():
        build = filled.store.build()
        filled.store.close()
        if is_running:
            filled.open()
        harm(filled.home.index / "index.db")
        if not is_running:
            filled.open()

        # Open connections go on with what they have read, or with a deleted file.
        filled.store._index._idle.clear()
        try:
            assert answers(filled) == before, name
        except Unavailable as error:
            assert "is being rebuilt" in str(error), name
            filled.store.maintain()
        assert (answers(filled), filled.store.problems()) == (before, []), name
        # A running server has a newer header in the index's log.
        assert filled.store.build() != build or (is_running and name == "header"), name


def test_a_write_that_meets_the_damage_is_refused_and_can_be_made_again(filled):
    filled.reopen()
    HARMS["all but the header"](filled.home.index / "index.db")

    with pytest.raises(Unavailable, match="is being rebuilt"):
        filled.store.commit([Snapshot("one")], PERSON)
    filled.store.maintain()

    assert (filled.store.commit([Snapshot("one")], PERSON), filled.store.problems()) == (1, [])


@pytest.mark.parametrize("harm", ["header", "second half", "truncated", "deleted"])
def test_what_a_damaged_log_of_the_index_held_comes_from_the_journal(filled, tmp_path, harm):
    filled.reopen()
    for number in range(5):
        filled.remember(f"Export {number} has quotes.")
    before = answers(filled)
    shutil.copytree(filled.home.index, tmp_path / "as killed")
    filled.store.close(tidy=False)
    shutil.rmtree(filled.home.index)
    (tmp_path / "as killed").rename(filled.home.index)
    HARMS[harm](filled.home.index / "index.db-wal")

    filled.open()

    assert answers(filled) == before


def test_damaged_vectors_are_made_again(inside, model):
    def nearest():
        inside.services.embedding.work(seconds=60)
        return inside.found("a tusked sea mammal", mode="semantic")[:1]

    inside.reopen(embedding="local", embedding_model=str(model))
    inside.remember("The walrus sleeps on the ice.")
    for name in ("header", "all but the header", "truncated"):
        assert nearest() == ["The walrus sleeps on the ice."]
        inside.store.close()
        HARMS[name](inside.home.index / "vectors.db")
        inside.open(embedding="local", embedding_model=str(model))
        with suppress(Unavailable):
            nearest()
        inside.store.maintain()

    assert nearest() == ["The walrus sleeps on the ice."]


def commits_again(inside):
    memory = inside.remember(f"Walrus {next(inside.numbers)}.")
    inside.rescan()
    assert inside.store.problems() == []
    assert memory.path.removeprefix("wiki/") in git(inside.home.wiki, "ls-tree", "-r", "HEAD")
    assert git(inside.home.wiki, "status", "--porcelain") == ""


@pytest.mark.parametrize("made", ["before the start", "an hour ago", "before the clock was set back"])
def test_abandoned_git_locks_are_removed(inside, made):
    commits_again(inside)
    names = ("index", "HEAD", "config", "packed-refs", "refs/heads/main", "logs/HEAD", "objects/maintenance")
    for name in names:
        (lock := inside.home.wiki / f".git/{name}.lock").touch()
        os.utime(lock, (time.time() + {"an hour ago": -3600, "before the start": 0}.get(made, 3600),) * 2)
    if made == "before the start":
        inside.reopen()

    commits_again(inside)
    assert list(inside.home.wiki.rglob("*.lock")) == []


def test_a_git_init_that_was_killed_is_finished(inside):
    (inside.home.wiki / ".git/refs").mkdir(parents=True)
    (inside.home.wiki / ".git/config.lock").touch()
    inside.reopen()

    commits_again(inside)


def test_a_damaged_git_index_is_made_again(inside):
    commits_again(inside)
    index = inside.home.wiki / ".git/index"
    for damaged in (b"", bytes(200), b"DIRC" + b"junk" * 50, index.read_bytes()[:40]):
        index.write_bytes(damaged)
        commits_again(inside)
