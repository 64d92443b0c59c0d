"""Finds the secrets that a command or a tool printed, from what it was asked for.

`echo $DB_PASSWORD` prints a word that nothing in the output marks as a secret. Only the command does.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache

from afterword.redaction.rules.names import PASSWORD, names_identifier, names_password, names_secret, split_name
from afterword.redaction.rules.shapes import Shape, shape_of
from afterword.redaction.rules.values import UUID, is_given
from afterword.redaction.rules.words import Span, Word, long_words_in, trim, without_label
from afterword.text import shell
from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher

# A line of a terminal, as people paste it.
PROMPT_LINE = r"(?m:^)(?:[\w(\[][^\n]{0,60}[\w~\])](?: ?[$%]|[>#])| {0,4}(?:[$%❯➜]|>>>)) [^\n]+\n"
_MAX_REQUEST_CHARS = 4000
_NAME = lazy_regex(r"(?<![\w\-])[\w\-]{2,80}+(?!=\S)")
_MAY_NAME = Matcher(rf"pass|pw|secret|token|key|cred|pat\b|pin\b|salt|pepper|otp|mnemonic|psk|{PASSWORD}")
# These print secrets without naming one.
_SECRET_STORE = Matcher(
    r"\b(?:op (?:read|item get)|(?:go)?pass (?:show|otp|generate|-c|[\w.\-]+/)|(?:bw|rbw|keyring) get|lpass show"
    r"|(?:vault|bao) (?:kv get|read)|secret-tool lookup|keepassxc-cli show|kwallet-query|chamber read|systemd-creds"
    r"|ansible-vault view|(?:sops|gpg2?|age)\b[^|;&\n]{0,80} (?:-d|--decrypt|decrypt)"
    r"|auth (?:print-\S*)?token|pwgen|diceware|xkcdpass)"
    r"|--with-decryption"
)
_MAKES_OR_DECODES = Matcher(
    r"\b(?:openssl (?:rand|enc)|base64 (?:-[dD]|--decode)|/dev/u?random|urandom|randomBytes|SecureRandom|genpsk"
    r"|vault|oathtool|auth|Authorization|login|connection-string|printenv|decrypt)\b"
)
_READING = frozenset(
    """echo printf printenv cat head tail less more bat type jq yq cut awk get read show print view output access
    reveal find lookup fetch retrieve decrypt generate create select getenv environ env log puts write""".split()  # noqa: SIM905
)
_LISTS_NAMES = frozenset(("ls", "find", "fd", "git", "wc", "test", "[", "[[", "which", "stat", "rm", "mkdir", "chmod"))
_SOURCE_FILE = lazy_regex(
    r".*\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|c|h|cpp|swift|sh|mdx?|rst|adoc|tex|html|s?css|vue|svelte|sql|lock)"
    r"|(?:.*/)?(?:(?:package|tsconfig|composer)\.json|(?:pyproject|Cargo)\.toml|go\.mod|pom\.xml"
    r"|README|CHANGELOG|LICENSE|VERSION|Makefile|Dockerfile)"
)
_BRANCH = lazy_regex(r"(?:origin/)?(?:fix|bugfix|hotfix|feat|feature|chore|refactor)[/\-]\S+")
# These take a branch or a title, which may be about anything.
_SHOWS_WORK = lazy_regex(r"(?:gh|glab) (?:pr|mr|issue|run|release|repo|workflow)\b")
_PATH = lazy_regex(r"\S*/\S*|\S+\.(?:txt|json|ya?ml|toml|csv|log|xml)")
# After a secret's name these say which one it is, or in what form.
_QUALIFIERS = frozenset(
    """prod production staging stage dev test live local old new current backup admin root db base value string data
    plain hash b v""".split()  # noqa: SIM905
)
# These are as often a count, a list of names or a field of a record.
_MANY_OR_ANY = lazy_regex(r"(?i)\Akey\Z|(?:keys|tokens)\Z|\Asecrets\Z")
_SQL_TABLE = lazy_regex(r"(?i)\bfrom \w+s\b")
_PRINTS_IDS = lazy_regex(r"\b(?:git|docker (?:run|create|build|ps)|sha\d*sum|md5sum|uuidgen)\b")
_STATUS = lazy_regex(
    r"(?i)(?:un|not-?)?(?:set|found|defined|ok|done|yes|empty|missing|present|exists|success\w*|fail\w*|error|warning"
    r"|opaque|bearer|data|metadata|\w{3,}ed|\w{3,}ing|\d{1,3})[.!]*"
)
_COMPLAINT = lazy_regex(r"(?i)\b(?:error|not|no|cannot|denied|fail\w*|invalid|usage|unknown|is|the|to|in|of|for)\b|: ")
_MAY_HAVE_VALUE = lazy_regex(r"\d|[a-z][A-Z]|[A-Z]{9}|-[a-z]+-")
_LINE = lazy_regex(r"[^\n]+")
_WRITTEN_DOCUMENT = lazy_regex(r"""(?m)^((?=.*<<-? *['"]?(\w+)).*)\n((?:.*\n){1,20}?)\2$""")
_MAX_BARE_LINES = 12


class SecretRequest(Enum):
    """What a command has to do with secrets."""

    UNRELATED = auto()
    # It may print one among other things.
    MENTIONS = auto()
    # It prints one, which may be any word.
    ASKS = auto()


def classify_command(command: str) -> SecretRequest:
    """Return whether a command line, a query or a question asks for a secret."""
    command = command[:_MAX_REQUEST_CHARS]
    if _SECRET_STORE.occurs_in(command):
        return SecretRequest.ASKS
    if not _secret_names(command):
        return SecretRequest.MENTIONS if _MAKES_OR_DECODES.occurs_in(command) else SecretRequest.UNRELATED
    return SecretRequest.ASKS if any(map(_asks_for_secret, shell.calls(command))) else SecretRequest.MENTIONS


def classify_tool(name: str, arguments: str) -> SecretRequest:
    """Return whether a tool's call asks for a secret. A question or a task in words can only mention one."""
    # They read much like a command line: `vault_read_secret path db`.
    request = classify_command(re.sub(r"""[{}\[\]()"',]|: """, " ", f"{name} {arguments[:_MAX_REQUEST_CHARS]}"))
    is_prose = not arguments.startswith("{") and not _secret_names(name)
    return SecretRequest.MENTIONS if request is SecretRequest.ASKS and is_prose else request


def classify_file(path: str) -> SecretRequest:
    """Return whether a file's name, or its folder's, says that it holds a secret."""
    folder, _, name = path[-300:].rpartition("/")
    names = _secret_names(_without_topics(f"{folder.rpartition('/')[2]}/{name}"))
    if _SOURCE_FILE.fullmatch(name) or not names:
        return SecretRequest.UNRELATED
    return SecretRequest.MENTIONS if all(each.lower().endswith("tokens") for each in names) else SecretRequest.ASKS


def in_output(output: str, request: SecretRequest, command: str) -> Iterator[Span]:
    """Yield the secrets in the output of a command that mentions one or asks for one."""
    if request is SecretRequest.UNRELATED:
        return
    lines = [line for line in _LINE.finditer(output) if line[0].strip()]
    is_short = len(lines) <= _MAX_BARE_LINES
    # A long output has more in it than what was asked for.
    prints_ids = not is_short or bool(_PRINTS_IDS.search(command[:_MAX_REQUEST_CHARS]))
    echoed = set(re.findall(r"[^\s\"';|&]+", command[:_MAX_REQUEST_CHARS]))
    may_be_bare = request is SecretRequest.ASKS and is_short
    for line in lines:
        bare = line[0].strip().strip("\"',")
        if may_be_bare and _is_bare_value(bare, echoed, is_first=line is lines[0]):
            is_secret = not (prints_ids and _is_id(bare)) and (len(lines) <= 3 or shape_of(bare) >= Shape.POSSIBLE)
            if is_secret:
                start = line.start() + line[0].find(bare)
                yield start, start + len(bare)
                continue
        for label, value in _labelled_values(output, *line.span(), request):
            if value.text not in echoed and _is_secret_value(value.text, label, request, prints_ids):
                yield value.start, value.end


def in_request(subject: str, request: SecretRequest) -> Iterator[Span]:
    """Yield the secrets in a command or a tool's arguments that mention one, or write a file named for one."""
    if request is not SecretRequest.UNRELATED:
        # Among git's arguments, a hash is an id.
        command = "git" if re.search(r"\b(?:git|gh) ", subject) else ""
        yield from in_output(subject[:_MAX_REQUEST_CHARS], SecretRequest.MENTIONS, command)
    for document in _WRITTEN_DOCUMENT.finditer(subject[:_MAX_REQUEST_CHARS]):
        paths = re.findall(r"(?:>|\btee(?: -a)?) *(\S+)", document[1])
        if any(classify_file(path) is SecretRequest.ASKS for path in paths):
            offset = document.start(3)
            yield from ((offset + start, offset + end) for start, end in in_output(document[3], SecretRequest.ASKS, ""))


def below_prompt(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the secrets that follow a command in a terminal's text, up to the next command."""
    command = re.split(r"[$%❯➜>#] ", text[start:end], maxsplit=1)[-1]
    if (request := classify_command(command)) is not SecretRequest.UNRELATED:
        output = re.split(rf"\n\n|```|{PROMPT_LINE}", text[end : end + 1000] + "\n", maxsplit=1)[0]
        yield from ((end + first, end + last) for first, last in in_output(output, request, command))


def _secret_names(text: str) -> list[str]:
    """Return the names of secrets in a command. One that is given a value, as in `TOKEN=x`, is not asked for."""
    if not _MAY_NAME.occurs_in(text.lower()):
        return []
    names = (name for name in set(_NAME.findall(text)) if name not in ("pwd", "PWD", "pass", "PASS"))
    return [name for name in names if _is_secrets_name(name)]


@lru_cache(maxsize=4096)
def _is_secrets_name(name: str) -> bool:
    return _MAY_NAME.occurs_in(name.lower()) and names_secret(name)


def _asks_for_secret(call: shell.Call) -> bool:
    """Return whether a call reads or prints something, and that thing is named as a secret."""
    if call.program in _LISTS_NAMES or call.outputs or _SHOWS_WORK.match(" ".join(call.words[:2])):
        return False
    if call.program in ("echo", "printf"):
        return bool(_secret_names(" ".join(re.findall(r"\$\{?(?:env:)?(\w+)(?!\w*:\+)", " ".join(call.words)))))
    words = " ".join(map(_without_topics, call.words))
    words = _SQL_TABLE.sub(" ", words)
    names = [name for name in _secret_names(words) if not _MANY_OR_ANY.search(name)]
    is_from_store = bool(re.search(r"secrets?(?:/| (?:get|show|versions access))", words))
    return (bool(names) or is_from_store) and not _READING.isdisjoint(split_name(words))


def _without_topics(word: str) -> str:
    """Return a word without the names that are only about secrets, as `password-reset` is and `db-password` is not."""
    if _SOURCE_FILE.fullmatch(word) or _BRANCH.fullmatch(word):
        return ""
    for name in _secret_names(word):
        # A variable, an option or a subcommand may have its words in any order.
        is_title = ("-" in name or _PATH.fullmatch(word)) and not (name.isupper() or name.startswith(("-", "get-")))
        pieces = [piece for piece in split_name(name) if piece not in _QUALIFIERS]
        if is_title and len(pieces) > 1 and not names_secret(pieces[-1]):
            word = word.replace(name, "")
    return word


def _is_bare_value(line: str, echoed: set[str], *, is_first: bool) -> bool:
    """Return whether a whole line can be the value that was asked for."""
    if line in echoed or _STATUS.fullmatch(line) or not is_given(line, ""):
        return False
    if " " in line:
        words = line.split(" ")
        is_phrase = len(words) >= 3 and all(word.isalnum() and not word.istitle() for word in words)
        return is_first and is_phrase and not _COMPLAINT.search(line) and not echoed.issuperset(words)
    if re.match(r"[A-Za-z_]{3}[\w.\-]*+(?:=[^=]|[:=]\Z)|[{\[]\"|[\-=#]{3}|[/~.]\S*/|\w+://", line):
        return shape_of(line) is Shape.GENERATED
    return shape_of(line) > Shape.NONE or len(set(re.findall(r"[^\w./:@\-]", line))) >= 2


def _labelled_values(output: str, start: int, end: int, request: SecretRequest) -> Iterator[tuple[str, Word]]:
    """Yield the words of a line that may be secrets, each with the label before it."""
    if not _MAY_HAVE_VALUE.search(output, start, end):
        return
    for previous, word in long_words_in(output, start, end, 8):
        unlabelled = without_label(word)
        value = trim(output, unlabelled.start, unlabelled.end)
        if request is SecretRequest.ASKS or shape_of(value.text) >= Shape.LIKELY:
            label = word.text[: unlabelled.start - word.start]
            yield label or (trim(output, *previous).text if previous else ""), value


def _is_secret_value(value: str, label: str, request: SecretRequest, prints_ids: bool) -> bool:
    """Return whether a word of the output is a secret, by its shape, its label and what was asked for."""
    if names_identifier(label) or label.endswith("/"):
        return False
    shape = shape_of(value)
    if shape is Shape.GENERATED:
        return _is_generated_secret(value, label, request, prints_ids)
    is_value = label.lower().strip(":=") in ("", "value", "secretstring") or names_password(label)
    if shape is Shape.LIKELY:
        is_name = value.isalpha() and not (label and is_value and label.lower() != "pass")
        return not is_name and (is_value or request is SecretRequest.ASKS)
    if shape is Shape.CERTAIN and value.isidentifier():
        return is_value or request is SecretRequest.ASKS
    return shape is Shape.CERTAIN or (request is SecretRequest.ASKS and _is_encoded_password(value))


def _is_generated_secret(value: str, label: str, request: SecretRequest, prints_ids: bool) -> bool:
    """Return whether generated text in the output is a secret, rather than an id or a hash."""
    if UUID.search(value):
        return names_secret(label) or label.lower() == "value" or (request is SecretRequest.ASKS and not label)
    return not (_is_id(value) and (prints_ids or len(value) < 20))


def _is_id(value: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{7,19}|[0-9a-f]{40}|[0-9a-f]{64}", value) or UUID.fullmatch(value))


def _is_encoded_password(value: str) -> bool:
    """Return whether a word is text in base64, as Kubernetes keeps secrets."""
    with suppress(ValueError):
        decoded = base64.b64decode(value, validate=True).decode("ascii").strip()
        return decoded.isprintable() and shape_of(decoded) >= Shape.PLAIN
    return False
