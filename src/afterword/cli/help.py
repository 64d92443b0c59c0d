"""Formats the help of all commands and of each one, and explains a mistyped command, action or flag."""

import argparse
import re
import sys
from collections.abc import Iterable
from itertools import takewhile
from typing import Any, NoReturn

from afterword.cli.command_table import COMMANDS, EVERYDAY, GROUPS, SYNONYMS
from afterword.cli.output import print_text
from afterword.cli.terminal import bold, cyan, dim

DESCRIPTION = "Shared long-term memory for AI coding agents."
_UNKNOWN_FLAG = re.compile(r"unrecognized arguments:.*? (--[\w-]+)")
_FLAG_WITH_SPACED_VALUE = re.compile(r"--[a-z][\w-]*=.* ", re.DOTALL)


class CommandParser(argparse.ArgumentParser):
    """The parser of a command or a verb. Its help ends with examples, and its errors name the nearest flag."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        """Parse as argparse does, but refuse an unknown `--flag="a b"` among other words. Argparse takes it as text."""
        parsed, unknown = super().parse_known_args(args, namespace)
        may_be_flags = set(takewhile(lambda word: word != "--", args or ()))
        for action in self._actions:
            words = getattr(parsed, action.dest, None)
            if not action.option_strings and isinstance(words, list) and len(words) > 1:
                unknown += [word for word in words if word in may_be_flags and _FLAG_WITH_SPACED_VALUE.match(word)]
        return parsed, unknown

    def print_help(self, file: object = None) -> None:
        sections = [self.format_help().rstrip()]
        if examples := self._examples():
            sections.append("\n".join(["examples:", *(f"  $ {example}" for example in examples)]))
        print_text(re.sub(r"(?m)^[a-z][a-z ]*:", lambda heading: bold(heading[0]), "\n\n".join(sections)))

    def error(self, message: str) -> NoReturn:
        flag = _UNKNOWN_FLAG.match(message)
        if flag and (suggestion := suggest(flag[1], self._option_string_actions)):
            message = f"{message}. {suggestion}"
        examples = [f"For example: {example}" for example in self._examples()[:1]]
        lines = [f"{self.prog}: {message}", *examples, f"`{self.prog} --help` says more."]
        print_text("\n".join(lines), file=sys.stderr)
        raise SystemExit(2)

    def _examples(self) -> list[str]:
        """Return the command lines that show this command, or this verb of it."""
        name = "".join(self.prog.split()[1:2])
        examples = COMMANDS[name].command_lines(name) if name in COMMANDS else []
        return [example for example in examples if f"{example} ".startswith(f"{self.prog} ")]


def format_main_help() -> str:
    """Return the commands by group. Each everyday one has an example."""
    width = max(map(len, COMMANDS))
    lines = [
        f"{bold('usage:')} afterword [COMMAND] [options]",
        "",
        f"{DESCRIPTION} New here? Run `afterword setup`, or watch `afterword demo`.",
    ]
    for title, group in GROUPS.items():
        lines += ["", bold(title)]
        for name, entry in group.items():
            lines.append(f"  {cyan(name.ljust(width))}  {entry.summary}")
            if title == EVERYDAY:
                lines.append(f"  {'':{width}}  {dim('$ ' + entry.command_lines(name)[0])}")
    closing = "`afterword COMMAND --help` has a command's flags and examples. The start of an id will do for the id."
    # The top has scrolled away by now.
    everyday = f"The everyday commands are at the top: {', '.join(GROUPS[EVERYDAY])}."
    return "\n".join([*lines, "", everyday, closing])


def describe_unknown_command(word: str) -> str:
    """Return the error for a first word that names no command."""
    if word.startswith("-"):
        problem = f"A command comes before {word}."
    else:
        meant = SYNONYMS.get(word.lower())
        problem = f"There is no command {word!r}. {f'Did you mean `{meant}`?' if meant else suggest(word, COMMANDS)}"
    return f"afterword: {problem.strip()} `afterword --help` lists the commands."


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a question that names the known words nearest to a mistyped one. It is empty if none is near."""
    import difflib

    word, choices = word.lower(), list(known)
    begun = [choice for choice in choices if len(word) > 1 and choice.startswith(word)]
    nearest = begun[:3] or difflib.get_close_matches(word, choices, n=1, cutoff=0.7)
    return f"Did you mean {' or '.join(f'`{each}`' for each in nearest)}?" if nearest else ""
