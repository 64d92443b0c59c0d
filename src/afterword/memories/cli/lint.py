"""The `lint` command."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result

commands = Commands()


class Finding(TypedDict):
    id: str
    title: str
    problem: str
    fix: str


class Findings(TypedDict):
    findings: list[Finding]
    warnings: list[str]


@commands.add("lint", ProjectArguments)
def lint(arguments: ProjectArguments) -> None:
    """Print the problems in the project's memories, each with its fix."""
    found: Findings = call("POST", "/v1/lint", {"project": arguments.project})
    findings = [
        f"{each['id']}  {each['title']}\n    {each['problem']}\n    {each['fix']}" for each in found["findings"]
    ]
    print_result(arguments, found, "\n\n".join([*findings, *found["warnings"]]) or "Nothing needs attention.")
