"""Durations, as people write them."""

import re

from afterword.model.errors import Invalid
from afterword.model.text import clip

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# Anything up to this, added to today, is still a date.
_LONGEST = 99_999 * _SECONDS["w"]


def seconds_in(duration: str) -> int:
    if match := re.fullmatch(r"([0-9]{1,9})([smhdw])", duration.strip().lower()):
        seconds = int(match[1]) * _SECONDS[match[2]]
        if seconds <= _LONGEST:
            return seconds
    raise Invalid(f"{clip(duration, 40)!r} is not a duration.", fix="Write it like 90m, 12h, 30d or 2w.")
