"""Reads text, dates, secrets and answers from the command line and from standard input."""

import os
import re
import sys

from afterword.model.errors import Invalid

MAX_INPUT = 32 * 1024 * 1024
# Python would also take a week for its Monday, and an offset after a day for a time.
_DAY = r"(?:\d{4}-\d\d-\d\d|\d{8})(?=[Tt ]|$)"
_STARTS_LIKE_A_DURATION = r"[\d.]+ ?[A-Za-z]"


def read_text_argument(words: list[str]) -> str:
    """Return the words as one text, or standard input if they are just `-`."""
    return _read_standard_input() if words == ["-"] else as_utf8(words)


def as_utf8(words: list[str]) -> str:
    """Join the words, and read them as UTF-8, which terminals send whatever the locale claims."""
    text = " ".join(words)
    try:
        return os.fsencode(text).decode()
    except UnicodeError:
        return text


def parse_moment(text: str | None, flag: str) -> str | None:
    """Return the time that a date, a time or a duration before now stands for, in RFC 3339.

    It is local time, unless it has an offset. A day as an upper bound means its end.
    """
    if text is None:
        return None
    from datetime import datetime, timedelta

    from afterword.model.durations import seconds_in

    text = text.strip()
    problem = f"--{flag} {text!r} is not a date."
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


def read_secret(prompt: str) -> str:
    """Return a secret from standard input, without echo at a terminal.

    It is never an argument, which the shell's history and other users of the machine could read.
    """
    if not sys.stdin.isatty():
        return _read_standard_input()
    import getpass

    try:
        return getpass.getpass(prompt)
    except EOFError:
        return ""


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. The end of the input is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _read_standard_input() -> str:
    from afterword.support.text_io import read_user_text

    if len(data := sys.stdin.buffer.read(MAX_INPUT + 1)) > MAX_INPUT:
        raise Invalid(f"The input is larger than {MAX_INPUT >> 20} MiB.", fix="Give only the part that matters.")
    try:
        return read_user_text(data)
    except UnicodeError as error:
        raise Invalid("The input is not UTF-8 text.", fix="Convert it first, as with `iconv -t utf-8`.") from error
