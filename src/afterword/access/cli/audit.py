"""access and audit."""

import csv
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.input import given_moment
from afterword.memories.cli.history import local_time
from afterword.model.errors import Invalid

_PAGE, _SHOWN = 2000, 50
_ORIGINS = {"agent": "by an agent", "tool": "by Afterword"}
_COLUMNS = ("number", "time", "user", "origin", "role", "project", "action", "subject", "detail")


def access(arguments: Namespace) -> None:
    changes = {**_roles(arguments.grant), **dict.fromkeys(arguments.withdraw)}
    if sum(map(bool, (arguments.grants, changes, arguments.reset))) > 1:
        raise Invalid("A whole list, --grant or --withdraw, and --reset do not go together.", fix="Give one of them.")
    request = {"grants": _roles(arguments.grants) or None, "changes": changes, "reset": arguments.reset}
    output(arguments, call("POST", "/v1/access", {"project": arguments.project, **request}), _access)


def _roles(grants: list[str]) -> dict[str, str]:
    return {who: role or "member" for who, _, role in (each.partition("=") for each in grants)}


def _access(found: Any) -> str:
    if found["restricted"]:
        whom = ", ".join(f"{who} ({role})" for who, role in found["grants"].items())
    else:
        whom = f"the team {found['namespace']}" if found["namespace"] else "every user"
    audience = f"{whom}, and to admins" if whom else "admins only"
    users = [f"    {name}: {role}" for name, role in found["users"].items()]
    return "\n".join([f"{found['project']} is open to {audience}.", *users])


def audit(arguments: Namespace) -> None:
    if arguments.limit is not None and arguments.limit < 1:
        raise Invalid("--limit must be at least 1.")
    if arguments.export and arguments.json:
        raise Invalid("--json and --export both want standard output.", fix="Choose one.")
    limit = arguments.limit or (None if arguments.export else _SHOWN)
    entries = islice(_entries(arguments, min(limit or _PAGE, _PAGE)), limit)
    if arguments.export == "jsonl":
        sys.stdout.writelines(f"{json.dumps(entry, ensure_ascii=False)}\n" for entry in entries)
    elif arguments.export:
        writer = csv.writer(sys.stdout)
        writer.writerow(_COLUMNS)
        writer.writerows([_as_text(str(entry[column])) for column in _COLUMNS] for entry in entries)
    else:
        found = list(entries)
        output(arguments, {"entries": found}, lambda _: "\n".join(map(_line, found)) or "Nothing matches.")


def _entries(arguments: Namespace, page: int) -> Iterator[Any]:
    request = {name: getattr(arguments, name) for name in ("text", "user", "project", "action")}
    request |= {name: given_moment(getattr(arguments, name), name) for name in ("since", "until")}
    while entries := call("POST", "/v1/audit", {**request, "limit": page})["entries"]:
        yield from entries
        request["before"] = entries[-1]["number"]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts with one of these as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _line(entry: Any) -> str:
    who, what = entry["user"], f"{entry['action']} {entry['subject']}".strip()
    if how := ", ".join(filter(None, [entry["role"], _ORIGINS.get(entry["origin"])])):
        who += f" ({how})"
    if entry["project"]:
        what += f" in {entry['project']}"
    if entry["detail"]:
        what += f": {entry['detail']}"
    return f"{local_time(entry['time'])}  {who}  {what}"
