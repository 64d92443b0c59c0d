"""Finds what looks so much like a secret that nothing needs to announce it.

This is for captured text only. Afterword's own ids, and what people save on purpose, may be just as random.
"""

import re
from collections.abc import Iterator

from afterword.redaction.rules.names import names_identifier, split_name
from afterword.redaction.rules.shapes import Shape, is_mostly_common, is_random_letters, shape_of
from afterword.redaction.rules.values import UUID, is_random, is_word_list
from afterword.redaction.rules.words import Span, Word, fields_of, is_quoted, trim, without_label, words_in
from afterword.redaction.vocabulary import is_common
from afterword.text.lazy_regex import lazy_regex

_IN_WORD = r"""[^\s"'`\x{3000}-\x{ffef}]"""
# What a key or a made-up password has, and most words have not. Searching for it is quicker than judging every word.
WORD = (
    rf"{_IN_WORD}*(?:[A-Za-z]{{3}}[\-_.]?\d|[A-Za-z]\d+[A-Za-z]|[a-z][A-Z]{{2}}[a-z]{{1,2}}[A-Z]|[A-Z]{{20}}|[a-z]{{16}}"
    rf"|[A-Za-z\d][!@#$%^&*]\w|\d[!@#$%^&*]|[a-z]{{3}}(?:-[a-z]{{3,}}){{3}}){_IN_WORD}*"
)
URL = r"""\b(?:https?|wss?|rtmps?)://[^\s"'`<>#)]+"""
# A wallet's seed, a recovery key in groups, and BitLocker's.
GROUPS = r"\b(?:(?:[a-z]{3,8} ){11,23}[a-z]{3,8}|(?:[A-Za-z0-9]{4} ){3,15}[A-Za-z0-9]{4}|(?:\d{6}-){7}\d{6})\b"

# Where the end of a URL's path is what gives access: a webhook, a stream, a paid endpoint, a reset link.
_KEYED_PATH = lazy_regex(
    r"\Artmp|hook|\brpc\b|/v\d/\Z|/(?:reset|invite|magic|verify|confirm|token|key|ping|push|trigger)"
)
_QUERY_VALUE = lazy_regex(r"(?<=[?&;])(\w+)=([^&;\\]{24,})")
# Most matches are these: a URL, a UUID, a path.
_ORDINARY = lazy_regex(r"://|-[0-9a-f]{4}-[0-9a-f]{4}-|/[a-z.\-_]{3,}/[\w.\-]+[/.]|\d\dT\d\d:")
# Without a sign, it takes ten characters and a digit to look like a password, or twenty to look like a key.
_TOO_PLAIN = lazy_regex(r"[A-Za-z0-9]{,9}|[A-Za-z]{,19}")
_WORD_BEFORE = lazy_regex(r"\w ")
_WORD_AFTER = lazy_regex(r" \w")
_MIN_KEY_CHARS = 20
_MAX_KEY_CHARS = 300
_MAX_MESSAGE_WORDS = 60
_MAX_MESSAGE_CHARS = 600
_HEX = lazy_regex(r"[0-9a-f]{16}|[0-9A-F]{16}")
_HEX_KEY = lazy_regex(r"(?i)[0-9a-f]{32}|[0-9a-f]{48}|(?:0x)?[0-9a-f]{64}|[a-z]{2,6}_[0-9a-f]{32,}")
_NUMBERS = lazy_regex(r"(?i)[0-9a-fx ]+|(?:\w+ )?(?:(?:\d+(?:px|pt|r?em|v[hw]|fr|ms)|auto) ?)+\w*")
_HASHING = lazy_regex(r"(?i)hash|sha|md5|digest|sum\b|etag|assert|expect|trace|commit|docker|image|\btx|block")
_DOTTED_NAME = lazy_regex(r"!?[A-Za-z_][\w.]*(?:-\d)?")
_ONE_RUN = lazy_regex(r"(?:[a-z]{2,8}[_\-])?[a-z\d]{24,}")
_KNOWN_NAME = lazy_regex(
    r"""(?x)
    # A spreadsheet's cells.
    =?[A-Z][a-z]{2}\w*!\$?[A-Z]{1,2}\$?\d{1,5}(?::\$?[A-Z]{1,2}\$?\d{1,5})?
    # A product with its version, or a model with its size.
    | [A-Za-z][A-Za-z\-]+\d\d?(?:\.\d\d?)+(?:-[\w.]+)*
    | [A-Z][a-z]+[A-Za-z\d.]*-(?:[\w.]+-)*(?:\dx)?\d{1,3}[BbMk](?:-[\w.]+)*
    | (?:iPhone|iPad|MacBook|Galaxy|Pixel|Office|Excel|Xcode)[A-Z]?\d+(?:Pro|Max|Plus|Air|Mini|Ultra)*
    """
)
# What people add to everyday words to make a password of them.
_PASSWORD_HABIT = lazy_regex(r"[^\w.\-]|123|(?:19|20)\d\d\Z|\A(?i:pass|welcome|admin|secret|letmein|qwerty)[a-z]*\d")
# Shorter runs of letters are as likely to be one long word.
_JOINED_WORDS = lazy_regex(r"[a-z]{21,}")
# What follows these is a name, however odd.
_NAMING = frozenset(
    """user username login author owner by from import class def func function fn type struct interface new const let
    var model host hostname repo package install ssid handle cd team org called named""".split()  # noqa: SIM905
)


def in_word(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the word in a span, or a field of it, if it is a key or a made-up password that no label calls an id."""
    if not 8 <= end - start <= _MAX_KEY_CHARS or _is_too_plain(text, start, end) or _ORDINARY.search(text, start, end):
        return
    value = without_label(trim(text, start, end))
    if _is_secret(text, value):
        yield value.start, value.end
        return
    fields = fields_of(Word(start, end, text[start:end]))
    if len(fields) > 1:
        yield from ((field.start, field.end) for field in fields if _is_secret(text, field))


def in_url(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the random parts of a URL, where the rest says that they give access rather than name a page."""
    base, _, last = text[start:end].partition("?")[0].rstrip("/.,;:\\").rpartition("/")
    is_collection = base.endswith(("/commit", "/commits", "/tree", "/blob", "/webhooks", "/keys", "/tokens"))
    if len(last) >= 16 and not is_collection and _KEYED_PATH.search(f"{base}/") and shape_of(last) is Shape.GENERATED:
        yield start + len(base) + 1, start + len(base) + 1 + len(last)
    for pair in _QUERY_VALUE.finditer(text, start, end):
        if pair[1] in ("code", "auth", "k", "t", "appid", "ticket", "sk") and shape_of(pair[2]) is Shape.GENERATED:
            yield pair.span(2)


def in_groups(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield a run of short words, if it is a wallet's seed or a key that is written in groups."""
    run = text[start:end]
    words = run.split(" ")
    if len(words) >= 12 and run.islower() and any(len(word) != 4 for word in words):
        is_secret = _is_wallet_seed(text, start, end, words)
    elif " " in run:
        # The run may take in a word of the sentence at either end.
        groups = [word for word in words if not (word.islower() and word.isalpha() and is_common(word))]
        is_secret = len(groups) >= 4 and is_random_letters(" ".join(groups)) and not _NUMBERS.fullmatch(run)
    else:
        is_secret = True
    if is_secret:
        yield start, end


def _is_wallet_seed(text: str, start: int, end: int, words: list[str]) -> bool:
    """Return whether a run of lower-case words is a seed. Prose is full of such runs, so the quick tests come first."""
    # A seed has one of five lengths and stands apart, unlike a sentence in a language with long words.
    if len(words) % 3 or _WORD_BEFORE.fullmatch(text, max(0, start - 2), start) or _WORD_AFTER.match(text, end):
        return False
    is_rare = 3 * sum(not is_common(word) for word in words) >= len(words)
    return is_rare and is_word_list(text[start:end], "")


def in_short_message(text: str) -> Iterator[Span]:
    """Yield what looks like a secret in a few typed lines, as when a person answers "What is the password?"."""
    if len(text) > _MAX_MESSAGE_CHARS:
        return
    words = list(words_in(text, 0, len(text)))
    if len(words) > _MAX_MESSAGE_WORDS:
        return
    for word in words:
        shape = shape_of(word.text)
        if shape <= Shape.PLAIN:
            continue
        if shape is Shape.GENERATED:
            is_secret = not re.search(r"\b[0-9a-f]{40}\b", word.text) and not UUID.search(word.text)
        else:
            is_code = text[word.start - 1 : word.start] == "`" and len(words) > 1
            is_offered = len(words) == 1 or _is_offered(text, word)
            is_secret = not is_code and (shape is Shape.CERTAIN or (is_offered and _is_unusual(word.text)))
        if is_secret and not _is_labelled_otherwise(text, word):
            yield word.start, word.end


def _is_unusual(word: str) -> bool:
    """Return whether a word is more like a password than like the name of a product or a class."""
    if shape_of(word) is Shape.LIKELY:
        return not is_mostly_common(word) or bool(_PASSWORD_HABIT.search(word))
    return shape_of(word) is Shape.POSSIBLE and bool(_JOINED_WORDS.fullmatch(word))


def _is_offered(text: str, word: Word) -> bool:
    """Return whether a word is given as something to type, as in "try X" and "it's X"."""
    before = text[max(0, word.start - 30) : word.start].lower()
    return bool(re.search(r"\b(?:try|it'?s|it is|enter|type|used|opens with|paste)[:,]? [\"']?\Z", before))


def _is_too_plain(text: str, start: int, end: int) -> bool:
    """Return whether a word's length and letters rule out a secret, which is far quicker to see than its shape."""
    return bool(_TOO_PLAIN.fullmatch(text, start, end)) and text[start - 1] != ":"


def _is_secret(text: str, value: Word) -> bool:
    """Return whether a word looks like a key or a made-up password, and nothing around it says otherwise."""
    if _is_too_plain(text, value.start, value.end):
        return False
    shape = shape_of(value.text) if len(value.text) >= 8 else Shape.NONE
    if shape is Shape.CERTAIN:
        is_secret = not re.search("%[23x]|&quot|\\A[@#]", value.text) and not _is_code(text, value)
    elif shape is Shape.LIKELY:
        # Random signs are as likely to be code, unless they are a whole string.
        is_signed = len(re.findall(r"[^\w.\-]", value.text)) >= 2 and is_random(value.text)
        is_secret = is_signed and text[value.start - 1] == text[value.end : value.end + 1] == "'"
    elif shape is not Shape.GENERATED or UUID.search(value.text):
        return False
    elif len(value.text) < _MIN_KEY_CHARS:
        is_secret = value.text.count("-") >= 3 or (text[value.start - 1] == ":" and value.text.isalpha())
    elif _HEX.search(value.text):
        # Hashes are everywhere, but seldom a string or an argument in code. Those of git are, so they stay.
        is_given = is_quoted(text, value.start, value.end) or text[value.start - 1] == "(" or value.text.isupper()
        is_hash = _HASHING.search(text, max(0, value.start - 200), value.end + 50)
        is_secret = is_given and bool(_HEX_KEY.fullmatch(value.text)) and not is_hash
    else:
        is_secret = not value.text.islower() or bool(_ONE_RUN.fullmatch(value.text))
    return is_secret and not _is_labelled_otherwise(text, value) and not _is_in_encoded_block(text, value)


def _is_code(text: str, word: Word) -> bool:
    """Return whether a word is used as a variable, a function or a type."""
    if not _DOTTED_NAME.fullmatch(word.text) or (is_quoted(text, word.start, word.end) and text[word.start - 1] != "`"):
        return False
    before, after = text[max(0, word.start - 1) : word.start], text[word.end : word.end + 3]
    is_misspelt = bool(re.search(r"[A-Za-z][013457]+[a-z]", word.text))
    if not is_misspelt and (text.endswith((" = ", "(", "async ", "return "), 0, word.start) or after[:1] in (")", ";")):
        return True
    return before in ("`", "<", "{") or bool(re.match(r"[(\[<]|\.\w|\??:(?:\s|\Z)| (?::?=|\{)|, ", after))


def _is_labelled_otherwise(text: str, value: Word) -> bool:
    """Return whether a value's form, or what stands before it, says that it is an id, a hash, a name or a drawing."""
    if shape_of(value.text) is not Shape.GENERATED and _KNOWN_NAME.fullmatch(value.text):
        return True
    before = text[max(0, value.start - 40) : value.start].rpartition("\n")[2]
    if before.endswith(("/", "base64,")) or " d=" in before or re.search(r'class="[^"]*\Z', before):
        return True
    label = re.split(r"[,(+]", before)[-1]
    if shape_of(value.text) is Shape.GENERATED:
        return names_identifier(re.sub(r".*:(?=\w+:\Z)", "", label))
    is_option = bool(re.search(r"(?:\A| )-[uhUH] \Z", label))
    return (
        is_option
        or names_identifier(label)
        or not _NAMING.isdisjoint(split_name(label.rpartition("/login")[2].removesuffix(" is "))[-1:])
    )


def _is_in_encoded_block(text: str, word: Word) -> bool:
    """Return whether a word is one line of encoded data, such as a certificate."""
    before, after = text[max(0, word.start - 70) : word.start], text[word.end : word.end + 70]
    return bool(re.search(r"(?:[\w+/]{60}|-----) ?\n\W*\Z", before) or re.match(r" ?\n\W*(?:[\w+/]{60}|-----)", after))
