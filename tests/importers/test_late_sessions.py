"""Sessions that are stored after later ones were learned from, as when an import is interrupted and repeated."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from afterword.model.event import now
from afterword.model.memory import PERSON, SERVER, Status

RULE = "From now on, always use tabs for indentation."


def days_ago(inside, days):
    return inside.session(f"day{days}", ago=timedelta(days=days))


@pytest.mark.contract
def test_a_rule_that_a_later_session_took_back_is_not_in_force(inside):
    days_ago(inside, 1).prompt("Forget the rule about tabs for indentation.")
    inside.consolidate()
    [page] = inside.learned("session")
    inside.store.commit([page.revised(text=f"{page.text}\n\n## Summary\nAn LLM wrote this.")], SERVER)

    days_ago(inside, 5).prompt(RULE)
    inside.consolidate()

    assert [each.status for each in inside.learned("preference")] == [Status.ARCHIVED]
    assert inside.fresh(page).text.endswith("An LLM wrote this.")
    assert not inside.store.unconsolidated()


def test_a_lesson_that_a_later_session_disproved_is_retired(inside):
    later = days_ago(inside, 1)
    later.prompt("Run the tests.")
    later.passes("pytest", "5 passed")
    inside.consolidate()

    earlier = days_ago(inside, 5)
    earlier.prompt("Run the tests.")
    earlier.fails("pytest", "ModuleNotFoundError: No module named 'shop'")
    earlier.passes("uv run pytest", "5 passed")
    inside.consolidate()

    assert [each.is_live(now()) for each in inside.learned("lesson")] == [False]


def test_a_restart_does_not_lose_what_is_to_be_learned_again(inside, monkeypatch):
    days_ago(inside, 1).prompt("Forget the rule about tabs for indentation.")
    inside.consolidate()
    days_ago(inside, 5).prompt(RULE)
    learn = inside.services.learner.from_session

    def end_at_the_later(session, analysis):
        if session.id == "day1":
            raise SystemExit
        learn(session, analysis)

    monkeypatch.setattr(inside.services.learner, "from_session", end_at_the_later)
    with pytest.raises(SystemExit):
        inside.consolidate()
    inside.reopen()
    inside.store.reindex()
    inside.consolidate()

    assert [each.status for each in inside.learned("preference")] == [Status.ARCHIVED]


def test_a_session_that_another_server_captured_is_left_to_that_one(inside):
    days_ago(inside, 5).prompt("Add a cart.")
    prompt = inside.events("day5")[-1]
    relayed = replace(prompt, id="1f" * 8, session="elsewhere", text=RULE, time=now(), fingerprint="", relayed=True)
    assert inside.store.commit([relayed], PERSON)

    inside.consolidate()

    assert not inside.learned("preference")


def test_the_profile_takes_in_the_sessions_that_it_lacked(inside):
    def work_on(path, *days):
        for day in days:
            session = days_ago(inside, day)
            session.prompt("Go on.")
            session.edit(path)
            session.passes("pytest", "5 passed")
        inside.consolidate()
        return inside.learned("architecture")[0].text

    assert "new.py" not in work_on("old.py", 9, 8)
    assert "new.py" in work_on("new.py", 5, 4)
