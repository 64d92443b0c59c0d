"""Follows a session's commands: which still fail, which were given up, and which fixes did not help."""

import re
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from afterword.model.event import Event, Outcome
from afterword.sessions.targets import Target, is_alternative, target_of
from afterword.text import shell, success_evidence
from afterword.text.command_output import error_lines, reports_failure, tally
from afterword.text.strings import clip, code

_SCRIPT_LINE = re.compile(r"^> ([a-z][\w-]*(?: .*)?)$", re.MULTILINE)
# After this many other commands have worked, one that could not run has been given up.
_GIVEN_UP_AFTER_PASSES = 5
# Only the latest are kept, so that an event costs the same however long its session is.
_MAX_FAILURES, _MAX_PASSES, _MAX_AWAITED, _MAX_DEAD_ENDS, _MAX_ATTEMPTS = 20, 10, 50, 100, 5
_MAX_FILES_NAMED = 3


class Pass(Struct, frozen=True, array_like=True):
    """A target, and when it last ran with success."""

    target: Target
    time: datetime


class PassingCheck(Struct, frozen=True):
    """A test or a linter that has passed since the session's last edit."""

    program: tuple[str, ...]
    text: str
    turn: int
    time: datetime


class Failure(Struct, kw_only=True, omit_defaults=True):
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
    time: datetime
    tally: str
    runs: int = 1
    passes_since: int = 0
    edits_since: int = 0
    # The first few files of those edits and, if there was just one, what it wrote.
    edited: list[str] = []
    written: str = ""
    # Descriptions of the earlier edits after which it still failed.
    attempts: list[str] = []

    def is_settled_by(self, passed: list[Target]) -> bool:
        """Return whether the targets that passed cover this command's checks or, without any, all of it."""
        checks = [target for target in self.targets if target.is_check] or self.targets
        return all(any(target.covers(ours) for target in passed) for ours in checks)

    def is_outdated_by(self, passes: Iterable[Pass], failures: Iterable["Failure"]) -> bool:
        """Return whether the command has passed since, or has failed again."""
        has_run_again = any(other.time > self.time and other.targets == self.targets for other in failures)
        return has_run_again or self.is_settled_by([each.target for each in passes if each.time > self.time])

    def describe(self) -> str:
        """Return a line with the command and its first error."""
        return f"{code(self.command)} failed" + (f" ({clip(self.errors[0], 140)})" if self.errors else "")


class CommandLog(Struct, omit_defaults=True):
    """The state of a session's commands, built up one event at a time. Turns are given by their numbers."""

    failures: list[Failure] = []
    passed_checks: list[Pass] = []
    passed_others: list[Pass] = []
    passing: list[PassingCheck] = []
    # Commands for which another spelling worked, each with its turn.
    respelled: list[tuple[int, str]] = []
    # Whether the last command with a result is the last of `failures`.
    has_just_failed: bool = False
    # For each run that has no result so far, oldest first: how many edits there had been when it began.
    awaited: dict[str, list[int]] = {}
    edits: int = 0

    def add_edit(self, event: Event) -> None:
        """Record an edit, which makes earlier passes out of date."""
        self.edits += 1
        self.passing = []
        for failure in self.failures:
            failure.edits_since += 1
            failure.written = event.text if failure.edits_since == 1 and not event.command else ""
            if len(failure.edited) <= _MAX_FILES_NAMED:
                failure.edited = list(dict.fromkeys([*failure.edited, *event.files]))

    def add_command(self, event: Event, turn: int) -> list[str]:
        """Record a command and its outcome. Return the files whose changes it reverted."""
        calls = shell.calls(event.command, event.folder)
        acting = [call for call in calls if not call.only_inspects]
        is_outdated = self._follow_run(event)
        # A run with the changes stashed says nothing about them.
        if is_outdated or any(call.words[:2] == ("git", "stash") for call in acting[:-1]):
            return []
        if event.outcome is Outcome.FAILED:
            targets = [target_of(call) for call in acting or calls]
            self._add_failure(event, targets, turn, is_scratch=_is_scratch(acting))
            return []
        if event.outcome is not Outcome.UNKNOWN:
            self.has_just_failed = False
            if acting:
                self._add_success(event, self._passed_targets(event, acting), turn)
        return [path for call in acting for path in call.reverted_files]

    def last_failure(self) -> str:
        """Describe the last command if it failed. A person's next words, such as "fix these", are about it."""
        return self.failures[-1].describe() if self.has_just_failed else ""

    def failing(self, last_turn: int, *, is_cut_off: bool) -> list[Failure]:
        """Return the failures that still matter. `is_cut_off` says that the agent stopped in mid-turn.

        A probe, or a command that nobody came back to, is not what still fails, unless the session stopped on it.
        """
        last = self.failures[-1] if self.has_just_failed else None
        return [
            each
            for each in self.failures
            if (each is last and (is_cut_off or not each.is_scratch))
            or not (each.is_scratch or _is_abandoned(each, last_turn))
        ]

    def dead_ends(self, last_turn: int) -> list[tuple[int, str]]:
        """Return what was given up after several tries, and the edits that did not help, each with its turn."""
        failing = self.failing(last_turn, is_cut_off=False)
        given_up = [each for each in self.failures if each.runs > 1 and not each.is_scratch and each not in failing]
        attempts = [(failure.turn, text) for failure in failing for text in failure.attempts]
        return [*self.respelled, *((each.turn, each.describe()) for each in given_up), *attempts]

    def _passed_targets(self, event: Event, acting: list[shell.Call]) -> list[Target]:
        """Return what a command that did not fail is known to have run with success."""
        # npm and pnpm print what a script runs.
        scripts = [call for line in _SCRIPT_LINE.findall(event.text) for call in shell.calls(line, acting[-1].folder)]
        unproven = self._unproven_calls(event)
        return [target_of(call) for call in acting + scripts if call not in unproven]

    def _follow_run(self, event: Event) -> bool:
        """Note a run's start or end. Return whether it is a late pass, which an edit or a newer run has overtaken."""
        if event.is_completion:
            runs = self.awaited.get(event.command)
            is_overtaken = runs.pop(0) < self.edits if runs else True
            return is_overtaken and event.outcome is Outcome.OK
        runs = self.awaited.pop(event.command, [])
        if event.outcome is Outcome.UNKNOWN:
            self.awaited[event.command] = [*runs, self.edits][-_MAX_AWAITED:]
            if len(self.awaited) > _MAX_AWAITED:
                del self.awaited[next(iter(self.awaited))]
        return False

    def _unproven_calls(self, event: Event) -> list[shell.Call]:
        """Return the calls, other than checks, that may have failed although the line as a whole did not."""
        if not self.failures:
            return []
        errors = (error for failure in self.failures for error in failure.errors[:1])
        shows_error = reports_failure(event.text) or any(error in event.text for error in errors)
        return [
            run.call
            for run in success_evidence.runs(event.command, event.text, event.folder)
            if not run.call.is_check and not (run.sets_exit_code and event.exit_code is not None)
            if shows_error or run.greps or not run.is_seen_to_end
        ]

    def _add_failure(self, event: Event, targets: list[Target], turn: int, *, is_scratch: bool) -> None:
        """Record a failure, in place of an earlier one of the same targets."""
        failure = Failure(
            command=event.command,
            targets=targets,
            exit_code=event.exit_code,
            errors=[clip(line, 200) for line in error_lines(event.text, 3)],
            found_faults=any(target.is_check for target in targets) and reports_failure(event.text),
            is_scratch=is_scratch,
            turn=turn,
            time=event.order,
            tally=clip(tally(event.text), 120),
        )
        before = next((each for each in self.failures if each.targets == targets), None)
        if before and not failure.found_faults and success_evidence.was_stopped(event.exit_code, event.text):
            failure = before  # A run that was stopped says less than the one that failed.
        elif before:
            failure.runs = before.runs + 1 if before.command == failure.command else 1
            attempt = [_describe_attempt(before, failure)] if before.edits_since and before.turn >= turn - 1 else []
            failure.attempts = [*before.attempts, *attempt][-_MAX_ATTEMPTS:]
        self.failures = [each for each in self.failures if each is not before and not each.is_scratch]
        if len(self.failures) >= _MAX_FAILURES:
            self.failures.remove(min(self.failures, key=lambda each: each.found_faults))
        self.failures.append(failure)
        programs = [target.program for target in targets]
        self.passing = [each for each in self.passing if each.program not in programs]
        self.has_just_failed = True

    def _add_success(self, event: Event, targets: list[Target], turn: int) -> None:
        """Record a success, and drop the failures that it settles."""
        for target in targets:
            passes = self.passed_checks if target.is_check else self.passed_others
            passes[:] = [*(each for each in passes if each.target != target), Pass(target, event.order)][-_MAX_PASSES:]
        if check := next((target for target in targets if target.is_check and not target.skips_tests), None):
            counts = tally(event.text)
            text = code(event.command) + (f" ({clip(counts, 80)})" if counts else "")
            others = [each for each in self.passing if each.program != check.program]
            self.passing = [*others, PassingCheck(check.program, text, turn, event.order)][-_MAX_PASSES:]
        unsettled = []
        for failure in self.failures:
            failure.passes_since += 1
            is_respelled = not failure.found_faults and is_alternative(failure.targets, targets)
            if is_respelled and not (failure.is_scratch or failure.edits_since) and _is_variant(failure, event):
                text = f"{failure.describe()}; {code(event.command)} worked"
                self.respelled = [*self.respelled, (turn, text)][-_MAX_DEAD_ENDS:]
            if not (is_respelled or failure.is_settled_by(targets)):
                unsettled.append(failure)
        self.failures = unsettled


def _is_abandoned(failure: Failure, last_turn: int) -> bool:
    """Return whether a command could not run, and the agent has gone on without it."""
    has_gone_on = failure.turn < last_turn - 1 or failure.passes_since >= _GIVEN_UP_AFTER_PASSES
    return has_gone_on and not failure.found_faults


def _is_scratch(acting: list[shell.Call]) -> bool:
    """Return whether a command only looked at something, or ran code or a query given inline."""
    if any(word.upper().startswith(("SELECT ", "EXPLAIN ")) for call in acting for word in call.words[1:]):
        return True
    return not acting or any(word in ("-c", "-e", "-") for call in acting for word in call.words[1:2])


def _is_variant(failure: Failure, worked: Event) -> bool:
    """Return whether `worked` is another spelling of the failed command, rather than the agent's next idea."""
    before, after = set(failure.command.split()), set(worked.command.split())
    return before != after and (len(before - after) <= 1 or len(before & after) > 0.6 * len(before | after))


def _describe_attempt(before: Failure, again: Failure) -> str:
    """Return a line on the edits between two failures of a command."""
    files = ", ".join(before.edited[:_MAX_FILES_NAMED]) + (" and more" if len(before.edited) > _MAX_FILES_NAMED else "")
    written = f" ({code(before.written, 120)})" if before.written else ""
    outcome = "failed the same way"
    if before.errors[:2] != again.errors[:2]:
        outcome = "still failed" + (f" ({clip(again.errors[:2][-1], 140)})" if again.errors else "")
    return f"Edited {files}{written}: {code(again.command, 80)} {outcome}"
