"""Finds the commit that a command made without printing it."""

from msgspec.structs import replace

from afterword.model.commits import commit_of, may_have_committed
from afterword.model.event import Event, Outcome
from afterword.projects.git import run_git
from afterword.redaction.cleaning import clean
from afterword.redaction.private_values import PrivateValues
from afterword.text.strings import clip

_MAX_COMMIT_AGE_SECONDS = 120


def with_quiet_commit(event: Event, private: PrivateValues) -> Event:
    """Return the event with the commit that it made silently, as `git commit --quiet` does.

    The event must have just happened, since this looks at HEAD.
    """
    if event.outcome is not Outcome.OK or not may_have_committed(event) or commit_of(event) or not event.worktree:
        return event
    if "nothing to commit" in event.text or "--dry-run" in event.command:
        return event
    match run_git(event.worktree, "log", "-1", "--format=%ct%x00%h %s"):
        case [moment, commit] if (
            moment.isdigit() and abs(event.time.timestamp() - int(moment)) < _MAX_COMMIT_AGE_SECONDS
        ):
            return replace(event, commit=clip(clean(private.hide(commit, event.session)), 200))
    return event
