"""Keeps a grouping's links in a file, so that after a start a long history need not be linked again.

The file holds only numbers, and is derived: without it, the same episodes take longer to find.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.episodes.grouping import Link
from afterword.hook.transport import BUILD
from afterword.support.files import write_atomically

# The file is written once it would spare this many more links. Each takes about half a millisecond.
MIN_LINKS_GAINED = 40


class _File(Struct, frozen=True):
    # Another install may link by other rules, and another generation of the index may have other segments.
    build: str
    generation: str
    links: list[Link]


class SavedLinks:
    """The file of one user's links in one project."""

    def __init__(self, path: Path, generation: str) -> None:
        self._path, self._generation = path, generation
        self._links: list[Link] = []

    def load(self) -> Sequence[Link]:
        """Return the links in the file, or none if it is missing, damaged or outdated."""
        with suppress(OSError, ValueError):
            file = msgspec.msgpack.decode(self._path.read_bytes(), type=_File)
            is_sound = all(0 <= link.episode <= position for position, link in enumerate(file.links))
            if is_sound and (file.build, file.generation) == (BUILD, self._generation):
                self._links = file.links
        return self._links

    def update(self, links: list[Link]) -> None:
        """Write the links, if the file lacks many of them."""
        older = links[:-MIN_LINKS_GAINED]
        if older != self._links[: len(older)]:
            self._links = links
            with suppress(OSError):
                data = msgspec.msgpack.encode(_File(BUILD, self._generation, links))
                write_atomically(self._path, data, durable=False)
