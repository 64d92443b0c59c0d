"""Reads whether a note or a decision record says that it is not in force: rejected, superseded, a draft.

Each function returns the word for that status, in lower case, or "" if the note is in force or does not say.
"""

import re
from collections.abc import Iterator

from afterword.agents.payload import Payload
from afterword.capture.documents import flattened, plain_key, sections
from afterword.model.markdown import MASK, mask_code

_ENDED = (
    "super[sc]eded|deprecated|rejected|declined|withdrawn|obsoleted?|replaced|retired|abandoned|cancell?ed|reverted"
    "|reversed|revoked|dropped|discarded|archived|outdated|stale|expired|inactive|overturned|won'?t ?(?:do|fix)"
    "|(?:not|never|no longer) (?:accepted|approved|adopted|valid|in force)"
)
_UNDECIDED = (
    "proposed|proposal|draft|wip|rfc|idea|deferred|postponed|on hold|(?:in|under) (?:review|discussion)"
    "|pending(?! (?!approval|decision))"
)
_IN_FORCE = "accepted|approved|adopted|active|implemented|decided|agreed|final|done|current|published"
_CLAUSE = r"(?:^|[\n,;.(/>→—–]| - )[\W\d]{0,40}(?:(?:and|but|now|later|then|since|partly|partially) ){0,3}"
# Not "Accepted; rejected alternatives are below".
_CLAUSE_END = r"(?= *(?:[^a-z ]|$|(?:by|on|in|as|at|with|since|for|because|due|see)\b))"
_SAYS_ENDED = re.compile(rf"{_CLAUSE}({_ENDED})\b{_CLAUSE_END}")
_SAYS_IN_FORCE = re.compile(rf"{_CLAUSE}(?:{_IN_FORCE})\b")
_SUBJECT = r"(?:(?:(?:this|the) \w+|this|it) (?:is|was|has been) (?:\w+ )??|currently |still )?"
_STARTS_NOT_IN_FORCE = re.compile(rf"[\W\d]{{0,40}}{_SUBJECT}({_ENDED}|{_UNDECIDED})\b")
# What is struck out, a box that is not ticked, and a template's comment.
_VOID = re.compile(r"~~.*?~~|\[ \].*|<!--(?s:.*?)-->")
_LONGEST_STATUS = 1000

_STATUS_KEY = re.compile(r"(?:adr|decision|doc|document|note|record|review|rfc)?(?:status|state)|stage|lifecycle")
_SUCCESSOR_KEY = re.compile(r"(super[sc]eded|replaced|obsoleted|deprecated)by")
_UNSET = ("", "false", "no", "off", "0", "null", "none", "~", "-", "n/a")
# Keys, tags, folders and titles have many uses, so only the plainest words count there.
_LABEL = r"(super[sc]eded|deprecated|rejected|withdrawn|obsolete|archived|outdated|proposed|draft)"
_FLAG_KEY = re.compile(rf"(?:is)?{_LABEL}")
_TAG = re.compile(rf"#?(?:[\w-]+/)?{_LABEL}")
_FOLDER = re.compile(rf"[\W\d_]*{_LABEL}s?")
_TITLE = re.compile(rf"[\[(]{_LABEL}(?: by [^\])]*)?[\])]|^\W*{_LABEL} *:| [-–—] {_LABEL}$")

_STATUS_LABEL = r"(?:(?:adr|decision|current|document) )?status"
_STATUS_HEADING = re.compile(rf"[\W\d_]*{_STATUS_LABEL}[*_ ]*(?:[:–—-](.*))?", re.IGNORECASE)
# `Status: X` in a list, a quote, a table's row or an RST field, or a bold `Status` with its value below.
_STATUS_LINE = re.compile(
    rf"^[^\w\n#{MASK}]{{0,20}}_{{0,2}}{_STATUS_LABEL}(?:[*_ \t]*[:|]|\*\*)[*_:\s]*(?P<value>.+)",
    re.IGNORECASE | re.MULTILINE,
)
_TABLE_OF_ONE_ROW = re.compile(r"^(\|.*)\n\|[-:| ]+\n(\|.*)$(?!\n\|)", re.MULTILINE)


def status_of_note(fields: Payload, title: str, body: str, folders: tuple[str, ...] = ()) -> str:
    """Return a note's status by its front matter, its text or its title, or else by a folder that it is in."""
    status = status_in_fields(fields) or status_in_text(body) or _label_in(_TITLE.search(title.lower()))
    has_own_status = any(is_status_key(key) for key, _ in flattened(fields)) or any(_declarations(body))
    if status or has_own_status:
        return status
    return next(filter(None, (_label_in(_FOLDER.fullmatch(folder.lower())) for folder in folders)), "")


def is_status_key(key: str) -> bool:
    return bool(_STATUS_KEY.fullmatch(_own_key(key)))


def status_in_fields(fields: Payload) -> str:
    return next(filter(None, (_status_in_field(key, value.lower()) for key, value in flattened(fields))), "")


def _status_in_field(key: str, value: str) -> str:
    if is_status_key(key):
        return _status_in_value(value)
    name = _own_key(key)
    if name in ("tags", "tag", "labels"):
        return next(filter(None, (_label_in(_TAG.fullmatch(tag)) for tag in re.split("[, ]+", value))), "")
    if value.strip() in _UNSET:
        return ""
    # A flag is true or has a date. Other values are about something else, as in `rejected: MongoDB, MySQL`.
    is_set = value in ("true", "yes", "on") or value[0].isdigit()
    return _label_in(_SUCCESSOR_KEY.fullmatch(name) or (_FLAG_KEY.fullmatch(name) if is_set else None))


def _own_key(key: str) -> str:
    """Return a key without the table that some tools put a note's own fields in."""
    return plain_key(re.sub(r"(?i)^(?:metadata|meta|adr|extra|params)\.", "", key))


def status_in_text(body: str) -> str:
    """Return the status in a "Status" section or line. Where there are several, all must be out of force."""
    statuses = [_status_in_value(value) for value in _declarations(body)]
    return statuses[0] if statuses and all(statuses) else ""


def _declarations(body: str) -> Iterator[str]:
    if "status" not in body.lower():
        return
    for heading, text in sections(body):
        if named := _STATUS_HEADING.fullmatch(heading):
            yield f"{named[1] or ''}\n{text}".strip()
            continue
        for table in _TABLE_OF_ONE_ROW.finditer(text):
            cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
            yield from (value for name, value in cells if _STATUS_HEADING.fullmatch(name.strip()))
        # The label must be prose, but its value may be written as code.
        prose = _TABLE_OF_ONE_ROW.sub(lambda table: " " * len(table[1]) + table[0][len(table[1]) :], mask_code(text))
        yield from (text[slice(*line.span("value"))] for line in _STATUS_LINE.finditer(prose))


def _status_in_value(value: str) -> str:
    """Return the status that holds after a history such as "Proposed in May, accepted in June"."""
    value = re.sub(r"(?<=[a-z])[-_](?=[a-z])|_", " ", _VOID.sub("", value[:_LONGEST_STATUS].lower())).strip()
    if ended := _SAYS_ENDED.search(value):
        return ended[1]
    return "" if _SAYS_IN_FORCE.search(value) else _label_in(_STARTS_NOT_IN_FORCE.match(value))


def _label_in(found: re.Match[str] | None) -> str:
    return next(filter(None, found.groups()), "") if found else ""
