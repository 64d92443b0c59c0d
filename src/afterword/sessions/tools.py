"""The MCP tools for sessions."""

from afterword.api.tool import CURATION, PROJECT_HELP, Tool
from afterword.memories.ops import history
from afterword.memories.render import (
    event_list_item,
    memory_line,
    short_memory_line,
)
from afterword.sessions.ops import files, timeline, why
from afterword.sessions.pages import byline
from afterword.text.fence import fenced
from afterword.text.strings import clip, counted


def _render_timeline(found: timeline.Timeline) -> str:
    sessions = [
        f"- {line.session.last_active:%Y-%m-%d %H:%M} {byline(line.session)}: {clip(line.title, 120)} "
        f"(session {line.session.id})"
        for line in found.sessions
    ]
    events = [event_list_item(event) for event in found.events]
    return fenced("\n".join(sessions + events)) if sessions or events else "Nothing is recorded."


def _render_file_history(file: files.FileHistory) -> str:
    sections = {
        "Learned": [memory_line(memory, warnings=file.warnings[memory.id]) for memory in file.memories],
        "Changed": [
            f"- {each.time:%Y-%m-%d} {each.agent}: {each.title} "
            f"({f'commit {each.commit}, ' if each.commit else ''}session {each.session})"
            for each in file.changes[:5]
        ],
        "Events": [event_list_item(event) for event in file.events],
    }
    text = "\n\n".join("\n".join([f"## {heading}", *lines]) for heading, lines in sections.items() if lines)
    return fenced(text) if text else "Nothing is recorded."


def _render_reasons(reasons: history.Reasons) -> str:
    counts = (
        f"Strength {reasons.strength:.2f}, confidence {reasons.confidence:.2f}, {counted(reasons.repeats, 'repeat')}."
    )
    sources = [*map(event_list_item, reasons.events), *map(short_memory_line, reasons.memories)]
    lines = [
        " ".join([short_memory_line(reasons.memory), *reasons.warnings]),
        counts,
        *(["From:", *sources] if sources else []),
    ]
    return fenced("\n".join(lines))


SESSION_TOOLS = (
    Tool(
        "timeline",
        "List recent sessions, one session's last events, or the events around one.",
        timeline.timeline,
        {
            "session": "A session's id.",
            "around": "An event's id.",
            "since": "Like 7d or 2026-01-31.",
            "until": "Likewise.",
            "limit": "Default 30.",
            "project": PROJECT_HELP,
        },
        _render_timeline,
    ),
    Tool(
        "file_history",
        "What is known about a file, and what earlier sessions did to it.",
        files.file_history,
        {"path": "Absolute, or from the repository's root.", "limit": "Default 20.", "project": PROJECT_HELP},
        _render_file_history,
    ),
    Tool(
        "why",
        "The events that a memory came from, or the session and prompt behind a git commit.",
        why.why_anything,
        {"id": "A memory's id, or a commit's hash."},
        _render_reasons,
        toolset=CURATION,
    ),
)
