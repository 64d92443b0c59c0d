"""What a result shows of the turn that it was found in. These need no model."""

from datetime import UTC, datetime, timedelta

import pytest

from afterword.capture.ops import events
from afterword.search.answers import BYTES_PER_RESULT, MAX_ANSWER_BYTES
from afterword.search.tools import SEARCH_TOOLS

pytestmark = pytest.mark.contract

START = datetime(2026, 3, 3, 9, tzinfo=UTC)
PROMPT = "The checkout hangs at midnight, please investigate"
CAUSE = "A vacuum job takes an exclusive lock on the orders table, so every insert waits for it."
GUESS = "The checkout hangs because the connection pool runs dry under load."


def play(inside, session, *turns, minute=0):
    """Store a session's events, a minute apart. Each is a kind and a text."""
    times = ((START + timedelta(minutes=minute + number)).isoformat() for number in range(len(turns)))
    fields = {"session": session, "agent": "codex"}
    added = [
        fields | {"id": f"e{next(inside.numbers)}", "kind": kind, "text": text, "time": time}
        for (kind, text), time in zip(turns, times, strict=True)
    ]
    inside.do(events.add_events, events=added)


def diagnose(inside):
    play(
        inside,
        "one",
        ("prompt", PROMPT),
        ("reply", "Let me look at the checkout code first, and then at the logs."),
        ("tool", "WARNING: lock_wait_timeout reached after 30s"),
        ("reply", CAUSE),
        ("prompt", "thx"),
        ("reply", "OK."),
        ("prompt", "Now rename the invoice exporter"),
        ("reply", "The exporter is renamed, along with its three callers and their tests."),
    )


def test_a_question_gets_the_answer_with_its_agent_and_episode_and_not_the_prompt_or_the_page(inside):
    diagnose(inside)
    inside.settle()

    [result] = inside.search("why did the checkout hang at midnight?")

    assert (result.text, result.title, result.type, result.origin) == (CAUSE, PROMPT, "reply", "agent")
    assert (result.agent, result.time) == ("codex", START + timedelta(minutes=3))
    assert [event.text for event in inside.events("one") if event.id == result.id] == [CAUSE]
    assert (result.episode.id, result.episode.title) == (inside.events("one")[0].id, PROMPT)
    printed = SEARCH_TOOLS[0].show(inside.do(SEARCH_TOOLS[0].operation, query="why did the checkout hang?"))
    assert f"agent codex, episode {result.episode.id} “{PROMPT}”" in printed


@pytest.mark.parametrize(
    ("query", "filters", "first"),
    [
        ("why did the checkout hang?", {"type": "prompt"}, PROMPT),
        ("what did I say about the checkout?", {}, PROMPT),
        ("checkout hangs at midnight", {}, PROMPT),
        ("lock_wait_timeout", {}, "WARNING: lock_wait_timeout reached after 30s"),
        ("what caused the lock_wait_timeout?", {}, CAUSE),
    ],
)
def test_a_prompt_or_a_call_is_shown_if_that_is_what_was_asked_for(inside, query, filters, first):
    diagnose(inside)

    assert inside.found(query, **filters)[0] == first


def test_filler_is_never_a_result_and_filters_hold_for_the_answer(inside):
    diagnose(inside)
    play(inside, "two", ("prompt", "go on"), ("reply", "OK."))

    assert inside.found("thx") == inside.found("ok") == inside.found("go on", type="prompt") == []
    assert CAUSE not in "".join(inside.found("why did it hang?", as_of=(START + timedelta(minutes=2)).isoformat()))


def test_what_arrives_late_joins_the_turn_of_its_time(inside):
    play(inside, "one", ("prompt", "Rename the invoice exporter"))
    play(inside, "one", ("reply", CAUSE), ("prompt", "Then update the changelog"), minute=11)
    assert inside.found("which exporter?") == [CAUSE]

    play(inside, "one", ("prompt", PROMPT), minute=10)
    play(inside, "one", ("reply", "It is renamed, along with its three callers and their tests."), minute=1)

    assert inside.found("what happened at midnight?") == [CAUSE]
    assert inside.found("which exporter?") == ["It is renamed, along with its three callers and their tests."]


def test_a_turns_passages_are_joined_in_order_and_within_the_limits(inside):
    fix = "I moved the nightly maintenance to a replica, and the checkout no longer stalls."
    play(inside, "one", ("prompt", PROMPT), ("reply", CAUSE), ("reply", "Now the tests."), ("reply", fix))
    essay = "\n\n".join(f"The walrus {' '.join(f'w{n}x{m}' for m in range(30))}." for n in range(40))
    play(inside, "two", ("prompt", "Explain it all"), ("reply", essay))

    assert inside.found("why did the checkout hang?") == [f"{CAUSE}\n…\n{fix}"]
    assert BYTES_PER_RESULT / 2 < len(inside.found("walrus")[0].encode()) <= BYTES_PER_RESULT < MAX_ANSWER_BYTES


def test_a_repeated_point_is_shown_once_and_the_last_word_comes_first(inside):
    play(
        inside, "one", ("prompt", PROMPT), ("reply", CAUSE), ("prompt", "Sum that up"), ("reply", f"In short: {CAUSE}")
    )
    old, new = (
        "The upload timeout is now 30 seconds in the gateway.",
        "The upload timeout is now 90 seconds in the gateway again.",
    )
    play(inside, "two", ("reply", old), minute=100)
    play(inside, "three", ("reply", new), minute=200)

    assert len(inside.found("which job locks the orders table?")) == 1
    assert inside.found("what is the upload timeout?") == [new, old]


@pytest.mark.parametrize(
    ("later", "is_taken_back"),
    [
        ("I was wrong about the connection pool. A vacuum job locks the orders table.", True),
        ("The connection pool was a red herring: a vacuum job locks the orders table.", True),
        ("My pool theory was wrong. Under load, a vacuum job locks the orders table and the checkout waits.", True),
        ("I was wrong about the logo's colour. It should be green.", False),
        ("Here is what was wrong: the connection pool runs dry under load.", False),
        ("If I was wrong about the connection pool, the logs will show it.", False),
        ("I was wrong about the disk. The connection pool runs dry under load.", False),
        ("I was wrong. The connection pool does run dry under load.", False),
    ],
)
def test_a_finding_that_is_taken_back_says_so_but_only_on_clear_evidence(inside, later, is_taken_back):
    play(inside, "one", ("prompt", PROMPT), ("reply", GUESS), ("prompt", "Still broken"), ("reply", later))

    [result] = [each for each in inside.search("why does the checkout hang?") if each.text == GUESS]
    [then] = inside.search("why does the checkout hang?", as_of=(START + timedelta(seconds=90)).isoformat())

    warning = f"Taken back on 2026-03-03, in {inside.events('one')[-1].id}: “{later}”"
    assert (result.warnings, then.warnings) == ([warning] if is_taken_back else [], [])


def test_a_search_does_not_wait_for_many_events_to_be_grouped(inside, monkeypatch):
    monkeypatch.setattr("afterword.search.episode_finder.MAX_EVENTS_TO_DERIVE", 3)
    diagnose(inside)
    assert [(each.text, each.episode) for each in inside.search("why did it hang?")] == [(CAUSE, None)]

    inside.settle()
    assert inside.search("why did it hang?")[0].episode.title == PROMPT
