"""Vectors, and the space that they may be compared in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Vector(NamedTuple):
    """An embedding, with the space in which it may be compared."""

    # The model and the width.
    space: str
    # Of length 1.
    values: Floats


def quantised(values: Floats) -> bytes:
    """Return a vector with one byte for each dimension, as every store holds it."""
    return bytes(np.rint(values * (127 / np.abs(values).max())).astype(np.int8))
