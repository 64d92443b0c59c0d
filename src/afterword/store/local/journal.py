"""The journal, the local store's source of truth: JSONL in segments, rewritten only by retention and by a purge."""

import logging
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from afterword.store.sql.entries import Entry
from afterword.support.files import remove_drafts, sync, sync_through_drive_cache, write_atomically

SEGMENT_BYTES = 16 * 1024 * 1024
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Entry)
# Each line of a write but its last begins with this, which JSON passes over. So a torn write can be dropped whole.
_MORE = b" "
log = logging.getLogger(__name__)


class Position(NamedTuple):
    """A byte's place in the journal."""

    segment: int
    offset: int


class Journal:
    """The journal's files. Only the last segment is open, and `end` is where the next write goes."""

    end: Position

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)
        remove_drafts(folder)
        self._open(max(self.segments(), default=1))

    def append(self, entries: Sequence[Entry]) -> Position:
        """Append the entries, and return the new end once they are on disk. After an error, none is in the journal."""
        if self.end.offset >= SEGMENT_BYTES:
            self.start_segment()
        data = b"".join([_MORE + _ENCODER.encode(entry) + b"\n" for entry in entries[:-1]])
        data += _ENCODER.encode_lines(entries[-1:])
        self._cut_failed_write()
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], self.end.offset + written)
            _flush_to_disk(self._descriptor)
        except OSError:
            self._has_failed_write = True
            with suppress(OSError):
                self._cut_failed_write()
            raise
        self.end = Position(self.end.segment, self.end.offset + len(data))
        return self.end

    def start_segment(self) -> None:
        """Close the open segment, and start the next."""
        self._cut_failed_write()
        full = self._descriptor
        self._open(self.end.segment + 1)
        os.close(full)

    def rewrite(
        self, segment: int, change: Callable[[Entry], Entry | None], repair: Callable[[bytes], bytes] = bytes
    ) -> None:
        """Rewrite a closed segment atomically.

        `change` returns each entry's replacement, or None to drop it. `repair` returns a damaged line's. An
        unchanged line keeps its bytes.
        """
        assert segment < self.end.segment
        old = self.path(segment).read_bytes()
        lines = []
        for line in old.split(b"\n"):
            if (entry := _decode_line(line)) is None:
                lines.append(repair(line))
            elif (changed := change(entry)) is not None:
                lines.append(line if changed == entry else _ENCODER.encode(changed))
        if (new := b"\n".join(lines)) != old:
            write_atomically(self.path(segment), new)

    def read(self, start: Position) -> Iterator[tuple[Entry | None, Position]]:
        """Yield each entry from `start` on, None for a damaged line, with the position where it starts."""
        for segment in self.segments():
            if segment < start.segment:
                continue
            with self.path(segment).open("rb") as file:
                offset = file.seek(start.offset if segment == start.segment else 0)
                for line in file:
                    yield _decode_line(line), Position(segment, offset)
                    offset += len(line)

    def is_in_place(self) -> bool:
        """Return False once the open segment was deleted or replaced, after which appends would be lost."""
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self._open_path))
        except OSError:
            return False

    def path(self, segment: int) -> Path:
        return self._folder / f"{segment:08d}.jsonl"

    def close(self) -> None:
        os.close(self._descriptor)

    def segments(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("[0-9]" * 8 + ".jsonl"))

    def _cut_failed_write(self) -> None:
        if self._has_failed_write:
            os.ftruncate(self._descriptor, self.end.offset)
            self._has_failed_write = False

    def _open(self, segment: int) -> None:
        path = self.path(segment)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            size = _repair_tail(descriptor, path)
            # What a killed server wrote may be in memory only, and whoever sends it again is told that it is safe.
            _flush_to_disk(descriptor)
            sync(self._folder)
        except OSError:
            os.close(descriptor)
            raise
        self._descriptor = descriptor
        self._open_path = path
        self.end = Position(segment, size)
        self._has_failed_write = False


def _repair_tail(descriptor: int, path: Path) -> int:
    """Cut off a write that a crash tore, which was never acknowledged, and return the file's size."""
    if not (size := os.fstat(descriptor).st_size):
        return 0
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"\n") + 1
        lacks_only_newline = _ends_a_write(data[end:])
        while end:
            start = data.rfind(b"\n", 0, end - 1) + 1
            if data[start : start + 1] != _MORE:
                break
            end = start
    if lacks_only_newline:  # As some editors save a file.
        return size + os.pwrite(descriptor, b"\n", size)
    if end < size:
        log.warning("The last %d bytes of %s are an unfinished write, and are cut off", size - end, path)
        os.ftruncate(descriptor, end)
    return end


def _decode_line(line: bytes) -> Entry | None:
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError):
        return None


def _ends_a_write(line: bytes) -> bool:
    return _decode_line(line) is not None and not line.startswith(_MORE)


def _flush_to_disk(descriptor: int) -> None:
    if not sync_through_drive_cache(descriptor):
        getattr(os, "fdatasync", os.fsync)(descriptor)
