"""completion: a script for bash, zsh or fish, generated from the parser."""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Iterable

import shtab

from afterword.agents import AGENTS
from afterword.main import build_parser
from afterword.model.memory import MemoryType, Status
from afterword.recall.search import Mode

# The parser does not know these choices: they are slow to import, and the commands explain a wrong one better.
_VALUES: dict[str, Iterable[str]] = {
    "--agent": AGENTS,
    "AGENT [ARGS]": AGENTS,
    "--type": MemoryType,
    "--status": Status,
    "--mode": Mode,
}


def completion(arguments: Namespace) -> None:
    parser = build_parser()
    _offer_values(parser)
    print(shtab.complete(parser, arguments.shell))


def _offer_values(parser: ArgumentParser) -> None:
    for action in parser._actions:
        name = action.option_strings[0] if action.option_strings else str(action.metavar)
        if isinstance(action, _SubParsersAction):
            for command in action.choices.values():
                _offer_values(command)
        elif action.metavar in ("PATH", "FILE", "FOLDER"):
            vars(action)["complete"] = shtab.FILE
        elif name in _VALUES and not action.choices:
            action.choices = list(map(str, _VALUES[name]))
