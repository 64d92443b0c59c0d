"""Opens a file that may be compressed with Zstandard or gzip, as old transcripts are."""

import errno
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.model.errors import Invalid

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

SUFFIXES = (".zst", ".gz")
MAX_DECOMPRESSED_BYTES = 2048 * 1024 * 1024
_BUFFER_BYTES = 256 * 1024
_GZIP = b"\x1f\x8b"
# The second starts a frame of metadata, which pzstd writes first.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


class DamagedCompression(OSError):
    """The rest of a compressed file cannot be read."""


def uncompressed_name(path: Path) -> str:
    """Return the name that the file had before it was compressed."""
    return path.stem if path.suffix in SUFFIXES else path.name


def open_decompressed(path: Path) -> io.BufferedReader:
    """Open a file to read its bytes, decompressed if its first bytes say that it is compressed."""
    with path.open("rb") as file:
        start = file.read(4)
    # The spooler imports this module, and must start quickly.
    if start.startswith(_GZIP):
        import gzip
        import zlib

        raw: io.RawIOBase = _Decompressed(gzip.GzipFile(path), gzip.BadGzipFile, zlib.error)
    elif start in _ZSTD:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        raw = _Decompressed(zstd.ZstdFile(path), zstd.ZstdError)
    else:
        raw = io.FileIO(path)
    return io.BufferedReader(raw, _BUFFER_BYTES)


class _Decompressed(io.RawIOBase):
    """A compressed file's content, up to the size limit. Each library's errors become `DamagedCompression`."""

    def __init__(self, file: io.BufferedIOBase, *errors: type[Exception]) -> None:
        self._file = file
        self._errors: tuple[type[Exception], ...] = (EOFError, *errors)
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        try:
            count = self._file.readinto1(buffer)
        except self._errors as error:
            raise DamagedCompression(errno.EIO, "its compressed data is cut short or damaged") from error
        self._size += count
        if self._size > MAX_DECOMPRESSED_BYTES:
            raise Invalid(
                f"It holds more than {MAX_DECOMPRESSED_BYTES >> 20} MiB, and the rest was not read.",
                fix="Decompress it, and import that.",
            )
        return count

    def close(self) -> None:
        self._file.close()
        super().close()
