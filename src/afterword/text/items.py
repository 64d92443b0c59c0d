"""Markdown items under headings, each with the rank by which it gets its place in a brief."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    """An item's priority for a place in a brief. Lower comes first."""

    ESSENTIAL = 0
    IMPORTANT = 1
    USEFUL = 2
    BACKGROUND = 3


class Source(NamedTuple):
    """What an item shows, and why it was chosen. The fields are those of a `Part` in the record of what was told."""

    kind: str
    id: str
    why: str
    matched: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    project: str = ""


class Item(NamedTuple):
    """A piece of markdown under a heading, which is shown whole or not at all."""

    heading: str
    text: str
    rank: Rank
    # The memory that it shows, if the session is to remember having seen it.
    memory_id: str = ""
    # The event that it quotes, if it is not needed beside a fuller quotation of that.
    event_id: str = ""
    source: Source | None = None


def by_heading(items: Iterable[Item]) -> dict[str, list[Item]]:
    """Return the items under each heading, in the order in which the headings first come."""
    sections: dict[str, list[Item]] = {}
    for item in items:
        sections.setdefault(item.heading, []).append(item)
    return sections


def render(items: Iterable[Item], level: int) -> str:
    """Return the items as markdown, grouped under headings of the given level."""
    sections = {heading: [item.text for item in own] for heading, own in by_heading(items).items()}
    return "\n\n".join(
        "\n".join([f"{'#' * level} {heading}", *texts] if heading else texts) for heading, texts in sections.items()
    )
