"""Decides whether a command passed, from what the agent reported and from its output."""

from afterword.model import shell
from afterword.model.event import Outcome, RawEvent
from afterword.model.output import reports_failure, tally


def command_outcome(raw: RawEvent, calls: list[shell.Call], output: str) -> Outcome:
    """Return the command's outcome.

    A check's exit code can be hidden, as in `pytest | tail`, or never reported. Then its output decides.
    """
    checks = [call for call in calls if call.is_check]
    if raw.outcome is not Outcome.OK or not checks or (raw.exit_code is not None and calls[-1].is_check):
        return raw.outcome
    if reports_failure(output):
        return Outcome.FAILED
    return Outcome.UNKNOWN if any(call.outputs for call in checks) and not tally(output) else Outcome.OK
