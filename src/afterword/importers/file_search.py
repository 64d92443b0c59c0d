"""Finds files by a pattern. Unlike `glob`, it also gives what it could not look into, so that the user can be told."""

import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from afterword.agents.compressed_files import uncompressed_name


def find_files(folder: Path, pattern: str, *, follow_links: bool = False) -> Iterator[Path]:
    """Yield the matching files, compressed or not, and each folder or link on the way that cannot be read."""
    visited: set[tuple[str, int]] = set()

    def search(folder: Path, parts: list[str]) -> Iterator[Path]:
        if (key := (os.path.realpath(folder), len(parts))) in visited:
            return
        visited.add(key)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            is_absent = isinstance(error, FileNotFoundError | NotADirectoryError) and not os.path.islink(folder)
            yield from () if is_absent else [folder]
            return
        part, *rest = parts
        if part == "**":
            yield from search(folder, rest)
        for entry in entries:
            if part == "**" or (rest and fnmatchcase(entry.name, part)):
                if _may_be_folder(entry, follow_links):
                    yield from search(folder / entry.name, parts if part == "**" else rest)
            elif not rest and _is_named(folder / entry.name, part) and not os.path.isdir(entry):
                yield folder / entry.name

    return search(folder, pattern.split("/"))


def _may_be_folder(entry: os.DirEntry[str], follow_links: bool) -> bool:
    """Return whether to look into the entry. A broken link may be to a folder on a disk that is not mounted."""
    if entry.is_symlink():
        return follow_links and not os.path.isfile(entry)
    return entry.is_dir()


def _is_named(path: Path, pattern: str) -> bool:
    # A database cannot be read while it is compressed.
    return fnmatchcase(uncompressed_name(path) if ".json" in pattern else path.name, pattern)


def why_unreadable(path: Path) -> str:
    """Return why a file or folder cannot be read, or "" if it can."""
    try:
        mode = path.stat().st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            return "It is a pipe, socket or device, and no file."
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        if isinstance(error, FileNotFoundError) and os.path.islink(path):
            return f"It is a link to {os.readlink(path)}, which does not exist."
        return f"It cannot be read: {error.strerror}."
    return ""
