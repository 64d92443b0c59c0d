"""The `completion` command, which generates a script for bash, zsh or fish from the parser."""

from argparse import ArgumentParser, _SubParsersAction
from collections.abc import Iterable

import shtab

from afterword.agents import AGENTS
from afterword.cli.arguments import Arguments, positional
from afterword.cli.command import Commands
from afterword.model.memory import MemoryType, Status
from afterword.search.query import Mode

commands = Commands()
# The parser does not know these choices: they are slow to import, and the commands explain a wrong one better.
_VALUES: dict[str, Iterable[str]] = {
    "--agent": AGENTS,
    "AGENT [ARGS]": AGENTS,
    "--type": MemoryType,
    "--status": Status,
    "--mode": Mode,
}


class CompletionArguments(Arguments):
    shell: str = positional("SHELL", "bash, zsh or fish", choices=("bash", "zsh", "fish"))


@commands.add("completion", CompletionArguments)
def print_completion(arguments: CompletionArguments) -> None:
    """Print a shell's completion script."""
    parser = arguments.build_main_parser()
    _add_completions(parser)
    print(shtab.complete(parser, arguments.shell))


def _add_completions(parser: ArgumentParser) -> None:
    """Tell shtab which arguments take a file, and which take one of a list of values."""
    for action in parser._actions:
        name = action.option_strings[0] if action.option_strings else str(action.metavar)
        if isinstance(action, _SubParsersAction):
            for command in action.choices.values():
                _add_completions(command)
        elif action.metavar in ("PATH", "FILE", "FOLDER"):
            vars(action)["complete"] = shtab.FILE
        elif name in _VALUES and not action.choices:
            action.choices = list(map(str, _VALUES[name]))
