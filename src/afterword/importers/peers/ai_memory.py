"""Reads one project's folder of an ai-memory wiki, `wiki/<workspace id>/<project id>/`, as its docs describe it."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import folder_from
from afterword.importers.documents import Document
from afterword.importers.peers.markdown import front_matter, page_draft, page_files, read_pages
from afterword.importers.peers.peer import Peer, Place, Record, Skipped, memory_type
from afterword.importers.upsert import Draft
from afterword.model.memory import Anchor, MemoryType

_MANIFEST = "_meta.md"
_BOOKKEEPING = re.compile(r"(?:index|log|log-\d{4}-\d\d)\.md|_(?:lint|pending)/.*")


def read(folder: Path) -> Iterator[Record]:
    """Yield the folder's pages as memories, and its bookkeeping files as skipped."""

    def make_draft(path: Path, page: Document) -> Draft:
        draft = page_draft(path, page)
        inside = path.relative_to(folder)
        # Before version 2, only its folder told a page's type.
        label = draft.type if page.fields["type"] else memory_type(inside.parts[0].strip("_").removesuffix("s"))
        return replace(
            draft,
            id=f"{folder.name}/{inside}",
            type=label,
            is_derived=label is MemoryType.SESSION or not page.fields["generated"].text("by").startswith("human:"),
            anchors=tuple(Anchor(each.text("path")) for each in page.fields["source_files"] if each.text("path")),
        )

    pages = [path for path in page_files(folder) if path.name != _MANIFEST]
    bookkeeping = {path for path in pages if _BOOKKEEPING.fullmatch(path.relative_to(folder).as_posix())}
    yield from (
        Skipped("indexes, logs, lint reports and pending notes", "They are its bookkeeping.") for _ in bookkeeping
    )
    manifest = front_matter(folder / _MANIFEST)
    remote = manifest.text("identity") if manifest.text("identity_source") == "git_remote" else ""
    place = Place(manifest.text("project"), (manifest.text("repo_path"),), remote)
    yield from read_pages(folder, (path for path in pages if path not in bookkeeping), place, make_draft)


PEER = Peer(
    name="ai-memory",
    label="an ai-memory wiki",
    recognises=lambda path: bool(front_matter(path / _MANIFEST).text("project")),
    read=read,
    places=lambda: [
        folder_from("AI_MEMORY_DATA_DIR", "Library/Application Support/ai-memory", "wiki")(),
        folder_from("XDG_DATA_HOME", ".local/share", "ai-memory/wiki")(),
    ],
    keeps_pages=True,
)
