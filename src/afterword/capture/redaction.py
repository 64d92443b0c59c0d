"""Takes secrets and private text out. RE2 runs in linear time, so no tool output can stall it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2

from afterword.capture.private import without_private
from afterword.capture.secret_rules import RULES, Judge, Rule

_MARK = "[redacted "
_HINTS = sorted({hint for rule in RULES for hint in rule.hints})
_RULES_BY_HINT = [[number for number, rule in enumerate(RULES) if hint in rule.hints] for hint in _HINTS]
# Without quotes, it ends where the next one starts: in a URL, a connection string, XML or escaped JSON.
# A quote that is never closed was cut off.
_VALUE = re.compile(
    r"""\\{0,7}"([^"\n]{1,8000}?)\\{0,7}"|\\{0,7}'([^'\n]{1,8000}?)\\{0,7}'|`([^`\s]{1,8000})`"""
    r"""|\\{0,7}["']([^\s"']{6,8000}+)(?=\n|\Z| ?\[| ?\.\.\.| ?…)"""
    r"""|(\S{1,8000}?)(?=[,;.:)\]}\\]{0,9}(?:[\s"'`]|\Z)|\\{1,7}[nrt]|</\w"""
    r"""|[&;,][A-Za-z_][\w.\-]{0,80}+[=:][\w.%+:/\-]{0,40}+(?![!@#$^*()]))"""
    r"|(\S{8000})"
)
_LONG_VALUE = 500
_WORD_SO_FAR = re.compile(r"[\w\-]*\Z")
_LONGEST_LEAD = 200
_MOST_PASSES = 4
# As JSON and reprs write them. Real ones are gone by now.
_ESCAPED_COLOUR = re.compile(r"\\{1,8}(?:u001[bB]|x1[bB]|033|e)\[[\d;]{0,32}[mK]")


def redact(text: str) -> str:
    text = without_private(text)
    # A mark can change how the words around it are read, and what is stored is redacted again when it travels.
    for _ in range(_MOST_PASSES):
        plain = _ESCAPED_COLOUR.sub("", text) if "\\" in text else text
        if (redacted := _without_secrets(plain)) == plain:
            break
        text = redacted
    return text


def _without_secrets(text: str) -> str:
    if not (present := _hint_finder().Match(text.lower().encode(errors="replace"))):
        return text
    rules = sorted({number for hint in present for number in _RULES_BY_HINT[hint]})
    spans = sorted((span for number in rules for span in _secrets(RULES[number], text)), key=lambda span: span[0])
    parts, done = [], 0
    for start, end, name in spans:
        if start >= done:
            parts += [text[done:start], f"{_MARK}{name}]"]
        done = max(done, end)
    return "".join(parts) + text[done:]


@cache
def _hint_finder() -> Any:
    """One pass for all of them."""
    finder = re2.Set.SearchSet()
    for hint in _HINTS:
        finder.Add(hint)
    finder.Compile()
    return finder


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)


def _secrets(rule: Rule, text: str) -> Iterator[tuple[int, int, str]]:
    pattern = _compiled(rule.pattern)
    taken = 0
    for match in pattern.finditer(text):
        start, end = match.span(pattern.groups)
        if start < taken or text.startswith(_MARK, start):
            continue
        if start == end and (value := _VALUE.match(text, start)):
            start, end = value.span(value.lastindex or 0)
        if end - start > _LONG_VALUE:
            taken = end  # Whatever it turns out to be, reading it again from each name inside would take too long.
        if rule.judge is None or _is_judged_secret(rule.judge, text, max(0, match.start() - rule.reach), start, end):
            taken = end
            yield start, end, rule.name


def _is_judged_secret(judge: Judge, text: str, name: int, start: int, end: int) -> bool:
    word = found.start() if (found := _WORD_SO_FAR.search(text, max(0, name - 30), name)) else name
    # The "token" in a mark of ours announces nothing.
    return not text.endswith(_MARK, 0, word) and judge(text[start:end], text[max(word, start - _LONGEST_LEAD) : start])
