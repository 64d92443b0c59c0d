"""Commits the wiki to git. The history only follows the journal, so a git failure loses nothing."""

import hashlib
import os
import subprocess
import time
from collections.abc import Callable, Set
from contextlib import suppress
from pathlib import Path

from afterword.store.navigation.generated import is_index
from afterword.support.files import signature
from afterword.text.strings import counted

# A person's own `git commit` holds a lock while their editor is open.
_MAX_LOCK_AGE_SECONDS = 600
_LOCKS = ("*.lock", "packed-refs.new", "refs/**/*.lock", "logs/**/*.lock", "objects/*.lock", "objects/info/*.lock")
_OPTIONS = (
    "user.name=Afterword",
    "user.email=afterword@localhost",
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    # By default a power cut can leave a branch that names an empty object, and no commit works after that.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    # No git process may outlive the server.
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
)


class GitFailed(OSError):
    """Git could not be run, or exited with an error."""


class History:
    """The wiki's git repository."""

    def __init__(self, wiki: Path) -> None:
        self._wiki = wiki
        self._locks_at_start = {signature(str(lock)) for lock in self._locks()}

    def repair(self) -> None:
        """Create the repository if need be, and put right what a killed git has left."""
        self._remove_abandoned_locks()
        # It is the last thing that `init` makes, which may have been killed.
        if not (self._wiki / ".git/objects").exists() and not (self._wiki / ".git").is_file():
            self.git("init", "--quiet", "--initial-branch=main")
        if (index := self._wiki / ".git/index").exists() and not _is_intact(index.read_bytes()):
            index.unlink()
            self.git("reset", "--quiet")

    def changed(self) -> list[str]:
        """Return the paths of uncommitted files, after creating or repairing the repository if need be."""
        self.repair()
        status = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return [os.fsdecode(line[3:]) for line in status.split(b"\0")]

    def commit(self, is_checked: Callable[[str], bool], may_wait: Set[str] = frozenset()) -> bool:
        """Commit the deleted pages, and the changed ones that `is_checked` vouches for.

        Return False, and commit nothing, if all of them `may_wait`.
        """
        changed = self.changed()
        paths = [p for p in changed if p.lower().endswith(".md") and (is_checked(p) or not (self._wiki / p).exists())]
        if may_wait >= set(paths):
            return not paths
        listed = b"\0".join(map(os.fsencode, paths))
        self.git("update-index", "--add", "--remove", "-z", "--stdin", feed=listed)
        staged = set(map(os.fsdecode, self.git("diff", "--cached", "--name-only", "--no-renames", "-z").split(b"\0")))
        if ours := [path for path in paths if path in staged]:
            # What a person has staged is theirs to commit. Naming paths is slow, so it is done only then.
            only = ["--pathspec-from-file=-", "--pathspec-file-nul"] if staged - {"", *ours} else []
            pages = [path for path in ours if not is_index(path)] or ours
            subject = pages[0] if len(pages) == 1 else counted(len(pages), "page")
            feed = b"\0".join(map(os.fsencode, ours))
            self.git("commit", "--quiet", "--message", f"Update {subject}", *only, feed=feed)
        return True

    def _remove_abandoned_locks(self) -> None:
        for lock in self._locks():
            with suppress(FileNotFoundError):
                # One from the future was made before the clock was set back.
                if (
                    signature(str(lock)) in self._locks_at_start
                    or abs(time.time() - lock.stat().st_mtime) > _MAX_LOCK_AGE_SECONDS
                ):
                    lock.unlink()

    def _locks(self) -> list[Path]:
        return [lock for pattern in _LOCKS for lock in (self._wiki / ".git").glob(pattern)]

    def git(self, *arguments: str, feed: bytes = b"", timeout: float | None = 120) -> bytes:
        """Run git in the wiki with `feed` as its input, and return its output. Raise GitFailed if it fails."""
        command, environment = git_command(*arguments)
        try:
            done = subprocess.run(
                command, cwd=self._wiki, env=environment, input=feed, capture_output=True, timeout=timeout
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFailed(f"git could not be run: {error}") from error
        if done.returncode:
            raise GitFailed(done.stderr.decode(errors="replace").strip().partition("\n")[0])
        return done.stdout


def _is_intact(index: bytes) -> bool:
    """Return whether git's index file is intact, which git does not check itself.

    The file ends with a hash of the rest, or by a setting with zeros.
    """
    hashes = (hashlib.new(name, index[:-size]).digest() for name, size in (("sha1", 20), ("sha256", 32)))
    return index.startswith(b"DIRC") and (index.endswith(bytes(20)) or any(map(index.endswith, hashes)))


def git_command(*arguments: str) -> tuple[list[str], dict[str, str]]:
    """Return a git command line and its environment, to be run in the wiki."""
    # A server started from inside a git hook inherits GIT_DIR and the like, which name the user's repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_DIR": ".git", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
    return ["git", *(part for option in _OPTIONS for part in ("-c", option)), *arguments], environment
