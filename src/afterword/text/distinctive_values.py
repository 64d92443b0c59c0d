"""Tells a value that ordinary text would not hold by chance, such as a password or a key, from a word."""

import re

_SHORTEST = 8
_SHORTEST_RUN = 24
# A word or a name with a number at most, as in `postgres16`, `eu-west-1` and `python3.12`.
_VERSIONED_NAME = re.compile(r"[^\W\d]+(?:[-./][^\W\d]+)*[-.]?\d(?:\d?|(?:\.\d+)+)", re.ASCII)
_LONGEST_VERSIONED_NAME = 14
_SIGN = re.compile(r"[!#$%&*+^~?]\w|\w[!#$%&*+^~]|@\w+\.\w")
_HUMP = re.compile(r"[a-z][A-Z]")
_NUMBER = re.compile(r"\+?\d[\d -]{8,}\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


def is_distinctive(value: str) -> bool:
    """Return whether the value mixes letters with digits or signs, has random capitals, or is a long number."""
    if _DATE.fullmatch(value) or len(value) < _SHORTEST:
        return False
    if _NUMBER.fullmatch(value):
        return True
    if any(map(str.isspace, value)) or not any(map(str.isalpha, value)):
        return False
    if any(map(str.isdigit, value)):
        return len(value) > _LONGEST_VERSIONED_NAME or not _VERSIONED_NAME.fullmatch(value)
    is_long_run = len(value) >= _SHORTEST_RUN and value.isascii() and value.isalpha() and not _HUMP.search(value)
    return is_long_run or bool(_SIGN.search(value)) or len(_HUMP.findall(value)) * 5 > len(value)
