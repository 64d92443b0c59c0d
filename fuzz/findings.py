"""Inputs that failed: one for each kind of error and place, the shortest, beside its traceback."""

import os
import traceback
import zlib


class Findings:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.glob("finding-*"):
            old.unlink()

    def add(self, error, data):
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        own = [frame for frame in frames if "/afterword/" in frame.filename] or frames
        kind = f"{type(error).__name__} at {os.path.basename(own[-1].filename)}:{own[-1].lineno}"
        path = self._folder / f"finding-{zlib.crc32(kind.encode()):08x}"
        if not path.exists() or len(data) < path.stat().st_size:
            path.write_bytes(data)
            report = f"{kind}: {error!a:.200}\n{''.join(traceback.format_exception(error))}"
            path.with_suffix(".txt").write_text(report, errors="backslashreplace")

    def report(self, outcome):
        """Prints them, and gives their number."""
        reports = sorted(self._folder.glob("finding-*.txt"))
        lines = (f"  {path.with_suffix('')}: {path.read_text().splitlines()[0]}" for path in reports)
        print(f"{outcome}, {len(reports)} findings", *lines, sep="\n", flush=True)
        return len(reports)
