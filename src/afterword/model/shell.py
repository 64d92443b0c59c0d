"""What can be told from a command line without running it."""

import re
import shlex
from typing import NamedTuple

_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_STREAM_JOIN = re.compile(r"\d?>&\d|\d>+\s*/dev/null")
_ASSIGNMENT = re.compile(r"\w+=")
_SEPARATORS = ";&|\n()"
_WRAPPERS = ("uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec", "python -m", "python3 -m", "npx", "uvx")
_PREFIXES = ("sudo", "time", "env", "exec", "do", "then", "else", "!", "{")
_LOOKING = frozenset(
    """[ [[ awk basename cat cd cut date df diff dirname done du echo export fd fi file find for grep head if
    jq kill less ls lsof nl pgrep pkill printf ps pwd readlink realpath rg sed set sleep sort source . stat tail
    tee test tr tree true type uniq wc which while xargs }""".split()  # noqa: SIM905
)
_GIT_LOOKING = frozenset(
    ("status", "diff", "log", "show", "branch", "blame", "grep", "rev-parse", "ls-files", "remote")
)
_CHECK = re.compile(
    r"(?:^|[\s/:_-])(?:py)?(?:tests?|spec|check|lint|build|typecheck|vet|clippy|unittest|tox|nox|jest|vitest|mocha|rspec"
    r"|phpunit|ruff|mypy|pyright|tsc|eslint|flake8|make|ctest)(?:$|[\s:._-])"
)


class Call(NamedTuple):
    """One program with its arguments, and the files that its output is sent to."""

    words: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for word in self.words[1:] if not word.startswith("-"))

    @property
    def only_looks(self) -> bool:
        """If it fails, nothing is broken: a file was not there, or a pattern not found."""
        if self.program == "git":
            return not _GIT_LOOKING.isdisjoint(self.operands[:2])
        return not self.words or self.program in _LOOKING or self.words[-1] in ("--version", "--help")

    @property
    def is_check(self) -> bool:
        is_file_tool = self.program in ("git", "rm", "mv", "cp", "mkdir", "touch", "chmod", "gh", "curl")
        return not self.only_looks and not is_file_tool and bool(_CHECK.search(" ".join(self.words[:3])[:200]))

    @property
    def written_files(self) -> tuple[str, ...]:
        if self.program == "sed" and any(word.startswith("-i") for word in self.words):
            return self.operands[-1:]
        if self.program in ("rm", "mv", "tee", "touch"):
            return self.operands
        if self.words[:2] in (("git", "rm"), ("git", "mv")):
            return self.operands[1:]
        return self.outputs if self.program in ("cat", "echo", "printf") else ()


def calls(command: str) -> list[Call]:
    """Without the wrappers that do not change what runs: `uv run pytest` is `pytest`."""
    text = _STREAM_JOIN.sub(" ", _HEREDOC.sub(r"\3", command[:8000].replace("\\\n", " ")))
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_SEPARATORS + "<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = text.split()
    found: list[Call] = []
    words: list[str] = []
    outputs: list[str] = []
    previous = ""
    for token in [*tokens, ";"]:
        if token and not token.strip(_SEPARATORS):
            if (words or outputs) and not "".join(words[:1]).startswith("#"):
                found.append(Call(_unwrapped(words), tuple(outputs)))
            words, outputs = [], []
        elif previous in (">", ">>"):
            outputs.append(token)
        elif token not in (">", ">>"):
            words.append(token)
        previous = token
    return found


def _unwrapped(words: list[str]) -> tuple[str, ...]:
    while len(words) > 1:
        if words[0] in _PREFIXES or words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0]):
            words = words[1:]
        elif words[0] == "timeout" or f"{words[0].rpartition('/')[2]} {words[1]}" in _WRAPPERS:
            words = words[2:]
        else:
            break
    return tuple(words)
