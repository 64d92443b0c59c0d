"""How much one word looks like a secret, whatever stands around it."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from afterword.capture.secret_values import UUID, is_generated, is_given, is_identifier, is_random

Span = tuple[int, int]


class Shape(IntEnum):
    """The less a word looks like a secret, the more plainly its surroundings must say that it is one."""

    NONE = 0  # a path, an address, a version, code or a placeholder
    PLAIN = 1  # swordfish
    POSSIBLE = 2  # hunter2, amber-dune-gecko
    LIKELY = 3  # Summer2024, tr0ub4dor
    GENERATED = 4  # by a machine, as keys are, but also hashes and ids
    COMPLEX = 5  # Summer2024!, with letters, digits and signs, as little else has


class Word(NamedTuple):
    start: int
    end: int
    text: str


# Chinese, Japanese, Korean and Thai run on into a Latin word without a space.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_WORD = re.compile(rf"""[^\s"'`“”‘’„«»{_UNSPACED}]+|[{_UNSPACED}]+""")
_UNSPACED_TEXT = re.compile(f"[{_UNSPACED}]")
_LABEL = re.compile(r"[\w.@\-]{1,60}?(?:[:=/,]|%(?![0-9A-F]{2}))(?=[^=/])")
_NO_SECRET = re.compile(
    r"""(?x)
    .*://.* | [\w.+\-]+@[\w\-]+(?:\.[\w\-]+)*\.(?:[a-z]{2,}|\d+)(?::.*)?  # a URL, an address
    | @?[\w./\-]*@(?:[\^~v]?\d+\.[\w.+\-]+|v\d+|[0-9a-f]{40}|sha256:\w+|latest) | [a-z][a-z\-/]*@\d\d?  # a package
    | (?:[~.]{0,2}|[A-Z]:)[/\\][\w.@\-]{1,20}[/\\].* | [~.]+/.* | [\w./@*\[\]\-]*\.[a-z][a-z0-9]{0,4}(?:[:(\#][\w:,\-]*)?
    | [v\^~<>=\#$]*[\d.,:/+\-]*\d[\d.,:/+%\-]*(?:T[\d:.+\-]+Z?|[a-zA-Z]{1,3}|-[a-z]+)  # a time, an amount
    | [v\^~<>=\#$+\-]+[\d.,]+ | \d+(?:[.,:/\-]\d+)+%? | \#[0-9a-fA-F]{3,8} | [\w.\-]+/[\w.\-]+\#\d+ | (?:PR|[Ii]ssue)\#\d+
    | [A-Z]{2,10}-[\d\-]+ | X-[A-Z][\w\-]+ | 0x[0-9a-fA-F]{1,16} | [A-Z]+(?:_[A-Z\d]+)+ | (?:TS|CS|E|SC|RFC|ISO)\d+ | --?[a-zA-Z][a-z\-]*(?:=.*)?
    | [!&*@$(\[{<]*[A-Za-z_]{2,}\d{0,3}(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,3})*(?:[(\[<{][\w.,$*&(\[<)\]>]*)  # a call
    | [!&*@$]*[a-z_][A-Za-z_]*\d{0,5}(?:(?:[?!]?\.|::|->)(?:[a-z_][A-Za-z_]*\d{0,3}|[A-Z]\w*[a-z]))+!?  # an attribute
    | [$@&*!%][A-Za-z_]+\d? | [a-z][A-Za-z]*\$\d | .*(?:\$\{|\$\(|\{\{|</|\\[a-z]|=>|==.|&&|\|\||\.\.|\?\.).*
    | (?:\d+\*)+[a-z]+\.\w+ | [a-z]+(?:[A-Z][a-z]+)+(?:[*^+][\d.]+)+ | [$@][\w\-]+/[\w$/:.\-]+ | .*\[\^?\w-\w.*  # a sum, a path
    """
)
# Their digits say nothing.
_TERM = re.compile(
    r"(?i:(?:sha|md|base|utf|aes|rsa|[hre]s|ed|x|argon|pbkdf|oauth|auth|ipv|https?|tls|ssl|wpa|u?int|float|win|arm|amd"
    r"|python|node|sqlite|psycopg|boto|fido|pkcs|secp|chacha|poly|pop|html|es|ec|gpt)[\-_]?"
    r"(?:0|1|2(?:id)?|3|4|5|6|8|12|16|32|64|86|128|256|384|509|512|2048|4096|25519)(?!\d)"
    r"|e2e|i18n|a11y|k[38]s|2fa|1password|neo4j|log4j|b64)|(?<![A-Za-z\d])(?:[vV]\d+|[sS]3)(?![A-Za-z\d])|V\d(?![a-z\d])"
)
_SIGN = re.compile(r"[!@#$%^&*?+~]")
_CODE_SIGN = re.compile(r"[/\[\]{}<>]|\(.*\).")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_DIGIT_IN_A_WORD = re.compile(r"[A-Za-z]\d+[a-z]")
_ENCODED = re.compile(r"[\w+/.\-]{16,}+(?<!\.mp[34])=*")
_PREFIXED_RUN = re.compile(r"(?:[A-Za-z]{2,8}[_\-])?([A-Za-z\d]{20,})")
# As licence keys are written.
_GROUPED = re.compile(r"(?=.{16})(?:[A-Z\d]{4,8}(?:-[A-Z\d]{4,8}){2,}|[a-z\d]{4,6}(?:-[a-z\d]{4,6}){3,})")
_HEX = re.compile(r"[0-9a-f]+")
_PASSPHRASE = re.compile(r"[^\W\d_]{2,}(?:[\-_.+][^\W\d_]{2,}){2,}|(?:[A-Z][a-z]{2,}){3,}|[a-z]{14,}")
_NUMBERED_WORDS = re.compile(r"[a-z]{9,}\d|[a-z]{3,}\d[A-Z][a-z]{3,}|[A-Za-z]{4,}(?:[\-_.][a-z]{3,})*[\-_.]\d{2,4}")
_PATH = re.compile(r"[\w.@\-]*(?:/[\w.@\[\]*\-]*)+")
_SYLLABLES = re.compile(r"(?:\b|[A-Z])(?=[a-z]{0,2}[aeiou])[a-z]{3,}(?![a-z\d])")
_LONGEST_CHOSEN = 80


@lru_cache(maxsize=4096)  # The words near several cues are judged for each.
def shape_of(word: str) -> Shape:
    """Return how much a word looks like a secret."""
    if len(word) < 4 or not is_given(word, "") or is_identifier(word) or _UNSPACED_TEXT.search(word):
        return Shape.NONE
    if len(word) >= 16 and _is_machine_made(word):
        return Shape.GENERATED
    if len(word) > _LONGEST_CHOSEN or _NO_SECRET.fullmatch(word) or _PATH.fullmatch(word):
        return Shape.NONE
    if re.fullmatch(r"[a-z]+[!?]{2,}1*", word):  # An exclamation.
        return Shape.POSSIBLE
    rest = word if is_random(word) and _SIGN.search(word) else _TERM.sub("", word)
    has_digit = any(map(str.isdigit, rest))
    if not _LETTERS.search(rest) and not (has_digit and sum(map(str.isalpha, rest)) > 2):
        return Shape.PLAIN if word.isdigit() else Shape.NONE
    if _SIGN.search(rest):
        if _CODE_SIGN.search(word) and (not is_random(word) or _is_made_of_words(word)):
            return Shape.POSSIBLE if word[0].isalnum() and "/" not in word else Shape.NONE
        if has_digit and len(word) >= 8:
            return Shape.COMPLEX
        return Shape.LIKELY if is_random(word) else Shape.POSSIBLE if len(word) >= 7 else Shape.PLAIN
    if has_digit:
        return Shape.LIKELY if _is_unlike_a_name(rest) else Shape.POSSIBLE if len(word) >= 6 else Shape.PLAIN
    if is_random(word):
        return Shape.LIKELY
    return Shape.POSSIBLE if _PASSPHRASE.fullmatch(word) else Shape.PLAIN if rest == word else Shape.NONE


def is_password_like(value: str, lead: str) -> bool:
    """Return whether a value looks enough like a password where many other things can stand, as after `-p`."""
    shape = shape_of(value)
    return shape in (Shape.LIKELY, Shape.COMPLEX) or (shape is Shape.GENERATED and not value.islower())


def is_password_value(value: str, lead: str) -> bool:
    """Return whether a field that may also hold a folder or a verdict, such as "pwd", holds a password."""
    return shape_of(value) > Shape.NONE and not value.endswith("ed")


def is_chosen(word: str) -> bool:
    """Return whether a word is a likely password, or a possible one that is long and ends in a number."""
    shape = shape_of(word)
    is_numbered = shape is Shape.POSSIBLE and len(word) >= 10 and bool(_NUMBERED_WORDS.fullmatch(word))
    return is_numbered or shape in (Shape.LIKELY, Shape.COMPLEX)


def _is_machine_made(word: str) -> bool:
    if UUID.fullmatch(word) or (_GROUPED.fullmatch(word) and sum(map(_is_mixed_group, word.split("-"))) >= 2):
        return True
    if not _ENCODED.fullmatch(word) or (word.startswith("0x") and len(word) < 64) or _is_made_of_words(word):
        return False
    run = _PREFIXED_RUN.fullmatch(word)
    return is_generated(word, "") or bool(run and len(re.findall(r"[A-Za-z]\d", run[1])) >= 3)


def _is_made_of_words(word: str) -> bool:
    """Return whether most of it is syllables, as in `testWorkerE2EFlow`."""
    return len(word) < 40 and sum(map(len, _SYLLABLES.findall(word))) > 0.6 * len(word)


def _is_mixed_group(group: str) -> bool:
    return bool(re.search(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|\A\d[A-Za-z]{3}", group))


def _is_unlike_a_name(word: str) -> bool:
    """Return whether a word with digits is more than a numbered name, such as `us-east-1`, or a short hash."""
    if len(word) < 8 or _HEX.fullmatch(word) or re.search(r"[:=,;()\[\]{}<>|]", word):
        return False
    parts = re.split(r"[\-_.]", word)
    if len(parts) == 1:
        return sum(map(str.isdigit, word)) >= 2 or bool(_DIGIT_IN_A_WORD.search(word)) or word[0].isupper()
    is_misspelt = any(_DIGIT_IN_A_WORD.search(part) and not _HEX.fullmatch(part) for part in parts)
    is_capitalised = sum(part[:1].isupper() and not part.isupper() for part in parts) >= min(2, len(parts) - 1)
    return is_misspelt or (is_capitalised and not word.startswith("Test"))


def words_in(text: str, start: int, end: int) -> Iterator[Word]:
    """Yield the words that begin in a part of the text, without the quotes and punctuation around them."""
    for match in _WORD.finditer(text, start, min(len(text), end + 500)):
        if match.start() >= end:
            return
        yield trim(text, *match.span())


def trim(text: str, start: int, end: int) -> Word:
    """Return the word in a span, without a sentence's punctuation. Within quotes, all of it counts."""
    whole = text[start:end]
    if is_quoted(text, start, end):
        return Word(start, end, whole)
    opened = whole.lstrip("([{<*")
    inner = opened.rstrip(".,;:?)]}>\\" + ("*" if whole.startswith("*") or whole.endswith("**") else ""))
    if not inner:
        return Word(start, end, whole)
    start += len(whole) - len(opened)
    return Word(start, start + len(inner), inner)


def without_label(word: Word) -> Word:
    """Return what follows the name in `name=value`, `user:value` or `user/value`, or else the whole word."""
    label = _LABEL.match(word.text)
    if not label or is_random(label[0]) or (label[0].endswith("/") and shape_of(word.text) is Shape.GENERATED):
        return word
    return Word(word.start + label.end(), word.end, word.text[label.end() :])


def is_quoted(text: str, start: int, end: int) -> bool:
    """Return whether a span is all that stands between two quotes."""
    return 0 < start and end < len(text) and text[start - 1] in "\"'`“‘„«「" and text[end] in "\"'`”’“»」"
