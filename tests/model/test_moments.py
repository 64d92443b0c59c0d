"""Dates and times as people type them."""

from datetime import UTC, date, datetime, time, timedelta

import pytest

from afterword.model.errors import Invalid
from afterword.model.moments import parse_moment, parse_written_date


@pytest.mark.parametrize(
    "text",
    [
        *("2023-03-04", "20230304", "2023/03/04", "2023-3-4", "2023.3.4", "2023年3月4日", "04.03.2023", "4. 3. 2023"),
        *("March 4, 2023", "MAR 4 2023", "4 Mar 2023", "4th of March 2023", "Saturday, March 4th, 2023", "04-Mar-2023"),
    ],
)
def test_a_day_starts_at_midnight_and_as_an_upper_bound_ends_before_the_next(text):
    assert parse_written_date(text) == parse_moment(text, "since") == datetime(2023, 3, 4).astimezone()
    assert parse_moment(text, "until", is_upper_bound=True) == datetime.combine(date(2023, 3, 4), time.max).astimezone()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2023-03-04T15:30", datetime(2023, 3, 4, 15, 30)),
        ("2023/3/4 15:30:09", datetime(2023, 3, 4, 15, 30, 9)),
        ("2023-03-04 3:30 PM", datetime(2023, 3, 4, 15, 30)),
        ("March 4, 2023 at 12am", datetime(2023, 3, 4)),
        ("Saturday, March 4th 2023, 3:30:09 pm", datetime(2023, 3, 4, 15, 30, 9)),
        ("Sat, 04 Mar 2023 15:30:00 GMT", datetime(2023, 3, 4, 15, 30, tzinfo=UTC)),
        ("2023-03-04 15:30:00 +0200", datetime(2023, 3, 4, 13, 30, tzinfo=UTC)),
        ("13/03/2023", datetime(2023, 3, 13)),
        ("3/13/2023", datetime(2023, 3, 13)),
        ("Sept. 4, 2023", datetime(2023, 9, 4)),
    ],
)
def test_a_written_time_is_read_exactly(text, meant):
    assert parse_written_date(text) == meant.astimezone()


@pytest.mark.parametrize(
    ("text", "days_ago"), [("today", 0), ("Yesterday", 1), ("yesterday 00:00", 1), ("day before yesterday", 2)]
)
def test_a_named_day_starts_at_its_midnight(text, days_ago):
    assert parse_moment(text, "since") == datetime.combine(date.today() - timedelta(days_ago), time.min).astimezone()


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2024-02", date(2024, 2, 1), date(2024, 2, 29)),
        ("Feb 2024", date(2024, 2, 1), date(2024, 2, 29)),
        ("2024", date(2024, 1, 1), date(2024, 12, 31)),
    ],
)
def test_a_period_is_bounded_by_its_first_and_last_day(text, first, last):
    assert parse_moment(text, "since").date() == first
    assert parse_moment(text, "until", is_upper_bound=True).date() == last


def test_days_without_a_year_are_the_latest_ones():
    assert parse_moment("Monday", "since").weekday() == parse_moment("last week", "since").weekday() == 0
    for text in ("4 March", "March 4", "4th of March"):
        moment = parse_moment(text, "since")
        assert (moment.month, moment.day) == (3, 4) and 0 <= (date.today() - moment.date()).days <= 366


@pytest.mark.parametrize("text", ["7d", "-7d", "7 days", "1 week ago", "a week ago", "1W"])
def test_a_duration_counts_back_from_now(text):
    assert round((datetime.now(UTC) - parse_moment(text, "since")) / timedelta(hours=1)) == 7 * 24


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024", "ambiguous"),
        ("6M", "ambiguous"),
        *((text, "is not a date") for text in ("", "soon", "7", "2023-02-30", "2023-03-04 25:00", "1/2/24", "9" * 500)),
        ("2023-03-04 15:30 CET", "is not a date"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(text, cause):
    with pytest.raises(Invalid, match=cause):
        parse_moment(text, "since")
