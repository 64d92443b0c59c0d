"""What a person gave on the command line or on standard input, as a request needs it."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from afterword.model.errors import Invalid

MAX_INPUT = 32 * 1024 * 1024
# The flags that may be repeated and are named for one value.
_FLAGS = {"gates": "gate", "tasks": "task", "source": "from", "dry_run": "dry-run"}
# Python would also take a week for its Monday, and an offset after a day for a time.
_DAY = r"(?:\d{4}-\d\d-\d\d|\d{8})(?=[Tt ]|$)"
_STARTS_LIKE_A_DURATION = r"[\d.]+ ?[A-Za-z]"


def given_text(words: list[str]) -> str:
    return _standard_input() if words == ["-"] else as_utf8(words)


def as_utf8(words: list[str]) -> str:
    """Terminals send UTF-8 whatever the locale claims."""
    text = " ".join(words)
    try:
        return os.fsencode(text).decode()
    except UnicodeError:
        return text


def given_moment(text: str | None, flag: str) -> str | None:
    """Return the time that a date, a time or a duration before now stands for, in RFC 3339.

    It is local time, unless it has an offset. A day as an upper bound means its end.
    """
    if text is None:
        return None
    from datetime import datetime, timedelta

    from afterword.model.durations import seconds_in

    text = text.strip()
    problem = f"--{flag.replace('_', '-')} {text!r} is not a date."
    fix = "Write it like 2026-01-31, 2026-01-31T09:00 or, for two weeks ago, 2w."
    try:
        if day := re.match(_DAY, text):
            means_end_of_day = day[0] == text and flag != "since"
            moment = datetime.fromisoformat(f"{text}T23:59:59.999999" if means_end_of_day else text)
        elif re.match(_STARTS_LIKE_A_DURATION, text):
            moment = datetime.now().astimezone() - timedelta(seconds=seconds_in(text.removesuffix(" ago")))
        else:
            raise Invalid(problem, fix=fix)
        return moment.astimezone().isoformat()
    except (ValueError, OverflowError) as error:
        raise Invalid(problem, fix=fix) from error


def given_flags(arguments: Namespace, flags_by_action: dict[str, Sequence[str]]) -> dict[str, Any]:
    """By name. One that belongs to another action is refused, or it would seem to have worked."""
    every_flag = dict.fromkeys(name for names in flags_by_action.values() for name in names)
    given = {name: value for name in every_flag if (value := getattr(arguments, name)) is not None}
    for name in given:
        if name not in flags_by_action.get(arguments.action, ()):
            raise Invalid(f"--{_FLAGS.get(name, name)} does not go with {arguments.action}.", fix="Leave it out.")
    return given


def says_yes(question: str) -> bool:
    """The end of the input is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _standard_input() -> str:
    from afterword.text_io import read_user_text

    if len(data := sys.stdin.buffer.read(MAX_INPUT + 1)) > MAX_INPUT:
        raise Invalid(f"The input is larger than {MAX_INPUT >> 20} MiB.", fix="Give only the part that matters.")
    try:
        return read_user_text(data)
    except UnicodeError as error:
        raise Invalid("The input is not UTF-8 text.", fix="Convert it first, as with `iconv -t utf-8`.") from error
