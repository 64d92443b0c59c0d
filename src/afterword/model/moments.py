"""Parses a point in time as people write it: a date, a time, a named day or period, or a duration before now."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from afterword.model.durations import seconds_in
from afterword.model.errors import Invalid
from afterword.model.periods import named_period
from afterword.text.strings import clip

_MAX_CHARACTERS = 100
# Python would also take a week for its Monday, and an offset after a day for a time.
_ISO_DAY = r"(?:\d{4}-\d\d-\d\d|\d{8})(?=[Tt ]|$)"
_TIME_OF_DAY = re.compile(
    r"(?:,? at |,? |(?<=\d)t)(?P<hour>\d\d?)(?=:| ?[ap]m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_PLAIN_FORMATS = ("%Y %m %d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%Y %B %d", "%Y %b %d")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_STARTS_LIKE_A_DURATION = r"[\d.]+ ?[a-z]"
_EXAMPLES = "Write it like 2026-01-31, 2026-01-31T09:00, yesterday or, for two weeks ago, 2w."


def parse_moment(text: str, name: str, *, is_upper_bound: bool = False) -> datetime:
    """Return the time that the text stands for. `name` is what an error calls it.

    It is local time, unless it has an offset. A day or a longer period as an upper bound means its end.
    """
    text = " ".join(text.split())
    try:
        found = _written_date(text, is_upper_bound) or _relative_to_now(text, is_upper_bound)
    except (ValueError, OverflowError):
        found = None
    if found is None:
        raise Invalid(f"{name} {clip(text, _MAX_CHARACTERS)!r} is not a date.", fix=_EXAMPLES)
    return found


def parse_written_date(text: str) -> datetime:
    """Return a date that has its year, and perhaps a time. Raises Invalid if it is none, or is ambiguous."""
    text = " ".join(text.split())
    with suppress(ValueError, OverflowError):
        if found := _written_date(text, is_upper_bound=False):
            return found
    raise Invalid(f"{clip(text, _MAX_CHARACTERS)!r} is not a date.", fix="Write it like 2026-01-31.")


def _written_date(text: str, is_upper_bound: bool) -> datetime | None:
    """Return the time that a full date stands for, or None if the text is not one."""
    if len(text) > _MAX_CHARACTERS:
        return None
    if (iso := re.match(_ISO_DAY, text)) and iso[0] != text:
        with suppress(ValueError):
            return datetime.fromisoformat(text).astimezone()
    rest, clock = _split_off_time(text.lower())
    day = _calendar_day(rest)
    return _combine(day, clock, is_upper_bound) if day else None


def _split_off_time(text: str) -> tuple[str, time | None]:
    """Return the text without the time of day at its end, and that time."""
    match = _TIME_OF_DAY.search(text)
    if match is None:
        return text, None
    hour = int(match["hour"])
    if match["half"]:
        hour = datetime.strptime(f"{hour} {match['half']}", "%I %p").hour
    offset = match["offset"] or ("Z" if match["zone"] else "")
    clock = time.fromisoformat(f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{offset}")
    return text[: match.start()], clock


def _calendar_day(text: str) -> date | None:
    """Return the day that the text names with its year, or None. Raises Invalid if it could be two days."""
    if re.fullmatch(r"\d{8}", text):
        return date.fromisoformat(text)
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|(?<=sep)t\b", "", re.sub(_WEEKDAY, "", text))
    fields = " ".join(re.split(r"[-/., 年月日]+", words)).strip()
    # With dots, the day comes first everywhere.
    formats = (*_PLAIN_FORMATS, _DAY_FIRST) if "." in text else (*_PLAIN_FORMATS, _DAY_FIRST, _MONTH_FIRST)
    days = set()
    for each in formats:
        with suppress(ValueError):
            days.add(datetime.strptime(fields, each).date())
    if len(days) > 1:
        first, second = sorted(days)
        raise Invalid(f"{text!r} is ambiguous: the day or the month may come first.", fix=f"Write {first} or {second}.")
    return days.pop() if days else None


def _relative_to_now(text: str, is_upper_bound: bool) -> datetime | None:
    """Return the time that a duration, a named day or a period stands for, or None if the text is none of these."""
    present = datetime.now().astimezone()
    if text.lower() == "now":
        return present
    if len(text) > _MAX_CHARACTERS:
        return None
    # A duration keeps its letter case: 6M may be months.
    duration = re.sub(r"(?i)^(?:an?|one) ", "1 ", re.sub(r"(?i)^-| ago$", "", text))
    rest, clock = _split_off_time(f" {text.lower()}")
    days = _named_days(rest.strip() or ("today" if clock else ""), present.date())
    is_duration = re.match(_STARTS_LIKE_A_DURATION, duration.lower())
    if is_duration and (days is None or duration != text):
        return present - timedelta(seconds=seconds_in(duration))
    return _combine(days[1] if is_upper_bound else days[0], clock, is_upper_bound) if days else None


def _named_days(text: str, today: date) -> tuple[date, date] | None:
    """Return the first and last day of a period such as yesterday, last week, March or 2026-03."""
    if numbers := re.fullmatch(r"(\d{4})[-/](\d\d?)", text):
        year, month = map(int, numbers.groups())
        return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])
    # Within a query, a bare month, year or weekday needs the word before it.
    for phrase in (text, f"in {text}", f"on {text}"):
        if (period := named_period(phrase, today)) and period.phrase == phrase:
            return period.first, period.last
    return None


def _combine(day: date, clock: time | None, is_upper_bound: bool) -> datetime:
    if clock is None:
        clock = time.max if is_upper_bound else time.min
    return datetime.combine(day, clock).astimezone()
