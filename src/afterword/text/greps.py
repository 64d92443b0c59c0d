"""Works out whether a grep in a pipeline would print a given line."""

import getopt
import re

from afterword.text.shell import Call

PROGRAMS = ("grep", "egrep", "fgrep", "rg")
# Any other option may hide a line that matches, or a part of it, as -m, -c, -q and -o do.
_OPTIONS = "EFPaivwxe:A:B:C:"
_LONG_OPTIONS = ("line-buffered", "color=", "extended-regexp", "ignore-case", "invert-match")
_BASIC_OPERATOR = re.compile(r"\\.|[|(){}+?]")


def lets_through(grep: Call, line: str) -> bool:
    """Return whether the grep would print the whole line. False if that cannot be known."""
    # The pattern is an agent's, and Python's own engine can take years over some.
    import re2

    if not (pattern := _parse_pattern(grep)):
        return False
    source, is_inverted = pattern
    settings = re2.Options()
    settings.log_errors = False
    try:
        return bool(re2.search(source, line, settings)) != is_inverted
    except (re2.error, UnicodeError):
        return False


def _parse_pattern(grep: Call) -> tuple[str, bool] | None:
    """Return the grep's patterns as one regular expression, and whether it prints the lines that do not match."""
    try:
        options, operands = getopt.gnu_getopt(list(grep.words[1:]), _OPTIONS, list(_LONG_OPTIONS))
    except getopt.GetoptError:
        return None
    flags = {name for name, _ in options}
    patterns = [value for name, value in options if name == "-e"] or operands[:1]
    if not patterns or any(re.search(r"\$[\w{]", each) for each in patterns):
        return None
    if grep.program == "fgrep" or "-F" in flags:
        patterns = [re.escape(each) for each in patterns]
    elif grep.program == "grep" and not flags & {"-E", "-P", "--extended-regexp"}:
        patterns = [_BASIC_OPERATOR.sub(_as_extended, each) for each in patterns]
    source = "|".join(patterns)
    if "-x" in flags:
        source = f"^(?:{source})$"
    elif "-w" in flags:
        source = rf"\b(?:{source})\b"
    if flags & {"-i", "--ignore-case"}:
        source = f"(?i){source}"
    return source, bool(flags & {"-v", "--invert-match"})


def _as_extended(operator: re.Match[str]) -> str:
    """Return the extended spelling. In a basic expression these signs are operators only when escaped."""
    sign = operator[0]
    if len(sign) == 1:
        return f"\\{sign}"
    return sign[1] if sign[1] in "|(){}+?" else sign
