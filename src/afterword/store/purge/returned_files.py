"""Takes out of the wiki what was purged and has come back as a file, by a sync tool, a restore or `git pull`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from afterword.model.errors import Invalid
from afterword.model.memory import Memory
from afterword.model.purge import Purge, PurgeKind, is_evident_secret
from afterword.redaction.eraser import Eraser
from afterword.store import page as pages
from afterword.store.front_matter import normalise
from afterword.store.purge.fingerprints import secrets_in
from afterword.store.purge.records import erased_file
from afterword.store.sql.system_queries import SystemQueries
from afterword.support.files import write_atomically
from afterword.support.text_io import read_user_text
from afterword.text.strings import digest

# By the id of each tombstone that something came back from: the secrets that were found.
Returned = dict[str, set[str]]


def purge_returned_files(wiki: Path, paths: Sequence[str], reader: SystemQueries, max_bytes: int) -> Returned:
    """Delete those of the files that are purged pages, and erase purged secrets from the others."""
    returned: Returned = {}
    purges = [purge for purge in reader.list_records(Purge) if purge.done] if paths else []
    if not purges:
        return returned
    for path in paths:
        with suppress(OSError, UnicodeError):  # Whoever reads it as a page reports that.
            if (wiki / path).stat().st_size <= max_bytes:
                _purge_file(wiki, path, purges, reader, returned)
    return returned


def _purge_file(wiki: Path, path: str, purges: list[Purge], reader: SystemQueries, returned: Returned) -> None:
    """Delete one file or erase secrets from it, and add what was found to `returned`."""
    data = (wiki / path).read_bytes()
    text = read_user_text(data).replace("\r\n", "\n")
    secrets: set[str] = set()
    for purge in purges:
        if purge.what is not PurgeKind.SECRET:
            if (id := _purged_id(text, purge)) and reader.memory(id) is None:
                (wiki / path).unlink()
                returned.setdefault(purge.id, set())
                return
        elif _reaches(purge, path, text, reader):
            found = secrets_in(msgspec.json.encode([path, text]), purge.imprints)
            if purge.only_own:
                found = set(filter(is_evident_secret, found))
            if found:
                returned.setdefault(purge.id, set()).update(found)
                secrets |= found
    if secrets:
        _erase(wiki, path, data, Eraser(secrets))


def _purged_id(text: str, purge: Purge) -> str:
    """Return the page's id if the purge took that page, or else "".

    The same text, saved anew on another machine, has the same id and a later time.
    """
    with suppress(Invalid):
        page = normalise(text)
        id = pages.declared(page, "id")
        if id in purge.memories:
            defaults = Memory(id=id, project="", title="", text="", created=purge.made)
            return id if pages.parse(page, defaults).created <= purge.made else ""
    return ""


def _reaches(purge: Purge, path: str, text: str, reader: SystemQueries) -> bool:
    """Return whether a purge of secrets applies to the file."""
    project = reader.project(purge.within) if purge.within else None
    is_within = not purge.within or bool(project and reader.folder(project.id) == path.partition("/")[0])
    return is_within and (not purge.only_in or any(id in text for id in purge.only_in))


def _erase(wiki: Path, path: str, data: bytes, eraser: Eraser) -> None:
    """Erase the secrets from a file's content and name.

    The purge gave the page a new name, so a file with the old one is a copy of it.
    """
    erased = erased_file(path, data, eraser)
    target = wiki / eraser.erase_path(path)
    if target != wiki / path and target.exists() and target.read_bytes() != erased:
        target = target.with_suffix(f".{digest(path, length=8)}.conflict.md")
    if (target, erased) != (wiki / path, data):
        write_atomically(target, erased)
    if target != wiki / path:
        (wiki / path).unlink()
