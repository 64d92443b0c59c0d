"""Finds the line that tells one failure from others, and recognises that failure when it comes back."""

import re
from itertools import dropwhile, takewhile

from afterword.learning.commands import typed_command
from afterword.model.event import Event
from afterword.model.memory import Trigger
from afterword.text.command_output import error_lines, error_words
from afterword.text.strings import clip

_MAX_ERROR_CHARS = 160
_MAX_ERROR_LINES = 8
_MIN_SHARED_FRACTION = 0.75
# A usage line, a failed assertion, a test's name, a compiler's excerpt, an echoed script, and where to read more.
_GENERIC_LINE = re.compile(
    r"(?i)\busage:|\bassert(?:ion)?|\bexpect\(|^(?:expected|received|actual)\b|^\(fail\)|^[●✕] |^\d+ +[|│]|^\$ "
    r"|for more information|complete log|^npm (?:error|ERR!) (?:code|path|workspace|location|command)\b"
)
# A line of these words alone says that something failed, and not why.
_GENERIC_WORDS = frozenset(
    """above an and are at build call check checks code command compilation compile could details did due during
    elifecycle emitted err error errors exception execution exit exited fail failed failing failure failures fatal file
    files finished for found in is last lifecycle lint make more most ms non npm of on out pass passed previous problem
    problems process ran recent returned run running script see setup skipped some status stop suite suites summary
    task tasks terminated the to total traceback unhandled warning warnings was went were what while with wrong
    zero between occurred evaluating configuring project""".split()  # noqa: SIM905
)
# Paths, numbers and the names of tests say where, and not why.
_PLACE = re.compile(r"\S*(?:/|::)\S*|\b\w*\d\w*|\b[Tt]est\w*")


def specific_error(failed: Event) -> str:
    """Return the line that says why a command failed, or an empty string if each could be any failure's."""
    # A script runner first prints what it runs.
    lines = list(dropwhile(lambda line: line[:2] in ("> ", ""), map(str.strip, failed.text.splitlines())))
    errors = [*error_lines(failed.text, 1), *error_lines(failed.text, _MAX_ERROR_LINES)]
    # The reason often follows a line that only announces it. An ellipsis stands for lines that were left out.
    announcing = [at for at, line in enumerate(lines) if any(error in line for error in errors)]
    following = [line for at in announcing for line in takewhile(lambda line: line != "…", lines[at + 1 : at + 4])]
    is_short = len(lines) <= _MAX_ERROR_LINES and "…" not in lines
    candidates = [*errors, *following, *(lines if is_short else ())]
    return clip(next((line for line in candidates if is_specific(line, failed.command)), ""), _MAX_ERROR_CHARS)


def is_specific(error: str, command: str) -> bool:
    """Return whether an error line says more than that the command failed."""
    words = error_words(_PLACE.sub(" ", error))
    return not _GENERIC_LINE.search(error) and bool(words - _GENERIC_WORDS - error_words(command))


def is_same_failure(trigger: Trigger, failed: Event) -> bool:
    """Return whether a failure is the one that a lesson was learned from."""
    command = typed_command(failed)
    if command == trigger.fix:
        return False
    if command == trigger.command:
        return shows_error(failed, trigger.error, _MIN_SHARED_FRACTION)
    return is_specific(trigger.error, trigger.command) and shows_error(failed, trigger.error)


def shows_error(failed: Event, error: str, fraction: float = 1) -> bool:
    """Return whether a line of a command's output has this fraction of an error's words.

    Each shell words an error in its own way, and paths and numbers differ from run to run.
    """
    # The last word of an error that was clipped may be part of one.
    expected = error_words(re.sub(r"\S*…$", "", error))
    shared = max((len(expected & error_words(line)) for line in failed.text.splitlines()), default=0)
    return shared >= fraction * len(expected)


def have_same_error(first: Trigger, second: Trigger) -> bool:
    """Return whether two lessons are about one error of one program. A task runner may put a prefix before it."""
    shorter, longer = sorted((error_words(each.error) for each in (first, second)), key=len)
    is_comparable = all(is_specific(each.error, each.command) for each in (first, second))
    return first.program == second.program and is_comparable and shorter <= longer
