"""Keeps the wiki's files, the journal and git in step. Where a person and the server disagree, the person wins."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from afterword.files import remove_drafts, sync, write_atomically
from afterword.model.errors import Invalid, Unavailable
from afterword.model.team import User
from afterword.store.history import GitFailed, History
from afterword.store.local.edits import CONFLICT_SUFFIX, EditScanner
from afterword.store.local.folder import WikiFolder
from afterword.store.sql.entries import Journaled, PagesSynced, PageState, file_hash
from afterword.store.sql.overseer import Overseer

# Watchers die silently.
RESCAN_SECONDS = 60
_RETRY_SECONDS = 2
_EMPTY = file_hash(b"")


class Wiki:
    def __init__(
        self,
        root: Path,
        reader: Overseer,
        commit: Callable[[Sequence[Journaled]], object],
        writing: threading.RLock,
        redact: Callable[[str], str],
    ) -> None:
        self._root = root
        self._reader = reader
        self._commit = commit
        self._writing = writing
        self._folder = WikiFolder(root)
        self._scanner = EditScanner(self._folder, reader, commit, writing, redact)
        self._history = History(root)
        self._maintaining = threading.RLock()
        # Memory id to the hash that this process last put on disk.
        self._written: dict[str, str] = {}
        self._rescan_at = self._rest_until = 0.0
        self._in_round = False
        self._commit_owed = True
        self._failure = ""
        remove_drafts(root)
        if not reader.known_files():
            root.mkdir(mode=0o700, exist_ok=True)

    @property
    def is_behind(self) -> bool:
        return self._commit_owed or self._in_round or self._folder.changed.is_set()

    def problems(self) -> list[str]:
        pages = [f"{self._root / path}: {problem}" for path, problem in sorted(self._scanner.problems.items())]
        return [self._failure, *pages] if self._failure else pages

    def held_still(self) -> AbstractContextManager[object]:
        """Meanwhile no page is revised, no edit is taken in, and git is left alone. Take it before the write lock."""
        return self._maintaining

    def write(self, state: PageState) -> None:
        """Put a journaled page on disk. The caller holds the write lock."""
        if self._written.get(state.memory.id) == state.expected:
            return
        self._commit_owed = True
        if self._has_vanished():
            return
        path, found = state.path, self._folder.hash(state.path)
        # A power cut can leave an unsynced file empty.
        if found not in (state.on_disk, _EMPTY, *state.unsynced):
            path = f"{path[: -len('.md')]}.{state.expected[:8]}{CONFLICT_SUFFIX}"
        if found != state.expected and not (found and self._was_edited_since(state)):
            write_atomically(self._root / path, state.page.encode(), durable=False)
        self._written[state.memory.id] = state.expected

    def prepare_rewrite(self, memory: str) -> None:
        """Take in a person's latest edit first, and refuse to write over text that the journal lacks."""
        with self._maintaining:
            if self._has_vanished() or not self._differs(memory):
                return self._refuse_if_redacted(memory)
            try:
                self._catch_up()
            except OSError as error:
                fix = "Free some space, or check the folder's permissions."
                raise Unavailable(f"The wiki could not be written or read: {error}.", fix=fix) from error
            if state := self._differs(memory):
                problem = self._scanner.problems.get(state.path, "It is being changed. Try again.")
                raise Invalid(f"{self._root / state.path}: {problem}")
            return self._refuse_if_redacted(memory)

    def maintain(self, *, force: bool = False) -> None:
        with self._maintaining:
            started = time.monotonic()
            is_due = force or started >= self._rescan_at
            if not is_due and (self._failure or not self.is_behind or started < self._rest_until):
                return
            self._in_round = True
            self._folder.changed.clear()
            try:
                self._failure = self._bring_up_to_date()
            finally:
                self._in_round = False
            # A round costs more the larger the wiki is, and must leave most of the time to hooks.
            self._rest_until = time.monotonic() + min(4 * (time.monotonic() - started), 10)
            self._rescan_at = time.monotonic() + (_RETRY_SECONDS if self._failure else RESCAN_SECONDS)

    def finish_moves(self) -> None:
        """A renamed or merged project's files go to its new folder, to be found there as if a person had moved them."""
        with self._maintaining, self._writing, suppress(OSError):
            for old, new in self._reader.former_folders().items():
                if (self._root / old).is_dir() and not (self._root / old).is_symlink():
                    self._catch_up()  # Or a page that is still to be synced would be written in its old place.
                    _move_contents(self._root / old, self._root / new)
                    self._catch_up()

    def restore_if_vanished(self) -> None:
        with self._maintaining, self._writing:
            if self._has_vanished():
                self.write_every_page()

    def write_every_page(self) -> None:
        self._root.mkdir(mode=0o700, exist_ok=True)
        for file in self._reader.known_files().values():
            if state := self._reader.page(file.memory):
                write_atomically(self._root / state.path, state.page.encode())
        self._commit_owed = True

    def close(self, *, tidy: bool) -> None:
        try:
            if tidy and self.is_behind:
                self.maintain(force=True)
        finally:
            self._folder.close()

    def _bring_up_to_date(self) -> str:
        """What went wrong, if anything."""
        if self._has_vanished():
            return (
                f"The wiki folder {self._root} is missing or empty. Nothing is lost: "
                "put it back, or run `afterword reindex` to write it again from the journal."
            )
        try:
            self._folder.keep_watching()
            owed, self._commit_owed = self._commit_owed, False
            self._catch_up()
            if owed or self._commit_owed:
                # Once there are users, the repository is the team's.
                is_shared = bool(self._reader.cards(User))
                known = {
                    path: file.expected
                    for path, file in self._reader.known_files().items()
                    if not (file.redacted or (is_shared and file.is_personal))
                }
                self._history.commit(lambda path: path in known and self._folder.hash(path) == known[path])
        except Unavailable:
            self._commit_owed = True
            raise
        except OSError as error:
            self._commit_owed = True
            what = "committed to git" if isinstance(error, GitFailed) else "written or read"
            return f"The wiki could not be {what}: {error}. Nothing is lost, and it is tried again."
        return ""

    def _catch_up(self) -> None:
        with self._writing:
            unsynced = self._reader.unsynced_pages()
            for state in unsynced:
                self.write(state)
        files = [self._root / state.path for state in unsynced]
        for path in {*files, *(file.parent for file in files), *(file.parent.parent for file in files)}:
            with suppress(FileNotFoundError):
                sync(path)
        if unsynced:
            with self._writing:
                self._commit([PagesSynced({state.memory.id: state.expected for state in unsynced})])
                for state in unsynced:
                    if self._written.get(state.memory.id) == state.expected:
                        del self._written[state.memory.id]
        if self._scanner.scan():
            self._commit_owed = True

    def _differs(self, memory: str) -> PageState | None:
        """Its state, if a person has changed its file."""
        with self._writing:
            if (state := self._reader.page(memory)) is None:
                return None
            is_written = self._written.get(memory) == state.expected
            ours = (state.expected,) if is_written else (state.on_disk, *state.unsynced)
            return None if self._folder.hash(state.path) in ours else state

    def _was_edited_since(self, state: PageState) -> bool:
        """A new page's id can have come only from its first text, so that was written before a crash, and is known."""
        if state.memory.version > 1:
            return False
        data = self._folder.read(state.path)
        return state.memory.id.encode() in data and not state.page.encode().startswith(data.rstrip(b"\0"))

    def _refuse_if_redacted(self, memory: str) -> None:
        if (state := self._reader.page(memory)) and state.redacted:
            raise Invalid(
                f"{self._root / state.path} holds a secret or private text, which rewriting it would lose.",
                fix="Edit or delete the file yourself.",
            )

    def _has_vanished(self) -> bool:
        """An empty folder where pages should be is an unmounted disk, not a wish to delete them all."""
        if (self._root / ".git").exists():
            return False
        if not self._root.is_dir():
            return True
        return not any(self._root.iterdir()) and any(
            (state := self._reader.page(file.memory)) and state.on_disk for file in self._reader.known_files().values()
        )


def _move_contents(source: Path, target: Path) -> None:
    """Nothing is written over."""
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        if path.is_dir() and not path.is_symlink() and not (target / path.name).is_file():
            _move_contents(path, target / path.name)
        else:
            names = itertools.chain(
                [path.name], (f"{path.stem}-{number}{path.suffix}" for number in itertools.count(2))
            )
            path.rename(next(target / name for name in names if not os.path.lexists(target / name)))
    source.rmdir()
