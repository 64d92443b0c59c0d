"""Decides which leased resources (paths, globs, names and task ids) are the same, and which overlap."""

import posixpath
import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import accumulate
from urllib.parse import unquote

from afterword.model.board import TASK_ID

_DRIVE_OR_HOME = re.compile(r"\A(?:[A-Za-z]:|~)/(?!/)")
_WHOLE_FOLDER = re.compile(r"(?:\A|(?<=/))\*\*?(?:/\*)?\Z")
_GLOB = re.compile(r"[*?\[{]")
_CHOICES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(r"[*?]|\[[^\]]*\]")
_FILE_NAME = re.compile(r".+\.(?!d\Z)[a-z]\w*")
# How many folders down an absolute path a repository may begin.
_MAX_ROOT_DEPTH = 12


def normalise(resource: str) -> str:
    """Return a path with forward slashes and no redundant parts. A name is returned as it is."""
    path = unquote(resource.removeprefix("file://")) if resource.startswith("file:///") else resource
    path = _DRIVE_OR_HOME.sub("/", path.replace("\\", "/"))
    if is_name(path):
        return resource
    path = posixpath.normpath(_WHOLE_FOLDER.sub("", path)).replace("//", "/")
    return "." if path == "/" else path


def is_name(resource: str) -> bool:
    """Return whether it is a name such as `deploy:staging`, which is never taken for a path."""
    return ":" in resource.partition("/")[0]


@lru_cache(maxsize=4096)  # Each edit's hook compares its paths with every lease.
def comparable(resource: str) -> str:
    """Return the form that all its spellings share. A teammate's file system may ignore case and Unicode form."""
    return unicodedata.normalize("NFD", normalise(resource)).casefold()


def covers(resource: str, other: str) -> bool:
    """Return whether a lease on `resource` may include `other`. A folder covers all that is in it.

    A path that is still absolute was in no known checkout. The repository may begin at any of its folders.
    """
    outer, inner = comparable(resource), comparable(other)
    if any(is_name(each) or TASK_ID.fullmatch(each) for each in (outer, inner)):
        return f"{inner}/".startswith(f"{outer}/")
    if outer == ".":
        return True
    if _GLOB.search(outer) and _globs_match(outer, inner, both_ways=False):
        return True
    if inner.startswith("/"):
        tail = posixpath.basename(outer) if outer.startswith("/") else outer
        return f"/{tail}/" in f"{inner}/"
    if outer.startswith("/"):
        return any(map(outer.endswith, accumulate(f"/{part}" for part in inner.split("/"))))
    return f"{inner}/".startswith(f"{outer}/")


def overlap(one: str, other: str) -> bool:
    """Return whether two leases may include the same thing, as `src/a*` and `src/*.py` do."""
    if covers(one, other) or covers(other, one):
        return True
    pair = comparable(one), comparable(other)
    if any(is_name(each) or TASK_ID.fullmatch(each) for each in pair):
        return False
    return any(map(_GLOB.search, pair)) and _globs_match(*pair, both_ways=True)


def _globs_match(outer: str, inner: str, *, both_ways: bool) -> bool:
    """Return whether `outer` matches `inner` or a folder above it. With `both_ways`, whether they share any path."""
    return any(_parts_match(ours, theirs, both_ways) for ours in _expansions(outer) for theirs in _expansions(inner))


def _expansions(path: str) -> list[list[str]]:
    """Return the parts of each path that it may stand for, from the repository's root."""
    # Only the first braces are spelled out, since each further pair would multiply the expansions.
    group = _CHOICES.search(path)
    spellings = [path.replace(group[0], choice, 1) for choice in group[1].split(",")] if group else [path]
    expansions = []
    for spelling in spellings:
        plain = re.sub(r"\*\*(?=[^/*])", "**/*", _CHOICES.sub("*", spelling))
        parts = plain.strip("/").split("/")
        starts = range(min(len(parts), _MAX_ROOT_DEPTH)) if path.startswith("/") else [0]
        expansions += [parts[start:] for start in starts]
    return expansions


def _parts_match(outer: list[str], inner: list[str], both_ways: bool) -> bool:
    """Walk both paths a part at a time, where `**` stands for any number of parts."""
    pending, seen = [(0, 0)], set()
    while pending:
        position = pending.pop()
        if position in seen:
            continue
        seen.add(position)
        outer_index, inner_index = position
        outer_ended, inner_ended = outer_index == len(outer), inner_index == len(inner)
        if outer_ended or inner_ended:
            # What is left of the longer path is inside the shorter one, if that can be a folder.
            is_inside_outer = outer_ended and (inner_ended or not _FILE_NAME.fullmatch(outer[-1]))
            is_inside_inner = both_ways and inner_ended and not _FILE_NAME.fullmatch(inner[-1])
            if is_inside_outer or is_inside_inner:
                return True
        elif outer[outer_index] == "**" or (both_ways and inner[inner_index] == "**"):
            pending += [(outer_index + 1, inner_index), (outer_index, inner_index + 1)]
        elif _part_matches(outer[outer_index], inner[inner_index], both_ways):
            pending.append((outer_index + 1, inner_index + 1))
    return False


def _part_matches(outer: str, inner: str, both_ways: bool) -> bool:
    """Return whether the pattern `outer` matches one part of a path. With `both_ways`, `inner` may be a pattern too."""
    # Brackets can be part of a real name, as in `app/[id]`.
    if outer == inner or fnmatchcase(inner, outer) or (both_ways and fnmatchcase(outer, inner)):
        return True
    if not both_ways or not all("*" in each or "?" in each for each in (outer, inner)):
        return False
    # Two patterns can fit one name unless they begin or end differently.
    ours, theirs = _WILDCARD.split(outer), _WILDCARD.split(inner)
    begin_alike = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    end_alike = ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1])
    return begin_alike and end_alike
