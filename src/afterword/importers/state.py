"""Which files were imported to their end, so that the next import need not read them again."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword import __version__
from afterword.store.protocol import ScopedStore
from afterword.support.files import signature
from afterword.text.strings import digest


class ImportedFile(Struct):
    # The file as it was before it was read.
    state: str
    agent: str = ""
    events: int = 0
    # Each session's project, id and number of events once the file was in.
    sessions: list[tuple[str, str, int]] = []


def file_state(path: Path) -> str:
    # A database's latest writes are in its log. Merely reading it can leave an empty one, or change its ctime.
    modified, _, size, _ = signature(f"{path}-wal") or (0, 0, 0, 0)
    return digest(__version__, str(signature(str(path))), f"{modified} {size}" if size else "")


class ImportState:
    """One small file for each. They are derived: without one, the file is read again and adds nothing."""

    def __init__(self, folder: Path, store: ScopedStore) -> None:
        self._folder, self._store = folder, store

    def receipt(self, path: Path, project: str) -> ImportedFile | None:
        """None if the file has changed, or if the store has lost any of it, as by restoring a backup."""
        try:
            receipt = msgspec.json.decode(self._file(path, project).read_bytes(), type=ImportedFile)
        except (OSError, ValueError, RecursionError):
            return None
        is_held = all(self.held(*session[:2]) >= session[2] for session in receipt.sessions)
        return receipt if is_held and receipt.state == file_state(path) else None

    def keep(self, path: Path, project: str, receipt: ImportedFile) -> None:
        with suppress(OSError):  # A torn one reads as none.
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file(path, project).write_bytes(msgspec.json.encode(receipt))

    def held(self, project: str, session: str) -> int:
        return found.events if (found := self._store.session(project, session)) else 0

    def _file(self, path: Path, project: str) -> Path:
        return self._folder / digest(str(path), project)
