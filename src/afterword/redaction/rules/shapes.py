"""Rates how much one word looks like a secret, whatever stands around it."""

import re
from enum import IntEnum
from functools import lru_cache

from afterword.redaction.rules.values import UUID, is_generated, is_given, is_identifier, is_random
from afterword.redaction.rules.words import UNSPACED
from afterword.redaction.vocabulary import is_common, is_speakable
from afterword.text.lazy_regex import lazy_regex


class Shape(IntEnum):
    """How much a word looks like a secret.

    The less it does, the more plainly its surroundings must say that it is one.
    """

    NONE = 0  # a path, an address, a version, code or a placeholder
    PLAIN = 1  # swordfish
    POSSIBLE = 2  # hunter2, my-first-try
    LIKELY = 3  # Update2024, amber-dune-gecko
    GENERATED = 4  # by a machine, as keys are, but also hashes and ids
    CERTAIN = 5  # Summer2024!, purpleOtter42, tr0ub4dour: little but a password looks like this


_NO_SECRET = lazy_regex(
    r"""(?x)
    # A URL, an address, a package with its version.
    .*://.* | [\w.+\-]+@[\w\-]+(?:\.[\w\-]+)*\.(?:[a-z]{2,}|\d+)(?::.*)?
    | @?[\w./\-]*@(?:[\^~v]?\d+\.[\w.+\-]+|v\d+|[0-9a-f]{40}|sha256:\w+|latest) | [a-z][a-z\-/]*@\d\d?
    # A path or a file.
    | (?:[~.]{0,2}|[A-Z]:)[/\\][\w.@\-]{1,20}[/\\].* | [~.]+/.* | [$@]?[\w.@\-]*(?:/[\w.@$:\[\]*\-]*)+
    | [\w./@*\[\]\-]*\.[a-z][a-z0-9]{0,5}(?:[:(\#][\w:,\-]*)?
    # A time, an amount, a colour, a ticket.
    | [v\^~<>=\#$]*\d[\d.,:/+%\-]*(?:T[\d:.+\-]+Z?|[a-zA-Z]{1,3}|-[a-z]+[.\d]*) | [v\^~<>=\#$+\-]+[\d.,]+
    | \d+(?:[.,:/\-]\d+)+%? | \#[0-9a-fA-F]{3,8} | 0x[0-9a-fA-F]{1,16} | (?:[\w.\-]+/[\w.\-]+|PR|[Ii]ssue)\#\d+
    | [A-Z]{2,10}-[\d\-]+ | [A-Za-z\-]+-\d\d?(?:\.\d+)+ | (?:TS|CS|E|SC|RFC|ISO)\d+
    # A constant, a header, a flag, a variable, a call, an attribute, a sum, and other code.
    | [A-Z]+(?:_[A-Z\d]+)+ | X-[A-Z][\w\-]+ | --?[a-zA-Z][a-z\-]*(?:=.*)? | [$@&*!%][A-Za-z_]+\d? | [a-z][A-Za-z]*\$\d
    | [!&*@$(\[{<]*[A-Za-z_]{2,}\d{0,3}(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,3})*[(\[<{][\w.,$*&(\[<)\]>]*
    | [!&*@$]*[a-z_][A-Za-z_]*\d{0,5}(?:(?:[?!]?\.|::|->)(?:[a-z_][A-Za-z_]*\d{0,3}|[A-Z]\w*[A-Za-z]))+!?
    | \d?\??[a-z_][\w?#]*(?:\.[A-Za-z_#]\w*){2,} | [a-z]\w*_\d\.[\w.]+ | [a-z\-]+\#\d{3,}(?<!19\d\d)(?<!20\d\d)
    | \d+\^\w+ | (?:\d+\*)+[a-z]+\.\w+ | [a-z]+(?:[A-Z][a-z]+)+(?:[*^+][\d.]+)+
    | .*(?:\$\{|\$\(|\{\{|</|\\[a-z]|=>|==.|&&|\|\||\.\.|\?\.|\[\^?\w-\w|A-Z|a-z|0-9).*
    """
)
# Their digits say nothing.
_TERM = lazy_regex(
    r"(?:(?<![a-z])|(?=[A-Z]))(?i:(?:sha|md|base|utf|aes|rsa|[hre]s|ed|x|pbkdf|u?int|float|win|arm|amd|pkcs|secp|time)"
    r"[\-_]?(?:8|12|16|32|64|86|128|256|384|509|512|2048|4096|25519)|sha1|md5|argon2(?:id)?|pbkdf2|oauth2|auth0|ipv[46]"
    r"|http[23]|wpa[23]|python[23]|sqlite3|psycopg2|boto3|fido2|pop3|html5|ec2|e2e|i18n|a11y|k[38]s|2fa|1password|neo4j"
    r"|log4j|b64)(?![a-z\d])|(?:(?<![A-Za-z\d])(?:[vV]\d|[sS]3)|(?<=[a-z])(?:V\d|S3|[23][dD]))(?![a-z\d])"
)
_UNSPACED_TEXT = lazy_regex(f"[{UNSPACED}]")
_SIGN = lazy_regex(r"[!@#$%^&*?+~]")
_CODE_SIGN = lazy_regex(r"[/\[\]{}<>|=:;,()]")
_OPERATOR = lazy_regex(r"\A[^\w$!]|\*\*|\+\Z|_\$\Z|\.\d+\+|\\|\.\w+[!+]\Z(?<!\d!)")
# A sum or an attribute, if its words are those of code.
_EXPRESSION = lazy_regex(r"[A-Za-z_][\w.]*(?:[*+^%][\w.]+)*[*+^]\d+|\w+(?:\.[A-Za-z_]+)+(?:[*+^%][\w.]+)*")
_LONG_NAME = lazy_regex(r"\*?[A-Za-z\d]{1,12}(?:_[A-Za-z\d]{1,12}){3,}|\*\w+_\w+|(?:\$[a-z_]+\d{0,2})+|\w+##[\w#]+")
# A test, a model with its size, an acronym, a serial number, or a name such as `oauth4web` and `node003down`.
_NUMBERED_NAME = lazy_regex(r"\A(?:Test|\d|[^a-z]*\Z|[a-z]{4,}(?:4|\d{3})[a-z]{4,}\Z)|\d[A-Z]\Z|[A-Z]{4}|V0\d|\d{5}")
_SEPARATOR = lazy_regex(r"[\-_.]")
_HEX = lazy_regex(r"[0-9a-f\-]+")
# A commit's parent, or a range of commits, as git writes them: `3fa9c1e^`, `3fa9c1e~2..HEAD`.
_HASH, _PARENT = r"[0-9a-f]{7,40}", r"(?:\^[!@]|[~^]\d{0,2})"
_COMMIT = rf"{_HASH}{_PARENT}*"
_BRANCH = rf"(?:HEAD|[a-z]+(?:[/\-][a-z]+)*){_PARENT}*"
_REVISION = lazy_regex(rf"{_HASH}{_PARENT}+|{_COMMIT}\.\.\.?(?:{_COMMIT}|{_BRANCH})|{_BRANCH}\.\.\.?{_COMMIT}")
_ENCODED = lazy_regex(r"[\w+/.\-]{16,}+(?<!\.mp[34])=*")
_PREFIXED_RUN = lazy_regex(r"(?:[A-Za-z]{2,8}[_\-])?([A-Za-z\d]{16,})")
# As licence keys and apps' passwords are written.
_GROUPED = lazy_regex(r"(?:[A-Z]{2,3}-)?[A-Za-z\d]{4,8}(?:-[A-Za-z\d]{4,8}){2,}")
_PIECE = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A digit or a sign in place of a letter, as in `tr0ub4dour` and `P@ssword`.
_SUBSTITUTE = lazy_regex(r"(?<=[A-Za-z])[013457@$]{1,2}(?=[a-z])")
_LETTER_FOR = str.maketrans("013457@$", "oieastas")
_MAX_CHOSEN_CHARS = 80
_SAMPLE_CHARS = 200


def shape_of(word: str) -> Shape:
    """Return how much a word looks like a secret."""
    return _cached_shape(word[:_SAMPLE_CHARS])


@lru_cache(maxsize=4096)  # The words near several cues are judged for each.
def _cached_shape(word: str) -> Shape:
    if len(word) < 4 or not is_given(word, "") or is_identifier(word) or _UNSPACED_TEXT.search(word):
        return Shape.NONE
    if " " in word or _LONG_NAME.fullmatch(word):
        return Shape.NONE
    if _REVISION.fullmatch(word):
        return Shape.POSSIBLE  # As a short hash is.
    if len(word) >= 16 and _is_machine_made(word):
        return Shape.GENERATED
    if len(word) > _MAX_CHOSEN_CHARS or _NO_SECRET.fullmatch(word):
        return Shape.NONE
    if _EXPRESSION.fullmatch(word) and len(_rare_words(word)) * 3 < len(_PIECE.findall(word)):
        return Shape.NONE
    if word.isdigit():
        return Shape.PLAIN
    return _shape_by_signs(word)


def _shape_by_signs(word: str) -> Shape:
    """Return the shape of a word that has no known form. Its signs may be random, those of code, or a person's."""
    if re.search(r"[!@#$%^&*?+~<>|]", word) and is_random(word) and not is_mostly_common(word):
        is_mixed = not (word.islower() or word.isupper())
        return Shape.CERTAIN if is_mixed and not _CODE_SIGN.search(word) else Shape.LIKELY
    rest = _TERM.sub("", word)
    if sum(map(str.isalpha, rest)) < 3:
        return Shape.NONE
    if _CODE_SIGN.search(rest) or _OPERATOR.search(rest):
        return Shape.POSSIBLE if word[0].isalnum() and "\\" not in word else Shape.NONE
    return _chosen_shape(rest)


def is_password_like(value: str, lead: str) -> bool:
    """Return whether a value looks enough like a password where many other things can stand, as after `-p`."""
    shape = Shape.NONE if "mkdir" in lead else shape_of(value)
    return shape >= Shape.LIKELY and not (shape is Shape.GENERATED and (value.islower() or UUID.search(value)))


def is_password_value(value: str, lead: str) -> bool:
    """Return whether a value after a password's name is one, where a variable, a folder or a verdict can stand too."""
    if " " in value:
        return is_passphrase(value)
    shape = shape_of(value)
    is_rare_word = shape > Shape.NONE and len(value) >= 7 and value.isalpha() and bool(_rare_words(value))
    if value.isidentifier() and shape is not Shape.CERTAIN and re.search("(?i)pass|pwd|secret|hash|key|token", value):
        return False
    # After `name = ` or `name: `, an unquoted word is a variable as a rule.
    is_variable = lead.endswith(" ") and value.isidentifier() and shape < Shape.GENERATED
    return not is_variable and (shape >= Shape.LIKELY or is_rare_word)


def is_passphrase(phrase: str) -> bool:
    """Return whether words with spaces between them are a passphrase, rather than a message."""
    words = phrase.split(" ")
    is_simple = 3 <= len(words) <= 24 and all(map(str.isalnum, words)) and phrase.islower()
    return is_simple and bool(_rare_words(phrase)) and not re.search("pass|secret|token", phrase)


def is_random_letters(letters: str) -> bool:
    """Return whether groups of letters and digits are random, and not short words."""
    groups = re.findall(r"[A-Za-z\d]+", letters)
    odd = [group for group in groups if len(_PIECE.findall(group)) > 1 or not is_speakable(group.lower())]
    words = [group for group in groups if len(group) > 3 and group.isalpha() and is_common(group.lower())]
    return len(odd) >= 2 and not words


def _chosen_shape(word: str) -> Shape:
    """Return the shape of a word that a person may have made up."""
    if re.fullmatch(r"[a-z]+[!?]{2,}1*", word) or _HEX.fullmatch(word):  # An exclamation, or a short hash.
        return Shape.POSSIBLE if len(word) >= 6 else Shape.PLAIN
    has_digit = any(map(str.isdigit, word))
    has_sign = bool(_SIGN.search(word))
    if not word.isascii():  # The vocabulary cannot judge other alphabets.
        return Shape.POSSIBLE if has_digit else Shape.PLAIN
    if len(word) < 8:
        return Shape.POSSIBLE if len(word) >= 6 and (has_digit or has_sign) else Shape.PLAIN
    return _shape_by_vocabulary(word, has_digit=has_digit, has_sign=has_sign)


def _shape_by_vocabulary(word: str, *, has_digit: bool, has_sign: bool) -> Shape:
    """Return the shape of an ASCII word of eight characters or more, by the words that it is made of."""
    letters = _without_substitutes(word)
    pieces = [piece.lower() for piece in _PIECE.findall(letters)]
    rare = _rare_words(letters)
    if has_digit and has_sign:
        return Shape.LIKELY if word.islower() and not rare else Shape.CERTAIN
    is_odd = has_digit or has_sign or is_random(word) or (len(word) == 16 and word.islower())
    if is_odd and not all(map(is_speakable, pieces)) and (rare or not _SEPARATOR.search(word)):
        return Shape.LIKELY
    if has_sign:
        return _shape_with_sign(word, pieces, rare)
    return _shape_with_digit(word, pieces, rare) if has_digit else _shape_of_words(word, pieces, rare)


def _shape_with_sign(word: str, pieces: list[str], rare: list[str]) -> Shape:
    """Return the shape of a word with a sign and no digit. `pieces` are its words, `rare` the uncommon ones."""
    is_decorated = word[0].isupper() and (word.endswith("!") or len(_SIGN.findall(word)) > 1)
    if is_decorated and rare and len(pieces) > 1:
        return Shape.CERTAIN
    is_exclamation = len(pieces) == 1 and not rare and not _SUBSTITUTE.search(word)
    return Shape.POSSIBLE if is_exclamation or word.islower() else Shape.LIKELY


def _shape_with_digit(word: str, pieces: list[str], rare: list[str]) -> Shape:
    """Return the shape of a word with a digit and no sign."""
    substitutes = len(_SUBSTITUTE.findall(word))
    if _is_made_up(word, pieces, rare) and (substitutes > 1 or not _is_slug(word)):
        return Shape.CERTAIN
    is_numbered = not _is_slug(word) and (sum(map(str.isdigit, word)) >= 2 or word[0].isupper())
    is_dated = bool(re.fullmatch(r"[a-z]{6,}[\-_.]\d{2,4}", word))
    return Shape.LIKELY if rare or substitutes or is_numbered or is_dated else Shape.POSSIBLE


def _shape_of_words(word: str, pieces: list[str], rare: list[str]) -> Shape:
    """Return the shape of a word with neither a digit nor a sign."""
    if len(pieces) == 1:
        return Shape.POSSIBLE if len(word) >= 12 and rare else Shape.PLAIN
    if len(rare) >= 3 and re.fullmatch(r"[a-z]{3,9}(?:-[a-z]{3,9}){3,6}", word):
        return Shape.CERTAIN
    if _is_slug(word):
        is_unusual = len(rare) >= 3 or (len(rare) == 2 and len(pieces) >= 4)
    else:
        is_unusual = len(rare) >= 2 or rare == pieces[-1:] or (rare == pieces[:1] and word[0].islower())
    if is_unusual and len(word) >= 12 and "_" not in word:
        return Shape.LIKELY
    return Shape.POSSIBLE if len(pieces) >= 3 or rare else Shape.PLAIN


def _is_made_up(word: str, pieces: list[str], rare: list[str]) -> bool:
    """Return whether a word with a digit is misspelt on purpose, or is made of words that code has not."""
    numbers = re.findall(r"\d+", _without_substitutes(word))
    has_short_pieces = len(word) < 2.85 * len(pieces)
    if not 10 <= len(word) <= 20 or has_short_pieces or len(numbers) > 1 or _NUMBERED_NAME.search(word):
        return False
    if _SUBSTITUTE.search(word):
        return not word.islower() or not rare or len(word) >= 12
    if word[-1].isalpha() and numbers and len(pieces[-1]) > 3:  # As in `Otter2Parser`.
        return pieces[-1] in rare and not word.islower()
    return bool(rare) and (len(pieces) > 1 or len(word) >= 12 or len("".join(numbers)) >= 2)


def _is_slug(word: str) -> bool:
    """Return whether a word is in lower case with dashes, as styles, models, branches and containers are named."""
    return word.islower() and bool(_SEPARATOR.search(word))


def _without_substitutes(word: str) -> str:
    """Return the word with letters in place of the digits and signs that stand for them."""
    return _SUBSTITUTE.sub(lambda digits: digits[0].translate(_LETTER_FOR), word)


def _rare_words(text: str) -> list[str]:
    """Return the words in a text that programmers seldom use."""
    return [word for word in map(str.lower, _PIECE.findall(text)) if not is_common(word) and is_speakable(word)]


def _is_machine_made(word: str) -> bool:
    """Return whether a word is generated, as a UUID, a key, a hash or a licence key is."""
    if UUID.fullmatch(word) or (_GROUPED.fullmatch(word) and is_random_letters(word)):
        return True
    if not _ENCODED.fullmatch(word) or (word.startswith("0x") and len(word) < 64) or _is_mostly_words(word):
        return False
    if "." in word and is_mostly_common(word):
        return False
    run = _PREFIXED_RUN.fullmatch(word)
    if run and (len(re.findall(r"[A-Za-z]\d", run[1])) >= 3 or _is_random_in_one_case(run[1])):
        return True
    return is_generated(word, "")


def _is_random_in_one_case(run: str) -> bool:
    clashes = re.findall(r"[^aeiouy]{4}|q[^u]|[jvxz][^aeiouy]", run.lower())
    return (run.islower() or run.isupper()) and len(set(run)) >= 10 and len(clashes) >= 3


def _is_mostly_words(word: str) -> bool:
    """Return whether most of it can be spoken, as in `testWorkerE2EFlow` and `Firstb00t-Otter`."""
    pieces = _PIECE.findall(_without_substitutes(word))
    spoken = [piece for piece in pieces if len(piece) > 3 and not piece.isupper() and is_speakable(piece.lower())]
    return len(word) < 40 and not _HEX.fullmatch(word) and sum(map(len, spoken)) > 0.65 * len(word)


def is_mostly_common(word: str) -> bool:
    """Return whether over half of a word is made of words that programmers use."""
    common = [piece for piece in _PIECE.findall(word) if len(piece) > 2 and is_common(piece.lower())]
    return 2 * sum(map(len, common)) > len(word)
