"""Finds the subfolders of a repository to which a memory is limited."""

import posixpath
import re
from collections.abc import Iterable

from afterword.model.memory import Memory
from afterword.store.protocol import ScopedStore

# The start of `imported_from` for what `bootstrap` read in a subfolder's manifests.
_FROM_MANIFESTS = "bootstrap:manifests/"
_HERE = re.compile(
    r"(?i)\bhere\b(?!['’]s| (?:is|are)\b)|\bthis (?:sub)?(?:folder|dir|directory|package|module|service|app|crate)\b"
)
_WHOLE_REPOSITORY = re.compile(r"(?i)\b(?:this|the whole|the entire) (?:mono)?repo|\beverywhere\b|\bfrom here on\b")
_MAX_REPEATS = 10


def says_here(text: str) -> bool:
    """Return whether the text limits itself to the place where it was said."""
    return bool(_HERE.search(text)) and not _WHOLE_REPOSITORY.search(text)


def folders_said_in(store: ScopedStore, memory: Memory) -> list[str]:
    """Return the subfolders that a memory's "here" means. There are none if it holds for the whole project.

    They are where the sessions began in which it was said: an agent may have changed folders since.
    """
    if not (memory.session and memory.events) or memory.trigger or not says_here(memory.text):
        return []
    repeated = (event for each in store.repeats(memory.id)[-_MAX_REPEATS:] for event in store.events_by_id(each.event))
    ids = dict.fromkeys([memory.session, *(event.session for event in repeated)])
    folders = {session.folder for id in ids if (session := store.session(memory.project, id))}
    return [] if "" in folders else sorted(folders)


def folders_of(store: ScopedStore, memory: Memory) -> list[str]:
    """Return the subfolders to which a memory is limited, by its "here" or by the manifests that it describes."""
    if (memory.imported_from or "").startswith(_FROM_MANIFESTS):
        return [posixpath.dirname(anchor.file) for anchor in memory.anchors[:1]]
    return folders_said_in(store, memory)


def overlaps(folder: str, others: Iterable[str]) -> bool:
    """Return whether a folder is one of the others, or lies in or above one. The root, which is "", is above all."""
    return not folder or any(f"{folder}/".startswith(f"{each}/") or each.startswith(f"{folder}/") for each in others)
