"""Reads Gemini CLI's private notes on a working folder, as version 0.72 keeps them: `tmp/<name>/memory/`.

MEMORY.md has short notes, and points to longer ones beside it. The GEMINI.md in the config folder is for all projects.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from afterword.agents.gemini import AGENT, memory_folders
from afterword.importers.documents import parse_document, read_text, sections
from afterword.importers.native.source import NativeNote, NativeSource, Target, list_items, modified
from afterword.importers.peers.markdown import is_page, read_pages
from afterword.importers.peers.peer import ImportedMemory, Place
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.project import Checkout
from afterword.text.strings import digest

# Earlier versions added their notes to the second.
_INDEXES = ("MEMORY.md", "GEMINI.md")
_POINTER = re.compile(r"\W*\[[^\]\n]*\]\(([^)\n]+\.md)\).*")
_GENERIC_HEADING = re.compile(r"(?i)(?:gemini|added|private|project|memory|memories|index|notes|\s)*")


def _folders(checkout: Checkout) -> list[str]:
    roots = (f"{checkout.root}/", f"{checkout.main_root}/")
    return [notes for folder, notes in memory_folders(AGENT.config_folder()).items() if f"{folder}/".startswith(roots)]


def _files(folder: Path) -> list[Path]:
    # Its subfolders hold skills, and changes that the user has not accepted.
    return sorted(path for path in folder.iterdir() if is_page(path) and not path.name.startswith("."))


def _read(folder: Path, target: Target) -> Iterator[NativeNote]:
    listed = memory_folders(AGENT.config_folder()).items()
    if not all(target.owns(working) for working, notes in listed if os.path.realpath(notes) == str(folder)):
        return
    files = _files(folder)
    for record in read_pages(folder, (file for file in files if file.name not in _INDEXES), Place()):
        if isinstance(record, ImportedMemory):
            file = Path(record.draft.id)
            yield NativeNote(record.draft, file, (modified(file),), relink=record.relink)
    for file in files:
        if file.name in _INDEXES and not file.is_symlink():
            with suppress(Invalid):
                yield from _index_notes(file)


def _index_notes(file: Path) -> Iterator[NativeNote]:
    """Yield each item of the index that does more than point to another file."""
    written = modified(file)
    for heading, body in sections(parse_document(read_text(file)).body):
        for item in list_items(body):
            pointer = _POINTER.fullmatch(item)
            if not (pointer and os.path.isfile(file.parent / pointer[1])):
                text = item if _GENERIC_HEADING.fullmatch(heading) else f"{heading}: {item}"
                yield NativeNote(Draft(id=f"{file}#{digest(text)}", text=text, time=written), file, (written,))


SOURCE = NativeSource(agent=AGENT, folders=_folders, files=_files, read=_read)
