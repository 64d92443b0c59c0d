"""Checks whether the value in a secret's place is one, rather than code, prose or a placeholder.

Each check is given the value, and its lead: the text that announced it, with the word that this began in.
"""

import re

from afterword.text.lazy_regex import lazy_regex

_SAMPLE_CHARS = 200
_PIECE = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_RUN = lazy_regex(r"[A-Za-z\d]+")
_HEX_OR_BASE32 = lazy_regex(r"(?:0x)?[0-9a-f]{32,}|[0-9A-F]{32,}|[A-Z2-7]{32,}")
_ATTRIBUTE = lazy_regex(r"[a-z]{4,}\d{0,2}\.[A-Za-z_]")
_LONG_RUN = lazy_regex(r"[A-Za-z\d]{11}")
_LONE_WORD = lazy_regex(r"(?<![A-Za-z\d])[a-z]{4,}(?![A-Za-z\d])")
_PREFIX = lazy_regex(r"\A(?:[a-z]+[_\-])+")
_BELOW_A_COLON = lazy_regex(r":(?:\n|\\n){1,2}[ \t]*\Z")
_FILE_NAME = lazy_regex(r".*\.[a-z]{1,4}(?::\d+)*[.:]?")
UUID = lazy_regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# These say that a variable is about a secret, not that it holds one.
_HARMLESS_SUFFIX = lazy_regex(
    r"_(?:UR[LI]|FILE|PATH|DIR|NAME|ID|ARN|TYPE|LEN|LENGTH|TTL|EXPIR\w+|LIFETIME|SECONDS|MINUTES|HOURS|DAYS|HEADER|FIELD"
    r"|ENDPOINT|ENABLED|REQUIRED|LIMIT|COUNT|PREFIX|REGEX|PATTERN|HASHERS?|VALIDATORS)[=:]"
)
# Keys that open nothing, and random text that only identifies something.
_HARMLESS_WORD = lazy_regex(
    r"(?:pub(?:lic|lishable)?|cache|idempotency|foreign|partition|sort|row|object|host|site|ssh|commit|revision|request"
    r"|fingerprint|sha|md|hash|digest|checksum|integrity|id|arn"
    r"|ur[li]|path|file|name|version|address|page|next|cursor)s?",
    re.IGNORECASE,
)
_NAME = lazy_regex(r"(?i:key|token|secret|password|credential)(?![a-z])")
# A hash that says so, an SSH public key, an API's id for a call, or the rest of a URL.
_IDENTIFIER = lazy_regex(
    r"sha\d+-|GHSA-|[\w\-]{0,30}-(?:Linux|Windows|macOS)-|[a-z]{1,8}-0[0-9a-f]{16}\Z|AAAA|//|[A-Z]{1,5}_[kl][wgA]D|pk[_\-]|(?:acct|asst|call|ch|chatcmpl|cs_test|cs_live|cus|dpl|evt|file|in|msg|org"
    r"|pi|pm|price|prj|prod|req|resp|run|ses|srvtoolu|sub|team|thread|toolu|user)[_\-](?!\w*secret)\w*\d"
)
_NEVER_A_VALUE = lazy_regex(
    r"[A-Za-z_]\w*(?:::|->)[A-Za-z_]|[A-Z]\w*<[A-Z&a-z]|[\^~>=v]*\d+\.\d+\.\d|:\w|--[a-z]"
    # A function's parameters, the code between two strings, and alternatives in a sentence.
    r"|\$\w+->|!\d,|\(+[A-Za-z_]*(?:\??\Z|[.\[])|[,)] | [+%] |[A-Za-z]+(?:/[A-Za-z]+)+\Z"
    r"|[A-Za-z\d]*[a-z\d](?:Token|PrivateKey),?\Z|[Bb]ase64-"
)
_STAND_IN = lazy_regex(
    r"\[private|\[redacted|\0|\d+→|.{0,40}=\$\{\w+\}\Z|[\"'`]|\$\{|\$[A-Z_][A-Z_\d]*\Z|\$[a-z_]+\Z|<[a-zA-Z_\-]+(?:>|\Z)|<[\w.\-]+>\Z|!!?[a-z]\w+\.[a-z]|[*x.•…_\-]+\Z"
    r"|(?i:your)[_\- ]|[\w\-]{1,12}[\-_](?:x{3,}|\*{3,})\Z|.{0,16}(?:\.\.\.|…)\Z"
)
# A generated password can begin like this too.
_TEMPLATE = lazy_regex(r"\$\(|[%#]?\{(?!noop)|%[(s]|=|.*(?:\.\.\.|…)\Z")
_CODE = lazy_regex(
    r"[A-Za-z_](?:\w|\??\.)*[(\[]|[A-Za-z_]+(?:\??\.[A-Za-z_]+\d?)+\Z|[A-Z]+(?:_[A-Z0-9]+)+\Z|~?\.{0,2}/[\w.\-]+/"
)
_WORDS = lazy_regex(r"[^\W\d]+(?:[ \-][^\W\d]+)*[.:?]?")
_PASSPHRASE = lazy_regex(r"[A-Za-z]{3,}(?:-[A-Za-z]{3,}){3,}|(?:[A-Z][a-z]{2,}\.)+(?!Pass)[A-Z][a-z]{2,}\d+")
_COMMON_WORD = lazy_regex(r"\b(?:the|and|for|with|from|your|not|are|was|has|must|does|been|were|when|this|that)\b")
_NO_SETTING = lazy_regex(
    rf"pass|pwd|secret|hash|string|_|\b(?:number|boolean|unknown|varchar|optional|missing|invalid|incorrect|\w+ed)\b"
    rf"|{_COMMON_WORD.pattern}"
)
_NOT_A_PASSWORD = frozenset(
    """true false none null nil undefined password pass passwd secret token key api test testing fake dummy mock
    example sample placeholder redacted my some the here value""".split()  # noqa: SIM905
)
# As in `API_KEY=test-key-123`. People do choose such passwords, but no service issues such a key.
_MADE_UP_KEY = lazy_regex(
    r"(?i)(?:[a-z\d]{1,10}[_\-]){0,3}(?:test|fake|dummy|mock|example|sample|placeholder|your|invalid|my)"
    r"(?:[_\-]?(?:api|access|auth|key|token|secret|value|here|production|abc)){0,4}[_\-]?(?:1|12|123|1234|12345|456)?"
)


def is_given(value: str, lead: str) -> bool:
    """Return whether a value is a real one, and not a placeholder or a template.

    This is enough where nothing but a credential can stand, as before the @ of a URL.
    """
    if len(value) < 4 or _STAND_IN.match(value):
        return False
    if _NOT_A_PASSWORD.issuperset(re.split(r"[_\-]", value[:_SAMPLE_CHARS].lower())):
        return False
    return not _TEMPLATE.match(value) or is_random(value)


def is_literal(value: str, lead: str) -> bool:
    """Return whether a value is a secret after a name such as `password`, where code and prose can stand too."""
    if not is_given(value, lead) or _HARMLESS_SUFFIX.search(lead):
        return False
    is_password = any(word in lead.lower() for word in ("pass", "pw", "identified"))
    if not is_password and _MADE_UP_KEY.fullmatch(value):
        return False
    if is_random(value):
        return True
    if _NEVER_A_VALUE.match(value):
        return False
    if is_password and _PASSPHRASE.fullmatch(value):
        return True
    # As in DB_PASSWORD=swordfish, where even a plain word is the value itself.
    is_variable = lead.isupper() and lead.rstrip("'\"\\").endswith("=") and " " not in lead
    if _is_expression(value, lead, is_variable=is_variable):
        return False
    if value.isdigit():
        return is_password or len(value) >= 12
    if is_variable:
        return True
    if _WORDS.fullmatch(value):
        return _are_words_literal(value, lead, is_password=is_password)
    return is_password or len(value) >= 8


def _is_expression(value: str, lead: str, *, is_variable: bool) -> bool:
    """Return whether a value is unquoted code, such as a call, an attribute or a constant's name."""
    is_broken_code = value.count("]") > value.count("[") and not value.endswith("]")
    if lead.endswith(("'", '"')) or is_broken_code or not _CODE.match(value):
        return False
    is_call = bool(re.search(r"[(\[]\Z|\(\w*\)?\Z", value))
    return is_call or not is_variable or "(" not in value


def _are_words_literal(value: str, lead: str, *, is_password: bool) -> bool:
    """Return whether a value of plain words is a secret, rather than a label or a part of a sentence."""
    is_label = " " in value and (not value.islower() or "pass" in value)
    is_named = lead.endswith(("'", '"')) or ("_" in lead and lead.isupper())
    return (is_password and is_named and not is_label) or (len(value) >= 32 and value.isalpha())


def is_argument(value: str, lead: str) -> bool:
    """Return whether what stands in a password's place on a command line is one, and not a flag or a redirection."""
    return is_given(value, lead) and not value.startswith(("-", "/", ">", "<", "2>"))


def is_cookie(value: str, lead: str) -> bool:
    """Return whether the first of a header's cookies has a value, and not a placeholder, or more cookies follow."""
    first, *others = value.split(";")
    return is_given(first.partition("=")[2], lead) or any(len(each.partition("=")[2]) >= 12 for each in others)


def is_session(value: str, lead: str) -> bool:
    """Return whether a session cookie's value is a real one. A UUID there is more often an agent's session."""
    return is_generated(value.replace("%", ""), lead) and not UUID.search(value) and not is_identifier(value)


def is_setting(value: str, lead: str) -> bool:
    """Return whether plain words after `password:` are its value, and not a type, a variable or a remark."""
    return is_given(value, lead) and not _NO_SETTING.search(value)


def is_random_groups(value: str, lead: str) -> bool:
    """Return whether groups of letters are random ones, and not short words."""
    return sum(map(value.count, "aeiou")) <= 5 and not _COMMON_WORD.search(value)


def is_random_bytes(value: str, lead: str) -> bool:
    """Return whether a list of numbers is random, and neither a count nor a repetition."""
    numbers = re.findall(r"\w+", value[:_SAMPLE_CHARS])
    return 2 * len(set(numbers)) > len(numbers) and numbers != sorted(numbers, key=lambda number: (len(number), number))


def is_word_list(value: str, lead: str) -> bool:
    """Return whether words are a list, and not a sentence."""
    return not _COMMON_WORD.search(value)


def is_unusual_literal(value: str, lead: str) -> bool:
    """Return whether a value is a secret and no ordinary word, as it must be after "the password is"."""
    is_odd = any(map(str.isdigit, value)) or _PASSPHRASE.fullmatch(value) or is_random(value)
    return bool(is_odd) and is_literal(value, lead)


def is_generated(value: str, lead: str) -> bool:
    """Return whether a machine made the value at random.

    One that is built from words, such as `setup-linux-x86_64-` and a hash, or from fields, such as a time, does not
    count.
    """
    if _FILE_NAME.fullmatch(value):
        return False
    if len(_LONE_WORD.findall(value[:_SAMPLE_CHARS])) > 1:
        return "/" not in value and is_mixed_token(value, lead)
    return (is_random(value) and bool(_LONG_RUN.search(value))) or bool(_HEX_OR_BASE32.fullmatch(value))


def is_mixed_token(value: str, lead: str) -> bool:
    """Return whether a value, after any prefix, goes on at random in both cases. A hash has only one."""
    rest = _PREFIX.sub("", value)
    is_mixed = len(rest) >= 24 and not (rest.islower() or rest.isupper())
    return is_mixed and is_random(rest) and not is_identifier(value)


def is_beside_a_name(value: str, lead: str) -> bool:
    """Return whether a value is a secret close after a name such as `password`, in a syntax no other rule knows."""
    if not _is_close(lead) or not is_given(value, lead):
        return False
    # Lower-case words and a number are prose too, as in "a password (argon2id)".
    is_set_apart = lead.endswith(("'", '"', "`", ">", "  ")) or lead.partition(" ")[0].isupper()
    is_password = is_set_apart and any(word in lead.lower() for word in ("pass", "pwd"))
    return is_generated(value, lead) or bool(UUID.fullmatch(value)) or (is_password and is_unusual_literal(value, lead))


def is_key(value: str, lead: str) -> bool:
    """Return whether a value is a generated key, after a name that may mean other things, such as `maps_key`."""
    is_cache_key = bool(re.search("-(?:Linux|Windows|macOS)-", value))
    return _is_close(lead) and is_generated(value, lead) and not _is_harmless(lead, value) and not is_cache_key


def is_near_a_name(value: str, lead: str) -> bool:
    """Return whether a value is a generated key, anywhere in the words that follow a secret's name.

    A commit's hash can stand there as well, but seldom set apart.
    """
    if len(value) < 24 or is_identifier(value) or not (names := list(_NAME.finditer(lead))):
        return False
    between = lead[max(0, names[-1].start() - 12) :]
    is_one_case = value.islower() or value.removeprefix("0x").isupper()
    is_set_apart = lead.endswith(("'", '"')) or bool(_BELOW_A_COLON.search(lead))
    if between.count("\n") > 2 or "[redacted " in between or (is_one_case and not is_set_apart):
        return False
    return is_generated(value, lead) and not _is_harmless(between, value)


def is_identifier(value: str) -> bool:
    """Return whether random text says by its prefix that it is an id, a hash or a public key."""
    return bool(_IDENTIFIER.match(value))


def _is_harmless(lead: str, value: str) -> bool:
    """Return whether the value is a UUID, or its lead calls it an id, a hash or a key that opens nothing."""
    return any(map(_HARMLESS_WORD.fullmatch, _PIECE.findall(lead))) or bool(UUID.search(value))


def _is_close(lead: str) -> bool:
    """Return whether the value is on the name's line, or on the next after a sign that more follows.

    A log's next line may begin with a hash.
    """
    if lead.endswith(("$", "${", ".", "_", "-", "@")):  # A variable, or more of the same name.
        return False
    first, *others = lead.replace("\\n", "\n").split("\n")
    return not others or (len(others) == 1 and not re.search(r"[\w,]\Z", first)) or "value" in others[-1].lower()


def is_random(value: str) -> bool:
    """Return whether a value looks random.

    Names are made of words. Generated text changes between digits and cases every two or three characters.
    """
    sample = value[:_SAMPLE_CHARS]
    if len(sample) < 12 or " " in sample or _ATTRIBUTE.match(sample):
        return False
    if sample.isalpha() and sample.islower():
        return len(sample) >= 16 and sample.isascii() and sum(map(sample.count, "aeiou")) <= len(sample) / 4
    pieces = len(_PIECE.findall(sample))
    runs = _RUN.findall(sample)
    if sample.isalpha() and pieces >= 4 and sum(map(sample.lower().count, "aeiouy")) <= len(sample) / 6:
        return True
    max_mean_length = 3.2 if len(sample) < 32 else 3.7
    # The pieces of a path, or of `a.b(c)`, are short too, but signs stand between them.
    return pieces >= max(6, 1.5 * len(runs)) and 0.6 * len(sample) <= sum(map(len, runs)) < max_mean_length * pieces
