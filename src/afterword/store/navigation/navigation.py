"""Brings a wiki's indexes and lists of links up to date with the memories that have changed."""

from contextlib import AbstractContextManager
from pathlib import Path

from afterword.store.history import History
from afterword.store.navigation.indexes import Indexes
from afterword.store.navigation.links import LinkLists
from afterword.store.sql.system_queries import SystemQueries


class Navigation:
    """The indexes and the lists of links of one wiki. Its owner calls `update` after writing pages, before git."""

    def __init__(
        self,
        root: Path,
        reader: SystemQueries,
        history: History,
        write_lock: AbstractContextManager[object],
        progress_file: Path | None = None,
        *,
        has_personal_pages: bool,
    ) -> None:
        self._reader = reader
        self._links = LinkLists(root, reader, write_lock, progress_file, has_personal_pages=has_personal_pages)
        self.indexes = Indexes(root, reader, history, has_personal_pages=has_personal_pages)

    def update(self) -> bool:
        """Write what is out of date, and return whether git has anything new to commit."""
        projects = self._reader.project_folders()
        changed = self._links.note_changes(projects)
        has_new_index = self.indexes.update(projects, changed)
        return self._links.update() or has_new_index
