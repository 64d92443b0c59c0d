"""Whether a command line's exit code, or else its output, shows that one of its programs succeeded."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from afterword.model import shell
from afterword.model.shell import Call, Step

_TEST_RUNNER = re.compile(
    r"(?:^|[\s/:_-])(?:(?:py|unit|c)?tests?|r?spec|tox|nox|jest|vitest|mocha|phpunit)(?:$|[\s:._-])"
)
_PIPEFAIL = re.compile(r"\bset -[\w -]*o pipefail")
_EXITS_ON_ERROR = re.compile(r"\bset -\w*e")
_DISCARDS_OUTPUT = re.compile(r">\s*/dev/null|&>")
_LINE_COUNT = re.compile(r"(?:-n?|--lines=)?(\d{1,9})")
_STATUS_VARIABLE = re.compile(r"\$\?|\$\{PIPESTATUS\[0\]\}")
# What a runner prints last, about the whole run.
_FINAL_PASS = re.compile(
    r"\b[1-9]\d* passed\b[^\n;]{0,100}(?: in [\d.]+ ?s|\d total|\([\d.]+m?s?\))|^OK(?: \(|$)"
    r"|^(?:#|ℹ)? ?(?:0 fail|fail 0)$|\b[1-9]\d* (?:examples?|tests?|runs, \d+ assertions), 0 failures"
    r"|^Passed! |^100% tests passed|^BUILD SUCCESSFUL|\] BUILD SUCCESS$|Tasks: +(\d+) successful, \1 total"
    r"|congratulations :\)",
    re.MULTILINE,
)
_FINAL_LINT_PASS = re.compile(r"^All checks passed|^Success: no issues", re.MULTILINE)
# These can be about one part of a run, so they count only if the run's end was seen.
_PASS = re.compile(r"\b[1-9]\d* pass(?:ed|ing)?\b|^ok\s+\S|^PASS\b|\bAll tests pass", re.MULTILINE)
_BUILD_SUCCESS = re.compile(
    r"(?im)\b(?:0|no) (?:errors|issues|problems)\b|\bbuilt in\b|\bcompiled (?:\w+ )?successfully"
    r"|\bsuccessfully (?:built|compiled)|\bbuild (?:succe|complete)|^ *Finished\b|\balready formatted"
    r"|^Checked \d+ files? in |^All matched files use|^created \S+ in "
)
_NO_TESTS = re.compile(
    r"(?im)\bno tests? (?:ran|were|found|to run|files|suites?)|\b(?:ran|running|collected) 0 (?:tests|items)"
    r"|\b0 (?:pass(?:ed|ing)?|examples)\b|\btests(?: run:)? 0\b|^(?:=+ | {0,8}Tests:? +)?\d+ (?:skipped|deselected)\b"
)
_SOME_TESTS = re.compile(
    r"(?im)\b[1-9]\d* (?:pass(?:ed|ing)?|examples?)\b|\bran [1-9]|\btests(?: run:)? [1-9]|^--- PASS"
    r"|^ok\s(?!.*no tests to run)"
)
# npm, yarn and bun print the script that they run.
_RUNNER_ECHO = re.compile(r"[>$] |yarn run |Done in |Shell cwd was reset|\((?:empty|no output|\w+ completed with no)")
# How agents say, in a result's first or last lines, that they ended a command early.
_STOPPED = re.compile(
    r"(?im)^(?:\[|Error: |Command failed: )?command (?:timed out|aborted|terminated by signal"
    r"|was (?:automatically )?cancelled|was terminated)|^shell tool terminated command|^User aborted the command"
    r"|^Signal: (?:[1-9]|SIG)"
)
_INTERRUPTED = re.compile(r"(?m)KeyboardInterrupt|^(?:Terminated|Killed)\b|: line \d+: +\d+ (?:Terminated|Killed)")
# That of `timeout`, and those for SIGHUP, SIGINT, SIGKILL and SIGTERM.
_STOPPED_CODES = (124, 129, 130, 137, 143)


class Shown(Enum):
    """How much of a program's output reached the agent."""

    ALL = auto()
    END = auto()
    PART = auto()


class Run(NamedTuple):
    call: Call
    # The line's exit code is 0 only if this program's is.
    sets_exit_code: bool
    in_background: bool
    shown: Shown


def runs(command: str, output: str, folder: str = "") -> list[Run]:
    """Return the programs in a command line that do more than look, with what can be known of each."""
    steps = shell.steps(command, folder)
    found = []
    for position, call in enumerate(step.call for step in steps):
        if script := call.inline_script:
            outer = _run(command, output, steps, position)
            for inner in runs(script, output, call.folder):
                shown = max(inner.shown, outer.shown, key=lambda each: each.value)
                sets_exit_code = inner.sets_exit_code and outer.sets_exit_code
                found.append(Run(inner.call, sets_exit_code, inner.in_background or outer.in_background, shown))
        elif not call.only_looks and call.program != "wait":
            found.append(_run(command, output, steps, position))
    return found


def runs_tests(call: Call) -> bool:
    return call.is_check and bool(_TEST_RUNNER.search(" ".join(call.words[:3])[:200]))


def ran_no_tests(output: str) -> bool:
    return bool(_NO_TESTS.search(output)) and not _SOME_TESTS.search(output)


def was_stopped(exit_code: int | None, output: str) -> bool:
    """Return whether a time limit, a signal or a person ended the command."""
    if exit_code is not None:
        return exit_code < 0 or exit_code in _STOPPED_CODES
    return bool(_STOPPED.match(output) or _STOPPED.search(output, max(0, len(output) - 500)))


def shows_success(run: Run, command: str, output: str, *, is_only_check: bool) -> bool:
    """Return whether an output that reports no failure says that the check passed. A linter may say so by silence."""
    if _INTERRUPTED.search(output):
        return False
    is_test = runs_tests(run.call)
    is_whole = run.shown is not Shown.PART and not run.in_background and not run.call.has_time_limit
    tests_passed = bool(_FINAL_PASS.search(output) or (is_whole and _PASS.search(output)))
    if is_test:
        return tests_passed
    # Tests that passed speak for a `make check` that ran them, but not for a linter beside them whose output was lost.
    if _FINAL_LINT_PASS.search(output) or (tests_passed and (is_only_check or is_whole)):
        return True
    is_silent = run.shown is Shown.ALL and _is_silent(command, output)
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


def _run(command: str, output: str, steps: Sequence[Step], position: int) -> Run:
    call, pipeline = steps[position].call, _pipeline(steps, position)
    is_substituted = position > 0 and "".join(steps[position - 1].call.words[-1:]).endswith("$")
    is_waited_for = any(step.call.program == "wait" for step in steps[position:])
    shown = _shown(pipeline, output)
    if shown is Shown.ALL and _DISCARDS_OUTPUT.search(command):
        shown = Shown.END
    return Run(
        call,
        sets_exit_code=not is_substituted and "!" not in call.wrappers and _sets_exit_code(command, steps[position:]),
        in_background=pipeline[-1].operator == "&" and not is_waited_for,
        shown=Shown.PART if is_substituted else shown,
    )


def _pipeline(steps: Sequence[Step], position: int) -> Sequence[Step]:
    """Return that step and those that its output is piped through."""
    end = next((number for number in range(position, len(steps)) if steps[number].operator != "|"), len(steps))
    return steps[position : end + 1]


def _sets_exit_code(command: str, steps: Sequence[Step]) -> bool:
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


def _shown(pipeline: Sequence[Step], output: str) -> Shown:
    if any(step.call.outputs for step in pipeline):
        return Shown.PART
    shown, lines = Shown.ALL, len(output.strip("\n").splitlines())
    for call in (step.call for step in pipeline[1:]):
        counts = [int(found[1]) for word in call.words[1:] if (found := _LINE_COUNT.fullmatch(word))]
        # Agents trim blank lines, so a little less than the limit may have filled it.
        is_within_limit = "-c" not in call.words and lines < (counts[0] if counts else 10) - 1
        if call.program in ("cat", "tee") or (call.program in ("head", "tail") and is_within_limit):
            continue
        if call.program != "tail":
            return Shown.PART
        shown = Shown.END
    return shown


def _is_silent(command: str, output: str) -> bool:
    echoed = {" ".join(call.words[1:]) for call in shell.calls(command) if call.program == "echo"}
    return all(not line.strip() or line in echoed or _RUNNER_ECHO.match(line) for line in output.splitlines())
