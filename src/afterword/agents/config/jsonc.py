"""Parses and edits JSON, with comments or without, and leaves every other byte as it was."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_INDENT = re.compile(r"^[ \t]+(?=\")", re.MULTILINE)
_JSON5_SCALAR = re.compile(r"'((?:[^'\\\n]|\\.)*+)'|[\w$.+-]+", re.DOTALL)
_decode_scalar = json.JSONDecoder().raw_decode


@dataclass
class Node:
    """A parsed value, with its position in the text."""

    start: int
    end: int = 0
    value: Any = None
    # For a member of an object, its key and where that begins.
    key: str = ""
    key_start: int = 0
    children: list["Node"] = field(default_factory=list)

    def child(self, key: str) -> "Node | None":
        """Return the member with this key. Of several, the last counts."""
        return next((node for node in reversed(self.children) if node.key == key), None)


def parse(text: str, *, json5: bool = False) -> Node:
    """Parse the text, or raise a ValueError that names the line and column.

    `json5` allows bare names and single quotes.
    """
    root = _parse_node(text, _skip_gap(text, 0), json5)
    if (end := _skip_gap(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def insert(text: str, container: Node, key: str | None, value: Any) -> str:
    """Add a last member to an object, or (with no key) a last item to an array."""
    outer = _indent_at(text, container.start)
    last = container.children[-1] if container.children else None
    on_own_line = last is not None and "\n" in text[container.start : last.key_start]
    inner = _indent_at(text, last.key_start) if last and on_own_line else outer + _indent_unit(text)
    member = ("" if key is None else f"{json.dumps(key)}: ") + _dump(text, value, inner)
    if last is None:
        closing = "" if "\n" in text[container.start : container.end] else f"\n{outer}"
        return f"{text[: container.start + 1]}\n{inner}{member}{closing}{text[container.start + 1 :]}"
    return f"{text[: last.end]},\n{inner}{member}{text[last.end :]}"


def replace(text: str, node: Node, value: Any) -> str:
    """Return the text with `value` in place of the node."""
    return text[: node.start] + _dump(text, value, _indent_at(text, node.key_start)) + text[node.end :]


def remove(text: str, container: Node, node: Node) -> str:
    """Return the text without this child of `container`, and without its comma."""
    before, after = text[: node.key_start], text[node.end :]
    previous = max((each.end for each in container.children if each.end <= node.key_start), default=container.start)
    # The line break before it stays if it ends a comment.
    if "//" not in before[previous:]:
        before = before.rstrip()
    following = _skip_gap(after, 0)
    if after[following] == ",":
        return before + after[:following] + after[following + 1 :]
    if len(container.children) > 1:
        comma = _skip_gap(before, container.children[-2].end)
        return before[:comma] + before[comma + 1 :] + after
    return before + after


def _skip_gap(text: str, at: int) -> int:
    """Return the position after any white space and comments at `at`."""
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _parse_scalar(text: str, start: int, json5: bool) -> tuple[Any, int]:
    """Return the scalar at `start`, and where it ends."""
    found = _JSON5_SCALAR.match(text, start) if json5 else None
    if not found:
        return _decode_scalar(text, start)
    try:
        return json.loads(found[0]), found.end()
    except ValueError:
        return found[0] if found[1] is None else found[1], found.end()


def _parse_node(text: str, start: int, json5: bool) -> Node:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _parse_scalar(text, start, json5)
        return Node(start, end, value)
    node = Node(start)
    at = _skip_gap(text, start + 1)
    while not text.startswith(closer, at):
        key, key_start = "", at
        if closer == "}":
            if not json5 and not text.startswith('"', at):
                raise json.JSONDecodeError("Expecting a quoted name", text, at)
            key, at = _parse_scalar(text, at, json5)
            at = _skip_gap(text, at)
            if not text.startswith(":", at):
                raise json.JSONDecodeError("Expecting ':'", text, at)
            at = _skip_gap(text, at + 1)
        child = _parse_node(text, at, json5)
        child.key, child.key_start = key, key_start
        node.children.append(child)
        at = _skip_gap(text, child.end)
        if text.startswith(",", at):
            at = _skip_gap(text, at + 1)
        elif not text.startswith(closer, at):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
    node.end = at + 1
    node.value = {c.key: c.value for c in node.children} if closer == "}" else [c.value for c in node.children]
    return node


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _indent_unit(text: str) -> str:
    """Return one level of the text's indentation."""
    return found[0] if (found := _INDENT.search(text)) else "  "


def _dump(text: str, value: Any, indent: str) -> str:
    """Return `value` as JSON, indented as the text is."""
    return json.dumps(value, indent=_indent_unit(text), ensure_ascii=False).replace("\n", f"\n{indent}")
