"""Reads a command's event: what was typed, where it ran, and whether it worked."""

from afterword.model.event import Action, Event, Outcome
from afterword.text import shell
from afterword.text.command_output import after_clean_test_run, reports_failure
from afterword.text.lazy_regex import lazy_regex
from afterword.text.shell import Call

OUTPUT_FLAG = lazy_regex(r"-(?:v+|q|s|x|-verbose|-quiet|-silent|-tb=\w+|-no-header|-color\S*)")
COMMAND_MISSING = lazy_regex(
    r"(?i)command not found|: not found|is not recognized|No module named|missing script|no rule to make"
    r"|no such command|(?:command|task|script|recipe) (?:\S+ )?not found|does not contain recipe"
    r"|(?:unknown|unrecognized) (?:sub)?command"
)
BAD_USAGE = lazy_regex(r"(?i)(?:illegal|invalid|unrecognized|unknown) option|invalid command code|undefined label")
_HIDES_FAILURE = lazy_regex(r"\|\||;\s*(?:true|echo|exit)\b|&\s*$")
_OUTPUT_FILTER = lazy_regex(r"\s*2>&1|\s*\|\s*(?:head|tail|grep|cat|tee)\b.*$")
# Capture writes the repository's own path as a dot.
_FROM_THE_ROOT = "cd . && "


def typed_command(event: Event) -> str:
    """Return a command as it would be typed in the repository's root, without what only trims its output."""
    command = _OUTPUT_FILTER.sub("", event.command).strip()
    if command.startswith("cd ") or not event.folder:
        return command.removeprefix(_FROM_THE_ROOT)
    return f"cd {event.folder} && {command}"


def calls_of(event: Event) -> list[Call]:
    """Return a command's calls, each with the folder in which it ran."""
    return shell.calls(event.command, "" if event.command.startswith(_FROM_THE_ROOT) else event.folder)


def has_worked(event: Event) -> bool:
    """Return whether a command succeeded, and neither a pipe nor `|| true` may have hidden a failure."""
    if event.action is not Action.COMMAND or event.outcome is not Outcome.OK or _HIDES_FAILURE.search(event.command):
        return False
    verdict = after_clean_test_run(event.text)
    return "|" not in event.command or not (reports_failure(verdict) or COMMAND_MISSING.search(verdict))


def is_outside_repository(call: Call) -> bool:
    """Return whether a call ran in a folder that is not the project's."""
    return call.folder.startswith(("/", "~", "..", "$"))
