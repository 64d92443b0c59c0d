"""What a lease can be on, and when two spellings mean the same thing."""

import posixpath
import re
import unicodedata
from functools import lru_cache
from itertools import accumulate
from urllib.parse import unquote

from afterword.model.board import TASK_ID

_DRIVE_OR_HOME = re.compile(r"\A(?:[A-Za-z]:|~)/(?!/)")
_WHOLE_FOLDER = re.compile(r"(?:\A|(?<=/))\*\*?(?:/\*)?\Z")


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
    if inner.startswith("/"):
        tail = posixpath.basename(outer) if outer.startswith("/") else outer
        return f"/{tail}/" in f"{inner}/"
    if outer.startswith("/"):
        return any(map(outer.endswith, accumulate(f"/{part}" for part in inner.split("/"))))
    return f"{inner}/".startswith(f"{outer}/")
