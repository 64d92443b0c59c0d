"""What search finds first. These need no model."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from afterword.capture.ops import events
from afterword.memories.ops import edit, read
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import AGENT
from afterword.model.periods import named_period
from afterword.model.vectors import quantised
from afterword.search import keyword
from afterword.store.local.vector_table import VectorTable
from afterword.text.entities import entities

pytestmark = pytest.mark.contract

TODAY = datetime(2026, 6, 30, 12, tzinfo=UTC)  # A Tuesday.


def say(inside, session, text, *, days_ago=0, kind="prompt", agent="codex"):
    time = (TODAY - timedelta(days_ago)).isoformat()
    event = {"id": f"{session}{next(inside.numbers)}", "session": session, "kind": kind, "agent": agent, "time": time}
    inside.do(events.add_events, events=[event | {"text": text}])


def link(kind, memory):
    return [{"type": kind, "to": memory.id}]


CODE_NOTES = [
    "getUserById caches for a minute.",
    "Get the user by id, or by email, through the repository.",
    "getUserByEmail is case-insensitive.",
    "Tokens are signed in src/auth/jwt.py.",
    "src/billing/jwt.py only checks partners' auth.",
    "Set MAX_RETRY_COUNT before a deploy.",
    "TypeError: cannot read properties of undefined means the cart was empty.",
    "Undefined properties cannot be read, so each type error is logged.",
    "The C++ client signs in with OAuth2.",
    "There is also a client that was written in C# long ago.",
]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("getUserById", 0),
        ("where is getuserbyid used?", 0),
        ("caching user", 0),
        ("getUserByEmail()", 2),
        ("src/auth/jwt.py", 3),
        ("auth/jwt.py", 3),
        ("billing/jwt.py:12", 4),
        ("max retry", 5),
        ("deployments", 5),
        ("repo", 1),
        ("oauth", 8),
        ("C#", 9),
        ("c++", 8),
        ("TypeError: cannot read properties of undefined", 6),
    ],
)
def test_identifiers_paths_errors_stems_and_synonyms(inside, query, first):
    for note in CODE_NOTES:
        inside.remember(note)

    assert inside.found(query)[0] == CODE_NOTES[first]


def test_a_session_is_found_by_words_spread_over_its_turns(inside):
    for number, text in enumerate(["The walrus is loose.", "Filler.", "More filler.", "It ate the invoices."]):
        say(inside, "spread", text, days_ago=3 - number / 100)
    say(inside, "one", "The walrus is here.")
    say(inside, "other", "It ate the biscuits.")

    assert inside.search("walrus ate invoices")[0].session == "spread"


@pytest.mark.parametrize(("when", "session"), [("yesterday", "1"), ("three weeks ago", "21"), ("in March", "100")])
def test_a_date_in_the_query_picks_the_session(inside, when, session):
    for days in (1, 21, 100):
        say(inside, str(days), "The checkout test is flaky.", days_ago=days)

    assert inside.search(f"flaky checkout {when}", now=TODAY.isoformat())[0].session == session
    assert inside.search(f"what did we do {when}?", now=TODAY.isoformat())[0].session == session


@pytest.mark.parametrize(
    ("query", "period"),
    [
        ("last week", ("06-22", "06-28")),
        ("this month", ("06-01", "06-30")),
        ("in the past 3 days", ("06-27", "06-30")),
        ("last Tuesday", ("06-23", "06-23")),
        ("last weekend", ("06-27", "06-28")),
        ("a couple of days ago", ("06-28", "06-28")),
        ("on 7th of April", ("04-07", "04-07")),
        ("Feb 3, 2026", ("02-03", "02-03")),
        ("2026-05-09", ("05-09", "05-09")),
        ("during May", ("05-01", "05-31")),
        ("we may march on", None),
        ("February 31", None),
        ("the last request", None),
        ("step 2 may fail", None),
        ("on 2 May we shipped", ("05-02", "05-02")),
        ("the last day of the month", None),
        ("Error at Dec 25 13:54:55", None),
        ("since 2026-04-07T10:00:00Z", ("04-07", "04-07")),
        ("in 2026", ("01-01", "12-31")),
        ("3 weeks ago", ("06-08", "06-10")),
        ("2w ago", ("06-15", "06-17")),
        ("1.5 months ago", ("05-09", "05-23")),
        ("1 week and 2 days ago", ("06-21", "06-21")),
        ("48 hours ago", ("06-28", "06-28")),
        ("the day before yesterday", ("06-28", "06-28")),
        ("6M ago", None),
        ("1,000 days ago", None),
        ("twenty-two days ago", None),
        ("half a year ago", None),
    ],
)
def test_periods(query, period):
    found = named_period(query, TODAY.date())

    assert (found and found[:2]) == (period and tuple(date.fromisoformat(f"2026-{day}") for day in period))


def test_entities():
    text = "Run `cargo test` after npm install left-pad; parse_row (src/io.rs:4) threw KeyError, e.g. on https://a.io/b.js."

    assert {(entity.kind, entity.name) for entity in entities(text)} == {
        ("command", "cargo test"),
        ("package", "left-pad"),
        ("symbol", "parse_row"),
        ("file", "src/io.rs"),
        ("error", "KeyError"),
    }


def test_neighbours_follow_a_result_by_depth(inside):
    far = inside.remember("Clocks drift on the build machines.")
    near = inside.remember("Pin the time zone.", links=link("depends-on", far))
    bug = inside.remember("Checkout hangs at midnight.", links=link("relates-to", near))
    inside.remember("Unrelated.")

    results = inside.search("checkout hangs", explain=True)

    assert [result.id for result in results] == [bug.id, near.id, far.id]
    assert results[1].explanation.via == f"{bug.id} relates-to {near.id}"
    assert inside.found("checkout hangs", mode="keyword") == [bug.text]
    assert len(inside.found("checkout hangs", mode="graph")) == 3
    inside.reopen(graph_depth=1)
    assert inside.found("checkout hangs") == [bug.text, near.text]


@pytest.mark.local_only
def test_wikilinks_lead_both_ways_even_to_a_page_written_later(inside):
    bug = inside.remember("Checkout hangs; see [[Night jobs|the jobs]].")
    (inside.home.wiki / "shop/night jobs.md").write_text("Vacuum locks the table.")
    inside.rescan()

    assert inside.found("checkout") == [bug.text, "Vacuum locks the table."]
    assert inside.found("vacuum") == ["Vacuum locks the table.", bug.text]


def test_a_rare_entity_joins_memories_and_a_common_one_does_not(inside):
    inside.remember("Checkout hangs in lock_rows, in app.py.")
    inside.remember("lock_rows needs an index.")
    for number in range(6):
        inside.remember(f"app.py has part {number}.")

    assert inside.found("checkout hangs")[1:] == ["lock_rows needs an index."]


def test_superseding_and_contradicting(inside):
    old = inside.remember("The port is 5432.")
    new = inside.remember("The port is 6543.", links=link("supersedes", old))
    rival = inside.remember("The port is 7654.", links=link("contradicts", new))

    assert {result.id: result.warnings for result in inside.search("port")} == {
        new.id: [f"Memory {rival.id} “{rival.title}” contradicts it."],
        rival.id: [f"Memory {new.id} “{new.title}” contradicts it."],
    }
    assert "status: superseded" in inside.page(old).read_text()
    pinned = inside.remember("Never push to main.", pinned=True)
    with pytest.raises(Invalid, match="pinned"):
        inside.remember("Push to main.", links=link("supersedes", pinned), actor=AGENT)


@pytest.mark.local_only
def test_as_of_gives_each_memory_as_it_stood(inside):
    memory = inside.remember("The port is 5432.")
    first = now().isoformat()
    inside.page(memory).write_text(inside.page(memory).read_text().replace("5432", "6543"))
    inside.rescan()
    second = now().isoformat()
    inside.do(edit.forget, id=memory.id)
    inside.session("later").prompt("Which port?")

    for _ in range(2):
        assert inside.found("port", as_of=first) == ["The port is 5432."]
        assert inside.found("port", as_of=second) == ["The port is 6543."]
        assert inside.found("port") == ["Which port?"]
        assert inside.found("port", status="archived") == ["The port is 6543."]
        inside.store.reindex()


def test_filters_apply_before_the_limit(inside):
    for number in range(400):
        say(inside, f"s{number}", "walrus walrus")
    say(inside, "old", "One walrus among many other words.", days_ago=9, kind="reply", agent="gemini")
    inside.session("hooked").edit("src/zoo.py", "a walrus = among, many, other, words")
    decision = inside.remember("A walrus, among many other words.", type="decision", files=["src/zoo.py"])

    def sessions(**filters):
        return {result.session or result.id for result in inside.search("walrus", **filters)}

    assert sessions(type="decision, reply") == {decision.id, "old"}
    assert sessions(agent="gemini") == sessions(until=(TODAY - timedelta(1)).isoformat()) == {"old"}
    assert (
        sessions(file="src/zoo.py")
        == sessions(since=(now() - timedelta(hours=1)).isoformat())
        == {decision.id, "hooked"}
    )
    assert sessions(agent="zed") == set()


def test_importance_confidence_recency_and_use_settle_ties(inside):
    for word, better, worse in [("walrus", {"importance": 0.9}, {}), ("narwhal", {}, {"confidence": 0.2})]:
        first = inside.remember(f"A {word}, red.", **better)
        inside.remember(f"A {word}, tan.", **worse)
        assert inside.search(word)[0].id == first.id
    say(inside, "new", "An otter.")
    say(inside, "old", "An otter.", days_ago=90)
    assert inside.search("otter", now=TODAY.isoformat())[0].session == "new"

    used, newer = inside.remember("A seal, red."), inside.remember("A seal, tan.")
    assert [inside.search("seal")[0].id for _ in range(3)] == [newer.id] * 3  # Being found is no use.
    inside.do(read.read, id=used.id)
    assert inside.search("seal")[0].id == used.id


@pytest.mark.parametrize("settings", [{}, {"fusion": "rrf"}, {"weight_exact": 5}])
def test_a_score_is_the_sum_of_its_explained_parts(inside, settings):
    for note in CODE_NOTES:
        inside.remember(note)
    inside.reopen(**settings)

    results = inside.search("getUserById", explain=True)

    assert results[0].text == CODE_NOTES[0]
    assert all(result.score == pytest.approx(sum(result.explanation.parts.values()), abs=1e-3) for result in results)
    expected = {"keyword": round(1 / 61, 4)} if "fusion" in settings else {"exact": settings.get("weight_exact", 1)}
    assert expected.items() <= results[0].explanation.parts.items()


def test_common_words_are_left_out_unless_they_are_all_there_is(inside, monkeypatch):
    monkeypatch.setattr(keyword, "COMMON_AT_LEAST", 5)
    for number in range(20):
        say(inside, f"s{number}", f"build {'walrus' if number == 3 else 'step'}")

    assert inside.found("build walrus") == ["build walrus"]
    assert len(inside.found("build")) == len(inside.found("build unheard")) == 10


def test_a_regenerated_session_page_is_found_once_and_as_it_is_now(inside):
    agent = inside.session("one").leave_a_task()
    for word in ("walrus", "narwhal"):
        agent.reply(f"The {word} did it.")
        inside.settle()
        assert len(inside.search("CSV", type="session")) == 1

    assert inside.found("walrus", type="session") == []


def test_one_long_session_crowds_nothing_out_and_once_forgotten_steers_nothing(inside):
    for number in range(5):
        say(inside, f"s{number}", "Have a look at how the checkout works, will you?")
    decision = inside.remember("We chose not to cache the checkout, since prices change.", type="decision")
    inside.remember("billing.py has a quirk with leap years.")
    long = inside.session("long")
    long.prompt("Find the zebra outage in billing.py")
    for number in range(320):
        long.passes(f"checkout {number}")
    inside.settle()

    assert {result.session for result in inside.search("checkout", limit=30)} == {
        None,
        "long",
        *(f"s{n}" for n in range(5)),
    }
    assert inside.found("what did we decide today", type="decision") == [decision.text]
    assert inside.found("how do I bake sourdough bread today") == []

    inside.do(edit.forget, id=inside.search("zebra", type="session")[0].id)
    assert inside.found("zebra outage") == []


def test_a_pasted_traceback_is_searched_by_its_error(inside):
    inside.remember("The site packages of django hold its handlers and its core.")
    inside.remember("connection pool exhausted means that a view leaks a cursor.")
    frames = [
        f'  File "site-packages/django/core/handlers/h{n}.py", line {n}, in f{n}\n    g{n}(x{n})' for n in range(30)
    ]
    pasted = "\n".join(["Traceback (most recent call last):", *frames, "OperationalError: connection pool exhausted"])

    assert inside.found(pasted)[0].startswith("connection pool")


def test_what_is_retired_leads_on_or_says_so(inside, clock):
    old = inside.remember("The queue is Redis.")
    before = now().isoformat()
    inside.remember("Jobs now run on SQS.", links=link("supersedes", old))
    inside.remember("A walrus, briefly.", ttl="1s")
    clock.advance(seconds=1)
    pinned = inside.remember("Always use yarn.", pinned=True)
    rival = inside.remember("Always use pnpm.", links=link("contradicts", pinned))

    assert inside.found("redis") == ["Jobs now run on SQS."]
    assert "It has since become superseded." in inside.search("redis", as_of=before)[0].warnings
    assert inside.found("walrus", status="active") == []
    assert f"id {pinned.id}) Memory {rival.id} contradicts it." in inside.brief()


def test_slashes_in_titles_folders_as_files_and_an_agents_program_name(inside):
    inside.remember("CI/CD pipeline\n\nIt builds src/auth/jwt.py.")
    inside.remember("Checkout hangs; see [[CI/CD pipeline]].")
    for _ in range(3):
        inside.session("one").reply("Now the checkout again.")

    assert len(inside.found("hangs")) == 2
    assert len(inside.found("builds", file="src/auth")) == 1
    assert inside.found("checkout", agent="claude") == ["Now the checkout again."]


def test_the_quick_vector_search_finds_what_the_exact_one_would():
    chance = np.random.default_rng(1)
    vectors = (chance.normal(size=(20_000, 24)) @ chance.normal(size=(24, 100)) + 3).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    table = VectorTable("test", 100)
    for rows in np.split(np.arange(20_000), 4):
        table.add(rows, [quantised(vector) for vector in vectors[rows]])
        found = table.nearest(vectors[0], 10, None)

    assert len(set(found) & set(np.argsort(-vectors @ vectors[0])[:10])) >= 9
    assert all(table.nearest(vectors[0], 10, np.arange(20_000) % 2 == 1) % 2)
