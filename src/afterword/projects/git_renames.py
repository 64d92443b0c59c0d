"""Asks git, read-only, where a file or a symbol went."""

import re
from collections.abc import Iterator
from functools import lru_cache

from afterword.projects.git import run_git
from afterword.support.files import signature

_MAX_RENAMES = 5
_MAX_FILES = 200


def later_names(root: str, file: str) -> Iterator[str]:
    """Yield each later name of the file, committed or staged."""
    staged = _parse_renames(
        run_git(root, "diff", "--cached", "--find-renames", "--diff-filter=R", "--name-status", "-z")
    )
    for _ in range(_MAX_RENAMES):
        file = staged.get(file) or _committed_rename(root, file, _head_state(root))
        if not file:
            return
        yield file


def former_names(root: str, file: str) -> list[str]:
    """Return the file's earlier names, newest first."""
    if not root:
        return []
    log = run_git(root, "log", "--follow", "--format=", "--diff-filter=R", "--name-status", "-z", "--", file)
    return list(_parse_renames(log))[:_MAX_RENAMES]


def uncommitted_files(root: str) -> list[str]:
    """Return the added and the untracked files. A file that was moved without git is among them."""
    untracked = run_git(root, "ls-files", "--others", "--exclude-standard", "-z")
    added = run_git(root, "diff", "--cached", "--no-renames", "--diff-filter=A", "--name-only", "-z")
    return [*added, *untracked][:_MAX_FILES]


def files_mentioning(root: str, symbol: str) -> list[str]:
    """Return the files that mention the symbol's last name as a whole word."""
    name = re.split(r"\.|::|#", symbol)[-1]
    return run_git(root, "grep", "--untracked", "-I", "-l", "-z", "-w", "-F", "-e", name)[:_MAX_FILES]


def _head_state(root: str) -> object:
    """Return a value that changes with each commit and checkout."""
    return signature(f"{root}/.git/logs/HEAD") or tuple(run_git(root, "rev-parse", "HEAD"))


@lru_cache(maxsize=1024)
def _committed_rename(root: str, file: str, _head: object) -> str:
    """Return the name that a commit gave the file, or "". `_head` only keys the cache."""
    for commit in run_git(root, "log", "-1", "--format=%H", "-z", "--no-renames", "--diff-filter=D", "--", file):
        shown = run_git(root, "show", "--format=", "--find-renames", "--diff-filter=R", "--name-status", "-z", commit)
        return _parse_renames(shown).get(file, "")
    return ""


def _parse_renames(fields: list[str]) -> dict[str, str]:
    """Return the new name for each old one in the output of `--name-status -z`."""
    return dict(zip(fields[1::3], fields[2::3], strict=False))
