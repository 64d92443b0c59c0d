"""Marking a finding, a memory or a handoff as wrong or useless."""

import json

import pytest

from afterword.access.ops import grants
from afterword.brief.ops import forget_item
from afterword.episodes.ops import episodes, handoffs, why
from afterword.episodes.ops.findings import pin_finding, share_finding, unpin_finding, unshare_finding
from afterword.episodes.ops.pages import make_episode_page
from afterword.episodes.ops.read import read_episode
from afterword.memories.ops import edit, slots
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.event import Kind
from afterword.model.memory import AGENT, Actor, Origin, Status
from afterword.projects.ops.split import split_project
from afterword.purge.ops import purge
from afterword.told.ops.dismissals import dismiss, list_dismissals, undo_dismissal
from afterword.told.ops.record import read_told

from tests.brief.test_hints import CAUSE, SYMPTOM, new_session, solve
from tests.episodes.test_reading import find_the_cause
from tests.helpers.inside import Inside, section

RULE = "Deploy the ledger export only with the script release.sh."
ANA, BEN = Actor("ana", Origin.PERSON), Actor("ben", Origin.PERSON)


def leave_open_work(inside, id="old"):
    """Play a session that finds a cause and is then cut off, and return the id of the reply with the cause."""
    session = inside.session(id, wants_brief=False)
    session.prompt(SYMPTOM)
    session.edit("ledger.py")
    session.reply(CAUSE)
    session.prompt("now fix the refunds in the ledger export")
    session.edit("ledger.py")
    session.fails("pytest")
    return next(event.id for event in inside.events(id) if event.text == CAUSE)


@pytest.mark.contract
@pytest.mark.parametrize("reason", ["wrong", "useless"])
def test_a_finding_leaves_hints_until_that_is_undone(inside, reason):
    id = solve(inside)

    for _ in range(2):
        marked = inside.do(dismiss, id=id, reason=reason)
    inside.store.reindex()

    assert (marked.kind, marked.reason, marked.title) == ("finding", reason, CAUSE)
    assert len([event for event in inside.events("old") if event.dismisses]) == 1
    assert new_session(inside).prompt(SYMPTOM) == ""
    assert "rounds refunds" not in inside.session("new").edit("ledger.py")
    warnings = [result.warnings for result in inside.search("refunds floats") if CAUSE in result.text]
    assert warnings == [[f"Marked as wrong: do not rely on what {id} says."] if reason == "wrong" else []]

    inside.do(undo_dismissal, id=id)

    assert CAUSE in new_session(inside, "later").prompt(SYMPTOM)
    assert not any(result.warnings for result in inside.search("refunds floats"))


@pytest.mark.parametrize("is_edited", [False, True])
def test_no_page_serves_a_wrong_finding_without_its_mark(inside, is_edited):
    id = solve(inside)
    inside.settle()
    if is_edited:
        [page] = inside.learned("session")
        inside.do(edit.edit, id=page.id, title="Rounding")

    inside.do(dismiss, id=id[:8], reason="wrong")
    inside.settle()

    results = [*inside.search("refunds floats"), *inside.search("refunds floats", type="session,episode")]
    assert [each.id for each in results if "as floats" in each.text and not each.warnings] == []
    assert "Marked as wrong" in inside.brief(query="why are refunds rounded as floats in the ledger export")


def test_a_wrong_finding_leaves_every_part_of_a_handoff(inside):
    id = leave_open_work(inside)
    assert "rounds refunds" in inside.brief()

    inside.do(dismiss, id=id, reason="wrong")

    brief = inside.session("new").start()
    assert "rounds refunds" not in brief
    assert "marked as wrong or useless is left out" in brief
    assert SYMPTOM in brief


def test_why_leaves_out_a_wrong_finding_and_keeps_a_useless_one(inside):
    session = inside.session("old", wants_brief=False)
    session.prompt(SYMPTOM)
    session.edit("ledger.py")
    session.reply(CAUSE)
    session.passes("git commit -m 'Round refunds in ledger.py'", "[main abc1234] Round refunds in ledger.py")
    id = next(event.id for event in inside.events("old") if event.text == CAUSE)

    inside.do(dismiss, id=id, reason="useless")
    assert CAUSE in inside.do(why.why_anything, id="abc1234").text
    inside.do(dismiss, id=id, reason="wrong")
    assert CAUSE not in inside.do(why.why_anything, id="abc1234").text


def test_a_teammates_handoff_can_be_stopped(server):
    ana, ben = (server.machine(server.user(name)) for name in ("ana", "ben"))
    ana.session("anas").leave_a_task()
    ana.exchange()
    ana.do(handoffs.give, project="shop", to="ben")
    ben.exchange()
    assert "Handoff from ana" in ben.session("one").start()
    [part] = [part for part in ben.do(read_told).told[0].parts if part.kind == "handoff"]

    ben.do(dismiss, id=part.id, reason="useless")

    assert ben.session("two").start() == ""
    ben.do(undo_dismissal, id=part.id[:6])
    assert "Handoff from ana" in ben.session("three").start()


def test_a_handoff_stays_away_until_the_work_goes_on(inside):
    inside.session("first").leave_a_task("Translate the checkout page into French")
    leave_open_work(inside)
    episode = inside.do(episodes.list_episodes).episodes[0]

    assert inside.do(dismiss, id=episode.id, reason="useless").id == f"handoff:{episode.id}"
    assert "refunds" not in inside.brief()
    assert "French" in inside.brief()
    assert "refunds" not in inside.do(handoffs.handoff).context
    assert SYMPTOM in inside.do(handoffs.handoff, session=episode.id).context
    assert inside.do(episodes.list_episodes).episodes[0].status == "open"

    inside.do(undo_dismissal, id=f"handoff:{episode.id}")
    assert SYMPTOM in inside.brief()

    inside.do(dismiss, id=f"handoff:{episode.id}", reason="wrong")
    inside.session("old", wants_brief=False).edit("ledger.py")
    assert SYMPTOM in inside.brief()


@pytest.mark.contract
@pytest.mark.parametrize("options", [{}, {"pinned": True}, {"type": "preference"}, {"files": ["ledger.py"]}])
def test_a_useless_memory_is_found_and_not_pushed(inside, options):
    (inside.repo / "ledger.py").write_text("x = 1\n")
    memory = inside.remember(RULE, **options)

    inside.do(dismiss, id=memory.id, reason="useless")

    session = inside.session("new")
    assert RULE not in session.start() + session.prompt(RULE) + session.edit("ledger.py")
    assert RULE in inside.found("release.sh")
    assert inside.fresh(memory).version == memory.version
    inside.do(undo_dismissal, id=memory.id)
    assert RULE in inside.brief()


def test_a_useless_lesson_and_a_useless_slot_are_not_pushed(inside):
    lesson = inside.remember("When `make test` fails, run `make deps` first.", type="lesson")
    slot = inside.do(slots.write_slot, name="focus", text="Ship the export this week.")
    assert "make deps" in inside.session("one", wants_brief=True).fails("make test")

    for memory in (lesson, slot):
        inside.do(dismiss, id=memory.id, reason="useless")

    assert inside.session("one").fails("make test") == ""
    assert "Ship the export" not in inside.brief()


def test_a_wrong_memory_is_archived_and_comes_back_as_it_was(inside):
    memory = inside.remember(RULE, actor=AGENT, confidence=0.6)

    assert "archived" in inside.do(dismiss, id=memory.id, reason="wrong").effect
    assert inside.fresh(memory).status is Status.ARCHIVED
    inside.do(dismiss, id=memory.id, reason="useless")
    assert (inside.fresh(memory).status, inside.brief()) == (Status.ACTIVE, "")

    inside.do(dismiss, id=memory.id, reason="wrong")
    inside.do(undo_dismissal, id=memory.id)
    assert inside.fresh(memory).confidence == memory.confidence
    assert RULE in inside.brief()

    inside.do(dismiss, id=memory.id, reason="wrong")
    inside.do(edit.restore, id=memory.id)
    assert RULE in inside.brief()


def test_a_member_silences_a_shared_memory_for_all_only_if_they_may_archive_it(server):
    memory = server.remember(RULE)
    for name in ("ana", "ben"):
        server.user(name)
    server.do(grants.access, project="shop", grants={"ana": "reader", "ben": "member"})

    assert "of yours" in server.do(dismiss, actor=ANA, project="shop", id=memory.id, reason="wrong").effect
    assert server.brief(actor=ANA, project="shop") == ""
    assert RULE in server.brief(actor=BEN, project="shop")

    server.do(dismiss, actor=BEN, project="shop", id=memory.id, reason="useless")
    assert RULE in server.brief()
    server.do(dismiss, actor=BEN, project="shop", id=memory.id, reason="wrong")
    assert server.brief() == ""


def test_a_findings_mark_reaches_the_users_other_machine_and_nobody_else_can_set_it(server):
    ana = server.user("ana")
    server.user("ben")
    laptop, desktop = server.machine(ana), server.machine(ana)
    id = solve(laptop)
    laptop.exchange()

    with pytest.raises(NotFound):
        server.do(dismiss, actor=BEN, project="shop", id=id, reason="wrong")
    server.do(dismiss, actor=ANA, project="shop", id=id, reason="wrong")
    desktop.exchange()

    assert any(event.id == id for event in desktop.events("old"))
    assert new_session(desktop).prompt(SYMPTOM) == ""


def test_marks_survive_an_export(inside, tmp_path):
    inside.do(dismiss, id=solve(inside), reason="wrong")
    inside.do(dismiss, id=inside.remember(RULE).id, reason="useless")
    other = Inside(tmp_path / "other", repo=inside.repo)

    other.store.load_export(map(json.loads, inside.store.export("")))

    assert RULE in other.found("release.sh")
    assert RULE not in other.brief()
    assert new_session(other).prompt(SYMPTOM) == ""
    other.store.close(tidy=False)


def test_what_cannot_be_marked_is_refused(inside):
    id = solve(inside)
    call = next(event for event in inside.events("old") if event.kind is Kind.TOOL)

    with pytest.raises(Forbidden, match="Only a person"):
        inside.do(dismiss, id=id, reason="wrong", actor=AGENT)
    with pytest.raises(Invalid, match="holds no finding"):
        inside.do(dismiss, id=call.id, reason="wrong")
    with pytest.raises(NotFound, match="afterword told"):
        inside.do(undo_dismissal, id="nothing")
    with pytest.raises(Invalid, match="wrong, useless"):
        inside.do(dismiss, id=id, reason="boring")


def two_findings(inside):
    """Play a session whose reply has two findings, and return the episode's id and their source."""
    episode = find_the_cause(inside)
    return episode, inside.do(read_episode, id=episode).sources[0]


def test_a_mark_says_all_that_it_takes(inside):
    episode, source = two_findings(inside)
    first, second = source.findings
    inside.do(pin_finding, id=second.id)
    inside.do(share_finding, id=second.id)
    inside.do(edit.edit, id=inside.do(make_episode_page, id=episode).id, scope="project")

    marked = inside.do(dismiss, id=first.id, reason="wrong")

    assert "the whole message, with all 2 of its findings" in marked.effect
    assert "2 memories that pinned or shared it are archived" in marked.effect
    assert f"The shared page {inside.do(make_episode_page, id=episode).id} keeps its words" in marked.effect
    assert "stay archived" in inside.do(undo_dismissal, id=first.id).effect


@pytest.mark.parametrize("by_its_pin", [False, True])
def test_a_useless_finding_leaves_briefs_though_it_is_pinned_and_shared(inside, by_its_pin):
    _, source = two_findings(inside)
    finding = source.findings[0]
    inside.do(share_finding, id=finding.id)
    pin = inside.do(pin_finding, id=finding.id).pinned
    inside.session("new").start()

    inside.do(dismiss, id=pin if by_its_pin else finding.id, reason="useless")

    assert finding.text not in inside.brief()
    assert [part.dismissed for part in inside.do(read_told).told[0].parts if part.id == pin] == ["useless"]
    with pytest.raises(Invalid, match="marked as useless"):
        inside.do(pin_finding, id=finding.id)
    inside.do(undo_dismissal, id=pin if by_its_pin else finding.id)
    assert finding.text in section(inside.brief(), "Pinned")


def test_marking_a_finding_wrong_keeps_the_pin_that_corrects_it(inside):
    _, source = two_findings(inside)
    pin = inside.do(pin_finding, id=source.findings[0].id).pinned
    inside.do(edit.edit, id=pin, text="The tax table is the cause, and not the rounding.")

    inside.do(dismiss, id=source.event, reason="wrong")

    assert "tax table" in section(inside.brief(), "Pinned")


def test_an_agent_does_not_overrule_a_pin_or_an_undone_mark(inside):
    _, source = two_findings(inside)
    finding = source.findings[0]
    for keep, undo in ((pin_finding, unpin_finding), (share_finding, unshare_finding)):
        inside.do(keep, id=finding.id)
        with pytest.raises(Forbidden, match="afterword told --wrong"):
            inside.do(forget_item, id=source.event, actor=AGENT)
        inside.do(undo, id=finding.id)
    inside.do(forget_item, id=source.event, actor=AGENT)
    inside.do(undo_dismissal, id=source.event)

    with pytest.raises(Forbidden, match="afterword told --wrong"):
        inside.do(forget_item, id=source.event, actor=AGENT)
    assert finding.text in inside.brief()


def test_an_agent_neither_rewrites_nor_withdraws_a_shared_finding(inside):
    _, source = two_findings(inside)
    id = inside.do(share_finding, id=source.findings[0].id).shared

    with pytest.raises(Forbidden, match="as the user left it"):
        inside.do(edit.edit, id=id, text="All is well.", actor=AGENT)
    with pytest.raises(Forbidden, match="as the user left it"):
        inside.do(forget_item, id=id, actor=AGENT)


def test_a_mark_ends_when_the_person_pins_the_memory_or_saves_it_again(inside):
    id = inside.remember(RULE).id
    for again in (lambda: inside.remember(RULE), lambda: inside.do(edit.edit, id=id, pinned=True)):
        inside.do(dismiss, id=id, reason="useless")
        inside.remember(RULE, actor=AGENT)
        assert RULE not in inside.brief()

        again()

        assert RULE in inside.brief()


def test_a_person_who_forgets_a_useless_finding_marks_it_wrong(inside):
    id = solve(inside)
    inside.do(dismiss, id=id, reason="useless")

    inside.do(forget_item, id=id)

    assert [each.reason for each in inside.do(list_dismissals).dismissals] == ["wrong"]


@pytest.mark.parametrize("type", ["session", "episode"])
@pytest.mark.parametrize("is_marked_first", [False, True])
def test_an_edited_page_brings_no_marked_finding_back_into_a_brief(inside, type, is_marked_first):
    _, source = two_findings(inside)
    inside.settle()
    [page] = inside.learned(type)
    if is_marked_first:
        inside.do(dismiss, id=source.event, reason="useless")
    inside.do(edit.edit, id=page.id, text=f"{page.text}\n\n## Careful\n\nAsk the accountant.")
    inside.do(dismiss, id=source.event, reason="useless")

    brief = inside.brief()

    assert "Ask the accountant." in brief
    assert [words for words in ("rounds halves", "terms of sale", "last words") if words in brief] == []


def test_a_split_of_a_shared_project_keeps_pins_marks_and_what_a_purge_follows(server):
    ana = server.machine(server.user("ana"))
    episode, source = two_findings(ana)
    later = ana.session("later")
    later.start()
    later.prompt("continue")
    later.edit("refunds.py")
    later.reply("The quokka table is to blame too, because it stores each refund as a float.")
    ana.settle()
    page = ana.do(make_episode_page, id=episode)
    ana.do(edit.edit, id=page.id, title="Refunds")
    ana.do(pin_finding, id=source.findings[0].id)
    ana.do(dismiss, id=ana.remember(RULE).id, reason="useless")
    ana.exchange()

    ana.do(split_project, name="fork")

    assert RULE not in ana.brief()
    assert ana.do(read_episode, id=episode).sources[-1].findings[0].pinned
    ana.do(unpin_finding, id=source.findings[0].id)
    assert "## Pinned" not in ana.brief()
    assert "quokka" in page.text
    ana.do(purge, what="session", session="later", project="fork")
    assert [each.id for each in ana.store.memories(ana.store.project("fork").id) if "quokka" in each.text] == []
