"""The timeline's dates."""

from datetime import datetime, timedelta

import pytest

from afterword.model.errors import Invalid
from afterword.sessions.ops.timeline import timeline


@pytest.mark.contract
def test_dates_choose_sessions_and_events_before_the_limit_applies(inside):
    for session, days in [("resumed", 30), ("old", 20), ("middle", 10), ("resumed", 2), ("new", 0)]:
        inside.session(session, ago=timedelta(days=days)).prompt(f"Mend the feed of {days} days ago")

    def sessions(**dates):
        return [line.session.id for line in inside.do(timeline, **dates).sessions]

    day = f"{(datetime.now() - timedelta(days=10)):%Y-%m-%d}"
    assert sessions(since="1w") == ["new", "resumed"]
    assert sessions(since="25d", until="5d") == ["middle", "old"]
    assert sessions(since="25d", until="15d", limit=1) == ["old"]
    assert sessions(until="25d") == ["resumed"]
    assert sessions(since=day, until=day) == ["middle"]
    [event] = inside.do(timeline, session="resumed", until="1w").events
    assert event.text == "Mend the feed of 30 days ago"
    assert inside.do(timeline, around=event.id, until="1w").events == [event]


@pytest.mark.parametrize(
    ("dates", "problem"), [({"until": "soon"}, "until 'soon' is not a date"), ({"since": "1d", "until": "2d"}, "later")]
)
def test_impossible_dates_are_refused(inside, dates, problem):
    with pytest.raises(Invalid, match=problem):
        inside.do(timeline, **dates)
