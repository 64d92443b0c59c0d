"""Declares a command's arguments as the typed fields of a class.

class ShowArguments(JsonArguments):
    id: str = positional("ID", "from a search or a brief")
    limit: int | None = option("--limit", "N", "at most this many", type=int)
"""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any


class Field:
    """One argument, as `ArgumentParser.add_argument` takes it. A positional one has no flags."""

    def __init__(self, *flags: str, **options: Any) -> None:
        self.flags = flags
        self.options = options

    def add_to(self, parser: ArgumentParser, name: str) -> None:
        """Add the argument to `parser`, which then stores its value under `name`."""
        any_case = {"type": str.lower} if "choices" in self.options else {}
        parser.add_argument(*self.flags, dest=name, **{**any_case, **self.options})


def positional(metavar: str, help: str, **options: Any) -> Any:
    """Declare a positional argument. `options` go to argparse."""
    return Field(metavar=metavar, help=help, **options)


def option(flag: str, metavar: str | tuple[str, ...], help: str, **options: Any) -> Any:
    """Declare a flag that takes a value. `options` go to argparse."""
    return Field(flag, metavar=metavar, help=help, **options)


def switch(*flags: str, help: str, **options: Any) -> Any:
    """Declare a flag that takes no value. `options` go to argparse."""
    return Field(*flags, help=help, **{"action": "store_true", **options})


class Arguments:
    """The parsed arguments of a command. By itself, those of a command that takes none."""

    # Builds the parser of all commands, which only the entry point knows.
    build_main_parser: Callable[[], ArgumentParser]

    @classmethod
    def fields(cls) -> dict[str, Field]:
        """Return the declared arguments by name, the inherited ones first."""
        return {
            name: value
            for base in reversed(cls.__mro__)
            for name, value in vars(base).items()
            if isinstance(value, Field)
        }


class JsonArguments(Arguments):
    """The arguments of a command that can print JSON."""

    json: bool = switch("--json", help="print one JSON value and nothing else")


class ProjectArguments(JsonArguments):
    """The arguments of a command that works on one project."""

    project: str = option("--project", "NAME", "this project, not the folder's own", default="")
