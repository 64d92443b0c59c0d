"""Picks out of a private text the values that an agent may go on to repeat."""

import re
from collections.abc import Iterator

from afterword.redaction.vocabulary import is_common
from afterword.text.distinctive_values import is_distinctive
from afterword.text.strings import sentences
from afterword.text.terms import STOP_WORDS

MIN_VALUE_CHARS = 3
MAX_VALUE_CHARS = 300
_PUNCTUATION = "\"'`“”‘’()[]{}<>,.;:"
_SEPARATOR = re.compile(r"[=:@/,;|\"'`()\[\]{}<>、。：，]+")
# Scripts without spaces set a name or a password right beside their own words.
_ASCII_RUN = re.compile(r"[!-~]+")
_INTRODUCTIONS = ("is", "are", "was", "as", "called", "named", "=", "->", "/")
_LABELS = frozenset(
    (
        *("password", "passphrase", "passwd", "pass", "pwd", "pin", "secret", "token", "key", "api", "code"),
        *("user", "username", "name", "login", "email", "host", "port", "url", "number", "use", "true", "false"),
        *("http", "https", "private"),
    )
)
_FEW_WORDS = 3
_MIN_RARE_WORD_CHARS = 7
_GROUPED_NUMBER = re.compile(r"\d+(?:[ ,'\-]\d+)+")


def values_in(content: str, public: str) -> list[str]:
    """Return each line and sentence, and each word that looks like a value or stands in the place of one.

    A plain word that the person also wrote outside the tags, in `public`, is left out.
    """
    public_words = set(re.findall(r"\w+", public.lower()))
    phrases = [each.strip(_PUNCTUATION + " ") for each in (*content.splitlines(), *sentences(content))]
    words = [word for line in content.splitlines() for word in _candidate_words(line) if word.lower() not in _LABELS]
    numbers = [re.sub(r"\D", "", number) for number in _GROUPED_NUMBER.findall(content)]
    values = (
        each
        for each in (content.strip(), *words, *numbers, *phrases)
        if MIN_VALUE_CHARS <= len(each) <= MAX_VALUE_CHARS
    )
    ordinary_words = public_words | STOP_WORDS
    return [each for each in dict.fromkeys(values) if is_distinctive(each) or each.lower() not in ordinary_words]


def is_rare_word(value: str) -> bool:
    """Return whether the value is one long word that programmers seldom use, such as a name."""
    return len(value) >= _MIN_RARE_WORD_CHARS and value.isascii() and value.isalnum() and not is_common(value.lower())


def _candidate_words(line: str) -> Iterator[str]:
    """Yield the words of a line, and their parts, that look like values or stand in the place of one."""
    words = line.split()
    for number, word in enumerate(words):
        before = words[number - 1].lower() if number else ""
        is_introduced = before in _INTRODUCTIONS or before in _LABELS or before.endswith((":", "="))
        is_in_place = is_introduced or len(words) <= _FEW_WORDS or number == len(words) - 1
        is_assignment = "=" in word or ":" in word.strip(":")
        pieces = _SEPARATOR.split(word)
        for piece in (word, *pieces, *_ASCII_RUN.findall(word)):
            value = piece.strip(_PUNCTUATION)
            # `DB_HOST=` and `"region":` name a value, and are none.
            is_name = (is_assignment and piece == pieces[0]) or (word.endswith(":") and number < len(words) - 1)
            looks_like_value = value[:1].isupper() or any(map(str.isdigit, value)) or is_rare_word(value)
            if is_distinctive(value) or (not is_name and (is_in_place or is_assignment or looks_like_value)):
                yield value
