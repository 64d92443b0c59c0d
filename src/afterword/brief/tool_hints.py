"""Builds the hints beside a tool call's result. There are nearly always none, and that must be quick to find out."""

import re
from datetime import datetime

from afterword.brief.builder import BriefBuilder, RenderedContext
from afterword.learning.lessons import typed_command
from afterword.model import lookup_keys
from afterword.model.event import Event, Outcome
from afterword.model.memory import Memory, Trigger
from afterword.model.session import Session
from afterword.model.shown import ShownKind
from afterword.sessions import file_history
from afterword.sessions.file_history import MAX_CANDIDATES
from afterword.sessions.pages import byline
from afterword.store.protocol import ScopedStore
from afterword.text import shell
from afterword.text.items import Item, Rank
from afterword.text.packing import MAX_BYTES, pack
from afterword.text.shell import Call
from afterword.text.strings import ago, clip, code

_MAX_LESSONS = 2
_MAX_FILE_HISTORIES = 5
_MIN_SHARED_FRACTION = 0.75
_SHELLS_OWN_WORDS = frozenset(("bash", "zsh", "sh", "line", "command"))


def hints_for_tool_call(builder: BriefBuilder, call: Event, session: Session) -> RenderedContext:
    """Return the lessons for a failed command, or what is known about the files of any other call."""
    if not builder.settings.hints:
        return RenderedContext("")
    if call.outcome is Outcome.FAILED and call.command:
        return _lesson_hints(builder, call)
    return RenderedContext("") if call.subagent else _file_hints(builder, call, session)


def _lesson_hints(builder: BriefBuilder, failed: Event) -> RenderedContext:
    """Return the lessons for a failure. They are given each time, so they are not recorded as shown."""
    found = builder.by_strength(_lessons_for(builder.store, failed, builder.at))[:_MAX_LESSONS]
    items = [Item("This has failed here before", line, Rank.ESSENTIAL) for line in builder.lines(found)]
    return RenderedContext(pack(items, MAX_BYTES).text)


def _file_hints(builder: BriefBuilder, call: Event, session: Session) -> RenderedContext:
    """Return what is known about each of the call's files that the session has had no hint for."""
    items: list[Item] = []
    shown: list[str] = []
    for path in file_history.touched_files(call):
        if ShownKind.FILE.mark(path) in session.shown:
            continue
        learned = file_history.memories_about(builder.store, builder.project, path, builder.tree, builder.at)
        learned = [memory for memory in learned if memory.id not in (*session.shown, *shown)][: builder.settings.hints]
        if lines := [*builder.lines(learned), *_last_change(builder, path, session)]:
            items += [Item(f"About {code(path)}", line, Rank.ESSENTIAL) for line in lines]
            shown += [ShownKind.FILE.mark(path), *(memory.id for memory in learned)]
    return RenderedContext(pack(items, MAX_BYTES).text, tuple(shown)) if items else RenderedContext("")


def _last_change(builder: BriefBuilder, path: str, reader: Session) -> list[str]:
    """Return a line on the last other session that edited the file, if it is worth showing."""
    if len(ShownKind.FILE.ids_in(reader.shown)) >= _MAX_FILE_HISTORIES:
        return []
    change = next(
        file_history.editing_sessions(builder.store, builder.project, path, max_events=20, except_session=reader.id),
        None,
    )
    # The handoff has covered the session that this one continues.
    if change is None or not change.title or change.session.id == reader.continues:
        return []
    commit = f", commit {clip(change.commit, 80)}" if change.commit else ""
    source = f"{byline(change.session)}{commit}, id {change.session.page_id}"
    return [f"- Last edited {ago(change.time, builder.at)}: “{change.title}” ({source})"]


def _lessons_for(store: ScopedStore, failed: Event, at: datetime) -> list[Memory]:
    """Return the stored lessons that apply to a failed command."""
    calls = shell.calls(failed.command, failed.folder)
    candidates = store.memories_by_key(
        failed.project, [lookup_keys.of_program(call.program) for call in calls], at, MAX_CANDIDATES
    )
    return [
        lesson
        for lesson in candidates
        if (_is_same_failure(lesson.trigger, failed) if lesson.trigger else _quotes_one_of(lesson, calls))
    ]


def _is_same_failure(trigger: Trigger, failed: Event) -> bool:
    """Return whether a failure is the one that a lesson was learned from.

    Each shell words an error in its own way, and paths and numbers differ from run to run.
    """
    if typed_command(failed) == trigger.fix:
        return False
    if not (expected := _error_words(trigger.error)):
        return typed_command(failed) == trigger.command
    shared = max((len(expected & _error_words(line)) for line in failed.text.splitlines()), default=0)
    return shared >= (_MIN_SHARED_FRACTION if typed_command(failed) == trigger.command else 1) * len(expected)


def _error_words(line: str) -> set[str]:
    """Return the words of an error line, without folders, numbers and the shell's own."""
    without_folders = re.sub(r"\S*/", "", line.lower())
    return set(re.findall(r"[^\W\d_]{2,}", without_folders)) - _SHELLS_OWN_WORDS


def _quotes_one_of(memory: Memory, calls: list[Call]) -> bool:
    """Return whether a lesson that someone wrote quotes one of the calls."""
    return any(f"`{' '.join(call.words[:2])}" in memory.text for call in calls if len(call.words) > 1)
