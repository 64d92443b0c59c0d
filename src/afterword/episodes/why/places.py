"""Reads a place in a file as people and editors write it, such as `src/app.py:12`."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from afterword.model.errors import Invalid, NotFound
from afterword.text.strings import clip, counted, possible_path

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_LINES = 200
_SUFFIXES = (
    # :12, :12:5, :12-20, :12:5-20:1, :12,20, and grep's :12:text
    re.compile(r":L?(\d{1,9})(?::\d+)?(?:[-–,]L?(\d{1,9}))?(?::.*)?", re.ASCII | re.DOTALL),
    # GitHub's #L12, #L12-L20 and #L12C5-L20C1
    re.compile(r"#L?(\d{1,9})(?:C\d+)?(?:-L?(\d{1,9})(?:C\d+)?)?", re.ASCII),
    # A compiler's (12,5)
    re.compile(r"\((\d{1,9})(?:, ?\d+)?()\):?", re.ASCII),
)


class Place(NamedTuple):
    """Some lines of a file, counted from 1."""

    path: str
    first: int
    last: int


def readings(text: str) -> Iterator[Place]:
    """Yield each way of reading the text as a place, the longest path first. A file's name may have colons too."""
    text = text.strip().strip("`")
    for sign in reversed(list(re.finditer(r"(?<=.)[:#(]", text))):
        for suffix in _SUFFIXES:
            if lines := suffix.fullmatch(text, sign.start()):
                first, last = sorted((int(lines[1]), int(lines[2] or lines[1])))
                yield Place(text[: sign.start()], first, last)


def find_file(path: str, folders: Sequence[str]) -> str:
    """Return the real path of the file that a path names in the first folder that has one, or an empty string."""
    spellings = [path, os.path.expanduser(possible_path(path)), path.removeprefix("@"), path.replace("\\", "/")]
    if path.startswith("file://"):
        spellings.append(unquote(path.removeprefix("file://")))
    files = (os.path.join(folder, possible_path(each)) for each in spellings for folder in folders)
    return next((os.path.realpath(file) for file in files if os.path.isfile(file)), "")


def find_place(candidates: Sequence[Place], folders: Sequence[str]) -> Place:
    """Return the first place whose file exists, with that file's real path. Raise NotFound if there is none."""
    for place in candidates:
        if file := find_file(place.path, folders):
            return place._replace(path=file)
    raise NotFound(
        f"There is no file {clip(candidates[-1].path, 200)!r}.",
        fix="Give its path from this folder or from the repository's root, or an absolute one.",
    )


def read_lines(place: Place, name: str) -> list[str]:
    """Return all lines of the file, split as git splits them. Raise Invalid unless it has the place's first line."""
    try:
        with open(place.path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{name} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES or b"\0" in data:
        problem = f"{name} is binary, or larger than {MAX_FILE_BYTES >> 20} MiB."
        raise Invalid(problem, fix="Its history lists the sessions that changed it.")
    lines = data.decode("utf-8-sig", errors="replace").removesuffix("\n").split("\n") if data else []
    if not 1 <= place.first <= len(lines):
        raise Invalid(f"{name} has {counted(len(lines), 'line')}, so no line {place.first}.", fix="Lines count from 1.")
    if min(place.last, len(lines)) - place.first >= MAX_LINES:
        raise Invalid(f"That is more than {MAX_LINES} lines.", fix="Ask about fewer.")
    return lines
