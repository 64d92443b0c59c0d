"""Detects whether a person is in the middle of a git operation in the wiki."""

import os
from pathlib import Path
from typing import NamedTuple

from afterword.store.history import GitFailed, History
from afterword.support.files import signature


class GitOperation(NamedTuple):
    """An unfinished git operation, in words: the state that it leaves, and the command that ends it."""

    state: str
    remedy: str

    def describe(self, wiki: Path) -> str:
        """Return the words for `status`."""
        return f"The wiki in {wiki} is {self.state}, and is left to you. To end that, run {self.remedy} there."


def _stopped_operation(command: str) -> GitOperation:
    return GitOperation(f"in the middle of a `git {command}`", f"`git {command} --continue` or `git {command} --abort`")


# By the file in `.git` that shows it. The first that exists counts.
_OPERATIONS = {
    "rebase-apply/applying": _stopped_operation("am"),
    "rebase-apply": _stopped_operation("rebase"),
    "rebase-merge": _stopped_operation("rebase"),
    "MERGE_HEAD": _stopped_operation("merge"),
    "CHERRY_PICK_HEAD": _stopped_operation("cherry-pick"),
    "REVERT_HEAD": _stopped_operation("revert"),
    "sequencer/todo": GitOperation("in the middle of a series of cherry-picks or reverts", "what `git status` says"),
    "BISECT_START": GitOperation("in the middle of a `git bisect`", "`git bisect reset`"),
    "SQUASH_MSG": GitOperation("in the middle of a `git merge --squash`", "`git commit` or `git reset --merge`"),
}
_DETACHED = GitOperation("on no git branch", "`git switch` with a branch's name")
_UNMERGED = GitOperation("in an unresolved git conflict", "`git add` on each corrected file, or `git reset --merge`")


class GitState:
    """Looks for unfinished git operations in one wiki."""

    def __init__(self, wiki: Path) -> None:
        self._wiki = wiki
        # The index file's signature, and whether it held conflicts.
        self._last_index: tuple[tuple[int, ...], bool] = ((), False)

    def unfinished_operation(self) -> GitOperation | None:
        """Return what the person has yet to finish. Git is run only if its index has changed."""
        folder = _git_folder(self._wiki)
        for name, operation in _OPERATIONS.items():
            if os.access(f"{folder}/{name}", os.F_OK):  # Each save asks, and this raises no error for a missing file.
                return operation
        if _first_line(folder / "HEAD").isalnum():  # A commit's hash, in place of `ref: BRANCH`.
            return _DETACHED
        return _UNMERGED if self._has_conflicts(folder) else None

    def _has_conflicts(self, folder: Path) -> bool:
        """Return whether the index has unmerged files, which is all that `git stash pop` leaves of its conflict."""
        current = signature(f"{folder}/index")
        known, has_conflicts = self._last_index
        if current != known:
            try:
                has_conflicts = bool(History(self._wiki).git("ls-files", "--unmerged"))
            except GitFailed:  # The next commit repairs the index, or reports why it cannot.
                has_conflicts = False
            self._last_index = current, has_conflicts
        return has_conflicts


def common_git_folder(wiki: Path) -> Path:
    """Return the folder that holds the repository's settings. A linked worktree shares its main one's."""
    folder = _git_folder(wiki)
    return folder / _first_line(folder / "commondir")


def _git_folder(wiki: Path) -> Path:
    """Return `.git`, or the folder that it names if it is a file."""
    return wiki / (_first_line(wiki / ".git").removeprefix("gitdir: ") or ".git")


def _first_line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).partition("\n")[0].strip()
    except OSError:
        return ""
