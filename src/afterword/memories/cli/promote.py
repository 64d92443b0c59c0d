"""The `promote` command."""

import difflib
import os
import sys
from pathlib import Path
from typing import NamedTuple, TypedDict

from afterword.cli.arguments import JsonArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import confirm
from afterword.cli.output import escape_controls, print_json, print_result, print_text
from afterword.memories.promoted_rules import Rule, with_rule
from afterword.memories.rules_file import RulesFile, default_file, read_rules_file, usual_files
from afterword.model.errors import Invalid
from afterword.text.strings import well_formed

commands = Commands()


class Wording(TypedDict):
    id: str
    text: str


class Promotion(TypedDict):
    root: str
    rule: Wording
    earlier: list[Wording]


class Change(NamedTuple):
    file: RulesFile
    text: str


class PromoteArguments(JsonArguments):
    id: str = positional("ID", "a memory that is in force")
    to: str | None = option("--to", "FILE", "this file of the repository, not its AGENTS.md or CLAUDE.md")
    yes: bool = switch("--yes", help="do not ask")


@commands.add("promote", PromoteArguments)
def promote(arguments: PromoteArguments) -> None:
    """Show how a rule would change the repository's rules file, and write it if the person agrees."""
    found: Promotion = call("POST", "/local/promotion", {"id": arguments.id})
    rule, earlier = Rule(**found["rule"]), [Rule(**each) for each in found["earlier"]]
    targets, notes = _choose_files(Path(found["root"]).resolve(), arguments.to, [rule, *earlier])
    changes = [change for file in targets if (change := _plan_change(file, rule, earlier))]
    diff = "\n".join(map(_format_diff, changes))
    result = {"id": rule.id, "files": [str(file.path) for file in targets], "diff": diff, "written": False}
    if not changes:
        names = " and ".join(file.name for file in targets)
        print_result(arguments, result, escape_controls("\n".join([f"The rule is in {names} already.", *notes])))
        return

    if not arguments.json:
        print_text(diff, end="\n\n")
    if not arguments.yes and (arguments.json or not sys.stdin.isatty()):
        if arguments.json:
            print_json(result)
        raise Invalid("Nothing was written.", fix="To write it, say --yes.")
    if not arguments.yes and not confirm("Write this?"):
        print("Nothing was written.")
        return

    for change in changes:
        change.file.write(change.text)
    names = " and ".join(change.file.name for change in changes)
    report = "\n".join([f"Wrote {names}. Commit it to share the rule.", *notes])
    print_result(arguments, {**result, "written": True}, escape_controls(report))


def _choose_files(root: Path, to: str | None, wordings: list[Rule]) -> tuple[list[RulesFile], list[str]]:
    """Return the files that are to hold the rule, and a note on each usual file whose readers will not see it."""
    if to is not None:
        return [read_rules_file(root, Path(to).expanduser())], []
    files = usual_files(root)
    holding = [file for file in files if any(each.marker in file.text for each in wordings)]
    targets = holding or [default_file(files)]
    # Claude Code reads a CLAUDE.md at either of its places.
    reached = {file.path.name for file in files if file in targets or any(map(file.imports, targets))}
    apart = [file for file in files if file.path.name not in reached]
    return targets, [
        f"{file.name} does not import {targets[0].name}. For its readers, run this again with "
        f"--to {os.path.relpath(file.path)}."
        for file in apart
    ]


def _plan_change(file: RulesFile, rule: Rule, earlier: list[Rule]) -> Change | None:
    """Return the change that a file needs, if any. Raises Invalid if it could not be written."""
    try:
        text = with_rule(file.text, rule, earlier)
        file.encode(text)
    except Invalid as error:
        raise Invalid(f"{file.name}: {error}") from error
    if text == file.text:
        return None
    if file.data is not None and not os.access(file.path, os.W_OK):
        raise Invalid(f"{file.name} is read-only.", fix="Make it writable, or name another file with --to.")
    return Change(file, text)


def _format_diff(change: Change) -> str:
    name = change.file.name
    old_name = "/dev/null" if change.file.data is None else f"a/{name}"
    lines = difflib.unified_diff(
        change.file.text.splitlines(), change.text.splitlines(), old_name, f"b/{name}", lineterm=""
    )
    return well_formed("\n".join(lines))
