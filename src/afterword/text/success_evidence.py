"""Decides whether a command line's exit code, or else its output, shows that one of its programs succeeded."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from afterword.text import greps, shell
from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher
from afterword.text.shell import Call, ShellStep

# Each step is weighed against all later ones, so a longer line would take too long.
MAX_STEPS = 64
_TEST_RUNNER = lazy_regex(
    r"(?:^|[\s/:_-])(?:(?:py|unit|c)?tests?|r?spec|tox|nox|jest|vitest|mocha|phpunit)(?:$|[\s:._-])"
)
_PIPEFAIL = lazy_regex(r"\bset -[\w -]*o pipefail")
_EXITS_ON_ERROR = lazy_regex(r"\bset -\w*e")
_DISCARDS_OUTPUT = lazy_regex(r">\s*/dev/null|&>")
_LINE_COUNT = lazy_regex(r"(?:-n?|--lines=)?(\d{1,9})")
_STATUS_VARIABLE = lazy_regex(r"\$\?|\$\{PIPESTATUS\[0\]\}")
_LINT_PASS = lazy_regex(r"^All checks passed|^Success: no issues", re.MULTILINE)
_LINTERS = ("ruff", "mypy", "ty")
_BUILD_SUCCESS = lazy_regex(
    r"(?im)\b(?:0|no) (?:errors|issues|problems)\b|\bbuilt in\b|\bcompiled (?:\w+ )?successfully"
    r"|\bsuccessfully (?:built|compiled)|\bbuild (?:succe|complete)|^ *Finished\b|\balready formatted"
    r"|^Checked \d+ files? in |^All matched files use|^created \S+ in "
)
_NO_TESTS = Matcher(
    r"(?im)\bno tests? (?:ran|were|found|to run|files|suites?)|\b(?:ran|running|collected) 0 (?:tests|items)"
    r"|\b0 (?:pass(?:ed|ing)?|examples)\b|\btests(?: run:)? 0\b|^(?:=+ | {0,8}Tests:? +)?\d+ (?:skipped|deselected)\b"
    r"|\b(?:executed|run with|all) 0 tests|\btests are skipped|\bno test (?:is available|matches)|\bsucceeded: 0\b"
)
_SOME_TESTS = lazy_regex(
    r"(?im)\b[1-9]\d* (?:pass(?:ed|ing)?|examples?)\b|\bran [1-9]|\btests(?: run:)? [1-9]|^--- PASS"
    r"|^ok\s(?!.*no tests to run)|\b(?:executed|run with|all) [1-9]\d* tests?\b|\b(?:succeeded|passed): +[1-9]"
)
# npm, yarn and bun print the script that they run.
_RUNNER_ECHO = lazy_regex(r"[>$] |yarn run |Done in |Shell cwd was reset|\((?:empty|no output|\w+ completed with no)")
# How agents say, in a result's first or last lines, that they ended a command early.
_STOPPED = lazy_regex(
    r"(?im)^(?:\[|Error: |Command failed: )?command (?:timed out|aborted|terminated by signal"
    r"|was (?:automatically )?cancelled|was terminated)|^shell tool terminated command|^User aborted the command"
    r"|^Signal: (?:[1-9]|SIG)"
)
_INTERRUPTED = lazy_regex(r"(?m)KeyboardInterrupt|^(?:Terminated|Killed)\b|: line \d+: +\d+ (?:Terminated|Killed)")
# That of `timeout`, and those for SIGHUP, SIGINT, SIGKILL and SIGTERM.
_STOPPED_CODES = (124, 129, 130, 137, 143)


class _Summary(NamedTuple):
    """The line in which a test runner says that tests passed."""

    passed: str
    # What it would have printed had they failed. A grep must let that through.
    failed: str
    # The programs that print it once, about their whole run. Under any other, such as tox or make, more may follow.
    last_of: tuple[str, ...] = ()


_GO_PACKAGE = _Summary(r"^ok\s+\S", "FAIL\tpackage\t0.01s")
_SUMMARIES = (
    _Summary(r"\b[1-9]\d* passed\b[^\n;]{0,100} in [\d.]+ ?s", "=== 1 failed, 2 passed in 0.12s ===", ("pytest",)),
    # A file that does not load fails none of the tests, so the count of files is the one that matters.
    _Summary(r"\b[1-9]\d* passed, \d+ total", "Test Suites: 1 failed, 2 passed, 3 total", ("jest",)),
    _Summary(r"\bTests +[1-9]\d* passed\b", " Test Files  1 failed | 2 passed (3)", ("vitest",)),
    _Summary(r"\b[1-9]\d* passed \([\d.]+m?s?\)", "  1 failed", ("playwright",)),
    _Summary(r"^OK(?: \(|$)", "FAILED (failures=1)", ("unittest", "phpunit")),
    _Summary(r"^ ?0 fail$", " 1 fail", ("bun",)),
    _Summary(r"^[#ℹ] fail 0$", "# fail 1", ("node",)),
    _Summary(r"\b[1-9]\d* examples?, 0 failures", "3 examples, 1 failure", ("rspec",)),
    _Summary(r"\b[1-9]\d* tests?, 0 failures", "3 tests, 1 failure"),
    _Summary(r"\b[1-9]\d* runs, \d+ assertions, 0 failures", "3 runs, 3 assertions, 1 failures", ("rails",)),
    _Summary(r"^100% tests passed", "67% tests passed, 1 tests failed out of 3", ("ctest",)),
    _Summary(r"^BUILD SUCCESSFUL", "BUILD FAILED in 1s", ("gradle", "gradlew")),
    _Summary(r"\] BUILD SUCCESS$", "[INFO] BUILD FAILURE", ("mvn", "mvnw")),
    _Summary(r"\bTests run: [1-9]\d*, Failures: 0, Errors: 0", "[ERROR] Tests run: 3, Failures: 1, Errors: 0"),
    _Summary(r"Tasks: +(\d+) successful, \1 total", " ERROR  run failed: command exited (1)", ("turbo",)),
    _Summary(r"congratulations :\)", "  evaluation failed :(", ("tox",)),
    _Summary(r"^test result: ok\. [1-9]", "test result: FAILED. 2 passed; 1 failed; 0 ignored"),
    _Summary(r"^Passed! ", "Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3"),
    _Summary(r"\bfailed: 0,?\s+succeeded: [1-9]", "Test summary: total: 3, failed: 1, succeeded: 2, skipped: 0"),
    _Summary(r"\bExecuted [1-9]\d* tests?, with (?:\d+ tests? skipped and )?0 f", "Executed 3 tests, with 1 failure"),
    _Summary(r"\bTest run with [1-9]\d* tests? (?:in \d+ suites? )?passed", "Test run with 3 tests failed after 1s"),
    _Summary(r"\bAll (?:[1-9]\d* )?tests pass", "1 failed"),
    _Summary(r"\b[1-9]\d* passed\b", "  1 failed"),
    _Summary(r"\b[1-9]\d* passing\b", "  1 failing"),
    _Summary(r"\b[1-9]\d* pass\b", " 1 fail"),
    _Summary(r"^PASS\b", "FAIL"),
    _GO_PACKAGE,
)


class OutputExtent(Enum):
    """How much of a program's output reached the agent, leaving greps aside."""

    ALL = auto()
    END = auto()
    PART = auto()


class Run(NamedTuple):
    """One program in a command line, with how far the line's exit code and output speak for it."""

    call: Call
    # The line's exit code is 0 only if this program's is.
    sets_exit_code: bool
    in_background: bool
    shown: OutputExtent
    greps: tuple[Call, ...]

    @property
    def is_seen_to_end(self) -> bool:
        """Return whether it ran to its end, and no part but the start of its output was cut off."""
        return self.shown is not OutputExtent.PART and not self.in_background and not self.call.has_time_limit


def runs(command: str, output: str, folder: str = "") -> list[Run]:
    """Return the programs in a command line that do more than inspect, with what can be known of each."""
    steps = shell.steps(command, folder)
    found = []
    for position, call in enumerate(step.call for step in steps):
        if script := call.inline_script:
            outer = _describe_run(command, output, steps, position)
            found += [_nested_run(outer, inner) for inner in runs(script, output, call.folder)]
        elif not call.only_inspects and call.program != "wait":
            found.append(_describe_run(command, output, steps, position))
    return found


def runs_tests(call: Call) -> bool:
    """Return whether a call runs tests, rather than a linter or a build."""
    return call.is_check and bool(_TEST_RUNNER.search(" ".join(call.words[:3])[:200]))


def ran_no_tests(output: str) -> bool:
    """Return whether the output says that no test ran."""
    return _NO_TESTS.occurs_in(output) and not _SOME_TESTS.search(output)


def was_stopped(exit_code: int | None, output: str) -> bool:
    """Return whether a time limit, a signal or a person ended the command."""
    if exit_code is not None:
        return exit_code < 0 or exit_code in _STOPPED_CODES
    return bool(_STOPPED.match(output) or _STOPPED.search(output, max(0, len(output) - 500)))


def shows_success(run: Run, command: str, output: str, *, is_only_check: bool) -> bool:
    """Return whether an output that reports no failure says that the check passed. A linter may say so by silence."""
    if _INTERRUPTED.search(output):
        return False
    tests_passed = any(_summary_proves_success(summary, run, command, output) for summary in _SUMMARIES)
    if runs_tests(run.call):
        return tests_passed
    is_whole = run.is_seen_to_end and not run.greps
    if _LINT_PASS.search(output) and (is_whole or run.call.program in _LINTERS):
        return True
    # Tests that passed speak for a `make check` that ran them, but not for a linter beside them whose output was lost.
    if tests_passed and (is_only_check or is_whole):
        return True
    is_silent = run.shown is OutputExtent.ALL and _is_silent(command, output)
    return is_whole and (is_silent or bool(_BUILD_SUCCESS.search(output)))


def echoed_exit_code(check: Call, command: str, output: str) -> int | None:
    """Return the code that a line such as `pytest; echo "exit $?"` printed."""
    steps = shell.steps(command)
    position = next((number for number, step in enumerate(steps) if step.call.words == check.words), len(steps))
    pipeline = _pipeline(steps, position)
    following = steps[position + len(pipeline) :]
    if not following or following[0].call.program != "echo" or pipeline[-1].operator != ";":
        return None
    echoed = " ".join(following[0].call.operands)
    parts = _STATUS_VARIABLE.split(echoed)
    if len(parts) != 2 or (len(pipeline) > 1 and "$?" in echoed and not _PIPEFAIL.search(command)):
        return None
    codes = re.findall(rf"(?m)^{re.escape(parts[0])}(\d{{1,3}}){re.escape(parts[1])}$", output)
    return max(map(int, codes), default=None)


def _summary_proves_success(summary: _Summary, run: Run, command: str, output: str) -> bool:
    """Return whether the output has this summary, and would have shown a failure anywhere in the run."""
    count = len(re.findall(summary.passed, output, re.MULTILINE))
    if not count or not all(greps.lets_through(grep, summary.failed) for grep in run.greps):
        return False
    if run.call.program in summary.last_of and not run.is_seen_to_end:
        return count >= sum(each.call.program == run.call.program for each in runs(command, output))
    # The last packages say nothing of those that were cut off.
    is_many_packages = summary is _GO_PACKAGE and any(word.endswith("...") for word in run.call.words)
    if is_many_packages and run.shown is OutputExtent.END:
        return False
    return run.is_seen_to_end


def _nested_run(outer: Run, inner: Run) -> Run:
    """Return a run in `bash -c '…'`, with the time limit and the pipes that the shell itself has."""
    shown = max(inner.shown, outer.shown, key=lambda each: each.value)
    return Run(
        inner.call._replace(wrappers=outer.call.wrappers + inner.call.wrappers),
        sets_exit_code=inner.sets_exit_code and outer.sets_exit_code,
        in_background=inner.in_background or outer.in_background,
        shown=shown,
        greps=inner.greps + outer.greps,
    )


def _describe_run(command: str, output: str, steps: Sequence[ShellStep], position: int) -> Run:
    """Return the `Run` of the step at `position`."""
    call = steps[position].call
    if len(steps) > MAX_STEPS:
        return Run(call, sets_exit_code=False, in_background=False, shown=OutputExtent.PART, greps=())
    pipeline = _pipeline(steps, position)
    is_substituted = position > 0 and "".join(steps[position - 1].call.words[-1:]).endswith("$")
    is_waited_for = any(step.call.program == "wait" for step in steps[position:])
    readers = _output_readers(steps, position)
    shown = OutputExtent.PART if readers is None or is_substituted else _output_extent(readers, output)
    if shown is OutputExtent.ALL and _DISCARDS_OUTPUT.search(command):
        shown = OutputExtent.END
    is_code_lost = is_substituted or call.detaches or "!" in call.wrappers
    return Run(
        call,
        sets_exit_code=not is_code_lost and _sets_exit_code(command, steps[position:]),
        in_background=call.detaches or (pipeline[-1].operator == "&" and not is_waited_for),
        shown=shown,
        greps=tuple(reader for reader in readers or () if reader.program in greps.PROGRAMS),
    )


def _output_readers(steps: Sequence[ShellStep], position: int) -> list[Call] | None:
    """Return the programs that a step's output goes through. None if it ends in a file that is not read next."""
    pipeline = _pipeline(steps, position)
    readers = [step.call for step in pipeline[1:]]
    files = [file for step in pipeline for file in step.call.outputs]
    if not files:
        return readers
    for later in range(position + len(pipeline), len(steps)):
        call = steps[later].call
        if files[-1] in call.outputs:
            break
        if files[-1] in call.operands:
            rest = _output_readers(steps, later)
            return None if rest is None else [*readers, call, *rest]
    return None


def _pipeline(steps: Sequence[ShellStep], position: int) -> Sequence[ShellStep]:
    """Return that step and those that its output is piped through."""
    end = next((number for number in range(position, len(steps)) if steps[number].operator != "|"), len(steps))
    return steps[position : end + 1]


def _sets_exit_code(command: str, steps: Sequence[ShellStep]) -> bool:
    """Return whether a failure of the first of these steps would make the whole line fail."""
    if not _PIPEFAIL.search(command):
        # `a && b | tail` fails with `a`, but `(a && b) | tail` does not.
        is_group_piped = any(step.operator == "|" and step.closes_group for step in steps)
        if steps[0].operator == "|" or is_group_piped:
            return False
    for position, step in enumerate(steps):
        if step.operator == ";" and _EXITS_ON_ERROR.search(command) and position < len(_pipeline(steps, 0)):
            return True
        is_last = position == len(steps) - 1
        if step.operator not in ("&&", "|") and not (is_last and step.operator == ";"):
            return False
    return True


def _output_extent(readers: Sequence[Call], output: str) -> OutputExtent:
    """Return how much of an output is left after the programs that it went through."""
    shown = OutputExtent.ALL
    lines = len(output.strip("\n").splitlines())
    for position, call in enumerate(readers):
        # After a grep, the number of lines no longer shows whether an earlier limit was reached.
        is_counted = not any(later.program in greps.PROGRAMS for later in readers[position:])
        counts = [int(found[1]) for word in call.words[1:] if (found := _LINE_COUNT.fullmatch(word))]
        # Agents trim blank lines, so a little less than the limit may have filled it.
        is_within_limit = is_counted and "-c" not in call.words and lines < (counts[0] if counts else 10) - 1
        if call.program in ("cat", "tee", *greps.PROGRAMS) or (call.program in ("head", "tail") and is_within_limit):
            continue
        if call.program != "tail":
            return OutputExtent.PART
        shown = OutputExtent.END
    return shown


def _is_silent(command: str, output: str) -> bool:
    """Return whether the output has nothing but what `echo`, a script runner or the agent printed."""
    echoed = {" ".join(call.words[1:]) for call in shell.calls(command) if call.program == "echo"}
    return all(not line.strip() or line in echoed or _RUNNER_ECHO.match(line) for line in output.splitlines())
