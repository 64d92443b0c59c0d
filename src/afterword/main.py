"""The `afterword` command. Each command's module is imported only when it runs."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from afterword import __version__
from afterword.cli.grammar.command import AddCommand
from afterword.model.errors import AfterwordError

_WINDOWS = ("win32", "cygwin", "msys")
_USE_WSL = (
    "afterword: Native Windows is not supported: Afterword needs Unix sockets and file locks. "
    "Run `wsl --install`, then install Afterword and your agents inside WSL2."
)


def build_parser() -> argparse.ArgumentParser:
    # Only after the check for Windows, whatever a topic may come to import.
    from afterword.cli.grammar import admin, board, curating, memories, moving, projects, running, setup, team

    parser = argparse.ArgumentParser(
        prog="afterword",
        description="Shared long-term memory for AI coding agents. Start with `afterword setup` or `afterword demo`.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"afterword {__version__}")
    command = AddCommand(parser)
    for topic in (setup, running, memories, curating, moving, projects, team, board, admin):
        topic.declare(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if sys.platform in _WINDOWS:
        print(_USE_WSL, file=sys.stderr)
        return 1
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if "handler" not in arguments:
        parser.print_help()
        return 0
    module, _, function = arguments.handler.rpartition(".")
    try:
        getattr(importlib.import_module(f"afterword.{module}"), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except AfterwordError as error:
        print(f"afterword: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        fix = "Check that it exists, that it is yours, and that the disk has room."
        print(f"afterword: {where}{error.strerror or error}. {fix}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
