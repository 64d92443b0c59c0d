"""The shared pages as markdown in git. Each server keeps its own, and nothing is ever read back from it."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from afterword.files import write_atomically
from afterword.model.team import User
from afterword.store.history import History
from afterword.store.sql.entries import PageState, file_hash
from afterword.store.sql.overseer import Overseer

MARK = ".mirror"
_NOTICE = b"This folder mirrors a PostgreSQL store. Change a memory with `afterword edit` or in the viewer.\n"
_RETRY_SECONDS = 10


class Mirror:
    def __init__(self, root: Path, reader: Overseer) -> None:
        self._root, self._reader, self._history = root, reader, History(root)
        self._turn = threading.Lock()
        self._build, self._last, self._rest_until = "", 0, 0.0
        # By memory: its file's path and hash.
        self._written: dict[str, tuple[str, str]] = {}
        self._commit_owed = False
        self.problem = ""

    def follow(self, *, at_once: bool) -> bool:
        """Whether it has caught up."""
        with self._turn:
            if not at_once and time.monotonic() < self._rest_until:
                return False
            started = time.monotonic()
            try:
                self._follow()
                self.problem = ""
            except OSError as error:
                self.problem = f"The wiki's mirror in {self._root} is behind: {error}. Nothing is lost."
            # A round costs more the larger the wiki is, and must leave most of the time to requests.
            rest = _RETRY_SECONDS if self.problem else min(4 * (time.monotonic() - started), 30)
            self._rest_until = time.monotonic() + rest
            return not self.problem

    def _follow(self) -> None:
        build = self._reader.build()
        if is_anew := build != self._build or not (self._root / MARK).exists():
            write_atomically(self._root / MARK, _NOTICE, durable=False)
            self._last, self._written, self._commit_owed = 0, {}, True
            self._history.commit(lambda _: True)  # Whatever is here stays in git, though it may be written over.
        has_users = bool(self._reader.cards(User))
        for number, state in self._reader.pages_after(self._last):
            self._mirror(state, is_shown=bool(state.expected) and not (state.memory.owner and has_users))
            self._last = number
        if is_anew:
            kept = {path for path, _ in self._written.values()}
            for path in list(self._root.glob("[!.]*/**/*.md")):
                if str(path.relative_to(self._root)) not in kept:
                    self._remove(path)
        if self._commit_owed:
            self._history.commit(lambda _: True)
        self._build, self._commit_owed = build, False

    def _mirror(self, state: PageState, *, is_shown: bool) -> None:
        data = state.page.encode()
        old, new = self._written.get(state.memory.id), (state.path, file_hash(data)) if is_shown else None
        if old == new:
            return
        self._commit_owed = True
        if old and self._hash(old[0]) not in ("", old[1]):
            self._history.commit(old[0].__eq__)  # Someone's edit.
        if old and (new is None or new[0] != old[0]):
            self._remove(self._root / old[0])
            del self._written[state.memory.id]
        if new:
            if self._hash(state.path) != new[1]:
                write_atomically(self._root / state.path, data, mode=0o400, durable=False)
            self._written[state.memory.id] = new

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(path.parent)  # The root has the mark in it, and stays.

    def _hash(self, path: str) -> str:
        try:
            return file_hash((self._root / path).read_bytes())
        except FileNotFoundError:
            return ""
