"""Chooses a repository's rules file, and reads and writes it so that only the edited bytes change."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from afterword.model.errors import Invalid
from afterword.support.files import write_atomically
from afterword.support.text_io import encoding_of
from afterword.text.markdown import mask_code

_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class RulesFile:
    """A rules file as it was read. `data` is None if there is none yet."""

    # With links followed.
    path: Path
    # Its path from the repository's root.
    name: str
    data: bytes | None
    encoding: str
    byte_order_mark: str
    text: str

    def encode(self, text: str) -> bytes:
        """Return a new text in the file's own encoding."""
        try:
            return (self.byte_order_mark + text).encode(self.encoding, "surrogateescape")
        except UnicodeError as error:
            raise Invalid(f"Its encoding, {self.encoding}, cannot hold the rule.", fix="Save it as UTF-8.") from error

    def write(self, text: str) -> None:
        """Replace the file's text, unless the file has changed since it was read."""
        data = self.encode(text)
        if _read_bytes(self.path) != self.data:
            raise Invalid(f"{self.name} has changed meanwhile, so it was not written.", fix="Run this again.")
        if self.data is None or self.path.stat().st_nlink > 1:
            # A new file gets the usual permissions, and a hard link stays one.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_bytes(data)
        else:
            write_atomically(self.path, data)

    def imports(self, other: "RulesFile") -> bool:
        """Return whether the file loads the other with an `@path` outside code."""
        named = _IMPORT.findall(mask_code(self.text))
        return any(os.path.realpath(self.path.parent / name) == str(other.path) for name in named)


def read_rules_file(root: Path, given: Path) -> RulesFile:
    """Read a file, which need not exist. Raises Invalid if it is no text file of the repository."""
    path = Path(os.path.realpath(given))
    if not _is_in_repository(root, path):
        where = f"leads to {path}, which is" if given.is_symlink() else "is"
        raise Invalid(f"{given} {where} not one of this repository's files.", fix="Name one that is, with --to.")
    name = str(path.relative_to(root))
    if os.path.lexists(path) and not path.is_file():
        raise Invalid(f"{name} is not a plain file.", fix="Name one with --to.")
    data = _read_bytes(path)
    encoding = _exact_encoding(data) if data else "utf-8"
    not_text = Invalid(f"{name} is not text, or is damaged.", fix="Save it as UTF-8, or name another with --to.")
    try:
        text = (data or b"").decode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise not_text from error
    if "\0" in text:
        raise not_text
    mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    return RulesFile(path, name, data, encoding, mark, text.removeprefix(mark))


def usual_files(root: Path) -> list[RulesFile]:
    """Return the rules files at the usual places, each once, or else an AGENTS.md that is yet to be made."""
    present = [root / name for name in _NAMES if (root / name).exists()] or [root / _NAMES[0]]
    own = [path for path in present if _is_in_repository(root, Path(os.path.realpath(path)))]
    files: list[RulesFile] = []
    # With none of its own, reading the first says why that cannot be used.
    for path in own or present[:1]:
        if not any(path.samefile(each.path) for each in files):
            files.append(read_rules_file(root, path))
    return files


def default_file(files: Sequence[RulesFile]) -> RulesFile:
    """Return the first of the usual files, or the one that it imports."""
    first = files[0]
    return next((each for each in files[1:] if first.imports(each) and not each.imports(first)), first)


def _is_in_repository(root: Path, path: Path) -> bool:
    return path.is_relative_to(root) and ".git" not in (part.lower() for part in path.relative_to(root).parts)


def _read_bytes(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _exact_encoding(data: bytes) -> str:
    """Return a codec that neither drops a byte order mark nor changes the order of bytes."""
    encoding = encoding_of(data, lenient=True).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-le" if data.startswith(codecs.BOM_UTF16_LE) else f"{encoding}-be"
    return encoding
