"""The `brief` command."""

import sys

from afterword.cli.arguments import ProjectArguments
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result, print_text
from afterword.cli.replies import ContextText
from afterword.cli.terminal import bold_headings

commands = Commands()


@commands.add("brief", ProjectArguments)
def show_brief(arguments: ProjectArguments) -> None:
    """Print what a new session in this folder would be told."""
    found: ContextText = call("POST", "/v1/context", {"project": arguments.project})
    if found["context"] or arguments.json:
        print_result(arguments, found, bold_headings(found["context"]))
    else:
        print_text("There is nothing to tell a new session here yet.", file=sys.stderr)
