"""Finds the files in the wiki that are copies of a page, as sync tools, merge tools and people make them."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from afterword.model.statement import jaccard
from afterword.store import page as pages
from afterword.store.local.folder import WikiFolder
from afterword.store.navigation.generated import is_index
from afterword.store.sql.system_queries import KnownFile
from afterword.support.text_io import read_user_text
from afterword.text.terms import content_terms

# What tools add to a file's name, and people do not.
_ADDED_BY_A_TOOL = re.compile(
    r"""\.sync-conflict-\d{8}-\d{6}(?:-\w+)?          # Syncthing
      | \ \((?=[^()]*(?:[ck]onfli[ck]?t|конфликт|冲突|衝突|競合|충돌))(?=[^()]*\d{4}-?\d\d-?\d\d)[^()]*\)
                                                      # Dropbox, Nextcloud, Obsidian Sync, Seafile
      | \ ?[(\[](?:case\ )?conflict(?:ed\ copy)?(?:\ \d+)?[)\]]    # Dropbox, Google Drive
      | _conflict-\d{8}-\d{6}                         # ownCloud
      | _(?-i:BACKUP|BASE|LOCAL|REMOTE)_\d+           # git mergetool
      | (?<=\.md)\.(?:orig|conflict\d+)$              # git mergetool, rclone
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Nearly all are such, and this is far quicker to match.
_PLAIN_NAME = re.compile(r"[a-z0-9/-]+\.md")
# What iCloud, Google Drive, OneDrive (the machine's name) and file managers add, and people may.
_ADDED_BY_ANYONE = re.compile(r"(?: \d{1,2}| ?\(\d{1,2}\)|(?: - |[ _-])\(?[Cc]opy\)?(?: \(?\d+\)?)?|-[A-Z][\w '’-]*)$")
_ID = re.compile(r"""^id: *["']?([0-9A-Za-z]{12})\b""", re.MULTILINE)
# The share of its words that a copy has in common with its page.
_MIN_OVERLAP = 1 / 3


class Content(NamedTuple):
    """The id and the body of a markdown file."""

    id: str
    body: str


def read_content(folder: WikiFolder, path: str) -> Content:
    """Return a file's id and text, even if its front matter is not valid YAML."""
    try:
        front, body = pages.split("\n".join(read_user_text(folder.read(path)).splitlines()))
    except (OSError, UnicodeError):
        return Content("", "")
    id = _ID.search(front)
    return Content(id[1] if id else "", body)


def find_copies(folder: WikiFolder, present: Collection[str], known: Mapping[str, KnownFile]) -> dict[str, str]:
    """Return the path of each copy, with that of its original. The order in which files came does not matter."""
    read = cache(lambda path: read_content(folder, path))
    copies = _copies_named_by_a_tool(present)
    unknown = (path for path in present if path not in known and path not in copies)
    new = {path for path in unknown if path.lower().endswith(".md") and not is_index(path)}
    if not new:
        return copies

    for path, original in _copies_with_longer_names(present, new, read):
        copies.setdefault(path, original)

    # By memory id, its file. Of several new ones, the one that Afterword named comes first.
    originals = {file.memory: path for path, file in known.items() if path in present and path not in copies}
    for path in sorted(new - copies.keys(), key=lambda path: (f"{read(path).id}.md" not in path, len(path), path)):
        id = read(path).id
        original = originals.setdefault(id, path) if id else path
        if original == path or read(original).id != id:
            continue
        if original.startswith(posixpath.splitext(path)[0]):  # The copy came first, and was taken for the page.
            copies[original], originals[id] = path, path
        elif _is_copy(path, read(path), original, read(original)):
            copies[path] = original
    return copies


def _copies_named_by_a_tool(present: Collection[str]) -> dict[str, str]:
    """Return the copies that their names alone give away, each with its original."""
    copies = {}
    for path in present:
        original = path if _PLAIN_NAME.fullmatch(path) else _ADDED_BY_A_TOOL.sub("", path)
        if original != path and original in present:
            copies[path] = original
    return copies


def _copies_with_longer_names(
    present: Collection[str], new: set[str], read: Callable[[str], Content]
) -> Iterator[tuple[str, str]]:
    """Yield each file whose name extends another's and whose content matches it, if either of them is new."""
    for path in present:
        for original in _shorter_names(path):
            if original in present and (path in new or original in new):
                ours, theirs = read(path), read(original)
                if ours.id == theirs.id and (ours.id or _are_alike(ours, theirs)):
                    yield path, original


def _is_copy(path: str, content: Content, original: str, original_content: Content) -> bool:
    """Return False for a page that was copied to another project, or as a template for something else."""
    project, its_project = path.partition("/")[0], original.partition("/")[0]
    if project != its_project:
        added = project.removeprefix(its_project)
        return added != project and bool(_ADDED_BY_A_TOOL.fullmatch(added) or _ADDED_BY_ANYONE.fullmatch(added))
    name = posixpath.splitext(posixpath.basename(original))[0]
    is_named_as_a_copy = name in posixpath.basename(path) or _ADDED_BY_A_TOOL.search(path) is not None
    return is_named_as_a_copy or _are_alike(content, original_content)


def _shorter_names(path: str) -> list[str]:
    """Return the paths that this one may have been made from."""
    stem, extension = posixpath.splitext(path)
    names, start = [], stem.rfind("/") + 1
    while added := _ADDED_BY_ANYONE.search(stem, start):
        names.append(stem[: added.start()] + extension)
        start = added.start() + 1
    return names


def _are_alike(first: Content, second: Content) -> bool:
    return jaccard(content_terms(first.body), content_terms(second.body)) >= _MIN_OVERLAP
