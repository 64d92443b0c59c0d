"""Keeps a project's memories in step with the agents' native memory files, as hooks show agents to be at work."""

import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.capture.opt_outs import current_pause
from afterword.importers.native import claude_code, codex, gemini
from afterword.importers.native.opt_outs import NoteFilter, captured_writing
from afterword.importers.native.source import NativeNote, NativeSource, Target
from afterword.importers.upsert import Upserter, without_private_values
from afterword.model.errors import AfterwordError, Locked
from afterword.model.native_memory import SOURCES
from afterword.model.project import Checkout
from afterword.model.purge import Purge
from afterword.projects.checkout import examine_folder
from afterword.projects.registry import find_project
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.support.data_dir import DataDir
from afterword.support.files import signature, write_atomically
from afterword.text.strings import digest

_SOURCES = (claude_code.SOURCE, codex.SOURCE, gemini.SOURCE)
_MAX_NOTES = 500
# Below the usual, so that hundreds of notes do not crowd out what was saved on purpose.
_IMPORTANCE = 0.4
# How long a brief waits for notes that have changed.
_WAIT_SECONDS = 1.0
log = logging.getLogger(__name__)


class _State(Struct, frozen=True):
    """What this machine last took from one folder. It is derived: without it, the folder is read again."""

    # Of the folder's files, before they were read. It is empty if there were none.
    signature: str = ""
    # The ids of their memories. The project may also have those of another machine's folder, at the same path.
    memories: tuple[str, ...] = ()


class _Change(NamedTuple):
    """A folder whose files are not as they were last read."""

    source: NativeSource
    folder: str
    signature: str


class NativeMemoryFollower:
    """Reads a project's native memory files again whenever they have changed."""

    def __init__(
        self, system: SystemStore, owners_store: ScopedStore, data_dir: DataDir, private: PrivateValues, *, is_on: bool
    ) -> None:
        self._system, self._store, self._data_dir, self._private = system, owners_store, data_dir, private
        self._sources = _SOURCES if is_on else ()
        self._states: dict[tuple[str, str], _State] = {}
        self._due: dict[tuple[str, str], Checkout] = {}
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(1, "native-memory")

    def schedule(self, project: str, checkout: Checkout) -> None:
        """Have `work` look at the project's files, so that the next session's start finds nothing left to do."""
        self._due[project, checkout.root] = checkout

    def work(self) -> None:
        """Follow the projects that are due."""
        for project, root in list(self._due):
            if checkout := self._due.pop((project, root), None):
                self._follow(project, checkout)

    def catch_up(self, project: str, checkout: Checkout) -> None:
        """Follow the project before a brief is built. If that takes too long, it goes on in the background."""
        if any(self._changes(project, checkout)):
            wait([self._pool.submit(self._follow, project, checkout)], _WAIT_SECONDS)

    def _follow(self, project: str, checkout: Checkout) -> None:
        with self._lock:
            for change in self._changes(project, checkout):
                try:
                    if self._system.is_locked(project):  # Waiting would hold up all other projects.
                        self.schedule(project, checkout)
                        return
                    self._store_change(change, Target(self._store, project, checkout))
                except Locked:
                    self.schedule(project, checkout)
                    return
                except (AfterwordError, OSError) as error:
                    log.warning("%s's memory was not followed this time: %s", change.source.agent.label, error)
                except Exception:  # One agent's files must not hold up another's.
                    log.exception("%s's memory could not be followed", change.source.agent.label)

    def _changes(self, project: str, checkout: Checkout) -> Iterator[_Change]:
        for source in self._sources:
            for folder in source.folders(checkout):
                found = _signature(source, folder)
                if found != self._state(project, folder).signature:
                    yield _Change(source, folder, found)

    def _store_change(self, change: _Change, target: Target) -> None:
        """Store the folder's new and changed notes, and retire those that are gone."""
        project, rules = target.project, examine_folder(target.checkout.root)[1]
        # A session stays in its project when it wanders into another repository.
        own = find_project(self._store, target.checkout)
        if current_pause(self._data_dir.pause) or not rules.enabled or own is None or own.id != project:
            return
        folder = Path(os.path.realpath(change.folder))
        found = change.source.read(folder, target) if change.signature else ()
        by_id = {note.draft.id: note for note in found if not rules.forbids(str(note.file))}
        notes = sorted(by_id.values(), key=lambda note: max(note.times))[-_MAX_NOTES:]
        earlier = self._state(project, change.folder).memories
        memories = self._store_notes(change.source, project, notes, earlier) if notes or earlier else ()
        state = self._states[project, change.folder] = _State(change.signature, memories)
        write_atomically(self._state_path(project, change.folder), msgspec.json.encode(state), durable=False)

    def _store_notes(
        self, source: NativeSource, project: str, notes: list[NativeNote], earlier: tuple[str, ...]
    ) -> tuple[str, ...]:
        """Commit the notes in place of the `earlier` memories, and return the ids of the memories that they are."""
        upserter = Upserter(self._store, project, SOURCES[source.agent.name], is_following=True)
        note_filter = NoteFilter(self._system, self._data_dir, project)
        purges = self._system.unrestricted.list_records(Purge)
        # First, so that a renamed note is not taken for a repeat of its old self.
        upserter.retire(set(earlier) - {upserter.id_of(note.draft) for note in notes})
        for note in notes:
            text = note.relink(note.draft.text, upserter.link_name) if note.relink else note.draft.text
            draft = without_private_values(replace(note.draft, text=text, importance=_IMPORTANCE), self._private)
            if upserter.is_current(draft) or upserter.was_purged(draft, purges):
                continue
            writing = captured_writing(self._store, project, note)
            draft = replace(draft, session=writing.session if writing else None)
            if not (note_filter.allows(note, writing) and upserter.upsert(draft)):
                upserter.retire({upserter.id_of(draft)})  # The agent no longer says what is stored.
        for id, why in upserter.commit().items():
            log.warning("Memory %s does not follow its note: %s", id, why)
        return tuple(filter(self._store.memory, (upserter.id_of(note.draft) for note in notes)))

    def _state(self, project: str, folder: str) -> _State:
        if (project, folder) not in self._states:
            state = _State()
            with suppress(OSError, ValueError):
                state = msgspec.json.decode(self._state_path(project, folder).read_bytes(), type=_State)
            # Restoring a backup can lose the newest.
            is_stored = all(map(self._store.memory, state.memories[-1:]))
            self._states.setdefault((project, folder), state if is_stored else replace(state, signature="lost"))
        return self._states[project, folder]

    def _state_path(self, project: str, folder: str) -> Path:
        return self._data_dir.index / "native" / digest(project, folder)


def _signature(source: NativeSource, folder: str) -> str:
    """Return a digest that changes when any of the folder's notes does, or "" if it has none."""
    try:
        files = map(str, source.files(Path(folder))) if os.path.isdir(folder) else ()
        found = [f"{file} {signature(file)}" for file in files]
    except OSError:
        return ""
    return digest(*found) if found else ""
