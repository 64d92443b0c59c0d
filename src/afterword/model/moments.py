"""Parses a point in time as people write it: a day, a time, or a duration before now."""

import re
from datetime import datetime, timedelta

from afterword.model.durations import seconds_in
from afterword.model.errors import Invalid

# Python would also take a week for its Monday, and an offset after a day for a time.
_DAY = r"(?:\d{4}-\d\d-\d\d|\d{8})(?=[Tt ]|$)"
_STARTS_LIKE_A_DURATION = r"[\d.]+ ?[A-Za-z]"


def parse_moment(text: str, name: str, *, is_upper_bound: bool = False) -> datetime:
    """Return the time that the text stands for. `name` is what an error calls it.

    It is local time, unless it has an offset. A day as an upper bound means its end.
    """
    text = text.strip()
    problem = f"{name} {text!r} is not a date."
    fix = "Write it like 2026-01-31, 2026-01-31T09:00 or, for two weeks ago, 2w."
    try:
        if day := re.match(_DAY, text):
            means_end_of_day = day[0] == text and is_upper_bound
            return datetime.fromisoformat(f"{text}T23:59:59.999999" if means_end_of_day else text).astimezone()
        if re.match(_STARTS_LIKE_A_DURATION, text):
            return datetime.now().astimezone() - timedelta(seconds=seconds_in(text.removesuffix(" ago")))
    except (ValueError, OverflowError) as error:
        raise Invalid(problem, fix=fix) from error
    raise Invalid(problem, fix=fix)
