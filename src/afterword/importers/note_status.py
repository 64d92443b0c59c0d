"""Reads whether a note or a decision record says that it is not in force: rejected, superseded, a draft.

Each function returns the word for that status, in lower case, or "" if the note is in force or does not say.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from afterword.agents.payload import Payload
from afterword.importers.documents import flattened, is_filled_in, sections
from afterword.model.errors import Invalid
from afterword.model.front_matter_dates import parse_front_matter_date
from afterword.text.keys import plain_key
from afterword.text.lazy_regex import lazy_regex
from afterword.text.markdown import MASK, mask_code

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
_SAYS_ENDED = lazy_regex(rf"{_CLAUSE}({_ENDED})\b{_CLAUSE_END}")
_SAYS_IN_FORCE = lazy_regex(rf"{_CLAUSE}(?:{_IN_FORCE})\b")
_REINSTATED = r"re ?(?:instated|activated|accepted|adopted|approved)|restored|revived|un ?deprecated"
_IN_FORCE_AGAIN = rf"(?:{_IN_FORCE})\b(?: again)?{_CLAUSE_END}"
# What follows an ending and undoes it. In "Superseded by 12, accepted in May", it is the successor that was accepted.
_SAYS_REINSTATED = lazy_regex(
    rf"(?:{_CLAUSE}| and | but )(?:then |later )?(?:{_REINSTATED})\b{_CLAUSE_END}"
    rf"|(?:\n|→|->|\b(?:then|later|now) |\A(?:(?! by ).)*[,;.])[\W\d]{{0,40}}{_IN_FORCE_AGAIN}"
)
# "Cancelled means that …" explains a value of something else.
_EXPLAINS = lazy_regex(
    rf"\W*(?:{_ENDED}|{_UNDECIDED})\b(?:[^\w\n]*(?:=|(?:means|meaning|indicates|signals|denotes)\b)"
    r"|[`'\"*]* (?:(?!(?:by|in|as|and|but|because|since|after|until|for)\b)\w+ ){0,2}"
    r"(?:is|are|means|will|can|should|must|if|whenever|when(?! we))\b)"
)
_DATE = lazy_regex(r"\b(?:19|20)\d\d\b(?:-\d\d){0,2}")
_SUBJECT = r"(?:(?:(?:this|the) \w+|this|it) (?:is|was|has been) (?:\w+ )??|currently |still )?"
_STARTS_NOT_IN_FORCE = lazy_regex(rf"[\W\d]{{0,40}}{_SUBJECT}({_ENDED}|{_UNDECIDED})\b")
# What is struck out, a box that is not ticked, and a template's comment.
_IGNORED_TEXT = lazy_regex(r"~~.*?~~|\[ \].*|<!--(?s:.*?)-->")
_MAX_STATUS_CHARS = 1000
_MAX_HEAD_CHARS = 3000
# The lines of prose that may come before a status line.
_MAX_SUMMARY_LINES = 3

_STATUS_KEY = lazy_regex(r"(?:adr|decision|doc|document|note|record|review|rfc)?(?:status|state)|stage|lifecycle")
_SUCCESSOR_KEY = lazy_regex(r"(super[sc]eded|replaced|obsoleted|deprecated)by")
_UNSET = ("", "false", "no", "off", "0", "null", "none", "~", "-", "n/a")
# Keys, tags, folders and titles have many uses, so only the plainest words count there.
_LABEL = r"(super[sc]eded|deprecated|rejected|withdrawn|obsolete|archived|outdated|proposed|draft)"
_FLAG_KEY = lazy_regex(rf"(?:is)?{_LABEL}")
_TAG = lazy_regex(rf"#?(?:[\w-]+/)?{_LABEL}")
_FOLDER = lazy_regex(rf"[\W\d_]*{_LABEL}s?")
_TITLE = lazy_regex(rf"[\[(]{_LABEL}(?: by [^\])]*)?[\])]|^\W*{_LABEL} *:| [-–—] {_LABEL}$")

_STATUS_LABEL = r"(?:(?:adr|decision|current|document) )?status"
_STATUS_HEADING = lazy_regex(rf"[\W\d_]*{_STATUS_LABEL}[*_ ]*(?:[:–—-](.*))?", re.IGNORECASE)
# `Status: X` in a list, a quote, a table's row or an RST field, or a bold `Status` with its value below.
_STATUS_LINE = lazy_regex(
    rf"^[^\w\n#{MASK}]{{0,20}}_{{0,2}}{_STATUS_LABEL}(?:[*_ \t]*[:|]|\*\*)[*_:\s]*(?P<value>.+)",
    re.IGNORECASE | re.MULTILINE,
)
# The parts of a decision record that its "Status" section may come after.
_RECORD_PART = lazy_regex(
    r"(?i)[\W\d]*(?:context|decision|consequences|summary|date|deciders|authors?|title|metadata|issue|problem)\b"
)
# A line of a note's header, as opposed to its prose: `Date: …`, a table's row, a badge or a comment.
_HEADER_LINE = lazy_regex(r"\W*\w[\w /-]{0,30}[*_]*:[*_:]*\s*\S|\s*(?:$|[|<]|\[?!\[|> \[!)")
_LIST_ITEM = lazy_regex(r"\s*[-*+] |\s*\||\s+\S")
_TABLE_OF_ONE_ROW = lazy_regex(r"^(\|.*)\n\|[-:| ]+\n(\|.*)$(?!\n\|)", re.MULTILINE)


def status_of_note(fields: Payload, title: str, body: str, folders: tuple[str, ...] = ()) -> str:
    """Return a note's status by its front matter, its text or its title, or else by a folder that it is in."""
    status = status_in_fields(fields) or status_in_text(body) or _matched_label(_TITLE.search(title.lower()))
    has_own_status = any(is_status_key(key) and is_filled_in(value) for key, value in flattened(fields))
    has_own_status = has_own_status or any(_declarations(body))
    if status or has_own_status:
        return status
    return next(filter(None, (_matched_label(_FOLDER.fullmatch(folder.lower())) for folder in folders)), "")


def is_status_key(key: str) -> bool:
    """Return whether a key of the front matter holds the note's status."""
    return bool(_STATUS_KEY.fullmatch(_bare_key(key)))


def status_in_fields(fields: Payload) -> str:
    """Return the status that the front matter gives, by a status key, a tag or a flag."""
    return next(filter(None, (_status_in_field(key, value.lower()) for key, value in flattened(fields))), "")


def _status_in_field(key: str, value: str) -> str:
    if is_status_key(key):
        return _status_in_value(value)
    name = _bare_key(key)
    if name in ("tags", "tag", "labels"):
        return next(filter(None, (_matched_label(_TAG.fullmatch(tag)) for tag in re.split(r"[][,; ]+", value))), "")
    if value.strip() in _UNSET or not is_filled_in(value):
        return ""
    # A flag is true or has a date. Other values are about something else, as in `rejected: MongoDB, MySQL`.
    is_set = value in ("true", "yes", "y", "on") or value[0].isdigit() or _is_date(value)
    return _matched_label(_SUCCESSOR_KEY.fullmatch(name) or (_FLAG_KEY.fullmatch(name) if is_set else None))


def _is_date(value: str) -> bool:
    with suppress(Invalid):
        return bool(parse_front_matter_date(value))
    return False


def _bare_key(key: str) -> str:
    """Return a key without the table that some tools put a note's own fields in."""
    return plain_key(re.sub(r"(?i)^(?:metadata|meta|adr|extra|params)\.", "", key))


def status_in_text(body: str) -> str:
    """Return the status in a "Status" section or line at the text's head. Of several, the latest holds."""
    values = [_normalised(value) for value in _declarations(body)]
    # A value such as "409" or "paid" shows that the lines are about something else.
    if not all(_status_in_value(value) or _SAYS_IN_FORCE.search(value) for value in values):
        return ""
    return _status_in_value("\n".join(values))


def _declarations(body: str) -> Iterator[str]:
    """Yield the statuses that the note gives itself, in their order."""
    if "status" not in body.lower():
        return
    parts = list(sections(body))
    title = next((at for at, (heading, _) in enumerate(parts) if heading), 0)
    # A heading that comes after prose begins a part, and is no title.
    if title and _prose_lines(parts[0].text):
        title = 0
    is_head = True
    for at, (heading, text) in enumerate(parts):
        named = _STATUS_HEADING.fullmatch(heading)
        is_head = is_head and bool(at <= title or named or _RECORD_PART.match(heading))
        if named and is_head:
            yield f"{named[1] or ''}\n{text}".strip()
        elif at <= title or (is_head and "metadata" in heading.lower()):
            yield from _status_lines(text)
        else:
            # A later part that is in force keeps the note in force, as in a log of several decisions.
            yield from (value for value in _status_lines(text) if _SAYS_REINSTATED.match(f"\n{_normalised(value)}"))


def _status_lines(text: str) -> Iterator[str]:
    """Yield the values of the status lines and cells at the head of a section."""
    head = text[:_MAX_HEAD_CHARS]
    for table in _TABLE_OF_ONE_ROW.finditer(head):
        if not _prose_lines(head[: table.start()]):
            cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
            yield from (value for name, value in cells if _STATUS_HEADING.fullmatch(name.strip()))
    # The label must be prose, but its value may be written as code.
    masked = _TABLE_OF_ONE_ROW.sub(lambda table: " " * len(table[1]) + table[0][len(table[1]) :], mask_code(head))
    for line in _STATUS_LINE.finditer(masked):
        value = head[slice(*line.span("value"))]
        if _is_own_status(line[0], value, _prose_lines(head[: line.start()])):
            yield value


def _is_own_status(line: str, value: str, prose_above: list[str]) -> bool:
    """Return whether a status line is the note's own, rather than a field of something that the note describes."""
    is_listed = bool(_LIST_ITEM.match(line))
    is_lower_case = "status" in line and "::" not in line
    if prose_above:
        is_introduced = prose_above[-1].rstrip("*_ ").endswith(":")
        return not (is_listed or is_lower_case or is_introduced) and len(prose_above) <= _MAX_SUMMARY_LINES
    return not (is_listed and is_lower_case) or bool(re.match(rf"\W*(?:{_LABEL}|{_IN_FORCE})", _normalised(value)))


def _prose_lines(text: str) -> list[str]:
    return [line for line in _IGNORED_TEXT.sub("", text).splitlines() if not _HEADER_LINE.match(line)]


def _status_in_value(value: str) -> str:
    """Return the status that holds after a history such as "Proposed in May, accepted in June"."""
    lines = [
        line for line in _sorted_by_date(value[:_MAX_STATUS_CHARS].splitlines()) if not _EXPLAINS.match(line.lower())
    ]
    value = _normalised("\n".join(lines))
    if endings := list(_SAYS_ENDED.finditer(value)):
        return "" if _SAYS_REINSTATED.search(value[endings[-1].end() :]) else endings[-1][1]
    if _SAYS_IN_FORCE.search(value) or _SAYS_REINSTATED.search(value):
        return ""
    return _matched_label(_STARTS_NOT_IN_FORCE.match(value))


def _sorted_by_date(lines: list[str]) -> list[str]:
    """Return the lines oldest first if each has a date, since some histories begin with the newest."""
    lines = [line for line in lines if line.strip()]
    dates = {line: found[0] for line in lines if (found := _DATE.search(line))}
    return sorted(lines, key=dates.__getitem__) if all(line in dates for line in lines) else lines


def _normalised(value: str) -> str:
    """Return a status in lower case, with spaces between its words and without what is struck out."""
    return re.sub(r"(?<=[a-z])[-_](?=[a-z])|_", " ", _IGNORED_TEXT.sub("", value[:_MAX_STATUS_CHARS].lower())).strip()


def _matched_label(found: re.Match[str] | None) -> str:
    return next(filter(None, found.groups()), "") if found else ""
