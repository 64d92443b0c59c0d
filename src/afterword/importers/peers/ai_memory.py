"""ai-memory: one project's folder of its wiki, `wiki/<workspace id>/<project id>/`. Built from its documentation."""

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
    def drafted(path: Path, page: Document) -> Draft:
        draft, inside = page_draft(path, page), path.relative_to(folder)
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
    own = {path for path in pages if _BOOKKEEPING.fullmatch(path.relative_to(folder).as_posix())}
    yield from (Skipped("indexes, logs, lint reports and pending notes", "They are its bookkeeping.") for _ in own)
    about = front_matter(folder / _MANIFEST)
    remote = about.text("identity") if about.text("identity_source") == "git_remote" else ""
    place = Place(about.text("project"), (about.text("repo_path"),), remote)
    yield from read_pages(folder, (path for path in pages if path not in own), place, drafted)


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
