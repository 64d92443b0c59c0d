"""Finds the host that an alias in ~/.ssh/config stands for.

`ssh -G` is not asked, since it runs the commands of `Match exec`.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache

from afterword.support.files import signature

_LINE = re.compile(r"^[ \t]*(host|match|include|hostname)[ \t=]+(\S.*)", re.IGNORECASE | re.MULTILINE)


def ssh_host_name(alias: str) -> str:
    """Return the `HostName` that ssh uses for a name in lower case, or the name itself."""
    found = next(_host_names(os.path.expanduser("~/.ssh/config"), alias, set()), alias)
    return found.replace("%h", alias).lower()


def _host_names(path: str, alias: str, visited: set[str]) -> Iterator[str]:
    """Yield each `HostName` that applies to the alias, in a file and in those that it includes."""
    applies = True
    for keyword, values in _unvisited_lines(path, visited):
        if keyword == "host":
            applies = _matches(alias, values)
        elif keyword == "match":
            is_by_host = len(values) == 2 and values[0].lower() in ("host", "originalhost")
            applies = _matches(alias, values[1].split(",")) if is_by_host else values == ["all"]
        elif applies and keyword == "hostname":
            yield values[0]
        elif applies:
            for pattern in values:
                for included in sorted(glob.glob(os.path.expanduser(pattern), root_dir=os.path.expanduser("~/.ssh"))):
                    yield from _host_names(os.path.join(os.path.expanduser("~/.ssh"), included), alias, visited)


def _matches(alias: str, patterns: list[str]) -> bool:
    """Return whether a pattern matches the alias, and none with `!` does."""
    matching = [each for each in patterns if fnmatchcase(alias, each.lower().removeprefix("!"))]
    return bool(matching) and not any(each.startswith("!") for each in matching)


def _unvisited_lines(path: str, visited: set[str]) -> list[tuple[str, list[str]]]:
    """Return a file's lines, or none if it cannot be read or has been already."""
    real = os.path.realpath(path)
    if real in visited or not os.path.isfile(real):
        return []
    visited.add(real)
    try:
        return _read_lines(real, signature(real))
    except OSError:
        return []


@lru_cache(maxsize=64)
def _read_lines(path: str, _signature: tuple[int, ...]) -> list[tuple[str, list[str]]]:
    """Return the keyword and values of each line that bears on host names. `_signature` only keys the cache."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read().replace("\0", "")
    lines = []
    for keyword, rest in _LINE.findall(text):
        with suppress(ValueError):  # A quote is not closed.
            if values := shlex.split(rest, comments=True):
                lines.append((keyword.lower(), values))
    return lines
