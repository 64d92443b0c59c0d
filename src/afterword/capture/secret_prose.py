"""Finds secrets in sentences and command lines: words of the right shape near a word that announces one.

It relies on distance rather than grammar, so a language needs little more than its word for "password".
"""

import re
from collections.abc import Iterator
from itertools import islice

from afterword.capture.secret_names import KEY, LOGIN, PASSWORD, SHORT_PASSWORD, names_identifier
from afterword.capture.secret_shapes import Shape, Span, Word, is_chosen, is_quoted, shape_of, without_label, words_in
from afterword.capture.secret_values import UUID, is_setting

PASSWORD_CUE = rf"{PASSWORD}|\b(?:{SHORT_PASSWORD})\b"
LOGIN_CUE = rf"{LOGIN}|\b(?:auth|authenticate|account|admin|root|user|username|sudo|wi-?fi|(?:un)?lock(?:ed|s)?|(?:en|de)crypt(?:ed|s)?|protected|vpn|ssh)\b|\b(?:pass|pin)\b[ :=]"
KEY_CUE = rf"{KEY}|\b(?:bearer|cookie|pat|t?otp|2fa|mfa|hmac|licen[cs]e|unseal)\b"

_WORDS_AFTER = 16
_WORDS_BEFORE = 6
_REACH = 300
# What stands right before a value: "is", "to" and their like.
_LINKS = frozenset(
    """is was be s to now still = : - – — -> => → ist lautet war auf es era est c'est é e è är er on je jest это pra
    equals use try""".split()  # noqa: SIM905
)
_IS = ("is", "ist", "lautet", "est", "es", "é", "è")
_WITH = frozenset(("with", "using", "and", "mit", "con", "avec", "com", "met"))
_QUOTED_PHRASE = re.compile(r"""[^\n.]{0,50}?(?:\b(?:is|to)|:) ["'`“]([^\W_]+(?: [^\W_]+){2,9})["'`”]""")
_UNSPACED_LINK = re.compile(r"[：是为為はが는은]\Z")
# What stands before the name of a user or a machine.
_NAMING = frozenset(
    """user username login account as for of on in at from host server db database ssid email role branch commit
    für para pour de del do da""".split()  # noqa: SIM905
)
# What a password is said to be, when it is not given.
_STATE = re.compile(
    r"\w*(?:ed|ing|ly|[ai]ble|al|ive|[ae]nt|ous|[oa]ry|less|ful|ect|id|ete|ion|ic|en|er|ure|where|text|case)"
    r"|\w*(?:default|pass|secret|string|unknown|unset|empty|unique|private|visible|shown|blank|wrong|right|stale)\w*"
)
_CLAUSE_END = re.compile(r"[ \t]*(?:\Z|\n|[.,;!)](?:\s|\Z)| [(\-–—]| (?:and|if|but|btw|so|for)\b)")
_REST_OF_CUE = re.compile(r"[A-Za-z]{0,12}[:=*]{0,3}")
_PARAGRAPH_END = re.compile(r"[^:：\n]\n\n|\n[^\n]*\w[^\n]*\n(?!\n)")
_MAY_BE_SECRET = re.compile(
    r"[A-Za-z](?:[\-_.!@#$%^&*+]?\d|[A-Z][a-z]{1,2}[A-Z]{2})|\d[!@#$%^&*]| / |with \S*[a-z]-[a-z]+-[a-z]|(?:pass|pin|PIN)(?::| is)? \S{4}"
)


def near_password(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the passwords around a word for "password"."""
    is_own_word = not re.match(r"[A-Za-z_.(\[\-]\w|[(\[]", text[end : end + 2])
    is_prose = is_own_word and not re.search(r"[.$]\w*\Z", text[max(0, start - 20) : start])
    for distance, (previous, word) in enumerate(_following(text, end)):
        value = without_label(word)
        shape = shape_of(value.text)
        is_near = is_prose and distance < 9 and "\n" not in text[end : word.start].strip().removesuffix("```")
        is_linked = is_near and _is_linked(text, previous, word)
        if shape is Shape.GENERATED:
            is_secret = _is_key(text, previous, word, value, is_linked or not previous.text)
        elif shape is Shape.LIKELY or (is_near and is_chosen(value.text) and shape is Shape.POSSIBLE):
            is_secret = not _is_named(previous, word, value)
        elif shape is Shape.POSSIBLE:
            is_adjacent = is_prose and not previous.text and text[end : word.start].strip("\"'`*") in ("", " ")
            is_secret = value == word and (is_linked or is_adjacent) and _is_no_term(text, previous, word)
        elif shape is Shape.PLAIN:
            is_secret = is_linked and distance < 5 and _is_given_plainly(text, previous, word)
        else:
            is_secret = shape is Shape.COMPLEX
        if is_secret:
            yield value.start, value.end
    if is_prose and (phrase := _QUOTED_PHRASE.match(text, end)) and is_setting(phrase[1].lower(), ""):
        if phrase[1].islower() or "phrase" in text[start:end]:
            yield phrase.span(1)
    if is_prose:
        yield from _said_before(text, start, (Shape.LIKELY, Shape.GENERATED, Shape.COMPLEX))


def near_login(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the passwords after words such as "log in" and "admin", where one is paired with a user's name."""
    cue = text[start:end].lower().rstrip(" :=")
    if not _MAY_BE_SECRET.search(text, start, _line_end(text, end)):
        return
    for previous, word in _following(text, end):
        if "\n" in text[end : word.start].strip():
            return
        value = without_label(word)
        shape = shape_of(value.text)
        is_paired = previous.text == "/" or (
            value != word and text[value.start - 1] in ":/" and "Test" not in word.text
        )
        is_direct = cue in ("pass", "pin", "auth") and text[end : word.start].strip(" :=\"'`") in ("", "is")
        is_with = previous.text.lower() in _WITH
        if shape < Shape.GENERATED and is_chosen(value.text):
            is_secret = is_paired or is_direct or is_with
        elif shape is Shape.GENERATED:
            is_secret = (previous.text == "/" or is_direct or is_with) and not _is_id(value.text)
        elif shape is Shape.POSSIBLE:
            is_given = text[max(0, word.start - 5) : word.start].rstrip("`*").endswith(" / ") or (
                is_with and _is_about_logging_in(cue)
            )
            is_secret = (is_given or (is_direct and cue == "pass")) and _is_no_term(text, previous, value)
        elif shape is Shape.PLAIN:
            is_secret = cue == "pin" and is_direct and value.text.isdigit()
        else:
            is_secret = shape is Shape.COMPLEX
        if is_secret:
            yield value.start, value.end


def near_key(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the keys around a word such as "key" or "token"."""
    if re.match(r"s?[a-z]", text[end : end + 2]) and text[start:end].isascii() and text[end : end + 2] != "s ":
        return
    is_prose = not re.match(r"[\w.(\[\-]\w", text[end : end + 2], re.ASCII)
    if is_prose and _MAY_BE_SECRET.search(text, max(0, start - 60), start):
        yield from _said_before(text, start, (Shape.GENERATED, Shape.COMPLEX))
    if not is_prose or not _MAY_BE_SECRET.search(text, end, _line_end(text, _line_end(text, end))):
        return
    if names_identifier(text[max(0, start - 14) : end].rpartition("\n")[2]):
        return
    for distance, (previous, word) in enumerate(_following(text, end)):
        if distance == 0 and word.text.isalpha() and names_identifier(word.text):
            return
        if len(word.text) < 8:
            continue
        value = without_label(word)
        shape = shape_of(value.text)
        is_linked = distance < 10 and _is_linked(text, previous, word) and "\n" not in text[end : previous.end]
        if shape is Shape.GENERATED:
            is_secret = _is_key(text, previous, word, value, is_linked or not previous.text)
        else:
            is_said = is_linked and distance < 4 and text[start:end].lower() != "key"
            is_secret = shape is Shape.COMPLEX or (shape is Shape.LIKELY and is_said and value == word)
        if is_secret:
            yield value.start, value.end


def _following(text: str, start: int) -> Iterator[tuple[Word, Word]]:
    """Yield each of the next words with the one before it, up to the end of the next line."""
    if text[start - 1].isalpha() and (rest := _REST_OF_CUE.match(text, start)):
        start = rest.end()
    stop = _PARAGRAPH_END.search(text, start - 1, start + _REACH)
    previous = Word(start, start, "")
    for word in islice(words_in(text, start, stop.end() if stop else start + _REACH), _WORDS_AFTER):
        if word.text != ":" or not text.endswith('"', 0, word.start):  # In JSON, the name before it says more.
            yield previous, word
            previous = word


def _said_before(text: str, cue: int, shapes: tuple[Shape, ...]) -> Iterator[Span]:
    """Yield the value in "X is the password" and "use X as the key"."""
    start = max(0, cue - _REACH, text.rfind("\n", max(0, cue - _REACH), cue) + 1)
    words = list(words_in(text, start, cue))[-_WORDS_BEFORE - 1 :]
    for word, following in zip(words, words[1:], strict=False):  # noqa: RUF007
        is_said = following.text.lower() in ("is", "as", "for", "that", "thats", "ist", "als", "es", "como", "comme")
        if (is_said or following.text in ("<-", "<--", "←")) and shape_of(word.text) in shapes:
            if not _is_id(word.text):
                yield word.start, word.end


def _is_id(word: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", word) or UUID.search(word))


def _is_about_logging_in(cue: str) -> bool:
    return bool(re.match(f"{LOGIN}|unlock|locked|decrypt", cue))


def _is_linked(text: str, previous: Word, word: Word) -> bool:
    before = text[max(0, word.start - 12) : word.start].rstrip(" \t\n\"'`*“„«「")
    return previous.text.lower() in _LINKS or before.endswith((":", "=", "=>")) or bool(_UNSPACED_LINK.search(before))


def _is_named(previous: Word, word: Word, value: Word) -> bool:
    """Return whether a value is said to be something else, such as a user's name or an id."""
    label = word.text[: value.start - word.start]
    name = label if label.endswith("=") else "" if label else previous.text
    return name.lower().strip("-=") in (*_NAMING, "u", "h") or names_identifier(name)


def _is_key(text: str, previous: Word, word: Word, value: Word, is_linked: bool) -> bool:
    """Return whether generated text near a cue is its value. Hashes and ids are common, so theirs takes a link."""
    label = word.text[: value.start - word.start]
    if label.endswith("/") or names_identifier(label or previous.text):
        return False
    if UUID.search(value.text):
        return is_linked and not label and not text[: word.start].endswith(('": "', '":"'))
    is_listed = text[word.start - 1] == "\n" and text[word.end : word.end + 1] == " "
    return not re.fullmatch("[0-9a-f]{40}", value.text) or (is_linked and not is_listed)


def _is_no_term(text: str, previous: Word, word: Word) -> bool:
    """Return whether a word such as `hunter2` or `amber-dune-gecko` is unlike the names in code and documents."""
    if re.search(r"(?i)pass|secret|auth|token|hash|\w_\w*[a-z]\Z|[(){}\[\]<>|=:;,]", word.text):
        return False
    is_assigned = not previous.text.isalpha() and text[max(0, word.start - 3) : word.start].strip().endswith(("=", ":"))
    if word.text.isalpha():
        return not is_assigned and not _STATE.fullmatch(word.text.lower())
    return not re.search(r"\b(?:to|of|in|by|the|and|not|no|on|time|only)\b|ed\Z", word.text)


def _is_given_plainly(text: str, previous: Word, word: Word) -> bool:
    """Return whether a plain word after "password is" is the password, rather than what is said of it."""
    if previous.text.lower() not in ("to", *_IS) or not word.text.isalnum():
        return False
    if word.text.isdigit():
        return True
    if len(word.text) < 6 or _STATE.fullmatch(word.text.lower()):
        return False
    # Only in English can a word for a password's state be told by its ending.
    is_last = previous.text == "is" and len(word.text) >= 7 and bool(_CLAUSE_END.match(text, word.end))
    return is_last or is_quoted(text, word.start, word.end)


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start + 3, start + _REACH)
    return start + _REACH if end < 0 else end
