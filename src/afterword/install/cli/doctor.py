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
from afterword.install.doctor import agents, serving, storage
from afterword.install.doctor.finding import CheckResult, Severity
from afterword.model.errors import AfterwordError
from afterword.support.data_dir import DataDir, find_data_dir
from afterword.text.strings import counted, well_formed

commands = Commands()
Check = Callable[[DataDir], Iterable[CheckResult]]
# Each with its name, and whether it needs the server.
Checks = tuple[tuple[str, Check, bool], ...]

_CHECKS: Checks = (
    ("data dir", storage.data_dir, False),
    ("disk", storage.disk, False),
    ("settings", storage.settings, False),
    ("git", storage.git, False),
    ("write", storage.round_trip, False),
    ("server", serving.server, False),
    ("search", serving.search, True),
    ("model", serving.model, True),
    ("store", serving.store, True),
    ("service", serving.login_service, False),
    ("agents", agents.configs, False),
    ("hook", agents.hook, True),
    ("mcp", agents.mcp, True),
)
# One repair can uncover the next fault.
_ROUNDS = 3


class DoctorArguments(JsonArguments):
    fix: bool = switch("--fix", help="apply the fixes that are safe, then check again")
    verify: bool = switch("--verify", help="also read all that is stored, and check it against the journal")


@commands.add("doctor", DoctorArguments)
def doctor(arguments: DoctorArguments) -> None:
    """Check the install, and exit with status 1 if a problem is left."""
    data_dir = find_data_dir()
    # The scratch store would log its failures to stderr, and they are in the report.
    logging.getLogger("afterword").addHandler(logging.NullHandler())
    checks = (*_CHECKS, ("verify", serving.verify, True)) if arguments.verify else _CHECKS
    findings = _run_checks(data_dir, checks)
    fixed: list[CheckResult] = []
    if arguments.fix:
        findings, fixed = _repair(data_dir, checks, findings)
    is_well = all(finding.verdict is not Severity.PROBLEM for finding in findings)
    report = {
        "ok": is_well,
        "version": __version__,
        "checks": list(map(_to_json, findings)),
        "fixed": list(map(_to_json, fixed)),
    }
    print_result(arguments, report, _format_report(report))
    if not is_well:
        sys.stdout.flush()
        raise SystemExit(1)


def _run_checks(data_dir: DataDir, checks: Checks) -> list[CheckResult]:
    findings: list[CheckResult] = []
    for name, check, needs_server in checks:
        if needs_server and any(each.check == "server" and each.verdict is not Severity.OK for each in findings):
            findings.append(CheckResult(name, Severity.SKIPPED, "It needs the server."))
            continue
        try:
            for finding in check(data_dir):
                findings.append(finding)
        except Exception as error:  # The other checks matter most when something is this broken.
            findings.append(CheckResult(name, Severity.PROBLEM, *_explain_error(error)))
    return _skip_duplicates(findings)


def _skip_duplicates(findings: list[CheckResult]) -> list[CheckResult]:
    """Mark a problem as skipped if an earlier check reported it. One cause can fail several checks."""
    first_checks: dict[str, str] = {}
    result = []
    for finding in findings:
        if finding.verdict in (Severity.PROBLEM, Severity.WARNING):
            first = first_checks.setdefault(finding.message, finding.check)
            if first != finding.check:
                finding = replace(finding, verdict=Severity.SKIPPED, message=f"See “{first}”.", fix="", repair=None)
        result.append(finding)
    return result


def _repair(
    data_dir: DataDir, checks: Checks, findings: list[CheckResult]
) -> tuple[list[CheckResult], list[CheckResult]]:
    """Run the repairs, and return the findings that are left and those that are fixed.

    A repair counts only if its check then passes.
    """
    tried: dict[tuple[str, str], CheckResult] = {}
    failures: dict[tuple[str, str], str] = {}
    for _ in range(_ROUNDS):
        repairs = [(each, each.repair) for each in findings if each.repair and _key(each) not in tried]
        if not repairs:
            break
        for finding, repair in repairs:
            tried[_key(finding)] = finding
            try:
                repair()
            except Exception as error:
                failures[_key(finding)] = " ".join(filter(None, _explain_error(error)))
        findings = _run_checks(data_dir, checks)
    left = set(map(_key, findings)) | set(failures)
    unchecked = {each.check for each in findings if each.verdict is Severity.SKIPPED}
    return (
        [
            replace(each, fix=f"The repair failed: {failures[_key(each)]}", repair=None)
            if _key(each) in failures
            else replace(each, repair=None)
            for each in findings
        ],
        [finding for key, finding in tried.items() if key not in left and finding.check not in unchecked],
    )


def _key(finding: CheckResult) -> tuple[str, str]:
    return finding.check, finding.message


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


def _to_json(finding: CheckResult) -> dict[str, object]:
    return {
        "check": finding.check,
        "verdict": finding.verdict,
        "message": well_formed(finding.message),
        "fix": well_formed(finding.fix),
        "fixable": finding.repair is not None,
    }


def _format_report(report: Any) -> str:
    checks = report["checks"]
    width = max(len(each["check"]) for each in checks + report["fixed"])

    def row(label: str, check: str, text: str) -> str:
        return f"{label:<8} {check:<{width}}  {text}"

    lines = [row("fixed", each["check"], each["message"]) for each in report["fixed"]]
    lines += [""] if lines else []
    for each in checks:
        is_problem = each["verdict"] is Severity.PROBLEM
        lines.append(row("PROBLEM" if is_problem else each["verdict"], each["check"], each["message"]))
        if each["fix"]:
            lines.append(row("", "", f"Fix: {each['fix']}"))
    verdicts = [each["verdict"] for each in checks]
    counts = [counted(verdicts.count(kind), kind) for kind in (Severity.PROBLEM, Severity.WARNING) if kind in verdicts]
    summary = f"{' and '.join(counts)}." if counts else "All is well."
    if fixable := sum(each["fixable"] for each in checks):
        summary += f" `afterword doctor --fix` has a repair for {fixable}."
    return "\n".join([*lines, "", summary])
