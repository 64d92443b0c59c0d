"""Follows a session's commands: which still fail, which were given up, and which fixes did not help."""

import itertools
import re
from dataclasses import dataclass, field

from afterword.model.event import Event, Outcome
from afterword.text import shell, success_evidence
from afterword.text.command_output import error_lines, reports_failure, tally
from afterword.text.strings import clip, code

# Programs whose first operand says what they do.
_WITH_SUBCOMMAND = frozenset(
    ("cargo", "docker", "dotnet", "git", "go", "just", "make", "npm", "pnpm", "ruff", "ty", "yarn")
)
_SELECTOR = re.compile(
    r"--?(?:run|k|t|m|grep|filter|testNamePattern|package|test|tests|only|ignore|deselect|exclude|skip)="
)
_HOW_TO_RUN = re.compile(
    r"-[nj] (?:\d+|auto|logical)"
    r"|--(?:numprocesses|jobs|workers|maxWorkers|dist|maxfail|tb|timeout|reporter|color|durations) \S+"
)
_SCRIPT_LINE = re.compile(r"^> ([a-z][\w-]*(?: .*)?)$", re.MULTILINE)
# After this many other commands have worked, one that could not run has been given up.
_GIVEN_UP_AFTER_PASSES = 5


@dataclass(frozen=True)
class Target:
    """What a command runs, whichever way it was spelled."""

    program: tuple[str, ...]
    operands: tuple[str, ...]
    is_check: bool
    skips_tests: bool = False

    def covers(self, other: "Target") -> bool:
        """Return whether running this also runs `other`.

        A check of a folder, or of everything, also checks each file in it.
        """
        if self.program != other.program or (self.skips_tests and not other.skips_tests):
            return False
        if not self.is_check:
            return self.operands == other.operands
        if not other.operands or any(word.startswith("-") and word not in other.operands for word in self.operands):
            return not self.operands
        return not self.operands or all(
            any(_contains(ours, theirs) for ours in self.operands) for theirs in other.operands
        )


@dataclass
class Failure:
    """A command that failed, and has not been seen to pass since."""

    command: str
    targets: list[Target]
    exit_code: int | None
    errors: list[str]
    # Tests or a linter ran and found faults, as opposed to a command that could not run.
    found_faults: bool
    # It only looked at something, or ran code given inline, so its failure says nothing of the work.
    is_scratch: bool
    turn: int
    tally: str
    runs: int = 1
    passes_since: int = 0
    edits_since: list[Event] = field(default_factory=list)

    def is_settled_by(self, passed: list[Target]) -> bool:
        """Return whether the targets that passed cover this command's checks or, without any, all of it."""
        checks = [target for target in self.targets if target.is_check] or self.targets
        return all(any(target.covers(ours) for target in passed) for ours in checks)


class CommandLog:
    """The state of a session's commands, built up one event at a time."""

    def __init__(self) -> None:
        self.failing: list[Failure] = []
        self.passed: list[Target] = []
        self.given_up: list[str] = []
        self.commits: list[str] = []
        # The checks that passed since the last edit, by program.
        self.passing_checks: dict[tuple[str, ...], str] = {}
        # Edits after which a command still failed: its targets, and a description.
        self._unhelpful_edits: list[tuple[list[Target], str]] = []
        self._last_failure: Failure | None = None
        # For each run that has no result so far, oldest first: whether a file has been edited since it began.
        self._awaited: dict[str, list[bool]] = {}

    def add_edit(self, event: Event) -> None:
        """Record an edit, which makes earlier passes out of date."""
        self._awaited = {command: [True] * len(runs) for command, runs in self._awaited.items()}
        self.passing_checks.clear()
        for failure in self.failing:
            failure.edits_since.append(event)

    def add_command(self, event: Event, turn: int) -> list[str]:
        """Record a command and its outcome. Return the files whose changes it reverted."""
        calls = shell.calls(event.command, event.folder)
        acting = [call for call in calls if not call.only_inspects]
        self._add_commit(event, acting)
        is_outdated = self._follow_run(event)
        # A run with the changes stashed says nothing about them.
        if is_outdated or any(call.words[:2] == ("git", "stash") for call in acting[:-1]):
            return []
        if event.outcome is not Outcome.UNKNOWN:
            self._last_failure = None
            if event.outcome is Outcome.FAILED:
                self._add_failure(
                    event, [_target(call) for call in acting or calls], turn, is_scratch=_is_scratch(acting)
                )
                return []
            if acting:
                self._add_success(event, self._passed_targets(event, acting))
        return [path for call in acting for path in call.reverted_files]

    def _add_commit(self, event: Event, acting: list[shell.Call]) -> None:
        """Record the git commit that the command made, if it made one."""
        if event.outcome is not Outcome.FAILED and any(call.words[:2] == ("git", "commit") for call in acting):
            reported = next((line for line in event.text.splitlines() if line.startswith("[")), event.commit)
            if reported:
                self.commits.append(reported)

    def _passed_targets(self, event: Event, acting: list[shell.Call]) -> list[Target]:
        """Return what a command that did not fail is known to have run with success."""
        # npm and pnpm print what a script runs.
        scripts = [call for line in _SCRIPT_LINE.findall(event.text) for call in shell.calls(line, acting[-1].folder)]
        unproven = self._unproven_calls(event)
        return [_target(call) for call in acting + scripts if call not in unproven]

    def _follow_run(self, event: Event) -> bool:
        """Note a run's start or end. Return whether it is a late pass, which an edit or a newer run has overtaken."""
        if event.is_completion:
            runs = self._awaited.get(event.command)
            is_overtaken = runs.pop(0) if runs else True
            return is_overtaken and event.outcome is Outcome.OK
        if event.outcome is Outcome.UNKNOWN:
            self._awaited.setdefault(event.command, []).append(False)
        else:
            self._awaited.pop(event.command, None)
        return False

    def _unproven_calls(self, event: Event) -> list[shell.Call]:
        """Return the calls, other than checks, that may have failed although the line as a whole did not."""
        if not self.failing:
            return []
        errors = (error for failure in self.failing for error in failure.errors[:1])
        shows_error = reports_failure(event.text) or any(error in event.text for error in errors)
        return [
            run.call
            for run in success_evidence.runs(event.command, event.text, event.folder)
            if not run.call.is_check and not (run.sets_exit_code and event.exit_code is not None)
            if shows_error or run.greps or not run.is_seen_to_end
        ]

    def last_failure(self) -> str:
        """Describe the last command if it failed. A person's next words, such as "fix these", are about it."""
        return _describe_failure(self._last_failure) if self._last_failure else ""

    def close(self, last_turn: int) -> None:
        """Drop the failures that no longer matter at the session's end.

        A probe, or a command that nobody came back to, is not what still fails, unless the session stopped on it.
        """
        for failure in list(self.failing):
            is_abandoned = not failure.found_faults and (
                failure.turn < last_turn - 1 or failure.passes_since >= _GIVEN_UP_AFTER_PASSES
            )
            if failure is not self._last_failure and (failure.is_scratch or is_abandoned):
                self.failing.remove(failure)
                if not failure.is_scratch:
                    self.given_up.append(_describe_failure(failure))
        still_failing = [failure.targets for failure in self.failing]
        self.given_up += [text for targets, text in self._unhelpful_edits if targets in still_failing]

    def _add_failure(self, event: Event, targets: list[Target], turn: int, *, is_scratch: bool) -> None:
        """Record a failure, in place of an earlier one of the same targets."""
        errors = [clip(line, 200) for line in error_lines(event.text, 3)]
        found_faults = any(target.is_check for target in targets) and reports_failure(event.text)
        failure = Failure(
            command=event.command,
            targets=targets,
            exit_code=event.exit_code,
            errors=errors,
            found_faults=found_faults,
            is_scratch=is_scratch,
            turn=turn,
            tally=clip(tally(event.text), 120),
        )
        before = next((each for each in self.failing if each.targets == targets), None)
        if before and not found_faults and success_evidence.was_stopped(event.exit_code, event.text):
            failure = before  # A run that was stopped says less than the one that failed.
            self.failing.remove(before)
        elif before:
            self.failing.remove(before)
            failure.runs = before.runs + 1
            if before.edits_since:
                outcome = (
                    "failed the same way"
                    if before.errors[:2] == failure.errors[:2]
                    else _describe_repeated_failure(failure)
                )
                self._unhelpful_edits.append(
                    (targets, f"{_describe_edits(before.edits_since)}: {code(event.command, 80)} {outcome}")
                )
        self.failing.append(failure)
        for target in targets:
            self.passing_checks.pop(target.program, None)
        self._last_failure = failure

    def _add_success(self, event: Event, targets: list[Target]) -> None:
        """Record a success, and drop the failures that it settles."""
        self.passed += [target for target in targets if target not in self.passed]
        if check := next((target for target in targets if target.is_check and not target.skips_tests), None):
            counts = tally(event.text)
            result = f" ({clip(counts, 80)})" if counts else ""
            self.passing_checks[check.program] = code(event.command) + result
        for failure in list(self.failing):
            failure.passes_since += 1
            is_respelled = not failure.found_faults and _is_alternative(failure.targets, targets)
            if failure.is_settled_by(targets) or is_respelled:
                self.failing.remove(failure)
                if is_respelled and not (failure.is_scratch or failure.edits_since) and _is_variant(failure, event):
                    self.given_up.append(f"{_describe_failure(failure)}; {code(event.command)} worked")


def _is_scratch(acting: list[shell.Call]) -> bool:
    """Return whether a command only looked at something, or ran code given inline."""
    return not acting or any(word in ("-c", "-e", "-") for call in acting for word in call.words[1:2])


def _target(call: shell.Call) -> Target:
    """Return what a call runs, in a form that can be compared."""
    words = [word for word in _operands(call) if word != "run"]
    named = 1 if call.program in _WITH_SUBCOMMAND else 0
    program = "python" if call.program.startswith("python") else call.program
    operands = [call.path(word.removesuffix("...")) for word in words[named:]] or [call.path(".")]
    operands += [word for word in call.words if _SELECTOR.match(word)]
    operands = [word for word in operands if word != "."]
    return Target((program, *words[:named]), tuple(operands), call.is_check, call.skips_tests)


def _operands(call: shell.Call) -> list[str]:
    """Return a call's operands. A check's are without the values of options that only say how to run it."""
    if not call.is_check:
        return list(call.operands)
    pairs = itertools.pairwise(call.words)
    return [
        word for before, word in pairs if not word.startswith("-") and not _HOW_TO_RUN.fullmatch(f"{before} {word}")
    ]


def _contains(wider: str, narrower: str) -> bool:
    """Return whether a path or test id is, or lies inside, a wider one."""
    return wider == narrower or narrower.startswith((f"{wider}/", f"{wider}::"))


def _is_alternative(failed: list[Target], worked: list[Target]) -> bool:
    return any(_does_the_same(old, new) for old in failed for new in worked)


def _does_the_same(failed: Target, worked: Target) -> bool:
    """Return whether `worked` does the job that `failed` was meant to.

    It may have other flags, be another program (npm, pnpm) or run as a module; or it is a check that ran after one
    could not.
    """
    if worked.skips_tests and not failed.skips_tests:
        return False
    if failed.program == worked.program and (
        failed.operands == worked.operands or (failed.is_check and worked.is_check)
    ):
        return True
    words = failed.program[1:] + failed.operands
    if failed.program == ("python",) and words:
        module = words[0].removesuffix(".py").replace("/", ".")
        # `python -m` is taken for a wrapper, which leaves the module as the program.
        as_module = (module, *words[1:])
        is_run_by_python = worked.program == ("python",) and worked.operands == as_module
        if is_run_by_python or worked.program + worked.operands == as_module:
            return True
    return bool(words) and words == worked.program[1:] + worked.operands and not failed.is_check


def _is_variant(failure: Failure, worked: Event) -> bool:
    """Return whether `worked` is another spelling of the failed command, rather than the agent's next idea."""
    before, after = set(failure.command.split()), set(worked.command.split())
    return before != after and (len(before - after) <= 1 or len(before & after) > 0.6 * len(before | after))


def _describe_failure(failure: Failure) -> str:
    return f"{code(failure.command)} failed" + (f" ({clip(failure.errors[0], 140)})" if failure.errors else "")


def _describe_repeated_failure(failure: Failure) -> str:
    return "still failed" + (f" ({clip(failure.errors[:2][-1], 140)})" if failure.errors else "")


def _describe_edits(edits: list[Event]) -> str:
    files = list(dict.fromkeys(file for edit in edits for file in edit.files))
    written = f" ({code(edits[0].text, 120)})" if len(edits) == 1 and edits[0].text and not edits[0].command else ""
    return f"Edited {', '.join(files[:3])}{' and more' if len(files) > 3 else ''}{written}"
