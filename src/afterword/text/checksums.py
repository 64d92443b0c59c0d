"""A rolling checksum, computed for every window of a text at once. It is part of the stored format: never change it."""

import hashlib

import numpy as np
from numpy.typing import NDArray

# A checksum is the sum of its bytes' weights, so one running total gives that of every window.
_WEIGHTS = np.frombuffer(hashlib.shake_256(b"afterword imprint").digest(1024), "<u4")


def checksum(data: bytes) -> int:
    """Return the 32-bit checksum of all of the data."""
    return int(running_totals(data)[-1])


def running_totals(data: bytes) -> NDArray[np.uint32]:
    """Return the checksum of each prefix of the data, from the empty one on."""
    totals = np.zeros(len(data) + 1, np.uint32)
    np.cumsum(_WEIGHTS[np.frombuffer(data, np.uint8)], dtype=np.uint32, out=totals[1:])
    return totals


def checksums(totals: NDArray[np.uint32], length: int) -> NDArray[np.uint32]:
    """Return the checksum of each window of that length, by where it starts."""
    return totals[length:] - totals[:-length]
