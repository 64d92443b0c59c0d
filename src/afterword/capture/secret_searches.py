"""The searches for secrets that no one pattern describes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterword.capture import secret_calls, secret_output, secret_prose, secret_tables, secret_unlabelled
from afterword.capture.secret_tokens import Span


class Search(NamedTuple):
    """`find` reads the text around each match of `cue`, an RE2 pattern. `hint` is as for a rule."""

    name: str
    hint: str
    cue: str
    find: Callable[[str, int, int], Iterator[Span]]


SEARCHES = (
    Search("password", secret_prose.PASSWORD_CUE, f"(?i){secret_prose.PASSWORD_CUE}", secret_prose.near_password),
    Search("password", secret_prose.LOGIN_CUE, f"(?i){secret_prose.LOGIN_CUE}", secret_prose.near_login),
    Search("secret", secret_prose.KEY_CUE, f"(?i){secret_prose.KEY_CUE}", secret_prose.near_key),
    Search("secret", secret_calls.FUNCTION, f"(?i){secret_calls.FUNCTION}", secret_calls.in_arguments),
    Search("password", "echo |printf |yes ", secret_calls.ECHO, secret_calls.in_pipe),
    Search("password", secret_calls.TYPING, secret_calls.TYPING, secret_calls.in_keystrokes),
    Search("secret", "://", secret_unlabelled.URL, secret_unlabelled.in_url),
    Search("password", "<<<", "<<<+ ?", secret_calls.in_pipe),
    Search("secret", "[$%❯➜>#] ", secret_output.PROMPT_LINE, secret_output.below_prompt),
    Search("secret", secret_tables.COLUMN, secret_tables.HEADER, secret_tables.in_columns),
    Search("secret", "insert into", r"(?i)\binsert into [^\s(]+\s*", secret_tables.in_insert),
)
