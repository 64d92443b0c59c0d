"""Purges the wiki's files and its git history."""

import codecs
import io
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword.store.history import GitFailed, History, git_command
from afterword.store.purge.plan import PurgePlan
from afterword.support.files import write_atomically

_EXPORT_FLAGS = ("--all", "--no-data", "--use-done-feature", "--signed-tags=strip", "--reencode=no")
_SUBJECT = re.compile(r"Update (.+\.md)\n", re.IGNORECASE)
_SUBMODULE = b"160000"


def files(wiki: Path) -> Iterator[str]:
    """Yield the paths of the wiki's files.

    Hidden ones count, such as an editor's state or its trash, but not git's own.
    """
    for folder, folders, names in os.walk(wiki):
        folders[:] = [name for name in folders if name != ".git"]
        paths = (Path(folder, name) for name in names if name != ".git")
        yield from (str(path.relative_to(wiki)) for path in paths if path.is_file() and not path.is_symlink())


def count_traces(wiki: Path, plan: PurgePlan) -> None:
    """Add to the plan how many files and commits it would change."""
    plan.traces.wiki_files = purge_files(wiki, plan, dry_run=True)
    plan.traces.git_commits = purge_history(wiki, plan, dry_run=True)


def purge_files(wiki: Path, plan: PurgePlan, *, dry_run: bool = False) -> int:
    """Delete, rename or rewrite the wiki's files by the plan, and return how many go or change."""
    count = 0
    for path in list(files(wiki)):
        new_path = plan.purged_path(path)
        data = (wiki / path).read_bytes()
        new_data = plan.purged_content(path, data)
        if (new_path, new_data) == (path, data):
            continue
        count += 1
        if dry_run:
            continue
        if new_path:
            write_atomically(wiki / new_path, new_data)
        if new_path != path:
            (wiki / path).unlink()
            for folder in list(Path(path).parents)[:-1]:
                with suppress(OSError):
                    (wiki / folder).rmdir()
    return count


def purge_history(wiki: Path, plan: PurgePlan, *, dry_run: bool = False) -> int:
    """Rewrite the git history by the plan, and return how many commits change.

    The old ones stay in the repository until `forget_unreachable`.
    """
    if not _git_dir(wiki):
        return 0
    git = History(wiki).git
    stream = io.BytesIO(git("fast-export", *_EXPORT_FLAGS, timeout=None))
    rewritten = io.BytesIO()
    commit_number = 0
    changed = set()
    with _blob_reader(wiki) as blob:
        for line in stream:
            if line.startswith((b"commit ", b"tag ")):
                commit_number += 1
            old = new = line
            if line.startswith(b"data "):
                message = stream.read(int(line[5:]))
                old = line + message
                new = _data_command(_purged_message(message, plan))
            elif line.startswith((b"M ", b"D ")):
                new = _purged_file_change(line, plan, blob)
            rewritten.write(new)
            if new != old:
                changed.add(commit_number)
    if changed and not dry_run:
        git("fast-import", "--force", "--quiet", feed=rewritten.getvalue(), timeout=None)
    return len(changed)


def restart_history(wiki: Path) -> None:
    """Replace the whole history with one commit of the files as they were last committed."""
    git = History(wiki).git
    tree = git("write-tree").decode().strip()
    commit = git("commit-tree", tree, "-m", "Start again after a purge").decode().strip()
    refs = git("for-each-ref", "--format=delete %(refname)")
    git("update-ref", "--no-deref", "--stdin", feed=refs)
    git("update-ref", "HEAD", commit)
    forget_unreachable(wiki)


def forget_unreachable(wiki: Path) -> None:
    """Delete git's unreachable objects, with the reflog and the staging area, which would keep them alive."""
    if not (folder := _git_dir(wiki)):
        return
    git = History(wiki).git
    for name in ("index", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG"):
        (folder / name).unlink(missing_ok=True)
    if git("rev-list", "--max-count=1", "--ignore-missing", "HEAD"):
        git("read-tree", "HEAD")
    shutil.rmtree(folder / "logs", ignore_errors=True)
    git("gc", "--quiet", "--force", "--prune=now", timeout=None)


def remotes(wiki: Path) -> list[str]:
    """Return the names of the wiki's git remotes."""
    return os.fsdecode(History(wiki).git("remote")).split() if _git_dir(wiki) else []


def _git_dir(wiki: Path) -> Path | None:
    """Return the wiki's git directory, or None if it has none of its own.

    `.git` may only point to it. A linked worktree's holds more than the wiki, and is not ours to rewrite.
    """
    if not (wiki / ".git").exists():
        return None
    folder = Path(os.fsdecode(History(wiki).git("rev-parse", "--absolute-git-dir").removesuffix(b"\n")))
    return None if (folder / "commondir").exists() else folder


def _purged_file_change(line: bytes, plan: PurgePlan, blob: Callable[[bytes], bytes]) -> bytes:
    """Return an `M` or `D` line of `git fast-export` as the plan leaves it, or nothing if the file goes."""
    kind, *fields, written = line.rstrip(b"\n").split(b" ", 3 if line.startswith(b"M") else 1)
    path = os.fsdecode(codecs.escape_decode(written[1:-1])[0] if written.startswith(b'"') else written)
    if (new_path := plan.purged_path(path)) is None:
        return b""
    name = written if new_path == path else _quoted(new_path)
    if fields and fields[0] != _SUBMODULE:
        old = blob(fields[1])
        new = plan.purged_content(path, old)
        if new != old:
            return b"M %s inline %s\n%s" % (fields[0], name, _data_command(new))
    return b" ".join([kind, *fields, name]) + b"\n"


def _purged_message(message: bytes, plan: PurgePlan) -> bytes:
    text = message.decode(errors="replace")
    if subject := _SUBJECT.fullmatch(text):
        new = f"Update {plan.purged_path(subject[1]) or '1 page'}\n"
    else:
        new = plan.eraser.erase_text(text)
    return message if new == text else new.encode()


def _data_command(data: bytes) -> bytes:
    """Return the `data` command of `git fast-import` for these bytes."""
    return b"data %d\n%s" % (len(data), data)


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))


@contextmanager
def _blob_reader(wiki: Path) -> Iterator[Callable[[bytes], bytes]]:
    """Yield a function that returns a git blob by its name. One process reads them all."""
    command, environment = git_command("cat-file", "--batch")
    with subprocess.Popen(command, cwd=wiki, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as git:

        def blob(name: bytes) -> bytes:
            assert git.stdin and git.stdout
            git.stdin.write(name + b"\n")
            git.stdin.flush()
            header = git.stdout.readline().split()
            if len(header) != 3:
                raise GitFailed(f"The object {name.decode()} is missing")
            return git.stdout.read(int(header[2]) + 1)[:-1]

        yield blob
