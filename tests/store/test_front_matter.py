"""A wiki page's front matter as people and Obsidian write it."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.memories.ops import edit
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import Anchor, Link, LinkType, Memory
from afterword.purge.ops import purge
from afterword.store import page as pages
from afterword.store.front_matter import normalise

pytestmark = pytest.mark.local_only

BLANK = Memory(id="a", project="p", title="t", text="", created=now())
DAY = datetime(2027, 3, 4, tzinfo=UTC)
ID = "4f1c09b2a7de"


def read(front):
    return pages.parse(normalise(f"---\n{front}\n---\nwalrus\n"), BLANK)


@pytest.mark.parametrize(
    ("front", "field", "value"),
    [
        *(("Type: DECISION", "type", "decision"), ("type:\n  - Decision", "type", "decision")),
        *(('STATUS: "[[Archived]]"', "status", "archived"), ('"Pinned":\t"Yes"', "pinned", True)),
        *(("pinned: 1", "pinned", True), ("pinned:true", "pinned", True), ("pinned:\naliases: []", "pinned", False)),
        *(("confidence: 70%", "confidence", 0.7), ("Importance: '0,25'", "importance", 0.25)),
        *(("title: Plan: phase 2", "title", "Plan: phase 2"), ("title: [[Plan]]", "title", "[[Plan]]")),
        *(('title: "Plan" two', "title", '"Plan" two'), ("created: {{date}}\nTitle: Café", "title", "Café")),
        *(("Stale After: March 4, 2027", "expires", DAY), ('stale-after: "[[2027-03-04]]"', "expires", DAY)),
        *(("staleAfter: 04.03.2027", "expires", DAY), ("stale_after: 1804118400000", "expires", DAY)),
        *(("stale_after: 2027/03/04 09:00 +09:00", "expires", DAY), ("Max-Length: '50'", "max_length", 50)),
        ('title: "Fast" or "safe"', "title", '"Fast" or "safe"'),
        ('title: "He said "hi""', "title", 'He said "hi"'),
        ("anchors: a.py, b.py", "anchors", (Anchor("a.py"), Anchor("b.py"))),
        ("Anchors:\n\t- a.py\n\t- File: é.py\n\t  Symbol: f", "anchors", (Anchor("a.py"), Anchor("é.py", "f"))),
        ("""anchors: '[{"file": "a.py"}]'""", "anchors", (Anchor("a.py"),)),
        (f'links: [{{Type: Fixes, To: "[[the-port-{ID}|it]]"}}]', "links", (Link(LinkType.FIXES, ID),)),
    ],
)
def test_a_value_reads_as_it_was_meant(front, field, value):
    assert getattr(read(front), field) == value


@pytest.mark.parametrize(
    ("front", "cause"),
    [
        ("Stale_After: 01/02/2027", "ambiguous.*2027-01-02 or 2027-02-01"),
        ("status: active\nStatus: archived", "both `status` and `Status`"),
        ("Pinned: maybe", "true or false"),
        ("links: [{type: fixes to: x}]", "not valid YAML on line 2"),
        ('a: b: c\ntitle: "Plan', "not valid YAML"),
    ],
)
def test_what_is_unclear_is_refused_with_the_cause(front, cause):
    with pytest.raises(Invalid, match=cause):
        read(front)


@given(st.text(), st.text())
def test_our_own_pages_are_left_as_they_are(title, text):
    page = pages.render(Memory(id="a", project="p", title=title, text=f"+++\nType: x\n+++\n{text}", created=DAY))

    assert normalise(page) == page


@pytest.mark.parametrize(
    "front",
    [
        f"---\n# Mine\nID: {ID}\nStatus: Active\nTitle: Plan: phase 2\nOwner: Ada\n---",
        f"+++\n# Mine\nid = '{ID}'\nStatus = 'Active'\ntitle = 'Plan: phase 2'\nOwner = 'Ada'\n+++",
    ],
)
def test_such_a_page_is_read_revised_and_purged(inside, front):
    inside.remember("The port is 5432.")
    inside.rescan()
    (path := inside.home.wiki / "shop/mine.md").write_text(typed := f"{front}\nwalrus\n")
    inside.rescan()

    assert (inside.store.problems(), path.read_text()) == ([], typed)
    assert (inside.store.memory(ID).title, inside.store.memory(ID).text) == ("Plan: phase 2", "walrus")

    inside.do(edit.forget, id=ID)
    front, _ = pages.split(inside.page(inside.store.memory(ID)).read_text())
    assert front.startswith("# Mine\n")
    assert pages.load(front) == {
        "id": ID,
        "status": "archived",
        "title": "Plan: phase 2",
        "Owner": "Ada",
        "type": "note",
        "origin": "person",
    }

    inside.do(purge, what="project", project="shop")
    path.parent.mkdir(exist_ok=True)
    path.write_text(typed)
    inside.rescan()
    assert not path.exists()
