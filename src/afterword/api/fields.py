"""Fields that many requests have."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.project import MAX_NAME

TIME_FORMAT = "RFC 3339, like 2026-01-31T09:00:00Z."


def in_utc(time: datetime | None) -> datetime:
    if time is None:
        return now()
    if not 1970 <= time.year <= 9000:
        raise Invalid(f"{time.isoformat()} is out of range.", fix="Give a year from 1970 on.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


ProjectName = Annotated[str, Meta(max_length=MAX_NAME, description="A project's name or id.")]

MAX_QUERY = 10_000
QueryText = Annotated[str, Meta(max_length=MAX_QUERY, description=f"Plain words, at most {MAX_QUERY:,} characters.")]


class ContextText(Struct):
    context: str
    tokens: int
