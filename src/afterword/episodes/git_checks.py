"""Compares an episode with a checkout as it is now. Nothing is cached, and a check that takes too long is left out."""

import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from afterword.episodes.episode import Episode
from afterword.exclusions.capture_rules import rules_in
from afterword.projects.checkout import head_moved_after
from afterword.projects.git import try_git
from afterword.sessions.summary import Summary
from afterword.sessions.turns import Commit
from afterword.text.strings import clip, code, counted

TIMEOUT_SECONDS = 0.7
MAX_COMMITS_READ = 200
_MAX_COMMITS_NAMED, _MAX_FILES_NAMED, _MAX_SUBJECT_CHARS = 4, 6, 5000
# A file that changed this long after the last event may have been changed by a call that was never reported.
_UNREPORTED_SECONDS = 600
_pool = ThreadPoolExecutor(8, "git")


class LoggedCommit(NamedTuple):
    """A commit as `git log` lists it."""

    hash: str
    time: int
    subject: str
    files: list[str]


def own_hashes(log: Sequence[LoggedCommit], commits: Sequence[Commit]) -> dict[Commit, str]:
    """Return the hash that each of a session's commits has in the log. A rebase changes that, and keeps the subject."""
    found = {own: each.hash for own in commits if own.hash for each in log if each.hash.startswith(own.hash)}
    for own in (each for each in commits if each not in found):
        namesakes = (each.hash for each in reversed(log) if clip(each.subject, 160) == own.subject)
        if hash := next((each for each in namesakes if each not in found.values()), None):
            found[own] = hash
    return found


class _Status(NamedTuple):
    """The paths that differ from HEAD, and those that git ignores. One that ends with a slash is a whole folder."""

    # In git's order.
    changed: dict[str, None]
    ignored: set[str]


def local_branches(root: str) -> set[str] | None:
    """Return the checkout's branches, or None if git cannot say in time."""
    names = _output(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    return None if names is None else set(names.split())


def check_against_git(
    episode: Episode, summary: Summary, root: str, branch: str, redact: Callable[[str], str]
) -> list[str]:
    """Return sentences on how the checkout at `root`, which is on `branch`, differs from where the episode left it."""
    if not root:
        return []
    status = _pool.submit(_status, root)
    branch_note = _pool.submit(_branch_note, episode, summary, root, branch)
    log = read_log(root, f"--max-age={int(episode.started.timestamp())}", "HEAD")
    notes = [branch_note.result()]
    if log is not None:
        own = own_hashes(log, summary.commits[-MAX_COMMITS_READ:])
        later = [each for each in _later_commits(episode, log, root, branch) if each.hash not in own.values()]
        notes = [_later_commits_note(later, summary, redact), *notes, _missing_commit_note(summary, own, root)]
    if changes := status.result():
        notes += map(redact, _file_notes(episode, summary, changes, log, root))
    return list(filter(None, notes))


def _output(root: str, *arguments: str, timeout: float | None = None) -> str | None:
    done = try_git(root, *arguments, timeout=timeout or TIMEOUT_SECONDS)
    return done.stdout.decode(errors="replace") if done and done.returncode == 0 else None


def _status(root: str) -> _Status | None:
    arguments = ("--no-renames", "--ignored=matching", "--untracked-files=normal", "--ignore-submodules=dirty")
    if (output := _output(root, "status", "--porcelain", "-z", *arguments)) is None:
        return None
    entries = list(filter(None, output.split("\0")))
    ignored = {entry[3:] for entry in entries if entry.startswith("!!")}
    return _Status(dict.fromkeys(entry[3:] for entry in entries if not entry.startswith("!!")), ignored)


def read_log(
    root: str, *revisions: str, paths: Sequence[str] = (), timeout: float | None = None
) -> list[LoggedCommit] | None:
    """Return the commits that `git log` lists for these arguments, newest first."""
    arguments = (f"--max-count={MAX_COMMITS_READ}", "--name-only", "--no-renames", "-z")
    output = _output(root, "log", "--format=%x01%H %ct %s", *arguments, *revisions, "--", *paths, timeout=timeout)
    if output is None:
        return None
    commits = []
    for entry in output.split("\x01")[1:]:
        line, *files = entry.split("\0")
        match line.split(" ", 2):
            case [hash, time, subject] if time.isdigit():
                paths = [path.removeprefix("\n") for path in files if path.strip()]
                commits.append(LoggedCommit(hash, int(time), subject[:_MAX_SUBJECT_CHARS], paths))
    return commits


def _later_commits(episode: Episode, log: list[LoggedCommit], root: str, branch: str) -> list[LoggedCommit]:
    """Return the commits that were made after the episode's last event, or that its branch has gained since."""
    since = episode.last_active.timestamp()
    later = {each.hash: each for each in log if each.time > since}
    is_same_place = (episode.latest.worktree, episode.latest.branch) == (root, branch)
    if is_same_place and branch and head_moved_after(root, since):
        gained = read_log(root, "--end-of-options", f"{branch}@{{{math.ceil(since)}}}..HEAD")
        later |= {each.hash: each for each in gained or ()}
    return list(later.values())


def _later_commits_note(later: list[LoggedCommit], summary: Summary, redact: Callable[[str], str]) -> str:
    """Name the commits, first those that changed the episode's files."""
    if not later:
        return ""
    own = set(summary.changed)
    related = [each for each in later if not own.isdisjoint(each.files)]
    lines = []
    for commit in [*related, *(each for each in later if each not in related)][:_MAX_COMMITS_NAMED]:
        note = " (changes its files)" if commit in related else ""
        lines.append(f"  - {commit.hash[:7]} {clip(redact(commit.subject), 100)}{note}")
    count = counted(len(later), "commit") + (" or more" if len(later) >= MAX_COMMITS_READ else "")
    doubt = ", so the rest of this may be out of date" if related else ""
    return "\n".join([f"{count} came after its last step{doubt}:", *lines])


def _branch_note(episode: Episode, summary: Summary, root: str, current: str) -> str:
    """Say what has become of the episode's branch, if the checkout is not on it."""
    branch = episode.latest.branch
    if branch in ("", "HEAD", current):
        return ""
    here = code(current) if current else "a detached HEAD"
    format = "--format=%(refname) %(committerdate:unix)"
    if (listed := _output(root, "for-each-ref", format, f"refs/heads/{branch}")) is None:
        return ""
    name, _, committed = listed.partition("\n")[0].partition(" ")
    if name != f"refs/heads/{branch}":
        was_here = f"checkout: moving from {branch} to " in (_output(root, "log", "-g", "-500", "--format=%gs") or "")
        fate = "has since been deleted or renamed" if was_here else "is not in this checkout"
        return f"Its branch {code(branch)} {fate}. This is {here}."
    # A branch without commits of its own is in the one that it began on, and was never merged.
    has_commits = bool(summary.commits) or (committed.isdigit() and int(committed) > episode.started.timestamp())
    if has_commits and _is_in_head(root, name):
        return f"All commits of its branch {code(branch)} are in {here}, which is checked out here."
    return f"It was on {code(branch)}, and this checkout is on {here}."


def _is_in_head(root: str, revision: str) -> bool | None:
    """Return whether HEAD's history has the commit, or None if git cannot say in time."""
    done = try_git(root, "merge-base", "--is-ancestor", "--end-of-options", revision, "HEAD", timeout=TIMEOUT_SECONDS)
    return None if done is None else done.returncode == 0


def _missing_commit_note(summary: Summary, found: Mapping[Commit, str], root: str) -> str:
    last = summary.commits[-1] if summary.commits else None
    if last is None or not last.hash or last in found:
        return ""
    if _is_in_head(root, last.hash) is not False:
        return ""
    return f"Its last commit, {last.hash}, is not in this checkout's history: it is elsewhere, or was rewritten."


def _file_notes(
    episode: Episode, summary: Summary, status: _Status, log: list[LoggedCommit] | None, root: str
) -> Iterator[str]:
    """Yield which of the episode's edits are uncommitted or missing here, and which others may be half made."""
    worktree = episode.latest.worktree
    if worktree != root and os.path.isdir(worktree):
        if summary.uncommitted:
            yield f"It made its last edits in the worktree {worktree}, and did not commit them. This is another."
        return
    own = [path for path in summary.changed if not path.startswith(("/", "../")) and not _is_in(path, status.ignored)]
    if modified := [path for path in own if _is_modified(path, status, root)]:
        yield f"Uncommitted here: {_named(modified)}."
    if missing := _missing_edits(summary, set(own).difference(modified), log):
        where = "They were undone, or are in a stash or on another machine."
        yield f"This checkout lacks its last edits to {_named(missing)}. {where}"
    if summary.stop and worktree == root and (unreported := _unreported_edits(episode, status, root)):
        yield f"Changed after its last recorded step, and perhaps half made: {_named(unreported)}. See `git diff`."


def _missing_edits(summary: Summary, unmodified: set[str], log: list[LoggedCommit] | None) -> list[str]:
    """Return the unmodified files that the episode left uncommitted, and that no commit has changed since."""
    if log is None or len(log) >= MAX_COMMITS_READ:
        return []
    expected = unmodified - summary.removed
    left = {path: since for path, since in summary.uncommitted.items() if path in expected}
    last_committed = {path: each.time for each in sorted(log, key=lambda each: each.time) for path in each.files}
    return [path for path, since in left.items() if last_committed.get(path, -math.inf) < int(since.timestamp())]


def _unreported_edits(episode: Episode, status: _Status, root: str) -> list[str]:
    """Return the modified files that changed just after the episode's last event, without those that are excluded."""
    rules = rules_in(root)
    recent = (path for path in status.changed if _changed_just_after(root, path, episode.last_active.timestamp()))
    return [path for path in recent if not rules.forbids(os.path.join(root, path))]


def _is_modified(path: str, status: _Status, root: str) -> bool:
    """Return whether git lists the path, or it is in a new folder."""
    return path in status.changed or (_is_in(path, status.changed) and os.path.lexists(os.path.join(root, path)))


def _is_in(path: str, entries: Collection[str]) -> bool:
    """Return whether the path, or a folder above it with its closing slash, is among the entries."""
    while path and entries:
        if path in entries:
            return True
        path = path[: path.rfind("/", 0, -1) + 1]
    return False


def _changed_just_after(root: str, path: str, moment: float) -> bool:
    with suppress(OSError):
        return 0 < os.lstat(os.path.join(root, path)).st_mtime - moment < _UNREPORTED_SECONDS
    return False


def _named(paths: Sequence[str]) -> str:
    more = len(paths) - _MAX_FILES_NAMED
    return ", ".join(code(path, 120) for path in paths[-_MAX_FILES_NAMED:]) + (f" and {more} more" if more > 0 else "")
