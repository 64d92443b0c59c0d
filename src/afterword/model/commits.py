"""The git commits that sessions make."""

import re

from afterword.model.event import Action, Event, Outcome

_REPORT = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] ([^\n]*)", re.MULTILINE)
_COMMITTING = re.compile(r"\bgit\b[^;&|\n]{0,200} (?:commit|cherry-pick|revert)\b")


def may_have_committed(event: Event) -> bool:
    return event.action is Action.COMMAND and bool(_COMMITTING.search(event.command))


def commit_of(event: Event) -> str:
    """`HASH subject`, or empty. A command that commits and then fails to push has still committed."""
    if event.commit or event.outcome in (Outcome.DECLINED, Outcome.BLOCKED) or not may_have_committed(event):
        return event.commit
    return " ".join(reports[-1]) if (reports := _REPORT.findall(event.text)) else ""
