"""A finding's id: that of the event which it is quoted from, a dot, and a short hash of the passage."""

import re

from afterword.text.strings import digest

_HASH_CHARS = 4
_WITH_HASH = re.compile(rf"(.+)\.([0-9a-f]{{0,{_HASH_CHARS}}})")


def finding_id(event: str, text: str) -> str:
    """Return the id of one passage of an event."""
    return f"{event}.{digest(text, length=_HASH_CHARS)}"


def split_finding_id(id: str) -> tuple[str, str]:
    """Return the event's id and the passage's hash, or the starts of them. Any other id has no hash."""
    parts = _WITH_HASH.fullmatch(id)
    return (parts[1], parts[2]) if parts else (id, "")
