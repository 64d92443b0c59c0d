"""Recognises a value that ordinary text would not hold by chance, such as a password or a key."""

import re

_MIN_CHARS = 8
_MIN_LETTER_RUN_CHARS = 24
# A word or a name with a number at most, as in `postgres16`, `eu-west-1` and `python3.12`.
_VERSIONED_NAME = re.compile(r"[^\W\d]+(?:[-./][^\W\d]+)*[-.]?\d(?:\d?|(?:\.\d+)+)", re.ASCII)
_MAX_VERSIONED_NAME_CHARS = 14
_SIGN = re.compile(r"[!#$%&*+^~?]\w|\w[!#$%&*+^~]|@\w+\.\w")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_NUMBER = re.compile(r"\+?\d[\d -]{8,}\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


def is_distinctive(value: str) -> bool:
    """Return whether the value mixes letters with digits or signs, has random capitals, or is a long number."""
    if _DATE.fullmatch(value) or len(value) < _MIN_CHARS:
        return False
    if _NUMBER.fullmatch(value):
        return True
    if any(map(str.isspace, value)) or not any(map(str.isalpha, value)):
        return False
    if any(map(str.isdigit, value)):
        return len(value) > _MAX_VERSIONED_NAME_CHARS or not _VERSIONED_NAME.fullmatch(value)
    is_long_run = (
        len(value) >= _MIN_LETTER_RUN_CHARS and value.isascii() and value.isalpha() and not _CASE_CHANGE.search(value)
    )
    return is_long_run or bool(_SIGN.search(value)) or len(_CASE_CHANGE.findall(value)) * 5 > len(value)
