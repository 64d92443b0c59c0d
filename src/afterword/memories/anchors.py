"""Anchors against one checkout: what the code is now, and whether it has changed. No verdict is ever stored."""

import os
import posixpath
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.errors import Invalid
from afterword.model.memory import Anchor
from afterword.projects.git_renames import files_mentioning, later_names, uncommitted_files
from afterword.support.files import signature
from afterword.support.text_io import encoding_of
from afterword.text.strings import digest
from afterword.text.symbols import definition

MAX_FILE = 4 * 1024 * 1024
_INDENTED = (".py", ".yaml", ".yml")


class AnchorState(NamedTuple):
    # Where the code is now; None if nowhere.
    now: Anchor | None
    # Empty if all is as it was.
    warning: str = ""


class WorkingTree:
    def __init__(self, root: str, timeout: float | None = None) -> None:
        """Without a root, nothing can be told. After `timeout` seconds, git is no longer asked where code went."""
        self._root = root if os.path.isdir(root) else ""
        self._deadline = time.monotonic() + (timeout or float("inf"))

    def anchor(self, file: str, symbol: str = "") -> Anchor:
        found = self._hash(file, symbol)
        if found is None and symbol and self._hash(file, ""):
            raise Invalid(f"{file} does not define {symbol}.", fix="Check its spelling, or leave the symbol out.")
        return Anchor(file, symbol, found or "")

    def check(self, anchor: Anchor) -> AnchorState:
        if not self._root or not _is_inside(anchor.file):
            return AnchorState(anchor)
        for file in self._places(anchor):
            if (found := self._hash(file, anchor.symbol)) is None:
                continue
            now = replace(anchor, file=file, hash=found)
            has_changed = bool(anchor.hash and found) and found != anchor.hash
            if file != anchor.file:
                return AnchorState(now, f"{anchor} has moved to {file}{', and has changed' if has_changed else ''}.")
            return AnchorState(now, f"{anchor} has changed since." if has_changed else "")
        return AnchorState(None, f"{anchor} is {'no longer' if anchor.hash else 'not'} there.")

    def _places(self, anchor: Anchor) -> Iterator[str]:
        """Likeliest first. Nearly always, only the first is needed."""
        yield anchor.file
        if time.monotonic() > self._deadline:
            return
        if not os.path.lexists(f"{self._root}/{anchor.file}"):
            yield from later_names(self._root, anchor.file)
            moved = uncommitted_files(self._root)
            yield from (file for file in moved if anchor.hash and self._hash(file, anchor.symbol) == anchor.hash)
            yield from _only([file for file in moved if posixpath.basename(file) == posixpath.basename(anchor.file)])
        if anchor.symbol:
            hashes = {file: self._hash(file, anchor.symbol) for file in files_mentioning(self._root, anchor.symbol)}
            yield from (file for file, found in hashes.items() if found == anchor.hash)

    def _hash(self, file: str, symbol: str) -> str | None:
        """None if it is not there. Empty if it is, but its changes cannot be followed."""
        if not self._root or not _is_inside(file):
            return None
        path = f"{self._root}/{file}"
        if not os.path.isfile(path):
            return "" if os.path.exists(path) else None
        return _content_hash(path, symbol, signature(path))


def _is_inside(file: str) -> bool:
    return "\0" not in file and not posixpath.normpath(file).startswith(("/", "..", "~"))


def _only(files: list[str]) -> list[str]:
    return files if len(files) == 1 else []


@lru_cache(maxsize=4096)
def _content_hash(path: str, symbol: str, _signature: tuple[int, ...]) -> str | None:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE + 1)
    except OSError:
        return ""
    if len(data) > MAX_FILE:
        return ""
    # Any file can be an anchor, and a change to a byte that is no text must count.
    source = data.decode(encoding_of(data, lenient=True), "backslashreplace")
    code = definition(source, symbol) if symbol else source
    return None if code is None else digest(_essence(code, path.endswith(_INDENTED)), length=12)


def _essence(code: str, is_indented: bool) -> str:
    """Line ends, and a formatter's spaces, are no change. How deep a line stands is one, where that has a meaning."""
    if not is_indented:
        return "".join(code.split())
    lines = [(len(line) - len(line.lstrip()), "".join(line.split())) for line in code.splitlines() if line.strip()]
    levels = {width: level for level, width in enumerate(sorted({width for width, _ in lines}))}
    return "\n".join(f"{levels[width]} {text}" for width, text in lines)
