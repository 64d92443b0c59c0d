"""Asks git, read-only, where a file or a symbol went."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from afterword.projects.git import run_git
from afterword.support.files import signature

_MAX_RENAMES = 5
_MAX_FILES = 200
_MAX_NAMES_PER_SEARCH = 500


class _Changes(NamedTuple):
    """How a checkout differs from its last commit."""

    # The new name of each file whose rename is staged.
    renamed: dict[str, str]
    # Added, untracked, or the new name of a rename.
    new: list[str]
    modified: list[str]
    deleted: set[str]


class MoveFinder:
    """Finds where code went in one checkout, as it is at one moment.

    Both `git status` and `git grep` visit every file. The first runs once for a finder, and the second once for the
    names that nobody has asked about since the last commit.
    """

    def __init__(self, root: str) -> None:
        self._root = root

    @property
    def new_files(self) -> list[str]:
        """The added and the untracked files. A file that was moved without git is among them."""
        return self._changes.new[:_MAX_FILES]

    def later_names(self, file: str) -> Iterator[str]:
        """Yield each later name of the file, committed or staged."""
        for _ in range(_MAX_RENAMES):
            if file in self._changes.deleted:
                return
            file = self._changes.renamed.get(file) or _committed_rename(self._root, file, self._head)
            if not file:
                return
            yield file

    def files_mentioning(self, symbol: str, *, also: Iterable[str] = ()) -> list[str]:
        """Return the files that may mention the symbol's last name. If that takes a search, `also` joins it."""
        known = _mentions(self._root, self._head)
        uncommitted = [*self._changes.modified[:_MAX_FILES], *self.new_files]
        name = _last_name(symbol)
        if name not in known:
            names = [each for each in dict.fromkeys([name, *map(_last_name, also)]) if each not in known]
            found = self._grep(names[:_MAX_NAMES_PER_SEARCH])
            # A file that differs from the commit now may be restored later, with a name that it now lacks.
            restorable = [*uncommitted, *sorted(self._changes.deleted)[:_MAX_FILES]]
            known |= {each: [*files, *restorable] for each, files in found.items()}
        return list(dict.fromkeys([*known[name], *uncommitted]))

    def _grep(self, names: list[str]) -> dict[str, list[str]]:
        """Return the first files that have each name as a whole word."""
        patterns = (argument for name in names for argument in ("-e", name))
        options = ("--untracked", "--no-line-number", "--no-column", "--no-color", "-I", "-o", "-z", "-w", "-F")
        output = "\0".join(run_git(self._root, "grep", *options, *patterns))
        files: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for file, name in re.findall(r"([^\0]+)\0([^\n]*)\n", output):
            files[name][file] = None
        return {name: list(files[name])[:_MAX_FILES] for name in names}

    @cached_property
    def _head(self) -> object:
        """A value that changes with each commit and checkout."""
        return signature(f"{self._root}/.git/logs/HEAD") or tuple(run_git(self._root, "rev-parse", "HEAD"))

    @cached_property
    def _changes(self) -> _Changes:
        options = ("--porcelain", "-z", "--find-renames", "--untracked-files=all", "--ignore-submodules=all")
        fields = iter(run_git(self._root, "status", *options, "--", "."))
        changes = _Changes({}, [], [], set())
        for entry in fields:
            state, path = entry[:2], entry[3:]
            if "R" in state or "C" in state:
                changes.renamed[next(fields, "")] = path
            if "D" in state:
                changes.deleted.add(path)
            elif state.strip(" MTU"):
                changes.new.append(path)
            else:
                changes.modified.append(path)
        return changes


def former_names(root: str, file: str) -> list[str]:
    """Return the file's earlier names, newest first."""
    if not root:
        return []
    log = run_git(root, "log", "--follow", "--format=", "--diff-filter=R", "--name-status", "-z", "--", file)
    return list(_parse_renames(log))[:_MAX_RENAMES]


def _last_name(symbol: str) -> str:
    return re.split(r"\.|::|#", symbol)[-1]


@lru_cache(maxsize=16)
def _mentions(_root: str, _head: object) -> dict[str, list[str]]:
    """Return the cache of the files that mention each name, for one checkout at one commit."""
    return {}


@lru_cache(maxsize=1024)
def _committed_rename(root: str, file: str, _head: object) -> str:
    """Return the name that a commit gave the file, or "". `_head` only keys the cache."""
    for commit in run_git(root, "log", "-1", "--format=%H", "-z", "--no-renames", "--diff-filter=D", "--", file):
        return _renames_in(root, commit, _head).get(file, "")
    return ""


@lru_cache(maxsize=16)
def _renames_in(root: str, commit: str, _head: object) -> dict[str, str]:
    """Return the new name of each file that a commit renamed. `_head` only keys the cache."""
    return _parse_renames(
        run_git(root, "show", "--format=", "--find-renames", "--diff-filter=R", "--name-status", "-z", commit)
    )


def _parse_renames(fields: list[str]) -> dict[str, str]:
    """Return the new name for each old one in the output of `--name-status -z`."""
    return dict(zip(fields[1::3], fields[2::3], strict=False))
