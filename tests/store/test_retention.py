"""Raw output leaves the index and all that is derived from it, whatever happens meanwhile."""

from datetime import timedelta

import pytest

from afterword.model.event import Kind, now
from afterword.model.memory import PERSON
from afterword.model.project import Merger

from tests.helpers.two_servers import event

pytestmark = pytest.mark.contract


class Killed(BaseException):
    pass


def after_the_erasing(inside, monkeypatch, work):
    """Has the work done before each of retention's transactions that follows the erasing of the last output."""
    pruning = inside.store._pruning

    def work_and_prune(*projects):
        if not any(each.text for each in inside.events("one") if each.kind is Kind.TOOL):
            work()
        return pruning(*projects)

    monkeypatch.setattr(inside.store, "_pruning", work_and_prune)


def logs_with_output(inside):
    """Whether the stored turn log has the output, and whether the one in memory has."""
    inside.consolidate()
    project = inside.store.project("shop").id
    in_memory = inside.services.turn_logs.of(inside.store.session(project, "one"))
    return b"test_quotes" in inside.store.turn_log(project, "one"), "test_quotes" in repr(in_memory)


def test_a_turn_log_in_memory_does_not_bring_the_output_back(inside, monkeypatch):
    inside.session("one").leave_a_task()
    assert logs_with_output(inside) == (True, True)
    after_the_erasing(inside, monkeypatch, inside.consolidate)

    assert inside.store.drop_output(now() + timedelta(seconds=1)) == 2

    assert logs_with_output(inside) == (False, False)


def test_a_run_that_was_cut_short_is_finished_by_the_next(inside, monkeypatch):
    def kill():
        raise Killed

    inside.session("one").leave_a_task()
    assert logs_with_output(inside) == (True, True)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        after_the_erasing(inside, patch, kill)
        inside.store.drop_output(now() + timedelta(seconds=1))

    assert inside.store.drop_output(now() + timedelta(seconds=1)) == 0

    assert logs_with_output(inside) == (False, False)


def test_a_merger_gives_no_output_more_time_and_none_less(inside, clock):
    shop, blog, site = (inside.remember("Sums.", project=name).project for name in ("shop", "blog", "site"))

    def call(id, project):
        inside.store.commit([event(id, project, session=id, kind=Kind.TOOL, command="make")], PERSON)

    def with_output_after_retention():
        inside.store.drop_output(now() - timedelta(days=90))
        return [id for id in ("old", "recent", "moved", "misdated") if inside.store.events_by_id(id)[0].text]

    call("old", blog)
    clock.advance(days=80)
    call("recent", shop)
    call("moved", blog)
    clock.advance(days=-1000)
    call("misdated", shop)
    clock.advance(days=1000)
    inside.store.reorganise(Merger(blog, site), PERSON)
    inside.store.reorganise(Merger(site, shop), PERSON)

    clock.advance(days=11)
    assert with_output_after_retention() == ["recent", "moved", "misdated"]
    clock.advance(days=80)
    assert (with_output_after_retention(), inside.store.verify().problems) == ([], [])
