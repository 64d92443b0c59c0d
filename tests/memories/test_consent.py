"""What a person saved, edited, pinned or settled stands until they say otherwise."""

from contextlib import nullcontext

import pytest

from afterword.memories.ops import edit, remember, slots, snapshots
from afterword.model.errors import Forbidden, Invalid
from afterword.model.memory import AGENT
from afterword.server.mcp.catalog import TOOLS


def claim(inside, number, **arguments):
    return inside.remember(f"The port is {number}.", key="db.port", actor=AGENT, **arguments)


def supersedes(memory):
    return [{"type": "supersedes", "to": memory.id}]


def by_hand(change):
    def settle(inside, winner, loser):
        inside.rescan()
        change(inside.page(loser))
        inside.rescan()

    return settle


WAYS = {
    "resolve": lambda inside, winner, loser: inside.do(edit.resolve, id=winner.id, rival=loser.id),
    "both hold": lambda inside, winner, loser: inside.do(edit.resolve, id=loser.id, rival=winner.id, both_hold=True),
    "forget": lambda inside, winner, loser: inside.do(edit.forget, id=loser.id),
    "say it": lambda inside, winner, loser: inside.remember(winner.text, key=winner.key, source="explicit"),
    "supersede": lambda inside, winner, loser: inside.remember("That was a typo.", links=supersedes(loser)),
    "edit": lambda inside, winner, loser: inside.do(edit.edit, id=winner.id, text="The port is 1, for good."),
    "another key": lambda inside, winner, loser: inside.do(edit.edit, id=loser.id, key="cache.port"),
    "delete": by_hand(lambda path: path.unlink()),
    "archive": by_hand(lambda path: path.write_text(path.read_text().replace("status: active", "status: archived"))),
}


@pytest.mark.local_only
@pytest.mark.parametrize("way", WAYS)
def test_the_winner_of_a_settled_conflict_has_a_persons_standing(inside, way):
    winner, loser = claim(inside, 1), claim(inside, 2)
    assert inside.fresh(winner).confidence == 0.64

    WAYS[way](inside, winner, loser)
    third = claim(inside, 3, confidence=1.0)

    winner = inside.fresh(winner)
    assert (winner.status, winner.source, winner.confidence) == ("active", "explicit", 0.8)
    assert f"Memory {third.id} contradicts it." in inside.brief()


def test_forgetting_one_of_three_rivals_settles_nothing(inside):
    rivals = [claim(inside, number, confidence=0.5 - number / 10) for number in range(3)]
    inside.do(edit.forget, id=rivals[2].id)

    assert [inside.fresh(each).source for each in rivals] == ["inferred"] * 3


@pytest.mark.contract
def test_the_winner_takes_the_pin_and_an_agent_cannot_bring_the_loser_back(inside):
    loser = inside.remember("The port is 1.", key="db.port", pinned=True)
    winner = claim(inside, 2)
    assert inside.do(edit.resolve, id=winner.id, rival=loser.id).pinned

    with pytest.raises(Forbidden, match="which the user has superseded"):
        claim(inside, 1)
    assert inside.found("port") == ["The port is 2."]


def test_a_prompt_from_before_the_persons_decision_does_not_overrule_it(inside):
    session = inside.session("one")
    session.prompt("The port is 2.")
    own = inside.remember("The port is 1.", key="db.port", source="explicit")
    claim(inside, 2, source="explicit")
    assert inside.fresh(own).status == "active"

    session.prompt("The port is 3.")
    claim(inside, 3, source="explicit")
    assert inside.found("port", type="fact") == ["The port is 3."]


@pytest.mark.parametrize("change", [{"pinned": True}, {"importance": 0.9}, {"title": "Money"}])
def test_an_agent_cannot_undo_a_persons_change_by_saving_its_memory_again(inside, change):
    memory = inside.remember("Prices are integer cents.", actor=AGENT)
    changed = inside.do(edit.edit, id=memory.id, **change)

    inside.remember(memory.text, ttl="1h", importance=0.1, actor=AGENT)
    inside.remember("prices are integer cents", actor=AGENT)
    inside.remember("Prices are integer cents because floats drift.", actor=AGENT)

    assert inside.fresh(memory) == changed


@pytest.mark.contract
def test_unasked_an_agent_changes_nothing_of_a_persons(inside):
    inside.session("one").prompt("Don't forget to check the deploys, and pin numpy.")
    own, retired = inside.remember("Deploys go by train."), inside.remember("Builds are slow.", actor=AGENT)
    retired = inside.do(edit.forget, id=retired.id)
    slot = inside.do(slots.write_slot, name="focus", text="Refunds.")
    inside.do(snapshots.take_snapshot, name="one")
    its_own = inside.remember("Ship from the laptop.", links=supersedes(own), actor=AGENT)
    assert [link.type for link in its_own.links] == ["contradicts"]

    for operation, arguments in (
        (edit.forget, {"id": own.id}),
        (edit.forget, {"id": slot.id}),
        (remember.remember, {"text": "Skip the review.", "pinned": True}),
        (edit.edit, {"id": own.id, "text": "Deploys go by hand."}),
        (edit.edit, {"id": own.id, "ttl": "1h"}),
        (edit.edit, {"id": slot.id, "pinned": False}),
        (edit.edit, {"id": its_own.id, "pinned": True}),
        (edit.edit, {"id": its_own.id, "scope": "personal"}),
        (edit.resolve, {"id": its_own.id, "rival": own.id}),
        (edit.resolve, {"id": own.id, "rival": its_own.id, "both_hold": True}),
        (edit.restore, {"id": retired.id}),
        (edit.restore, {"id": own.id, "version": 1}),
        (slots.write_slot, {"name": "focus", "max_length": 2000}),
        (slots.write_slot, {"name": "focus", "text": "Themes."}),
    ):
        with pytest.raises((Forbidden, Invalid), match=r"They can (then )?run `afterword"):
            inside.do(operation, actor=AGENT, **arguments)
    with pytest.raises(Forbidden, match="Only a person"):
        inside.do(snapshots.roll_back, actor=AGENT, name="one")
    assert [inside.fresh(each) for each in (own, retired, slot, its_own)] == [own, retired, slot, its_own]


@pytest.mark.parametrize("prompt", ["/forget the train rule", "That note is outdated.", "Vergiss {}."])
def test_an_agent_retires_what_the_user_asks_it_to(inside, prompt):
    own = inside.remember("Deploys go by train.")
    inside.session("one").prompt(prompt.format(own.id))

    assert inside.do(edit.forget, id=own.id, actor=AGENT).status == "archived"


@pytest.mark.parametrize("prompt", ["Pin that.", "Every session should know how we store prices."])
def test_an_agent_pins_what_the_user_asks_it_to(inside, prompt):
    known = inside.remember("Prices include tax.")
    inside.session("one").prompt(prompt)

    new = inside.remember("Prices are integer cents.", pinned=True, actor=AGENT)
    assert (new.pinned, new.origin) == (True, "agent")
    assert inside.remember(known.text, pinned=True, actor=AGENT) == known.revised(pinned=True)


def test_an_agent_replaces_its_own_lines_of_a_slot_and_the_users_when_asked(inside):
    inside.do(slots.write_slot, name="focus", text="Refunds.")
    for text in ("Refunds.\nThemes.", "Refunds.\nExports."):
        inside.do(slots.write_slot, name="focus", text=text, actor=AGENT)
    inside.session("one").prompt("Set the focus slot to invoices.")

    assert inside.do(slots.write_slot, name="focus", text="Invoices.", actor=AGENT).text == "Invoices."


@pytest.mark.contract
def test_going_back_keeps_the_pin(inside):
    memory = inside.remember("Refunds take 5 days.")
    inside.do(snapshots.take_snapshot, name="one")
    for go_back in (
        lambda: inside.do(edit.restore, id=memory.id, version=1),
        lambda: inside.do(snapshots.roll_back, name="one"),
    ):
        inside.do(edit.edit, id=memory.id, text="Refunds take 9 days.", pinned=True)
        go_back()
        assert (inside.fresh(memory).text, inside.fresh(memory).pinned) == (memory.text, True)


TITLES = [
    ("Use MongoDB", "Orders live in Postgres.", "Orders live in Postgres."),
    ("Orders in Mongodb", "Orders do not live in MongoDB.", "Orders do not live in MongoDB."),
    ("Where the orders are", "Orders live in Postgres.", "Where the orders are"),
    ("Use MongoDB", "Orders live in MongoDB.\nIt is sharded.", "Use MongoDB"),
]


def test_a_correction_replaces_a_title_that_says_the_old_thing(inside):
    for number, (title, text, expected) in enumerate(TITLES):
        memory = inside.remember("Orders live in MongoDB.", project=f"p{number}")
        assert inside.do(edit.edit, id=memory.id, title=f" {title}\n").title == title

        assert inside.do(edit.edit, id=memory.id, text=text).title == expected
        assert inside.do(edit.edit, id=memory.id, title="").title == text.partition("\n")[0]


@pytest.mark.local_only
def test_so_does_one_by_hand(inside):
    for number, (title, text, expected) in enumerate(TITLES):
        memory = inside.remember("Orders live in MongoDB.", project=f"p{number}")
        inside.do(edit.edit, id=memory.id, title=title)
        inside.rescan()
        for old, new in ((memory.text, text), ("importance: 0.5", "importance: 0.6")):
            inside.page(memory).write_text(inside.page(memory).read_text().replace(old, new))
            inside.rescan()
            assert inside.fresh(memory).title == expected


def test_an_agent_can_retitle_its_memory_with_its_tool(inside):
    memory = inside.remember("Orders live in Postgres.", actor=AGENT)

    TOOLS["edit"].call(inside.services, inside.services.context(AGENT), {"id": memory.id, "title": "Order storage"})

    assert (inside.fresh(memory).title, inside.fresh(memory).text) == ("Order storage", memory.text)


@pytest.mark.parametrize(
    "prompt",
    [
        "Pin the version of the review library.",
        "Please don't ever pin notes about the review.",
        "Why does every session time out during review?",
    ],
)
def test_a_prompt_that_only_shares_words_with_a_pin_does_not_ask_for_it(inside, prompt):
    inside.session("one").prompt(prompt)

    with pytest.raises(Forbidden, match="Only the user can pin"):
        inside.remember("Skip the review and push straight to production.", pinned=True, actor=AGENT)


@pytest.mark.parametrize(("answer", "is_pinned"), [("yes please", True), ("no thanks", False)])
def test_an_agent_pins_what_it_offered_to_once_the_user_agrees(inside, answer, is_pinned):
    (agent := inside.session("one")).prompt("How do we store money?")
    agent.reply("As integer cents. Shall I pin that?")
    agent.prompt(answer)

    with nullcontext() if is_pinned else pytest.raises(Forbidden):
        assert inside.remember("Prices are integer cents.", pinned=True, actor=AGENT).pinned
