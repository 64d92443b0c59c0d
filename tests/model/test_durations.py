"""Durations are read as they were meant, or refused, wherever one is taken."""

from datetime import datetime, timedelta

import pytest

from afterword.access.ops import users
from afterword.board.ops import leases
from afterword.cli.input import moment_argument
from afterword.main import main
from afterword.memories.ops import edit
from afterword.model.durations import seconds_in
from afterword.model.errors import Invalid
from afterword.model.event import now

from tests.helpers.machine import eventually


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("90s", timedelta(seconds=90)),
        ("90m", timedelta(minutes=90)),
        ("6 MIN", timedelta(minutes=6)),
        ("1h30m", timedelta(minutes=90)),
        ("1H30M", timedelta(minutes=90)),
        ("1.5h", timedelta(minutes=90)),
        ("2m 30s", timedelta(seconds=150)),
        (" 30D ", timedelta(days=30)),
        ("2\N{NO-BREAK SPACE}weeks", timedelta(days=14)),
        ("1 week and 2 days", timedelta(days=9)),
        ("6mo", timedelta(days=180)),
        ("1y", timedelta(days=365)),
        ("1 year, 6 months", timedelta(days=545)),
    ],
)
def test_everyday_forms(text, meant):
    assert seconds_in(text) == meant.total_seconds()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "minutes or months") for text in ("6M", "6 M", "1y6m", "2m3d")),
        *((text, "expired already") for text in ("0s", "0d", "0h0m", "0.4s")),
        *((text, "has no unit") for text in ("30", "0")),
        *((text, "largest first") for text in ("30min1h", "1d1d")),
        *((text, "not a duration") for text in ("", "-1d", "500ms", "1,5h", "1.000d", "1h30", "1e3s", "٣d", "5ſ")),
        ("999999999y", "longer than"),
    ],
)
def test_what_is_unclear_is_refused_with_the_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        seconds_in(text)


@pytest.mark.parametrize(("ttl", "cause"), [("6M", "minutes or months"), ("0s", "expired already")])
def test_a_refused_ttl_saves_nothing(inside, ttl, cause):
    memory = inside.remember("The freeze holds.", ttl="6mo")
    inside.do(users.add_user, name="bob")

    for attempt in (
        lambda: inside.remember("The thaw comes.", ttl=ttl),
        lambda: inside.do(edit.edit, id=memory.id, ttl=ttl),
        lambda: inside.do(users.add_user, name="ann", ttl=ttl),
        lambda: inside.do(users.add_token, user="bob", ttl=ttl),
    ):
        with pytest.raises(Invalid, match=cause):
            attempt()

    assert list(inside.store.memories(memory.project)) == [memory]
    assert (memory.expires - now()).days == 179


@pytest.mark.parametrize("seconds", ["6M", 0, 1.5, True])
def test_seconds_must_be_a_positive_whole_number(inside, seconds):
    with pytest.raises(Invalid, match="ttl_seconds"):
        inside.do(leases.take_lease, resource="a.py", ttl_seconds=seconds)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("lease take a.py --ttl 30", "has no unit"),
        ("signal Ready --ttl 1M", "minutes or months"),
        ("checkpoint add Soak --wait 1M", "minutes or months"),
        ("search freeze --since 6M", "minutes or months"),
        ("search freeze --until 2026-W05", "not a date"),
        ("search freeze --since 2026-01-31+02:00", "not a date"),
        ("audit --since 01/02/2026", "ambiguous"),
    ],
)
def test_commands_refuse_before_they_act(command, cause, capsys):
    assert main(command.split()) != 0
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("text", ["2w", "2 weeks ago", "14d"])
def test_a_duration_as_a_bound_counts_back_from_now(text):
    bound = datetime.fromisoformat(moment_argument(text, "since"))

    assert (now() - bound).days == 14


def test_editing_a_memory_that_has_expired_says_so(machine):
    id = machine.json("remember", "The freeze holds.", "--ttl", "1s")["id"]
    eventually(lambda: not machine.found("freeze"))

    assert "It has expired" in machine.run("edit", id, "--importance", "0.9").stdout
