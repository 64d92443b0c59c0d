"""A file of arrays that is mapped into memory, so that opening it takes no longer however large they are."""

import errno
import mmap
import os
import shutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from afterword.store.corpus import GrowingArray
from afterword.support.files import replacing

# At the file's start: where its header is, which is after the arrays.
_HEADER_OFFSET = struct.Struct("<Q")
_ALIGNMENT = 64
# The file only saves time, so it is written only where the disk has this many times its size free.
_FREE_SPACE_FACTOR = 3


class _Extent(Struct, frozen=True):
    """Where one array is. The rows beyond those in use are room to grow in, and take no space on disk."""

    offset: int
    rows: int
    capacity: int


class _Header(Struct, frozen=True):
    extents: dict[str, _Extent]
    state: bytes


def write_arrays(path: Path, arrays: Mapping[str, GrowingArray], state: bytes) -> None:
    """Replace the file with one of these arrays, and of any other `state` that goes with them."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if shutil.disk_usage(path.parent).free < _FREE_SPACE_FACTOR * sum(each.rows.nbytes for each in arrays.values()):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    extents, offset = {}, _ALIGNMENT
    with replacing(path) as file:
        for name, array in arrays.items():
            extent = extents[name] = _Extent(offset, len(array.rows), len(array.rows) + len(array.rows) // 4 + 1)
            file.seek(offset)
            file.write(array.rows.view(np.uint8).data if extent.rows else b"")
            offset += -(-extent.capacity * array.row_bytes // _ALIGNMENT) * _ALIGNMENT
        file.seek(offset)
        file.write(msgspec.msgpack.encode(_Header(extents, state)))
        file.seek(0)
        file.write(_HEADER_OFFSET.pack(offset))


class ArrayFile:
    """What `write_arrays` wrote. Changes to its arrays stay in this process."""

    def __init__(self, path: Path) -> None:
        """Map the file. Raise OSError if it cannot be read, and ValueError if it is damaged."""
        with path.open("rb") as file:
            self._mapped: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        try:
            [offset] = _HEADER_OFFSET.unpack_from(self._mapped)
            header = msgspec.msgpack.decode(self._mapped[offset:], type=_Header)
        except (struct.error, msgspec.DecodeError) as error:
            raise ValueError(str(error)) from error
        self._extents, self.state = header.extents, header.state

    def attach(self, arrays: Mapping[str, GrowingArray]) -> None:
        """Give each array the rows that were written under its name. Raise ValueError if the file has other arrays."""
        if arrays.keys() != self._extents.keys():
            raise ValueError("It has other arrays.")
        for name, array in arrays.items():
            extent = self._extents[name]
            array.use_buffer(self._mapped, extent.offset, extent.rows, extent.capacity)
