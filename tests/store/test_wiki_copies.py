"""Copies of a page, as sync tools and people make them."""

import re
import shutil

import pytest

from afterword.model.memory import PERSON
from afterword.store.sql.entries import PageChange, file_hash

from tests.helpers.machine import git

pytestmark = pytest.mark.local_only

NAMES = [
    "{}.sync-conflict-20270114-091200-K7QW2LM.md",
    "{} (Dana's conflicted copy 2027-01-14).md",
    "{} (In Konflikt stehende Kopie von Dana 2027-01-14).md",
    "{} (conflicted copy 2027-01-14 091200).md",
    "{} (Conflicted copy laptop 202701140912).md",
    "{}_conflict-20270114-091200.md",
    "{} 2.md",
    "{} (1).md",
    "{}-DESKTOP-4F7K2.md",
    "{}-Dana’s MacBook Air.md",
    "{}_BACKUP_4711.md",
    "{}_REMOTE_4711.md",
    "{}.md.orig",
    "{} copy.md",
    "{} - Copy (2).md",
]
TEXT = "The staging cluster lives in Dublin."


@pytest.fixture
def pin(inside):
    pin = inside.remember(TEXT, pinned=True)
    inside.rescan()
    return pin


@pytest.fixture(params=["with an id", "without front matter"])
def page(request, inside, pin):
    if request.param == "with an id":
        return inside.page(pin)
    inside.page(pin).unlink()
    (page := inside.home.wiki / "shop/Staging.md").write_text(TEXT)
    inside.rescan()
    return page


def copy_of(page, name):
    copy = page.parent / name.format(page.stem)
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(page.read_text().replace("Dublin", "Ohio"))
    return copy


def test_a_copy_is_named_and_not_read(inside, page):
    copies = [copy_of(page, name) for name in NAMES]
    inside.rescan()

    assert inside.found("staging") == [TEXT]
    assert inside.store.problems() == [
        f"{copy}: It is a copy of {page}, and is not read, as the two may conflict. Move what is right into that page, "
        "and delete the copy. To make it a memory of its own, give it another name and remove its `id` line."
        for copy in sorted(copies, key=str)
    ]
    assert "Ohio" not in git(inside.home.wiki, "log", "--patch")

    copies.pop().replace(page)
    for copy in copies:
        copy.unlink()
    inside.rescan()
    assert (inside.found("staging"), inside.store.problems()) == ([TEXT.replace("Dublin", "Ohio")], [])


@pytest.mark.parametrize("name", [NAMES[0], "{} 2.md"])
def test_the_original_is_the_memory_even_if_the_copy_comes_first(inside, page, name):
    copy, text = copy_of(page, name), page.read_text()
    page.unlink()
    inside.rescan()
    assert inside.found("staging") == [TEXT.replace("Dublin", "Ohio")]

    page.write_text(text)
    inside.rescan()

    assert inside.found("staging") == [TEXT]
    assert [problem.partition(": ")[0] for problem in inside.store.problems()] == [str(copy)]


def test_on_a_new_machine_the_original_keeps_the_id(inside, pin):
    page = inside.page(pin).with_name("zone-0123456789ab.md")
    page.write_text(inside.page(pin).read_text().replace(pin.id, "0123456789ab").replace("staging", "backup"))
    for name in ("a.md", "Copy of {}.md", "{}-laptop.md", "../archive/{}.md"):
        copy_of(page, name)
    inside.rescan()

    assert [(each.id, each.text) for each in inside.search("backup")] == [
        ("0123456789ab", "The backup cluster lives in Dublin.")
    ]
    assert len(inside.store.problems()) == 4


def test_a_page_that_was_copied_as_a_template_becomes_a_memory(inside, pin):
    page = inside.page(pin)
    page.with_name("refunds.md").write_text(page.read_text().replace(TEXT, "Refunds need two approvals."))
    similar = page.with_name("production.md")
    similar.write_text(page.read_text().replace("staging", "production"))
    inside.rescan()
    assert inside.found("refunds production") == ["Refunds need two approvals."]

    similar.write_text(re.sub(r"(?m)^id: .*\n", "", similar.read_text()))
    inside.rescan()

    assert (len(inside.found("refunds production staging")), inside.store.problems()) == (3, [])
    assert inside.fresh(pin) == pin


def test_notes_with_like_names_are_no_copies(inside, pin):
    notes = {"Meeting": "We chose walrus.", "Meeting 2": "Otter ships in May.", "Meeting (conflict notes)": "Narwhal."}
    for name, text in notes.items():
        (inside.home.wiki / f"shop/{name}.md").write_text(text)
    inside.rescan()

    assert (sorted(inside.found("walrus otter narwhal")), inside.store.problems()) == (sorted(notes.values()), [])


def test_a_copied_folder_is_no_project_but_a_page_can_be_copied_to_one(inside, pin):
    shutil.copytree(inside.home.wiki / "shop", inside.home.wiki / "shop 2")
    shutil.copytree(inside.home.wiki / "shop", inside.home.wiki / "blog")
    inside.rescan()

    assert [project.name for project in inside.store.projects()] == ["blog", "shop"]
    assert inside.found("staging", project="blog") == inside.found("staging") == [TEXT]
    assert len(inside.store.problems()) == 1


def test_a_copy_that_an_earlier_release_made_a_memory_of_is_archived_and_named(inside, pin):
    copy = copy_of(inside.page(pin), NAMES[0])
    path, page = str(copy.relative_to(inside.home.wiki)), copy.read_text()
    change = PageChange(id="0123456789ab", project=pin.project, path=path, page=page, found=file_hash(page.encode()))
    inside.store.commit([change], PERSON)
    inside.rescan()

    assert inside.found("staging") == [TEXT] and copy.read_text() == page
    assert inside.store.problems()[0].startswith(f"{copy}: It is a copy")
