"""Prints a command's result, and formats what many results have."""

import json
import re
from datetime import datetime

from afterword.cli.arguments import JsonArguments

# What a terminal would act on, and what reorders the text around it. Tabs and line feeds are harmless.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_result(arguments: JsonArguments, value: object, text: str) -> None:
    """Print `value` as JSON if --json was given, or else `text`."""
    if arguments.json:
        print_json(value)
    else:
        print(text)


def print_json(value: object) -> None:
    """Print one JSON value."""
    print(escape_controls(json.dumps(value, ensure_ascii=False, indent=2)))


def escape_controls(text: str) -> str:
    """Return the text with each control character written out, as JSON would write it."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def local_time(moment: str) -> str:
    """Return an RFC 3339 time in the local time zone, to the minute."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"
