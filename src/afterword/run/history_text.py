"""Formats earlier sessions, as the person saw them, for the next agent to read."""

from collections.abc import Iterator, Sequence

from afterword.capture.transcripts import visible_events
from afterword.model.event import Event, Kind, Outcome
from afterword.model.session import Session
from afterword.redaction.private_values import PrivateValues
from afterword.sessions.pages import byline
from afterword.text.fence import fenced

# Claude Code refuses to read a file of more than 256 KB whole.
MAX_BYTES = 200_000
_HEADINGS = {
    Kind.PROMPT: "## User",
    Kind.QUEUED: "## User, typed ahead (the agent may not have seen it)",
    Kind.REPLY: "## Agent",
    Kind.SUBAGENT: "## Subagent",
    Kind.SUMMARY: "## The agent's summary so far",
    Kind.COMMIT: "## Commit message",
    Kind.ERROR: "## The agent could not go on",
}
_PLAN_STATES = {Outcome.OK: "approved", Outcome.DECLINED: "declined"}
_EVENT_NOTES = {Kind.COMPACTION: "(Its context was compacted.)", Kind.INTERRUPT: "(The user interrupted it.)"}


def history_text(sessions: Sequence[tuple[Session, list[Event]]], private: PrivateValues) -> str:
    """Return the sessions as text, oldest first, cut at the start if it is too long. They come newest first."""
    parts: list[str] = []
    budget_bytes = MAX_BYTES
    for session, stored in sessions:
        for block in reversed(list(_render_events(visible_events(session, stored, private)))):
            budget_bytes -= len(block.encode()) + 2
            if budget_bytes < 0:
                parts.append("(What came before this is left out.)")
                break
            parts.append(block)
        parts.append(f"# {byline(session)}, from {session.started:%Y-%m-%d %H:%M} UTC (session {session.id})")
        if budget_bytes < 0:
            break
    return fenced("\n\n".join(reversed(parts))) + "\n"


def _render_events(events: list[Event]) -> Iterator[str]:
    """Yield a block of text for each event that has something to show."""
    for event in events:
        if event.kind is Kind.TOOL:
            ending = event.outcome if event.exit_code is None else f"exit {event.exit_code}"
            who = "The user ran" if event.by_user else "Tool"
            heading = f"## {who}" if event.outcome is Outcome.OK else f"## {who} ({ending})"
            steps = [f"[{step.progress}] {step.text}" for step in event.plan]
            yield _render_block(heading, f"$ {event.command}" if event.command else event.title, *steps, event.text)
        elif event.kind in _EVENT_NOTES:
            yield _EVENT_NOTES[event.kind]
        elif event.by_machine:
            yield _render_block("## A program or another agent", event.text)
        elif event.kind is Kind.PLAN:
            yield _render_block(f"## Plan ({_PLAN_STATES.get(event.outcome, 'proposed')})", event.text)
        elif event.kind in _HEADINGS and (event.text or event.kind is Kind.ERROR):
            yield _render_block(_HEADINGS[event.kind], event.title, event.text)


def _render_block(heading: str, *texts: str) -> str:
    """Return a heading with its texts indented, so that no output can pass for a heading, and thus for the user."""
    return "\n".join([heading, *(f"    {line}".rstrip() for text in texts for line in text.splitlines())])
