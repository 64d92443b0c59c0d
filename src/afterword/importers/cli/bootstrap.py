"""The `bootstrap` command."""

import textwrap
from collections import Counter
from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.text.strings import clip

commands = Commands()
_MAX_SHOWN_CHARS = 600
_OUTCOME_LABELS = {"left": "left as you changed it"}


class FoundMemory(TypedDict):
    """One memory in the server's report. `fate` says what happened to it."""

    fate: str
    id: str
    type: str
    title: str
    text: str


class Bootstrapped(TypedDict):
    """The server's report of a bootstrap."""

    folder: str
    memories: list[FoundMemory]
    skipped: dict[str, str]


class BootstrapArguments(ProjectArguments):
    dry_run: bool = switch("--dry-run", help="show the memories, and write nothing")


@commands.add("bootstrap", BootstrapArguments)
def bootstrap(arguments: BootstrapArguments) -> None:
    """Make first memories from this repository's files and git history."""
    done: Bootstrapped = call("POST", "/local/bootstrap", {"project": arguments.project, "dry_run": arguments.dry_run})
    print_result(arguments, done, _format_report(done, is_dry_run=arguments.dry_run))


def _format_report(done: Bootstrapped, *, is_dry_run: bool) -> str:
    lines = []
    for each in done["memories"]:
        if each["fate"] == "unchanged":
            continue
        if is_dry_run:
            text = each["text"] if len(each["text"]) <= _MAX_SHOWN_CHARS else f"{each['title']} […]"
            lines.append(f"{each['fate']:8}{each['type']}\n{textwrap.indent(text, '    ')}")
        else:
            lines.append(f"{each['fate']:8}{each['id']}  {clip(each['title'], 90)}")
    lines += [f"Skipped {what}: {why}" for what, why in done["skipped"].items()]
    results = Counter(each["fate"] for each in done["memories"])
    if not results:
        return "\n".join([*lines, f"Nothing to remember was found in {done['folder']}."])
    counts = ", ".join(f"{count} {_OUTCOME_LABELS.get(result, result)}" for result, count in results.items())
    return "\n".join(
        [*lines, f"Memories from {done['folder']}: {counts}.{' Nothing was written.' if is_dry_run else ''}"]
    )
