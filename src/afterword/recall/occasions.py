"""What bears on a tool call: the lessons for its failure, and the past of its files."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.capture.anchors import WorkingTree
from afterword.consolidate.learning.lessons import spelled
from afterword.model import cues, shell
from afterword.model.commits import commit_of
from afterword.model.event import Action, Event, Outcome
from afterword.model.memory import Memory, Status, Trigger
from afterword.model.session import Session
from afterword.model.shell import Call
from afterword.store.protocol import View

_CANDIDATES = 100
_LEAST_SHARED = 0.75
_FILES_OF_A_CALL = 3
_SHELLS_OWN_WORDS = frozenset(("bash", "zsh", "sh", "line", "command"))
_READING = re.compile(r"\b(?:cat|sed|head|tail|nl|bat) ")


class Change(NamedTuple):
    """A session that edited a file."""

    session: Session
    title: str
    time: datetime
    edits: int
    # The first that it made after its last edit, as `HASH subject`.
    commit: str = ""


def lessons_for(store: View, failed: Event, at: datetime) -> list[Memory]:
    calls = shell.calls(failed.command, failed.folder)
    candidates = store.cued(failed.project, [cues.of_program(call.program) for call in calls], at, _CANDIDATES)
    return [
        lesson
        for lesson in candidates
        if (_is_same_failure(lesson.trigger, failed) if lesson.trigger else _names_one_of(lesson, calls))
    ]


def _is_same_failure(trigger: Trigger, failed: Event) -> bool:
    """Each shell words an error in its own way, and paths and numbers differ from run to run."""
    if spelled(failed) == trigger.fix:
        return False
    if not (expected := _words(trigger.error)):
        return spelled(failed) == trigger.command
    shared = max((len(expected & _words(line)) for line in failed.text.splitlines()), default=0)
    return shared >= (_LEAST_SHARED if spelled(failed) == trigger.command else 1) * len(expected)


def _words(line: str) -> set[str]:
    without_folders = re.sub(r"\S*/", "", line.lower())
    return set(re.findall(r"[^\W\d_]{2,}", without_folders)) - _SHELLS_OWN_WORDS


def _names_one_of(memory: Memory, calls: list[Call]) -> bool:
    """For a lesson that someone wrote: it quotes the command."""
    return any(f"`{' '.join(call.words[:2])}" in memory.text for call in calls if len(call.words) > 1)


def touched_files(event: Event) -> list[str]:
    files = list(event.files)
    if event.action is Action.COMMAND and _READING.search(event.command):
        files += [path for call in shell.calls(event.command, event.folder) for path in call.read_files]
    return files[:_FILES_OF_A_CALL] if event.outcome is Outcome.OK and event.action is not Action.SEARCH else []


def learned_about(
    store: View, project: str, path: str, tree: WorkingTree, at: datetime, formerly: Sequence[str] = ()
) -> list[Memory]:
    def is_about(memory: Memory) -> bool:
        if any(f"/{path}".endswith(f"/{name}") for name in cues.named_files(memory)):
            return True
        places = (each if each.file == path else tree.check(each).now for each in memory.anchors)
        return any(place and place.file == path for place in places)

    found = filter(is_about, store.cued(project, [*map(cues.of_file, (path, *formerly))], at, _CANDIDATES))
    return sorted(
        found, key=lambda memory: (not memory.anchors, memory.status is not Status.ACTIVE, -memory.importance)
    )


def changes(store: View, project: str, path: str, *, looking_back: int, besides: str = "") -> Iterator[Change]:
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
            yield Change(session, page.title if page else "", events[0].time, len(events), next(later, ""))
