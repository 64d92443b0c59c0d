"""Finds the period of time that a query names, in English."""

import calendar
import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from afterword.model import durations
from afterword.model.errors import Invalid
from afterword.text.lazy_regex import lazy_regex

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = {
    **{word: n for n, word in enumerate("one two three four five six seven eight nine ten eleven twelve".split(), 1)},  # noqa: SIM905
    "a": 1,
    "an": 1,
    "a couple of": 2,
    "a couple": 2,
    "couple of": 2,
    "a few": 3,
    "few": 3,
    "several": 4,
}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNT_WORD = "|".join(sorted(_COUNTS, key=len, reverse=True))
_COUNT = rf"(?P<count>\d{{1,3}}|{_COUNT_WORD})"
# What follows one of these is only the end of a number, as in "1,000", "1/2", "twenty-two" or "half a".
_NOT_MID_NUMBER = "".join(
    f"(?<!{before})" for before in (r"\d[.,/]", r"\W\.", "(?:en|ir|or|if|ix|gh|ne)ty[ -]", "half ", "of (?=an? )")
)
_UNIT = r"(?P<unit>day|week|month|year)"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? ?(?P<year>(?:19|20)\d\d))"

# The named groups of a match.
Fields = dict[str, str]


class Period(NamedTuple):
    """A range of days, and the phrase that named it."""

    first: date
    last: date
    # How many days outside it still count for much. People are vague, and mention things some days later.
    slack: float
    phrase: str = ""


def named_period(query: str, today: date) -> Period | None:
    """Return the period that a query names, such as "last week" or "in May", or None."""
    text = query.lower()
    for pattern, parse in _FORMS:
        if match := pattern.search(text):
            try:
                return parse(match.groupdict(), today)._replace(phrase=match[0])
            except (ValueError, OverflowError, Invalid):
                continue
    return None


def _calendar_date(fields: Fields, today: date) -> Period:
    """Return the named day or month. Without a year, it is the latest one that has begun."""
    named = fields["month"]
    month = int(named) if named.isdigit() else [name[:3] for name in _MONTHS].index(named[:3]) + 1
    day = int(fields.get("day") or 0)
    latest_year = today.year - 1 if (month, day) > (today.month, today.day) else today.year
    year = int(fields.get("year") or latest_year)
    if day:
        return Period(date(year, month, day), date(year, month, day), 4)
    return Period(date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1]), 5)


def _whole_year(fields: Fields, today: date) -> Period:
    return Period(date(int(fields["year"]), 1, 1), date(int(fields["year"]), 12, 31), 15)


def _units_ago(fields: Fields, today: date) -> Period:
    return _duration_ago({"duration": f"{_count(fields)} {fields['unit']}"}, today)


def _duration_ago(fields: Fields, today: date) -> Period:
    # The query is in lower case by now, so `6m` may have been `6M`.
    parts = durations.parts_of(fields["duration"].upper())
    day = today - timedelta(round(sum(count * unit for count, unit in parts) / durations.DAY))
    precision = parts[-1][1] // durations.DAY
    return Period(day - timedelta(precision // 4), day + timedelta(precision // 4), max(1, precision / 3.5))


def _recent_period(fields: Fields, today: date) -> Period:
    """Return the period for a phrase like "last week".

    That may be the calendar's, or the past seven days. This covers both.
    """
    unit = fields["unit"]
    days_elapsed = {"day": 0, "week": today.weekday(), "month": today.day - 1, "year": today.timetuple().tm_yday - 1}[
        unit
    ]
    slack = max(1, _DAYS_IN[unit] / 5)
    if fields["which"] == "this":
        return Period(today - timedelta(days_elapsed), today, slack)
    if fields["which"] == "last" and not fields["count"]:
        return Period(today - timedelta(days_elapsed + _DAYS_IN[unit]), today - timedelta(days_elapsed + 1), slack)
    return Period(today - timedelta(_count(fields) * _DAYS_IN[unit]), today, slack)


def _weekday(fields: Fields, today: date) -> Period:
    """Return the last such weekday, or weekend, before today."""
    is_weekend = fields["weekday"] == "weekend"
    weekday = 6 if is_weekend else _WEEKDAYS.index(fields["weekday"])
    day = today - timedelta((today.weekday() - weekday) % 7 or 7)
    first = day - timedelta(1) if is_weekend else day
    return Period(first, day, 1)


def _today_or_just_before(fields: Fields, today: date) -> Period:
    day = today - timedelta({"day before yesterday": 2, "yesterday": 1, "last night": 1}.get(fields["word"], 0))
    return Period(day, day, 0.7)


def _count(fields: Fields) -> int:
    count = fields.get("count") or "1"
    return int(count) if count.isdigit() else _COUNTS[count]


_FORMS: list[tuple[re.Pattern[str], Callable[[Fields, date], Period]]] = [
    (lazy_regex(rf"\b{pattern}\b"), parse)
    for pattern, parse in (
        (r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)-(?P<day>\d\d)(?:t[\d:.]+z?)?", _calendar_date),
        (rf"on {_DAY} (?:of )?{_MONTH}{_YEAR}?", _calendar_date),
        (rf"{_DAY} (?:of )?(?!may [a-z]){_MONTH}{_YEAR}?", _calendar_date),
        (rf"{_MONTH} {_DAY}(?! \d\d:){_YEAR}?", _calendar_date),
        (rf"{_MONTH}{_YEAR}", _calendar_date),
        # Alone, "may" and "march" are more often verbs.
        (rf"(?:in|of|during|from|last|this|early|late|mid)[ -]{_MONTH}", _calendar_date),
        (rf"{_NOT_MID_NUMBER}(?P<duration>{durations.PATTERN}) (?:ago|back)", _duration_ago),
        (rf"{_NOT_MID_NUMBER}(?P<count>{_COUNT_WORD}) {_UNIT}s? (?:ago|back)", _units_ago),
        (rf"(?:last|on|past) (?P<weekday>weekend|{'|'.join(_WEEKDAYS)})", _weekday),
        (rf"(?P<which>last|past|this) (?:{_COUNT} )?{_UNIT}s?\b(?! of\b)", _recent_period),
        (r"(?:in|during) (?P<year>(?:19|20)\d\d)", _whole_year),
        (r"(?P<word>day before yesterday|yesterday|last night|today|this morning)", _today_or_just_before),
    )
]
