"""The truth about what happened: JSONL in segments, appended to and only ever rewritten to drop raw output."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from afterword.files import sync, write_atomically
from afterword.store.sql.entries import Entry

SEGMENT_BYTES = 16 * 1024 * 1024
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Entry)


class Position(NamedTuple):
    segment: int
    offset: int


class Journal:
    end: Position

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)
        self._open(max(self.segments(), default=1))

    def append(self, entries: Sequence[Entry]) -> Position:
        """Return once the entries are on disk. After an error, none of them is in the journal."""
        if self.end.offset >= SEGMENT_BYTES:
            self.start_segment()
        data = _ENCODER.encode_lines(entries)
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], self.end.offset + written)
            _flush_to_disk(self._descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.end.offset)
            raise
        self.end = Position(self.end.segment, self.end.offset + len(data))
        return self.end

    def start_segment(self) -> None:
        full = self._descriptor
        self._open(self.end.segment + 1)
        os.close(full)

    def rewrite(
        self, segment: int, change: Callable[[Entry], Entry | None], mend: Callable[[bytes], bytes] = bytes
    ) -> None:
        """Of a closed segment, atomically. None drops a line, `mend` gets a damaged one, and the rest stay as is."""
        assert segment < self.end.segment
        old, lines = self.path(segment).read_bytes(), []
        for line in old.split(b"\n"):
            try:
                entry = _DECODER.decode(line)
            except ValueError:
                lines.append(mend(line))
                continue
            if (changed := change(entry)) is not None:
                lines.append(line if changed == entry else _ENCODER.encode(changed))
        if (new := b"\n".join(lines)) != old:
            write_atomically(self.path(segment), new)

    def first_times(self, after: int) -> dict[int, datetime]:
        """When each later segment began. An empty one has not."""
        times = {}
        for segment in filter(after.__lt__, self.segments()):
            entry, position = next(((e, at) for e, at in self.read(Position(segment, 0)) if e), (None, self.end))
            if entry and position.segment == segment:
                times[segment] = entry.time
        return times

    def read(self, start: Position) -> Iterator[tuple[Entry | None, Position]]:
        """Each entry from `start` on, None for a damaged line, with the position where it starts."""
        for segment in self.segments():
            if segment < start.segment:
                continue
            with self.path(segment).open("rb") as file:
                offset = file.seek(start.offset if segment == start.segment else 0)
                for line in file:
                    try:
                        entry = _DECODER.decode(line)
                    except ValueError:
                        entry = None
                    yield entry, Position(segment, offset)
                    offset += len(line)

    def is_in_place(self) -> bool:
        """False once the open segment was deleted or replaced, after which appends would be lost."""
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

    def _open(self, segment: int) -> None:
        path = self.path(segment)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        size = os.fstat(descriptor).st_size
        if size and os.pread(descriptor, 1, size - 1) != b"\n":
            # A crash tore the last line. It was never acknowledged.
            size = path.read_bytes().rfind(b"\n") + 1
            os.ftruncate(descriptor, size)
        sync(self._folder)
        self._descriptor, self._open_path, self.end = descriptor, path, Position(segment, size)


def _flush_to_disk(descriptor: int) -> None:
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):  # On macOS, fsync stops at the drive's cache.
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    getattr(os, "fdatasync", os.fsync)(descriptor)
