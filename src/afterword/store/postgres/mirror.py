"""The shared pages as markdown in git. Each server keeps its own, and nothing is ever read back from it."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from afterword.model.purge import Purge
from afterword.store.git_state import GitState
from afterword.store.history import History
from afterword.store.navigation.generated import is_index, is_untouched, without_links
from afterword.store.navigation.navigation import Navigation
from afterword.store.purge.wiki import restart_history
from afterword.store.sql.entries import PageState, file_hash
from afterword.store.sql.system_queries import SystemQueries
from afterword.support.data_dir import DataDir
from afterword.support.files import remove_drafts, write_atomically
from afterword.text.strings import counted

_RETRY_SECONDS = 10
_RESCAN_SECONDS = 60
_PURGES_MARK = ".git/afterword-purges"


def mark_as_mirror(data_dir: DataDir) -> None:
    """Mark the data dir's wiki as a mirror, so that no local store is started on it."""
    notice = b"This folder mirrors a PostgreSQL store. Change a memory with `afterword edit` or in the viewer.\n"
    write_atomically(data_dir.mirror_mark, notice, durable=False)


class Mirror:
    """One server's read-only wiki, written from the index."""

    def __init__(self, data_dir: DataDir, reader: SystemQueries, horizon: Callable[[], int]) -> None:
        """Take the index's reader, and a function for the number up to which no page can still be committed."""
        self._horizon = horizon
        self._data_dir = data_dir
        self._root = data_dir.wiki
        self._reader = reader
        self._history = History(data_dir.wiki)
        self._navigation = self._new_navigation()
        self._lock = threading.Lock()
        self._build = ""
        self._last_page_number = 0
        self._next_round_at = 0.0
        # By memory, its file's path; and by that, the hash of what was written.
        self._paths: dict[str, str] = {}
        self._hashes: dict[str, str] = {}
        self._needs_commit = False
        self._git_state = GitState(data_dir.wiki)
        self._strays: list[str] = []
        self._rescan_at = 0.0
        self.problem = ""
        remove_drafts(data_dir.wiki)

    @property
    def is_git_busy(self) -> bool:
        """True while a person has a merge or the like in progress there, which nothing may disturb."""
        return self._git_state.unfinished_operation() is not None

    def problems(self) -> list[str]:
        """Return what a person should put right in the mirror."""
        if operation := self._git_state.unfinished_operation():
            return [f"{operation.describe(self._root)} It is a mirror: its pages will then be written again."]
        found = [self.problem] if self.problem else []
        if strays := [path for path in self._strays if (self._root / path).exists()]:
            found.append(
                f"The wiki in {self._root} is a mirror, and has {counted(len(strays), 'file')} that Afterword did not "
                f"write and does not read, such as {strays[0]}. A copy may conflict with its page: "
                "give what is right to `afterword edit`, and delete the file."
            )
        return found

    def look_for_strays(self, *, at_once: bool) -> None:
        """Note the files that are no memory's, such as a sync tool's copies, and replace a deleted index."""
        with self._lock, suppress(OSError):
            if self._build and (at_once or time.monotonic() >= self._rescan_at):
                self._rescan_at = time.monotonic() + _RESCAN_SECONDS
                self._strays = sorted(self._files() - self._hashes.keys())
                if not self.is_git_busy and self._navigation.update():
                    self._history.commit(self._is_checked)

    def follow(self, *, at_once: bool) -> bool:
        """Write and commit the changed pages if a round is due, and return whether the mirror has caught up."""
        with self._lock:
            if self.is_git_busy:
                self._build = ""  # Any file may have changed by the end of it.
                return False
            if not at_once and time.monotonic() < self._next_round_at:
                return False
            started = time.monotonic()
            try:
                self._follow()
                self.problem = ""
            except OSError as error:
                self.problem = f"The wiki's mirror in {self._root} is behind: {error}. Nothing is lost."
            # A round costs more the larger the wiki is, and must leave most of the time to requests.
            rest = _RETRY_SECONDS if self.problem else min(4 * (time.monotonic() - started), 30)
            self._next_round_at = time.monotonic() + rest
            return not self.problem

    def _follow(self) -> None:
        # Before the pages are read, which are then as these have left them.
        purges = [purge for purge in self._reader.list_records(Purge) if purge.done and purge.found]
        build = self._reader.build()
        is_anew = build != self._build or not self._data_dir.mirror_mark.exists()
        if is_anew:
            mark_as_mirror(self._data_dir)
            self._last_page_number = 0
            self._paths, self._hashes = {}, {}
            self._navigation = self._new_navigation()
            self._needs_commit = True
        uncommitted = set(self._history.changed()) if is_anew else set()
        horizon = self._horizon()
        for number, state in self._reader.pages_after(self._last_page_number):
            self._update_file(state, uncommitted)
            self._last_page_number = min(number, horizon)
        strays = self._files() - self._hashes.keys() if is_anew else set()
        for path in strays:
            if path in uncommitted:
                self._set_aside(path)
            self._remove(self._root / path)
        purge_ids = " ".join(sorted(purge.id for purge in purges))
        is_newly_purged = self._is_newly_purged(purge_ids)
        for path in self._navigation.indexes.edited() if is_newly_purged else ():
            self._set_aside(path)  # It may name what was purged, and so may its last commit.
            self._remove(self._root / path)
        self._needs_commit |= self._navigation.update()
        if self._needs_commit:
            self._history.commit(self._is_checked)
        if is_newly_purged:
            # The database no longer says which files were meant, so the whole history goes.
            restart_history(self._root)
            write_atomically(self._root / _PURGES_MARK, purge_ids.encode())
        self._build = build
        self._needs_commit = False

    def _files(self) -> set[str]:
        paths = (str(path.relative_to(self._root)) for path in self._root.glob("[!.]*/**/*.md"))
        return {path for path in paths if not is_index(path)}

    def _new_navigation(self) -> Navigation:
        return Navigation(self._root, self._reader, self._history, nullcontext(), has_personal_pages=False)

    def _is_checked(self, path: str) -> bool:
        """Return whether a file is as this mirror wrote it. Nothing else has been redacted."""
        return self._hash(path) == self._hashes.get(path) or is_untouched(self._navigation.indexes.committable(path))

    def _is_newly_purged(self, purge_ids: str) -> bool:
        """Return whether there has been a purge since git's history was last restarted."""
        mark = self._root / _PURGES_MARK
        return bool(purge_ids) and (not mark.exists() or mark.read_text() != purge_ids)

    def _update_file(self, state: PageState, uncommitted: set[str]) -> None:
        """Write, move or remove one memory's file."""
        data = state.page.encode()
        old = self._paths.get(state.memory.id)
        new = state.path if state.expected and not state.memory.owner else None
        for path in filter(None, {old, new}):
            found = self._hash(path)
            self._needs_commit = True
            is_edited = found != self._hashes[path] if path in self._hashes else path in uncommitted
            if found and is_edited and found != file_hash(data):
                self._set_aside(path)
            if path != new:
                self._remove(self._root / path)
                del self._paths[state.memory.id], self._hashes[path]
        if new:
            if self._hash(new) != file_hash(data):
                write_atomically(self._root / new, data, mode=0o400, durable=False)
            self._paths[state.memory.id], self._hashes[new] = new, file_hash(data)

    def _set_aside(self, path: str) -> None:
        """Save a file that someone wrote among the backups. It has not been redacted, so it stays out of git."""
        data = (self._root / path).read_bytes()
        write_atomically(self._data_dir.backups / "mirror-edits" / f"{path[:-3]}.{file_hash(data)[:8]}.md", data)

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(path.parent)  # The root has the mark in it, and stays.

    def _hash(self, path: str) -> str:
        try:
            return file_hash(without_links((self._root / path).read_bytes()))
        except FileNotFoundError:
            return ""
