"""A backup: one .tar.gz of the journal, the wiki with its history, the spool and the settings. Both stores read it."""

import gzip
import io
import os
import re
import shutil
import tarfile
import zlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec
from msgspec import Struct

from afterword import __version__
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.support.data_dir import DataDir
from afterword.support.text_io import read_user_text

FORMAT = 1
GZIP_MAGIC = b"\x1f\x8b"
_MANIFEST = "afterword-backup.json"
_PARTS = ("format", "config.toml", "journal", "wiki", "spool")
_LONGEST_MANIFEST = 10_000
# They may hold a password, and would turn a restored store to the database of the old one.
_ADDRESSES = re.compile(r"(?m)^.*\b(?:database|cache)_url\b.*\n?")
_UNCHANGED = "Nothing was changed."


class Manifest(Struct):
    afterword_backup: int
    version: str
    made: datetime
    # Of the journal.
    lines: int


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """For a file that is only ever replaced whole. One that has gone meanwhile is passed over."""
    with suppress(FileNotFoundError):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def copy_folder(source: Path, target: Path) -> None:
    """Without links, of which a `.git` that is a file is one."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error  # The pages of a folder that is passed over would be restored as deleted.

    for folder, _, names in os.walk(source, onerror=fail):
        (place := target / Path(folder).relative_to(source)).mkdir(parents=True, exist_ok=True)
        for path in (Path(folder, name) for name in names if name != ".git"):
            if path.is_file() and not path.is_symlink():
                link_or_copy(path, place / path.name)


def copy_settings(data_dir: DataDir, copy: DataDir) -> None:
    with suppress(FileNotFoundError):
        copy.config.write_bytes(_ADDRESSES.sub("", read_user_text(data_dir.config.read_bytes())).encode())


def pack(copy: DataDir, file: IO[bytes]) -> Manifest:
    """`copy` is a data dir that nothing writes to."""
    manifest = Manifest(FORMAT, __version__, now(), _count_lines(copy))
    with (
        gzip.GzipFile("", "wb", 3, file) as zipped,
        tarfile.open(fileobj=zipped, mode="w|", dereference=True) as archive,
    ):
        (first := tarfile.TarInfo(_MANIFEST)).size = len(data := msgspec.json.encode(manifest))
        archive.addfile(first, io.BytesIO(data))
        for name in (name for name in _PARTS if (copy.root / name).exists()):
            archive.add(copy.root / name, name)
    return manifest


def unpack(file: io.BufferedReader, into: DataDir) -> Manifest:
    """Raises Invalid unless all of it is there. A person may have unpacked it, and packed it again in any order."""
    if not file.peek().startswith(GZIP_MAGIC):
        raise _no_backup(file)
    manifest = None
    try:
        with gzip.open(file) as zipped, tarfile.open(fileobj=zipped, mode="r|") as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts
                if parts == (_MANIFEST,) and member.isfile():
                    manifest = _manifest(file, archive.extractfile(member))
                elif _belongs(member):
                    _extract(archive.extractfile(member), into.root.joinpath(*parts))
                else:
                    raise _no_backup(file, f", for it holds {member.name!r}")
            while zipped.read(2**20):  # Its checksum is at its end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        fix = f"{_UNCHANGED} Copy it again, or take another."
        raise Invalid(f"{file.name} is damaged, cut short or no backup: {error}.", fix=fix) from error
    if manifest is None:
        raise _no_backup(file)
    if (lines := _count_lines(into)) != manifest.lines:
        cause = f"The journal in {file.name} has {lines:,} lines, and was made with {manifest.lines:,}."
        raise Invalid(cause, fix=f"{_UNCHANGED} Take the backup as it was made.")
    return manifest


def _no_backup(file: IO[bytes], why: str = "") -> Invalid:
    fix = "One is a .tar.gz from `afterword backup`; if it was unzipped, gzip it. `afterword import` reads an export."
    return Invalid(f"{file.name} is no backup of Afterword's{why}.", fix=fix)


def _manifest(file: IO[bytes], content: IO[bytes] | None) -> Manifest:
    try:
        manifest = msgspec.json.decode(content.read(_LONGEST_MANIFEST) if content else b"", type=Manifest)
    except (ValueError, RecursionError) as error:
        raise _no_backup(file) from error
    if manifest.afterword_backup > FORMAT:
        raise Invalid(f"{file.name} was made by Afterword {manifest.version}.", fix="Install that, or a newer one.")
    return manifest


def _belongs(member: tarfile.TarInfo) -> bool:
    """Nothing may lead out of the folder."""
    if not (parts := PurePosixPath(member.name).parts):
        return member.isdir()
    return parts[0] in _PARTS and ".." not in parts and (member.isdir() or (member.isfile() and parts[-1] != ".git"))


def _extract(content: IO[bytes] | None, target: Path) -> None:
    """A folder has no content."""
    (target.parent if content else target).mkdir(mode=0o700, parents=True, exist_ok=True)
    if content:
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)


def _count_lines(data_dir: DataDir) -> int:
    return sum(path.read_bytes().count(b"\n") for path in data_dir.journal.glob("*.jsonl"))
