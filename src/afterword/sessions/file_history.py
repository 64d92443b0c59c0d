"""What bears on a tool call: the lessons for its failure, and the past of its files."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.memories.anchors import WorkingTree
from afterword.model import lookup_keys
from afterword.model.commits import commit_of
from afterword.model.event import Action, Event, Outcome
from afterword.model.memory import Memory, Status
from afterword.model.session import Session
from afterword.store.protocol import ScopedStore
from afterword.text import shell

MAX_CANDIDATES = 100
_FILES_OF_A_CALL = 3
_READING = re.compile(r"\b(?:cat|sed|head|tail|nl|bat) ")


class SessionEdits(NamedTuple):
    """A session that edited a file."""

    session: Session
    title: str
    time: datetime
    edits: int
    # The first that it made after its last edit, as `HASH subject`.
    commit: str = ""


def touched_files(event: Event) -> list[str]:
    files = list(event.files)
    if event.action is Action.COMMAND and _READING.search(event.command):
        files += [path for call in shell.calls(event.command, event.folder) for path in call.read_files]
    return files[:_FILES_OF_A_CALL] if event.outcome is Outcome.OK and event.action is not Action.SEARCH else []


def learned_about(
    store: ScopedStore, project: str, path: str, tree: WorkingTree, at: datetime, formerly: Sequence[str] = ()
) -> list[Memory]:
    def is_about(memory: Memory) -> bool:
        if any(f"/{path}".endswith(f"/{name}") for name in lookup_keys.named_files(memory)):
            return True
        places = (each if each.file == path else tree.check(each).now for each in memory.anchors)
        return any(place and place.file == path for place in places)

    found = filter(
        is_about, store.memories_by_key(project, [*map(lookup_keys.of_file, (path, *formerly))], at, MAX_CANDIDATES)
    )
    return sorted(
        found, key=lambda memory: (not memory.anchors, memory.status is not Status.ACTIVE, -memory.importance)
    )


def changes(
    store: ScopedStore, project: str, path: str, *, looking_back: int, besides: str = ""
) -> Iterator[SessionEdits]:
    """Newest first, among the file's last `looking_back` events. Forgotten sessions are left out."""
    edits: dict[str, list[Event]] = {}
    for event in store.file_events(project, path, looking_back):
        if event.action is not Action.READ and event.outcome is Outcome.OK and event.session != besides:
            edits.setdefault(event.session, []).append(event)
    for id, events in edits.items():
        session = store.session(project, id)
        page = session and store.memory(session.page_id)
        if session and not (page and page.status is Status.ARCHIVED):
            later = (commit_of(each) for each in store.session_commits(project, id) if each.order >= events[0].order)
            yield SessionEdits(session, page.title if page else "", events[0].time, len(events), next(later, ""))
