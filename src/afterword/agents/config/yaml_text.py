"""Parses and edits YAML, and leaves every other byte as it was. The functions are those of jsonc.py."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from afterword.agents.config.jsonc import Node

_DASH = re.compile(r"^ *(-)(?:\s|$)", re.MULTILINE)
_CONTENT = (yaml.NodeEvent, yaml.CollectionEndEvent)
_PLAIN = {"": None, "~": None, "null": None, "true": True, "false": False}


@dataclass
class _Node(Node):
    """A `Node` with what edits to YAML also need."""

    # It has brackets, or lies within some.
    is_flow: bool = False
    key_end: int = 0


def parse(text: str) -> Node:
    """Parse the text, or raise a ValueError that names the line."""
    try:
        yaml.compose(text, yaml.SafeLoader)
        events = (event for event in yaml.parse(text, yaml.SafeLoader) if isinstance(event, _CONTENT))
        first = next(events, None)
        root = _parse_node(text, first, events, in_flow=False) if first else None
    except yaml.YAMLError as error:
        raise _as_value_error(error) from error
    return _Node(len(text), len(text), {}) if root is None or root.start == root.end else root


class _Loader(yaml.SafeLoader):
    """A loader that reads a tag that only the agent knows, such as `!env`, as text."""


_Loader.add_multi_constructor("", lambda _, tag, node: f"{tag} {node.value if isinstance(node.value, str) else ''}")


def load_settings(text: str) -> Any:
    """Return the settings as the agent has them, with aliases and merge keys filled in."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise _as_value_error(error) from error


def _as_value_error(error: yaml.YAMLError) -> ValueError:
    return ValueError(" ".join(str(error).replace('in "<unicode string>",', "at").split()))


def insert(text: str, container: Node, key: str | None, value: Any) -> str:
    """Add a last member to a mapping, or (with no key) a last item to a list."""
    last = container.children[-1] if container.children else None
    if _is_flow(container):
        member = _flow_text(value) if key is None else f"{_flow_text(key)}: {_flow_text(value)}"
        at = last.end if last else container.end - 1
        return f"{text[:at]}{', ' if last else ''}{member}{text[at:]}"
    column = _column(text, container.children[0].key_start) if last else 0
    return _with_block(text, container.end, [value] if key is None else {key: value}, column)


def replace(text: str, node: Node, value: Any) -> str:
    """Return the text with `value` in place of a mapping member's value."""
    assert isinstance(node, _Node)
    if node.is_flow or node.value is not None:
        return f"{text[: node.key_end]}: {_flow_text(value)}{text[node.end :]}"
    emptied = f"{text[: node.key_end]}:{text[node.end :]}"
    return _with_block(emptied, node.key_end, value, _column(text, node.key_start) + 2)


def remove(text: str, container: Node, node: Node) -> str:
    """Return the text without this child of `container`."""
    if not _is_flow(container):
        return text[: node.key_start - _column(text, node.key_start)] + text[_line_end(text, node.end) :]
    position = container.children.index(node)
    if position:
        return text[: container.children[position - 1].end] + text[node.end :]
    return text[: node.key_start] + re.sub(r"\A\s*, ?", "", text[node.end :])


def _parse_node(text: str, event: Any, events: Iterator[Any], in_flow: bool) -> _Node:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        # What it stands for is shared with another place, so it is not ours to change.
        return _Node(start, end, NotImplemented, is_flow=in_flow)
    if isinstance(event, yaml.ScalarEvent):
        return _Node(start, end, event.value if event.style else _plain_scalar(event.value), is_flow=in_flow)
    node = _Node(start, is_flow=bool(event.flow_style))
    is_mapping = isinstance(event, yaml.MappingStartEvent)
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        child = first = _parse_node(text, inner, events, node.is_flow)
        if is_mapping:
            child = _parse_node(text, next(events), events, node.is_flow)
            child.key, child.key_start, child.key_end = str(first.value), first.start, first.end
            if text.endswith("? ", 0, first.start):
                child.key_start -= 2
        else:
            child.key_start = child.start if node.is_flow else _dash_before(text, child.start)
        node.children.append(child)
    closing: Any = inner
    node.end = closing.end_mark.index if node.is_flow else node.children[-1].end
    node.value = {c.key: c.value for c in node.children} if is_mapping else [c.value for c in node.children]
    return node


def _plain_scalar(word: str) -> Any:
    """Return the value of an unquoted scalar."""
    return int(word) if word.isascii() and word.isdigit() else _PLAIN.get(word.lower(), word)


def _dash_before(text: str, at: int) -> int:
    """Return the position of the dash that begins the list item at `at`."""
    line = at - _column(text, at)
    while line and not _DASH.match(text, line):
        line -= _column(text, line - 1) + 1
    return found.start(1) if (found := _DASH.match(text, line)) else at


def _is_flow(node: Node) -> bool:
    return isinstance(node, _Node) and node.is_flow


def _column(text: str, at: int) -> int:
    return at - text.rfind("\n", 0, at) - 1


def _line_end(text: str, at: int) -> int:
    """Return the position after the line break that follows a value which ends at `at`.

    A block of text ends with its line break; any other value, before it.
    """
    return at if text[at - 1 : at] in ("", "\n") else text.find("\n", at) + 1 or len(text)


def _with_block(text: str, after: int, value: Any, column: int) -> str:
    """Return the text with `value` in block style, at this column, below the line that holds `after`."""
    at = _line_end(text, after)
    block = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=float("inf"))
    line_break = "" if text[at - 1 : at] in ("", "\n") else "\n"
    return text[:at] + line_break + textwrap.indent(block, " " * column) + text[at:]


def _flow_text(value: Any) -> str:
    """Return `value` in flow style, which JSON is."""
    return json.dumps(value, ensure_ascii=False)
