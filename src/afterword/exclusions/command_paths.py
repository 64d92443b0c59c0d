"""Finds the files and folders that a command line names, without running it."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from afterword.exclusions.patterns import alternatives
from afterword.text import shell
from afterword.text.lazy_regex import lazy_regex
from afterword.text.strings import possible_path

MAX_GLOB_ENTRIES = 5_000
_MAX_FOLDERS = 20
# One tool call's command is read several times over.
_CACHED_COMMANDS = 4
_PATH_LIKE = lazy_regex(r"""[^\s'"`;|&<>()=,:]+""")
_QUOTED = lazy_regex(r"""(['"])([^'"\n]{1,300})\1""")
# These hand a file to a program without printing it.
_LOADED = lazy_regex(r"(?:(?:^|[;&|\n(] *)(?:source|\.) +|--env-file[ =]|\bcp \S+\.(?:example|sample|template) )\S+")
_ASSIGNMENT = lazy_regex(r"""(?<![\w-])(\w+)=(?:"([^"\n]{0,300})"|'([^'\n]{0,300})'|([^\s;&|()'"]{1,300}))""")
_VARIABLE = lazy_regex(r"\$(?:\{(\w+)\}|(\w+))")
# Mostly the repository's root: `$ROOT/`, `$(git rev-parse --show-toplevel)/`.
_UNKNOWN_START = lazy_regex(r"""(?<![\w/.-])(?:\$\{?\w+\}?|\$\([^()\n]{1,100}\)|`[^`\n]{1,100}`)"?/""")
_WILDCARD = lazy_regex(r"[*?\[]")
_MAY_BE_GLOB = lazy_regex(r"[*?\[$]")
_SUBSTITUTION = lazy_regex(r"\$\(([^()\n]{1,300})\)")
_OPTION_NAME = lazy_regex(r"\A--?[\w-]+=")
# After one of these, an argument with spaces is a command line.
_RUNNERS = frozenset(("ssh", "sh", "bash", "zsh", "dash", "ash", "fish", "su", "eval", "watch", "nix-shell"))
# Whatever program is given such an argument will run it, unless it is one that takes messages.
_READS_A_FILE = lazy_regex(r"(?:\A|&& |; )(?:sudo )?(?:cat|head|tail|grep|sed|awk|base64) ")
_TAKES_PROSE = ("git", "gh", "glab", "echo", "printf", "grep", "rg")
_MAX_QUOTING_DEPTH = 3
_LINTER = lazy_regex(r"\w*lint|prettier|black|isort|biome|ava|shellcheck")


class TooManyFiles(Exception):
    """A command's globs reach more than MAX_GLOB_ENTRIES names."""


class _GlobBudget:
    """How many more names one command's globs may read."""

    def __init__(self) -> None:
        self._left = MAX_GLOB_ENTRIES

    def spend(self, entries: int) -> None:
        """Count entries that were read, and raise TooManyFiles once they are too many."""
        self._left -= entries
        if self._left < 0:
            raise TooManyFiles


@lru_cache(maxsize=_CACHED_COMMANDS)
def resolve_command(command: str) -> str:
    """Return the command with the variables that it sets filled in, and without the files that it only loads."""
    if "$" in command or "`" in command:
        values = {"HOME": "~", "PWD": "."}

        def expand_variables(text: str) -> str:
            return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), text)

        parts, done = [], 0
        for assignment in _ASSIGNMENT.finditer(command):
            parts.append(expand_variables(command[done : assignment.end()]))
            value = expand_variables(assignment[2] or assignment[3] or assignment[4] or "")[:300]
            # What another command prints is not known.
            is_printed = value == "$" or _SUBSTITUTION.fullmatch(value)
            values[assignment[1]] = f"${assignment[1]}" if is_printed else value
            done = assignment.end()
        command = _UNKNOWN_START.sub(_as_relative, "".join([*parts, expand_variables(command[done:])]))
    return _LOADED.sub(" ", command)


def _as_relative(start: re.Match[str]) -> str:
    return '"./' if start[0].endswith('"/') else "./"


@lru_cache(maxsize=_CACHED_COMMANDS)
def command_lines(command: str) -> tuple[str, ...]:
    """Return the command and those that it has in quotes, as in `ssh host '…'`, `sh -c '…'` and `"$(…)"`."""
    lines, outer = [command], [command]
    for _ in range(_MAX_QUOTING_DEPTH):
        outer = [
            resolve_command(inner)
            for line in outer
            for call in _calls_at_both_ends(line)
            for inner in _inner_commands(call)
        ]
        lines += outer
    return tuple(dict.fromkeys(lines))


def _inner_commands(call: shell.Call) -> Iterator[str]:
    """Yield the command lines among a call's arguments."""
    is_run = False
    may_run = call.program not in _TAKES_PROSE
    for word in call.words:
        text = _OPTION_NAME.sub("", word) if " " in word else ""
        if text and (is_run or (may_run and _READS_A_FILE.search(text))):
            yield text
        elif "$(" in word:
            yield from _SUBSTITUTION.findall(word)
        is_run = is_run or (may_run and word.rpartition("/")[2] in _RUNNERS)


@lru_cache(maxsize=_CACHED_COMMANDS)
def all_calls(command: str) -> tuple[shell.Call, ...]:
    """Return the calls at both ends of a command, with those of the commands that it has in quotes."""
    return tuple(call for line in command_lines(command) for call in _calls_at_both_ends(line))


def _calls_at_both_ends(command: str) -> list[shell.Call]:
    """Return the calls of a command. Of one too long to parse whole, those at its start and its end."""
    return shell.calls(command) + (
        shell.calls(command[-shell.MAX_PARSED_CHARS :]) if len(command) > shell.MAX_PARSED_CHARS else []
    )


def is_check(call: shell.Call) -> bool:
    """Return whether a call runs tests, a linter or a build, whatever its globs are named."""
    words = tuple(word for word in call.words if not _WILDCARD.search(word))
    return call._replace(words=words).is_check or bool(_LINTER.fullmatch(call.program))


@lru_cache(maxsize=_CACHED_COMMANDS)
def folders_of(command: str) -> tuple[str, ...]:
    """Return the folders that the command works in, relative to where it starts."""
    folders = [""]
    for call in all_calls(command):
        folders.append(call.folder)
        for before, after in pairwise(call.words):
            if before in ("-C", "pushd") and not after.isdigit():
                folders.append(os.path.join(call.folder, after))
    return tuple(dict.fromkeys(folders))[:_MAX_FOLDERS]


def words_of(command: str) -> tuple[set[str], set[str]]:
    """Return the words that are taken for paths, and those that are paths only if there is such a file.

    In a commit message or a sed script, `item.key` is of the second kind.
    """
    lines = "\n".join(command_lines(command))
    prose = {text for _, text in _QUOTED.findall(lines) if " " in text or text.startswith(("s/", "s|"))}
    plain = _QUOTED.sub(lambda quoted: " " if quoted[2] in prose else quoted[0], lines)
    named = set(_PATH_LIKE.findall(plain))
    mentioned = prose | {word for text in prose for word in _PATH_LIKE.findall(text)}
    # `curl -d @.env`, and what only the shell puts together: `my\ file`, `"config"/prod.yml`.
    named |= {word[1:] for word in named if word.startswith("@")}
    mentioned |= set(_shell_words(all_calls(command)))
    return named, mentioned - named


def glob_matches(command: str, folders: list[str]) -> Iterator[str]:
    """Yield the files that the command's globs match. A variable inside a path is taken for `*`.

    A check's globs do not count: `eslint '**/*'` prints no more of the files than `eslint .` does.
    """
    budget = _GlobBudget()
    with_globs = [call for call in all_calls(command) if _MAY_BE_GLOB.search(" ".join(call.words))]
    for word in set(_shell_words([call for call in with_globs if not is_check(call)])):
        pattern = word if _VARIABLE.fullmatch(word) else _VARIABLE.sub("*", word)
        if _WILDCARD.search(pattern) and " " not in os.path.basename(pattern) and "\n" not in pattern:
            pattern = os.path.expanduser(possible_path(pattern))
            for folder in ["/"] if pattern.startswith("/") else folders:
                yield from _glob(folder, [part for part in pattern.split("/") if part][:50], budget)


def _shell_words(calls: Iterable[shell.Call]) -> Iterator[str]:
    """Yield the calls' words, with their braces expanded."""
    for word in (word for call in calls for word in call.words if len(word) <= 300):
        if "{" not in word:
            yield word
            continue
        with suppress(ValueError):  # Code can have more braces than any path.
            yield from alternatives(word)


def _glob(folder: str, parts: list[str], budget: _GlobBudget) -> Iterator[str]:
    """Yield the paths under `folder` that match a pattern's parts, as `glob` does.

    Each name that it reads is counted against `budget`, since a hook waits for it.
    """
    if not parts:
        yield folder
        return
    part, rest = parts[0], parts[1:]
    if not _WILDCARD.search(part):
        if os.path.lexists(path := os.path.join(folder, part)):
            yield from _glob(path, rest, budget)
        return
    try:
        names = os.listdir(folder)
    except OSError:
        return
    budget.spend(len(names))
    visible = [name for name in names if part.startswith(".") or not name.startswith(".")]
    if part != "**":
        for name in fnmatch.filter(visible, part):
            yield from _glob(os.path.join(folder, name), rest, budget)
        return
    yield from _glob(folder, rest or ["*"], budget)
    for path in (os.path.join(folder, name) for name in visible if name != "node_modules"):
        if os.path.isdir(path) and not os.path.islink(path):
            yield from _glob(path, parts, budget)
