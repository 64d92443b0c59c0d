"""Fields and replies that the operations of several features share."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.project import MAX_NAME

MAX_QUERY = 10_000
TIME_FORMAT = "RFC 3339, like 2026-01-31T09:00:00Z."
ProjectName = Annotated[str, Meta(max_length=MAX_NAME, description="A project's name or id.")]
QueryText = Annotated[str, Meta(max_length=MAX_QUERY, description=f"Plain words, at most {MAX_QUERY:,} characters.")]


class ContextText(Struct):
    context: str
    tokens: int


def in_utc(time: datetime | None) -> datetime:
    """Return a request's time in UTC, or the present if it has none. One without a zone is taken to be in UTC."""
    if time is None:
        return now()
    if not 1970 <= time.year <= 9000:
        raise Invalid(f"{time.isoformat()} is out of range.", fix="Give a year from 1970 on.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
