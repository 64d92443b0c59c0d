"""Gathers what all transcripts say of their folders, so that where a session goes does not depend on their order."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from afterword.agents import AGENTS
from afterword.agents.compressed_files import open_decompressed
from afterword.agents.payload import Payload
from afterword.capture.delivery import is_folder_name
from afterword.model.errors import Invalid
from afterword.projects.checkout import repository_root
from afterword.projects.past_folders import FolderHints
from afterword.projects.remote_urls import normalise_remote

# Codex's header has its instructions before the remote.
_OPENING_BYTES = 64 * 1024
_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*+")')
_REMOTE = re.compile(rb'"repository_url": ?("(?:[^"\\]|\\.)*+")')


def gather_hints(transcripts: Iterable[Path]) -> FolderHints:
    """Return the repositories that the user is in, that agents' configs list and that these transcripts began in.

    Afterword's own records would not do: they have no repository in which capture is switched off.
    """
    urls: defaultdict[str, set[str]] = defaultdict(set)
    for path in filter(os.path.isfile, transcripts):
        with suppress(OSError, Invalid), open_decompressed(path) as file:
            opening = file.read(_OPENING_BYTES)
            urls[_find_text(_FOLDER, opening)].add(_find_text(_REMOTE, opening.partition(b"\n")[0]))
    folders = set(urls)
    with suppress(OSError):
        folders.add(os.getcwd())
    for agent in AGENTS.values():
        folders.update(agent.importable.known_folders(agent.config_folder()) if agent.importable else ())
    roots = {repository_root(folder) for folder in folders if is_folder_name(folder)}
    remotes = {}
    for folder, found in urls.items():
        # Only a session that records no remote needs another's.
        if "" in found and is_folder_name(folder) and len(known := set(map(normalise_remote, found - {""}))) == 1:
            remotes[folder] = known.pop()
    return FolderHints(tuple(sorted(filter(is_folder_name, roots))), tuple(remotes.items()))


def _find_text(field: re.Pattern[bytes], data: bytes) -> str:
    found = field.search(data)
    return Payload.parse(found[1]).content() if found else ""
