"""Finds the tool calls in the JavaScript that Codex's `exec` tool runs."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from afterword.agents.payload import Payload

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<string>(["'`])(?:\\.?|(?!\2)[^\\])*+(?:\2|\Z))"""
    r"|tools\.(?P<tool>\w++)\s*+\(|(?P<other>[\w$.-]++|\S)",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


class ScriptCall(NamedTuple):
    """A call of a tool. Its arguments are empty if the script computes them."""

    name: str
    arguments: Payload


def calls_in(script: str) -> list[ScriptCall]:
    """Return a script's calls of tools, in the order in which they are written."""
    calls = []
    tokens = _TOKEN.finditer(script)
    for token in tokens:
        name = token["tool"]
        while name:
            arguments, following = _read_arguments(tokens)
            calls.append(ScriptCall(name, arguments))
            name = following
    return calls


def _read_arguments(tokens: Iterator[re.Match[str]]) -> tuple[Payload, str]:
    """Read a literal up to the call's closing bracket. Return it, and the tool's name if another call came first."""
    parts: list[str] = []
    for token in tokens:
        other = token["other"]
        if token["tool"]:
            return Payload(None), token["tool"]
        if other == ")":
            break
        if other == ":" and parts and not parts[-1].startswith('"'):
            parts[-1] = json.dumps(parts[-1])
        if other in ("}", "]") and parts[-1:] == [","]:
            parts.pop()
        if other or token["string"]:
            parts.append(other or _as_json(token["string"]))
    return Payload.parse(" ".join(parts)), ""


def _as_json(string: str) -> str:
    """Return a JavaScript string as JSON. A template with a placeholder stays as it is, which is no JSON."""
    if string.startswith("`") and re.search(r"(?<!\\)\$\{", string):
        return string
    # Non-ASCII characters are escaped, so that the parser joins the halves of a surrogate pair.
    return json.dumps(_ESCAPE.sub(_unescape, string[1:-1]))


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
