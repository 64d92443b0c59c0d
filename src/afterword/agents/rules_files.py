"""Finds the rules files, such as AGENTS.md, that an agent loads as a session starts.

Hooks wait for this, so paths are plain strings and a file is read again only when it has changed. A file that an agent
may not have loaded is not listed: to repeat a rule costs less than to withhold one.
"""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from afterword.agents.hook_settings import read_settings
from afterword.agents.payload import Payload
from afterword.exclusions.capture_rules import folder_and_parents
from afterword.support.files import signature
from afterword.text.markdown import mask_code

MAX_FILE_BYTES = 256 * 1024
_MAX_FILES = 100
_MAX_IMPORT_DEPTH = 4
_IMPORT = re.compile(r"(?<!\S)@([\w.~/-]+)")
# Front matter that limits a file to work on certain paths.
_SCOPED = re.compile(r"---[^\S\n]*\n(?:(?!---).*\n)*?(?:paths|applyTo|globs|excludeAgent):")


class Workspace(NamedTuple):
    """The folder in which a session began, with its checkout."""

    folder: str
    root: str
    # The checkout that a linked worktree came from; otherwise the root.
    main_root: str

    def up_to_root(self) -> list[str]:
        """Return the folder and those above it within the checkout, nearest first."""
        return [each for each in folder_and_parents(self.folder) if len(each) >= len(self.root)]


def files_in(folders: Iterable[str | Path], *names: str) -> list[str]:
    """Return the files of these names that the folders have."""
    return [path for folder in folders for name in names if os.path.isfile(path := f"{folder}/{name}")]


def unscoped_files_in(folders: Iterable[str | Path], subfolder: str, suffix: str = ".md") -> list[str]:
    """Return the files below each folder's `subfolder` that hold whichever paths the agent works on."""
    places = filter(os.path.isdir, (f"{folder}/{subfolder}" for folder in folders))
    paths = (f"{parent}/{name}" for place in places for parent, _, names in os.walk(place) for name in names)
    named = [path for path in paths if path.endswith(suffix)][:_MAX_FILES]
    return [path for path in named if not _SCOPED.match(read_rules(path))]


def with_imports(files: Iterable[str], within: str | Path) -> list[str]:
    """Return the files, and those inside the folder `within` that they import as `@path`."""
    found = latest = list(files)
    for _ in range(_MAX_IMPORT_DEPTH):
        imported = dict.fromkeys(path for file in latest for path in _imports(file, signature(file)))
        latest = [path for path in imported if path.startswith(f"{within}/") and path not in found]
        latest = list(filter(os.path.isfile, latest[:_MAX_FILES]))
        found = found + latest
    return found


def read_rules(path: str) -> str:
    """Return a rules file's text, or "" if it is too large, or is no regular file in UTF-8, as agents expect."""
    return _read_rules(path, signature(path))


def cached_settings(path: str | Path) -> Payload:
    """Return what `read_settings` does, without parsing an unchanged file again."""
    found = signature(str(path))
    return _read_settings(str(path), found) if found else Payload(None)


@lru_cache(maxsize=64)
def _read_settings(path: str, _signature: tuple[int, ...]) -> Payload:
    return read_settings(Path(path)) if os.path.isfile(path) else Payload(None)


@lru_cache(maxsize=256)
def _read_rules(path: str, _signature: tuple[int, ...]) -> str:
    try:
        is_readable = os.path.isfile(path) and os.path.getsize(path) <= MAX_FILE_BYTES
        return Path(path).read_text("utf-8-sig") if is_readable else ""
    except (OSError, UnicodeError):
        return ""


@lru_cache(maxsize=256)
def _imports(path: str, _signature: tuple[int, ...]) -> list[str]:
    """Return the absolute paths that the file names as `@path`, outside code."""
    text = read_rules(path)
    names = _IMPORT.findall(mask_code(text)) if _IMPORT.search(text) else []
    return [os.path.normpath(os.path.join(os.path.dirname(path), os.path.expanduser(name))) for name in names]
