"""Finds the git commit that a session's command made."""

import re

from afterword.model.event import Action, Event, Kind, Outcome

_COMMIT_REPORT = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] ([^\n]*)", re.MULTILINE)
_COMMIT_COMMAND = re.compile(r"\bgit\b[^;&|\n]{0,200} (?:commit|cherry-pick|revert)\b")


def may_have_committed(event: Event) -> bool:
    """Return whether the event ran a git command that can make a commit."""
    return event.action is Action.COMMAND and bool(_COMMIT_COMMAND.search(event.command))


def commit_of(event: Event) -> str:
    """Return the commit that a tool call made as `HASH subject`, or an empty string.

    A command that commits and then fails to push has still committed.
    """
    if event.kind is Kind.COMMIT:  # It holds the message. The command's event counts as the commit.
        return ""
    if event.commit or event.outcome in (Outcome.DECLINED, Outcome.BLOCKED) or not may_have_committed(event):
        return event.commit
    reports = _COMMIT_REPORT.findall(event.text)
    return " ".join(reports[-1]) if reports else ""
