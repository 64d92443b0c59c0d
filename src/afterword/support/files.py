"""Writes files safely, and tells when one has changed."""

import fcntl
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DRAFT_PREFIX, _DRAFT_SUFFIX = ".afterword-", ".tmp"


def write_atomically(path: Path, data: bytes, *, mode: int | None = None, durable: bool = True) -> None:
    """Replace a file so that readers see either the old bytes or the new.

    A file keeps its permissions, and a link its target. A new file can be read only by its owner.
    """
    with replacing(path, mode=mode, durable=durable) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, *, mode: int | None = None, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a draft that takes the file's place at the end of the block, as in `write_atomically`."""
    if path.is_symlink():
        path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=_DRAFT_PREFIX, suffix=_DRAFT_SUFFIX)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            if mode is not None:
                os.fchmod(descriptor, mode)
        if durable:
            sync(Path(temporary))
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
    if durable:
        sync(path.parent)


def remove_drafts(folder: Path, *, older_than: float = 0) -> None:
    """Delete the temporary files that `write_atomically` leaves when its process is killed.

    Without `older_than`, in seconds, nobody may be writing meanwhile.
    """
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if name.startswith(_DRAFT_PREFIX) and name.endswith(_DRAFT_SUFFIX):
                with suppress(OSError):
                    if abs(time.time() - (path := Path(parent, name)).stat().st_mtime) >= older_than:
                        path.unlink()


def signature(path: str) -> tuple[int, ...]:
    """Return a value that changes when the file does, or an empty tuple if there is no file."""
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def sync(path: Path, *, is_last: bool = True) -> None:
    """Flush a file or a folder to disk.

    Of many on one disk, only the last needs `is_last`, which on macOS waits for the drive to write all that it holds.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not (is_last and sync_through_drive_cache(descriptor)):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_through_drive_cache(descriptor: int) -> bool:
    """Flush a file on macOS, where fsync stops at the drive's cache. Return False where fsync has to do."""
    if command := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Network file systems refuse it.
            fcntl.fcntl(descriptor, command)
            return True
    return False
