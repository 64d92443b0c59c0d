"""Finds secrets that are given, without a name, to a function or a program."""

import re
from collections.abc import Iterator
from itertools import islice

from afterword.redaction.rules.names import names_identifier, names_secret
from afterword.redaction.rules.shapes import Shape, is_passphrase, shape_of
from afterword.redaction.rules.values import UUID
from afterword.redaction.rules.words import Span, without_label, words_in
from afterword.text.lazy_regex import lazy_regex

FUNCTION = (
    r"(?:sign|verify|hmac|crypt|cipher|fernet|jw[ts]|login|auth|connect|credential|hash|compare|checkpw|pass|secret"
    r"|token|key|user|client|sequelize|pdo|mysqli|session|cookie|bind|serializer|pbkdf|totp|ftp|unlock|wifi|_open|cert)[\w.:]{0,30}\("
)
# The end of a pipe or a redirection, where a program or a file takes what `echo` gives it.
ECHO = r"\b(?:echo|printf|yes) [^\n]*?[|>]"

# Keys sent to another program's terminal or to a screen, as when it asks for a password.
TYPING = (
    r"\b(?:send|sendline|send[\-_]?keys|input text|xdotool type|keystroke|type|fill|write)[ (]"
    r'|"(?:chars|text|input)"+: '
)

# Which string among the arguments is the secret, whatever it looks like.
_SECRET_POSITIONS = (
    (lazy_regex(r"(?i)(?:jwt|jsonwebtoken)(?:\.|::)(?:sign|verify|encode|decode)|createHmac"), 1),
    (
        lazy_regex(
            r"(?i)(?:login|authenticate|BasicAuth|DigestAuth|PasswordCredentials?|EmailAndPassword|bind_s|\bauth|WiFi\.begin)\Z"
        ),
        1,
    ),
    (lazy_regex(r"(?i)getConnection|mysqli(?:_connect)?\Z|\b(?:PDO|Sequelize|create_(?:super)?user)\Z"), 2),
    (
        lazy_regex(r"(?i)(?:bcrypt|argon2)\.(?:hash|compare|check)|hmac(?:\.new|256|ShaKeyFor)|cookie(?:Parser|Store)"),
        0,
    ),
    (lazy_regex(r"(?i)(?:set|with|hash|check|make|verify|generate)_?(?:password|secret|signingkey)(?:_hash)?\Z"), 0),
)
_FUNCTION_NAME = lazy_regex(r"[\w.:]*\Z")
_ARGUMENT_PART = lazy_regex(r"""(["'`]+)([^\n"'`]{0,500})\1|[(\[{]|[)\]}]|,""")
_IDENTIFIER = lazy_regex(
    rf"[0-9a-f]{{40}}|.*{UUID.pattern}.*|(?:session|user|client|test|key|token|shake)\d+|[a-z\d.]+(?:_[a-z\d]+){{2,}}"
)
_TYPED = lazy_regex(r"[^\n;|}]{4,120}?(?= &&|[\n;|}]|\Z)")
_MAX_CALL_CHARS = 600
_MAX_ARGUMENT_DEPTH = 4
_TAKES_SECRET = lazy_regex(
    r"sudo(?: -\w+)* -\w*S|\bsu\b|passwd|--(?:with-)?token|\blogin\b|kinit|cryptsetup|\bgpg\b|openconnect|\bpass insert"
    r"|\b(?:vault|keyring|secret-tool)\b"
)
_ENCODES = lazy_regex(r"\| *(?:base64|openssl|sha\d+sum|md5sum|argon2|ssh|mysql|psql)")


def in_arguments(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the strings that look like secrets in the call of a function that signs, hashes, connects or logs in."""
    name = _FUNCTION_NAME.search(text, max(0, start - 30), end - 1)
    secret_position = next(
        (position for pattern, position in _SECRET_POSITIONS if name and pattern.search(name[0])), None
    )
    depth = 1
    position = 0
    for part in _ARGUMENT_PART.finditer(text, end, end + _MAX_CALL_CHARS):
        if part[0] == ",":
            if depth == 1:
                position += 1
        elif not part[1]:
            depth += 1 if part[0] in "([{" else -1
            if not 0 < depth <= _MAX_ARGUMENT_DEPTH:
                return
        else:
            before = text[max(end, part.start() - 30) : part.start()].rstrip()
            is_named = before.endswith((":", "=", "=>"))
            is_key = text.startswith(":", part.end())
            if secret_position is not None and position < secret_position:
                is_secret = False  # A user's name, an address or an algorithm.
            elif (
                position == secret_position
                and not is_named
                and not is_key
                and not before.endswith(("[", "env(", "get("))
            ):
                is_secret = shape_of(part[2].replace(" ", "-")) >= Shape.PLAIN and len(part[2]) >= 6
            else:
                is_secret = _looks_secret(part[2]) and not (is_named and names_identifier(before))
            if is_secret:
                yield part.span(2)


def in_pipe(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield what is echoed into a program that asks for a secret, or into a file whose name says that it holds one."""
    line_end = text.find("\n", end, end + 300)
    line_end = end + 300 if line_end < 0 else line_end
    if text.startswith("<<<", start):
        receiver = re.split(r"[\n;&<]", text[max(0, start - 200) : start])[-1]
        given = list(islice(words_in(text, end, line_end), 1))
    else:
        receiver = re.split(r";|&&|\|\|", text[end - 1 : line_end])[0]
        given = list(words_in(text, start, min(end - 1, start + 500)))[1:]
    given = [word for word in given if not word.text.startswith(("-", "%"))]
    is_search = bool(re.match(r"\| *(?:grep|rg|jq|sed|awk|tr|wc|cut|head)\b", receiver))
    if is_search or not given:
        return
    if _TAKES_SECRET.search(receiver):
        min_shape = Shape.PLAIN
    elif any(map(names_secret, receiver.split(maxsplit=12)[:12])):
        min_shape = Shape.POSSIBLE
    elif _ENCODES.match(receiver):
        min_shape = Shape.LIKELY
    else:
        return
    if is_passphrase(text[given[0].start : given[-1].end][:200]):
        yield given[0].start, given[-1].end
    if len({word.text for word in given}) > 3:
        return
    for word in given:
        value = without_label(word)
        is_setting = text[value.start - 1] == "=" and not names_secret(word.text[: value.start - word.start])
        if not is_setting and shape_of(value.text) >= min_shape:
            yield value.start, value.end


def in_keystrokes(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield what looks like a password among a few words that are typed into another program."""
    typed = _TYPED.match(text, end)
    if not typed or not re.search(r"\A(?![=!]=).*\d|\A\"\w+  \"", typed[0]):
        return
    words = list(words_in(text, *typed.span()))
    if len(words) > 6:
        return
    for word in words:
        is_pin = text.startswith("input text", start) and word.text.isdigit() and len(word.text) >= 4
        is_literal = text[word.start - 1] in "\"'" or text.startswith(("input", "xdotool"), start)
        if is_pin or (is_literal and shape_of(word.text) in (Shape.LIKELY, Shape.CERTAIN)):
            yield word.start, word.end


def _looks_secret(literal: str) -> bool:
    return " " not in literal and shape_of(literal) >= Shape.LIKELY and not _IDENTIFIER.fullmatch(literal)
