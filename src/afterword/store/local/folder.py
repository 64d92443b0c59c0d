"""The wiki's files: listing them cheaply, and noticing when they change."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from afterword.store.sql.entries import file_hash

MAX_PAGE_BYTES = 1024 * 1024
# A page, or what a merge tool or rclone leaves beside one.
_LISTED = re.compile(r"\.md(?:\.orig|\.conflict\d+)?$", re.IGNORECASE)
log = logging.getLogger(__name__)


class WikiFolder:
    """The wiki's directory. While it is watched, `changed` is set when a file changes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.changed = threading.Event()
        self._hashes: dict[str, tuple[tuple[int, ...], str]] = {}
        self._closing = threading.Event()
        self._watcher: threading.Thread | None = None

    def markdown_files(self, folder: str = "") -> Iterator[str]:
        """Yield the markdown files' paths, relative to the wiki. Hidden files and links are skipped."""
        with os.scandir(self.root / folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from self.markdown_files(f"{folder}{entry.name}/")
            elif _LISTED.search(entry.name) and entry.is_file(follow_symlinks=False):
                yield folder + entry.name

    def read(self, path: str) -> bytes:
        """Return a file's bytes, up to one more than the limit, which shows that the page is too large."""
        with open(f"{self.root}/{path}", "rb") as file:
            return file.read(MAX_PAGE_BYTES + 1)

    def hash(self, path: str) -> str:
        """Return a file's hash, or an empty string if it is missing. It is read only if it may have changed."""
        try:
            stat = os.stat(f"{self.root}/{path}")
            signature = (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino)
            known = self._hashes.get(path)
            if known is None or known[0] != signature:
                known = self._hashes[path] = (signature, file_hash(self.read(path)))
        except (FileNotFoundError, NotADirectoryError):
            self._hashes.pop(path, None)
            return ""
        return known[1]

    def keep_watching(self) -> None:
        """Start the watching thread, unless it runs."""
        if self._watcher is None or not self._watcher.is_alive():
            self._watcher = threading.Thread(target=self._watch, name="wiki watcher", daemon=True)
            self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        if self._watcher:
            self._watcher.join()

    def _watch(self) -> None:
        import watchfiles

        watching = False
        try:
            for changes in watchfiles.watch(
                self.root,
                watch_filter=lambda _, path: "/." not in path[len(str(self.root)) :],
                stop_event=self._closing,
                step=100,
                rust_timeout=1000,
                yield_on_timeout=True,
                raise_interrupt=False,
            ):
                # The first round also stands for whatever changed while the watch was being set up.
                if changes or not watching:
                    self.changed.set()
                watching = True
                if not self.root.is_dir():
                    return
        except (OSError, RuntimeError) as error:
            log.warning("The wiki is not being watched, so edits wait for the next rescan: %s", error)
