"""Finds secrets in sentences and command lines: words of the right shape near a word that announces one.

It relies on distance rather than grammar, so a language needs little more than its word for "password".
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from afterword.redaction.rules.names import KEY, LOGIN, PASSWORD, SHORT_PASSWORD, names_identifier
from afterword.redaction.rules.shapes import Shape, is_passphrase, is_password_value, shape_of
from afterword.redaction.rules.values import UUID
from afterword.redaction.rules.words import Span, Word, is_quoted, without_label, words_in
from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher

PASSWORD_CUE = rf"{PASSWORD}|\b(?:{SHORT_PASSWORD})\b"
LOGIN_CUE = (
    rf"{LOGIN}|\b(?:auth|authenticate|account|admin|root|user|username|sudo|wi-?fi|identify|connect|unlocks?|locked|(?:en|de)crypt(?:ed|s)?"
    r"|protected|vpn|ssh)\b|\bpass[ :=]"
)
KEY_CUE = rf"{KEY}|\b(?:bearer|cookie|pat|t?otp|2fa|mfa|hmac|licen[cs]e|unseal|serial)\b"

_WORDS_AFTER = 16
_WORDS_BEFORE = 6
_REACH_CHARS = 300
# What stands right before a value: "is", "to" and their like.
_LINKS = frozenset(
    """is was be s to now still = : - – — -> => → ist lautet war auf es era est c'est é e è är er je jest это pra
    equals use try""".split()  # noqa: SIM905
)
_LOGGING_IN = lazy_regex(f"{LOGIN}|unlock|locked|encrypt|decrypt|protected|authenticate|identify|connect|ssh|vpn")
_WITH = frozenset(("with", "using", "and", "mit", "con", "avec", "com", "met"))
_LINK_TO_CUE = lazy_regex(r" (?:is|as|for|that|thats|ist|als|es|como|comme|<--?|←)[ ']")
_QUOTED_PHRASE = lazy_regex(r"""[^\n.]{0,50}?[ :=]["'`“]{1,2}([^\W_]+(?: [^\W_]+){2,23})["'`”]""")
_UNSPACED_LINK = lazy_regex(r"[：是为為はが는은]\Z")
# What stands before the name of a user or a machine.
_NAMING = frozenset(
    """user username login account as for of on in at from host server db database ssid email role branch commit
    für para pour de del do da""".split()  # noqa: SIM905
)
# What a password is said to be, when it is not given.
_STATE = lazy_regex(
    r"\w*(?:ed|ing|ly|[ai]ble|al|ive|[ae]nt|ous|[oa]ry|less|ful|ect|id|ete|ion|ic|en|er|ure|where|text|case)"
    r"|\w*(?:default|pass|secret|string|unknown|unset|empty|unique|private|visible|shown|blank|wrong|right|stale)\w*"
)
_CLAUSE_END = lazy_regex(r"[ \t]*(?:\Z|\n|[.,;!)](?:\s|\Z|\")| [(\-–—]| (?:and|if|but|btw|so|for)\b)")
_NAME = lazy_regex(r"[\w.\-]+")
_MORE_OF_NAME = lazy_regex(r"[\w.(\[\-]\w", re.ASCII)
_REST_OF_CUE = lazy_regex(r"[A-Za-z]{0,12}[:=*]{0,3}")
_PARAGRAPH_END = lazy_regex(r"[^:：\n]\n\n|\n[^\n]*\w[^\n]*\n(?!\n)")
_MAY_BE_SECRET = Matcher(
    r"[A-Za-z](?:[\-_.!@#$%^&*+]?\d|[A-Z][a-z]{1,2}[A-Z]{2})|\d[!@#$%^&*]| / "
    r"|with \S*[a-z](?:-\w+-|[A-Z])[a-z]|pass(?::| is)? \S{4}"
)


def near_password(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the passwords around a word for "password"."""
    is_own_word = not re.match(r"[A-Za-z_.(\[\-]\w|[(\[]", text[end : end + 2])
    is_prose = is_own_word and not re.search(r"[.$]\w*\Z|func \(\Z", text[max(0, start - 20) : start])
    for distance, (previous, word) in enumerate(_words_after_cue(text, start, end)):
        if _is_password_after_cue(text, end, distance, previous, word, is_prose):
            value = without_label(word)
            yield value.start, value.end
    if is_prose:
        yield from _values_before_cue(text, start, Shape.LIKELY)
        phrase = _QUOTED_PHRASE.match(text, end)
        if phrase and is_passphrase(phrase[1]):
            yield phrase.span(1)


def near_login(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the passwords after words such as "log in" and "admin", where one is paired with a user's name."""
    is_in_a_name = start > 0 and text[start - 1] == "-" and text[max(0, start - 2)].isalnum()
    if is_in_a_name or not _MAY_BE_SECRET.occurs_in(text[start : _line_end(text, end)]):
        return
    cue = text[start:end]
    is_logging_in = bool(_LOGGING_IN.match(cue.lower().rstrip(" :=")))
    for previous, word in _words_after_cue(text, start, end):
        gap = text[end : word.start]
        if "\n" in gap.strip():
            return
        value = without_label(word)
        is_with = is_logging_in and previous.text.lower() in _WITH
        is_given = is_with or _follows_slash(gap, value) or _directly_follows_cue(cue, gap, value)
        shape = shape_of(value.text)
        if shape is Shape.GENERATED:
            is_secret = is_given and not _is_id(value.text)
        elif shape >= Shape.LIKELY:
            is_secret = is_given or _is_implied_password(text, previous, word, value, is_logging_in=is_logging_in)
        else:
            is_close = is_logging_in or len(gap) < 30
            is_secret = shape is Shape.POSSIBLE and is_given and is_close and _is_unlike_a_term(text, previous, value)
        if is_secret:
            yield value.start, value.end


def near_key(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the keys around a word such as "key" or "token"."""
    if _is_part_of_name(text, start, end):
        return
    before = text[max(0, start - 60) : start]
    if _LINK_TO_CUE.search(before) and _MAY_BE_SECRET.occurs_in(before):
        yield from _values_before_cue(text, start, Shape.GENERATED)
    if not _MAY_BE_SECRET.occurs_in(text[end : _line_end(text, _line_end(text, end))]):
        return
    if names_identifier(text[max(0, start - 14) : end].rpartition("\n")[2]):
        return
    for distance, (previous, word) in enumerate(_words_after_cue(text, start, end)):
        if distance == 0 and word.text.isalpha() and names_identifier(word.text):
            return
        if len(word.text) >= 8 and _is_key_after_cue(text, (start, end), distance, previous, word):
            value = without_label(word)
            yield value.start, value.end


def _is_password_after_cue(text: str, cue_end: int, distance: int, previous: Word, word: Word, is_prose: bool) -> bool:
    """Return whether a word, `distance` words after a word for "password", is the password."""
    value = without_label(word)
    shape = shape_of(value.text)
    gap = text[cue_end : word.start]
    is_near = is_prose and distance < 9 and "\n" not in gap.strip().removesuffix("```")
    is_linked = is_near and _is_linked(text, previous, word)
    is_given = is_linked or (is_prose and gap.strip("\"'`*") in ("", " "))
    if shape is Shape.GENERATED:
        return _is_generated_secret(text, previous, word, value, is_linked or not previous.text)
    if shape is Shape.LIKELY and not any(map(str.isdigit, value.text)):
        # Without a digit it may well be a name in code, so it must be given as a value.
        return (is_given or _is_string_on_line(text, gap, value)) and is_password_value(value.text, "")
    if shape >= Shape.LIKELY:
        return not _is_labelled_otherwise(previous, word, value) or not _NAME.fullmatch(value.text)
    if shape is Shape.POSSIBLE:
        return value == word and is_given and _is_unlike_a_term(text, previous, word)
    return shape is Shape.PLAIN and is_linked and distance < 5 and _is_given_plainly(text, previous, word)


def _is_string_on_line(text: str, gap: str, value: Word) -> bool:
    """Return whether a value is in quotes other than backticks, on the cue's own line."""
    return is_quoted(text, value.start, value.end) and text[value.end] != "`" and "\n" not in gap


def _follows_slash(gap: str, value: Word) -> bool:
    """Return whether a value is the second half of `name / password`."""
    return gap.rstrip("`*").endswith(" / ") and not (value.text.isalpha() and gap.endswith("`"))


def _directly_follows_cue(cue: str, gap: str, value: Word) -> bool:
    """Return whether a value is given right after "pass" or "auth"."""
    if cue.lower().rstrip(" :=") not in ("pass", "auth") or "PASS" in cue or gap.strip(" :=\"'`is"):
        return False
    # "Pass `value` to the function" is commoner than a password.
    is_linked = gap.strip(" \"'`") == "is" or cue[-1] in ":="
    return is_linked or not value.text.isalpha() or (not gap and shape_of(value.text) is Shape.LIKELY)


def _is_implied_password(text: str, previous: Word, word: Word, value: Word, *, is_logging_in: bool) -> bool:
    """Return whether a LIKELY or CERTAIN word after a login cue is a password, though nothing introduces it as one."""
    is_joined = value != word and text[value.start - 1] in ":/" and not word.text.startswith("Test")
    is_users_name = not previous.text or _is_labelled_otherwise(previous, word, value)
    if shape_of(value.text) is Shape.CERTAIN:
        return is_joined or not (is_users_name or previous.text == "to") or not value.text.isidentifier()
    return (is_joined or (is_logging_in and not is_users_name)) and _is_numbered_word(value.text)


def _is_part_of_name(text: str, start: int, end: int) -> bool:
    """Return whether a cue is the start of a longer word or of a name in code, as in `keyboard` and `token.id`."""
    after = text[end : end + 2]
    if "a" <= after[:1] <= "z" and text[start:end].isascii() and after != "s ":
        return True
    return bool(_MORE_OF_NAME.match(after))


def _is_key_after_cue(text: str, cue: Span, distance: int, previous: Word, word: Word) -> bool:
    """Return whether a word, `distance` words after a word such as "key", is the key."""
    start, end = cue
    value = without_label(word)
    shape = shape_of(value.text)
    is_linked = distance < 10 and _is_linked(text, previous, word) and "\n" not in text[end : previous.end]
    if shape is Shape.GENERATED:
        return _is_generated_secret(text, previous, word, value, is_linked or not previous.text)
    if shape is Shape.CERTAIN:
        return is_linked or not value.text.isidentifier()
    is_stated = is_linked and distance < 4 and text[start:end].lower() not in ("key", "license", "licence")
    return shape is Shape.LIKELY and is_stated and value == word and not value.text.isalpha()


def _words_after_cue(text: str, cue: int, start: int) -> Iterator[tuple[Word, Word]]:
    """Yield each word after a cue with the one before it, up to the end of the next line or the same cue again."""
    again = text.find(f" {text[cue:start]} ", start, start + _REACH_CHARS)
    end = start + _REACH_CHARS if again < 0 else again
    may_go_on = text[start - 1].isalpha() and text[start - 1] < "\u0e00"
    rest = _REST_OF_CUE.match(text, start) if may_go_on else None
    if rest:
        start = rest.end()
    stop = _PARAGRAPH_END.search(text, start - 1, end)
    previous = Word(start, start, "")
    for word in islice(words_in(text, start, stop.end() if stop else end), _WORDS_AFTER):
        if word.text != ":" or not text.endswith('"', 0, word.start):  # In JSON, the name before it says more.
            yield previous, word
            previous = word


def _values_before_cue(text: str, cue: int, min_shape: Shape) -> Iterator[Span]:
    """Yield the value in "X is the password" and "use X as the key"."""
    if not _LINK_TO_CUE.search(text, max(0, cue - 60), cue):
        return
    start = max(0, cue - _REACH_CHARS, text.rfind("\n", max(0, cue - _REACH_CHARS), cue) + 1)
    words = list(words_in(text, start, cue))[-_WORDS_BEFORE - 1 :]
    for word, following in pairwise(words):
        is_value = shape_of(word.text) >= min_shape and not _is_id(word.text) and not word.text.isalpha()
        if is_value and _LINK_TO_CUE.fullmatch(f" {following.text} "):
            yield word.start, word.end


def _is_numbered_word(word: str) -> bool:
    """Return whether a word has a digit and is no slug, as the names of hosts and branches are."""
    return any(map(str.isdigit, word)) and not (word.islower() and "-" in word)


def _is_id(word: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", word) or UUID.search(word))


def _is_linked(text: str, previous: Word, word: Word) -> bool:
    """Return whether a word is introduced as a value, by "is", a colon or the like."""
    before = text[max(0, word.start - 12) : word.start].rstrip(" \t\n\"'`*“„«「")
    if before.endswith(") ->"):  # A function's type.
        return False
    return previous.text.lower() in _LINKS or before.endswith((":", "=", "=>")) or bool(_UNSPACED_LINK.search(before))


def _is_labelled_otherwise(previous: Word, word: Word, value: Word) -> bool:
    """Return whether a value is said to be something else, such as a user's name or an id."""
    label = word.text[: value.start - word.start]
    if label and not label.endswith("="):
        return False
    name = label or previous.text
    return name.lower().strip("-=") in (*_NAMING, "u", "h") or names_identifier(name)


def _is_generated_secret(text: str, previous: Word, word: Word, value: Word, is_linked: bool) -> bool:
    """Return whether generated text near a cue is its value. Hashes and ids are common, so theirs takes a link."""
    label = word.text[: value.start - word.start]
    if label.endswith("/") or names_identifier(label or previous.text):
        return False
    if UUID.search(value.text):
        return is_linked and not label and not text[: word.start].endswith(('": "', '":"'))
    is_listed = text[word.start - 1] == "\n" and text[word.end : word.end + 1] == " "
    return not re.fullmatch("[0-9a-f]{40}", value.text) or (is_linked and not is_listed)


def _is_unlike_a_term(text: str, previous: Word, word: Word) -> bool:
    """Return whether a word such as `hunter2` or `amber-dune-gecko` is unlike the names in code and documents."""
    if re.search(r"(?i)pass|secret|auth|token|hash|jwt|\w_\w*[a-z]\Z|\*\*|[(){}\[\]<>|=:;,]", word.text):
        return False
    is_assigned = not previous.text.isalpha() and text[max(0, word.start - 3) : word.start].strip().endswith(("=", ":"))
    if word.text.isalpha():
        return not is_assigned and not (word.text.islower() and _STATE.fullmatch(word.text))
    return not re.search(r"\b(?:to|of|in|by|the|and|not|no|on|time|only)\b|ed\Z", word.text)


def _is_given_plainly(text: str, previous: Word, word: Word) -> bool:
    """Return whether a plain word after "password is" is the password, rather than what is said of it."""
    if previous.text.lower() not in ("is", "to", "ist", "lautet", "est", "es", "é", "è") or not word.text.isalnum():
        return False
    if word.text.isdigit():
        return True
    if len(word.text) < 6 or _STATE.fullmatch(word.text.lower()):
        return False
    # Only in English can a word for a password's state be told by its ending.
    is_last = previous.text == "is" and len(word.text) >= 7 and bool(_CLAUSE_END.match(text, word.end))
    return is_last or is_quoted(text, word.start, word.end)


def _line_end(text: str, start: int) -> int:
    """Return where the line ends, within reach. A break in the first three characters does not count."""
    end = text.find("\n", start + 3, start + _REACH_CHARS)
    return start + _REACH_CHARS if end < 0 else end
