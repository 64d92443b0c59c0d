"""Takes secrets and private text out. RE2 runs in linear time, so no tool output can stall it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from afterword.redaction.private_tags import without_private
from afterword.redaction.rules.positions import RULES
from afterword.redaction.rules.rule import Judge, Rule, compiled
from afterword.redaction.rules.searches import SEARCHES

_MARK = "[redacted "
_MARKED = re.compile(r"\[redacted [a-z\-]{1,30}\]")
_AFTER_LINE_NUMBER = re.compile(r"→(?<=\d→)")
_OPENS_LINES = re.compile(r'": "(?=[^"\\\n]{0,300}+\\n)')
# A Latin word with escaped accents, or a run of another script.
_ESCAPED_LETTERS = re.compile(
    r"(?<![A-Za-z\\])(?:[A-Za-z]{0,20}+\\u0(?:0[c-f]|1[0-9a-f])[0-9a-f])++|(?:\\u(?!00[0-7]|d[89a-f])[0-9a-f]{4})++"
)
_HINTS = sorted({hint for rule in RULES for hint in rule.hints} | {search.hint for search in SEARCHES})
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
_MAX_PASSES = 4
# As JSON and reprs write them. Real ones are gone by now.
_ESCAPED_COLOUR = re.compile(r"\\{1,8}(?:u001[bB]|x1[bB]|033|e)\[[\d;]{0,32}[mK]")


class Secret(NamedTuple):
    start: int
    end: int
    # What its mark calls it.
    name: str


def redact(text: str) -> str:
    """Return the text with a mark in place of each secret and each private part."""
    text = without_private(text)
    # A mark can change how the words around it are read, and what is stored is redacted again when it travels.
    for _ in range(_MAX_PASSES):
        plain = without_escaped_colours(text)
        if not (secrets := find_secrets(plain)):
            break
        text = with_marks(plain, secrets)
    return text


def find_secrets(text: str) -> list[Secret]:
    """Return the secrets that the text itself gives away. They may overlap."""
    view = searchable(text)
    hinting = text + view if "\\u" in text else text
    present = {_HINTS[number] for number in _hint_finder().Match(hinting.lower().encode(errors="replace")) or ()}
    if not present:
        return []
    secrets = [secret for rule in RULES if not present.isdisjoint(rule.hints) for secret in _secrets(rule, text)]
    for search in SEARCHES:
        if search.hint in present:
            for cue in compiled(search.cue).finditer(view):
                secrets += [Secret(*span, search.name) for span in search.find(view, *cue.span())]
    return secrets


def without_escaped_colours(text: str) -> str:
    """Return the text without the colour codes that JSON and reprs spell out."""
    return _ESCAPED_COLOUR.sub("", text) if "\\" in text else text


def masked(text: str) -> str:
    """Return text of the same length in which our own marks, with their "password" or "token", say nothing."""
    return _MARKED.sub(lambda mark: "\0" * len(mark[0]), text) if _MARK in text else text


def searchable(text: str) -> str:
    """Return masked text of the same length in which JSON's escapes are the breaks and quotes that they stand for."""
    if "\\" in text:
        text = _OPENS_LINES.sub('":\n\n', _ESCAPED_LETTERS.sub(_unescaped, text) if "\\u" in text else text)
        text = text.replace("\\n", " \n").replace("\\r", "  ").replace("\\t", " \t").replace('\\"', '""')
    # The arrow after a listing's line number is no part of the line's first word.
    return masked(_AFTER_LINE_NUMBER.sub("\t", text) if "→" in text else text)


def _unescaped(letters: re.Match[str]) -> str:
    return letters[0].encode().decode("unicode_escape").rjust(len(letters[0]))


def with_marks(text: str, secrets: list[Secret]) -> str:
    """Return the text with one mark in place of each secret, or of those that overlap."""
    parts, done = [], 0
    for start, end, name in sorted(secrets, key=lambda secret: secret.start):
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


def _secrets(rule: Rule, text: str) -> Iterator[Secret]:
    pattern = compiled(rule.pattern)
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
            yield Secret(start, end, rule.name)


def _is_judged_secret(judge: Judge, text: str, name: int, start: int, end: int) -> bool:
    word = found.start() if (found := _WORD_SO_FAR.search(text, max(0, name - 30), name)) else name
    # The "token" in a mark of ours announces nothing.
    return not text.endswith(_MARK, 0, word) and judge(text[start:end], text[max(word, start - _LONGEST_LEAD) : start])
