"""Takes secrets and private text out. RE2 runs in linear time, so no tool output can stall it."""

import itertools
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2

from afterword.capture.secret_rules import RULES, Rule

PRIVATE_MARK = "[private]"
_MARK = "[redacted "
_PRIVATE_TAG = re.compile(r"(?<!`)<(/?)private>|<(/?)private>(?!`)", re.IGNORECASE)
_HINTS = sorted({hint for rule in RULES for hint in rule.hints})
_RULES_BY_HINT = [[number for number, rule in enumerate(RULES) if hint in rule.hints] for hint in _HINTS]
# Without quotes, it ends where the next one starts: in a URL, a connection string or escaped JSON.
_VALUE = re.compile(
    r"""\\{0,7}"([^"\n]{1,8000}?)\\{0,7}"|\\{0,7}'([^'\n]{1,8000}?)\\{0,7}'"""
    r"""|(\S{1,8000}?)(?=[,;.:)\]}\\]{0,9}(?:[\s"'`]|\Z)|[&;,][\w.\-]{1,80}[=:]|\\{1,7}[nrt])"""
    r"|(\S{8000})"
)
_LONG_VALUE = 500
# These say that a variable is about a secret, not that it holds one.
_HARMLESS_SUFFIX = re.compile(
    r"_(?:UR[LI]|FILE|PATH|DIR|NAME|ID|ARN|TYPE|LEN|LENGTH|TTL|EXPIR\w+|LIFETIME|SECONDS|MINUTES|HOURS|DAYS|HEADER|FIELD"
    r"|ENDPOINT|ENABLED|REQUIRED|LIMIT|COUNT|PREFIX|REGEX|PATTERN|HASHERS?|VALIDATORS)[=:]"
)
_NEVER_A_VALUE = re.compile(r"[A-Za-z_]\w*(?:::|->)[A-Za-z_]|[A-Z]\w*<[A-Z&a-z]|[\^~>=v]*\d+\.\d+\.\d|:\w")
_STAND_IN = re.compile(
    r"\[private|\[redacted|[\"'`]"
    r"|\$[{(]|\$[A-Z_]+\Z|\$[a-z_]+\Z|[%#]?\{|%[(s]|<[a-zA-Z_\-]+(?:>|\Z)|[*x.•…_\-]+\Z|=|your[_\- ]"
    r"|.*(?:\.\.\.|…)\Z"
)
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\??\.[A-Za-z_]+\d?)+\Z|[A-Z]+(?:_[A-Z0-9]+)+\Z|~?\.{0,2}/[\w.\-]+/"
)
_WORDS = re.compile(r"[^\W\d]+(?:[ \-][^\W\d]+)*[.:?]?")
_NOT_A_PASSWORD = frozenset(("true", "false", "none", "null", "nil", "undefined", "password", "pass", "secret"))


def redact(text: str) -> str:
    # Not the whole word: to the pattern, a Turkish İ is an i too.
    text = _without_private(text) if "ate>" in text.lower() else text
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


def _without_private(text: str) -> str:
    """Tags may nest. One that is never closed hides the rest, unless it is only mentioned, as `<private>`."""
    parts, depth, done = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not (tag[1] or tag[2]):
            if depth == 0:
                parts += [text[done : tag.start()], PRIVATE_MARK]
            depth += 1
        elif depth:
            depth, done = depth - 1, tag.end()
    return "".join(parts) + ("" if depth else text[done:])


@cache
def _hint_finder() -> Any:
    """One pass for all of them."""
    finder = re2.Set.SearchSet()
    for hint in _HINTS:
        finder.Add(re2.escape(hint))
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
        lead, before = text[match.start() : start], text[max(0, match.start() - 1) : match.start()]
        if not rule.by_position or _could_be_secret(text[start:end], lead, before):
            taken = end
            yield start, end, rule.name


def _could_be_secret(value: str, lead: str, before: str) -> bool:
    """Whether a value in a secret's place is one, rather than code, prose or a placeholder."""
    if len(value) < 4 or _STAND_IN.match(value) or value.lower() in _NOT_A_PASSWORD:
        return False
    if lead.startswith(("://", "curl", "mysql", "mariadb", "sshpass", "redis-cli")):
        return True
    if _NEVER_A_VALUE.match(value) or _HARMLESS_SUFFIX.search(lead):
        return False
    is_quoted = lead.endswith(("'", '"'))
    is_password = any(word in lead.lower() for word in ("pass", "pwd", "identified"))
    # As in DB_PASSWORD=swordfish, where even a plain word is the value itself.
    is_variable = lead.isupper() and lead.rstrip("'\"\\").endswith("=") and " " not in lead
    is_call = bool(re.search(r"[(\[]\Z|\(\w*\)?\Z", value))
    if not is_quoted and _CODE.match(value) and (is_call or not is_variable or "(" not in value):
        return False
    if value.isdigit():
        return is_password or len(value) >= 12
    if _WORDS.fullmatch(value):
        is_label = " " in value and (not value.islower() or "pass" in value)
        is_setting = is_password and not is_label and (is_quoted or (before == "_" and lead.isupper()))
        return is_variable or is_setting or _is_random_letters(value)
    return is_password or is_variable or len(value) >= 8


def _is_random_letters(value: str) -> bool:
    """Identifiers change case once a word; random text does so every other letter."""
    changes = sum(a.isupper() != b.isupper() for a, b in itertools.pairwise(value))
    return len(value) >= 16 and value.isalpha() and (changes > len(value) / 3 or len(value) >= 32)
