"""Reads a clone's main remote from git's config. Hooks wait for this, so git is run only after a change."""

import os
import subprocess
from functools import lru_cache
from typing import NamedTuple

from afterword.projects.remote_urls import normalise_remote, written_form
from afterword.support.files import signature


class MainRemote(NamedTuple):
    """A clone's main remote: a normalised address, a folder on this machine, or "" if it has none."""

    normalised: str = ""
    written: str = ""


def read_remote(common_dir: str) -> MainRemote:
    """Return the clone's main remote. Raises OSError or SubprocessError if git fails.

    git takes a config that it may not read for one without remotes, so check that first.
    """
    home = os.path.expanduser("~")
    files = (
        f"{common_dir}/config",
        os.environ.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig",
        f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config",
    )
    url, rewritten = _read_urls(common_dir, tuple(map(signature, files)))
    if not url:
        return MainRemote()
    written = written_form(url) or _local_folder(url, common_dir)
    # An address that is rewritten to a folder, as for an offline mirror, still names the repository.
    return MainRemote(normalise_remote(rewritten) or normalise_remote(url) or written, written)


@lru_cache(maxsize=1024)
def _read_urls(common_dir: str, _signatures: object) -> tuple[str, str]:
    """Return the main remote's URL as it is written, and after `insteadOf`. `_signatures` only keys the cache."""
    config = f"{common_dir}/config"
    urls = dict(reversed(_find_settings(r"^remote\..*\.url$", "config", "--file", config)))
    # `upstream` is what a fork or an app came from.
    own = [url for name, url in urls.items() if name != "remote.upstream.url"] or list(urls.values())
    url = urls.get("remote.origin.url") or next(reversed(own), "")
    return url, _apply_instead_of(url, common_dir) if url else ""


def _apply_instead_of(url: str, common_dir: str) -> str:
    """Return the URL as git rewrites it. The longest prefix wins."""
    try:
        rules = _find_settings(r"^url\..*\.insteadof$", f"--git-dir={common_dir}", "config")
    except subprocess.CalledProcessError:  # The user's own config is faulty.
        return url
    matching = [(name, prefix) for name, prefix in rules if url.startswith(prefix)]
    name, prefix = max(matching, key=lambda rule: len(rule[1]), default=("", ""))
    return name.removeprefix("url.").removesuffix(".insteadof") + url.removeprefix(prefix)


def _find_settings(pattern: str, *command: str) -> list[tuple[str, str]]:
    """Return the name and value of each setting whose name matches."""
    done = subprocess.run(["git", *command, "-z", "--get-regexp", pattern], capture_output=True, cwd="/", timeout=5)
    if done.returncode != 1:  # Exit code 1 says that there is none.
        done.check_returncode()
    settings = (each.partition("\n") for each in done.stdout.decode(errors="replace").split("\0") if each)
    return [(name, value) for name, _, value in settings]


def _local_folder(url: str, common_dir: str) -> str:
    """Return the folder that a local remote names. A clone of a folder on this machine goes by that folder."""
    return os.path.realpath(os.path.join(os.path.dirname(common_dir), url.removeprefix("file://"))).removesuffix(
        "/.git"
    )
