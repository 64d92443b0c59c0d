"""Runs the rules over a text, and replaces its secrets and private parts with marks.

The rules use RE2, which runs in linear time, so no tool output can stall them.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from afterword.redaction.private_tags import without_private
from afterword.redaction.rules.positions import RULES
from afterword.redaction.rules.rule import EncodedText, Rule, ValueCheck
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
# For each hint, the numbers of the rules and of the searches that have it.
_RULES_BY_HINT = [{number for number, rule in enumerate(RULES) if hint in rule.hints} for hint in _HINTS]
_SEARCHES_BY_HINT = [{number for number, search in enumerate(SEARCHES) if hint == search.hint} for hint in _HINTS]
# Without quotes, it ends where the next one starts: in a URL, a connection string, XML or escaped JSON.
# A quote that is never closed was cut off.
_VALUE = re.compile(
    r"""\\{0,7}"([^"\n]{1,8000}?)\\{0,7}"|\\{0,7}'([^'\n]{1,8000}?)\\{0,7}'|`([^`\s]{1,8000})`"""
    r"""|\\{0,7}["']([^\s"']{6,8000}+)(?=\n|\Z| ?\[| ?\.\.\.| ?…)"""
    r"""|(\S{1,8000}?)(?=[,;.:)\]}\\]{0,9}(?:[\s"'`]|\Z)|\\{1,7}[nrt]|</\w"""
    r"""|[&;,][A-Za-z_][\w.\-]{0,80}+[=:][\w.%+:/\-]{0,40}+(?![!@#$^*()]))"""
    r"|(\S{8000})"
)
_LONG_VALUE_CHARS = 500
_WORD = re.compile(r"[\w\-]+")
_MAX_LEAD_CHARS = 200
_MAX_PASSES = 4
# As JSON and reprs write them. Real ones are gone by now.
_ESCAPED_COLOUR = re.compile(r"\\{1,8}(?:u001[bB]|x1[bB]|033|e)\[[\d;]{0,32}[mK]")


class Secret(NamedTuple):
    """The span of a secret in a text."""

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
    hint_text = text + view if "\\u" in text else text
    hints = _hint_finder().Match(hint_text.lower().encode(errors="replace"))
    if not hints:
        return []
    rules: set[int] = set()
    searches: set[int] = set()
    for hint in hints:
        rules |= _RULES_BY_HINT[hint]
        searches |= _SEARCHES_BY_HINT[hint]
    secrets: list[Secret] = []
    encoded = EncodedText(text)
    for number in sorted(rules):
        secrets += _apply_rule(RULES[number], encoded)
    encoded_view = encoded if view is text else EncodedText(view)
    for number in sorted(searches):
        name, _, cue, find = SEARCHES[number]
        for cue_start, _, _, cue_end in encoded_view.matches(cue):
            for start, end in find(view, cue_start, cue_end):
                secrets.append(Secret(start, end, name))
    return secrets


def without_escaped_colours(text: str) -> str:
    """Return the text without the colour codes that JSON and reprs spell out."""
    return _ESCAPED_COLOUR.sub("", text) if "\\" in text else text


def masked(text: str) -> str:
    """Return text of the same length with our own marks blanked, so that their "password" or "token" is no cue."""
    return _MARKED.sub(lambda mark: "\0" * len(mark[0]), text) if _MARK in text else text


def searchable(text: str) -> str:
    """Return masked text of the same length in which JSON's escapes are the breaks and quotes that they stand for."""
    if "\\" in text:
        if "\\u" in text:
            text = _ESCAPED_LETTERS.sub(_unescape_letters, text)
        text = _OPENS_LINES.sub('":\n\n', text)
        text = text.replace("\\n", " \n").replace("\\r", "  ").replace("\\t", " \t").replace('\\"', '""')
    # The arrow after a listing's line number is no part of the line's first word.
    return masked(_AFTER_LINE_NUMBER.sub("\t", text) if "→" in text else text)


def _unescape_letters(letters: re.Match[str]) -> str:
    """Return the letters that JSON escapes stand for, padded to the length of the escapes."""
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
    """Return an RE2 set that finds the hints of all rules in one pass."""
    finder = re2.Set.SearchSet()
    for hint in _HINTS:
        finder.Add(hint)
    finder.Compile()
    return finder


def _apply_rule(rule: Rule, encoded: EncodedText) -> Iterator[Secret]:
    """Yield the secrets that one rule finds in the text."""
    text = encoded.text
    read_until = 0
    for match_start, start, end, _ in encoded.matches(rule.pattern):
        if start < read_until or text.startswith(_MARK, start):
            continue
        if start == end and (value := _VALUE.match(text, start)):
            start, end = value.span(value.lastindex or 0)
        if end - start > _LONG_VALUE_CHARS:
            read_until = end  # Whatever it turns out to be, reading it again from each name inside would take too long.
        if rule.check is None or _passes_check(rule.check, text, max(0, match_start - rule.reach), start, end):
            read_until = end
            yield Secret(start, end, rule.name)


def _passes_check(check: ValueCheck, text: str, name_start: int, start: int, end: int) -> bool:
    """Return whether a rule's check accepts the value from `start` to `end`, which is announced at `name_start`."""
    word_backwards = _WORD.match(text[max(0, name_start - 30) : name_start][::-1])
    word_start = name_start - word_backwards.end() if word_backwards else name_start
    # The "token" in a mark of ours announces nothing.
    if text.endswith(_MARK, 0, word_start):
        return False
    return check(text[start:end], text[max(word_start, start - _MAX_LEAD_CHARS) : start])
