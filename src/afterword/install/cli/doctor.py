"""The `doctor` command, which runs every check, repairs what it safely can, and reports."""

import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from afterword import __version__
from afterword.cli.arguments import JsonArguments, switch
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.cli.terminal import dim, green, red, yellow
from afterword.install.doctor import agents, running_server, storage
from afterword.install.doctor.result import CheckResult, Severity
from afterword.model.errors import AfterwordError
from afterword.support.data_dir import DataDir, find_data_dir
from afterword.text.strings import counted, well_formed

commands = Commands()
Check = Callable[[DataDir], Iterable[CheckResult]]
# Each with its name, and whether it needs the server.
Checks = tuple[tuple[str, Check, bool], ...]

_CHECKS: Checks = (
    ("data dir", storage.check_data_dir, False),
    ("disk", storage.check_disk, False),
    ("settings", storage.check_settings, False),
    ("git", storage.check_git, False),
    ("write", storage.check_round_trip, False),
    ("server", running_server.check_health, False),
    ("search", running_server.check_search, True),
    ("model", running_server.check_model, True),
    ("llm", running_server.check_llm, True),
    ("store", running_server.check_store, True),
    ("service", running_server.check_login_service, False),
    ("agents", agents.check_configs, False),
    ("hook", agents.check_hook_launcher, True),
    ("mcp", agents.check_mcp_launcher, True),
)
# One repair can uncover the next fault.
_MAX_REPAIR_ROUNDS = 3


class DoctorArguments(JsonArguments):
    fix: bool = switch("--fix", help="apply the fixes that are safe, then check again")
    verify: bool = switch("--verify", help="also read all that is stored, and check it against the journal")


@commands.add("doctor", DoctorArguments)
def doctor(arguments: DoctorArguments) -> None:
    """Check the install, and exit with status 1 if a problem is left."""
    data_dir = find_data_dir()
    # The scratch store would log its failures to stderr, and they are in the report.
    logging.getLogger("afterword").addHandler(logging.NullHandler())
    checks = (*_CHECKS, ("verify", running_server.check_journal, True)) if arguments.verify else _CHECKS
    results = _run_checks(data_dir, checks)
    fixed: list[CheckResult] = []
    if arguments.fix:
        results, fixed = _repair(data_dir, checks, results)
    is_ok = all(result.severity is not Severity.PROBLEM for result in results)
    report = {
        "ok": is_ok,
        "version": __version__,
        "checks": list(map(_to_json, results)),
        "fixed": list(map(_to_json, fixed)),
    }
    print_result(arguments, report, _format_report(report))
    if not is_ok:
        sys.stdout.flush()
        raise SystemExit(1)


def _run_checks(data_dir: DataDir, checks: Checks) -> list[CheckResult]:
    """Run the checks in order. One that raises an error gives a problem, and the rest still run."""
    results: list[CheckResult] = []
    for name, check, needs_server in checks:
        if needs_server and any(each.check == "server" and each.severity is not Severity.OK for each in results):
            results.append(CheckResult(name, Severity.SKIPPED, "It needs the server."))
            continue
        try:
            for result in check(data_dir):
                results.append(result)
        except Exception as error:  # The other checks matter most when something is this broken.
            results.append(CheckResult(name, Severity.PROBLEM, *_explain_error(error)))
    return _skip_duplicates(results)


def _skip_duplicates(results: list[CheckResult]) -> list[CheckResult]:
    """Mark a problem as skipped if an earlier check reported it. One cause can fail several checks."""
    first_checks: dict[str, str] = {}
    marked = []
    for result in results:
        if result.severity in (Severity.PROBLEM, Severity.WARNING):
            first = first_checks.setdefault(result.message, result.check)
            if first != result.check:
                result = replace(result, severity=Severity.SKIPPED, message=f"See “{first}”.", fix="", repair=None)
        marked.append(result)
    return marked


def _repair(
    data_dir: DataDir, checks: Checks, results: list[CheckResult]
) -> tuple[list[CheckResult], list[CheckResult]]:
    """Run the repairs, and return the results that are left and those that are fixed.

    A repair counts only if its check then passes.
    """
    tried: dict[tuple[str, str], CheckResult] = {}
    failures: dict[tuple[str, str], str] = {}
    for _ in range(_MAX_REPAIR_ROUNDS):
        repairs = [(each, each.repair) for each in results if each.repair and _key(each) not in tried]
        if not repairs:
            break
        for result, repair in repairs:
            tried[_key(result)] = result
            try:
                repair()
            except Exception as error:
                failures[_key(result)] = " ".join(filter(None, _explain_error(error)))
        results = _run_checks(data_dir, checks)
    left = set(map(_key, results)) | set(failures)
    unchecked = {each.check for each in results if each.severity is Severity.SKIPPED}
    fixed = [result for key, result in tried.items() if key not in left and result.check not in unchecked]
    remaining = []
    for result in results:
        if _key(result) in failures:
            result = replace(result, fix=f"The repair failed: {failures[_key(result)]}")
        remaining.append(replace(result, repair=None))
    return remaining, fixed


def _key(result: CheckResult) -> tuple[str, str]:
    return result.check, result.message


def _explain_error(error: Exception) -> tuple[str, str]:
    """Return an error's message and its fix."""
    if isinstance(error, AfterwordError):
        return str(error), ""
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return (
            f"{where}{error.strerror or error}.",
            "Check that it exists, that it is yours, and that the disk has room.",
        )
    return f"It failed with {type(error).__name__}: {error}.", "Install Afterword again; your memories stay."


def _to_json(result: CheckResult) -> dict[str, object]:
    return {
        "check": result.check,
        "verdict": result.severity,
        "message": well_formed(result.message),
        "fix": well_formed(result.fix),
        "fixable": result.repair is not None,
    }


def _format_report(report: Any) -> str:
    checks = report["checks"]
    width = max(len(each["check"]) for each in checks + report["fixed"])

    def row(label: str, check: str, text: str) -> str:
        style = {"PROBLEM": red, "warning": yellow, "skipped": dim}.get(label, green)
        return f"{style(label)}{' ' * (8 - len(label))} {check:<{width}}  {text}"

    lines = [row("fixed", each["check"], each["message"]) for each in report["fixed"]]
    if lines:
        lines.append("")
    for each in checks:
        is_problem = each["verdict"] is Severity.PROBLEM
        lines.append(row("PROBLEM" if is_problem else each["verdict"], each["check"], each["message"]))
        if each["fix"]:
            lines.append(row("", "", f"Fix: {each['fix']}"))
    verdicts = [each["verdict"] for each in checks]
    counts = [counted(verdicts.count(kind), kind) for kind in (Severity.PROBLEM, Severity.WARNING) if kind in verdicts]
    summary = f"{' and '.join(counts)}." if counts else "All is well."
    if fixable := len([each for each in checks if each["fixable"]]):
        summary += f" `afterword doctor --fix` has a repair for {fixable}."
    return "\n".join([*lines, "", summary])
