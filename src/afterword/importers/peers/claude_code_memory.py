"""Reads Claude Code's own notes on a project: `projects/<its path, encoded>/memory/`, beside its transcripts."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.claude_code import AGENT, encoded_path
from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records
from afterword.importers.documents import Document, read_text, sections
from afterword.importers.note_status import status_of_note
from afterword.importers.peers.markdown import page_draft, page_files, read_pages
from afterword.importers.peers.peer import ImportedMemory, Peer, Place, Record, Skipped
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.native_memory import SOURCES
from afterword.text.markdown import sub_in_prose

_INDEX = "MEMORY.md"
_POINTER = re.compile(r"^[ \t]*[-*] +\[[^\]\n]*\]\(([^)\n]+\.md)\).*\n?", re.MULTILINE)
_MAX_TRANSCRIPTS = 20
_MAX_RECORDS = 50


def _configured_folders() -> list[Path]:
    """Return the memory folder that Claude Code's settings name, if they name one."""
    with suppress(Invalid):
        if folder := Payload.parse(read_text(AGENT.config_folder() / "settings.json")).text("autoMemoryDirectory"):
            return [Path(os.path.expanduser(folder))]
    return []


def recognises(path: Path) -> bool:
    """Return whether the path is a memory folder of Claude Code."""
    is_in_place = path.name == "memory" and (path.parent.name.startswith("-") or (path / _INDEX).is_file())
    return path.is_dir() and (is_in_place or path in _configured_folders())


def read_notes(folder: Path, place: Place) -> Iterator[Record]:
    """Yield each note as a memory, and each section of MEMORY.md that is more than an index."""

    def make_draft(path: Path, page: Document) -> Draft:
        if path.name == _INDEX:
            body = sub_in_prose(
                _POINTER, lambda group: "" if os.path.isfile(folder / group(1)) else group(0), page.body
            )
            page = page._replace(body=body)
        return page_draft(path, page)

    for record in read_pages(folder, page_files(folder), place, make_draft):
        if not (isinstance(record, ImportedMemory) and record.draft.id == str(folder / _INDEX)):
            yield record
        elif notes := [section for section in sections(record.draft.text) if section.text.strip()]:
            # Where it is no index, each of its sections is a note on a subject of its own.
            seen: list[str] = []
            for heading, text in notes:
                id = f"{record.draft.id}#{heading}{'+' * seen.count(heading)}"
                seen.append(heading)
                status = status_of_note(Payload(None), heading, text)
                yield record._replace(draft=replace(record.draft, id=id, title=heading, text=text, status=status))
        else:
            yield Skipped(_INDEX, "It only lists the other files.")


def _place(project: Path) -> Place:
    """Return the folder that one of Claude Code's project folders stands for.

    Its name cannot be decoded, only compared: with the folders that its transcripts name, and with those on disk.
    """
    if not project.name.startswith("-"):
        return Place()
    for transcript in itertools.islice(filter(Path.is_file, project.glob("*.jsonl")), _MAX_TRANSCRIPTS):
        with suppress(OSError):
            for record in itertools.islice(file_records(transcript), _MAX_RECORDS):
                if encoded_path(record.text("cwd")) == project.name:
                    return Place(folders=(record.text("cwd"),))
    return Place(project.name.strip("-"), tuple(matching_folders("/", project.name)))


def matching_folders(parent: str, name: str) -> Iterator[str]:
    """Yield the folders below `parent` whose encoded path is `name`."""
    with suppress(OSError):
        for path in (os.path.join(parent, each) for each in sorted(os.listdir(parent))):
            if encoded_path(path) == name and os.path.isdir(path):
                yield path
            elif name.startswith(f"{encoded_path(path)}-"):
                yield from matching_folders(path, name)


PEER = Peer(
    name=SOURCES[AGENT.name],
    label="Claude Code's memory folder",
    recognises=recognises,
    read=lambda folder: read_notes(folder, _place(folder.parent)),
    places=lambda: [*sorted(AGENT.config_folder().glob("projects/*/memory")), *_configured_folders()],
    keeps_pages=True,
)
