"""A clock that jumps while the server runs, and is then put right."""

import json
from datetime import timedelta

import pytest

from afterword.admin.ops import status
from afterword.admin.schedule import WAITING
from afterword.agents.payload import Payload
from afterword.board.ops import board, leases
from afterword.capture.delivery import HookCall, read_call
from afterword.importers.ops.import_ import import_file
from afterword.model.errors import Taken
from afterword.model.event import now

from tests.helpers.inside import section

pytestmark = pytest.mark.contract
YEARS = pytest.mark.parametrize("days", [1500, -1500], ids=["forwards", "backwards"])


def pass_days(inside, clock, days):
    """As a server that runs all the while would see them, if it looked every few days."""
    for step in [6] * (days // 6) + [days % 6]:
        clock.advance(days=step)
        inside.services.schedule.work()


def jump(inside, clock, days):
    clock.advance(days=days)
    inside.services.schedule.work()


def outputs(inside):
    """As the index has them, which must be as the journal has them."""
    indexed = [event.text for event in inside.events("one") if event.text and event.kind == "tool"]
    inside.store.reindex()
    assert [event.text for event in inside.events("one") if event.text and event.kind == "tool"] == indexed
    return sorted(indexed)


@YEARS
def test_a_jump_erases_and_archives_nothing_and_stalls_no_job(inside, clock, days):
    session = inside.session("one")
    session.passes("./report", "before")
    saved = [inside.remember("The freeze is on.", ttl="30d"), inside.remember("The export uses semicolons.")]
    inside.settle()
    saved += inside.learned("session")
    pass_days(inside, clock, 2)

    jump(inside, clock, days)
    assert [job.outcome for job in inside.do(status.status).jobs] == [WAITING] * 3
    session.passes("./report", "during")
    jump(inside, clock, -days)
    session.passes("./report", "after")
    pass_days(inside, clock, 7)

    assert outputs(inside) == ["after", "before", "during"]
    assert [inside.fresh(memory) for memory in saved] == saved

    pass_days(inside, clock, 60)
    session.passes("./report", "later")
    pass_days(inside, clock, 30)
    assert (outputs(inside), inside.fresh(saved[0]).status) == (["later"], "archived")


def test_after_a_long_absence_the_jobs_are_one_day_late(inside, clock):
    inside.session("one").passes("./report", "old")
    inside.services.schedule.work()

    jump(inside, clock, 200)
    assert outputs(inside) == ["old"]
    jump(inside, clock, 200)
    assert outputs(inside) == []


@YEARS
def test_no_lease_outlasts_a_jump(inside, clock, days):
    inside.do(leases.take_lease, resource="before.py")
    clock.advance(days=days)
    assert inside.do(board.read_board).leases == []
    inside.do(leases.take_lease, resource="during.py")
    clock.advance(days=-days)

    with pytest.raises(Taken, match="expired"):
        inside.do(leases.renew_lease, resource="during.py")
    inside.do(leases.take_lease, resource="during.py")


@YEARS
def test_changes_keep_their_order_across_a_jump(inside, clock, days):
    inside.remember("The port is 1.", key="port", source="explicit")
    cursor = inside.store.changes("", 1)[-1].cursor
    for port, step in ((2, days), (3, -days)):
        clock.advance(days=step)
        inside.remember(f"The port is {port}.", key="port", source="explicit")

    texts = [change.record.text for change in inside.store.changes(cursor, 100) if hasattr(change.record, "text")]
    assert texts == [f"The port is {port}." for port in (2, 1, 3, 2)]
    assert inside.found("port") == ["The port is 3."]


@YEARS
def test_work_after_a_jump_is_what_is_handed_on(inside, clock, days):
    def work(id, goal):
        session = inside.session(id)
        session.start()
        session.prompt(goal)
        session.edit(f"{id}.py")
        session.fails(f"./check-{id}")

    clock.advance(days=days)
    work("during", "Finish the CSV export")
    clock.advance(days=-days)
    for id, goal in (("after", "Repair the walrus module"), ("last", "Rewrite the invoice totals")):
        work(id, goal)
        assert section(inside.brief(), "Goal") == goal


def texts(inside, session="one"):
    return [event.text for event in inside.events(session) if event.text]


def spool(inside, prompt):
    payload = Payload({"session_id": "one", "cwd": str(inside.repo), "prompt": prompt})
    call = HookCall(agent="claude-code", hook="UserPromptSubmit", id=prompt, time=now(), payload=payload)
    inside.services.spool.put(read_call(call, inside.home, inside.services.private_values.of("local")))


def transcribe(inside, role, text):
    """Add a message to the session's transcript, and return the file."""
    record = {"type": role, "sessionId": "one", "uuid": text, "cwd": str(inside.repo), "timestamp": now().isoformat()}
    with (path := inside.repo.parent / "one.jsonl").open("a") as file:
        print(json.dumps({**record, "message": {"content": [{"type": "text", "text": text}]}}), file=file)
    return path


@pytest.mark.parametrize("back", [timedelta(hours=1), timedelta(days=1500)], ids=["an hour", "years"])
def test_a_test_that_passes_after_the_clock_was_set_back_has_passed(inside, clock, back):
    session = inside.session("one").leave_a_task()
    clock.ahead -= back
    session.edit("export.py", "mended")
    session.passes("pytest", "5 passed")

    brief = inside.brief()
    assert "pytest" in section(brief, "Passing since the last edit") and "Still failing" not in brief
    events = inside.events("one")
    assert events[-1].time <= now() < events[0].time
    inside.store.reindex()
    assert inside.events("one") == events


def test_the_latest_session_is_handed_on_even_once_the_clock_has_caught_up(inside, clock):
    first, second = inside.session("one"), inside.session("two")
    first.start(), second.start()
    first.prompt("Finish the CSV export"), first.edit("export.py"), first.fails("./check-export")
    clock.advance(hours=-1)
    second.prompt("Repair the walrus module"), second.edit("walrus.py"), second.fails("./check-walrus", "Error: tusk")
    clock.advance(hours=2)

    assert section(inside.brief(), "Goal") == "Repair the walrus module"


def test_a_preference_that_is_changed_after_the_clock_was_set_back_is_the_later_one(inside, clock):
    for id, tool in (("one", "yarn"), ("two", "pnpm")):
        inside.session(id).prompt(f"Always use {tool} instead of npm.")
        inside.consolidate()
        clock.advance(hours=-1)

    assert [each.text for each in inside.learned("preference") if each.status == "active"] == [
        "Always use pnpm instead of npm."
    ]


@pytest.mark.parametrize("hours_until_drained", [0, 3])
def test_the_spool_keeps_its_order(inside, clock, hours_until_drained):
    session = inside.session("one")
    session.prompt("first")
    spool(inside, "second")
    clock.advance(hours=-1)
    spool(inside, "third"), spool(inside, "fourth")
    clock.advance(hours=hours_until_drained)
    session.passes("./report", "fifth")
    spool(inside, "sixth")
    inside.services.hooks.drain_spool(60)

    assert texts(inside) == ["first", "second", "third", "fourth", "fifth", "sixth"]


def test_a_late_event_from_the_spool_falls_where_it_happened(inside, clock):
    clock.advance(seconds=10)
    inside.session("one").prompt("second")
    clock.advance(seconds=-5)
    spool(inside, "first")
    clock.advance(seconds=10)
    inside.services.hooks.drain_spool(60)

    assert texts(inside) == ["first", "second"]


def test_what_only_the_transcript_has_falls_between_the_hooks(inside, clock):
    session = inside.session("one")
    session.send("UserPromptSubmit", prompt="1", transcript_path=str(transcribe(inside, "user", "1")))
    for number, minutes in enumerate([1, 1, 1, -60, 1, 1, 1, -60], 2):
        clock.advance(minutes=minutes)
        if number in (3, 6, 8):
            session.passes("./report", str(number))
        else:
            transcribe(inside, "assistant", str(number))
    inside.consolidate()

    assert texts(inside) == list("123456789")


def test_an_imported_transcript_keeps_the_order_in_which_it_was_written(inside, clock):
    for number, minutes in enumerate([-200, 1, -60, 1, 90, 1], 1):
        clock.advance(minutes=minutes)
        path = transcribe(inside, "user" if number % 2 else "assistant", str(number))
        if number in (4, 6):
            inside.do(import_file, path=str(path))

    assert texts(inside) == list("123456")


def test_the_order_reaches_a_users_other_machine(server, clock):
    alice = server.user("alice")
    here, there = server.machine(alice), server.machine(alice)
    here.session("one").prompt("first")
    clock.advance(hours=-1)
    here.session("one").prompt("second")
    here.exchange(), there.exchange()

    assert texts(there) == ["first", "second"]
