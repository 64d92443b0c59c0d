from datetime import timedelta

import pytest

from afterword.admin.ops import status
from afterword.episodes.ops import why
from afterword.memories.ops import edit, history
from afterword.memories.ops import read as read_ops
from afterword.model.event import now

from tests.helpers.machine import stored_bytes

pytestmark = pytest.mark.contract

OUTPUT = "FAILED tests/test_csv.py::test_quotes - AssertionError\nzebra1234 in the log\n1 failed"


@pytest.fixture
def inside(inside):
    inside.upkeep()
    return inside


def live_through(inside, clock, days, *, working=True, each_week=lambda: None):
    for _ in range(days // 7):
        clock.advance(days=7)
        if working:
            inside.session(f"day{clock.ahead.days}").prompt("ok")
        each_week()
    return inside.upkeep()


def test_an_untouched_memory_goes_stale_and_is_then_archived_but_never_deleted(inside, clock):
    fact, pin, own = (
        inside.remember("The queue is walrus."),
        inside.remember("Pinned.", pinned=True),
        inside.remember("Said.", source="explicit"),
    )
    live_through(inside, clock, 91)
    reasons = inside.do(history.why, id=fact.id)
    assert (reasons.strength, reasons.confidence) == (pytest.approx(0.5, abs=0.01), pytest.approx(0.66, abs=0.01))
    assert inside.fresh(fact) == fact

    live_through(inside, clock, 98)
    assert inside.search("walrus")[0].warnings == ["It is stale."]
    assert "walrus" not in inside.brief()

    live_through(inside, clock, 700)
    assert [inside.fresh(each).status for each in (fact, pin, own)] == ["archived", "active", "stale"]
    assert (inside.found("walrus"), inside.found("walrus", status="archived")) == ([], [fact.text])
    assert inside.page(fact).exists()

    inside.do(edit.restore, id=fact.id)
    inside.upkeep()
    assert inside.fresh(fact).status == "active"


def test_use_slows_fading_and_being_shown_does_not(inside, clock):
    used, shown = inside.remember("The queue is walrus."), inside.remember("The cache is narwhal.")
    for _ in range(10):
        inside.do(read_ops.read, id=used.id)

    live_through(inside, clock, 200, each_week=lambda: (inside.brief(), inside.search("narwhal")))

    assert (inside.fresh(used).status, inside.fresh(shown).status) == ("active", "stale")


def test_use_brings_back_what_faded_but_not_what_was_forgotten(inside, clock):
    read, repeated, forgotten = (inside.remember(text) for text in ("Read.", "Repeated.", "Forgotten."))
    live_through(inside, clock, 200)
    inside.do(edit.forget, id=forgotten.id)

    for each in (read, forgotten):
        inside.do(read_ops.read, id=each.id)
    assert inside.remember("Repeated.").status == "active"
    inside.upkeep()

    assert [inside.fresh(each).status for each in (read, repeated, forgotten)] == ["active", "active", "archived"]


def test_a_project_at_rest_or_a_clock_that_jumps_archives_nothing(inside, clock):
    fact = inside.remember("The queue is walrus.")
    clock.advance(days=5000)
    inside.session("back").prompt("ok")
    inside.upkeep()
    inside.upkeep()
    assert inside.fresh(fact).status == "stale"

    clock.advance(days=-5000)
    for _ in range(2):  # The first run after a leap waits a day.
        clock.advance(days=1)
        inside.services.schedule.work()
    assert inside.fresh(fact).status == "active"


def test_each_tier_has_its_own_schedule(inside, clock):
    inside.reopen(half_life_episodic_days=0, half_life_semantic_days=1, half_life_procedural_days=10)
    saved = [inside.remember(f"A {type}.", type=type) for type in ("task", "fact", "workflow")]

    live_through(inside, clock, 7)

    assert [inside.fresh(each).status for each in saved] == ["active", "stale", "active"]


def test_a_faded_confidence_is_what_a_rival_has_to_beat(inside, clock):
    old = inside.remember("The port is 1.", key="port")
    clock.advance(days=150)
    inside.remember("The port is 2.", key="port")

    assert inside.fresh(old).status == "superseded"


def test_an_expired_memory_is_archived_and_restoring_it_lifts_the_expiry(inside, clock):
    memory = inside.remember("The freeze is on.", ttl="2d")

    assert live_through(inside, clock, 7).jobs[0].outcome == "1 expired"
    assert inside.do(edit.restore, id=memory.id).expires is None


def test_a_cold_session_page_keeps_its_durable_facts_and_its_events(inside, clock):
    session = inside.session("one").leave_a_task()
    session.prompt("Also add a header row")
    session.prompt("No, don't use pandas.")
    inside.session("edited").leave_a_task("Tidy the walrus module")
    inside.settle()
    page, own = inside.learned("session")
    inside.do(edit.edit, id=own.id, text=own.text + "\n\nMy note.")

    live_through(inside, clock, 700, working=False)

    cold = inside.fresh(page)
    assert [line for line in cold.text.splitlines() if line.startswith(("#", "-"))] == [
        "## Goal",
        "## The user then said",
        "- Correction: No, don't use pandas.",
        "## Files changed",
    ]
    assert inside.found("header row") == ["Also add a header row"]
    assert inside.fresh(own).text.endswith("My note.")

    session.prompt("Carry on with the quoting")
    inside.settle()
    assert (inside.fresh(page).status, "header row" in inside.fresh(page).text) == ("active", True)


@pytest.mark.local_only
def test_raw_output_is_erased_after_its_time_and_all_else_stays(inside, clock):
    session = inside.session("old")
    session.prompt("Finish the CSV export")
    for number in range(300):
        session.passes(
            f"./report {number}", "\n".join(f"zebra1234 row {number}x{row} of the report" for row in range(15))
        )
    session.passes("git commit -m Export", "[main 1a2b3c4] Export")
    session.tool("AskUserQuestion", {"answers": {"q": "Semicolons"}}, questions=[{"question": "Which separator?"}])
    clock.advance(days=60)
    inside.session("new").passes("./report", "okapi5678")
    inside.upkeep()
    inside.reopen()
    before = [
        sum(path.stat().st_size for path in folder.iterdir()) for folder in (inside.home.journal, inside.home.index)
    ]

    clock.advance(days=31)
    assert inside.upkeep().jobs[1].outcome == "dropped the output of 301 tool calls"

    def answers():
        return [[(each.id, each.score) for each in inside.search(query, now=at)] for query in queries]

    queries, at = ("zebra1234", "okapi5678", "report 17", "Semicolons"), now()
    pruned = answers()
    assert [bool(found) for found in pruned] == [False, True, True, True]
    assert inside.do(why.why_anything, id="1a2b3c4").memory.session == "old"
    inside.reopen()
    after = [
        sum(path.stat().st_size for path in folder.iterdir()) for folder in (inside.home.journal, inside.home.index)
    ]
    assert after[0] < before[0] / 1.5 and after[1] < before[1]
    inside.store.reindex()
    assert (answers(), inside.store.problems(), len(inside.events("old"))) == (pruned, [], 304)
    assert b"zebra1234 row" not in stored_bytes(inside.home)

    clock.advance(days=60)
    inside.upkeep()
    assert inside.found("okapi5678") == []


@pytest.mark.local_only
def test_an_index_from_before_the_pruning_is_not_trusted(inside, clock):
    inside.session("one").fails("pytest", OUTPUT)
    inside.reopen()
    old_index = (inside.home.index / "index.db").read_bytes()
    inside.session("one").prompt("Mind the walrus")
    clock.advance(days=91)
    inside.upkeep()
    inside.store.close(tidy=False)
    (inside.home.index / "index.db").write_bytes(old_index)

    inside.open()

    assert (inside.found("walrus", type="prompt"), inside.store.problems()) == (["Mind the walrus"], [])


def test_output_can_be_kept_for_ever(inside, clock):
    inside.reopen(output_days=0)
    inside.session("one").fails("pytest", OUTPUT)
    live_through(inside, clock, 700, working=False)

    assert inside.found("zebra1234")


def test_jobs_survive_a_restart_and_catch_up_after_sleep(inside, clock):
    def last_runs():
        inside.services.schedule.work()
        return [job.last_run for job in inside.do(status.status).jobs]

    first = last_runs()
    inside.reopen()
    clock.advance(hours=23)
    assert last_runs() == first

    clock.advance(days=3)
    assert all(now() - run < timedelta(minutes=1) for run in last_runs())
