"""Reads a folder's repository root, remote and branch.

Hooks wait for this, so git is run only when what it would read has changed.
"""

import os
import re
import subprocess
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from afterword.exclusions.capture_rules import FILE_NAME, CaptureRules, folder_and_parents, rules_file_in, rules_files
from afterword.model.project import Checkout
from afterword.projects.git import run_git, try_git
from afterword.projects.git_config import read_remote
from afterword.support.files import signature
from afterword.text.strings import digest, possible_path

_MAX_NEIGHBOURS = 300
_MAX_CONFIG_BYTES = 1024 * 1024
_real_home = lru_cache(maxsize=4)(os.path.realpath)


def examine_folder(folder: str) -> tuple[Checkout, CaptureRules]:
    """Return the checkout that a folder is in, and the capture rules that hold there.

    Raises Invalid if a rules file cannot be understood: guessing could capture what it forbids.
    """
    folder = os.path.realpath(folder)
    ancestors = _possible_roots(folder)
    # The rules of an enclosing folder hold too, as in a submodule. Only the repository's own files name its project.
    files = rules_files(folder)
    root = next(filter(_is_repository, ancestors), None) or next(
        (base for base, _ in files if base in ancestors), folder
    )
    checkout = replace(checkout_at(root), top_folder=_printable(folder[len(root) + 1 :].partition("/")[0]))
    if root not in dict(files) and (inherited := rules_file_in(checkout.main_root)):
        files.append((root, inherited))  # An untracked file is not in a linked worktree.
    for base, rules in files:
        if rules.project.strip() and len(base) >= len(root):
            modified = max((signature(f"{each}/{FILE_NAME}") or (0, 0))[1] for each in (base, checkout.main_root)) / 1e9
            name = rules.project.strip()
            checkout = replace(checkout, declared_name=name, declared_at=modified, declares_subfolder=base != root)
            break
    return checkout, CaptureRules(folder, files)


def repository_root(folder: str) -> str:
    """Return the root of the repository that a folder is in, or "". It runs no git, and reads no rules."""
    return next(filter(_is_repository, _possible_roots(os.path.realpath(folder))), "")


def _possible_roots(folder: str) -> list[str]:
    # A repository in the home folder holds dotfiles. It does not make one project of everything below it.
    home = _real_home(os.path.expanduser("~"))
    return list(takewhile(lambda each: each == folder or each != home, folder_and_parents(folder)))


def checkout_at(root: str) -> Checkout:
    """Return what git's files say about the folder, taken as a checkout's root."""
    if not _is_repository(root):
        denied = _printable(root) if _is_denied(f"{root}/.git") else ""
        return Checkout(
            root=_printable(root), main_root=_printable(root), is_remote_unknown=bool(denied), denied=denied
        )
    git_dir, common_dir = _git_dirs(root)
    clone, created = _clone_identity(common_dir)
    denied = next(filter(_is_denied, (f"{root}/.git", f"{git_dir}/HEAD", f"{common_dir}/config")), "")
    remote = None
    with suppress(OSError, subprocess.SubprocessError):
        remote = None if denied else read_remote(common_dir)
    return Checkout(
        root=_printable(root),
        main_root=_printable(os.path.dirname(common_dir) if common_dir.endswith("/.git") else root),
        branch=_read_branch(root, git_dir),
        remote=_printable(remote.normalised) if remote else "",
        written_remote=_printable(remote.written) if remote else "",
        is_remote_unknown=remote is None,
        denied=_printable(denied),
        clone=clone,
        is_repository=True,
        created=created,
    )


def may_have_remote(root: str, remote: str) -> bool:
    """Return whether the checkout's config holds the remote's last name. It costs far less than running git."""
    try:
        with open(f"{_git_dirs(root)[1]}/config", "rb") as config:
            return os.fsencode(os.path.basename(remote)) in config.read(_MAX_CONFIG_BYTES).lower()
    except OSError:
        return False


def find_clone(clone: str, last_path: str) -> Checkout | None:
    """Return the clone if it is where it was last seen, or has been renamed within that folder."""
    with suppress(OSError):
        parent = os.path.dirname(last_path)
        for path in (last_path, *(f"{parent}/{name}" for name in os.listdir(parent)[:_MAX_NEIGHBOURS])):
            if _is_repository(path) and _clone_identity(_git_dirs(path)[1])[0] == clone:
                return checkout_at(path)
    return None


def linked_worktrees(root: str) -> list[str]:
    """Return the roots of the repository's linked worktrees, including those deleted without git's knowing."""
    records = f"{_git_dirs(root)[1]}/worktrees"
    try:
        pointers = {name: _first_line(f"{records}/{name}/gitdir") for name in os.listdir(records)}
    except OSError:
        return []
    return [os.path.dirname(os.path.realpath(os.path.join(records, *each))) for each in pointers.items() if each[1]]


def head_moved_after(root: str, moment: float) -> bool:
    """Return whether git has logged a change of the checkout's HEAD after a Unix time."""
    git_dir = _git_dirs(root)[0]
    if os.path.isdir(f"{git_dir}/reftable"):
        last = "".join(run_git(root, "log", "--walk-reflogs", "-1", "--date=unix", "--format=%gd", "HEAD"))
        seconds = re.search(r"\d+", last)
        return seconds is not None and int(seconds[0]) > moment
    try:
        return os.path.getmtime(f"{git_dir}/logs/HEAD") > moment
    except OSError:
        return False


def was_cloned(checkout: Checkout) -> bool:
    """Return whether `git clone` made the repository, and not `git init`."""
    common_dir = _git_dirs(checkout.main_root)[1]
    if os.path.isdir(f"{common_dir}/reftable"):
        entries = run_git(checkout.main_root, "log", "--walk-reflogs", "-z", "--format=%gs", "HEAD")
        return bool(entries) and entries[-1].startswith("clone: from ")
    return "\tclone: from " in _first_line(f"{common_dir}/logs/HEAD")


def relative_path(path: str, folder: str, checkout: Checkout) -> str:
    """Return a path relative to the repository's root, so that it is the same in every clone."""
    absolute = os.path.normpath(os.path.join(folder, possible_path(path)))
    prefix = checkout.root.rstrip("/") + "/"
    if not absolute.startswith(prefix) and os.path.realpath(absolute).startswith(prefix):
        absolute = os.path.realpath(absolute)
    return "." if absolute == checkout.root else absolute.removeprefix(prefix)


def _is_repository(folder: str) -> bool:
    """Return whether the folder is a checkout's root, even one whose git dir may not be read."""
    head = f"{folder}/.git/HEAD"
    return (
        os.path.isfile(f"{folder}/.git")
        or os.path.isfile(head)
        or (os.path.isdir(f"{folder}/.git") and _is_denied(head))
    )


def _is_denied(path: str) -> bool:
    """Return whether this process is refused a file, by its mode or by macOS's privacy settings."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


def _git_dirs(root: str) -> tuple[str, str]:
    """Return the checkout's own git dir, and the one that all its worktrees share."""
    git_dir = f"{root}/.git"
    if pointer := _first_line(git_dir).removeprefix("gitdir: "):
        git_dir = os.path.realpath(os.path.join(root, pointer))
    return git_dir, os.path.normpath(os.path.join(git_dir, _first_line(f"{git_dir}/commondir")))


def _read_branch(root: str, git_dir: str) -> str:
    name = _first_line(f"{git_dir}/HEAD").partition("ref: refs/heads/")[2]
    if name != ".invalid":  # With the reftable format, HEAD holds this placeholder.
        return name
    try:
        return _ask_for_branch(root, signature(f"{git_dir}/reftable/tables.list"))
    except OSError:
        return ""


@lru_cache(maxsize=256)
def _ask_for_branch(root: str, _signature: tuple[int, ...]) -> str:
    """Return the branch as git reads it. A failure raises OSError, so that it is not cached."""
    done = try_git(root, "symbolic-ref", "--quiet", "HEAD")
    if done is None or done.returncode > 1:  # Exit code 1 says that HEAD is detached.
        raise OSError(f"git cannot read {root}")
    return done.stdout.decode(errors="replace").strip().removeprefix("refs/heads/")


def _clone_identity(common_dir: str) -> tuple[str, float]:
    """Return the clone's id, and when it was made.

    `git init` writes `description` once. Its time tells apart two clones that were given one inode in turn.
    """
    try:
        written = os.stat(f"{common_dir}/description")
    except OSError:
        return "", 0
    return digest(str(written.st_ino), str(written.st_mtime_ns)), written.st_mtime


def _first_line(path: str) -> str:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return ""
    try:
        with open(path, "rb", buffering=0) as file:
            line = file.read(4096).partition(b"\n")[0].partition(b"\r")[0]
        return line.decode(errors="replace").replace("\0", "").strip()
    except OSError:
        return ""


def _printable(path: str) -> str:
    """Return the path with its undecodable bytes escaped."""
    return os.fsencode(path).decode(errors="backslashreplace")
