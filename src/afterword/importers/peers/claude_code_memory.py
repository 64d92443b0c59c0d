"""Claude Code's own notes on a project: `projects/<its path, encoded>/memory/`, beside its transcripts."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.claude_code import AGENT
from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records
from afterword.importers.documents import Document, read_text, sections
from afterword.importers.note_status import status_of_note
from afterword.importers.peers.markdown import page_draft, page_files, read_pages
from afterword.importers.peers.peer import ImportedMemory, Peer, Place, Record, Skipped
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.text.markdown import sub_in_prose

_INDEX = "MEMORY.md"
_POINTER = re.compile(r"^[ \t]*[-*] +\[[^\]\n]*\]\(([^)\n]+\.md)\).*\n?", re.MULTILINE)
_MAX_TRANSCRIPTS, _MAX_RECORDS = 20, 50


def _moved() -> list[Path]:
    with suppress(Invalid):
        if folder := Payload.parse(read_text(AGENT.config_folder() / "settings.json")).text("autoMemoryDirectory"):
            return [Path(os.path.expanduser(folder))]
    return []


def recognises(path: Path) -> bool:
    is_in_place = path.name == "memory" and (path.parent.name.startswith("-") or (path / _INDEX).is_file())
    return path.is_dir() and (is_in_place or path in _moved())


def read(folder: Path) -> Iterator[Record]:
    def drafted(path: Path, page: Document) -> Draft:
        if path.name == _INDEX:
            body = sub_in_prose(
                _POINTER, lambda group: "" if os.path.isfile(folder / group(1)) else group(0), page.body
            )
            page = page._replace(body=body)
        return page_draft(path, page)

    for record in read_pages(folder, page_files(folder), _place(folder.parent), drafted):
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


def _encoded(path: str) -> str:
    return re.sub("[^a-zA-Z0-9]", "-", path)


def _place(project: Path) -> Place:
    """Its name cannot be decoded, only compared: with the folders that its transcripts name, and with those on disk."""
    if not project.name.startswith("-"):
        return Place()
    for transcript in itertools.islice(filter(Path.is_file, project.glob("*.jsonl")), _MAX_TRANSCRIPTS):
        with suppress(OSError):
            for record in itertools.islice(file_records(transcript), _MAX_RECORDS):
                if _encoded(record.text("cwd")) == project.name:
                    return Place(folders=(record.text("cwd"),))
    return Place(project.name.strip("-"), tuple(_on_disk("/", project.name)))


def _on_disk(parent: str, name: str) -> Iterator[str]:
    with suppress(OSError):
        for path in (os.path.join(parent, each) for each in sorted(os.listdir(parent))):
            if _encoded(path) == name and os.path.isdir(path):
                yield path
            elif name.startswith(f"{_encoded(path)}-"):
                yield from _on_disk(path, name)


PEER = Peer(
    name="claude-code-memory",
    label="Claude Code's memory folder",
    recognises=recognises,
    read=read,
    places=lambda: [*sorted(AGENT.config_folder().glob("projects/*/memory")), *_moved()],
    keeps_pages=True,
)
