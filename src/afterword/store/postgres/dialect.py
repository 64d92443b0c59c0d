"""Translates the shared SQL and its values for PostgreSQL."""

import itertools
import re
from enum import Enum
from functools import lru_cache
from typing import Any

from afterword.store.sql.database import Row, Values

_PLAIN_TYPES = frozenset([int, float, bool, bytes, type(None)])
_PARAMETER = re.compile(r"\$(\d+)")
# A statement whose parameters are all in its row of `VALUES`: what comes before that row, the row, and the rest.
_ONE_ROW = re.compile(r"([^$]*\bVALUES )(\((?:[^()]|\([^()]*\))*\))([^$]*)")


@lru_cache(maxsize=1024)
def translate(sql: str) -> tuple[str, tuple[str, ...]]:
    """Return the shared SQL in PostgreSQL's dialect, with the names of its parameters if they have any."""
    sql = re.sub(r" INDEXED BY \w+|(?<=[ (])\+(?=[A-Za-z])", "", sql).replace("VALUES (NULL,", "VALUES (DEFAULT,")
    sql = re.sub(r" IN (\?|:\w+)", r" = ANY(\1)", sql)
    names: dict[str, int] = {}
    counting = itertools.count(1)

    def placeholder(match: re.Match[str]) -> str:
        number, name = match.groups()
        if name:
            return f"${names.setdefault(name, len(names) + 1)}"
        return f"${number or next(counting)}"

    return re.sub(r"\?(\d*)|(?<![:\w]):([a-z]\w*)", placeholder, sql), tuple(names)


@lru_cache(maxsize=1024)
def translate_for_rows(sql: str, count: int) -> str | None:
    """Return the translated statement with its row of `VALUES` so many times, or None if it has no such row."""
    statement, names = translate(sql)
    if names or not (parts := _ONE_ROW.fullmatch(statement)):
        return None
    start, row, end = parts.groups()
    width = len(set(_PARAMETER.findall(row)))

    def shifted(by: int) -> str:
        return _PARAMETER.sub(lambda number: f"${int(number[1]) + by}", row)

    return start + ", ".join(shifted(at * width) for at in range(count)) + end


def bind_values(values: Values, names: tuple[str, ...]) -> list[Any]:
    """Return a statement's values in order, as PostgreSQL can take them."""
    ordered = [values[name] for name in names] if isinstance(values, dict) else values
    return [each if type(each) in _PLAIN_TYPES else _adapt_value(each) for each in ordered]


def _adapt_value(value: Any) -> Any:
    if type(value) is str:  # PostgreSQL's texts cannot hold it.
        return value.replace("\0", "\ufffd")
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list) and value and isinstance(value[0], str):
        return list(map(_adapt_value, value))
    if isinstance(value, list):  # Psycopg would give all lists of numbers the type that fitted a connection's first.
        return "{" + ",".join(map(str, value)) + "}"
    return value


def first_value(rows: list[Row]) -> Any:
    """Return the first row, or its value if it has only one; None if there is no row."""
    return next((row[0] if len(row) == 1 else row for row in rows), None)
