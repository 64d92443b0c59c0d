"""The result that each of the doctor's checks reports."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    """How a check came out. Only a problem makes `doctor` exit with status 1."""

    OK = "ok"
    # Memory works, but less well than it could, or not for long.
    WARNING = "warning"
    PROBLEM = "problem"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class CheckResult:
    """One line of the doctor's report, with its fix and any automatic repair."""

    check: str
    severity: Severity
    message: str
    # Empty where the message is an error's, which ends in its fix.
    fix: str = ""
    # What `--fix` does. Only for what loses nothing, and overrides no choice of the user's.
    repair: Callable[[], object] | None = None
