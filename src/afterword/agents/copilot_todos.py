"""Reads Copilot's plan from the SQL with which it keeps the table `todos`. The SQL is never run."""

import re
from collections.abc import Iterator

from afterword.agents.tool_calls import step_progress
from afterword.model.event import Progress, Step
from afterword.text.lazy_regex import lazy_regex

_MAX_QUERY_CHARS = 100_000
_STRING = r"'(?:[^']|'')*+'"
_STATEMENT = lazy_regex(rf"(?:{_STRING}|[^;'])++")
_COMMENT = lazy_regex(rf"({_STRING})|--[^\n]*")
_INSERT = lazy_regex(r"\s*(?:INSERT (?:OR \w+ )?|REPLACE )INTO todos\s*\(([^)]*)\)\s*VALUES", re.IGNORECASE)
_ROW = lazy_regex(rf"\s*,?\s*\(((?:{_STRING}|\((?:{_STRING}|[^()'])*+\)|[^()'])*+)\)")
_VALUE = lazy_regex(rf"(?:{_STRING}|\([^()]*+\)|[^,'(])++")
_UPDATE = lazy_regex(rf"\s*UPDATE todos\s+SET\b(?:{_STRING}|[^'])*?\bstatus\s*=\s*'(\w+)'", re.IGNORECASE)
_DELETE = lazy_regex(r"\s*DELETE FROM todos\b", re.IGNORECASE)
_IDS = lazy_regex(rf"\bWHERE\s+id\s*(?:=\s*({_STRING})|IN\s*\(([^()]*)\))\s*\Z", re.IGNORECASE)


def todo_steps(query: str) -> Iterator[Step]:
    """Yield a step for each todo that the query adds, and one without text for each that it changes by its id."""
    for statement in _STATEMENT.findall(_COMMENT.sub(r"\1", query[:_MAX_QUERY_CHARS])):
        if insert := _INSERT.match(statement):
            yield from _inserted_steps(insert[1], statement[insert.end() :])
        elif update := _UPDATE.match(statement):
            yield from (Step("", step_progress(update[1]), id) for id in _named_ids(statement))
        elif _DELETE.match(statement):
            yield from (Step("", Progress.DROPPED, id) for id in _named_ids(statement))


def _inserted_steps(columns: str, rows: str) -> Iterator[Step]:
    names = [name.strip().lower() for name in columns.split(",")]
    at = 0
    while row := _ROW.match(rows, at):
        todo = dict(zip(names, map(_unquoted, _VALUE.findall(row[1])), strict=False))
        yield Step(todo.get("title", ""), step_progress(todo.get("status", "")), todo.get("id", ""))
        at = row.end()


def _named_ids(statement: str) -> list[str]:
    named = _IDS.search(statement)
    return [_unquoted(id) for id in re.findall(_STRING, named[1] or named[2])] if named else []


def _unquoted(value: str) -> str:
    return value.strip().removeprefix("'").removesuffix("'").replace("''", "'")
