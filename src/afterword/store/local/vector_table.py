"""A project's vectors in memory, a byte a dimension, and the search for the nearest."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from afterword.model.vectors import Floats, Mask, Rows
from afterword.store.corpus import GrowingArray

# Up to this many are all compared exactly. Of more, the signs of the dimensions pick this many first.
EXACT_LIMIT = 1000
_CHUNK_ROWS = 8192


class _Saved(Struct, frozen=True):
    """A table's fields besides its arrays."""

    space: str
    loaded: dict[int, int]
    centre: list[float]
    centred_on: int


class VectorTable:
    """The vectors of one project and space, by their rows in the corpus."""

    def __init__(self, space: str, width: int) -> None:
        self.space = space
        # By tier, the passage number up to which vectors have been loaded.
        self.loaded: Counter[int] = Counter()
        self._values = GrowingArray(np.int8, (width,))
        self._scales = GrowingArray(np.float32)
        self._rows = GrowingArray(np.intp)
        # For each passage, its place here plus one.
        self._places = GrowingArray(np.int32)
        self._signs = [GrowingArray(np.uint64) for _ in range(-(-width // 64))]
        self._centre = np.zeros(width, np.float32)
        self._centred_on = 0

    @classmethod
    def restored(cls, data: bytes) -> "VectorTable":
        """Return the table that `save` described. Its `arrays` are yet to be filled."""
        saved = msgspec.msgpack.decode(data, type=_Saved)
        table = cls(saved.space, len(saved.centre))
        table.loaded.update(saved.loaded)
        table._centre, table._centred_on = np.array(saved.centre, np.float32), saved.centred_on
        return table

    def save(self) -> bytes:
        """Return all that `arrays` do not hold, after working out the signs, which a search would otherwise do."""
        if self.size > EXACT_LIMIT:
            self._update_signs()
        return msgspec.msgpack.encode(_Saved(self.space, dict(self.loaded), self._centre.tolist(), self._centred_on))

    def arrays(self) -> dict[str, GrowingArray]:
        signs = {f"signs {number}": column for number, column in enumerate(self._signs)}
        return {"values": self._values, "scales": self._scales, "rows": self._rows, "places": self._places, **signs}

    @property
    def size(self) -> int:
        return len(self._rows.rows)

    def add(self, rows: Rows, vectors: list[bytes]) -> None:
        if not vectors:
            return
        values = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
        self._places.extend(np.zeros(max(0, rows.max() + 1 - len(self._places.rows))))
        self._places.rows[rows] = len(self._rows.rows) + 1 + np.arange(len(rows))
        self._values.extend(values)
        self._scales.extend(1 / np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.int32)))
        self._rows.extend(rows)

    def similarity(self, query: Floats, rows: Rows) -> Floats:
        """Return each row's cosine with the query; 0 for a row without a vector."""
        cosines = np.zeros(len(rows), np.float32)
        places = np.zeros(len(rows), np.intp)
        is_in_range = rows < len(self._places.rows)
        places[is_in_range] = self._places.rows[rows[is_in_range]]
        cosines[places > 0] = self._cosines(query, places[places > 0] - 1)
        return cosines

    def nearest(self, query: Floats, count: int, among: Mask | None) -> Rows:
        """Return up to `count` rows, the nearest first, from `among` if that is given."""
        rows = self._rows.rows
        places = np.arange(len(rows)) if among is None else np.flatnonzero(among[rows])
        if len(places) > (wanted := max(EXACT_LIMIT, count)):
            distances = self._distances(query) if among is None else self._distances(query)[places]
            # Distances are small whole numbers, so counting them finds the cut faster than sorting would.
            cut = np.searchsorted(np.bincount(distances).cumsum(), wanted)
            places = places[distances <= cut][-4 * wanted :]
        best = np.argsort(-self._cosines(query, places), kind="stable")[:count]
        found: Rows = rows[places[best]]
        return found

    def _cosines(self, query: Floats, places: Rows) -> Floats:
        cosines: Floats = self._values.rows[places].astype(np.float32) @ query * self._scales.rows[places]
        return cosines

    def _distances(self, query: Floats) -> NDArray[np.uint16]:
        """Return the Hamming distance between the signs of the query and those of each vector."""
        self._update_signs()
        distances = np.zeros(self.size, np.uint16)
        for column, word in zip(self._signs, self._sign_bits(query[None])[0], strict=True):
            distances += np.bitwise_count(column.rows ^ word)
        return distances

    def _update_signs(self) -> None:
        """Work out the signs of the new vectors, or of all if the table has doubled."""
        size = self.size
        if size >= 2 * self._centred_on:
            # Sentence vectors share a direction. Only signs relative to it tell them apart.
            sample = slice(None, None, max(1, size // _CHUNK_ROWS))
            self._centre = (self._values.rows[sample] * self._scales.rows[sample, None]).mean(axis=0)
            self._signs = [GrowingArray(np.uint64) for _ in self._signs]
            self._centred_on = size
        for start in range(len(self._signs[0].rows), size, _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            packed = self._sign_bits(self._values.rows[part] * self._scales.rows[part, None])
            for column, words in zip(self._signs, packed.T, strict=True):
                column.extend(words)

    def _sign_bits(self, vectors: Floats) -> NDArray[Any]:
        """Return the signs of the vectors' dimensions, relative to the centre, as 64-bit words."""
        bits = np.zeros((len(vectors), len(self._signs) * 64), bool)
        bits[:, : vectors.shape[1]] = vectors > self._centre
        return np.packbits(bits, axis=1).view(np.uint64)
