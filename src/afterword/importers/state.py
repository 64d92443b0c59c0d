"""Records which files were imported to their end, so that the next import need not read them again."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword import __version__
from afterword.model.event import Kind
from afterword.store.protocol import ScopedStore
from afterword.support.files import signature
from afterword.text.strings import digest


class ImportedFile(Struct):
    """The record of one completely imported file."""

    # The file as it was before it was read.
    state: str
    agent: str = ""
    events: int = 0
    # Each session's project, id and number of events once the file was in.
    sessions: list[tuple[str, str, int]] = []
    # Why it gave nothing, so that the next import need not say so again.
    why_nothing: str = ""


def file_state(path: Path) -> str:
    """Return a digest that changes when the file, Afterword's version or the kinds of event that it stores do."""
    # A database's latest writes are in its log. Merely reading it can leave an empty one, or change its ctime.
    modified, _, size, _ = signature(f"{path}-wal") or (0, 0, 0, 0)
    return digest(__version__, *Kind, str(signature(str(path))), f"{modified} {size}" if size else "")


class ImportState:
    """A folder with one small record for each imported file.

    The records are derived: without one, the file is read again and adds nothing.
    """

    def __init__(self, folder: Path, store: ScopedStore) -> None:
        self._folder, self._store = folder, store

    def load(self, path: Path, project: str) -> ImportedFile | None:
        """Return the file's record, or None if the file has changed or the store has lost any of its events.

        Restoring a backup can lose them.
        """
        record = self._read(path, project)
        if record is None or record.why_nothing:  # Capture may have been switched on since.
            return None
        is_stored = all(
            self.event_count(in_project, session) >= count for in_project, session, count in record.sessions
        )
        return record if is_stored and record.state == file_state(path) else None

    def why_nothing(self, path: Path, project: str) -> str:
        """Return why the file gave nothing at its last import, or "" if it gave something or has had none."""
        record = self._read(path, project)
        return record.why_nothing if record else ""

    def _read(self, path: Path, project: str) -> ImportedFile | None:
        try:
            return msgspec.json.decode(self._record_path(path, project).read_bytes(), type=ImportedFile)
        except (OSError, ValueError, RecursionError):
            return None

    def save(self, path: Path, project: str, record: ImportedFile) -> None:
        """Write the file's record, if the disk takes it."""
        with suppress(OSError):  # A half-written file reads as none.
            self._folder.mkdir(parents=True, exist_ok=True)
            self._record_path(path, project).write_bytes(msgspec.json.encode(record))

    def event_count(self, project: str, session: str) -> int:
        """Return how many events of the session are stored."""
        found = self._store.session(project, session)
        return found.events if found else 0

    def _record_path(self, path: Path, project: str) -> Path:
        return self._folder / digest(str(path), project)
