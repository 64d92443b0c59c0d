"""The pages belong to the user."""

import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from afterword.memories.ops import edit as edit_ops
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import Memory
from afterword.redaction.cleaning import clean
from afterword.store import page as pages
from afterword.text.strings import headline

from tests.helpers.machine import git, stored_bytes

pytestmark = pytest.mark.local_only


@pytest.fixture
def note(inside):
    note = inside.remember("The port is 5432.")
    inside.rescan()
    return note


def edit(inside, memory, old, new):
    path = inside.page(memory)
    path.write_text(new.join(path.read_text().rsplit(old, 1)))
    return path


def journal_and_commits(inside):
    return [path.read_bytes() for path in inside.home.journal.iterdir()], git(inside.home.wiki, "log", "--oneline")


def test_a_page_is_readable_okf_and_in_git(inside, note):
    assert note.path == f"wiki/shop/facts/the-port-is-5432-{note.id}.md"
    _, front, body = inside.page(note).read_text().split("---\n")
    assert {"type": "fact", "title": "The port is 5432.", "id": note.id}.items() <= yaml.safe_load(front).items()
    assert body == "\nThe port is 5432.\n"
    assert git(inside.home.wiki, "ls-files") == note.path.removeprefix("wiki/") + "\n"
    assert git(inside.home.wiki, "status", "--porcelain") == ""


@given(
    st.lists(st.text() | st.sampled_from(["---\n", "title: x", "\n", "# ", "'", ": ", "*a", "null", "~"])).map("".join)
)
def test_any_text_comes_back_from_its_page(text):
    text = clean(text).strip()
    memory = Memory(id="a", project="p", title=headline(text) or "t", text=text, key="k: '", created=now())

    assert pages.parse(pages.render(memory), Memory(id="a", project="p", title="t", text="", created=now())) == memory


def test_an_edit_saved_by_rename_is_picked_up_once(inside, note):
    path = inside.page(note)
    for old, new in (("5432", "6543"), ("6543", "7654")):
        (temporary := path.with_suffix(".tmp")).write_text(new.join(path.read_text().rsplit(old, 1)))
        temporary.rename(path)
        inside.rescan()

        [result] = inside.search(new)
        assert (result.id, result.title) == (note.id, f"The port is {new}.")
        assert inside.found(old) == []
    settled = journal_and_commits(inside)
    path.touch()
    inside.rescan()
    assert journal_and_commits(inside) == settled


@pytest.mark.parametrize(
    ("front", "problem"),
    [
        ("links: [{to: a b: c}]", "not valid YAML on line 2"),
        ("confidence: 7", "`confidence` in its front matter must be a number from 0 to 1"),
        ("stale_after: 01/02/2027", "a date like 2027-01-31"),
        ("a: " + "[" * 60 + "]" * 60, "nested more than 50 deep"),
        ("a: &x [1]\nb: *x", "YAML alias"),
        ("- a list", "`key: value`"),
    ],
)
def test_a_bad_page_is_reported_and_left_alone(inside, note, front, problem):
    (bad := inside.home.wiki / "shop/plan.md").write_text(text := f"---\n{front}\n---\nwalrus\n")
    (inside.home.wiki / "shop/good.md").write_text("A walrus note.")
    inside.rescan()

    assert bad.read_text() == text
    [warning] = inside.store.problems()
    assert warning.startswith(f"{bad}: ")
    assert problem in warning
    assert inside.found("walrus") == ["A walrus note."]

    bad.write_text("Corrected walrus.")
    inside.rescan()
    assert (inside.store.problems(), len(inside.found("walrus"))) == ([], 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_page_as_people_save_it_reads_like_a_clean_one(inside, note, encoding, line_end):
    data = "\n--- \ntype: Decision\npinned: yes\n---\nCafé opens at 9.\n".replace("\n", line_end).encode(encoding)
    (path := inside.home.wiki / "shop/Café hours.MD").write_bytes(data)
    inside.rescan()

    memory = inside.store.memory(inside.search("café")[0].id)
    assert (memory.type, memory.pinned, memory.text) == ("decision", True, "Café opens at 9.")
    assert path.read_bytes() == data


def test_plain_reserved_and_hidden_files(inside, note):
    for name in ("shop/plain.md", "shop/index.md", "shop/log.md", "shop/.trash/a.md", "shop/a.txt", "fresh/b.md"):
        (inside.home.wiki / name).parent.mkdir(exist_ok=True)
        (inside.home.wiki / name).write_text(f"walrus in {name}")
    inside.rescan()

    assert [(result.type, result.text) for result in inside.search("walrus")] == [("note", "walrus in shop/plain.md")]
    assert inside.found("walrus", project="fresh") == ["walrus in fresh/b.md"]


def test_forgetting_changes_one_line_and_keeps_an_edit_not_yet_seen(inside, note):
    mine = edit(
        inside, note, "status: active\n", "status: active\n# why\ntags: [db,  ops]\nowner: !custom x\n"
    ).read_text()

    inside.do(edit_ops.forget, id=note.id)

    assert inside.page(note).read_text() == mine.replace("status: active", "status: archived")
    assert inside.found("port") == []

    edit(inside, note, "status: archived", "status: active")
    inside.rescan()
    assert inside.found("port") == ["The port is 5432."]


@pytest.mark.parametrize("text", ["walrus\n", "---\n{type: fact, mine: 1}\n---\nwalrus\n", "---\n---\nwalrus"])
def test_a_page_of_any_style_can_be_forgotten(inside, note, text):
    (inside.home.wiki / "shop/mine.md").write_text(text)
    inside.rescan()

    forgotten = inside.do(edit_ops.forget, id=inside.search("walrus")[0].id)

    assert (forgotten.status, forgotten.text) == ("archived", "walrus")


def test_a_broken_page_is_not_written_over(inside, note):
    broken = edit(inside, note, "status: active", "status: [a").read_text()

    with pytest.raises(Invalid, match="not valid YAML"):
        inside.do(edit_ops.forget, id=note.id)

    assert inside.page(note).read_text() == broken


def test_a_moved_page_keeps_its_id(inside, note):
    (plain := inside.home.wiki / "shop/plain.md").write_text("walrus")
    inside.rescan()
    plain_id = inside.search("walrus")[0].id
    plain.rename(plain.with_name("renamed.md"))
    inside.page(note).rename(inside.home.wiki / "shop/port.md")
    inside.rescan()

    assert inside.store.memory(note.id).path == "wiki/shop/port.md"
    assert [result.id for result in inside.search("walrus")] == [plain_id]


def test_renaming_the_projects_folder_keeps_its_memories_with_it(inside, note):
    (inside.home.wiki / "shop").rename(inside.home.wiki / "The shop")
    inside.rescan()

    assert [result.id for result in inside.search("port")] == [note.id]


def test_a_deleted_page_is_archived_and_comes_back_when_restored(inside, note):
    text = inside.page(note).read_text()
    inside.page(note).unlink()
    inside.rescan()
    inside.store.reindex()

    assert not inside.page(note).exists()
    assert (inside.store.memory(note.id).status, inside.store.memory(note.id).text) == ("archived", note.text)
    assert git(inside.home.wiki, "ls-files") == ""

    inside.page(note).write_text(text)
    inside.rescan()
    assert [result.id for result in inside.search("port")] == [note.id]


def test_remembering_a_deleted_memory_again_brings_its_page_back(inside, note):
    inside.page(note).unlink()
    inside.rescan()

    assert inside.remember(note.text).status == "active"
    assert inside.page(note).exists()


@pytest.mark.parametrize("leave_empty_folder", [False, True])
def test_a_vanished_wiki_is_an_error_not_a_deletion(inside, note, leave_empty_folder):
    shutil.rmtree(inside.home.wiki)
    if leave_empty_folder:
        inside.home.wiki.mkdir()
    inside.reopen()
    later = inside.remember("The host is db1.")
    inside.rescan()

    assert "missing or empty" in inside.store.problems()[0]
    assert len(inside.found("port host")) == 2

    inside.store.reindex()
    assert inside.page(note).exists()
    assert inside.page(later).exists()
    assert inside.store.problems() == []


def test_a_persons_edit_wins_over_a_write_that_a_crash_left_undone(inside, note):
    before = inside.page(note).read_text()
    inside.do(edit_ops.forget, id=note.id)
    inside.page(note).write_text(mine := before.replace("5432.\n", "6543.\n"))
    inside.reopen()
    inside.rescan()

    assert inside.page(note).read_text() == mine
    assert inside.found("port") == ["The port is 6543."]
    [conflict] = inside.home.wiki.rglob("*.conflict.md")
    assert "status: archived" in conflict.read_text()
    assert inside.store.problems()[0].startswith(str(conflict))


def test_a_secret_typed_into_a_page_stays_in_that_file_alone(inside, note):
    path = edit(inside, note, "5432.", "5432, at postgres://app:Zq7fake91@db/x")
    inside.rescan()

    assert inside.found("port") == ["The port is 5432, at postgres://app:[redacted password]@db/x"]
    assert "stays out of git" in inside.store.problems()[0]
    with pytest.raises(Invalid, match="would lose"):
        inside.do(edit_ops.forget, id=note.id)
    assert "Zq7fake91" in path.read_text()
    path.unlink()
    assert b"Zq7fake91" not in stored_bytes(inside.home)


def test_what_a_person_staged_is_left_for_them_to_commit(inside, note):
    (inside.home.wiki / "shop/mine.md").write_text("postgres://app:Zq7fake91@db/x")
    git(inside.home.wiki, "add", ".")
    inside.page(note).unlink()
    inside.remember("A walrus.")
    inside.rescan()

    assert git(inside.home.wiki, "status", "--porcelain") == "A  shop/mine.md\n"
