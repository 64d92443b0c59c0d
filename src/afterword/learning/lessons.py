"""Finds lessons: a command failed, and one with the same intent then worked, with no edit between."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import SequenceMatcher

from afterword.learning.purposes import is_reusable, is_setup, purpose, rewrites_code
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.memory import Trigger
from afterword.text import shell
from afterword.text.command_output import error_lines, reports_failure
from afterword.text.dangerous_commands import is_dangerous
from afterword.text.shell import Call
from afterword.text.strings import clip, code
from afterword.text.success_evidence import was_stopped

_MAX_TIME_BETWEEN = timedelta(minutes=30)
_MAX_COMMANDS_BETWEEN = 6
_FAMILIES = (
    r"npm|pnpm|yarn|bun|npx|pnpx|bunx",
    r"python[\d.]*|py",
    r"pip[\d.]*|uv|poetry|pipenv|pdm",
    r"gradlew?",
    r"mvnw?",
    r"(?:ba|z)?sh",
    r"g?make|just|task",
    r"docker|podman|docker-compose",
    r"terraform|tofu",
    r"node|tsx|ts-node|deno",
)
_COMMAND_MISSING = re.compile(
    r"(?i)command not found|: not found|is not recognized|No module named|missing script|no rule to make"
    r"|no such command"
    r"|(?:command|task|script|recipe) \S+ not found|does not contain recipe|(?:unknown|unrecognized) (?:sub)?command"
)
_BAD_USAGE = re.compile(r"(?i)(?:illegal|invalid|unrecognized|unknown) option|invalid command code|undefined label")
_NO_SUCH_FILE = re.compile(
    r"(?i)no such file|(?:file|directory|path|tests?).{0,20} (?:not found|does not exist)|no tests"
)
_TESTS_RAN = re.compile(
    r"(?im)assert|\bexpected\b|\b[1-9]\d* (?:failed|failing|failures?)\b|^(?:--- )?FAIL(?:ED)?:? +\S"
)
_LEAVES_OUT = re.compile(
    r"(?i)-(?:k|m|t|run|x|p|short)$|--?(?:no-?check|if-present|ignore|deselect|exclude|D?skip|Dmaven\.test|Dtest|grep|filter|only|disable"
    r"|allow"
    r"|no-(?:cov|strict|tests?)|exit-zero|max-warnings|pass|retr|rerun|lf|last-failed|package|dry-run|cov-fail|test)"
)
_HIDES_FAILURE = re.compile(r"\|\||;\s*(?:true|echo|exit)\b|&\s*$")
_OUTPUT_FILTER = re.compile(r"\s*2>&1|\s*\|\s*(?:head|tail|grep|cat|tee)\b.*$|^cd \. && ")
_OUTPUT_FLAG = re.compile(r"-(?:v+|q|s|x|-verbose|-quiet|-silent|-tb=\w+|-no-header|-color\S*)")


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
        error = clip("".join(error_lines(self.failed.text, 1)), 160)
        return Trigger(
            self.program, typed_command(self.failed), error, " && ".join(map(typed_command, (*self.steps, self.worked)))
        )

    @property
    def identity(self) -> str:
        """Return what was changed, so that the same fix for another file is the same lesson."""
        before, after = (set(each.split()) for each in (self.trigger.command, self.trigger.fix))
        changes = (
            sorted(word for word in words if not _OUTPUT_FLAG.fullmatch(word))
            for words in (before - after, after - before)
        )
        return f"{self.program} {' / '.join(map(' '.join, changes))}"

    @property
    def text(self) -> str:
        trigger = self.trigger
        failure = f"{code(trigger.command, 200)} failed" + (f" with {code(trigger.error)}" if trigger.error else "")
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
    since: list[Event] = field(default_factory=list)


def typed_command(event: Event) -> str:
    """Return a command as it would be typed in the repository's root, without what only trims its output."""
    command = _OUTPUT_FILTER.sub("", event.command).strip()
    return f"cd {event.folder} && {command}" if event.folder and not command.startswith("cd ") else command


def find_lessons(events: Iterable[Event]) -> Iterator[Lesson]:
    """Yield the lessons in a session's events."""
    waiting: list[_OpenFailure] = []
    for event in events:
        if event.kind is not Kind.TOOL or event.outcome in (Outcome.DECLINED, Outcome.BLOCKED):
            continue
        if event.action is Action.EDIT and event.outcome is Outcome.OK:
            waiting.clear()
        if event.action is not Action.COMMAND or not (waiting or event.outcome is Outcome.FAILED):
            continue
        calls = shell.calls(event.command, event.folder)
        # A command that ran in the background may have begun before the failure.
        is_success = event.outcome is Outcome.OK and not event.is_completion
        lesson = _settle_failures(waiting, event, calls) if is_success else None
        if lesson:
            yield lesson
        _track_command(waiting, event, calls)
        waiting = [each for each in waiting[-10:] if len(each.since) <= _MAX_COMMANDS_BETWEEN]


def _track_command(waiting: list[_OpenFailure], event: Event, calls: list[Call]) -> None:
    """Update the open failures: an edit closes them all, a failure joins them, and other commands are noted on each."""
    has_written_files = bool(event.files) and event.outcome is not Outcome.FAILED
    if is_dangerous(event.command) or any(map(rewrites_code, calls)) or has_written_files:
        waiting.clear()
    elif event.outcome is Outcome.FAILED:
        # Without its output, which retention erases, a failure cannot be told from a test that found a fault.
        if not event.text or was_stopped(event.exit_code, event.text):
            return
        acting = _acting_calls(calls, event.text)
        if acting and is_reusable(event.command, calls):
            waiting.append(_OpenFailure(event, acting))
    elif _acting_calls(calls, ""):
        for each in waiting:
            each.since.append(event)


def _settle_failures(waiting: list[_OpenFailure], worked: Event, calls: list[Call]) -> Lesson | None:
    """Close every failure that this command settles, and return the first lesson among them.

    The first failure is the one that others will meet.
    """
    found = None
    for failure in list(waiting):
        acting = _acting_calls(calls, failure.event.text)
        pairs = [
            (old, next((new for new in acting if _has_same_intent(old, new, failure.event)), None))
            for old in failure.calls
        ]
        if all(new for _, new in pairs) and not _still_fails(failure.event, worked):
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
    if any(_evades_failure(old, new, failed) for old, new in pairs):
        return None
    before = shell.calls(failed.command, failed.folder)
    is_prepared = any(is_setup(call) and call not in before for call in others)
    respelled = [old for old, new in pairs if _comparison_key(old) != _comparison_key(new)]
    steps = [step for step in failure.since if _is_setup_step(step)][-2:]
    if not (respelled or is_prepared or steps):
        return None
    # A new spelling that follows an install owes its success to either, so the lesson has both.
    return Lesson(failed, worked, tuple(steps), (respelled or failure.calls)[-1].program)


def _can_be_a_fix(worked: Event, calls: list[Call], others: list[Call]) -> bool:
    """Return whether a command is safe and reusable, and its calls other than the retried ones edit nothing."""
    if is_dangerous(worked.command) or not is_reusable(worked.command, calls):
        return False
    return not any(call.written_files or rewrites_code(call) for call in others)


def _is_setup_step(event: Event) -> bool:
    calls = shell.calls(event.command, event.folder)
    return event.outcome is Outcome.OK and any(map(is_setup, calls)) and is_reusable(event.command, calls)


def _acting_calls(calls: list[Call], output: str) -> list[Call]:
    """Return the calls that do more than look.

    A program that only looks counts where it refused its flags, as BSD's and GNU's do each other's.
    """
    acting = [call for call in calls if not call.only_inspects]
    is_refused = not acting and _BAD_USAGE.search(output)
    return [call for call in calls if call.program and call.program in output] if is_refused else acting


def _comparison_key(call: Call) -> tuple[object, ...]:
    """Return what to compare two calls by: all but timeouts and the flags that only affect output."""
    wrappers = [word for word in call.wrappers if word not in ("time", "timeout") and not word.rstrip("sm").isdigit()]
    return wrappers, [word for word in call.words if not _OUTPUT_FLAG.fullmatch(word)], call.folder


def _intent_words(call: Call) -> set[str]:
    """Return the words for what a call is asked to do, however they are punctuated."""
    words = " ".join([call.program.partition("-")[2], *call.operands])
    return set(re.findall(r"[^\W_]+", words)) - {"run", "py", "pip", "exec"}


def _are_related(old: Call, new: Call) -> bool:
    """Return whether two calls' programs are the same, are of one family, or one runs the other."""
    programs = (old.program, new.program)
    is_run_by = old.program in new.operands[:2] or new.program in old.operands[:2]
    in_family = any(all(re.fullmatch(family, program) for program in programs) for family in _FAMILIES)
    return old.program == new.program or in_family or is_run_by


def _has_same_intent(old: Call, new: Call, failed: Event) -> bool:
    """Return whether the new call is another try at what the failed one was meant to do."""
    if old.program == new.program and old.only_inspects:
        return True
    as_module = old.program.startswith("python") and "-m" in new.wrappers
    theirs = _intent_words(new) | set(re.findall(r"[^\W_]+", f"{new.program} {new.folder}"))
    if (
        (_are_related(old, new) or as_module)
        and _intent_words(old) <= theirs
        and (_intent_words(old) or old.program == new.program)
    ):
        return True
    if not _TESTS_RAN.search(failed.text) and _is_reconfigured(old, new):
        return True
    is_missing = bool(_COMMAND_MISSING.search(failed.text))
    if old.program == new.program and purpose(old) == purpose(new) and _intent_words(new) <= _intent_words(old):
        return bool(_intent_words(new)) or not is_missing
    return is_missing and purpose(old) == purpose(new) != ""


def _is_reconfigured(old: Call, new: Call) -> bool:
    """Return whether the new call has the same words for another launcher, or other flags for the same build."""
    if old.program != new.program:
        is_launcher = len(old.operands) > 1 or new.program.startswith(old.program)
        return old.words[1:] == new.words[1:] and is_launcher
    has_new_flag = any(word.startswith("-") and word not in old.words for word in new.words)
    return (
        has_new_flag and is_setup(old) and all(each.words[1:] and each.words[1].startswith("-") for each in (old, new))
    )


def _evades_failure(old: Call, new: Call, failed: Event) -> bool:
    """Return whether the new call worked by asking for less, or only corrected a typo."""
    if old.program == "git":
        return old.operands != new.operands
    added = [word for word in new.words[1:] if word not in old.words and not _OUTPUT_FLAG.fullmatch(word)]
    removed = [word for word in old.words[1:] if word not in new.words]
    if _weakens_check(old, new, added, failed.text):
        return True
    if old.is_check and _TESTS_RAN.search(failed.text) and not _COMMAND_MISSING.search(failed.text):
        runs_other_tests = old.operands != new.operands and not (added and added[0].startswith("-"))
        return runs_other_tests or bool(removed)
    if old.program == new.program and _adds_path_and_no_flag(added):
        return bool(_NO_SUCH_FILE.search(failed.text) or reports_failure(failed.text))
    return any(_is_respelling(flag, typo) for flag in added for typo in removed)


def _weakens_check(old: Call, new: Call, added: list[str], failed_output: str) -> bool:
    """Return whether the new call skips tests, rewrites what is checked, or leaves out what was found at fault."""
    if new.skips_tests and not old.skips_tests:
        return True
    if (rewrites_code(new) and not old.only_inspects) or (old.is_check and {"-u", "--if-present"} & set(added)):
        return True
    found_faults = _TESTS_RAN.search(failed_output) or (old.is_check and reports_failure(failed_output))
    return bool(found_faults) and any(map(_LEAVES_OUT.match, added))


def _adds_path_and_no_flag(added: list[str]) -> bool:
    has_flag = any(word.startswith("-") for word in added)
    return not has_flag and any(re.search(r"\.\w{1,4}(?:$|::)|/", word) for word in added)


def _is_respelling(flag: str, typo: str) -> bool:
    return flag.startswith("--") and typo.startswith("--") and SequenceMatcher(None, flag, typo).ratio() > 0.85


def _still_fails(failed: Event, worked: Event) -> bool:
    """Return whether a command that seems to have worked may have failed, since a pipe hides an exit code."""
    errors = error_lines(failed.text, 1)
    repeats_error = "|" in worked.command and (
        bool(errors and errors[0] in worked.text) or _COMMAND_MISSING.search(worked.text)
    )
    return bool(_HIDES_FAILURE.search(worked.command) or reports_failure(worked.text) or repeats_error)
