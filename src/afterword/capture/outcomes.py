"""Decides whether a command passed, from what the agent reported and from its output."""

from afterword.model.event import Outcome, RawEvent
from afterword.text import shell, success_evidence
from afterword.text.command_output import after_clean_test_run, reports_failure, tally, without_colours
from afterword.text.lazy_regex import lazy_regex
from afterword.text.strings import keep_ends
from afterword.text.success_evidence import Run

_MAX_OUTPUT_CHARS = 20_000
# Within what `shell` reads, so that the end of a long script is seen too.
_MAX_COMMAND_CHARS = 7_000
# The output is read again for each check.
MAX_CHECKS = 10
# How agents say, in a result's first or last lines, that the command has not ended.
_STILL_RUNNING = lazy_regex(
    r"(?im)^(?:The )?(?:Command|Background (?:shell|process)) (?:is |was )?(?:still running|started\b"
    r"|(?:running|moved) (?:in|to) (?:the )?background|running in terminal with ID)"
)
_FAILED_TESTS = lazy_regex(r"\b[1-9]\d* (?:failed|failing)\b")


def command_outcome(raw: RawEvent) -> Outcome:
    """Return the command's outcome. It is OK only on evidence.

    A check's exit code can be hidden, as in `pytest | tail`, or never reported. Then its output decides.
    """
    if _only_found_nothing(raw):
        return Outcome.UNKNOWN
    if raw.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return raw.outcome
    command = keep_ends(raw.subject, _MAX_COMMAND_CHARS)
    output = without_colours(_shortened_output(raw.text))
    if success_evidence.was_stopped(raw.exit_code, output):
        return Outcome.FAILED
    runs = success_evidence.runs(command, output)
    checks = [run for run in runs if run.call.is_check]
    is_unfinished = raw.exit_code is None and _is_still_running(output)
    if raw.outcome is Outcome.UNKNOWN or is_unfinished or len(checks) > MAX_CHECKS:
        return Outcome.FAILED if checks and reports_failure(output) else Outcome.UNKNOWN
    if not checks:
        return Outcome.UNKNOWN if runs and runs[-1].in_background else Outcome.OK
    outcomes = {_check_outcome(check, raw, command, output, is_only_check=len(checks) == 1) for check in checks}
    return next((outcome for outcome in (Outcome.FAILED, Outcome.UNKNOWN) if outcome in outcomes), Outcome.OK)


def _check_outcome(check: Run, raw: RawEvent, command: str, output: str, *, is_only_check: bool) -> Outcome:
    """Return the outcome of one check within a command, by its exit code or else by the output."""
    is_reported = check.sets_exit_code and raw.exit_code is not None
    exit_code = raw.exit_code if is_reported else success_evidence.echoed_exit_code(check.call, command, output)
    verdict = after_clean_test_run(output) if is_only_check else output
    if exit_code or (exit_code is None and reports_failure(verdict)):
        return Outcome.FAILED
    # A script around the tests can exit 0 whatever they did.
    ends_in_failure = _FAILED_TESTS.search(tally("\n".join(output.strip().splitlines()[-6:])))
    if success_evidence.runs_tests(check.call) and (success_evidence.ran_no_tests(output) or ends_in_failure):
        return Outcome.UNKNOWN
    if exit_code == 0 or (
        not raw.is_cut and success_evidence.shows_success(check, command, output, is_only_check=is_only_check)
    ):
        return Outcome.OK
    return Outcome.UNKNOWN


def _only_found_nothing(raw: RawEvent) -> bool:
    """Return whether the failure is grep's, as in `pytest | grep FAILED` when no test failed."""
    if raw.exit_code != 1 or raw.text.strip():
        return False
    steps = shell.steps(raw.subject)[-2:]
    return len(steps) == 2 and steps[0].call.is_check and steps[0].operator == "|" and steps[1].call.program == "grep"


def _is_still_running(output: str) -> bool:
    return bool(_STILL_RUNNING.match(output) or _STILL_RUNNING.search(output, max(0, len(output) - 500)))


def _shortened_output(output: str) -> str:
    return output if len(output) <= _MAX_OUTPUT_CHARS else f"{output[:1000]}\n{output[-_MAX_OUTPUT_CHARS:]}"
