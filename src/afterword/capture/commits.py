"""Finds the commits that a command made, and their messages."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from afterword.model.commits import commit_of, may_have_committed, reported_commits, runs_a_commit
from afterword.model.event import Action, Event, Kind, Outcome, RawEvent
from afterword.projects.git import run_git
from afterword.redaction.cleaning import clean
from afterword.redaction.private_values import PrivateValues
from afterword.text.command_output import without_colours
from afterword.text.commit_messages import CommitMessage, commit_messages
from afterword.text.strings import clip

_MAX_AGE_SECONDS = 120
# A wrapper around git can exit with 0 though the commit failed.
_FAILURE = re.compile(r"\bFAILED\b|\bfailed \(|^fatal: |nothing (?:added )?to commit|no changes added", re.MULTILINE)


def commits_made(call: RawEvent) -> Iterator[tuple[str, str]]:
    """Yield `HASH subject`, if known, and the message of each commit that the call shows to have been made.

    If the command does not spell the message out, the subject that git printed stands for it.
    """
    if call.action is not Action.COMMAND or call.outcome in (Outcome.DECLINED, Outcome.BLOCKED):
        return
    if not runs_a_commit(call.subject):
        return
    output = without_colours(call.text)
    messages = commit_messages(call.subject)
    reports = reported_commits(output)
    for id, subject in reports:
        # A git hook may add to the subject, such as a ticket's number.
        alike = (each for each in messages if each.subject in " ".join(subject.split()))
        message = max(alike, key=lambda each: len(each.subject), default=None)
        yield f"{id} {subject}", message.text if message else subject
    if not reports:
        yield from _quiet_commits(call, messages, output)


def _quiet_commits(call: RawEvent, messages: list[CommitMessage], output: str) -> Iterator[tuple[str, str]]:
    """Yield the commits that git did not report, if the exit code shows that they were made."""
    if call.outcome is not Outcome.OK or call.is_cut or _FAILURE.search(output):
        return
    for message in messages:
        logged = re.search(rf"^([0-9a-f]{{7,40}}) (?:\(.*\) )?{re.escape(message.subject)}$", output, re.MULTILINE)
        if logged:
            yield f"{logged[1]} {message.subject}", message.text
        elif message.sets_exit_code and call.exit_code == 0:
            yield "", message.text


def with_quiet_commit(events: list[Event], private: PrivateValues) -> list[Event]:
    """Return a hook call's events with the commit that was made silently, as `git commit --quiet` does.

    The call must have just happened, since this looks at HEAD.
    """
    call, *others = events
    commit = _head_if_just_made(call, private)
    if not commit:
        return events
    subject = commit.partition(" ")[2]
    named = (
        replace(each, commit=commit) if each.kind is Kind.COMMIT and each.text.startswith(subject) else each
        for each in others
    )
    return [replace(call, commit=commit), *named]


def _head_if_just_made(call: Event, private: PrivateValues) -> str:
    """Return HEAD as `HASH subject` if the call made it without saying so, or else an empty string."""
    if call.outcome is not Outcome.OK or not may_have_committed(call) or commit_of(call) or not call.worktree:
        return ""
    if "nothing to commit" in call.text or "--dry-run" in call.command:
        return ""
    match run_git(call.worktree, "log", "-1", "--format=%ct%x00%h %s"):
        case [moment, commit] if moment.isdigit() and abs(call.time.timestamp() - int(moment)) < _MAX_AGE_SECONDS:
            return clip(clean(private.hide(commit, call.session)), 200)
    return ""
