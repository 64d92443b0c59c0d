"""Asks git, read-only, where a file or a symbol went."""

import re
from collections.abc import Iterator
from functools import lru_cache

from afterword.projects.git import git
from afterword.support.files import signature

_MAX_RENAMES = 5
_MAX_FILES = 200


def renamed_to(root: str, file: str) -> Iterator[str]:
    """Each later name of the file, committed or staged."""
    staged = _renames(git(root, "diff", "--cached", "--find-renames", "--diff-filter=R", "--name-status", "-z"))
    for _ in range(_MAX_RENAMES):
        if not (file := staged.get(file) or _committed_rename(root, file, _head(root))):
            return
        yield file


def former_names(root: str, file: str) -> list[str]:
    """Newest first."""
    log = (
        git(root, "log", "--follow", "--format=", "--diff-filter=R", "--name-status", "-z", "--", file) if root else []
    )
    return list(_renames(log))[:_MAX_RENAMES]


def uncommitted_files(root: str) -> list[str]:
    """A file that was moved without git is among these."""
    untracked = git(root, "ls-files", "--others", "--exclude-standard", "-z")
    added = git(root, "diff", "--cached", "--no-renames", "--diff-filter=A", "--name-only", "-z")
    return [*added, *untracked][:_MAX_FILES]


def defined_in(root: str, symbol: str) -> list[str]:
    """The files that name it."""
    name = re.split(r"\.|::|#", symbol)[-1]
    return git(root, "grep", "--untracked", "-I", "-l", "-z", "-w", "-F", "-e", name)[:_MAX_FILES]


def _head(root: str) -> object:
    """It changes with each commit and checkout."""
    return signature(f"{root}/.git/logs/HEAD") or tuple(git(root, "rev-parse", "HEAD"))


@lru_cache(maxsize=1024)
def _committed_rename(root: str, file: str, _head: object) -> str:
    for commit in git(root, "log", "-1", "--format=%H", "-z", "--no-renames", "--diff-filter=D", "--", file):
        shown = git(root, "show", "--format=", "--find-renames", "--diff-filter=R", "--name-status", "-z", commit)
        return _renames(shown).get(file, "")
    return ""


def _renames(fields: list[str]) -> dict[str, str]:
    return dict(zip(fields[1::3], fields[2::3], strict=False))
