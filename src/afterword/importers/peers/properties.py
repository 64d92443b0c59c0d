"""Turns a note's front matter into lines of text, so that what it says is kept and can be found."""

import re
from collections.abc import Container

from afterword.agents.payload import Payload
from afterword.importers.documents import flattened, is_filled_in
from afterword.importers.note_status import is_status_key
from afterword.text.keys import plain_key

# How a tool shows, files or dates the note. None of it is about the note's subject.
_BOOKKEEPING = re.compile(
    r"cssclass(?:es)?|layout|permalink|slug|sidebar\w*|navorder|pinned|(?:generated|sourcefiles)(?:\..*)?"
    r"|(?:metadata\.)?(?:created|modified|updated|originsessionid|nodetype)"
)
# The same, but only with these values: `source` may as well be a web page, and `id` a record's number.
_BOOKKEEPING_VALUES = {
    "id": r"[0-9a-f-]{12,}",
    "origin": "person|agent|tool",
    "source": "explicit|inferred",
    "status": "active",
}


def property_lines(fields: Payload, used: Container[tuple[str, str]], unread: Container[str]) -> tuple[str, str]:
    """Return the lines that give the note's status, and the others.

    `used` has the fields that are kept elsewhere, and `unread` the keys of dates that could not be read.
    """
    statuses: list[str] = []
    others: list[str] = []
    for key, value in flattened(fields):
        is_kept_elsewhere = (key, value) in used or _is_bookkeeping(plain_key(key), value)
        if key in unread or (is_filled_in(value) and not is_kept_elsewhere):
            line = f"{'Tags' if key == 'tags' else key}: {value}"
            (statuses if is_status_key(key) else others).append(line)
    return "\n".join(statuses), "\n".join(others)


def _is_bookkeeping(key: str, value: str) -> bool:
    if key in _BOOKKEEPING_VALUES:
        return bool(re.fullmatch(_BOOKKEEPING_VALUES[key], value))
    return bool(_BOOKKEEPING.fullmatch(key))
