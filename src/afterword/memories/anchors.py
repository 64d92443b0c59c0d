"""Checks anchors against a checkout: where the code is now, and whether it has changed. No result is stored."""

import json
import os
import posixpath
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.errors import Invalid
from afterword.model.memory import Anchor
from afterword.projects.git_renames import MoveFinder
from afterword.support.files import signature
from afterword.text.strings import digest
from afterword.text.symbols import definition

MAX_FILE_BYTES = 4 * 1024 * 1024
_INDENTED_SUFFIXES = (".py", ".yaml", ".yml")


class AnchorState(NamedTuple):
    """The result of checking one anchor."""

    # Where the code is now; None if nowhere.
    now: Anchor | None
    # Empty if all is as it was.
    warning: str = ""


class WorkingTree:
    """The files of one checkout, against which anchors are made and checked."""

    def __init__(self, root: str, timeout: float | None = None) -> None:
        """Open a checkout, for one request: what git says of it is asked once.

        Without a root, every anchor passes. After `timeout` seconds, git is no longer asked where code went.
        """
        self._root = root if os.path.isdir(root) else ""
        self._deadline = time.monotonic() + (timeout or float("inf"))
        self._moves = MoveFinder(self._root)
        self._expected: list[Anchor] = []

    def expect(self, anchors: Iterable[Anchor]) -> None:
        """Name the anchors that may be checked next, so that one search of the files serves them all."""
        self._expected = list(anchors) if self._root else []

    def anchor(self, file: str, symbol: str = "") -> Anchor:
        """Return an anchor to the code as it is now. Raises Invalid if the file does not define the symbol."""
        found = self._hash(file, symbol)
        if found is None and symbol and self._hash(file, ""):
            raise Invalid(f"{file} does not define {symbol}.", fix="Check its spelling, or leave the symbol out.")
        return Anchor(file, symbol, found or "")

    def check(self, anchor: Anchor) -> AnchorState:
        """Return where the anchor's code is now, with a warning if it has changed, moved or gone."""
        if not self._root or not _is_inside(anchor.file):
            return AnchorState(anchor)
        for file in self._candidate_files(anchor):
            if (found := self._hash(file, anchor.symbol)) is None:
                continue
            now = replace(anchor, file=file, hash=found)
            has_changed = bool(anchor.hash and found) and found != anchor.hash
            if file != anchor.file:
                return AnchorState(now, f"{anchor} has moved to {file}{', and has changed' if has_changed else ''}.")
            return AnchorState(now, f"{anchor} has changed since." if has_changed else "")
        return AnchorState(None, f"{anchor} is {'no longer' if anchor.hash else 'not'} there.")

    def _candidate_files(self, anchor: Anchor) -> Iterator[str]:
        """Yield the files that may hold the code, likeliest first. Nearly always, only the first is needed."""
        yield anchor.file
        if time.monotonic() > self._deadline:
            return
        if not os.path.lexists(f"{self._root}/{anchor.file}"):
            yield from self._moves.later_names(anchor.file)
            moved = self._moves.new_files
            yield from (file for file in moved if anchor.hash and self._hash(file, anchor.symbol) == anchor.hash)
            yield from _if_unique(
                [file for file in moved if posixpath.basename(file) == posixpath.basename(anchor.file)]
            )
        if anchor.symbol:
            missing = (
                each.symbol for each in self._expected if each.symbol and self._hash(each.file, each.symbol) is None
            )
            files = self._moves.files_mentioning(anchor.symbol, also=missing)
            yield from (file for file in files if anchor.hash and self._hash(file, anchor.symbol) == anchor.hash)

    def _hash(self, file: str, symbol: str) -> str | None:
        """Return the code's hash: None if it is not there, and empty if its changes cannot be followed."""
        if not self._root or not _is_inside(file):
            return None
        path = f"{self._root}/{file}"
        if not os.path.isfile(path):
            return "" if os.path.exists(path) else None
        return _content_hash(path, symbol, signature(path))


def _is_inside(file: str) -> bool:
    """Return whether the path stays inside the checkout."""
    return "\0" not in file and not posixpath.normpath(file).startswith(("/", "..", "~"))


def _if_unique(files: list[str]) -> list[str]:
    return files if len(files) == 1 else []


@lru_cache(maxsize=4096)
def _content_hash(path: str, symbol: str, _signature: tuple[int, ...]) -> str | None:
    """Return the hash of a file, or of a symbol in it. `_signature` only keys the cache."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError:
        return ""
    if len(data) > MAX_FILE_BYTES:
        return ""
    source = _text_to_hash(data)
    code = definition(source, symbol) if symbol else source
    return None if code is None else digest(_without_formatting(code, path.endswith(_INDENTED_SUFFIXES)), length=12)


def _text_to_hash(data: bytes) -> str:
    """Return the text from which an anchor's hash is made. Any file has one, even if it is binary.

    Hashes are stored, so this rule is part of the format, and must not follow a detector's next release.
    """
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        return data.decode("latin-1")


def _without_formatting(code: str, is_indented: bool) -> str:
    """Return the code without its white space.

    Line ends, and a formatter's spaces, are no change. How deep a line stands is one, where that has a meaning.
    """
    if not is_indented:
        return "".join(code.split())
    lines = [(len(line) - len(line.lstrip()), "".join(line.split())) for line in code.splitlines() if line.strip()]
    levels = {width: level for level, width in enumerate(sorted({width for width, _ in lines}))}
    return "\n".join(f"{levels[width]} {text}" for width, text in lines)
