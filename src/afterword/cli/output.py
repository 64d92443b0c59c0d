"""Prints a command's result, and formats what many results have."""

import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import TextIO

from afterword.cli.arguments import JsonArguments
from afterword.cli.terminal import STYLE, fit, has_styles, terminal_width

# What a terminal would act on, and what reorders the text around it. Tabs and line feeds are harmless.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_RANDOM_ID = re.compile("[0-9a-f]{16}")
_SHORT_ID_CHARS = 8


def print_result(arguments: JsonArguments, value: object, text: str) -> None:
    """Print `value` as JSON if --json was given, or else `text`."""
    if arguments.json:
        print_json(value)
    else:
        print_text(text)


def print_text(text: str, *, file: TextIO | None = None, end: str = "\n") -> None:
    """Print text for a person: without control characters, and wrapped if it goes to a terminal."""
    stream = file or sys.stdout
    styled = has_styles(stream)
    parts = STYLE.split(text)  # Styles are at the odd places.
    text = "".join((part if styled else "") if place % 2 else escape_controls(part) for place, part in enumerate(parts))
    width = terminal_width(stream)
    print(fit(text, width) if width else text, end=end, file=stream, flush=True)


def print_json(value: object) -> None:
    """Print one JSON value."""
    print(escape_controls(json.dumps(value, ensure_ascii=False, indent=2)))


def escape_controls(text: str) -> str:
    """Return the text with each control character written out, as JSON would write it."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def local_time(moment: str) -> str:
    """Return an RFC 3339 time in the local time zone, to the minute."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def display_path(path: Path | str) -> str:
    """Return a path with `~` for the home folder at a terminal, and in full in a pipe."""
    path = Path(path)
    is_short = sys.stdout.isatty() and path.is_relative_to(Path.home())
    return str("~" / path.relative_to(Path.home()) if is_short else path)


def display_id(id: str) -> str:
    """Return an episode's id: its start at a terminal, where room is short, and all of it in a pipe."""
    return id[:_SHORT_ID_CHARS] if sys.stdout.isatty() and _RANDOM_ID.fullmatch(id) else id
