"""What waits for review, and what each decision does: as operations, as flags and as keys at a terminal."""

import termios

import pytest

from afterword.admin.ops import status
from afterword.cli.output import escape_controls
from afterword.client import Client
from afterword.memories.ops import review
from afterword.model.errors import Conflict, Invalid
from afterword.model.memory import AGENT, Status

from tests.helpers.inside import Inside
from tests.helpers.prompted import Prompted
from tests.helpers.proposals import ANSWERED, WORDS, propose

UP = "\x1b[A"


def items(inside):
    return inside.do(review.review).items


def summary(inside):
    return [(each.project, each.proposals, each.has_others) for each in inside.do(status.status).review]


def conflict(inside, key="db.port"):
    return [inside.remember(f"The {key} is {number}.", key=key, actor=AGENT) for number in (1, 2)]


def stale(inside, text="Builds run on the old cluster."):
    memory = inside.remember(text, actor=AGENT)
    inside.store.commit([memory.revised(status=Status.STALE)], AGENT)
    return memory


def outdated(inside):
    (code := inside.repo / "tax.py").write_text("RATE = 19\n")
    memory = inside.remember("Tax is rounded per line.", files=["tax.py"])
    code.write_text("RATE = 7\n")
    return memory


@pytest.mark.contract
def test_each_kind_is_listed_once_and_waits_no_more_when_accepted(inside):
    changed, faded, (older, newer), proposed = outdated(inside), stale(inside), conflict(inside), propose(inside)
    inside.remember("Prices are integer cents.")

    found = items(inside)

    assert [(each.kind, each.id) for each in found] == [
        ("proposal", proposed.id),
        ("conflict", newer.id),
        ("stale", faded.id),
        ("stale", changed.id),
    ]
    assert (found[0].text, found[0].answered, found[0].agent) == (WORDS, ANSWERED, "claude-code")
    assert ([rival.text for rival in found[1].rivals], found[3].warnings) == (
        [older.text],
        ["tax.py has changed since."],
    )
    assert summary(inside) == [("shop", 1, True)]
    for each in found * 2:
        accepted = inside.do(review.decide, id=each.id, decision="accept")
        assert (accepted.status, accepted.source, accepted.text) == ("active", "explicit", each.text)
    assert (items(inside), summary(inside), inside.fresh(older).status) == ([], [], "superseded")


@pytest.mark.parametrize("make", [conflict, stale, outdated])
def test_status_notices_each_kind(inside, make):
    make(inside)

    assert summary(inside) == [("shop", 0, True)]


@pytest.mark.parametrize(
    ("arguments", "statuses"),
    [
        ({"decision": "reject"}, ["active", "archived"]),
        ({"decision": "keep-both"}, ["active", "active"]),
        ({"decision": "reword", "text": "The port is 3."}, ["superseded", "active"]),
    ],
)
def test_every_decision_settles_a_conflict_and_can_be_repeated(inside, arguments, statuses):
    pair = conflict(inside)

    first, again = (inside.do(review.decide, id=pair[1].id, **arguments) for _ in range(2))

    assert (first, first.text) == (again, arguments.get("text", pair[1].text))
    assert ([inside.fresh(each).status for each in pair], items(inside), summary(inside)) == (statuses, [], [])


def test_a_decision_that_does_not_fit_changes_nothing(inside):
    proposed, settled = propose(inside), inside.remember("Prices are integer cents.")

    for memory, arguments, error, message in [
        (proposed, {"decision": "reword", "text": " "}, Invalid, "empty"),
        (proposed, {"decision": "reword"}, Invalid, "`text` goes with"),
        (proposed, {"decision": "keep-both"}, Invalid, "in no conflict"),
        (proposed, {"decision": "accept", "version": 7}, Conflict, "changed meanwhile"),
        (settled, {"decision": "reject"}, Invalid, "afterword forget"),
        (settled, {"decision": "reword", "text": "Floats."}, Invalid, "afterword edit"),
    ]:
        with pytest.raises(error, match=message):
            inside.do(review.decide, id=memory.id, **arguments)
        assert inside.fresh(memory) == memory


def test_a_personal_memory_is_no_rival_of_the_teams(server, alice):
    alice.post("/v1/memories", project="shop", text="The port is 1.", key="db.port")
    alice.post("/v1/memories", project="shop", text="The port is 2.", key="db.port", scope="personal")

    assert alice.post("/v1/review", project="shop") == {"items": []}


def test_control_characters_are_written_out():
    assert escape_controls("a\x1b[2J\x9b\r\u202e\té\n") == "a\\u001b[2J\\u009b\\u000d\\u202e\té\n"


def test_the_command_with_keys_with_flags_and_without_a_terminal(machine, monkeypatch):
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
    faded, (older, newer) = stale(inside), conflict(inside)
    skipped, rejected, reworded = (propose(inside, words) for words in ("ask me first", "no tabs", "use pnmp"))
    accepted = propose(inside, answered="I will \x9b2J mock \x1b]0;it\x07")
    inside.store.close(tidy=False)

    with Prompted(machine, "review") as terminal:
        first = terminal.answer("a")
        terminal.answer("w")
        terminal.answer("\r", "goes back): ")
        terminal.answer("w")
        terminal.answer(f"{UP}\x7f\x7fpm für alles\r", "goes back): ")
        terminal.answer("r")
        terminal.answer("s")
        both_sides = terminal.answer("r")
        terminal.answer("q")
        assert terminal.process.wait() == 0
        assert termios.tcgetattr(terminal.theirs)[3] & termios.ECHO

    assert all(part in first for part in ("[1/6]", WORDS, "mock", "claude-code", str(accepted.created.year)))
    assert not {"\x1b", "\x9b", "\x07"} & set(first)
    assert older.text in both_sides and newer.text in both_sides
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    client = Client("shop")
    assert [(each.status, each.text) for each in map(client.read, (accepted.id, reworded.id, newer.id))] == [
        ("active", WORDS),
        ("active", "use pnpm für alles"),
        ("archived", newer.text),
    ]
    assert [(each.id, each.answered) for each in client.review()] == [(skipped.id, ANSWERED), (faded.id, "")]

    assert "Review  1 proposal, and conflicts or stale memories waiting" in machine.run("status").stdout
    assert "ask me first" in machine.run("review", input=b"a\na\n").stdout
    assert "Only a person" in machine.error("review", "--accept", skipped.id, env={"CODEX_THREAD_ID": "1"})
    assert [each["id"] for each in machine.json("review")] == [skipped.id, faded.id]
    decided = machine.json("review", "--reword", skipped.id, "Ask before a push.", "--reject", faded.id)
    assert [(each["status"], each["text"]) for each in decided] == [
        ("active", "Ask before a push."),
        ("archived", faded.text),
    ]
    assert client.decide(rejected.id, "reject").status == "archived"
