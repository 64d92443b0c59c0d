"""Keeps each project's `index.md` current, and the wiki's own. One that a person wrote or changed is left alone.

No index in git names a personal page. While the wiki is one person's alone, `index.md` lists everything and stays out
of git. Once others may read it, `index.md` lists what is shared, and `index.personal.md` takes that role.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from afterword.model.access import User
from afterword.model.memory import LOCAL_USER, Scope
from afterword.model.sharing import Sharing
from afterword.store.history import History
from afterword.store.navigation.generated import INDEX, PERSONAL_INDEX, is_index, is_untouched, was_generated
from afterword.store.navigation.git_settings import GitSettings
from afterword.store.navigation.index_text import front_page, project_index, read_sections
from afterword.store.sql.system_queries import ProjectFolder, SystemQueries
from afterword.support.files import signature, write_atomically

_MAX_INDEX_BYTES = 1024 * 1024
_PERSONAL_LINE = f"\nscope: {Scope.PERSONAL}".encode()


class Indexes:
    """The indexes of one wiki. A mirror has no personal pages."""

    def __init__(self, root: Path, reader: SystemQueries, history: History, *, has_personal_pages: bool) -> None:
        self._root, self._reader = root, reader
        self._git = GitSettings(root, history)
        self._has_personal_pages = has_personal_pages
        # By folder, or for the front page by an empty string: what its index was made from.
        self._made_from: dict[str, object] = {}
        # By folder, the ids of the memories that its indexes list.
        self._listed: dict[str, set[str]] = {}
        # By folder, whether it has anything for `index.md`. The front page names no other.
        self._has_index: dict[str, bool] = {}

    def update(self, projects: Sequence[ProjectFolder], changed_memories: set[str]) -> bool:
        """Write the indexes that are out of date, and return whether git has anything new to commit."""
        reader = self._reader
        is_private = self._has_personal_pages and not (reader.list_records(User) or self._git.has_remote())
        shared = {each.id for each in reader.list_records(Sharing) if each.home}
        build = reader.build()
        has_changed = False
        for project in projects:
            folder = project.folder
            is_unshared = is_private and project.id not in shared
            source = build, project, is_unshared
            # A memory that has moved to another project has not changed this one's number.
            has_lost_one = not changed_memories.isdisjoint(self._listed.get(folder, ()))
            if has_lost_one or self._made_from.get(folder) != (source, self._signatures(folder)):
                has_changed |= self._write_project(project, is_private=is_unshared)
                self._made_from[folder] = source, self._signatures(folder)
        for folder in set(self._folders()) - {each.folder for each in projects}:
            if any(self._signatures(folder)):
                has_changed |= self.remove(folder)
                with suppress(OSError):
                    (self._root / folder).rmdir()
        folders = {each.name: each.folder for each in projects if self._has_index.get(each.folder)}
        if self._made_from.get("") != (folders, is_private, self._signatures("")):
            scope = Scope.PERSONAL if folders and is_private and self._is_out_of_git(INDEX) else Scope.PROJECT
            has_changed |= self._write(INDEX, front_page(folders, scope) if folders else b"")
            self._git.forget_missing()
            self._made_from[""] = folders, is_private, self._signatures("")
        return has_changed

    def remove(self, folder: str) -> bool:
        """Delete a folder's untouched indexes, as before its files are moved. Return whether git has to follow."""
        self._write(f"{folder}/{PERSONAL_INDEX}", b"")
        return self._write(f"{folder}/{INDEX}", b"")

    def committable(self, path: str) -> bytes:
        """Return an index that Afterword wrote for git, edited since or not. For any other file, return nothing."""
        data = self._read(path) if is_index(path) else b""
        return data if was_generated(data) and _PERSONAL_LINE not in data else b""

    def edited(self) -> list[str]:
        """Return the paths of the indexes that a person wrote or changed."""
        paths = (INDEX, *(f"{folder}/{INDEX}" for folder in self._folders()))
        return [path for path in paths if (data := self._read(path)) and not is_untouched(data)]

    def _write_project(self, project: ProjectFolder, *, is_private: bool) -> bool:
        """Write or delete a project's indexes, and return whether git has to follow."""
        path, personal_path = f"{project.folder}/{INDEX}", f"{project.folder}/{PERSONAL_INDEX}"
        sections = read_sections(self._reader, project.id, LOCAL_USER if self._has_personal_pages else "")
        memories = [memory for listed in sections.values() for memory in listed]
        self._listed[project.folder] = {memory.id for memory in memories}
        index = personal = b""
        if sections and is_private and self._is_out_of_git(path):
            index = project_index(project.name, path, sections, Scope.PERSONAL)
        elif sections:
            if any(memory.owner for memory in memories):
                personal = project_index(project.name, personal_path, sections, Scope.PERSONAL)
                sections = read_sections(self._reader, project.id, "")
                self._listed[project.folder] |= {memory.id for listed in sections.values() for memory in listed}
            if sections:
                has_twin = self._has_personal_pages
                index = project_index(project.name, path, sections, Scope.PROJECT, has_personal_twin=has_twin)
        self._has_index[project.folder] = bool(index)
        self._write(personal_path, personal)
        return self._write(path, index)

    def _write(self, path: str, data: bytes) -> bool:
        """Replace an index, or without data delete it, unless it is a person's. Return whether git has to follow."""
        old = self._read(path)
        is_persons = (bool(old) and not is_untouched(old)) or (self._root / path).is_symlink()
        kept = old if is_persons else data
        is_personal = was_generated(kept) and _PERSONAL_LINE in kept
        if is_personal:
            self._git.set_ignored(path, is_ignored=True)
        elif kept:
            self._git.keep_ours_in_merges()
        if kept and kept != old:
            write_atomically(self._root / path, kept, durable=False)
        elif old and not kept:
            (self._root / path).unlink()
        if not is_personal:
            self._git.set_ignored(path, is_ignored=False)
        return not is_personal and bool(old or kept) and (is_persons or kept != old)

    def _is_out_of_git(self, path: str) -> bool:
        """Return whether git does not track the file. One that it has tracked stays shared."""
        return _PERSONAL_LINE in self._read(path) or not self._git.is_tracked(path)

    def _read(self, path: str) -> bytes:
        """Return a file's bytes, or none if it is missing. What cannot be read counts as a person's text."""
        try:
            with open(self._root / path, "rb") as file:
                return file.read(_MAX_INDEX_BYTES)
        except FileNotFoundError:
            return b""
        except OSError:
            return b"?"

    def _signatures(self, folder: str) -> list[tuple[int, ...]]:
        return [signature(f"{self._root}/{folder}/{name}") for name in (INDEX, PERSONAL_INDEX)]

    def _folders(self) -> Iterator[str]:
        with os.scandir(self._root) as entries:
            yield from (each.name for each in entries if each.is_dir(follow_symlinks=False) and each.name[0] != ".")
