"""The `NativeSource` declaration, and what its reader is given and yields."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from afterword.agents.agent import Agent
from afterword.importers.peers.links import LinkNamer
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.project import Checkout
from afterword.projects.checkout import examine_folder
from afterword.projects.registry import find_project
from afterword.store.protocol import ScopedStore
from afterword.text.markdown import mask_code

_BULLET = re.compile(r"^[-*+•][^\S\n]+", re.MULTILINE)


class NativeNote(NamedTuple):
    """One note in an agent's native memory."""

    # Its id is the file's path, with `#` and a name if the file has several notes.
    draft: Draft
    file: Path
    # When what it says was written or said.
    times: tuple[datetime, ...]
    # The agent's ids of the sessions that it was drawn from, if the file names them.
    sessions: tuple[str, ...] = ()
    relink: Callable[[str, LinkNamer], str] | None = None
    # No other session has had a part in it, and `times` are theirs and not the file's.
    names_all_sessions: bool = False


class Target(NamedTuple):
    """The project whose notes are wanted, and the checkout in which an agent is at work on it."""

    store: ScopedStore
    project: str
    checkout: Checkout

    def owns(self, folder: str) -> bool:
        """Return whether a working folder belongs to the project, and has capture on."""
        try:
            checkout, rules = examine_folder(folder)
        except (Invalid, ValueError):
            return False
        project = find_project(self.store, checkout) if rules.enabled else None
        return project is not None and project.id == self.project


@dataclass(frozen=True, kw_only=True)
class NativeSource:
    """Where one agent keeps its notes, and how to read them."""

    agent: Agent
    # The folders that may have notes on a checkout. They need not exist. A session's start waits for this and `files`.
    folders: Callable[[Checkout], Iterable[str]]
    # The files in such a folder that hold notes.
    files: Callable[[Path], Iterable[Path]]
    # The notes in such a folder that are about the project and no other.
    read: Callable[[Path, Target], Iterable[NativeNote]]


def modified(path: Path) -> datetime:
    """Return when the file was last written."""
    return datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC)


def list_items(text: str) -> list[str]:
    """Return the items of a text that is one bulleted list, or else the whole text. Nested items stay in theirs."""
    text = text.strip()
    marks = list(_BULLET.finditer(mask_code(text)))
    if not marks or marks[0].start() > 0:
        return [text] if text else []
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    return list(filter(None, (text[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True))))
