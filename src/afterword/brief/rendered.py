"""Renders items as text for an agent, and cuts that text into the parts that the record of it keeps."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from afterword.model.memory import Memory
from afterword.model.telling import Part, PartKind, text_of
from afterword.text.fence import LINES_BEFORE_TEXT
from afterword.text.items import Item, Source, by_heading
from afterword.text.packing import pack

# A text, with what it shows. The fence and a heading show nothing.
Piece = tuple[str, Source | None]


class RenderedContext(NamedTuple):
    """Text for an agent, with the ids of what it shows."""

    parts: tuple[Part, ...] = ()
    # The entries for `Session.shown`.
    shown: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return text_of(self.parts)


def render_items(items: Sequence[Item], budget_bytes: int) -> RenderedContext:
    """Render the items that fit in the budget, inside the fence."""
    text, kept = pack(items, budget_bytes)
    shown = tuple(item.memory_id for item in kept if item.memory_id)
    return RenderedContext(cut_into_parts(text, list(_pieces(kept))), shown)


def notice(text: str, why: str, id: str = "") -> Part:
    """Return a text of Afterword's own as one part."""
    return Part(text, PartKind.NOTICE, id, why)


def memory_source(memory: Memory, why: str, matched: Sequence[str] = ()) -> Source:
    """Return the source of an item that shows a memory."""
    return Source(PartKind.MEMORY, memory.id, why, tuple(matched), project=memory.project)


def cut_into_parts(fenced_text: str, pieces: Sequence[Piece]) -> tuple[Part, ...]:
    """Cut a fenced text, whose lines are those of the pieces, into a part for each run of pieces with one source.

    It goes by the number of lines, since the fence may have altered some characters.
    """
    if not fenced_text:
        return ()
    sources: list[Source | None] = [None] * LINES_BEFORE_TEXT
    for text, source in pieces:
        sources += [source] * (text.count("\n") + 1)
    lines = iter(fenced_text.split("\n"))
    runs = groupby([*sources, None])
    return tuple(_part("\n".join(islice(lines, len(list(run)))), source) for source, run in runs)


def _pieces(items: Sequence[Item]) -> Iterator[Piece]:
    """Yield the texts that `render` joins with line breaks."""
    for position, (heading, own) in enumerate(by_heading(items).items()):
        # A handoff's headings may be the words of a person who edited its page.
        first = own[0].source
        heading_source = first if first and first.kind == PartKind.HANDOFF else None
        if position:
            yield "", heading_source
        if heading:
            yield heading, heading_source
        yield from ((item.text, item.source) for item in own)


def _part(text: str, source: Source | None) -> Part:
    if source is None:
        return Part(text)
    return Part(text, PartKind(source.kind), source.id, source.why, source.matched, source.sessions, source.project)
