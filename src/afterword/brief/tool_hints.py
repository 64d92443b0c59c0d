"""Builds the hints beside a tool call's result. There are nearly always none, and that must be quick to find out."""

from collections.abc import Callable
from datetime import datetime

from afterword.brief.builder import BriefBuilder
from afterword.brief.quotes import MAX_HINT_BYTES, Quote, Quoter
from afterword.brief.rendered import RenderedContext, memory_source, render_items
from afterword.brief.tool_findings import distinctive_error, finding_after_error, finding_on_file
from afterword.learning.commands import calls_of
from afterword.learning.failures import is_same_failure
from afterword.model import lookup_keys
from afterword.model.event import Event, Outcome
from afterword.model.memory import Memory
from afterword.model.shown import ShownKind
from afterword.model.telling import PartKind
from afterword.sessions import file_history
from afterword.sessions.file_history import MAX_CANDIDATES
from afterword.sessions.pages import byline
from afterword.store.protocol import ScopedStore
from afterword.text.command_output import error_words
from afterword.text.items import Item, Rank, Source
from afterword.text.packing import MAX_BYTES
from afterword.text.shell import Call
from afterword.text.strings import ago, clip, code, digest

_MAX_LESSONS = 2
_MAX_FILE_HISTORIES = 5
# With its fence and heading. The findings on a call's three files then stay within one hint's size.
_FILE_BYTES = 650


def hints_for_tool_call(builder: BriefBuilder, quoter: Quoter, call: Event) -> RenderedContext:
    """Return what is known about a failed command's error, or about the files of any other call."""
    if call.outcome is Outcome.FAILED and call.command:
        lessons = _lesson_hints(builder, call)
        return lessons if lessons.text else _error_hint(builder, quoter, call)
    return RenderedContext() if call.subagent else _file_hints(builder, quoter, call)


def _lesson_hints(builder: BriefBuilder, failed: Event) -> RenderedContext:
    """Return the lessons for a failure. They are given each time, so they are not recorded as shown."""
    lessons = [
        each for each in _lessons_for(builder.store, failed, builder.at) if each.id not in builder.selector.dismissed
    ]
    found = builder.selector.by_strength(lessons)[:_MAX_LESSONS]
    items = []
    for lesson, line in zip(found, builder.lines(found), strict=True):
        why = (
            "The command failed as it had when this was learned."
            if lesson.trigger
            else "It quotes the command that failed."
        )
        items.append(Item("This has failed here before", line, Rank.ESSENTIAL, source=memory_source(lesson, why)))
    return render_items(items, MAX_BYTES)


def _error_hint(builder: BriefBuilder, quoter: Quoter, failed: Event) -> RenderedContext:
    """Return what was said when the same error came up in another session. Each error gets one hint."""
    error = distinctive_error(failed)
    mark = ShownKind.ERROR.mark(digest(failed.subagent, *sorted(error_words(error))))
    if not error or mark in quoter.reader.shown:
        return RenderedContext()
    heading = "What an agent said after the same error in earlier work"
    parts, shown = render_items(
        _quoted(builder, quoter, heading, lambda: finding_after_error(quoter, error)), MAX_BYTES
    )
    # The session itself does not see what its subagent is told.
    return RenderedContext(parts, (mark,) if failed.subagent else (mark, *shown))


def _file_hints(builder: BriefBuilder, quoter: Quoter, call: Event) -> RenderedContext:
    """Return what is known about each of the call's files that the session has had no hint for."""
    items: list[Item] = []
    before = len(quoter.reader.shown)
    for path in file_history.touched_files(call):
        shown = quoter.reader.shown
        if ShownKind.FILE.mark(path) in shown:
            continue
        heading = f"About {code(path)}"
        learned = file_history.memories_about(builder.store, builder.project, path, builder.tree, builder.at)
        learned = builder.selector.new_to_recipient(memory for memory in learned if memory.id not in shown)[
            : builder.settings.hints
        ]
        lines = zip(learned, builder.lines(learned), strict=True)
        why = "The agent touched this file, and the memory is anchored to it or names it."
        own = [Item(heading, line, Rank.ESSENTIAL, each.id, source=memory_source(each, why)) for each, line in lines]
        own += _last_change(builder, quoter, heading, path)
        if own:
            items += own
            quoter = quoter.after([ShownKind.FILE.mark(path), *(item.memory_id for item in own if item.memory_id)])
    return render_items(items, MAX_BYTES)._replace(shown=quoter.reader.shown[before:])


def _last_change(builder: BriefBuilder, quoter: Quoter, heading: str, path: str) -> list[Item]:
    """Return what the last other session to edit the file found about it or, failing that, that session's title."""
    reader = quoter.reader
    if len(ShownKind.FILE.ids_in(reader.shown)) >= _MAX_FILE_HISTORIES:
        return []
    change = next(
        file_history.editing_sessions(builder.store, builder.project, path, max_events=20, except_session=reader.id),
        None,
    )
    # The handoff has covered the session that this one continues.
    if change is None or change.session.id == reader.continues:
        return []
    found = _quoted(builder, quoter, heading, lambda: finding_on_file(quoter, change.session.id, path), _FILE_BYTES)
    if found or not change.title or change.session.page_id in builder.selector.dismissed:
        return found
    commit = f", commit {clip(change.commit, 80)}" if change.commit else ""
    page = change.session.page_id
    line = (
        f"- Last edited {ago(change.time, builder.at)}: “{change.title}” ({byline(change.session)}{commit}, id {page})"
    )
    why = "The agent touched this file, and this was the last other session to edit it."
    return [
        Item(heading, line, Rank.ESSENTIAL, source=Source(PartKind.MEMORY, page, why, sessions=(change.session.id,)))
    ]


def _quoted(
    builder: BriefBuilder,
    quoter: Quoter,
    heading: str,
    find: Callable[[], Quote | None],
    budget_bytes: int = MAX_HINT_BYTES,
) -> list[Item]:
    """Return the item for the quote that `find` gives, if it does so in time."""
    return builder.start_search(lambda: quoter.items(heading, list(filter(None, [find()])), budget_bytes))()


def _lessons_for(store: ScopedStore, failed: Event, at: datetime) -> list[Memory]:
    """Return the stored lessons that apply to a failed command."""
    calls = calls_of(failed)
    candidates = store.memories_by_key(
        failed.project, [lookup_keys.of_program(call.program) for call in calls], at, MAX_CANDIDATES
    )
    return [
        lesson
        for lesson in candidates
        if (is_same_failure(lesson.trigger, failed) if lesson.trigger else _quotes_one_of(lesson, calls))
    ]


def _quotes_one_of(memory: Memory, calls: list[Call]) -> bool:
    """Return whether a lesson that someone wrote quotes one of the calls."""
    return any(f"`{' '.join(call.words[:2])}" in memory.text for call in calls if len(call.words) > 1)
