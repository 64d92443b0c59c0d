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
        # Passages that are ranked together: those of a session's events, or of one memory.
        ("group", "i4"),
        # A row of `Corpus.turns`: a prompt and all up to the next. A memory is a turn by itself.
        ("turn", "i4"),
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
# A turn's passages lie between the rows `first` and `last`, among those of other turns. Its length is in terms.
TURN = np.dtype([("first", "i4"), ("last", "i4"), ("length", "f4")], align=True)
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
    """A numpy array that can be appended to. `rows` is the part in use."""

    def __init__(self, dtype: Any, width: tuple[int, ...] = ()) -> None:
        self._buffer: NDArray[Any] = np.zeros((16, *width), dtype)
        self.rows = self._buffer[:0]

    @property
    def row_bytes(self) -> int:
        return int(self._buffer[:1].nbytes)

    def use_buffer(self, buffer: Any, offset: int, rows: int, capacity: int) -> None:
        """Take the rows, and room for more, from a buffer without copying them. Raise ValueError if it is too short."""
        data = np.frombuffer(buffer, np.uint8, capacity * self.row_bytes, offset)
        self._buffer = data.view(self._buffer.dtype).reshape(capacity, *self._buffer.shape[1:])
        self.rows = self._buffer[:rows]

    def extend(self, rows: Any) -> None:
        used, needed = len(self.rows), len(self.rows) + len(rows)
        if needed > len(self._buffer):
            self._buffer = np.zeros((needed + needed // 4, *self._buffer.shape[1:]), self._buffer.dtype)
            self._buffer[:used] = self.rows
        self._buffer[used:needed] = rows
        self.rows = self._buffer[:needed]


class Passage(NamedTuple):
    """A piece of searchable text, and the memory or event that it is from."""

    item: Memory | Event
    text: str


class Corpus(Protocol):
    """One project's passages, as one user may search them. A row is an index into `passages`."""

    @property
    def passages(self) -> NDArray[np.void]:
        """One `PASSAGE` for each row."""

    @property
    def versions(self) -> NDArray[np.void]:
        """One `VERSION` for each version of a memory."""

    @property
    def turns(self) -> NDArray[np.void]:
        """One `TURN` for each turn."""

    @property
    def turn_count(self) -> int:
        """The number of turns, without generated session pages."""

    @property
    def group_lengths(self) -> Floats:
        """Each group's length in terms."""

    @property
    def totals(self) -> tuple[int, int, float]:
        """The number of passages, the number of groups, and their length, without generated session pages."""

    def is_outdated(self) -> bool:
        """Return whether the index has been rebuilt, so that what was just read may lack passages."""

    def sees(self, rows: Rows) -> Mask:
        """Return which of the rows the user may see.

        Postings, totals and `nearest` leave out the others by themselves, so no score depends on them.
        """

    def code(self, label: str) -> int:
        """Return the number that stands for a session, type, agent or status; -1 if no passage has it."""

    def postings(self, term: str, limit: int) -> tuple[Rows, Floats] | None:
        """Return the rows that hold a term, and how often each does; None if it occurs more than `limit` times."""

    def nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows:
        """Return up to `count` rows whose vectors are nearest, from `among` if that is given."""

    def similarity(self, vector: Vector, rows: Rows) -> Floats:
        """Return each row's cosine with the vector; 0 for a row without one."""

    def read(self, rows: Sequence[int]) -> dict[int, Passage]:
        """Return the passages by row, leaving out any that has been removed meanwhile."""

    def rows_of_memory(self, memory: str) -> list[int]:
        """Return the row of the first passage of each of a memory's versions."""

    def rows_about_file(self, path: str) -> Mask:
        """Return a mask of the passages whose event touched the path, or whose event or memory names it."""


def rows_of_turn(corpus: Corpus, turn: int) -> Rows:
    """Return the rows of a turn's passages."""
    first, last, _ = corpus.turns[turn].tolist()
    rows: Rows = first + np.flatnonzero(corpus.passages["turn"][first : last + 1] == turn)
    return rows
