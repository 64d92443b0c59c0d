"""The `afterword` command: finds the command that the first word names, and runs it."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from afterword import __version__
from afterword.cli.command import Command, CommandGroup, Commands
from afterword.cli.command_table import COMMANDS
from afterword.cli.help import DESCRIPTION, CommandParser, describe_unknown_command, format_main_help
from afterword.cli.output import print_text
from afterword.model.errors import AfterwordError

_WINDOWS = ("win32", "cygwin", "msys")
_USE_WSL = (
    "afterword: Native Windows is not supported: Afterword needs Unix sockets and file locks. "
    "Run `wsl --install`, then install Afterword and your agents inside WSL2."
)


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. It imports every command's module, which is slow."""
    parser = CommandParser(prog="afterword", description=DESCRIPTION)
    parser.add_argument("--version", action="version", version=f"afterword {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, entry in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=entry.summary, description=entry.summary)
        _load_command(name).add_arguments(subparser)
    return parser


def _load_command(name: str) -> Command | CommandGroup:
    commands: Commands = importlib.import_module(f"afterword.{COMMANDS[name].module}").commands
    return commands[name]


def _run(words: list[str]) -> None:
    """Run the command that the first word names, or print the help or the version."""
    match words:
        case ["help"] | ["-h" | "--help", *_] | ["help", "-h" | "--help" | "help"]:
            print_text(format_main_help())
        case ["help", *command]:
            _run([*command, "--help"])
        case ["--version", *_]:
            print(f"afterword {__version__}")
        case [name, *rest] if name in COMMANDS:
            _run_command(name, rest)
        case [] | ["--json"] | ["--project", _] | ["--project", _, "--json"] | ["--json", "--project", _]:
            _run_command("overview", words)
        case _:
            print_text(describe_unknown_command(words[0]), file=sys.stderr)
            raise SystemExit(2)


def _run_command(name: str, words: list[str]) -> None:
    command = _load_command(name)
    parser = CommandParser(prog=f"afterword {name}", description=COMMANDS[name].summary)
    command.add_arguments(parser)
    handler, arguments = command.parse(parser, words)
    arguments.build_main_parser = build_parser
    handler(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if sys.platform in _WINDOWS:
        print(_USE_WSL, file=sys.stderr)
        return 1
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except AfterwordError as error:
        print_text(f"afterword: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        fix = "Check that it exists, that it is yours, and that the disk has room."
        print_text(f"afterword: {where}{error.strerror or error}. {fix}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        from afterword.support.out_of_memory import is_out_of_memory, out_of_memory_error

        if not is_out_of_memory(error):
            raise
        print_text(f"afterword: {out_of_memory_error()}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
