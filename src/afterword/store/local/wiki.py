"""Keeps the wiki's files, the journal and git in step. Where a person and the server disagree, the person wins."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model import proposal
from afterword.model.access import User
from afterword.model.errors import Conflict, Invalid, Unavailable
from afterword.model.memory import LIVE, PERSON, SERVER, Actor, Memory
from afterword.store.conflict_resolution import confirm_winners
from afterword.store.git_state import GitOperation, GitState
from afterword.store.history import GitFailed, History
from afterword.store.local.edits import CONFLICT_SUFFIX, EditScanner
from afterword.store.local.folder import WikiFolder
from afterword.store.local.pending_writes import combine
from afterword.store.local.rewrites import Rewrites
from afterword.store.navigation.generated import is_untouched
from afterword.store.navigation.navigation import Navigation
from afterword.store.protocol import ScopedStore
from afterword.store.purge.returned_files import Returned
from afterword.store.sql.entries import Journaled, PageChange, PagesSynced, PageState, file_hash
from afterword.store.sql.system_queries import SystemQueries
from afterword.store.values import Version
from afterword.support.files import remove_drafts, sync, write_atomically

# Watchers die silently.
RESCAN_SECONDS = 60
_RETRY_SECONDS = 2
_EMPTY_HASH = file_hash(b"")


class _GitBusy(Exception):
    """A person is in the middle of a git operation, so the files are not yet what they mean them to be."""


class _SetAside(NamedTuple):
    """A write that found its page changed, and went to a file beside it."""

    file: Path
    versions: list[Version]
    unwritten: int


class Wiki:
    """The local store's markdown pages: writes them, takes in edits made by hand, and commits them to git."""

    def __init__(
        self,
        root: Path,
        hashes_file: Path,
        reader: SystemQueries,
        store: ScopedStore,
        commit: Callable[[Sequence[Journaled | Memory], Actor], object],
        write_lock: threading.RLock,
        redact: Callable[[str], str],
    ) -> None:
        self._root = root
        self._reader = reader
        self._store = store
        self._commit = commit
        self._write_lock = write_lock
        self._folder = WikiFolder(root, hashes_file)
        self._scanner = EditScanner(self._folder, reader, self._journal_edits, write_lock, redact)
        self._history = History(root)
        self._git_state = GitState(root)
        self._redact = redact
        self._navigation = Navigation(
            root, reader, self._history, write_lock, hashes_file.with_name("wiki-links"), has_personal_pages=True
        )
        self._rewrites = Rewrites()
        self._maintenance_lock = threading.RLock()
        # Memory id to the hash that this process last put on disk.
        self._written: dict[str, str] = {}
        self._set_aside: dict[str, _SetAside] = {}
        # Memories as they were before edits by hand that may have settled a conflict.
        self._before_edits: list[Memory] = []
        self._waits_for_git = False
        self._rescan_at = self._next_round_at = 0.0
        self._in_round = False
        self._needs_commit = True
        self._failure = ""
        remove_drafts(root)
        remove_drafts(hashes_file.parent)
        if not root.is_dir() and not reader.known_files():
            root.mkdir(mode=0o700, exist_ok=True)

    @property
    def is_behind(self) -> bool:
        """True while an edit may be unread, or a page uncommitted."""
        return self._needs_commit or self._in_round or self._folder.changed.is_set()

    def unfinished_git_operation(self) -> GitOperation | None:
        """Return the merge or the like that is in progress. Until it ends, no file is read, written or committed."""
        operation = self._git_state.unfinished_operation()
        if operation:
            self._waits_for_git = self._needs_commit = True
            self._written.clear()  # An abort may take those files along.
        return operation

    def problems(self) -> list[str]:
        """Return what a person should put right in the wiki."""
        if operation := self.unfinished_git_operation():
            meanwhile = "Until then agents are told what it said before, and new memories wait in the journal."
            return [f"{operation.describe(self._root)} {meanwhile}"]
        pages = [f"{self._root / path}: {problem}" for path, problem in sorted(self._scanner.problems.items())]
        return [self._failure, *pages] if self._failure else pages

    def take_returned(self) -> Returned:
        """Return, once, the purges whose pages or secrets have come back as files."""
        with self._maintenance_lock:
            returned, self._scanner.returned = self._scanner.returned, {}
        return returned

    def check_git_is_idle(self) -> None:
        """Raise Unavailable if a person is in the middle of a git operation."""
        if operation := self.unfinished_git_operation():
            raise Unavailable(operation.describe(self._root))

    def paused(self) -> AbstractContextManager[object]:
        """Return the lock under which no page is revised, no edit is taken in, and git is left alone.

        Take it before the write lock.
        """
        return self._maintenance_lock

    def write(self, state: PageState) -> None:
        """Put a journaled page on disk. The caller holds the write lock."""
        if self._written.get(state.memory.id) == state.expected:
            return
        self._needs_commit = True
        if self._has_vanished() or self.unfinished_git_operation():
            return
        self._rewrites.note(state)
        path = state.path
        found = self._folder.hash(path)
        # A power cut can leave an unsynced file empty.
        if found not in (state.on_disk, _EMPTY_HASH, *state.unsynced):
            path = f"{path[: -len('.md')]}.{state.expected[:8]}{CONFLICT_SUFFIX}"
        if found != state.expected and not (found and self._was_edited_since(state)):
            write_atomically(self._root / path, state.page.encode(), durable=False)
            if path != state.path:
                versions = self._reader.versions(state.memory.id)
                self._set_aside[state.memory.id] = _SetAside(self._root / path, versions, len(state.unsynced))
        self._written[state.memory.id] = state.expected

    def prepare_rewrite(self, memory: str) -> None:
        """Take in a person's latest edit first, and refuse to write over text that the journal lacks."""
        with self._maintenance_lock:
            if self._has_vanished() or not self._state_if_edited(memory):
                return self._refuse_if_redacted(memory)
            try:
                self._catch_up()
            except _GitBusy:
                return self._refuse_if_redacted(memory)
            except OSError as error:
                fix = "Free some space, or check the folder's permissions."
                raise Unavailable(f"The wiki could not be written or read: {error}.", fix=fix) from error
            if state := self._state_if_edited(memory):
                problem = self._scanner.problems.get(state.path, "It is being changed. Try again.")
                raise Invalid(f"{self._root / state.path}: {problem}")
            return self._refuse_if_redacted(memory)

    def maintain(self, *, force: bool = False) -> None:
        """Bring the files, the journal and git up to date, if that is due or forced."""
        with self._maintenance_lock:
            started = time.monotonic()
            is_due = force or started >= self._rescan_at
            if not is_due and (self._failure or not self.is_behind or started < self._next_round_at):
                return
            self._in_round = True
            self._folder.changed.clear()
            try:
                self._failure = self._bring_up_to_date(may_wait=not force)
            finally:
                self._in_round = False
            if is_due:
                self._folder.save_hashes()
            # A round costs more the larger the wiki is, and must leave most of the time to hooks.
            self._next_round_at = 0.0 if force else time.monotonic() + min(4 * (time.monotonic() - started), 10)
            self._rescan_at = time.monotonic() + (_RETRY_SECONDS if self._failure else RESCAN_SECONDS)

    def take_in_edits(self) -> None:
        """Journal the edits made by hand. Watching, committing to git and reporting problems are left to `maintain`."""
        with self._maintenance_lock, suppress(OSError, _GitBusy):
            if not self._has_vanished():
                self._catch_up()

    def finish_moves(self) -> None:
        """Move renamed and merged projects' files to their new folders, to be found as if a person had moved them."""
        with self._maintenance_lock, self._write_lock, suppress(OSError, _GitBusy):
            for old, new in self._reader.former_folders().items():
                if (self._root / old).is_dir() and not (self._root / old).is_symlink():
                    self._catch_up()  # Or a page that is still to be synced would be written in its old place.
                    self._navigation.indexes.remove(new)
                    self._navigation.indexes.remove(old)
                    _move_contents(self._root / old, self._root / new)
                    self._catch_up()

    def move_pages(self, memories: Sequence[str], folder: str) -> None:
        """Move these memories' files to another project's folder, to be found there as if a person had moved them."""
        with self._maintenance_lock, self._write_lock:
            for state in filter(None, map(self._reader.page, memories)):
                source, target = self._root / state.path, self._root / folder / state.path.partition("/")[2]
                if source.is_file() and source != target:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.rename(target.with_stem(f"{target.stem}-{state.memory.id}") if target.exists() else target)

    def rename_page(self, path: str, new_path: str) -> None:
        """Give a page's file another name in its folder, to be found as if a person had renamed it."""
        with self._maintenance_lock, self._write_lock:
            source, target = self._root / path, self._root / new_path
            if source.is_file() and not target.exists():
                source.rename(target)

    def restore_if_vanished(self) -> None:
        with self._maintenance_lock, self._write_lock:
            if self._has_vanished():
                self.write_every_page()

    def write_every_page(self) -> None:
        """Write all pages from the index, over any that are there."""
        self._root.mkdir(mode=0o700, exist_ok=True)
        for file in self._reader.known_files().values():
            if state := self._reader.page(file.memory):
                write_atomically(self._root / state.path, state.page.encode())
        self._needs_commit = True

    def close(self, *, tidy: bool) -> None:
        try:
            if tidy and (self.is_behind or self._rewrites.paths):
                self.maintain(force=True)
        finally:
            self._folder.save_hashes()
            self._folder.close()

    def _bring_up_to_date(self, *, may_wait: bool) -> str:
        """Catch up and commit to git. Return what went wrong, or an empty string."""
        if self._has_vanished():
            return (
                f"The wiki folder {self._root} is missing or empty. Nothing is lost: "
                "put it back, or run `afterword reindex` to write it again from the journal."
            )
        try:
            self._folder.keep_watching()
            needed_commit, self._needs_commit = self._needs_commit, False
            self._catch_up()
            if self._waits_for_git:
                self._waits_for_git = False
                self.finish_moves()
            self._check_git()
            needed_commit |= self._navigation.update()
            if needed_commit or self._needs_commit or self._rewrites.paths:
                self._commit_to_git(may_wait=may_wait)
        except _GitBusy:
            return ""
        except Unavailable:
            self._needs_commit = True
            raise
        except OSError as error:
            self._needs_commit = True
            what = "committed to git" if isinstance(error, GitFailed) else "written or read"
            return f"The wiki could not be {what}: {error}. Nothing is lost, and it is tried again."
        return ""

    def _commit_to_git(self, *, may_wait: bool) -> None:
        """Commit the pages whose files are as the journal has them, less those that must stay out of git."""
        # Once there are users, the repository is the team's.
        is_shared = bool(self._reader.list_records(User))
        known = {
            path: file.expected
            for path, file in self._reader.known_files().items()
            if not (file.redacted or (is_shared and file.is_personal))
        }
        self._check_git()
        rewritten = self._rewrites.paths.copy()
        waiting = self._rewrites.waiting() if may_wait else set()
        if self._history.commit(lambda path: self._is_checked(path, known), waiting):
            self._rewrites.note_commit(rewritten)
        self._check_git()  # So that the next write need not run git to learn of the new index.

    def _is_checked(self, path: str, known: dict[str, str]) -> bool:
        """Return whether a file may go into git: a page with the hash that `known` has, or an index without secrets."""
        if path in known:
            return self._folder.hash(path) == known[path]
        index = self._navigation.indexes.committable(path)
        text = index.decode(errors="replace")
        return bool(index) and (is_untouched(index) or self._redact(text) == text)

    def _check_git(self) -> None:
        if self.unfinished_git_operation():
            raise _GitBusy

    def _catch_up(self) -> None:
        """Write the waiting pages, take in edits, and write what follows from those."""
        self._check_git()
        self._sync_pages()
        if self._scanner.scan():
            self._needs_commit = True
        self._combine_what_was_set_aside()
        self._follow_up_edits()
        self._sync_pages()

    def _sync_pages(self) -> None:
        """Write the unsynced pages, flush them to disk, and journal that they are there."""
        with self._write_lock:
            unsynced = self._reader.unsynced_pages()
            for state in unsynced:
                self.write(state)
            unsynced = [state for state in unsynced if self._written.get(state.memory.id) == state.expected]
        files = [self._root / state.path for state in unsynced]
        for path in {*files, *(file.parent for file in files), *(file.parent.parent for file in files)}:
            with suppress(FileNotFoundError):
                sync(path, is_last=False)
        if unsynced:
            with suppress(FileNotFoundError):
                sync(self._root)
            with self._write_lock:
                self._check_git()
                self._commit([PagesSynced({state.memory.id: state.expected for state in unsynced})], SERVER)
                for state in unsynced:
                    if self._written.get(state.memory.id) == state.expected:
                        self._written.pop(state.memory.id, None)

    def _journal_edits(self, records: Sequence[Journaled]) -> None:
        self._check_git()  # It may have begun while the files were read.
        before = [self._reader.memory(each.id) for each in records if isinstance(each, PageChange)]
        self._commit([self._marked_if_put_back(each) for each in records], PERSON)
        self._before_edits += filter(None, before)
        self._rewrites.paths -= {each.path for each in records if isinstance(each, PageChange)}

    def _marked_if_put_back(self, record: Journaled) -> Journaled:
        is_put_back = isinstance(record, PageChange) and self._rewrites.was_generated(record.found)
        return replace(record, put_back=True) if is_put_back else record

    def _combine_what_was_set_aside(self) -> None:
        """Make each such write again on top of the person's edit. If the two clash, its file stays for them."""
        with self._write_lock:
            waiting, self._set_aside = self._set_aside, {}
            for id, (file, versions, unwritten) in waiting.items():
                edited = self._reader.memory(id)
                combined = combine(versions, unwritten, edited) if edited else None
                if edited is None or combined is None:
                    continue
                if combined == edited.revised() or self._revise(combined, versions[-1].actor):
                    file.unlink(missing_ok=True)
                    self._scanner.problems.pop(str(file.relative_to(self._root)), None)

    def _follow_up_edits(self) -> None:
        """Write what follows from edits by hand: an accepted proposal is in force, and a conflict is settled."""
        while self._before_edits:
            with self._write_lock:
                before = self._before_edits.pop()
                after = self._reader.memory(before.id) or before
                if before.status not in LIVE and after.status in LIVE:
                    self._put_in_force(after)
                for winner in confirm_winners(self._store, before, after):
                    self._revise(winner, PERSON)

    def _put_in_force(self, memory: Memory) -> None:
        """Leave only the person's words in a memory that was a proposal. What the agent said is in its history."""
        was_proposed = proposal.was_proposed(version.memory for version in self._reader.versions(memory.id))
        if was_proposed and (rule := proposal.in_force(memory)) != memory:
            self._revise(rule.revised(), PERSON)

    def _revise(self, memory: Memory, actor: Actor) -> bool:
        """Commit a memory's next version, unless its file has text that the journal lacks. Return whether it did."""
        state = self._reader.page(memory.id)
        if state is None or not state.expected or state.redacted or self._state_if_edited(memory.id):
            return False
        try:
            self._commit([memory], actor)
        except (Conflict, Invalid):
            return False
        return True

    def _state_if_edited(self, memory: str) -> PageState | None:
        """Return a memory's state if a person has changed its file, and otherwise None."""
        with self._write_lock:
            if (state := self._reader.page(memory)) is None:
                return None
            is_written = self._written.get(memory) == state.expected
            ours = (state.expected,) if is_written else (state.on_disk, *state.unsynced)
            return None if self._folder.hash(state.path) in ours else state

    def _was_edited_since(self, state: PageState) -> bool:
        """Return whether a new page's file was written before a crash, and edited since.

        The id in the file can have come only from the page's first text.
        """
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
        """Return whether the wiki's folder is missing, or empty where pages should be.

        That is taken for an unmounted disk, not a wish to delete them all.
        """
        if (self._root / ".git").exists():
            return False
        if not self._root.is_dir():
            return True
        if any(self._root.iterdir()):
            return False
        states = (self._reader.page(file.memory) for file in self._reader.known_files().values())
        return any(state and state.on_disk for state in states)


def _move_contents(source: Path, target: Path) -> None:
    """Move a folder's contents into another, numbering any name that is taken."""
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
