"""Packs and unpacks a backup: one .tar.gz of the journal, the wiki with its history, the spool and the settings."""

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
_MAX_MANIFEST_BYTES = 10_000
# They may hold a password, and would turn a restored store to the database of the old one.
_URL_SETTINGS = re.compile(r"(?im)^.*\b(?:data[-_ ]?base|cache)[-_ ]*url\b.*\n?")
_UNCHANGED = "Nothing was changed."


class Manifest(Struct):
    """A backup's description of itself, stored as its first member."""

    afterword_backup: int
    version: str
    made: datetime
    # The journal's line count.
    lines: int


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Hard-link a file, or else copy it. Only for a file that is always replaced whole. A missing source is skipped."""
    with suppress(FileNotFoundError):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def copy_folder(source: Path, target: Path) -> None:
    """Copy a folder's files, skipping symbolic links and any `.git` file, which is a link too."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error  # The pages of a folder that is passed over would be restored as deleted.

    for folder, _, names in os.walk(source, onerror=fail):
        target_folder = target / Path(folder).relative_to(source)
        target_folder.mkdir(parents=True, exist_ok=True)
        for path in (Path(folder, name) for name in names if name != ".git"):
            if path.is_file() and not path.is_symlink():
                link_or_copy(path, target_folder / path.name)


def copy_settings(data_dir: DataDir, copy: DataDir) -> None:
    """Copy the config file without its database and cache URLs."""
    with suppress(FileNotFoundError):
        copy.config.write_bytes(_URL_SETTINGS.sub("", read_user_text(data_dir.config.read_bytes())).encode())


def pack(copy: DataDir, file: IO[bytes]) -> Manifest:
    """Write a data dir to `file` as a backup, and return its manifest. Nothing may write to `copy` meanwhile."""
    manifest = Manifest(FORMAT, __version__, now(), _count_lines(copy))
    with (
        gzip.GzipFile("", "wb", 3, file) as zipped,
        tarfile.open(fileobj=zipped, mode="w|", dereference=True) as archive,
    ):
        data = msgspec.json.encode(manifest)
        first = tarfile.TarInfo(_MANIFEST)
        first.size = len(data)
        archive.addfile(first, io.BytesIO(data))
        for name in (name for name in _PARTS if (copy.root / name).exists()):
            archive.add(copy.root / name, name)
    return manifest


def unpack(file: io.BufferedReader, into: DataDir) -> Manifest:
    """Extract a backup, and return its manifest. Raise Invalid unless it is complete.

    A person may have unpacked it, and packed it again in any order.
    """
    if not file.peek().startswith(GZIP_MAGIC):
        raise _not_a_backup_error(file)
    manifest = None
    try:
        with gzip.open(file) as zipped, tarfile.open(fileobj=zipped, mode="r|") as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts
                if parts == (_MANIFEST,) and member.isfile():
                    manifest = _read_manifest(file, archive.extractfile(member))
                elif _is_allowed(member):
                    _extract(archive.extractfile(member), into.root.joinpath(*parts))
                else:
                    raise _not_a_backup_error(file, f", for it holds {member.name!r}")
            while zipped.read(2**20):  # Its checksum is at its end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        fix = f"{_UNCHANGED} Copy it again, or take another."
        raise Invalid(f"{file.name} is damaged, cut short or no backup: {error}.", fix=fix) from error
    if manifest is None:
        raise _not_a_backup_error(file)
    if (lines := _count_lines(into)) != manifest.lines:
        cause = f"The journal in {file.name} has {lines:,} lines, and was made with {manifest.lines:,}."
        raise Invalid(cause, fix=f"{_UNCHANGED} Take the backup as it was made.")
    return manifest


def _not_a_backup_error(file: IO[bytes], why: str = "") -> Invalid:
    fix = "One is a .tar.gz from `afterword backup`; if it was unzipped, gzip it. `afterword import` reads an export."
    return Invalid(f"{file.name} is no backup of Afterword's{why}.", fix=fix)


def _read_manifest(file: IO[bytes], content: IO[bytes] | None) -> Manifest:
    try:
        manifest = msgspec.json.decode(content.read(_MAX_MANIFEST_BYTES) if content else b"", type=Manifest)
    except (ValueError, RecursionError) as error:
        raise _not_a_backup_error(file) from error
    if manifest.afterword_backup > FORMAT:
        raise Invalid(f"{file.name} was made by Afterword {manifest.version}.", fix="Install that, or a newer one.")
    return manifest


def _is_allowed(member: tarfile.TarInfo) -> bool:
    """Return whether a backup may hold this member. Nothing may lead out of the folder."""
    if not (parts := PurePosixPath(member.name).parts):
        return member.isdir()
    return parts[0] in _PARTS and ".." not in parts and (member.isdir() or (member.isfile() and parts[-1] != ".git"))


def _extract(content: IO[bytes] | None, target: Path) -> None:
    """Write one member to `target`: a file, or without content a folder."""
    (target.parent if content else target).mkdir(mode=0o700, parents=True, exist_ok=True)
    if content:
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)


def _count_lines(data_dir: DataDir) -> int:
    return sum(path.read_bytes().count(b"\n") for path in data_dir.journal.glob("*.jsonl"))
