"""Finds the git commit that a session's command made."""

import re

from afterword.model.event import Action, Event, Kind, Outcome

_COMMIT_REPORT = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] ([^\n]*)", re.MULTILINE)
_COMMIT_COMMAND = re.compile(r"\bgit\b[^;&|\n]{0,200} (?:commit|cherry-pick|revert)\b")


def runs_a_commit(command: str) -> bool:
    """Return whether a command line has a git command that can make a commit."""
    return bool(_COMMIT_COMMAND.search(command))


def reported_commits(output: str) -> list[tuple[str, str]]:
    """Return the hash and the subject of each commit that git reports in a command's output."""
    return _COMMIT_REPORT.findall(output)


def may_have_committed(event: Event) -> bool:
    """Return whether the event ran a git command that can make a commit."""
    return event.action is Action.COMMAND and runs_a_commit(event.command)


def commit_of(event: Event) -> str:
    """Return the commit that a tool call made as `HASH subject`, or an empty string.

    A command that commits and then fails to push has still committed.
    """
    if event.kind is Kind.COMMIT:  # It holds the message. The command's event counts as the commit.
        return ""
    if event.commit or event.outcome in (Outcome.DECLINED, Outcome.BLOCKED) or not may_have_committed(event):
        return event.commit
    reports = reported_commits(event.text)
    return " ".join(reports[-1]) if reports else ""
