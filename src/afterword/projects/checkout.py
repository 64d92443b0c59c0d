"""Reads a folder's repository root, remote and branch.

Hooks wait for this, so git is run only when its config has changed.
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
from afterword.support.files import signature
from afterword.text.strings import digest, possible_path

_REMOTE_URL = re.compile(r"(?:\w[\w+.-]*://(?:.*@)?([^/:@]*)(?::\d*)?/|(?:[^/]*@)?([^/:@]+):)([^?#]*)")
_CREDENTIALS = re.compile(r"\A((?!file:)\w[\w+.-]*://).*@", re.DOTALL)
_MAX_NEIGHBOURS = 300
_MAX_CONFIG_BYTES = 1024 * 1024
_real_home = lru_cache(maxsize=4)(os.path.realpath)


def examine_folder(folder: str) -> tuple[Checkout, CaptureRules]:
    """Return the checkout that a folder is in, and the capture rules that hold there.

    Raises Invalid if a rules file cannot be understood: guessing could capture what it forbids.
    """
    folder = os.path.realpath(folder)
    # A repository in the home folder holds dotfiles. It does not make one project of everything below it.
    home = _real_home(os.path.expanduser("~"))
    ancestors = list(takewhile(lambda each: each == folder or each != home, folder_and_parents(folder)))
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


def checkout_at(root: str) -> Checkout:
    """Return what git's files say about the folder, taken as a checkout's root."""
    if not _is_repository(root):
        return Checkout(root=_printable(root), main_root=_printable(root))
    git_dir, common_dir = _git_dirs(root)
    clone, created = _clone_identity(common_dir)
    try:
        remote = _read_remote(f"{common_dir}/config", signature(f"{common_dir}/config"))
    except (OSError, subprocess.SubprocessError):
        remote = None
    return Checkout(
        root=_printable(root),
        main_root=_printable(os.path.dirname(common_dir) if common_dir.endswith("/.git") else root),
        branch=_read_branch(git_dir),
        remote=remote or "",
        is_remote_unknown=remote is None,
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


def head_moved_after(root: str, moment: float) -> bool:
    """Return whether git has logged a change of the checkout's HEAD after a Unix time."""
    try:
        return os.path.getmtime(f"{_git_dirs(root)[0]}/logs/HEAD") > moment
    except OSError:
        return False


def was_cloned(checkout: Checkout) -> bool:
    """Return whether `git clone` made the repository, and not `git init`."""
    return "\tclone: from " in _first_line(f"{_git_dirs(checkout.main_root)[1]}/logs/HEAD")


def relative_path(path: str, folder: str, checkout: Checkout) -> str:
    """Return a path relative to the repository's root, so that it is the same in every clone."""
    absolute = os.path.normpath(os.path.join(folder, possible_path(path)))
    prefix = checkout.root.rstrip("/") + "/"
    if not absolute.startswith(prefix) and os.path.realpath(absolute).startswith(prefix):
        absolute = os.path.realpath(absolute)
    return "." if absolute == checkout.root else absolute.removeprefix(prefix)


def normalise_remote(url: str) -> str:
    """Return a remote as `host/owner/name`, without credentials, whichever protocol the clone uses."""
    match = _REMOTE_URL.match(_CREDENTIALS.sub(r"\1", url))
    if not match:
        return ""
    host = match[1] or match[2]
    if not host:
        return ""
    return f"{host}/{match[3].strip('/').removesuffix('.git')}".lower()


def _is_repository(folder: str) -> bool:
    return os.path.isfile(f"{folder}/.git") or os.path.isfile(f"{folder}/.git/HEAD")


def _git_dirs(root: str) -> tuple[str, str]:
    """Return the checkout's own git dir, and the one that all its worktrees share."""
    git_dir = f"{root}/.git"
    if pointer := _first_line(git_dir).removeprefix("gitdir: "):
        git_dir = os.path.realpath(os.path.join(root, pointer))
    return git_dir, os.path.normpath(os.path.join(git_dir, _first_line(f"{git_dir}/commondir")))


def _read_branch(git_dir: str) -> str:
    name = _first_line(f"{git_dir}/HEAD").partition("ref: refs/heads/")[2] if git_dir else ""
    return "" if name == ".invalid" else name  # With the reftable format, HEAD holds this placeholder.


def _clone_identity(common_dir: str) -> tuple[str, float]:
    """Return the clone's id, and when it was made.

    `git init` writes `description` once. Its time tells apart two clones that were given one inode in turn.
    """
    try:
        written = os.stat(f"{common_dir}/description")
    except OSError:
        return "", 0
    return digest(str(written.st_ino), str(written.st_mtime_ns)), written.st_mtime


@lru_cache(maxsize=1024)
def _read_remote(config: str, _signature: tuple[int, ...]) -> str:
    """Return the clone's main remote, or "" if it has none. `_signature` only keys the cache."""
    command = ["git", "config", "--file", config, "--get-regexp", r"^remote\..*\.url$"]
    done = subprocess.run(command, capture_output=True, cwd="/", timeout=5)
    if done.returncode != 1:  # Exit code 1 says that there is no remote.
        done.check_returncode()
    listing = done.stdout.decode(errors="replace")
    urls = {name: url for name, _, url in (line.partition(" ") for line in reversed(listing.splitlines()))}
    # `upstream` is what a fork or an app came from.
    own = [url for name, url in urls.items() if name != "remote.upstream.url"] or list(urls.values())
    url = urls.get("remote.origin.url") or next(reversed(own), "")
    return normalise_remote(url) or _local_remote(url, config)


def _local_remote(url: str, config: str) -> str:
    """Return the folder that a local remote names. A clone of a folder on this machine goes by that folder."""
    if not url:
        return ""
    base = os.path.dirname(os.path.dirname(config))
    folder = os.path.realpath(os.path.join(base, url.removeprefix("file://")))
    return _printable(folder).removesuffix("/.git")


def _first_line(path: str) -> str:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.readline(4096).replace("\0", "").strip()
    except OSError:
        return ""


def _printable(path: str) -> str:
    """Return the path with its undecodable bytes escaped."""
    return os.fsencode(path).decode(errors="backslashreplace")
