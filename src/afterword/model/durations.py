"""Parses durations as people write them: 90m, 1h30m, 2 weeks, 6mo."""

import itertools
import re
from datetime import datetime, timedelta

from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.text.lazy_regex import lazy_regex
from afterword.text.strings import clip

MINUTE, HOUR, DAY = 60, 3600, 86400
WEEK, MONTH, YEAR = 7 * DAY, 30 * DAY, 365 * DAY
_SPELLINGS = {
    1: "s sec secs second seconds",
    MINUTE: "m min mins minute minutes",
    HOUR: "h hr hrs hour hours",
    DAY: "d day days",
    WEEK: "w wk wks week weeks",
    MONTH: "mo mos month months",
    YEAR: "y yr yrs year years",
}
_UNITS = {name: seconds for seconds, names in _SPELLINGS.items() for name in names.split()}
# Anything up to this, added to today, is still a date.
_MAX_SECONDS = 99_999 * WEEK
# With three decimals, the point might be a thousands separator.
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,2})?"
_UNIT = rf"(?:{'|'.join(_UNITS)})(?![a-z])"
_PART = lazy_regex(rf"({_NUMBER}) ?({_UNIT})", re.IGNORECASE | re.ASCII)
# For finding a duration in a longer text, in lower case.
PATTERN = rf"{_NUMBER} ?{_UNIT}(?:,? ?(?:and )?{_NUMBER} ?{_UNIT}){{0,6}}"
_DURATION = lazy_regex(PATTERN, re.IGNORECASE | re.ASCII)
_EXAMPLES = "Write it like 90m, 1h30m, 30d, 2w, 6mo or 1y."


def seconds_in(duration: str) -> int:
    """Return the seconds in a duration. Raises Invalid if it is ambiguous, or not at least a second long."""
    seconds = int(sum(count * unit for count, unit in parts_of(duration)))
    if seconds < 1:
        raise Invalid(f"{_quoted(duration)} is under a second, so it would have expired already.", fix=_EXAMPLES)
    if seconds > _MAX_SECONDS:
        raise Invalid(f"{_quoted(duration)} is longer than {_MAX_SECONDS // YEAR:,} years.", fix=_EXAMPLES)
    return seconds


def parts_of(duration: str) -> list[tuple[float, int]]:
    """Return each count with the seconds in its unit, the largest unit first."""
    text = " ".join(duration.split())
    if re.fullmatch(_NUMBER, text):
        raise Invalid(f"{_quoted(duration)} has no unit.", fix=_EXAMPLES)
    if not _DURATION.fullmatch(text):
        raise Invalid(f"{_quoted(duration)} is not a duration.", fix=_EXAMPLES)
    written = _PART.findall(text)
    parts = [(float(count), _UNITS[unit.lower()]) for count, unit in written]
    units = [unit for _, unit in parts]
    for count, unit in written:
        if unit in ("m", "M") and HOUR not in units and (unit == "M" or max(units) > MINUTE):
            raise Invalid(
                f"{_quoted(duration)} is ambiguous: {count}{unit} may be minutes or months.",
                fix=f"Write {count}min or {count}mo.",
            )
    if any(earlier <= later for earlier, later in itertools.pairwise(units)):
        raise Invalid(f"{_quoted(duration)} must have each unit once, the largest first.", fix=_EXAMPLES)
    return parts


def _quoted(duration: str) -> str:
    return repr(clip(duration, 40))


def expiry(ttl: str | None) -> datetime | None:
    """Return the time at which a duration from now ends, or None without one."""
    return None if ttl is None else now() + timedelta(seconds=seconds_in(ttl))
