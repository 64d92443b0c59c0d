"""What a folder says about its repository. Hooks wait for this, so git is run only when its config has changed."""

import os
import re
import subprocess
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from afterword.capture.rules import FILE_NAME, CaptureRules, RulesFile, read_rules_file
from afterword.model.project import Checkout
from afterword.model.text import digest

_REMOTE_URL = re.compile(r"(?:\w[\w+.-]*://(?:.*@)?([^/:@]*)(?::\d*)?/|(?:[^/]*@)?([^/:@]+):)([^?#]*)")
_real_home = lru_cache(maxsize=4)(os.path.realpath)


def examine(folder: str) -> tuple[Checkout, CaptureRules]:
    """Raises Invalid if a rules file cannot be understood: guessing could capture what it forbids."""
    folder = os.path.realpath(folder)
    upward = list(_upward(folder))
    root = next((each for each in upward if _is_repository(each)), None)
    git_dir, common_dir = _git_dirs(root) if root else ("", "")
    main_root = os.path.dirname(common_dir) if common_dir.endswith("/.git") else root
    # The rules of an enclosing folder hold too, as in a submodule. Only the repository's own files name its project.
    files = [(each, rules) for each in upward if (rules := _rules_in(each))]
    if root and main_root and root not in dict(files) and (inherited := _rules_in(main_root)):
        files.append((root, inherited))  # An untracked file is not in a linked worktree.
    root = root or (files[0][0] if files else folder)
    names = [rules.project for base, rules in files if rules.project and len(base) >= len(root)]
    checkout = Checkout(
        root=_printable(root),
        main_root=_printable(main_root or root),
        branch=_branch(git_dir),
        remote=_remote(f"{common_dir}/config", _signature(f"{common_dir}/config")) if common_dir else "",
        clone=_clone(common_dir),
        declared_name=names[0].strip() if names else "",
    )
    return checkout, CaptureRules(folder, files)


def relative_path(path: str, folder: str, checkout: Checkout) -> str:
    """As seen from the repository's root, so that it is the same in every clone."""
    absolute = os.path.normpath(os.path.join(folder, path.replace("\0", "")))
    prefix = checkout.root.rstrip("/") + "/"
    if not absolute.startswith(prefix) and os.path.realpath(absolute).startswith(prefix):
        absolute = os.path.realpath(absolute)
    return "." if absolute == checkout.root else absolute.removeprefix(prefix)


def normalise_remote(url: str) -> str:
    """`host/owner/name`, without credentials, whichever protocol the clone uses."""
    if not (match := _REMOTE_URL.match(url)) or not (host := match[1] or match[2]):
        return ""
    return f"{host}/{match[3].strip('/').removesuffix('.git')}".lower()


def _upward(folder: str) -> Iterator[str]:
    # A repository in the home folder holds dotfiles. It does not make one project of everything below it.
    home = _real_home(os.path.expanduser("~"))
    yield folder
    while (parent := os.path.dirname(folder)) not in (folder, home):
        yield (folder := parent)


def _is_repository(folder: str) -> bool:
    return os.path.isfile(f"{folder}/.git") or os.path.isfile(f"{folder}/.git/HEAD")


def _git_dirs(root: str) -> tuple[str, str]:
    """The checkout's own git dir, and the one that all its worktrees share."""
    git_dir = f"{root}/.git"
    if pointer := _first_line(git_dir).removeprefix("gitdir: "):
        git_dir = os.path.realpath(os.path.join(root, pointer))
    return git_dir, os.path.normpath(os.path.join(git_dir, _first_line(f"{git_dir}/commondir")))


def _branch(git_dir: str) -> str:
    name = _first_line(f"{git_dir}/HEAD").partition("ref: refs/heads/")[2] if git_dir else ""
    return "" if name == ".invalid" else name  # With the reftable format, HEAD holds this placeholder.


def _clone(common_dir: str) -> str:
    """`git init` writes `description` once. Its time tells apart two clones that were given one inode in turn."""
    try:
        written = os.stat(f"{common_dir}/description")
    except OSError:
        return ""
    return digest(str(written.st_ino), str(written.st_mtime_ns))


@lru_cache(maxsize=256)
def _remote(config: str, _signature: tuple[int, ...]) -> str:
    command = ["git", "config", "--file", config, "--get-regexp", r"^remote\..*\.url$"]
    try:
        listing = subprocess.run(command, capture_output=True, cwd="/", timeout=5).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return ""
    urls = {name: url for name, _, url in (line.partition(" ") for line in reversed(listing.splitlines()))}
    url = urls.get("remote.origin.url") or next(reversed(urls.values()), "")
    return normalise_remote(url) or _local_remote(url, config)


def _local_remote(url: str, config: str) -> str:
    """A clone of a folder on this machine goes by that folder."""
    base = os.path.dirname(os.path.dirname(config))
    return (
        _printable(os.path.realpath(os.path.join(base, url.removeprefix("file://")))).removesuffix("/.git")
        if url
        else ""
    )


def _rules_in(folder: str) -> RulesFile | None:
    path = f"{folder}/{FILE_NAME}"
    signature = _signature(path)
    return _cached_rules(path, signature) if signature else None


@lru_cache(maxsize=256)
def _cached_rules(path: str, _signature: tuple[int, ...]) -> RulesFile:
    return read_rules_file(Path(path))


def _signature(path: str) -> tuple[int, ...]:
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


def _first_line(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.readline(4096).strip()
    except OSError:
        return ""


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
