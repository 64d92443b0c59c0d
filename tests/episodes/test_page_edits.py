"""What a person does to a session's page reaches the next agent."""

import pytest

from afterword.episodes.ops import handoffs
from afterword.memories.ops import edit
from afterword.model.errors import Forbidden
from afterword.model.memory import AGENT

from tests.helpers.inside import section


@pytest.fixture
def first(inside):
    first = inside.session("one").leave_a_task("Finish the CSV export")
    first.prompt("No, keep the semicolons.")
    first.edit("legacy.py")
    first.reply("Quoting is half done.\nThe vendor is unreliable.\nNext I'll drop the ledger table.")
    inside.settle()
    return first


def page_of(inside, session="one"):
    return next(page for page in inside.learned("session") if page.session == session)


def corrected(text):
    text = text.replace("CSV", "JSON").replace("- Correction: No, keep the semicolons.\n", "")
    text = text.replace("> The vendor is unreliable.\n", "").replace(", `legacy.py`", "")
    return text.replace("drop the ledger table", "ask Dana") + "\n\n## Careful\nThe importer reads this too."


def edit_page(inside, change):
    page = page_of(inside)
    return inside.do(edit.edit, id=page.id, text=change(page.text))


def assert_is_corrected(brief):
    assert section(brief, "Goal") == "Finish the JSON export"
    assert section(brief, "Careful") == "The importer reads this too."
    assert [gone for gone in ("CSV", "semicolons", "vendor", "legacy.py", "ledger") if gone in brief] == []
    assert "`export.py`" in brief


@pytest.mark.contract
def test_an_edit_takes_the_place_of_what_it_corrects(inside, first):
    edited = edit_page(inside, corrected)

    assert edited.title == "Finish the JSON export"
    for told in (inside.brief(), inside.do(handoffs.handoff, session="one").context, inside.session("two").start()):
        assert_is_corrected(told)
        assert "`pytest`" in section(told, "Still failing")
        assert section(told, "Next step").count("ask Dana") == 1
        assert section(told, "The agent's last words") == "> Quoting is half done.\n> Next I'll ask Dana."


@pytest.mark.local_only
def test_an_edit_by_hand_does_too(inside, first):
    path = inside.page(page_of(inside))
    front, _, text = path.read_text().partition("\n---\n")
    path.write_text(f"{front}\n---\n{corrected(text)}".replace("\n", " \r\n"))
    inside.rescan()
    inside.store.reindex()

    assert_is_corrected(inside.brief())
    assert page_of(inside).title == "Finish the JSON export"


def test_a_page_that_was_written_anew_is_all_that_is_told(inside, first):
    edit_page(inside, lambda _: "Abandoned. Start from the parser.")

    brief = inside.brief()
    assert brief.count("## ") == 1 and section(brief, "Handoff").endswith("\nAbandoned. Start from the parser.")
    assert "CSV" not in brief


@pytest.mark.parametrize("by", ["one", "two"])
def test_work_after_the_edit_is_told_with_it(inside, first, by):
    first.prompt("No, quote every field.")  # It is not on the page yet.
    edit_page(inside, corrected)
    later = inside.session(by)
    later.start("resume" if by == "one" else "startup")
    later.prompt("continue")
    later.edit("quoting.py")
    later.passes("pytest", "5 passed")
    later.reply("Green. Next I'll write the docs.")
    inside.settle()

    brief = inside.brief()
    assert_is_corrected(brief)
    assert "quote every field" in brief and "`quoting.py`" in section(brief, "Files changed")
    assert "Still failing" not in brief and "write the docs" in section(brief, "Next step")
    assert "ask Dana" in section(brief, "Next step (before the latest work)")


def test_a_failure_that_was_removed_is_told_only_if_it_happens_again(inside, first):
    edit_page(inside, lambda text: text.replace(f"## Still failing\n{section(text, 'Still failing')}", ""))
    first.edit("export.py")
    assert "Still failing" not in inside.brief()

    first.fails("pytest")
    assert "test_quotes" in section(inside.brief(), "Still failing")


def test_the_edit_holds_where_the_task_is_only_mentioned(inside, first):
    edit_page(inside, corrected)
    other = inside.session("two")
    other.start()
    other.prompt("Add a dark theme to the settings page")
    other.edit("theme.css")

    brief = inside.brief()
    assert "Finish the JSON export" in section(brief, "Other open work")
    assert [gone for gone in ("CSV", "semicolons", "ledger") if gone in brief] == []


def test_a_new_title_stays_and_is_told(inside, first):
    inside.do(edit.edit, id=page_of(inside).id, title="On hold until March")
    first.prompt("And add a header row.")
    inside.settle()

    assert "“On hold until March”" in inside.brief() and "header row" in inside.brief()


@pytest.mark.parametrize("length", [0, 20_000])
@pytest.mark.contract
def test_a_pinned_page_is_in_every_brief(inside, first, clock, length):
    edit_page(inside, lambda text: text + "\n" + "Filler. " * (length // 8))
    inside.do(edit.edit, id=page_of(inside).id, pinned=True)
    clock.advance(days=60)
    inside.session("two").leave_a_task("Add a dark theme")

    for told in (inside.brief(), inside.brief(query="theme")):
        assert "Finish the CSV export" in told.partition("## Pinned")[2].partition("\n## ")[0]


def test_a_forgotten_page_is_not_handed_off(inside, first):
    inside.do(edit.forget, id=page_of(inside).id)

    assert not any([inside.brief(), inside.do(handoffs.handoff, session="one").context, first.start("resume")])


def test_an_agent_cannot_edit_it(inside, first):
    with pytest.raises(Forbidden, match="Only the user"):
        inside.do(edit.edit, id=page_of(inside).id, text="All done.", actor=AGENT)
