"""Vectors, and the space that they may be compared in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Vector(NamedTuple):
    # The model and the width.
    space: str
    # Of length 1.
    values: Floats


def quantised(values: Floats) -> bytes:
    """A byte a dimension, as every store keeps them."""
    return bytes(np.rint(values * (127 / np.abs(values).max())).astype(np.int8))
