"""The wiki's files: listing them cheaply, and noticing when they change."""

import logging
import os
import re
import threading
import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

import msgspec

from afterword.store.navigation.generated import without_links
from afterword.store.sql.entries import file_hash
from afterword.support.files import write_atomically

MAX_PAGE_BYTES = 1024 * 1024
# The coarsest file systems give two writes within this time the same timestamps.
TIMESTAMP_TICK_SECONDS = 2
# A page, or what a merge tool or rclone leaves beside one.
_LISTED = re.compile(r"\.md(?:\.orig|\.conflict\d+)?$", re.IGNORECASE)
# By path: the signature that a file had, and its hash then.
_Hashes = dict[str, tuple[tuple[int, ...], str]]
log = logging.getLogger(__name__)


class WikiFolder:
    """The wiki's directory. While it is watched, `changed` is set when a file changes."""

    def __init__(self, root: Path, hashes_file: Path | None = None) -> None:
        """`hashes_file` keeps the files' hashes between runs, so that a start need not read every page."""
        self.root = root
        self._prefix = f"{root}/"
        self.changed = threading.Event()
        self._hashes_file = hashes_file
        self._hashes: _Hashes = {}
        self._has_unsaved_hashes = False
        if hashes_file:
            try:
                self._hashes = msgspec.msgpack.decode(hashes_file.read_bytes(), type=_Hashes)
            except (OSError, ValueError):
                self._has_unsaved_hashes = True  # A damaged file may still have names that must go.
        self._closing = threading.Event()
        self._watcher: threading.Thread | None = None

    def markdown_files(self, folder: str = "") -> list[str]:
        """Return the markdown files' paths, relative to the wiki. Hidden files and links are skipped."""
        paths = []
        with os.scandir(self._prefix + folder) as listing:
            for entry in listing:
                name = entry.name
                if name.startswith("."):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    paths += self.markdown_files(f"{folder}{name}/")
                elif (name.endswith(".md") or _LISTED.search(name)) and entry.is_file(follow_symlinks=False):
                    paths.append(folder + name)
        return paths

    def read(self, path: str) -> bytes:
        """Return a file's bytes, up to one more than the limit, which shows that the page is too large.

        Afterword's list of links is no part of a page, and is left out.
        """
        with open(self._prefix + path, "rb") as file:
            data = file.read(MAX_PAGE_BYTES + 1)
        return data if len(data) > MAX_PAGE_BYTES else without_links(data)

    def hash(self, path: str) -> str:
        """Return a file's hash, or an empty string if it is missing. It is read only if it may have changed."""
        try:
            stat = os.stat(self._prefix + path)
            signature = (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino)
            known = self._hashes.get(path)
            if known and known[0] == signature:
                return known[1]
            may_change_unseen = abs(time.time() - stat.st_ctime) < TIMESTAMP_TICK_SECONDS
            found = file_hash(self.read(path))
        except (FileNotFoundError, NotADirectoryError):
            self._forget_hash(path)
            return ""
        if not may_change_unseen:
            self._hashes[path] = signature, found
            self._has_unsaved_hashes = True
        return found

    def keep_hashes(self, present: Set[str]) -> None:
        """Forget the hashes of all other files, such as purged ones."""
        for path in self._hashes.copy().keys() - present:
            self._forget_hash(path)

    def save_hashes(self) -> None:
        """Write the hashes for the next run. Without them it is only slower."""
        if self._hashes_file and self._has_unsaved_hashes:
            self._has_unsaved_hashes = False
            # A name that is not UTF-8 cannot be encoded, and is no page's.
            hashes = {path: known for path, known in self._hashes.copy().items() if path.isprintable()}
            with suppress(OSError):
                # First, so that a purged page's name is gone even if the writing fails.
                self._hashes_file.unlink(missing_ok=True)
                write_atomically(self._hashes_file, msgspec.msgpack.encode(hashes), durable=False)

    def keep_watching(self) -> None:
        """Start the watching thread, unless it runs."""
        if self._watcher is None or not self._watcher.is_alive():
            self._watcher = threading.Thread(target=self._watch, name="wiki watcher", daemon=True)
            self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        if self._watcher:
            self._watcher.join()

    def _forget_hash(self, path: str) -> None:
        if self._hashes.pop(path, None):
            self._has_unsaved_hashes = True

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
