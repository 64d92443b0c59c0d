"""Finds what people changed in the wiki by hand, and journals it. It changes no file but to keep a purge in force."""

import secrets
from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager
from pathlib import PurePosixPath

from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import PERSON
from afterword.model.project import Project
from afterword.store import page as pages
from afterword.store.front_matter import normalise
from afterword.store.local.copies import find_copies, read_content
from afterword.store.local.folder import MAX_PAGE_BYTES, WikiFolder
from afterword.store.navigation.generated import INDEX, PERSONAL_INDEX, is_index, is_untouched, text_without_links
from afterword.store.purge.returned_files import Returned, purge_returned_files
from afterword.store.sql.entries import Journaled, PageChange, PageState, after_change, file_hash
from afterword.store.sql.system_queries import KnownFile, SystemQueries
from afterword.support.text_io import read_user_text
from afterword.text.conflict_markers import adds_markers, has_conflict_in_code, may_have_markers

CONFLICT_SUFFIX = ".conflict.md"
_RESERVED = (INDEX, PERSONAL_INDEX, "log.md")
_BATCH_SIZE = 200
_SET_ASIDE_PROBLEM = "It is Afterword's text for a page that you edited meanwhile. Merge it, and delete it."
_COPY_PROBLEM = (
    "It is a copy of {}, and is not read, as the two may conflict. Move what is right into that page, and delete the "
    "copy. To make it a memory of its own, give it another name and remove its `id` line."
)


class EditScanner:
    """Compares the wiki's files with the index. `problems` says, by path, why a file was not read."""

    def __init__(
        self,
        folder: WikiFolder,
        reader: SystemQueries,
        commit: Callable[[Sequence[Journaled]], object],
        write_lock: AbstractContextManager[object],
        redact: Callable[[str], str],
    ) -> None:
        self._folder = folder
        self._reader = reader
        self._commit = commit
        self._write_lock = write_lock
        self._redact = redact
        self.problems: dict[str, str] = {}
        self._copies: dict[str, str] = {}
        # What was purged and came back. Git's history may have it again too.
        self.returned: Returned = {}

    def scan(self) -> bool:
        """Journal the edits, moves and deletions made by hand, and return whether there were any."""
        known = self._reader.known_files()
        present, unexpected = self._list_files_after_purging(known)
        self._folder.keep_hashes(present)
        problems = {path: _SET_ASIDE_PROBLEM for path in present if path.endswith(CONFLICT_SUFFIX)}
        self._copies = find_copies(self._folder, present - problems.keys(), known)
        problems |= {
            path: _COPY_PROBLEM.format(self._folder.root / original) for path, original in self._copies.items()
        }
        candidates = [path for path in unexpected if path not in problems and _is_page(path)]
        changed = False
        # Other writers can go between batches. Deletions come last, once every move has been recognised.
        for start in range(0, len(candidates), _BATCH_SIZE):
            with self._write_lock:
                changed |= self._journal_edits(candidates[start : start + _BATCH_SIZE], present, problems)
        if known.keys() - present or known.keys() & self._copies.keys():
            # A page that was moved, and cannot be read where it is now, has not been deleted.
            unread = {read_content(self._folder, path).id for path in candidates if path in problems}
            with self._write_lock:
                changed |= self._journal_deletions(present, unread)
        for path, file in (self._reader.known_files() if changed else known).items():
            if file.redacted:
                problems.setdefault(path, "It holds a secret or private text, so it stays out of git until that goes.")
        self.problems = problems
        return changed

    def _list_files_after_purging(self, known: dict[str, KnownFile]) -> tuple[set[str], list[str]]:
        """Remove from the files whatever was purged and has come back, and list those that are left."""
        present, unexpected = self._list_files(known)
        returned = purge_returned_files(self._folder.root, unexpected, self._reader, MAX_PAGE_BYTES)
        for purge, found in returned.items():
            self.returned.setdefault(purge, set()).update(found)
        return self._list_files(known) if returned else (present, unexpected)

    def _list_files(self, known: dict[str, KnownFile]) -> tuple[set[str], list[str]]:
        """Return the paths of all files, and in order those of the files that are not as the index has them."""
        present = self._folder.markdown_files()
        return set(present), sorted(path for path in present if not self._is_as_expected(path, known))

    def _is_as_expected(self, path: str, known: dict[str, KnownFile]) -> bool:
        try:
            if path not in known:
                return is_index(path) and is_untouched(self._folder.read(path))
            return self._folder.hash(path) == known[path].expected
        except OSError:
            return False

    def _is_gone(self, path: str, present: set[str]) -> bool:
        if path in self._copies:  # It came before its original.
            return True
        # The listing is older than the lock, so a page missing from it may have been written since.
        return path not in present and not (self._folder.root / path).exists()

    def _journal_edits(self, paths: list[str], present: set[str], problems: dict[str, str]) -> bool:
        """Commit the files that can be read, add the others to `problems`, and return whether any was committed."""
        known = self._reader.known_files()
        missing_by_hash = {file.expected: file.memory for path, file in known.items() if self._is_gone(path, present)}
        changes: dict[str, PageChange] = {}
        for path in paths:
            if self._is_as_expected(path, known):
                continue
            try:
                change = self._read_change(path, known.get(path), missing_by_hash, present, taken=changes)
            except FileNotFoundError:
                continue
            except OSError as error:
                problems[path] = f"It cannot be read: {error.strerror}. Check its permissions."
            except Invalid as error:
                problems[path] = f"{error} The file is left as it is, and will be read once that is corrected."
            else:
                changes[change.id] = change
        self._commit(list(changes.values()))
        return bool(changes)

    def _read_change(
        self,
        path: str,
        known: KnownFile | None,
        missing_by_hash: dict[str, str],
        present: set[str],
        taken: Container[str],
    ) -> PageChange:
        """Return the change that a file makes, creating its project if need be. Raise Invalid for a bad page."""
        data = self._folder.read(path)
        text = normalise(_page_text(path, data))
        found = file_hash(data)
        page = self._redact(text)
        id = known.memory if known else missing_by_hash.get(found) or _declared_id(page)
        before = self._reader.page(id)
        self._refuse_markers(page, before)
        is_from_template = before and not known and before.expected and not self._is_gone(before.path, present)
        if is_from_template or (before and before.memory.id in taken):
            before = None
        folder = path.partition("/")[0]
        project = self._reader.project_in_folder(folder) or (before.memory.project if before else None)
        change = PageChange(
            id=before.memory.id if before else self._new_id(page, taken),
            project=project or secrets.token_hex(6),
            path=path,
            page=page,
            base=before.expected if before else "",
            found=found,
            redacted=page != text,
        )
        after_change(before, change, now(), PERSON)  # Raises if the page cannot be understood.
        if not project:
            self._commit([Project(change.project, folder)])
        return change

    def _refuse_markers(self, page: str, before: PageState | None) -> None:
        if not may_have_markers(page):
            return
        earlier = [version.memory.text for version in self._reader.versions(before.memory.id)] if before else []
        if adds_markers(page, before.page if before else "") or has_conflict_in_code(page, earlier):
            raise Invalid(
                "It has conflict markers from a merge.", fix="Keep the lines that are right, and delete the rest."
            )

    def _new_id(self, page: str, taken: Container[str]) -> str:
        """Return the id for a new page. One from another machine keeps its own."""
        declared = pages.declared(page, "id")
        is_usable = len(declared) == 12 and declared.isascii() and declared.isalnum()
        is_free = is_usable and declared not in taken and self._reader.page(declared) is None
        return declared if is_free else secrets.token_hex(6)

    def _journal_deletions(self, present: set[str], unread: Container[str]) -> bool:
        """Commit the deletion of each page whose file is gone, and return whether there was any."""
        known = self._reader.known_files()
        gone = [
            file.memory for path, file in known.items() if self._is_gone(path, present) and file.memory not in unread
        ]
        changes = [
            PageChange(
                id=memory,
                project=state.memory.project,
                path=state.path,
                page=state.page,
                base=state.on_disk,
                deleted=True,
            )
            for memory in gone
            # An unsynced page may be missing because it is yet to be written.
            if (state := self._reader.page(memory)) and not state.unsynced
        ]
        self._commit(changes)
        return bool(changes)


def _is_page(path: str) -> bool:
    return path.lower().endswith(".md") and PurePosixPath(path).name not in _RESERVED


def _declared_id(page: str) -> str:
    """Return the page's id, if it can be read. What is wrong with the page is reported later."""
    try:
        return pages.declared(page, "id")
    except Invalid:
        return ""


def _page_text(path: str, data: bytes) -> str:
    """Return a file's text with Unix line ends. Raise Invalid if it cannot be a page."""
    if not path.isprintable():
        raise Invalid("Its name is not printable UTF-8.")
    if "/" not in path:
        raise Invalid("It is in no project's folder.")
    if len(data) > MAX_PAGE_BYTES:
        raise Invalid(f"It is larger than {MAX_PAGE_BYTES:,} bytes.")
    try:
        return text_without_links(read_user_text(data).replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeError as error:
        raise Invalid("It is not saved as UTF-8.") from error
