"""Parses a date in a file's front matter: as people write it, as a link to a daily note, or as a number."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from afterword.model.errors import Invalid
from afterword.model.moments import parse_written_date

_LINK = re.compile(r"\[\[([^|#\]]+?)(?:\.md)?(?:[|#][^\]]*)?\]\]")
# The folders in `Daily/2023/2023-03-04`, but not the date in `Daily/2023/03/04`.
_FOLDERS = re.compile(r"^.*/(?=\d{4}|[^/]+\d{4}$)")
_ZONE = re.compile(r"(?i)(?::\d\d|[ap]m|\dT\d+)[\d.,]* ?(?:z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)$")
_MAX_CHARACTERS = 300


def parse_front_matter_date(text: str, *, is_utc: bool = False) -> datetime:
    """Return the time in UTC, or raise Invalid. One that names no zone is local, unless `is_utc`."""
    text = text.strip()[:_MAX_CHARACTERS]
    if link := _LINK.fullmatch(text):
        text = _FOLDERS.sub("", link[1])
    # Seconds or milliseconds since 1970, from 2001 on. Twelve or fourteen digits are a date and a time.
    if re.fullmatch(r"\d{10}(?:\.\d+)?|\d{13}", text):
        return datetime.fromtimestamp(int(text[:10]), UTC)
    if re.fullmatch(r"\d{12}|\d{14}", text):
        text = f"{text[:8]}T{text[8:]}"
    with suppress(ValueError, OverflowError):
        moment = parse_written_date(text)
        return moment.replace(tzinfo=UTC) if is_utc and not _ZONE.search(text) else moment.astimezone(UTC)
    raise Invalid(f"{text!r} is out of range.")
