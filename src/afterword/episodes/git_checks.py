"""Compares an episode with a checkout as it is now. Nothing is cached, and a check that takes too long is left out."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from afterword.episodes.episode import Episode
from afterword.exclusions.capture_rules import rules_in
from afterword.projects.git import try_git
from afterword.redaction.cleaning import clean
from afterword.sessions.summary import Summary
from afterword.sessions.turns import Commit
from afterword.text.strings import clip, code, counted

TIMEOUT_SECONDS = 0.7
MAX_COMMITS_READ = 200
_MAX_COMMITS_NAMED, _MAX_FILES_NAMED = 4, 6
# A file that changed this long after the last event may have been changed by a call that was never reported.
_UNREPORTED_SECONDS = 600
_pool = ThreadPoolExecutor(8, "git")


class _LoggedCommit(NamedTuple):
    hash: str
    time: int
    subject: str
    files: list[str]

    def is_one_of(self, commits: Sequence[Commit]) -> bool:
        """Return whether it is among a session's commits. A rebase changes the hash, and keeps the subject."""
        return any((own.hash and self.hash.startswith(own.hash)) or own.subject == self.subject for own in commits)


class _Status(NamedTuple):
    """The paths that differ from HEAD, and those that git ignores. One that ends with a slash is a whole folder."""

    changed: list[str]
    ignored: list[str]


def local_branches(root: str) -> set[str] | None:
    """Return the checkout's branches, or None if git cannot say in time."""
    names = _output(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    return None if names is None else set(names.split())


def check_against_git(episode: Episode, summary: Summary, root: str, branch: str) -> list[str]:
    """Return sentences on how the checkout at `root`, which is on `branch`, differs from where the episode left it."""
    if not root:
        return []
    status = _pool.submit(_status, root)
    branch_note = _pool.submit(_branch_note, episode, summary, root, branch)
    log = _log(root, int(episode.started.timestamp()))
    notes = [_later_commits_note(episode, summary, log), branch_note.result()]
    if log is not None:
        notes.append(_missing_commit_note(summary, log, root))
    if changes := status.result():
        notes += _file_notes(episode, summary, changes, log, root)
    return [clean(note) for note in notes if note]


def _output(root: str, *arguments: str) -> str | None:
    done = try_git(root, *arguments, timeout=TIMEOUT_SECONDS)
    return done.stdout.decode(errors="replace") if done and done.returncode == 0 else None


def _status(root: str) -> _Status | None:
    arguments = ("--no-renames", "--ignored=matching", "--untracked-files=normal", "--ignore-submodules=dirty")
    if (output := _output(root, "status", "--porcelain", "-z", *arguments)) is None:
        return None
    entries = list(filter(None, output.split("\0")))
    ignored = [entry[3:] for entry in entries if entry.startswith("!!")]
    return _Status([entry[3:] for entry in entries if not entry.startswith("!!")], ignored)


def _log(root: str, since: int) -> list[_LoggedCommit] | None:
    """Return the commits of HEAD since then, newest first."""
    arguments = (f"--max-count={MAX_COMMITS_READ}", f"--max-age={since}", "--name-only", "--no-renames", "-z")
    if (output := _output(root, "log", "--format=%x01%H %ct %s", *arguments, "HEAD", "--")) is None:
        return None
    commits = []
    for entry in output.split("\x01")[1:]:
        line, *files = entry.split("\0")
        match line.split(" ", 2):
            case [hash, time, subject] if time.isdigit():
                paths = [path.removeprefix("\n") for path in files if path.strip()]
                commits.append(_LoggedCommit(hash, int(time), clip(subject, 160), paths))
    return commits


def _later_commits_note(episode: Episode, summary: Summary, log: list[_LoggedCommit] | None) -> str:
    """Name the commits since the episode's last event, first those that changed its files."""
    since = episode.last_active.timestamp()
    later = [each for each in log or () if each.time > since and not each.is_one_of(summary.commits)]
    if not later:
        return ""
    own = set(summary.changed)
    related = [each for each in later if not own.isdisjoint(each.files)]
    named = [*related, *(each for each in later if each not in related)][:_MAX_COMMITS_NAMED]
    lines = [
        f"  - {each.hash[:7]} {clip(each.subject, 100)}{' (changes its files)' * (each in related)}" for each in named
    ]
    count = counted(len(later), "commit") + (" or more" if len(later) == MAX_COMMITS_READ else "")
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


def _missing_commit_note(summary: Summary, log: list[_LoggedCommit], root: str) -> str:
    last = summary.commits[-1] if summary.commits else None
    if last is None or not last.hash or any(each.is_one_of([last]) for each in log):
        return ""
    if _is_in_head(root, last.hash) is not False:
        return ""
    return f"Its last commit, {last.hash}, is not in this checkout's history: it is elsewhere, or was rewritten."


def _file_notes(
    episode: Episode, summary: Summary, status: _Status, log: list[_LoggedCommit] | None, root: str
) -> Iterator[str]:
    """Yield which of the episode's edits are uncommitted or missing here, and which others may be half made."""
    own = [path for path in summary.changed if not path.startswith(("/", "../")) and not _is_in(path, status.ignored)]
    uncommitted = [path for path in own if _is_in(path, status.changed) and os.path.lexists(os.path.join(root, path))]
    uncommitted += [path for path in own if path in status.changed and path not in uncommitted]
    if uncommitted:
        yield f"Uncommitted here: {_named(uncommitted)}."
    elif own and not summary.is_committed and log is not None and len(log) < MAX_COMMITS_READ:
        edited = summary.last_edit.timestamp() if summary.last_edit else 0
        if not any(each.time >= int(edited) and not set(own).isdisjoint(each.files) for each in log):
            yield (
                "This checkout lacks its latest edits: none of its files is modified or was committed since. "
                "They may be on another machine, in another worktree or in a stash."
            )
    if summary.stop and episode.latest.worktree == root:
        rules = rules_in(root)
        others = [path for path in status.changed if not rules.forbids(os.path.join(root, path))]
        if unreported := [path for path in others if _changed_just_after(root, path, episode.last_active.timestamp())]:
            yield f"Changed after its last recorded step, and perhaps half made: {_named(unreported)}. See `git diff`."


def _is_in(path: str, entries: Sequence[str]) -> bool:
    return any(path == entry or (entry.endswith("/") and path.startswith(entry)) for entry in entries)


def _changed_just_after(root: str, path: str, moment: float) -> bool:
    with suppress(OSError):
        return 0 < os.lstat(os.path.join(root, path)).st_mtime - moment < _UNREPORTED_SECONDS
    return False


def _named(paths: Sequence[str]) -> str:
    more = len(paths) - _MAX_FILES_NAMED
    return ", ".join(code(path, 120) for path in paths[-_MAX_FILES_NAMED:]) + (f" and {more} more" if more > 0 else "")
