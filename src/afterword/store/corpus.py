"""One project's passages as arrays: all that ranking needs to know of them without reading their text.

A store keeps a corpus up to date, and supplies its postings, vectors and texts. Rows only ever grow.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.model.vectors import Floats, Mask, Rows, Vector

NEVER = float("inf")
PASSAGE = np.dtype(
    [
        ("number", "i8"),
        # The event or the version of a memory that it is part of.
        ("source", "i8"),
        # Passages that stand or fall together: those of a session's events, or of one memory.
        ("group", "i4"),
        # These three are codes: see `Corpus.code`.
        ("session", "i4"),
        ("type", "i4"),
        ("agent", "i4"),
        # A code for its owner and its agent role together.
        ("audience", "i4"),
        # A row of `Corpus.versions`; row 0 stands for every event.
        ("version", "i4"),
        # The passages before and after it in its group, or itself if there is none.
        ("before", "i4"),
        ("after", "i4"),
        ("length", "f4"),
        ("time", "f8"),
    ],
    align=True,
)
VERSION = np.dtype(
    [
        # When this was what the memory said.
        ("since", "f8"),
        ("until", "f8"),
        ("expires", "f8"),
        ("status", "i4"),
        ("importance", "f4"),
        ("confidence", "f4"),
        ("is_generated", "?"),
        # For a session page, the code of its session.
        ("page_of", "i4"),
    ],
    align=True,
)


class GrowingArray:
    """An array with room to spare at its end."""

    def __init__(self, dtype: Any, width: tuple[int, ...] = ()) -> None:
        self._all: NDArray[Any] = np.zeros((16, *width), dtype)
        self.rows = self._all[:0]

    def extend(self, rows: Any) -> None:
        used, needed = len(self.rows), len(self.rows) + len(rows)
        if needed > len(self._all):
            self._all = np.zeros((needed + needed // 4, *self._all.shape[1:]), self._all.dtype)
            self._all[:used] = self.rows
        self._all[used:needed] = rows
        self.rows = self._all[:needed]


class Passage(NamedTuple):
    item: Memory | Event
    text: str


class Corpus(Protocol):
    @property
    def passages(self) -> NDArray[np.void]: ...

    @property
    def versions(self) -> NDArray[np.void]: ...

    @property
    def group_lengths(self) -> Floats: ...

    @property
    def totals(self) -> tuple[int, int, float]:
        """The number of passages, the number of groups, and their length, without generated session pages."""

    def sees(self, rows: Rows) -> Mask:
        """Postings, totals and `nearest` leave out the others by themselves, so no score owes anything to them."""

    def code(self, label: str) -> int:
        """The number that stands for a session, type, agent or status; -1 if no passage has it."""

    def postings(self, term: str, limit: int) -> tuple[Rows, Floats] | None:
        """The rows that hold a term, and how often each does. None if it occurs more than `limit` times."""

    def nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows: ...

    def similarity(self, vector: Vector, rows: Rows) -> Floats:
        """Cosines; 0 for a row without a vector."""

    def read(self, rows: Sequence[int]) -> dict[int, Passage]:
        """A row that has been removed meanwhile is left out."""

    def rows_of_memory(self, memory: str) -> list[int]:
        """The first passage of each of its versions."""

    def rows_about_file(self, path: str) -> Mask: ...
