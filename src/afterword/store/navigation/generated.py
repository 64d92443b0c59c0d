"""The form of an index and of a page's list of links, and how to tell whether a person has changed one.

Each carries a checksum of itself. That leaves out where its links lead, since Obsidian rewrites those after a move.
"""

import hashlib
import posixpath
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote

from afterword.text.markdown import link

INDEX, PERSONAL_INDEX = "index.md", "index.personal.md"
# Git's merge driver for an index: ours stays, unless a person has changed theirs. It repeats `_checksum`.
MERGE_DRIVER = (
    r"""sum=$(tr -d '\r' < %B | sed -e '/^checksum: /d' -e 's/]([^ ]*\.md)//g' | git hash-object --stdin);"""
    r""" grep -q "^checksum: '$sum'" %B || git merge-file %A %O %B"""
)
_CHECKSUM_LINE = re.compile(rb"^checksum: '?([0-9a-f]*)'?\r?\n", re.MULTILINE)
_TARGET = re.compile(rb"\]\([^ \n]*\.md\)")
_LINK_LINE = re.compile(rb"^- .*\]\(([^ \n]*\.md)\).*\n?", re.MULTILINE)
_LINKS_MARK = b"<!-- afterword:links "
_LINKS = re.compile(
    rb"(?:\r?\n)?<!-- afterword:links (?P<checksum>[0-9a-f]{8}) -->\r?\n"
    rb"(?P<body>(?:(?!<!--).*\n)*?)<!-- /afterword:links -->(?:\r?\n)?"
)


def is_index(path: str) -> bool:
    """Return whether a path in the wiki is where an index goes: at its top, or at the top of a project's folder."""
    return path.count("/") < 2 and posixpath.basename(path) in (INDEX, PERSONAL_INDEX)


def relative_link(label: str, target: str, source: str) -> str:
    """Return a link from one of the wiki's files to another, which works in Obsidian and on a forge."""
    return link(label, quote(posixpath.relpath(f"/{target}", posixpath.dirname(f"/{source}"))))


def with_checksum(index: bytes) -> bytes:
    """Return an index with the right value in its `checksum` line."""
    return _CHECKSUM_LINE.sub(b"checksum: '%s'\n" % _checksum(index), index, 1)


def was_generated(index: bytes) -> bool:
    """Return whether Afterword wrote an index, whatever has been done to it since."""
    return bool(_CHECKSUM_LINE.search(index))


def is_untouched(index: bytes) -> bool:
    """Return whether an index is as Afterword wrote it."""
    found = _CHECKSUM_LINE.search(index)
    return found is not None and found[1] == _checksum(index)


def with_links(page: bytes, items: Sequence[str]) -> bytes:
    """Return a page's file with this list of links at its end. One that a person has changed is part of their text."""
    body = "".join(["\n## Links\n\n", *(f"- {item}\n" for item in items), "\n"]).encode()
    block = b"\n<!-- afterword:links %s -->\n%s<!-- /afterword:links -->\n" % (_checksum(body)[:8], body)
    if items and block in page:
        return page
    bare = without_links(page)
    return bare + block if items and bare.endswith(b"\n") and _LINKS_MARK not in bare else bare


def without_links(page: bytes) -> bytes:
    """Return a page's file as the journal has it: without Afterword's list of links."""
    found = _LINKS.search(page) if _LINKS_MARK in page else None
    if found is None or found["checksum"] != _checksum(found["body"])[:8]:
        return page
    return page[: found.start()] + page[found.end() :]


def text_without_links(text: str) -> str:
    """Return a text without a list of links that was copied along with it."""
    return without_links(text.encode()).decode() if _LINKS_MARK.decode() in text else text


def without_link_lines(path: str, data: bytes, must_go: Callable[[str, str], bool]) -> bytes:
    """Return a file without the generated links that `must_go`, which is given each one's target and line."""

    def filtered(line: re.Match[bytes]) -> bytes:
        target = posixpath.join(posixpath.dirname(path), unquote(line[1].decode(errors="replace")))
        return b"" if must_go(posixpath.normpath(target), line[0].decode(errors="replace")) else line[0]

    if is_index(path) and was_generated(data):
        return _LINK_LINE.sub(filtered, data)
    found = _LINKS.search(data) if _LINKS_MARK in data else None
    if found is None or (body := _LINK_LINE.sub(filtered, found["body"])) == found["body"]:
        return data
    bare = without_links(data)
    return bare if bare != data else data[: found.start("body")] + body + data[found.end("body") :]


def _checksum(data: bytes) -> bytes:
    """Return the name that git would give the text, less its checksum and its links' targets."""
    text = _TARGET.sub(b"", _CHECKSUM_LINE.sub(b"", data.replace(b"\r", b"")))
    return hashlib.sha1(b"blob %d\0%s" % (len(text), text), usedforsecurity=False).hexdigest().encode()
