"""A place where a secret turns up, and the ways in which it is spelt there."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote
from xml.sax.saxutils import escape

TOKENS, KEYS, PASSWORDS, BLOCKS = ("token",), ("token", "key"), ("password",), ("block",)
LINES = (*KEYS, *PASSWORDS)


@dataclass(frozen=True)
class Place:
    name: str
    # The families that are found there. One without a form is never put where nothing says what it is.
    families: tuple[str, ...]
    # A template of the fields of `spellings`, or a function of them.
    text: str | Callable
    # What carries it: `output`, `command`, `arguments` or `said`.
    carrier: str = "output"

    def holding(self, kind, secret):
        fields = spellings(kind.variable, secret.text)
        return self.text(**fields) if callable(self.text) else self.text.format(**fields)


def spellings(variable, text):
    first, *rest = variable.lower().split("_")
    return {
        "NAME": variable,
        "name": variable.lower(),
        "camel": first + "".join(map(str.title, rest)),
        "dashed": variable.lower().replace("_", "-"),
        "dotted": variable.lower().replace("_", "."),
        "raw": text,
        "shell": shlex.quote(text),
        "url": quote(text, safe=""),
        "json": json.dumps(text),
        "xml": escape(text),
    }


def prefixed(prefix, text):
    return "\n".join(prefix.format(number) + line for number, line in enumerate(text.split("\n"), 1))


def nested(value, times):
    for _ in range(times):
        value = {"status": 200, "body": json.dumps(value)}
    return json.dumps(value)
