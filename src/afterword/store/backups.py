"""A backup: one .tar.gz of the journal, the wiki with its history, the spool and the settings. Both stores read it."""

import gzip
import io
import os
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
from afterword.home import Home
from afterword.model.errors import Invalid
from afterword.model.event import now

FORMAT = 1
_MANIFEST = "afterword-backup.json"
_PARTS = ("format", "config.toml", "journal", "wiki", "spool")
_LONGEST_MANIFEST = 10_000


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
    for folder, _, names in os.walk(source):
        (place := target / Path(folder).relative_to(source)).mkdir(parents=True, exist_ok=True)
        for path in (Path(folder, name) for name in names):
            if path.is_file() and not path.is_symlink():
                link_or_copy(path, place / path.name)


def pack(copy: Home, file: IO[bytes]) -> Manifest:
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


def unpack(path: Path, into: Home) -> Manifest:
    """Raises Invalid unless all of it is there, as it was written."""
    try:
        with gzip.open(path) as zipped, tarfile.open(fileobj=zipped, mode="r|") as archive:
            manifest = _manifest(path, archive)
            for member in iter(archive.next, None):
                _extract(archive, member, into.root)
            while zipped.read(2**20):  # Its checksum is at its end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Invalid(f"{path} is damaged, or no backup: {error}.", fix="Nothing was changed.") from error
    if _count_lines(into) != manifest.lines:
        raise Invalid(f"{path} lacks a part of its journal.", fix="Nothing was changed.")
    return manifest


def _manifest(path: Path, archive: tarfile.TarFile) -> Manifest:
    first = archive.next()
    file = archive.extractfile(first) if first and first.name == _MANIFEST and first.isfile() else None
    try:
        manifest = msgspec.json.decode(file.read(_LONGEST_MANIFEST) if file else b"", type=Manifest)
    except msgspec.DecodeError as error:
        fix = "`afterword backup` makes one. An export is read by `afterword import`."
        raise Invalid(f"{path} is no backup of Afterword's.", fix=fix) from error
    if manifest.afterword_backup > FORMAT:
        raise Invalid(f"{path} was made by Afterword {manifest.version}.", fix="Install that, or a newer one.")
    return manifest


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path) -> None:
    parts = PurePosixPath(member.name).parts
    if not parts or parts[0] not in _PARTS or ".." in parts or not (member.isdir() or member.isfile()):
        raise tarfile.TarError(f"it holds {member.name!r}")
    target = root.joinpath(*parts)
    (target if member.isdir() else target.parent).mkdir(mode=0o700, parents=True, exist_ok=True)
    if source := archive.extractfile(member):
        with target.open("wb") as file:
            shutil.copyfileobj(source, file)


def _count_lines(home: Home) -> int:
    return sum(path.read_bytes().count(b"\n") for path in home.journal.glob("*.jsonl"))
