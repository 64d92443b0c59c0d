"""Declares what differs between the programs."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from afterword.providers.llm import Question


class Call(NamedTuple):
    """One question to a program, with what is needed to prepare it."""

    question: Question
    # Empty for the program's own choice.
    model: str
    # A private folder for this call's files. It is deleted afterwards, and the program does not work in it.
    scratch: Path
    # Runs the program with other arguments, and returns what it printed.
    output_of: Callable[[Sequence[str]], str]


class Command(NamedTuple):
    """How a program is started. Other users can read its arguments, so they hold nothing of the question."""

    arguments: Sequence[str]
    stdin: str
    # Added to the environment. An empty value removes a variable.
    variables: Mapping[str, str] = {}


class Output(NamedTuple):
    """What a program reported: an answer, or an error."""

    text: str = ""
    error: str = ""
    tokens: int = 0
    stop_reason: str = ""


class Program(NamedTuple):
    """An agent's program that can answer one question, with no tools and no saved session."""

    label: str
    executable: str
    sign_in_command: str
    default_model: str
    # The folder in the home folder that has its sign-in, and the variable that moves it.
    home_name: str
    home_variable: str
    # The variables that choose another account or provider than the one that it has stored.
    account_variables: Sequence[str]
    # About how many tokens of its own it sends along.
    overhead_tokens: int
    command: Callable[[Call], Command]
    # From what it printed, and the call's scratch folder.
    read: Callable[[str, Path], Output]

    def home(self) -> Path:
        """Return the folder that has its sign-in."""
        return Path(os.environ.get(self.home_variable) or Path.home() / self.home_name).absolute()


def json_lines(printed: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects that are on lines of their own. A program that is ended leaves half a line."""
    for line in printed.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError):
                yield json.loads(line)
