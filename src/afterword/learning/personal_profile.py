"""Picks the preferences that hold in all of a user's projects."""

import re
from datetime import datetime

from afterword.model import lookup_keys
from afterword.model.memory import Memory
from afterword.model.statement import statement
from afterword.store.protocol import ScopedStore
from afterword.text.entities import EntityKind, entities

MAX_PREFERENCES = 6
_MAX_CANDIDATES = 300
_MAX_TEXT_CHARS = 300
_EVERYWHERE = re.compile(
    r"(?i)\b(?:in|for|on|across) (?:all|any|every) (?:of )?(?:my |our )?(?:projects?|repo(?:s|sitory|sitories)?)\b"
)
_ONLY_HERE = re.compile(r"(?i)\bhere\b|\b(?:this|our) (?:repo|project|code ?base|monorepo|workspace)")


def personal_profile(store: ScopedStore, at: datetime, *, outside: str = "") -> list[Memory]:
    """Return the preferences that were stated for every project, or in two.

    Topics on which the project `outside` has a preference of its own are left out.
    """
    if not store.visibility.has_profile:
        return []
    topics: dict[str, list[Memory]] = {}
    for memory in store.memories_by_key(None, [lookup_keys.PREFERENCE], at, _MAX_CANDIDATES):
        if len(memory.text) <= _MAX_TEXT_CHARS and memory.author == store.visibility.user:
            stated = statement(memory.text)
            topics.setdefault(stated.choice[0] if stated.choice else stated.gist, []).append(memory)
    found = []
    for memories in topics.values():
        if all(memory.project != outside for memory in memories):
            found += [memory for memory in memories if _is_general(memory, memories)][:1]
    return found[:MAX_PREFERENCES]


def _is_general(memory: Memory, on_its_topic: list[Memory]) -> bool:
    """Return whether a preference says that it holds everywhere, or two projects share it and it names no file."""
    if _EVERYWHERE.search(memory.text):
        return True
    choice = statement(memory.text).choice
    agreeing = {other.project for other in on_its_topic if statement(other.text).choice == choice}
    if len(agreeing) < 2 or memory.anchors or _ONLY_HERE.search(memory.text):
        return False
    return all(entity.kind is not EntityKind.FILE for entity in entities(memory.text))
