"""Reads text, dates, secrets and answers from the command line and from standard input."""

import os
import sys
from collections.abc import Container

from afterword.cli.output import print_text
from afterword.model.errors import Invalid

MAX_INPUT = 32 * 1024 * 1024
_END_OF_INPUT = ("", "\x04")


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


def moment_argument(text: str | None, flag: str) -> str | None:
    """Return the time that a flag's value stands for, in RFC 3339."""
    if text is None:
        return None
    from afterword.model.moments import parse_moment

    return parse_moment(text, f"--{flag}", is_upper_bound=flag != "since").isoformat()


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
    print_text(f"{question} [y/N] ", end="", file=sys.stderr)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def read_key(prompt: str, keys: Container[str]) -> str:
    """Wait at the terminal for one of the keys, without Enter. Return an empty string at the end of the input.

    What was typed before the prompt is dropped. So is what comes several at once, as a paste or an arrow key does.
    """
    import termios
    import tty

    terminal = sys.stdin.fileno()
    settings = termios.tcgetattr(terminal)
    key = ""
    try:
        tty.setcbreak(terminal)
        print_text(prompt, end="")
        while not key and (typed := os.read(terminal, 4096).decode(errors="replace")) not in _END_OF_INPUT:
            key = typed.strip() if typed.strip() in keys else ""
        return key
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, settings)
        print(key)


def read_line(prompt: str, earlier: str) -> str:
    """Return a line that is typed at the terminal, where the Up key recalls `earlier`."""
    import readline

    readline.add_history(earlier)
    try:
        return as_utf8([input(prompt)]).strip()
    except EOFError:
        print()
        return ""


def _read_standard_input() -> str:
    from afterword.support.text_io import read_user_text

    if len(data := sys.stdin.buffer.read(MAX_INPUT + 1)) > MAX_INPUT:
        raise Invalid(f"The input is larger than {MAX_INPUT >> 20} MiB.", fix="Give only the part that matters.")
    try:
        return read_user_text(data)
    except UnicodeError as error:
        raise Invalid("The input is not UTF-8 text.", fix="Convert it first, as with `iconv -t utf-8`.") from error
