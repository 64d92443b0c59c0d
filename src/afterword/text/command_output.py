"""Picks the informative lines out of a command's output: errors, tallies and signs of failure."""

import re

from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher

MAX_LINE_CHARS = 240
SHELLS_OWN_WORDS = frozenset(("bash", "zsh", "sh", "line", "command"))
# From most to least informative.
_ERROR_PATTERNS = (
    r"^(?:FAILED|FAIL:?| *--- FAIL:|ERROR:?) +[^\s(]|^\s*(?:●|✕|✗|×|❌) +\S|^\s*not ok \d|^test .* FAILED$",
    r"^(?:E\s+|\s*)(?:[\w.]+\.)?\w*(?:Error|Exception)\b:|^E\s+assert |^\s*(?:error|fatal|panic)(?:\[[\w-]+\])?: "
    r"|[ :\-] ?error(?: \w+\d)?: |panicked at|^\S+:\d+:\d+:? |^\s*\S+_test\.go:\d+: ",
    r"(?i:\b(?:errors?|fail|failed|failure|fatal|cannot|can't|could not|denied|not found|no such|timed out|refused"
    r"|unable to|undefined|invalid|unknown|unrecognized|missing)\b)",
)
_ERROR_SIGNS = tuple(map(Matcher, _ERROR_PATTERNS))
# Most lines have none.
_ANY_ERROR_SIGN = Matcher("|".join(_ERROR_PATTERNS))
# These go on with the line before them.
_DETAIL = lazy_regex(r"\s*(?:--> \S|assertion .*failed|(?:left|right|Expected|Received|expected|actual): )")
_PASSING = lazy_regex(r"\bPASSED\b|\(pass\) |^\s*(?:✓|✔|ok\b)|\.\.\. ok$|\b0 (?:errors|fail|failed|failures)\b")
_TALLY = lazy_regex(
    r"(?i)\b\d+ (?:pass(?:ed|ing)?|fail(?:ed|ing)?|errors?|diagnostics?|problems?|failures?)\b|^All checks passed|^OK$"
    r"|^\d+ tests? failed\.$|^FAILED \(|^test result:"
)
_COUNT = lazy_regex(r"\d+ [a-z]+")
_FAILING_TALLY = lazy_regex(
    r"(?m)(?<![\w.])[1-9]\d* (?:fail(?:ed|ing|ures?)?|errors?)\b(?![ \t]+(?:fixed|\(\d+ fixed, 0))"
    r"|^(?:FAILED|FAIL)\b|^error(?:\[[\w-]+\])?: |^Traceback \(most recent call last\)"
    r"|\berror TS\d+: |^\S+\.go:\d+:\d+: |^\S+:\d+(?::\d+)?: (?:fatal )?error: |^npm (?:ERR!|error) "
    r"|^(?:--- | )FAIL\b|^(?:#|ℹ) fail [1-9]|^g?make(?:\[\d+\])?: \*\*\* |\bBUILD FAIL(?:ED|URE)|ELIFECYCLE"
    r"|, (?:Failures|Errors|failed): [1-9]|^ +failed: [1-9]\d*$|^Failed! |\bevaluation failed :\("
    r"|\bTest run with \d+ tests? (?:in \d+ suites? )?failed|^\d+% tests passed, [1-9]"
)
# In lower case, each of those has one of these, and they are many times quicker to look for.
_FAILING_WORDS = ("fail", "err", "traceback", ".go:", "***", "elifecycle", "% tests")
_CLEAN_TALLY = lazy_regex(r"(?m)^ *[1-9]\d* pass$|^(?:=+ |\s*Tests:? +)?[1-9]\d* passed\b")
_FAILED_COUNT = lazy_regex(r"(?m)(?<![\w.])[1-9]\d* (?:fail(?:ed|ing|ures?)?|errors?)\b|^(?:--- )?FAIL")
_COLOUR = lazy_regex(r"\x1b\[[0-9;]{0,32}[A-Za-z]|\r(?=\n)")
_DECORATION = "=-_*#─━⎯ \t"


def informative_lines(output: str, limit: int, *, failed: bool) -> str:
    """Return about `limit` characters of the output's most informative lines, in their original order.

    The end is chosen first, then a failure's errors, then the start.
    """
    lines = [line.rstrip()[:MAX_LINE_CHARS] for line in _with_details(_both_ends(output)) if line.strip(_DECORATION)]
    if sum(len(line) + 1 for line in lines) <= limit:
        return "\n".join(lines)
    numbers = range(len(lines))
    ranks = list(enumerate(map(_error_rank, lines))) if failed else []
    tallies = [n for n in numbers[-12:] if _TALLY.search(lines[n])]
    strong = [n for rank in (0, 1) for n in [n for n, its_rank in ranks if its_rank == rank][:6]]
    weak = [n for n, rank in reversed(ranks) if rank == 2][:4]
    kept: dict[str, int] = {}
    chars_left = limit
    for n in (*tallies[-2:], numbers[-1], *strong, *weak, *reversed(numbers[-4:]), *numbers[:3]):
        if lines[n] not in kept and len(lines[n]) < chars_left:
            kept[lines[n]] = n
            chars_left -= len(lines[n]) + 1
    chosen = sorted(kept.values())
    return "\n".join(
        ("…\n" if n > previous + 1 else "") + lines[n] for previous, n in zip([-1, *chosen], chosen, strict=False)
    )


def error_lines(output: str, limit: int) -> list[str]:
    """Return up to `limit` lines that say best why a command failed."""
    lines = list(
        dict.fromkeys(line.strip(_DECORATION) for line in _with_details(output) if line.strip("…" + _DECORATION))
    )
    ranks = {line: _error_rank(line) for line in lines}
    ranked = [[line for line in lines if ranks[line] == rank] for rank in range(len(_ERROR_SIGNS))]
    # One of each kind before a second of any: a test's name and its error say more than two names.
    best = [*ranked[0][:1], *ranked[1][:1], *ranked[0][1:], *ranked[1][1:]] or ranked[2][-limit:]
    # Without any sign, the last line is the error only if there is little else.
    return (best or (lines[-1:] if len(lines) <= 3 else []))[:limit]


def error_words(line: str) -> set[str]:
    """Return the words of an error line, without folders, numbers and the shell's own."""
    without_folders = re.sub(r"\S*/", "", line.lower())
    return set(re.findall(r"[^\W\d_]{2,}", without_folders)) - SHELLS_OWN_WORDS


def clear_error(output: str) -> str:
    """Return the line that says best why a command failed, or its tally if no line is clearly an error."""
    line = "".join(error_lines(output, 1))
    # Where tests have run and failed, such a line is only something that the program logged.
    is_logged = line.startswith("ERROR: ") and "fail" in tally(output)
    return line if _error_rank(line) in (0, 1) and not is_logged else tally(output) or line


def tally(output: str) -> str:
    """Return the last line like `3 failed, 40 passed`, or an empty string."""
    lines = [line.strip(_DECORATION) for line in output.splitlines()]
    last = next((at for at in reversed(range(len(lines))) if _TALLY.search(lines[at])), None)
    if last is None:
        return ""
    # Some test runners print each count on a line of its own.
    first = last
    while first > max(0, last - 3) and _COUNT.fullmatch(lines[first]) and _COUNT.fullmatch(lines[first - 1]):
        first -= 1
    return ", ".join(lines[first : last + 1])


def reports_failure(output: str) -> bool:
    """Return whether the output says that a check failed.

    This is for tests and linters whose exit code is hidden by a pipe, or was never recorded.
    """
    return any(map(output.lower().__contains__, _FAILING_WORDS)) and bool(_FAILING_TALLY.search(output))


def after_clean_test_run(output: str) -> str:
    """Return the output from a tally of no failed tests on, or all of it if tests failed or there is no such tally.

    Tests of error handling log errors, and pass.
    """
    clean = [*_CLEAN_TALLY.finditer(output)]
    return output[clean[-1].start() :] if clean and not _FAILED_COUNT.search(output) else output


def without_colours(output: str) -> str:
    """Return the output without terminal colour codes, and with Unix line ends."""
    return _COLOUR.sub("", output)


def _with_details(output: str) -> list[str]:
    """Return the output's lines, each joined with the detail lines that continue it."""
    lines: list[str] = []
    for line in output.splitlines():
        if lines and len(lines[-1]) < MAX_LINE_CHARS and _DETAIL.match(line):
            lines[-1] += f" {line.strip()}"
        else:
            lines.append(line)
    return lines


def _error_rank(line: str) -> int | None:
    """Return how clearly a line reports an error, 0 being clearest, or None if it reports none."""
    if not _ANY_ERROR_SIGN.occurs_in(line) or _PASSING.search(line):
        return None
    return next(rank for rank, sign in enumerate(_ERROR_SIGNS) if sign.occurs_in(line))


def _both_ends(output: str, size: int = 100_000) -> str:
    return output if len(output) <= 2 * size else f"{output[:size]}\n{output[-size:]}"
