"""Prints a command's result, and formats what many results have."""

import json
from datetime import datetime

from afterword.cli.arguments import JsonArguments


def print_result(arguments: JsonArguments, value: object, text: str) -> None:
    """Print `value` as JSON if --json was given, or else `text`."""
    if arguments.json:
        print_json(value)
    else:
        print(text)


def print_json(value: object) -> None:
    """Print one JSON value."""
    print(json.dumps(value, ensure_ascii=False, indent=2))


def local_time(moment: str) -> str:
    """Return an RFC 3339 time in the local time zone, to the minute."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"
