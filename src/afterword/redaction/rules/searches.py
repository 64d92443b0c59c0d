"""The searches for secrets that no one pattern describes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterword.redaction.rules import calls, command_output, prose, tables, unlabelled
from afterword.redaction.rules.words import Span


class Search(NamedTuple):
    """A function, `find`, that looks for secrets around each match of `cue`, an RE2 pattern.

    `name` and `hint` are as for a `Rule`.
    """

    name: str
    hint: str
    cue: str
    find: Callable[[str, int, int], Iterator[Span]]


SEARCHES = (
    Search("password", prose.PASSWORD_CUE, f"(?i){prose.PASSWORD_CUE}", prose.near_password),
    Search("password", prose.LOGIN_CUE, f"(?i){prose.LOGIN_CUE}", prose.near_login),
    Search("secret", prose.KEY_CUE, f"(?i){prose.KEY_CUE}", prose.near_key),
    Search("secret", calls.FUNCTION, f"(?i){calls.FUNCTION}", calls.in_arguments),
    Search("password", "echo |printf |yes ", calls.ECHO, calls.in_pipe),
    Search("password", calls.TYPING, calls.TYPING, calls.in_keystrokes),
    Search("secret", "://", unlabelled.URL, unlabelled.in_url),
    Search("password", "<<<", "<<<+ ?", calls.in_pipe),
    Search("secret", "[$%❯➜>#] ", command_output.PROMPT_LINE, command_output.below_prompt),
    Search("secret", tables.COLUMN, tables.HEADER, tables.in_columns),
    Search("secret", "insert into", r"(?i)\binsert into [^\s(]+\s*", tables.in_insert),
)
