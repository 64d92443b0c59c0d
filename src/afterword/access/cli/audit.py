"""The `audit` command."""

import csv
import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import TypedDict

from afterword.cli.arguments import JsonArguments, option, positional
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import moment_argument
from afterword.cli.output import local_time, print_result
from afterword.model.errors import Invalid

commands = Commands()
_PAGE_SIZE = 2000
_DEFAULT_LIMIT = 50
_ORIGINS = {"agent": "by an agent", "tool": "by Afterword"}
_COLUMNS = ("number", "time", "user", "origin", "role", "project", "action", "subject", "detail")


class AuditEntry(TypedDict):
    number: int
    time: str
    user: str
    origin: str
    role: str
    project: str
    action: str
    subject: str
    detail: str


class AuditLog(TypedDict):
    entries: list[AuditEntry]


class AuditArguments(JsonArguments):
    text: str | None = positional("TEXT", "only entries that hold it", nargs="?")
    user: str | None = option("--user", "NAME", "only this user's")
    project: str | None = option("--project", "NAME", "only this project's")
    action: str | None = option("--action", "A", "memory, session, claim, user, token, access, task, lease, ...")
    since: str | None = option("--since", "DATE", "only from this day or time on, like 2026-01-31")
    until: str | None = option("--until", "DATE", "only up to this day or time")
    limit: int | None = option("--limit", "N", "the newest N (default 50; with --export, all)", type=int)
    export: str | None = option("--export", "FORMAT", "write jsonl or csv to standard output", choices=("jsonl", "csv"))


@commands.add("audit", AuditArguments)
def search_audit_log(arguments: AuditArguments) -> None:
    """Print or export the matching entries of the audit log."""
    if arguments.limit is not None and arguments.limit < 1:
        raise Invalid("--limit must be at least 1.")
    if arguments.export and arguments.json:
        raise Invalid("--json and --export both want standard output.", fix="Choose one.")
    limit = arguments.limit or (None if arguments.export else _DEFAULT_LIMIT)
    entries = islice(_fetch_entries(arguments, min(limit or _PAGE_SIZE, _PAGE_SIZE)), limit)
    if arguments.export == "jsonl":
        sys.stdout.writelines(f"{json.dumps(entry, ensure_ascii=False)}\n" for entry in entries)
    elif arguments.export:
        writer = csv.writer(sys.stdout)
        writer.writerow(_COLUMNS)
        writer.writerows([_escape_formula(str(entry.get(column))) for column in _COLUMNS] for entry in entries)
    else:
        found = list(entries)
        print_result(arguments, {"entries": found}, "\n".join(map(_format_entry, found)) or "Nothing matches.")


def _fetch_entries(arguments: AuditArguments, page_size: int) -> Iterator[AuditEntry]:
    """Yield the matching entries, newest first, fetching a page at a time."""
    request = {
        "text": arguments.text,
        "user": arguments.user,
        "project": arguments.project,
        "action": arguments.action,
        "since": moment_argument(arguments.since, "since"),
        "until": moment_argument(arguments.until, "until"),
        "limit": page_size,
    }
    while True:
        page: AuditLog = call("POST", "/v1/audit", request)
        if not page["entries"]:
            return
        yield from page["entries"]
        request["before"] = page["entries"][-1]["number"]


def _escape_formula(cell: str) -> str:
    """Quote a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _format_entry(entry: AuditEntry) -> str:
    who = entry["user"]
    what = f"{entry['action']} {entry['subject']}".strip()
    if how := ", ".join(filter(None, [entry["role"], _ORIGINS.get(entry["origin"])])):
        who += f" ({how})"
    if entry["project"]:
        what += f" in {entry['project']}"
    if entry["detail"]:
        what += f": {entry['detail']}"
    return f"{local_time(entry['time'])}  {who}  {what}"
