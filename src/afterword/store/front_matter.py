"""Turns front matter as people and their editors write it into the YAML that `page` reads."""

import json
import re
from typing import Any

import yaml

from afterword.model.errors import Invalid
from afterword.store import page as pages
from afterword.support.settings import parse_toml
from afterword.text.keys import plain_key
from afterword.text.lazy_regex import lazy_regex

_TOML = lazy_regex(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_NO_SPACE_AFTER_KEY = lazy_regex(r"^([A-Za-z][\w-]*):(?!//)\xa0*(?=\S)")
_LINE = lazy_regex(r"(?P<start> *(?:- +)?\w[\w .-]*:[ \t]+| *- +)(?P<value>\S.*)")
# A quotation that ends before the value does, as in `"Fast" or "safe"`.
_CLOSED_EARLY = lazy_regex(r"""(["'])(?:(?!\1).)*+(?<! )\1[ ,.:;]""")
_STARTS_A_TABLE = lazy_regex(r"\[?\s*\{(?!\{)")
# A page's own keys, each with those inside its value.
_KEYS = {
    **dict.fromkeys(("type", "title", "id", "status", "scope", "origin", "source", "confidence", "importance"), ()),
    **dict.fromkeys(("key", "pinned", "slot", "max_length", "stale_after"), ()),
    "anchors": ("file", "symbol", "hash"),
    "links": ("type", "to"),
    "trigger": ("program", "command", "error", "fix"),
    "sources": ("resource", "id"),
    "generated": ("by", "at"),
}


def normalise(page: str) -> str:
    """Return a hand-written page with valid YAML, and with our keys in our spelling. Raise Invalid if it cannot be."""
    if toml := split_toml(page):
        front, body = toml
        comments = "".join(re.findall(r"(?m)^#.*\n", front))
        try:
            front = comments + pages.dump(load_toml(front))
        except RecursionError as error:
            raise Invalid(f"Its front matter is nested more than {pages.MAX_NESTING} deep.") from error
        return f"---\n{_respell_keys(front)}---\n{body}"
    front, body = pages.split(page)
    changed = _respell_keys(repair(front))
    return page if changed == front else f"---\n{changed}---\n{body}"


def split_toml(page: str) -> tuple[str, str] | None:
    """Return the front matter between two `+++` lines and the body, or None if there is no such front matter."""
    match = _TOML.match(page[: pages.MAX_FRONT_MATTER])
    return (match[1], page[match.end() :]) if match else None


def load_toml(front: str) -> dict[str, Any]:
    """Parse TOML front matter, with its dates as text. Raise Invalid if it is malformed."""
    try:
        return dict(json.loads(json.dumps(parse_toml(front), default=str)))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"Its front matter is not valid TOML: {error}.") from error


def repair(front: str) -> str:
    """Return YAML front matter without the slips whose meaning is plain, line for line. Valid YAML stays as it is."""
    try:
        pages.load(front)
    except Invalid:
        if len(front) <= pages.MAX_FRONT_MATTER:
            return "\n".join(map(_repair_entry, re.split(r"\n(?=\w)", front)))
    return front


def _repair_entry(entry: str) -> str:
    """Return one key and its value with a space after the colon, spaces for tabs, and quotes where YAML needs them."""
    entry = _NO_SPACE_AFTER_KEY.sub(r"\1: ", entry)
    if _is_malformed(entry):
        entry = re.sub(r"(?m)^[ \t\xa0]+", lambda indent: indent[0].expandtabs(2).replace("\xa0", " "), entry)
    return "\n".join(map(_quote_value, entry.split("\n"))) if _is_malformed(entry) else entry


def _quote_value(line: str) -> str:
    """Return the line with its value in quotes, if that is text such as `Plan: phase 2` or `{{date}}`."""
    match = _LINE.fullmatch(line.rstrip())
    if match is None or not _is_malformed(line.strip()):
        return line
    value = match["value"]
    # A list, a table or a quotation with a mistake in it is for its writer to correct.
    is_unclosed = value[0] in "[{" and sum(map(value.count, "[{")) != sum(map(value.count, "]}"))
    if is_unclosed or _STARTS_A_TABLE.match(value) or (value[0] in "\"'" and value.count(value[0]) == 1):
        return line
    if value[0] == value[-1] and value[0] in "\"'" and not _CLOSED_EARLY.match(value):
        value = value[1:-1]
    return match["start"] + json.dumps(value, ensure_ascii=False)


def _is_malformed(text: str) -> bool:
    """Return whether YAML's syntax is what keeps the text from loading, rather than one of our limits."""
    try:
        pages.load(text)
    except Invalid as error:
        return isinstance(error.__cause__, yaml.YAMLError)
    return False


def _respell_keys(front: str) -> str:
    """Return front matter with `Stale-After` as `stale_after`, and so on. Nothing else in it changes."""
    pages.load(front)  # It is valid, and within the limits.
    root = pages.compose(front)
    respelt = _keys_to_respell(root, tuple(_KEYS))
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        for table in value.value if isinstance(value, yaml.SequenceNode) else [value]:
            respelt += _keys_to_respell(table, _KEYS.get(key.value.lower(), ()))
    lines = front.splitlines(keepends=True)
    for line, start, end, name in sorted(respelt, reverse=True):
        lines[line] = lines[line][:start] + name + lines[line][end:]
    return "".join(lines)


def _keys_to_respell(table: yaml.Node | None, names: tuple[str, ...]) -> list[tuple[int, int, int, str]]:
    """Return the line and the columns of each key that is one of `names` in another spelling, and that name."""
    by_plain_key = {plain_key(name): name for name in names}
    typed: dict[str, str] = {}
    found = []
    for key, _ in table.value if isinstance(table, yaml.MappingNode) else ():
        if name := by_plain_key.get(plain_key(key.value)):
            if typed.setdefault(name, key.value) != key.value:
                raise Invalid(f"Its front matter has both `{typed[name]}` and `{key.value}`.", fix="Keep one of them.")
            if key.value != name:
                found.append((key.start_mark.line, key.start_mark.column, key.end_mark.column, name))
    return found
