"""A clock that jumps while the server runs, and is then put right."""

import pytest

from afterword.model.errors import Taken
from afterword.operations import admin, board, leases
from afterword.upkeep.schedule import WAITING

from inside import section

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
    assert [job.outcome for job in inside.do(admin.status).jobs] == [WAITING, WAITING]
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
