"""Slots, edit, history, restore and snapshots."""

from pathlib import Path

import pytest

from afterword.memories.ops import edit, history, lint, slots, snapshots
from afterword.model.errors import Conflict, Forbidden, Invalid, NotFound
from afterword.model.memory import AGENT

from tests.helpers.inside import section

pytestmark = pytest.mark.contract


def slot(inside, name, text, **arguments):
    return inside.do(slots.write_slot, name=name, text=text, **arguments)


def test_a_slot_is_in_every_brief_whatever_else_there_is(inside):
    slot(inside, "focus", "Ship the export. " * 50)
    slot(inside, "Focus", "Then the import.", append=True)
    slot(inside, "focus", "Then the import.", append=True)
    for number in range(70):
        inside.remember(f"Pinned rule {number}: " + "word " * 30, pinned=True, importance=1)
    inside.session("one").leave_a_task()

    brief = inside.session("two").start()

    assert section(brief, "Pinned").startswith(
        f"- focus: {'Ship the export. ' * 49}Ship the export.\n  Then the import. (slot"
    )
    assert "Finish the CSV export" in brief


@pytest.mark.local_only
def test_what_does_not_fit_a_slot_is_refused_and_nothing_is_cut(inside):
    saved = slot(inside, "focus", "Short.", max_length=10)
    for attempt in (
        lambda: slot(inside, "focus", "Longer.", append=True),
        lambda: inside.do(edit.edit, id=saved.id, text="Far too long."),
    ):
        with pytest.raises(Invalid, match="holds 10 characters"):
            attempt()
    with pytest.raises(Invalid, match="half of a brief"):
        slot(inside, "huge", "x" * 4000, max_length=5000)
    with pytest.raises(Invalid, match="no name for a slot"):
        slot(inside, "../up", "x")
    with pytest.raises(Invalid, match="looks like a secret"):
        slot(inside, "ghp_" + "aB3d" * 9, "x")
    assert inside.do(slots.list_slots).slots == [saved]

    inside.page(saved).write_text(inside.page(saved).read_text() + "Added by hand.\n")
    assert [finding.kind for finding in inside.do(lint.lint).findings] == ["slot"]


def test_an_agent_may_write_a_slot_but_not_make_one(inside):
    with pytest.raises(Forbidden, match="Only the user"):
        slot(inside, "focus", "Mine.", actor=AGENT)
    slot(inside, "focus", "")
    assert inside.brief() == ""

    slot(inside, "focus", "Mine.", actor=AGENT)
    slot(inside, "focus", "And mine.", append=True)
    assert "- focus: Mine.\n  And mine. (slot from the user" in inside.brief()
    assert "with words from an agent, id" in inside.brief()
    assert inside.do(slots.list_slots, project=inside.remember("x", project="blog").project).slots == []


def test_an_edit_keeps_the_old_text_and_it_can_be_restored(inside):
    memory = inside.remember("Refunds take 5 days.")
    edited = inside.do(edit.edit, id=memory.id, text="Refunds take 9 days.", pinned=True, version=1)
    assert (edited.title, inside.found("refunds")) == ("Refunds take 9 days.", ["Refunds take 9 days."])
    with pytest.raises(Conflict, match="at version 2"):
        inside.do(edit.edit, id=memory.id, text="Refunds take 7 days.", version=1)
    assert inside.do(edit.edit, id=memory.id, pinned=True).version == 2
    with pytest.raises(NotFound, match="It has: 1, 2"):
        inside.do(edit.restore, id=memory.id, version=7)

    inside.do(edit.restore, id=memory.id, version=1)

    inside.store.reindex()
    versions = inside.do(history.history, id=memory.id).versions
    assert [(each.memory.text[-7:], each.memory.pinned) for each in versions] == [
        ("5 days.", False),
        ("9 days.", True),
        ("5 days.", True),
    ]


@pytest.mark.parametrize("key", [None, "port"])
def test_restoring_a_superseded_memory(inside, key):
    old = inside.remember("The port is 1.", key=key)
    new = inside.remember("It listens on two.", key=key, links=[{"type": "supersedes", "to": old.id}])

    inside.do(edit.restore, id=old.id)
    inside.do(edit.edit, id=new.id, importance=0.9)

    assert inside.search("port 1")[0].warnings == []
    assert [inside.fresh(each).status for each in (old, new)] == ["active", "superseded" if key else "active"]


@pytest.mark.local_only
def test_restoring_a_deleted_page_writes_it_again(inside):
    memory = inside.remember("Kept.")
    inside.rescan()
    inside.page(memory).unlink()

    inside.do(edit.restore, id=memory.id)

    assert (inside.fresh(memory).status, "Kept." in inside.page(memory).read_text()) == ("active", True)


@pytest.mark.local_only
def test_a_rollback_puts_every_memory_back_and_can_be_undone(inside):
    def state():
        return {each.id: (each.text, each.status) for each in [*inside.learned("fact"), *inside.learned("session")]}

    edited, forgotten, deleted, by_hand, _ = (inside.remember(f"Note {word}.") for word in "abcde")
    inside.session("one").leave_a_task()
    inside.settle()
    inside.do(snapshots.take_snapshot, name="v1.0")
    then = state()
    inside.do(edit.edit, id=edited.id, text="Changed.")
    for each in (forgotten, inside.learned("session")[0]):
        inside.do(edit.forget, id=each.id)
    inside.page(deleted).unlink()
    inside.page(by_hand).write_text(inside.page(by_hand).read_text().replace("\nNote d.", "\nBy hand."))
    new = inside.remember("New.", project="blog")
    inside.session("two").leave_a_task("Newer work")
    inside.settle()
    later = state()
    inside.store.reindex()
    assert len(inside.do(snapshots.diff_snapshot, name="v1.0").differences) == 7

    done = inside.do(snapshots.roll_back, name="v1.0")

    newer_page = inside.learned("session")[1]
    assert state() == {**then, new.id: ("New.", "archived"), newer_page.id: (newer_page.text, "active")}
    assert "Note d." in inside.page(by_hand).read_text()
    inside.do(snapshots.roll_back, name=done.undo)
    assert state() == later


def test_snapshot_names(inside):
    inside.do(snapshots.take_snapshot, name="one")
    for operation, name, error in (
        (snapshots.take_snapshot, "one", "already"),
        (snapshots.take_snapshot, "a b", "letters, digits"),
        (snapshots.roll_back, "two", "The snapshots are: one"),
    ):
        with pytest.raises((Invalid, NotFound), match=error):
            inside.do(operation, name=name)


def test_the_commands_as_a_person_uses_them(machine):
    def out(*arguments, **options):
        done = machine.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (machine.repo / "cart.py").write_text("def total():\n    return 1\n")
    id = machine.json("remember", "Totals are cached.", "--file=cart.py", "--symbol=total")["id"]
    out("snapshot", "create", "first")
    assert "version 2" in out("edit", id, env={"EDITOR": "perl -pi -e s/cached/fresh/"})
    assert "- Totals are cached.\n    + Totals are fresh." in out("history", id)
    assert "+ Totals are fresh." in out("snapshot", "diff", "first")
    assert "Rolled back 1 memory" in out("snapshot", "rollback", "first")
    assert "saved by you" in out("why", id)
    (machine.repo / "cart.py").write_text("")
    assert f"afterword edit {id} --reanchor" in out("lint")
    assert "Totals are cached. total in cart.py is no longer there." in out("history", "cart.py")
    out("slot", "focus", "-", input="Ship it ✓".encode("utf-16"))
    assert out("slot", "focus") == "Ship it ✓\n"
    assert "no profile yet" in out("profile")
    assert "are up to date" in out("upkeep")
    assert 'is not used. For richer pages, put `llm = "openai"`' in out("status", env={"OPENAI_API_KEY": "x"})

    refusal = machine.error("edit", id, env={"EDITOR": "sh -c 'echo Mine. > $0; exit 3'"})
    assert Path(refusal.rpartition("Your text is in ")[2].strip().rstrip(".")).read_text() == "Mine.\n"
