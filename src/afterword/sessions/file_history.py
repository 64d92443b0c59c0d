"""Looks up a file's past: the sessions that edited it, and the memories about it."""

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
_MAX_FILES_PER_CALL = 3
_MAX_EVENTS_TO_A_COMMIT = 200
_READS_A_FILE = re.compile(r"\b(?:cat|sed|head|tail|nl|bat) ")


class SessionEdits(NamedTuple):
    """A session that edited a file."""

    session: Session
    title: str
    time: datetime
    edits: int
    # The first commit that it made after its last edit, as `HASH subject`.
    commit: str = ""


def touched_files(event: Event) -> list[str]:
    """Return the first few files that a successful tool call read or changed."""
    files = list(event.files)
    if event.action is Action.COMMAND and _READS_A_FILE.search(event.command):
        files += [path for call in shell.calls(event.command, event.folder) for path in call.read_files]
    return files[:_MAX_FILES_PER_CALL] if event.outcome is Outcome.OK and event.action is not Action.SEARCH else []


def memories_about(
    store: ScopedStore, project: str, path: str, tree: WorkingTree, at: datetime, former_paths: Sequence[str] = ()
) -> list[Memory]:
    """Return the memories about a file, anchored ones first. `former_paths` holds the file's earlier paths."""

    def is_about(memory: Memory) -> bool:
        if any(f"/{path}".endswith(f"/{name}") for name in lookup_keys.named_files(memory)):
            return True
        places = (each if each.file == path else tree.check(each).now for each in memory.anchors)
        return any(place and place.file == path for place in places)

    keys = [lookup_keys.of_file(name) for name in (path, *former_paths)]
    candidates = store.memories_by_key(project, keys, at, MAX_CANDIDATES)
    tree.expect(anchor for memory in candidates for anchor in memory.anchors)
    found = filter(is_about, candidates)
    return sorted(
        found, key=lambda memory: (not memory.anchors, memory.status is not Status.ACTIVE, -memory.importance)
    )


def editing_sessions(
    store: ScopedStore, project: str, path: str, *, max_events: int, except_session: str = ""
) -> Iterator[SessionEdits]:
    """Yield the sessions that edited a file, newest first, except `except_session` and forgotten ones.

    Only the file's last `max_events` events are read.
    """
    edits: dict[str, list[Event]] = {}
    for event in store.file_events(project, path, max_events):
        if event.action is not Action.READ and event.outcome is Outcome.OK and event.session != except_session:
            edits.setdefault(event.session, []).append(event)
    for id, events in edits.items():
        session = store.session(project, id)
        page = store.memory(session.page_id) if session else None
        if session and not (page and page.status is Status.ARCHIVED):
            commit = _commit_with(store, path, events[0])
            yield SessionEdits(session, page.title if page else "", events[0].time, len(events), commit)


def _commit_with(store: ScopedStore, path: str, edit: Event) -> str:
    """Return the session's first commit after an edit of the file, unless the edit was reverted before that."""
    later = (each for each in store.session_commits(edit.project, edit.session) if each.order >= edit.order)
    if (commit := next(later, None)) is None:
        return ""
    between = store.events_between(edit.project, edit.session, edit.order, commit.order, limit=_MAX_EVENTS_TO_A_COMMIT)
    commands = (each for each in between if "git" in each.command and each.outcome is Outcome.OK and each != edit)
    calls = (call for each in commands for call in shell.calls(each.command, each.folder))
    reverted = (each for call in calls for each in call.reverted_files)
    return "" if any(each in (path, ".") or path.startswith(f"{each}/") for each in reverted) else commit_of(commit)
