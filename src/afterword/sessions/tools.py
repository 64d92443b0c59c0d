"""The MCP tools for sessions."""

from afterword.api.tool import PROJECT_HELP, Tool
from afterword.memories.render import (
    event_list_item,
)
from afterword.sessions.ops import timeline
from afterword.sessions.pages import byline
from afterword.text.fence import fenced
from afterword.text.strings import clip


def _render_timeline(found: timeline.Timeline) -> str:
    sessions = [
        f"- {line.session.last_active:%Y-%m-%d %H:%M} {byline(line.session)}: {clip(line.title, 120)} "
        f"(session {line.session.id})"
        for line in found.sessions
    ]
    events = [event_list_item(event) for event in found.events]
    return fenced("\n".join(sessions + events)) if sessions or events else "Nothing is recorded."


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
)
