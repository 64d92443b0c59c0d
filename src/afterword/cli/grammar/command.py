"""How a topic declares a command."""

import argparse


class AddCommand:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def __call__(
        self, name: str, handler: str, help: str, *, json: bool = True, project: bool = False
    ) -> argparse.ArgumentParser:
        """`handler` is `module.function` in `afterword.cli`."""
        sub = self._commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        sub.set_defaults(handler=handler, json=False)
        if json:
            sub.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
        if project:
            sub.add_argument("--project", default="", metavar="NAME", help="this project, not the folder's own")
        return sub
