"""project and export."""

import os
import sys
from argparse import Namespace
from datetime import datetime
from pathlib import Path
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.given import says_yes
from afterword.cli.handing_over import hand_over, new_file
from afterword.cli.tracing import local_time
from afterword.model.errors import Invalid
from afterword.model.text import counted

_USAGE = {"list": (), "rename": ("PROJECT", "NAME"), "merge": ("PROJECT", "INTO")}


def project(arguments: Namespace) -> None:
    wanted = _USAGE[arguments.action]
    if len(arguments.names) != len(wanted):
        raise Invalid(
            "That is the wrong number of names.",
            fix=f"Write `{' '.join(['afterword project', arguments.action, *wanted])}`.",
        )
    if not wanted:
        listed = call("GET", "/v1/projects")
        return output(
            arguments, listed, lambda _: "\n".join(map(_lines, listed["projects"])) or "There are no projects yet."
        )
    if arguments.action == "merge" and not arguments.yes:
        question = "Move all of {} into {}? That cannot be undone.".format(*arguments.names)
        if not sys.stdin.isatty() or arguments.json:
            raise Invalid(question, fix="Say --yes.")
        if not says_yes(question):
            return print("Nothing was changed.")
    request = {name.lower(): given for name, given in zip(wanted, arguments.names, strict=True)}
    return output(arguments, call("POST", f"/v1/projects/{arguments.action}", request), _lines)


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
