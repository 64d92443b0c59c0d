"""Picks the paragraphs of a turn that answer a query. They are quoted as they were written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from afterword.model.passages import spans
from afterword.store.corpus import Passage
from afterword.text import prose
from afterword.text.terms import index_terms

_MAX_PARAGRAPH_CHARS = 400
# A shorter paragraph is shown only if it holds most of the query.
_MIN_PARAGRAPH_BYTES, _MOST_OF_THE_QUERY = 40, 0.75
_BLOCK = re.compile(r"\S.*(?:\n[ \t]*\S.*)*")
_GAP = "\n…\n"


class Paragraph(NamedTuple):
    """A stretch of a passage's text, with its terms and how well it answers."""

    passage: Passage
    # Its passage's place in the turn, and its own in that passage's text.
    place: int
    start: int
    stop: int
    # The bytes that it adds to an excerpt.
    size: int
    terms: frozenset[str]
    coverage: float
    score: float

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.stop]

    @property
    def says_something(self) -> bool:
        """Whether it is more than a word of assent, or a note of what the agent is about to do."""
        if self.coverage > _MOST_OF_THE_QUERY:
            return not prose.is_filler(self.text)
        return len(prose.without_narration(self.text).encode()) >= _MIN_PARAGRAPH_BYTES


def paragraphs(passages: Sequence[tuple[Passage, float]], term_shares: Mapping[str, float]) -> list[Paragraph]:
    """Return the passages' paragraphs, the best first.

    `passages` are in the order of time, each with its score. `term_shares` gives each query term's share of the query.
    """
    found = []
    for place, (passage, score) in enumerate(passages):
        for start, stop in _paragraph_spans(passage.text):
            text = passage.text[start:stop]
            size, terms = len((text + _GAP).encode()), frozenset(index_terms(text))
            coverage = sum(term_shares[term] for term in terms & term_shares.keys())
            found.append(Paragraph(passage, place, start, stop, size, terms, coverage, score + coverage))
    return sorted(found, key=lambda each: -each.score)


def join(chosen: Sequence[Paragraph]) -> str:
    """Return the paragraphs in the order in which they were written, with an ellipsis between separate ones."""
    pieces: list[str] = []
    last = None
    for each in sorted(chosen, key=lambda each: (each.place, each.start)):
        if last:
            between = each.passage.text[last.stop : each.start]
            pieces.append(between if last.place == each.place and not between.strip() else _GAP)
        pieces.append(each.text)
        last = each
    return "".join(pieces)


def repeats(terms: frozenset[str], other: frozenset[str]) -> bool:
    """Return whether a text has next to no term that another lacks."""
    return len(terms & other) >= 0.8 * len(terms)


def _paragraph_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each paragraph. A heading or a lead-in stays with what follows it."""
    start = None
    for block in _BLOCK.finditer(text):
        start = block.start() if start is None else start
        leads_in = block[0].endswith((":", "：", ":**")) or (block[0].startswith("#") and "\n" not in block[0])
        if block.end() == len(text) or not leads_in:
            for first, last in spans(text[start : block.end()], _MAX_PARAGRAPH_CHARS):
                yield start + first, start + first + len(text[start + first : start + last].rstrip())
            start = None
