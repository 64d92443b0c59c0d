"""project and export."""

import os
import shlex
import sys
from argparse import Namespace
from datetime import datetime
from pathlib import Path
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.input import given_flags, says_yes
from afterword.cli.output_file import hand_over, new_file
from afterword.memories.cli.history import local_time
from afterword.model.errors import Invalid
from afterword.model.text import clip, counted

_USAGE = {
    "list": (),
    "rename": ("PROJECT", "NAME"),
    "merge": ("PROJECT", "INTO"),
    "join": ("[PROJECT]",),
    "split": ("[NAME]",),
}
_MOST_LISTED = 20


def project(arguments: Namespace) -> None:
    action, names, wanted = arguments.action, arguments.names, _USAGE[arguments.action]
    if not sum(not name.startswith("[") for name in wanted) <= len(names) <= len(wanted):
        usage = " ".join(["afterword project", action, *wanted])
        raise Invalid("That is the wrong number of names.", fix=f"Write `{usage}`.")
    given_flags(arguments, {"split": ("source", "memory", "session", "dry_run")})
    request = {name.strip("[]").lower(): given for name, given in zip(wanted, names, strict=False)}
    if action == "list":
        listed = call("GET", "/v1/projects")
        output(arguments, listed, lambda _: "\n".join(map(_lines, listed["projects"])) or "There are no projects yet.")
    elif action == "split":
        _split(arguments, request)
    elif action == "join":
        output(arguments, call("POST", "/local/join-project", request), lambda done: f"Joined {_lines(done)}")
    elif action == "rename" or _agrees(arguments, "Move all of {} into {}?".format(*names)):
        output(arguments, call("POST", f"/v1/projects/{action}", request), _lines)


def _agrees(arguments: Namespace, question: str) -> bool:
    if arguments.yes:
        return True
    if not sys.stdin.isatty() or arguments.json:
        raise Invalid(question, fix="Say --yes.")
    if not (agrees := says_yes(question)):
        print("Nothing was changed.")
    return agrees


def _split(arguments: Namespace, request: dict[str, Any]) -> None:
    request |= {"project": arguments.source, "memories": arguments.memory, "sessions": arguments.session}
    if arguments.dry_run or not arguments.yes:
        plan = call("POST", "/local/split-project", {**request, "dry_run": True})
        if arguments.dry_run or not arguments.json:
            output(arguments, plan, lambda _: _split_lines(plan, "Would move"))
        if arguments.dry_run or not _agrees(arguments, f"Part this folder from {plan['project']}?"):
            return
    output(arguments, call("POST", "/local/split-project", request), lambda done: _split_lines(done, "Moved"))


def _split_lines(report: Any, verb: str) -> str:
    def listed(memories: dict[str, str]) -> list[str]:
        lines = [f"  {id}  {clip(title, 90)}" for id, title in memories.items()]
        more = [f"  and {len(lines) - _MOST_LISTED:,} more; --json lists them"] if len(lines) > _MOST_LISTED else []
        return lines[:_MOST_LISTED] + more

    amounts = f"{counted(report['sessions'], 'session')} and {counted(len(report['memories']), 'memory', 'memories')}"
    lines = [f"{verb} {amounts} from {report['project']} to {report['into']}.", *listed(report["memories"])]
    if report["unplaced"]:
        again = f"afterword project split --from {shlex.quote(report['project'])} --memory ID"
        lines += [f"Nothing says where these are from, so they stay. `{again}` moves one:", *listed(report["unplaced"])]
    if report["home"]:
        lines.append(f"{report['home']} keeps what it was sent, archived. `afterword purge` deletes that.")
    return "\n".join(lines)


def _lines(project: Any) -> str:
    facts = [counted(project["memories"], "memory", "memories"), counted(project["sessions"], "session")]
    facts += [f"last active {local_time(project['last_active'])}"] if project["last_active"] else []
    facts += [f"shared with {project['home']}"] if project["home"] else []
    return "\n    ".join(
        [f"{project['name']} ({project['id']}): {', '.join(facts)}", *project["remotes"], *project["paths"]]
    )


def export(arguments: Namespace) -> None:
    target = new_file(arguments, f"afterword-export-{datetime.now():%Y%m%d-%H%M%S}.jsonl")
    done = call("POST", "/local/export", {"project": arguments.project})
    hand_over(Path(done["path"]), target)
    if target:
        said = f"Wrote {counted(done['records'], 'record')} to {target}. `afterword import` reads it."
        output(arguments, {"path": os.path.abspath(target), "records": done["records"]}, lambda _: said)
