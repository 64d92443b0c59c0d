"""Finds the commands that show a lesson not to hold any more."""

import re
from collections.abc import Iterable

from afterword.learning.commands import BAD_USAGE, COMMAND_MISSING, has_worked, typed_command
from afterword.learning.failures import shows_error, specific_error
from afterword.model.event import Action, Event, Outcome
from afterword.model.memory import Trigger
from afterword.text.command_output import error_words

_SETS_ENVIRONMENT = re.compile(r"(?:source|export|\.|\w+ (?:use|activate)) ")


def disproving_event(trigger: Trigger, events: Iterable[Event]) -> Event | None:
    """Return the command of a session that shows a lesson not to hold, unless a later one shows that it does.

    Either the fix failed with the same error or no longer exists, or the command that it replaces passed as it is.
    """
    fix_failed = passed = None
    # The commands that worked since the error last came up.
    ran: list[str] = []
    has_own_environment = False
    for event in events:
        if event.action is not Action.COMMAND or event.outcome not in (Outcome.OK, Outcome.FAILED):
            continue
        command = typed_command(event)
        is_fix = _completes_fix(trigger.fix, command, ran)
        has_own_environment = has_own_environment or bool(_SETS_ENVIRONMENT.match(command))
        if has_worked(event):
            ran.append(command)
            if is_fix:
                fix_failed = None
            elif command == trigger.command and replaces_command(trigger) and not has_own_environment:
                passed = event
        elif trigger.error and shows_error(event, trigger.error):
            fix_failed, passed, ran = event if is_fix else fix_failed, None, []
        elif is_fix and _is_refused(event):
            fix_failed = event
    return fix_failed or passed


def replaces_command(trigger: Trigger) -> bool:
    """Return whether a lesson says to run another command, and not to prepare for the same one."""
    preparation = trigger.fix.removesuffix(f" && {trigger.command}")
    return preparation == trigger.fix or bool(re.fullmatch(r"cd [^&]+", preparation))


def _completes_fix(fix: str, command: str, ran: list[str]) -> bool:
    """Return whether a command is a fix, or is its last part and the steps before that have been run."""
    if command == fix:
        return True
    if not fix.endswith(f" && {command}"):
        return False
    done = {part for line in ran for part in line.split(" && ")}
    return done.issuperset(fix.removesuffix(f" && {command}").split(" && "))


def _is_refused(failed: Event) -> bool:
    """Return whether a command failed because its own program, script or option does not exist."""
    error = specific_error(failed)
    names_it = not error_words(error).isdisjoint(error_words(typed_command(failed)))
    return names_it and bool(COMMAND_MISSING.search(error) or BAD_USAGE.search(error)) and "module" not in error
