"""Finds lessons: a command failed, and one with the same intent then worked, with no edit between."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from afterword.learning.commands import (
    BAD_USAGE,
    OUTPUT_FLAG,
    calls_of,
    has_worked,
    is_outside_repository,
    typed_command,
)
from afterword.learning.disproof import disproving_event
from afterword.learning.failures import shows_error, specific_error
from afterword.learning.purposes import is_inline_script, is_reusable, is_setup, rewrites_code
from afterword.learning.retries import evades_failure, has_same_intent
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.memory import Trigger
from afterword.text.command_output import reports_failure
from afterword.text.dangerous_commands import is_dangerous
from afterword.text.shell import Call
from afterword.text.strings import code
from afterword.text.success_evidence import was_stopped

_MAX_TIME_BETWEEN = timedelta(minutes=30)
_MAX_COMMANDS_BETWEEN = 6
# The agent never ran the command, or was in another folder than it thought.
_NEVER_RAN = re.compile(r"\A<tool_use_error>|\bcd:.{0,200}[Nn]o such file")
# The network, a lock or the agent's sandbox was in the way, and the next try may pass whatever it changes.
_PASSING_TROUBLE = re.compile(
    r"(?i)timed out|ETIMEDOUT|ECONNRESET|\bENOTFOUND|EAI_AGAIN|connection reset|could not resolve host|rate limit"
    r"|error connecting to|read from remote|hung up|bad gateway|service unavailable|cannot lock|index\.lock"
    r"|\bEPERM\b|operation not permitted"
)


@dataclass(frozen=True)
class Lesson:
    """A failed command, and the one that worked in its place."""

    failed: Event
    worked: Event
    # The setup commands that ran in between.
    steps: tuple[Event, ...]
    program: str

    @property
    def trigger(self) -> Trigger:
        """Return the failure and its fix, in the form that later failures are matched against."""
        fix = " && ".join(map(typed_command, (*self.steps, self.worked)))
        return Trigger(self.program, typed_command(self.failed), specific_error(self.failed), fix)

    @property
    def identity(self) -> str:
        """Return what was changed, so that the same fix for another file is the same lesson."""
        before, after = (set(each.split()) for each in (self.trigger.command, self.trigger.fix))
        changes = (
            sorted(word for word in words if not OUTPUT_FLAG.fullmatch(word))
            for words in (before - after, after - before)
        )
        return f"{self.program} {' / '.join(map(' '.join, changes))}"

    @property
    def text(self) -> str:
        trigger = self.trigger
        failure = f"{code(trigger.command, 200)} failed with {code(trigger.error)}"
        if not self.steps:
            return f"{failure}. {code(trigger.fix, 200)} worked instead."
        steps = " and ".join(code(typed_command(step), 200) for step in self.steps)
        same = typed_command(self.worked) == trigger.command
        return f"{failure}. After {steps}, {'it' if same else code(typed_command(self.worked), 200)} worked."


@dataclass
class _OpenFailure:
    """A failed command that nothing has settled yet, with the commands that ran since."""

    event: Event
    calls: list[Call]
    error: str
    since: list[Event] = field(default_factory=list)


def find_lessons(events: Sequence[Event]) -> Iterator[Lesson]:
    """Yield the lessons in a session's events, but for those that the rest of the session disproves."""
    for lesson in _fixed_failures(events):
        if not disproving_event(lesson.trigger, [event for event in events if event.order > lesson.worked.order]):
            yield lesson


def _fixed_failures(events: Iterable[Event]) -> Iterator[Lesson]:
    """Yield each failure that a later command fixed."""
    waiting: list[_OpenFailure] = []
    for event in events:
        if event.kind is not Kind.TOOL or event.outcome in (Outcome.DECLINED, Outcome.BLOCKED):
            continue
        if event.action is Action.EDIT and event.outcome is Outcome.OK:
            waiting.clear()
        if event.action is not Action.COMMAND or not (waiting or event.outcome is Outcome.FAILED):
            continue
        calls = calls_of(event)
        # A command that ran in the background may have begun before the failure.
        is_success = has_worked(event) and not event.is_completion
        lesson = _settle_failures(waiting, event, calls) if is_success else None
        if lesson:
            yield lesson
        _track_command(waiting, event, calls)
        waiting = [each for each in waiting[-10:] if len(each.since) <= _MAX_COMMANDS_BETWEEN]


def _track_command(waiting: list[_OpenFailure], event: Event, calls: list[Call]) -> None:
    """Update the open failures: an edit closes them all, a failure joins them, and other commands are noted on each."""
    has_written_files = bool(event.files) and event.outcome is not Outcome.FAILED
    may_edit = "\n" in event.command and any(map(is_inline_script, calls))
    if is_dangerous(event.command) or any(map(rewrites_code, calls)) or has_written_files or may_edit:
        waiting.clear()
    elif event.outcome is Outcome.FAILED:
        for each in waiting:
            if shows_error(event, each.error):  # What ran since did not help.
                each.since.clear()
        if failure := _open_failure(event, calls):
            waiting.append(failure)
    elif _acting_calls(calls, ""):
        for each in waiting:
            each.since.append(event)


def _open_failure(failed: Event, calls: list[Call]) -> _OpenFailure | None:
    """Return a failure that a lesson could be about: a reusable command ran in the project, and said why it failed."""
    if was_stopped(failed.exit_code, failed.text) or _NEVER_RAN.search(failed.text):
        return None
    acting = _acting_calls(calls, failed.text)
    if not acting or not is_reusable(failed.command, calls) or any(map(is_outside_repository, acting)):
        return None
    error = specific_error(failed)
    return _OpenFailure(failed, acting, error) if error else None


def _settle_failures(waiting: list[_OpenFailure], worked: Event, calls: list[Call]) -> Lesson | None:
    """Close every failure that this command settles, and return the first lesson among them.

    The first failure is the one that others will meet.
    """
    found = None
    for failure in list(waiting):
        acting = _acting_calls(calls, failure.event.text)
        pairs = [
            (old, next((new for new in acting if has_same_intent(old, new, failure.event)), None))
            for old in failure.calls
        ]
        # A pipe hides the exit code.
        still_fails = reports_failure(worked.text) or ("|" in worked.command and shows_error(worked, failure.error))
        if all(new for _, new in pairs) and not still_fails:
            waiting.remove(failure)
            found = found or _lesson(failure, worked, calls, [(old, new) for old, new in pairs if new])
    return found


def _lesson(failure: _OpenFailure, worked: Event, calls: list[Call], pairs: list[tuple[Call, Call]]) -> Lesson | None:
    """Return what a settled failure teaches, if anything. `pairs` has each failed call with the one that worked."""
    failed = failure.event
    matched = [new for _, new in pairs]
    others = [call for call in calls if call not in matched]
    if not _can_be_a_fix(worked, calls, others) or worked.time - failed.time > _MAX_TIME_BETWEEN:
        return None
    if any(evades_failure(old, new, failed) for old, new in pairs):
        return None
    before = calls_of(failed)
    is_prepared = any(is_setup(call) and call not in before for call in others)
    respelled = [old for old, new in pairs if _comparison_key(old) != _comparison_key(new)]
    steps = [step for step in failure.since if _is_setup_step(step)][-2:]
    is_changed = (respelled or is_prepared) and typed_command(worked) != typed_command(failed)
    if not (is_changed or steps) or _may_be_luck(failure, worked, pairs):
        return None
    # A new spelling that follows an install owes its success to either, so the lesson has both.
    return Lesson(failed, worked, tuple(steps), (respelled or failure.calls)[-1].program)


def _may_be_luck(failure: _OpenFailure, worked: Event, pairs: list[tuple[Call, Call]]) -> bool:
    """Return whether the command may have worked because of when or where it ran, and not because of the change."""
    sets_variable = any("=" in word and word not in old.wrappers for old, new in pairs for word in new.wrappers)
    is_passing = bool(_PASSING_TROUBLE.search(failure.error)) and not sets_variable
    is_elsewhere = worked.worktree != failure.event.worktree or any(is_outside_repository(new) for _, new in pairs)
    return is_passing or is_elsewhere


def _can_be_a_fix(worked: Event, calls: list[Call], others: list[Call]) -> bool:
    """Return whether a command is safe and reusable, and its calls other than the retried ones edit nothing."""
    if is_dangerous(worked.command) or not is_reusable(worked.command, calls):
        return False
    return not any(call.written_files or rewrites_code(call) for call in others)


def _is_setup_step(event: Event) -> bool:
    calls = calls_of(event)
    return has_worked(event) and any(map(is_setup, calls)) and is_reusable(event.command, calls)


def _acting_calls(calls: list[Call], output: str) -> list[Call]:
    """Return the calls that do more than look.

    A program that only looks counts where it refused its flags, as BSD's and GNU's do each other's.
    """
    acting = [call for call in calls if not call.only_inspects]
    is_refused = not acting and BAD_USAGE.search(output)
    return [call for call in calls if call.program and call.program in output] if is_refused else acting


def _comparison_key(call: Call) -> tuple[object, ...]:
    """Return what to compare two calls by: all but timeouts and the flags that only affect output."""
    wrappers = [word for word in call.wrappers if word not in ("time", "timeout") and not word.rstrip("sm").isdigit()]
    return wrappers, [word for word in call.words if not OUTPUT_FLAG.fullmatch(word)], call.folder
