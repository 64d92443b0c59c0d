"""Drafts memories from git's log: how commits are worded, what changes together, and what was tried or chosen."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from afterword.importers.bootstrap.repository import Repository, opening_sentences
from afterword.importers.upsert import Draft
from afterword.model.memory import Anchor, MemoryType
from afterword.projects.git import run_git
from afterword.redaction.cleaning import clean
from afterword.text.strings import clip

MAX_COMMITS = 500
_MIN_COMMITS_FOR_HABITS = 20
_STYLE_SAMPLE_COMMITS = 100
_MIN_STYLE_SHARE = 0.7
_MAX_BUSY_FILES = 5
_MAX_FILE_GROUPS = 3
_MAX_COMMIT_DRAFTS = 4
_MAX_ANCHORS = 3
_MIN_COMMITS_PER_FILE = 5
_MIN_TOGETHER_SHARE = 0.8
# A larger commit is a bulk change, which says nothing about any one file.
_MAX_FILES_PER_COMMIT = 20
_STYLES = {
    "follow Conventional Commits": re.compile(
        r"(?:feat|fix|docs|chore|refactor|test|ci|build|perf|style|revert)(?:\(.*\))?!?: "
    ),
    "start with a ticket's key": re.compile(r"\[?[A-Z]{2,}-\d+\b"),
    "start with the area that they change": re.compile(r"[\w./-]+: |\[[\w./ -]+\] "),
}
_ROUTINE = re.compile(
    r"(?i)(?:^|/)(?:(?:change(?:s|log)|history|news|readme|version)(?:\.(?:md|rst|txt))?|[^/]*[.-]lock(?:\.\w+)?"
    r"|go\.(?:sum|mod)|package\.json|pyproject\.toml|Cargo\.toml)$"
)
_REVERT = re.compile(r"(?i)revert(?:\(.*?\))?:? ")
_CHOICE = re.compile(
    r"(?i)^(?:[\w()./-]+!?: )?(?:(?:switch|migrate)\b.* (?:to|from) |replace .+ (?:with|by) "
    r"|use .+ (?:instead of|rather than|over) "
    r"|stop using |drop (?:support|.+ support))"
)
_REASON = re.compile(
    r"(?i)\b(?:because|since|so that|so we|due to|otherwise|to avoid|cause[sd]|broke|breaks|no longer|too \w+)\b"
)
_NO_PROSE = re.compile(
    r"(?m)^(?:[A-Z][\w-]*-[\w-]+: .*|(?:Fixes|Closes|Refs|Resolves):? .*"
    r"|.*Generated with .*)|This reverts commit \w+\.?"
)


class Commit(NamedTuple):
    """One commit of the log, with its message redacted."""

    hash: str
    time: datetime
    subject: str
    body: str
    files: list[str]


def drafts(repository: Repository) -> Iterator[Draft]:
    """Yield drafts about the repository's habits, reverts and explained choices."""
    commits = list(_read_commits(repository))
    if len(commits) >= _MIN_COMMITS_FOR_HABITS:
        yield from _style_drafts(commits[:_STYLE_SAMPLE_COMMITS])
        yield from _file_drafts(repository, commits)
    yield from itertools.islice(_revert_drafts(repository, commits), _MAX_COMMIT_DRAFTS)
    yield from itertools.islice(_choice_drafts(repository, commits), _MAX_COMMIT_DRAFTS)


def _read_commits(repository: Repository) -> Iterator[Commit]:
    """Yield the commits newest first, without those of bots and those that touch what the capture rules keep out."""
    if not (repository.has(".git") or repository.has(".git/HEAD")):
        return
    shape = "--format=%x1e%H%x1f%at%x1f%an%x1f%s%x1f%b%x1f"
    options = (
        "--no-merges",
        "--no-renames",
        "--name-only",
        "--encoding=UTF-8",
        "-z",
        f"--max-count={MAX_COMMITS}",
        shape,
    )
    if not (log := run_git(repository.root, "log", *options)):
        repository.skip("the git history", "It is empty, or git did not answer in time.")
    allowed: dict[str, bool] = {}
    for entry in "\0".join(log).split("\x1e"):
        match entry.split("\x1f"):
            case [id, time, author, subject, body, names] if re.fullmatch(r"\d{1,10}", time) and "[bot]" not in author:
                files = [name for each in names.split("\0") if (name := each.strip("\n"))]
                named = files if len(files) <= _MAX_FILES_PER_COMMIT else []
                allowed |= {file: repository.allows(file) for file in named if file not in allowed}
                if all(map(allowed.get, named)):
                    yield Commit(id, datetime.fromtimestamp(int(time), UTC), clean(subject), clean(body), files)


def _style_drafts(commits: list[Commit]) -> Iterator[Draft]:
    """Yield a draft that names the style of the commit messages, if most follow one."""
    for words, pattern in _STYLES.items():
        matching = [commit for commit in commits if pattern.match(commit.subject)]
        if len(matching) >= _MIN_STYLE_SHARE * len(commits):
            # The oldest, so that the next commit does not change the memory.
            example = next((each for each in reversed(matching) if _may_quote(each)), None)
            text = f"Commit messages here {words}" + (f", as in “{clip(example.subject, 80)}”." if example else ".")
            yield Draft(id="commit-style", text=text, type=MemoryType.PATTERN)
            return


def _may_quote(commit: Commit) -> bool:
    """Return whether the commit may be quoted. A bulk change's files are not checked against the capture rules."""
    return len(commit.files) <= _MAX_FILES_PER_COMMIT


def _file_drafts(repository: Repository, commits: list[Commit]) -> Iterator[Draft]:
    """Yield drafts that name the files which change most often, and those which change together."""
    changes = [
        sorted(file for file in commit.files if not _ROUTINE.search(file) and repository.has(file))
        for commit in commits
        if len(commit.files) <= _MAX_FILES_PER_COMMIT
    ]
    counts = Counter(file for files in changes for file in files)
    if busy := sorted(file for file, count in counts.most_common(_MAX_BUSY_FILES) if count >= _MIN_COMMITS_PER_FILE):
        text = f"The files that change most often: {', '.join(f'`{file}`' for file in busy)}."
        yield Draft(id="busy-files", text=text, type=MemoryType.ARCHITECTURE)
    for files in map(sorted, _groups_changed_together(changes, counts)[:_MAX_FILE_GROUPS]):
        text = f"These files nearly always change in the same commit: {', '.join(f'`{file}`' for file in files)}."
        yield Draft(id=f"together/{files[0]}", text=text, type=MemoryType.PATTERN, anchors=tuple(map(Anchor, files)))


def _groups_changed_together(changes: list[list[str]], counts: Counter[str]) -> list[set[str]]:
    """Return the sets of files that nearly always change in the same commit. `counts` has each file's commits."""
    pairs = Counter(pair for files in changes for pair in itertools.combinations(files, 2))
    groups: list[set[str]] = []
    for pair, count in pairs.most_common():
        if count >= max(_MIN_COMMITS_PER_FILE, _MIN_TOGETHER_SHARE * max(counts[file] for file in pair)):
            if group := next((group for group in groups if group.intersection(pair)), None):
                group.update(pair)
            else:
                groups.append(set(pair))
    return groups


def _revert_drafts(repository: Repository, commits: list[Commit]) -> Iterator[Draft]:
    """Yield a lesson for each revert that says why, and whose change has not come back."""
    for at, commit in enumerate(commits):
        start = _REVERT.match(commit.subject)
        if start and _may_quote(commit):
            undone = re.sub(r" \(#\d+\)", "", commit.subject[start.end() :]).strip('"')
            is_back = _REVERT.match(undone) or any(undone in later.subject for later in commits[:at])
            why = _explanation(commit)
            if why and not is_back:
                yield _commit_draft(
                    repository, commit, MemoryType.LESSON, f"Tried and reverted: {clip(undone, 120)}", why
                )


def _choice_drafts(repository: Repository, commits: list[Commit]) -> Iterator[Draft]:
    """Yield a decision for each commit that switches to or from something, says why, and was not undone."""
    for at, commit in enumerate(commits):
        if not (_CHOICE.match(commit.subject) and _may_quote(commit)):
            continue
        why = _explanation(commit)
        if _REASON.search(why):
            is_undone = any(commit.hash in later.body or commit.subject in later.subject for later in commits[:at])
            if not is_undone:
                yield _commit_draft(repository, commit, MemoryType.DECISION, clip(commit.subject, 120), why)


def _explanation(commit: Commit) -> str:
    """Return the opening of the commit's body, or "" if that is too short to explain anything."""
    text = opening_sentences(_NO_PROSE.sub("", commit.body), 300)
    return text if len(text.split()) >= 4 else ""


def _commit_draft(repository: Repository, commit: Commit, type: MemoryType, what: str, why: str) -> Draft:
    files = [file for file in commit.files if repository.has(file) and not _ROUTINE.search(file)]
    return Draft(
        id=f"commit/{commit.hash}",
        text=f"{what.rstrip('.')} (commit {commit.hash[:8]}). {why}",
        type=type,
        time=commit.time,
        # Without hashes: later changes to a file do not make its history untrue.
        anchors=tuple(map(Anchor, files)) if len(files) <= _MAX_ANCHORS else (),
    )
