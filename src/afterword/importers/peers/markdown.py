"""Reads any folder of markdown, one memory a file. The peers that keep pages build on this."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.exclusions.capture_rules import rules_in
from afterword.importers.documents import Document, flattened, parse_document, read_text
from afterword.importers.note_status import status_of_note
from afterword.importers.peers.links import Note, Vault
from afterword.importers.peers.note_dates import note_dates
from afterword.importers.peers.peer import (
    ImportedMemory,
    Peer,
    Place,
    Record,
    Skipped,
    is_memory_type,
    memory_type,
    paragraphs,
    strings,
)
from afterword.importers.peers.properties import property_lines
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid

MARKDOWN = "markdown"
_SUFFIXES = (".md", ".markdown")
FOREIGN_FOLDERS = {"node_modules", "site-packages", "vendor", "venv", "__pycache__"}
_TITLE = re.compile(r"# +(.+)")


def is_page(path: Path) -> bool:
    """Return whether the path has a markdown suffix."""
    return path.suffix.lower() in _SUFFIXES


def page_files(place: Path) -> Iterator[Path]:
    """Yield the markdown files, without what is hidden or installed. Links are not followed: they may lead anywhere."""
    if place.is_file() and is_page(place):
        yield place
    for folder, below, names in os.walk(place):
        below[:] = sorted(name for name in below if not name.startswith(".") and name not in FOREIGN_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(is_page, paths)


def front_matter(path: Path) -> Payload:
    """Return the file's front matter, which is empty if the file cannot be read."""
    try:
        return parse_document(read_text(path)).fields
    except Invalid:
        return Payload(None)


def page_draft(path: Path, page: Document) -> Draft:
    """Return a page as a draft. Front matter that has no field of its own there becomes lines of its text."""
    heading = _TITLE.match(page.body)
    title = page.text("title") or (heading[1].strip() if heading else page.text("name") or path.stem)
    summary = page.text("description", "summary")
    label = page.text("type", "metadata.type").strip("[]#")
    dates = note_dates(page)
    used = {(key, value) for key, value in page.entries("title", "name") if value == title}
    used |= {(key, value) for key, value in page.entries("name") if value == path.stem}
    used |= {(key, value) for key, value in page.entries("description", "summary") if value == summary}
    used |= set(page.entries("date", "stale_after"))
    if is_memory_type(label):
        used |= set(page.entries("type", "metadata.type")[:1])
    status, properties = property_lines(page.fields, used, dates.unread)
    return Draft(
        id=str(path),
        title=title,
        text=paragraphs(status, "" if summary in page.body else summary, page.body, properties),
        type=memory_type(label),
        time=dates.written or datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC),
        expires=dates.expires,
        is_derived=page.text("origin").lower() == "tool",
    )


def read_pages(
    root: Path, paths: Iterable[Path], place: Place, make_draft: Callable[[Path, Document], Draft] = page_draft
) -> Iterator[Record]:
    """Yield the files that cannot be taken as skipped, and then the others as memories with resolvable links."""
    notes: list[Note] = []
    for path in paths:
        try:
            page = _read_page(path)
            notes.append(_as_note(root, path, page, make_draft(path, page)))
        except (Invalid, OSError) as error:
            # A link to it must not lead to a namesake.
            notes.append(Note(path, Draft(id=str(path), title=path.stem, text="")))
            yield Skipped(str(path), str(error))
        else:
            yield from (Skipped(f"{path}'s `{key}`", why) for key, why in note_dates(page).unread.items())
    vault = Vault(root, notes)
    yield from (
        ImportedMemory(place, note.draft, relink=partial(vault.relink, note.path)) for note in notes if note.draft.text
    )


def _read_page(path: Path) -> Document:
    if path.is_symlink():
        raise Invalid("It is a symbolic link.")
    if rules_in(str(path.parent)).forbids(str(path)):
        raise Invalid("The capture rules keep it out.")
    return parse_document(read_text(path))


def _as_note(root: Path, path: Path, page: Document, draft: Draft) -> Note:
    if not draft.text:
        raise Invalid("It is empty.")
    status = status_of_note(page.fields, draft.title, page.body, path.relative_to(root).parts[:-1])
    return Note(path, replace(draft, status=status), tuple(_aliases(page.fields)))


def _aliases(fields: Payload) -> Iterator[str]:
    """Yield the other names by which a link may mean the note."""
    for key, value in flattened(fields):
        if key.lower() in ("alias", "aliases"):
            yield from strings(fields[key]) or (alias.strip() for alias in value.split(","))
        elif key.lower() in ("name", "id", "permalink"):
            # basic-memory starts a permalink with its project, which a link may leave out.
            yield from (value, value.partition("/")[2])


PEER = Peer(
    name=MARKDOWN,
    label="markdown",
    recognises=lambda path: path.is_dir() or is_page(path),
    # A folder of notes is often a repository of its own, so where it lies says nothing of its project.
    read=lambda path: read_pages(path, page_files(path), Place()),
    keeps_pages=True,
)
