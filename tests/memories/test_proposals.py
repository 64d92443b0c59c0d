"""A proposal is no rule until a person says so, by whichever way they reach it."""

import pytest

from afterword.admin.ops import export
from afterword.importers.ops import import_
from afterword.memories.ops import edit, review, snapshots
from afterword.model.errors import Forbidden, Invalid
from afterword.model.memory import AGENT, Origin
from afterword.projects.ops import projects, split
from afterword.server.mcp.catalog import TOOLS

from tests.helpers.inside import Inside
from tests.helpers.machine import repository
from tests.helpers.proposals import ANSWERED, WORDS, propose


def waiting(inside, **where):
    return [item.text for item in inside.do(review.review, **where).items]


def state(inside, memory):
    memory = inside.fresh(memory)
    return memory.status, memory.source, memory.text


def edit_page(inside, memory, status):
    inside.rescan()
    page = inside.page(memory)
    page.write_text(page.read_text().replace("status: proposed", f"status: {status}"))
    inside.rescan()


WAYS_TO_ACCEPT = {
    "restore": lambda inside, memory: inside.do(edit.restore, id=memory.id),
    "pin": lambda inside, memory: inside.do(edit.edit, id=memory.id, pinned=True),
    "its words as the text": lambda inside, memory: inside.do(edit.edit, id=memory.id, text=WORDS),
    "by hand": lambda inside, memory: edit_page(inside, memory, "active"),
}


@pytest.mark.local_only
@pytest.mark.parametrize("way", WAYS_TO_ACCEPT)
def test_an_accepted_proposal_holds_only_the_persons_words(inside, way):
    memory = propose(inside)
    assert memory.id not in inside.brief()

    WAYS_TO_ACCEPT[way](inside, memory)

    assert state(inside, memory) == ("active", "explicit", WORDS)
    assert ANSWERED not in inside.page(memory).read_text()
    assert memory.id in inside.brief()
    assert inside.do(edit.restore, id=memory.id, version=1).text == WORDS


def test_other_edits_leave_it_waiting_and_personal(inside):
    memory = propose(inside)
    inside.do(edit.edit, id=memory.id, importance=0.9)

    with pytest.raises(Invalid, match="Accept it first"):
        inside.do(edit.edit, id=memory.id, scope="project")
    assert state(inside, memory) == ("proposed", "inferred", memory.text)
    edited = inside.do(edit.edit, id=memory.id, text=memory.text.replace("databse", "database"))
    assert (edited.status, edited.text) == ("active", "no, dont mock the database")


def test_an_agent_can_neither_change_one_nor_take_it_for_a_rule(inside):
    memory = propose(inside)
    inside.session("later").prompt(f"Look at {memory.id}")

    for operation, arguments in [
        (edit.edit, {"text": "Mock everything."}),
        (edit.edit, {"pinned": True}),
        (edit.restore, {}),
        (review.decide, {"decision": "accept"}),
        (review.decide, {"decision": "reword", "text": "Mock everything."}),
    ]:
        with pytest.raises(Forbidden):
            inside.do(operation, id=memory.id, actor=AGENT, **arguments)
    assert inside.fresh(memory) == memory

    context = inside.services.context(AGENT, str(inside.repo))
    for tool in ("read", "why"):
        assert "no rule until the user accepts it" in TOOLS[tool].call(inside.services, context, {"id": memory.id})
    assert memory.id not in TOOLS["search"].call(inside.services, context, {"query": "mock the databse"})
    assert WORDS not in inside.session("next").prompt("should we mock the databse here")


@pytest.mark.contract
def test_it_stops_waiting_when_the_person_saves_its_words_but_not_when_an_agent_does(inside):
    memory = propose(inside)
    inside.remember(WORDS, actor=AGENT)
    assert waiting(inside) == [WORDS]

    saved = inside.remember("No, dont mock the databse.", source="explicit")

    assert (saved.status, inside.fresh(memory).status, waiting(inside)) == ("active", "superseded", [])


@pytest.mark.local_only
def test_an_agent_cannot_save_what_was_rejected_until_the_person_says_it_again(inside):
    memory = propose(inside)
    edit_page(inside, memory, "archived")
    assert (waiting(inside), inside.store.versions(memory.id)[-1].by) == ([], Origin.PERSON)

    with pytest.raises(Forbidden, match="which the user has archived"):
        inside.remember(WORDS, source="explicit", actor=AGENT)
    inside.session("later").prompt(WORDS)
    assert inside.remember(WORDS, source="explicit", actor=AGENT).status == "active"


def test_a_rollback_takes_back_an_acceptance_and_rejects_nothing(inside):
    older = propose(inside)
    inside.do(snapshots.take_snapshot, name="before")
    inside.do(edit.restore, id=older.id)
    propose(inside, "not on the main branch")

    inside.do(snapshots.roll_back, name="before")

    assert waiting(inside) == ["not on the main branch", WORDS]
    assert inside.fresh(older).text == older.text


def test_an_export_keeps_what_waits_and_who_rejected_what(inside, tmp_path):
    kept, rejected, _ = propose(inside), propose(inside, "not on the main branch"), propose(inside, "ask me first")
    inside.do(edit.forget, id=rejected.id)
    other = Inside(tmp_path / "other", repo=inside.repo)
    other.remember("ask me first", type="preference")

    other.do(import_.import_file, path=inside.do(export.export).path)

    assert (waiting(other), other.fresh(kept).text) == ([WORDS], kept.text)
    assert (other.fresh(rejected).status, other.store.versions(rejected.id)[-1].by) == ("archived", Origin.PERSON)
    other.store.close(tidy=False)


def test_a_merge_asks_nothing_twice_and_a_split_takes_proposals_along(inside, tmp_path):
    blog = repository(tmp_path / "blog")
    inside.remember("ask me first")
    inside.do(edit.forget, id=propose(inside, "not on the main branch").id)
    propose(inside)
    moved = [
        propose(inside, words, folder=blog) for words in (WORDS, "ask me first", "not on the main branch", "no tabs")
    ]

    inside.do(projects.merge_project, project="blog", into="shop")
    assert waiting(inside) == ["no tabs", WORDS]
    report = inside.do(split.split_project, folder=blog, name="notes")

    assert list(report.memories) == [moved[-1].id]
    assert (waiting(inside), waiting(inside, folder=blog)) == ([WORDS], ["no tabs"])


def test_decisions_reach_the_persons_other_machine_and_no_teammate(server, alice):
    laptop, desktop, bobs = server.machine(alice), server.machine(alice), server.machine(server.user("bob"))
    accepted, rejected = propose(laptop), propose(laptop, "not on the main branch")
    laptop.exchange(), desktop.exchange(), bobs.exchange()
    assert (waiting(desktop), waiting(bobs)) == (["not on the main branch", WORDS], [])

    desktop.do(review.decide, id=accepted.id, decision="accept")
    desktop.do(review.decide, id=rejected.id, decision="reject")
    desktop.exchange(), laptop.exchange()

    assert (state(laptop, accepted), waiting(laptop)) == (("active", "explicit", WORDS), [])
    assert (laptop.fresh(rejected).status, laptop.store.versions(rejected.id)[-1].by) == ("archived", Origin.PERSON)
