"""What a check reports."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    OK = "ok"
    # Memory works, but less well than it could, or not for long.
    WARNING = "warning"
    PROBLEM = "problem"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class CheckResult:
    check: str
    verdict: Severity
    message: str
    # Empty where the message is an error's, which ends in its way out.
    fix: str = ""
    # What `--fix` does. Only for what loses nothing, and overrides no choice of the user's.
    repair: Callable[[], object] | None = None
