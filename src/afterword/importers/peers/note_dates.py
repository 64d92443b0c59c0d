"""Reads when a note was written, and when it expires, from its front matter."""

from datetime import datetime
from typing import NamedTuple

from afterword.importers.documents import Document
from afterword.model.errors import Invalid
from afterword.model.front_matter_dates import parse_front_matter_date

# The first that a note has counts. They are those of Obsidian and its plugins, Dendron, Hugo and Jekyll.
_WRITTEN_KEYS = (
    *("generated.at", "updated", "updated at", "last updated", "date updated"),
    *("modified", "date modified", "modification date", "last modified", "last modified at", "lastmod"),
    *("date", "created", "created at", "date created", "creation date"),
)


class NoteDates(NamedTuple):
    """A note's dates, as far as it has them."""

    written: datetime | None
    expires: datetime | None
    # By key, as it was typed: why its value was not taken.
    unread: dict[str, str]


def note_dates(page: Document) -> NoteDates:
    """Return the note's dates. One without a zone is local, but for the page format's own keys, which are in UTC."""
    unread: dict[str, str] = {}

    def first_date(*names: str) -> datetime | None:
        found = []
        for key, value in page.entries(*names):
            try:
                moment = parse_front_matter_date(value, is_utc=key.lower().startswith(("generated", "stale")))
            except Invalid as error:
                unread[key] = str(error)
            else:
                if moment.year >= 1970:
                    found.append(moment)
                else:
                    unread[key] = f"{value!r} is before 1970."
        return next(iter(found), None)

    return NoteDates(first_date(*_WRITTEN_KEYS), first_date("stale_after"), unread)
