"""Reads the messages that a command line gives to `git commit`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.text import shell
from afterword.text.lazy_regex import lazy_regex

_MAX_COMMAND_CHARS = 200_000
_HEREDOC = lazy_regex(r"<<-?[ \t]*(['\"]?)(\w+)\1([^\n]*)\n(.*?)(?:^[ \t]*\2\b|\Z)", re.DOTALL | re.MULTILINE)
_ESCAPED_STRING = lazy_regex(r"(?:(?<=-m )|(?<=--message=)|(?<=--message ))\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}
# A text is taken out of the line before that is parsed, and its number stands in for it.
_STAND_IN = lazy_regex(r"\0(\d+)\0")
_PRINTED_STAND_IN = lazy_regex(r"\$\(\s*cat\s+(\0\d+\0)\s*\)")
_OPTION = lazy_regex(r"-[aenqsv]*([mF])(.*)|--(message|file)(?:=(.*))?", re.DOTALL)
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")
_UNEXPANDED = lazy_regex(r"\A\$\{?\w+\}?\Z|\A\$\(")
_TRAILER = lazy_regex(
    r"^(?:[a-z-]+-by: .*|(?:change-id|made-with|[a-z]+-(?:session|thread)(?:-id)?): \S+|\W*generated with \[.*)$\n?",
    re.IGNORECASE | re.MULTILINE,
)


class CommitMessage(NamedTuple):
    """A message that a command line commits with."""

    text: str
    # Whether the line fails if this commit does.
    sets_exit_code: bool

    @property
    def subject(self) -> str:
        """Return the first paragraph as one line, as git prints it."""
        return " ".join(self.text.partition("\n\n")[0].split())


def commit_messages(command: str) -> list[CommitMessage]:
    """Return the message of each `git commit` that spells one out, without trailers such as Co-Authored-By."""
    line, texts = _without_long_texts(command[:_MAX_COMMAND_CHARS].replace("\0", ""))
    if len(line) > shell.MAX_PARSED_CHARS:
        return []
    steps = shell.steps(line)
    found = []
    for at, step in enumerate(steps):
        given = "\n\n".join(_paragraphs(_commit_arguments(step.call), steps[:at]))
        given = re.sub(r"\\([$`])", r"\1", _PRINTED_STAND_IN.sub(r"\1", given))
        if not _UNEXPANDED.match(given):
            text = _TRAILER.sub("", _STAND_IN.sub(lambda number: texts[int(number[1])], given)).strip()
            found.append(CommitMessage(text, all(each.operator == "&&" for each in steps[at:-1])))
    return [message for message in found if message.text]


def _without_long_texts(command: str) -> tuple[str, list[str]]:
    """Return the line with a stand-in for each here-document and `$'…'` message, and their texts."""
    texts: list[str] = []

    def stand_in(text: str) -> str:
        texts.append(text)
        return f"\0{len(texts) - 1}\0"

    def unescape(text: str) -> str:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)

    line = _HEREDOC.sub(lambda found: f" {stand_in(found[4].rstrip())} {found[3]}", command)
    return _ESCAPED_STRING.sub(lambda found: stand_in(unescape(found[1])), line), texts


def _commit_arguments(call: shell.Call) -> Sequence[str]:
    """Return the words after `git commit`, or none if the call is something else or a dry run."""
    if call.program == "rtk":  # It runs the command, and shortens its output.
        call = call._replace(words=call.words[1:])
    words = call.words[1:]
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in _GIT_OPTIONS_WITH_A_VALUE else 1 :]
    return words[1:] if call.program == "git" and words[:1] == ("commit",) and "--dry-run" not in words else ()


def _paragraphs(arguments: Sequence[str], earlier: Sequence[shell.ShellStep]) -> Iterator[str]:
    """Yield the value of each `-m`, and the here-document that `-F` reads."""
    words = iter(arguments)
    for word in words:
        if option := _OPTION.fullmatch(word):
            value = option[2] or option[4] or next(words, "")
            if (option[1] or option[3]) in ("m", "message"):
                yield value
            else:
                yield _file_text(value, arguments, earlier)


def _file_text(file: str, arguments: Sequence[str], earlier: Sequence[shell.ShellStep]) -> str:
    """Return the stand-in for the here-document that is the commit's input, or that the line wrote to the file."""
    if file in ("-", "/dev/stdin"):
        piped = [step.call.words for step in earlier[-1:] if step.operator == "|" and step.call.program == "cat"]
        sources = [*piped, arguments]
    else:
        sources = [step.call.words for step in earlier if file in step.call.outputs and step.call.program == "cat"]
    return next((word for words in reversed(sources) for word in words if _STAND_IN.fullmatch(word)), "")
