"""Asks git, read-only and within one time limit, which commit wrote a line, and what a commit holds."""

import codecs
import os
import re
import subprocess
import time
from datetime import UTC, datetime
from typing import NamedTuple

from afterword.model.errors import Unavailable
from afterword.projects.git import try_git
from afterword.redaction.cleaning import clean
from afterword.text.strings import clip

TIMEOUT_SECONDS = 10
_MAX_EARLIER_COMMITS = 20
_BLAMED_LINE = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+).*?^filename ([^\n]*)\n\t", re.MULTILINE | re.DOTALL)


class GitCommit(NamedTuple):
    """A commit as git has it, unredacted. A rebase keeps `authored`, and renews `committed`."""

    hash: str
    author: str
    authored: datetime
    committed: datetime
    subject: str
    body: str
    files: list[str]
    # A shallow clone's oldest commit seems to have written every older line.
    hides_history: bool


class Blame(NamedTuple):
    """The commit that wrote a line, and the file that it was in then. The hash is empty if it is uncommitted."""

    hash: str
    path: str


class GitHistory:
    """One checkout's history. Every method raises Unavailable once the time for all of them is up."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._deadline = time.monotonic() + TIMEOUT_SECONDS

    def commit(self, name: str) -> GitCommit | None:
        """Return the commit that a hash or a name such as HEAD stands for, if there is one."""
        if "\0" in name:  # No argument can hold one.
            return None
        found = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        hash = found.stdout.decode(errors="replace").strip()
        if found.returncode or not hash.isalnum():
            return None
        format = "--format=%P%x00%an%x00%at%x00%ct%x00%s%x00%b"
        output = self._text(
            "log", "-1", "--encoding=UTF-8", format, "--root", "--name-only", "--no-renames", "-z", hash, "--"
        )
        parents, author, authored, committed, subject, body, *files = output.split("\0")
        hides_history = not parents and self._text("rev-parse", "--is-shallow-repository").strip() == "true"
        paths = [path.removeprefix("\n") for path in files if path.strip()]
        return GitCommit(hash, author, _time(authored), _time(committed), subject, body.strip(), paths, hides_history)

    def blame(self, path: str, first: int, last: int) -> dict[int, Blame]:
        """Return where lines come from, by number, through moves, renames and changes of white space.

        It is empty for a file that git does not track.
        """
        if not self._text("ls-files", "-z", "--", path) or not self._has_commits():
            return {}
        options = ("--line-porcelain", "--no-textconv", "-w", "-M", "-C", "-L", f"{first},{last}")
        return {
            int(number): Blame(hash.decode() if hash.strip(b"0") else "", _unquoted(name))
            for hash, number, name in _BLAMED_LINE.findall(self._output("blame", *options, "--", path))
        }

    def previous_change(self, path: str, commit: GitCommit | None) -> datetime | None:
        """Return when the file was last committed before this commit was written or, without one, before now."""
        if commit is None and not self._has_commits():
            return None
        start = commit.hash if commit else "HEAD"
        log = self._text("log", f"-{_MAX_EARLIER_COMMITS}", "--no-merges", "--format=%H %at", start, "--", path)
        times = [_time(each) for hash, _, each in (line.partition(" ") for line in log.splitlines()) if hash != start]
        # A rebase may have put later commits below it.
        return max((each for each in times if commit is None or each <= commit.authored), default=None)

    def added_lines(self, commit: GitCommit, path: str) -> list[str]:
        """Return the lines that a commit added to a file."""
        options = ("--format=", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "-w")
        hunks = self._text("show", *options, commit.hash, "--", path).partition("\n@@")[2]
        return [line[1:] for line in hunks.split("\n") if line.startswith("+")]

    def is_ancestor(self, hash: str, commit: GitCommit) -> bool:
        """Return whether the commit's history has one with this hash."""
        return self._run("merge-base", "--is-ancestor", "--end-of-options", hash, commit.hash).returncode == 0

    def _has_commits(self) -> bool:
        return self._run("rev-parse", "--verify", "--quiet", "HEAD").returncode == 0

    def _text(self, *arguments: str) -> str:
        return self._output(*arguments).decode(errors="replace")

    def _output(self, *arguments: str) -> bytes:
        done = self._run(*arguments)
        if done.returncode:
            said = clip(clean(done.stderr.decode(errors="replace")), 200)
            raise Unavailable(f"`git {arguments[0]}` failed: {said}", fix="Run it in the checkout to see more.")
        return done.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        time_left = self._deadline - time.monotonic()
        if time_left <= 0 or (done := try_git(self._root, *arguments, timeout=time_left)) is None:
            problem = f"git could not be run, or took more than {TIMEOUT_SECONDS} s."
            raise Unavailable(problem, fix="A file's history lists the sessions that changed it.")
        return done


def _time(seconds: str) -> datetime:
    """Return the time of a Unix timestamp. A commit may have a damaged one, which counts as 0."""
    return datetime.fromtimestamp(int(seconds) if seconds.isdigit() and len(seconds) <= 11 else 0, UTC)


def _unquoted(name: bytes) -> str:
    """Return a file's name. Git writes an unusual one as a string of C."""
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)
