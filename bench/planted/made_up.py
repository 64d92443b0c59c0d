"""Secrets that are made up at run time, from a seed, and the test of whether any part of one is left in a text."""

import base64
import json
import re
import string
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

_ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "a": _ALPHANUMERIC,
    "b": _ALPHANUMERIC + "+/",
    "u": _ALPHANUMERIC + "-_",
    "l": string.ascii_lowercase + string.digits,
    "w": string.ascii_lowercase,
    "U": string.ascii_uppercase + string.digits,
    "T": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "H": "0123456789ABCDEF",
    "d": string.digits,
    "p": _ALPHANUMERIC + "!@#$%^&*",
    "j": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
    "t": _ALPHANUMERIC + "_~.-",
}
WORDS = ("amber", "brisk", "cedar", "dune", "ember", "fjord", "gecko", "harbor")
WORDS += ("ivory", "juniper", "kestrel", "lagoon", "mango", "nectar", "orchid", "pebble")
UUID = "{h8}-{h4}-4{h3}-a{h3}-{h12}"
_SLOT = re.compile(r"\{(~?)([A-Za-z])(\d+)\}")


@dataclass(frozen=True)
class Secret:
    text: str
    # What must not be left. A prefix such as `ghp_`, or an account's number, tells nothing.
    parts: tuple[str, ...]

    def is_left_in(self, stored):
        """Eight characters in a row are too many, and six of a short secret. URL and JSON escapes hide nothing."""
        width = 6 if len(self.text) < 24 else 8
        forms = {form for part in self.parts for form in (part, quote(part, safe=""), json.dumps(part)[1:-1])}
        return any(form[at : at + width] in stored for form in forms for at in range(len(form) - width + 1))


@dataclass(frozen=True)
class Kind:
    name: str
    # The variable that usually holds it.
    variable: str
    # `{a36}` is 36 characters of alphabet `a`, and `{~d12}` 12 that are no secret. Or a function of the generator.
    form: str | Callable
    # `token` has a form of its own; `key` and `password` have none; `block` has many lines.
    family: str = "token"

    def make(self, random):
        return self.form(random) if callable(self.form) else filled(self.form, random)


def filled(form, random):
    parts = []

    def fill(slot):
        text = "".join(random.choices(ALPHABETS[slot[2]], k=int(slot[3])))
        parts.extend([] if slot[1] else [text])
        return text

    return Secret(_SLOT.sub(fill, form), tuple(parts))


def whole(text):
    return Secret(text, (text,))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def jwt(random):
    claims = {"sub": filled("{d9}", random).text, "role": "service_role", "exp": 1_900_000_000}
    head, body = (encoded(json.dumps(part, separators=(",", ":"))) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
    return filled(f"{head.rstrip('=')}.{body.rstrip('=')}.{{u43}}", random)


def block(label, start, size, width=64, headers=""):
    """A key as PEM. `start` is what all keys of its type begin with."""

    def make(random):
        lines = textwrap.wrap(start + filled(f"{{b{size - len(start)}}}", random).text, width)
        text = f"-----BEGIN {label}-----\n{headers}" + "\n".join(lines) + f"\n-----END {label}-----"
        return Secret(text, (lines[0][len(start) :], *lines[1:]))

    return make
