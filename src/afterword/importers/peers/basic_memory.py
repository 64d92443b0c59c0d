"""Reads a project's folder of notes of basic-memory 0.24."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from afterword.agents.agent import folder_from
from afterword.agents.payload import Payload
from afterword.importers.documents import read_text
from afterword.importers.peers.markdown import front_matter, page_files, read_pages
from afterword.importers.peers.peer import Peer, Place, Record
from afterword.model.errors import Invalid
from afterword.projects.checkout import examine_folder

_SAMPLE_FILES = 20
_MIN_SHARE = 0.8


def _projects() -> dict[Path, str]:
    """Return the names of basic-memory's projects, by their folders."""
    listed = Payload(None)
    with suppress(Invalid):
        config = folder_from("BASIC_MEMORY_CONFIG_DIR", ".basic-memory", "config.json")()
        listed = Payload.parse(read_text(config))["projects"]
    names = listed.value if isinstance(listed.value, dict) else ()
    folders = {listed.text(name) or listed[name].text("path"): name for name in names}
    found = {Path(folder).expanduser().resolve(): name for folder, name in folders.items() if folder}
    return found or {folder_from("BASIC_MEMORY_HOME", "basic-memory")().resolve(): "main"}


def _is_note(path: Path) -> bool:
    """Return whether the page has basic-memory's front matter.

    A site generator's pages have permalinks too, which start with a slash.
    """
    fields = front_matter(path)
    return bool(fields["type"]) and fields.text("permalink")[:1] not in ("", "/")


def recognises(path: Path) -> bool:
    """Return whether the folder is one of basic-memory's projects, or mostly holds its notes."""
    sample = list(itertools.islice(page_files(path), _SAMPLE_FILES)) if path.is_dir() else []
    return bool(sample) and (path.resolve() in _projects() or sum(map(_is_note, sample)) >= _MIN_SHARE * len(sample))


def read(path: Path) -> Iterator[Record]:
    """Return the folder's notes as memories."""
    name = _projects().get(path, "main")
    checkout = examine_folder(str(path))[0]
    # At the top of a repository, the notes are all that it holds.
    is_in_code = path in _projects() and checkout.clone and checkout.root != str(path)
    return read_pages(
        path, page_files(path), Place("" if name == "main" else name, (checkout.root,) if is_in_code else ())
    )


PEER = Peer(
    name="basic-memory",
    label="basic-memory's notes",
    recognises=recognises,
    read=read,
    places=lambda: list(_projects()),
    keeps_pages=True,
)
