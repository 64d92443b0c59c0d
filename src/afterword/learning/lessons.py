"""A lesson: a command failed, and one with the same intent then worked, with no edit between."""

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

_LONGEST_WAIT = timedelta(minutes=30)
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
_NOT_THERE = re.compile(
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
_PLUMBING = re.compile(r"\s*2>&1|\s*\|\s*(?:head|tail|grep|cat|tee)\b.*$|^cd \. && ")
_NOISE = re.compile(r"-(?:v+|q|s|x|-verbose|-quiet|-silent|-tb=\w+|-no-header|-color\S*)")


@dataclass(frozen=True)
class Lesson:
    failed: Event
    worked: Event
    # Commands that ran in between, and that it took.
    steps: tuple[Event, ...]
    program: str

    @property
    def trigger(self) -> Trigger:
        error = clip("".join(error_lines(self.failed.text, 1)), 160)
        return Trigger(self.program, spelled(self.failed), error, " && ".join(map(spelled, (*self.steps, self.worked))))

    @property
    def identity(self) -> str:
        """What was changed, so that the same fix for another file is the same lesson."""
        before, after = (set(each.split()) for each in (self.trigger.command, self.trigger.fix))
        changes = (
            sorted(word for word in words if not _NOISE.fullmatch(word)) for words in (before - after, after - before)
        )
        return f"{self.program} {' / '.join(map(' '.join, changes))}"

    @property
    def text(self) -> str:
        trigger = self.trigger
        failure = f"{code(trigger.command, 200)} failed" + (f" with {code(trigger.error)}" if trigger.error else "")
        if not self.steps:
            return f"{failure}. {code(trigger.fix, 200)} worked instead."
        steps = " and ".join(code(spelled(step), 200) for step in self.steps)
        same = spelled(self.worked) == trigger.command
        return f"{failure}. After {steps}, {'it' if same else code(spelled(self.worked), 200)} worked."


@dataclass
class _Open:
    event: Event
    calls: list[Call]
    since: list[Event] = field(default_factory=list)


def spelled(event: Event) -> str:
    """As it would be typed in the repository's root, without what only trims its output."""
    command = _PLUMBING.sub("", event.command).strip()
    return f"cd {event.folder} && {command}" if event.folder and not command.startswith("cd ") else command


def lessons(events: Iterable[Event]) -> Iterator[Lesson]:
    waiting: list[_Open] = []
    for event in events:
        if event.kind is not Kind.TOOL or event.outcome in (Outcome.DECLINED, Outcome.BLOCKED):
            continue
        if event.action is Action.EDIT and event.outcome is Outcome.OK:
            waiting.clear()
        if event.action is not Action.COMMAND or not (waiting or event.outcome is Outcome.FAILED):
            continue
        calls = shell.calls(event.command, event.folder)
        # A command that ran in the background may have begun before the failure.
        if event.outcome is Outcome.OK and not event.is_completion and (lesson := _first_lesson(waiting, event, calls)):
            yield lesson
        if (
            is_dangerous(event.command)
            or any(map(rewrites_code, calls))
            or (event.files and event.outcome is not Outcome.FAILED)
        ):
            waiting.clear()
        elif event.outcome is Outcome.FAILED:
            # Without its output, which retention erases, a failure cannot be told from a test that found a fault.
            has_reason = event.text and not was_stopped(event.exit_code, event.text)
            if has_reason and (doing := _doing(calls, event.text)) and is_reusable(event.command, calls):
                waiting.append(_Open(event, doing))
        elif _doing(calls, ""):
            for each in waiting:
                each.since.append(event)
        waiting = [each for each in waiting[-10:] if len(each.since) <= _MAX_COMMANDS_BETWEEN]


def _first_lesson(waiting: list[_Open], worked: Event, calls: list[Call]) -> Lesson | None:
    """Every failure that this command settles is closed. The first of them is the one that others will meet."""
    found = None
    for failure in list(waiting):
        doing = _doing(calls, failure.event.text)
        pairs = [
            (old, next((new for new in doing if _same_intent(old, new, failure.event)), None)) for old in failure.calls
        ]
        if all(new for _, new in pairs) and not _still_fails(failure.event, worked):
            waiting.remove(failure)
            found = found or _lesson(failure, worked, calls, [(old, new) for old, new in pairs if new])
    return found


def _lesson(failure: _Open, worked: Event, calls: list[Call], pairs: list[tuple[Call, Call]]) -> Lesson | None:
    failed, matched = failure.event, [new for _, new in pairs]
    if (
        is_dangerous(worked.command)
        or not is_reusable(worked.command, calls)
        or worked.time - failed.time > _LONGEST_WAIT
    ):
        return None
    others = [call for call in calls if call not in matched]
    has_edited = any(call.written_files or rewrites_code(call) for call in others)
    if has_edited or any(_dodges(old, new, failed) for old, new in pairs):
        return None
    before = shell.calls(failed.command, failed.folder)
    is_prepared = any(is_setup(call) and call not in before for call in others)
    respelled = [old for old, new in pairs if _essence(old) != _essence(new)]
    steps = [step for step in failure.since if _is_step(step)][-2:]
    if not (respelled or is_prepared or steps):
        return None
    # A new spelling that follows an install owes its success to either, so both are told.
    return Lesson(failed, worked, tuple(steps), (respelled or failure.calls)[-1].program)


def _is_step(event: Event) -> bool:
    calls = shell.calls(event.command, event.folder)
    return event.outcome is Outcome.OK and any(map(is_setup, calls)) and is_reusable(event.command, calls)


def _doing(calls: list[Call], output: str) -> list[Call]:
    """A program that only looks counts where it refused its flags, as BSD's and GNU's do each other's."""
    doing = [call for call in calls if not call.only_looks]
    is_refused = not doing and _BAD_USAGE.search(output)
    return [call for call in calls if call.program and call.program in output] if is_refused else doing


def _essence(call: Call) -> tuple[object, ...]:
    wrappers = [word for word in call.wrappers if word not in ("time", "timeout") and not word.rstrip("sm").isdigit()]
    return wrappers, [word for word in call.words if not _NOISE.fullmatch(word)], call.folder


def _pieces(call: Call) -> set[str]:
    """What it is asked to do, however that is punctuated."""
    words = " ".join([call.program.partition("-")[2], *call.operands])
    return set(re.findall(r"[^\W_]+", words)) - {"run", "py", "pip", "exec"}


def _are_related(old: Call, new: Call) -> bool:
    programs = (old.program, new.program)
    is_run_by = old.program in new.operands[:2] or new.program in old.operands[:2]
    in_family = any(all(re.fullmatch(family, program) for program in programs) for family in _FAMILIES)
    return old.program == new.program or in_family or is_run_by


def _same_intent(old: Call, new: Call, failed: Event) -> bool:
    if old.program == new.program and old.only_looks:
        return True
    as_module = old.program.startswith("python") and "-m" in new.wrappers
    theirs = _pieces(new) | set(re.findall(r"[^\W_]+", f"{new.program} {new.folder}"))
    if (
        (_are_related(old, new) or as_module)
        and _pieces(old) <= theirs
        and (_pieces(old) or old.program == new.program)
    ):
        return True
    if not _TESTS_RAN.search(failed.text) and _is_reconfigured(old, new):
        return True
    is_missing = bool(_NOT_THERE.search(failed.text))
    if old.program == new.program and purpose(old) == purpose(new) and _pieces(new) <= _pieces(old):
        return bool(_pieces(new)) or not is_missing
    return is_missing and purpose(old) == purpose(new) != ""


def _is_reconfigured(old: Call, new: Call) -> bool:
    """The same words for another launcher, or other flags for the same build."""
    if old.program != new.program:
        is_launcher = len(old.operands) > 1 or new.program.startswith(old.program)
        return old.words[1:] == new.words[1:] and is_launcher
    has_new_flag = any(word.startswith("-") and word not in old.words for word in new.words)
    return (
        has_new_flag and is_setup(old) and all(each.words[1:] and each.words[1].startswith("-") for each in (old, new))
    )


def _dodges(old: Call, new: Call, failed: Event) -> bool:
    """It worked by asking for less, or only mended a slip of the fingers."""
    added = [word for word in new.words[1:] if word not in old.words and not _NOISE.fullmatch(word)]
    removed = [word for word in old.words[1:] if word not in new.words]
    if old.program == "git":
        return old.operands != new.operands
    if new.skips_tests and not old.skips_tests:
        return True
    if (rewrites_code(new) and not old.only_looks) or (old.is_check and {"-u", "--if-present"} & set(added)):
        return True
    found_faults = _TESTS_RAN.search(failed.text) or (old.is_check and reports_failure(failed.text))
    if found_faults and any(map(_LEAVES_OUT.match, added)):
        return True
    if old.is_check and _TESTS_RAN.search(failed.text) and not _NOT_THERE.search(failed.text):
        return (old.operands != new.operands and not any(word.startswith("-") for word in added[:1])) or bool(removed)
    is_new_path = any(re.search(r"\.\w{1,4}(?:$|::)|/", word) for word in added if not word.startswith("-"))
    if is_new_path and not any(word.startswith("-") for word in added) and old.program == new.program:
        return bool(_NO_SUCH_FILE.search(failed.text) or reports_failure(failed.text))
    return any(_is_respelling(flag, typo) for flag in added for typo in removed)


def _is_respelling(flag: str, typo: str) -> bool:
    return flag.startswith("--") and typo.startswith("--") and SequenceMatcher(None, flag, typo).ratio() > 0.85


def _still_fails(failed: Event, worked: Event) -> bool:
    """A pipe hides a command's exit code."""
    errors = error_lines(failed.text, 1)
    repeats_error = "|" in worked.command and (
        bool(errors and errors[0] in worked.text) or _NOT_THERE.search(worked.text)
    )
    return bool(_HIDES_FAILURE.search(worked.command) or reports_failure(worked.text) or repeats_error)
