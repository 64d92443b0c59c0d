"""Reads the secret out of a line as people paste it: from JSON, CSV, a list, an env file, a header or a URL."""

import json
import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote

from afterword.model.errors import Invalid
from afterword.model.purge import MARK, MAX_SECRET_CHARS, MAX_SECRETS, MIN_SECRET_CHARS
from afterword.text.distinctive_values import is_distinctive

_INVISIBLE = re.compile(r"[\u200b-\u200f\u2060\ufeff]|\x1b\[[\d;]{0,20}[m~K]")
# What no secret needs at its ends to be known: signs, and the escape for a line's end.
_CORE = re.compile(r"[\W_]*+(.*[^\W_])(?<!\\n)(?:[\W_]|\\n)*", re.DOTALL)
_WRAPPERS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(?:[-*+•–—>$]|\d{1,3}[.):]|\[[ xX]\])\s+(.+)",
        r"(.+?)(?<![,;.\\\s])[,;.\\\s]++",
        r"[,;]++\s*+(.+)",
        r"(.+?)(?<!\s)\s++(?:#|//)\s.*",
        r"""(?:[bru]?["'`“”‘’„«]|\*\*)(.+?)(?:["'`“”‘’»]|\*\*)""",
        r"\[(.+)\]|\{(.+)\}|<(?:\w+>(.+)</\w+|(.+))>|\((.+)\)|\|(.+)\|",
        r"""["'“‘]([^"'”’]+)|([^"'“‘]+)["'”’]""",
    )
)
_NAMED = (
    re.compile(r"\w[\w+.-]*://[^/:@\s]*:([^/\s]+)@\S+"),
    re.compile(r"(?:Bearer|Basic|Token|token|bearer)\s+(\S+)"),
    re.compile(
        r"""(?:(?:export|set|const|let|var|ENV) +)?["']?(?:--?|\$)?[A-Za-z_][\w.-]{0,80}["']?"""
        r"\s*(?::=|=>|=(?!=)|:(?!//))\s*(.+)"
    ),
    re.compile(r"--[\w-]+\s+(\S+)"),
)
# As in `Xy7=abcdef`, where what stands before the sign is no name.
_SIGN_IN_PASSWORD = re.compile(r"(?=[^=:_]*[a-z])(?=[^=:_]*\d)[^=:_\s]+[=:]\S+")
_FIELD_BREAK = re.compile(r"""[\s,;|"'?&]+""")
_KEY_ARMOUR = re.compile(r"-----(?:BEGIN|END) [A-Z ]+-----")
_MAX_LAYERS = 12
_EXACT_FIX = "Give the secret alone, or say --exact to take each line as it is."


def secrets_in_lines(lines: tuple[str, ...], *, exact: bool) -> list[str]:
    """Return the texts to purge. Raises Invalid, with no secret in its message, if a line is unclear."""
    if not 0 < len(lines) <= MAX_SECRETS:
        raise Invalid(f"{len(lines)} secrets were given.", fix=f"Give 1 to {MAX_SECRETS}, one on each line.")
    found = []
    for number, line in enumerate(lines, 1):
        which = f"Secret {number}" if len(lines) > 1 else "The secret"
        if len(line) > MAX_SECRET_CHARS:
            raise Invalid(
                f"{which} is over {MAX_SECRET_CHARS:,} characters.", fix="Give it in parts, one on each line."
            )
        if not exact and len(lines) > 1 and (line.strip() in tuple("[]{}") or _KEY_ARMOUR.fullmatch(line.strip())):
            continue
        readings = [line.strip()] if exact else _readings(_INVISIBLE.sub("", line).strip(), which)
        if any(len(each) < MIN_SECRET_CHARS or each.lower() in MARK for each in readings):
            fix = "Give it with the text before it, as in `pin=1234`."
            raise Invalid(f"{which} is under {MIN_SECRET_CHARS} characters, or would match by chance.", fix=fix)
        found += readings
    if not found:
        raise Invalid("No secret was given.", fix="Give one on each line.")
    return list(dict.fromkeys(unicodedata.normalize(form, each) for each in found for form in ("NFC", "NFD")))


def parts_of(secrets: list[str]) -> list[str]:
    """Return the parts of the texts that could be the real secret, as in `admin/hunter2222` or `-phunter2222`."""
    pieces = (piece for secret in secrets for piece in re.split(r"\A-p|[/@:=]", secret))
    return [piece for piece in dict.fromkeys(pieces) if piece not in secrets and is_distinctive(piece)]


def _readings(line: str, which: str) -> list[str]:
    """Return the line without what surrounds it, and the value in it if it has a name too."""
    bare_line = value = _unwrapped(line)
    for _ in range(_MAX_LAYERS):
        named = _first_match(_NAMED, value)
        if not named:
            break
        value = _unwrapped(named[1])
    if len(value) < MIN_SECRET_CHARS:  # Only with its name can it be told from other text.
        return [bare_line]
    fields = [field for field in _FIELD_BREAK.split(value) if field]
    if len(fields) > 1 and any(is_distinctive(_unwrapped(field)) for field in fields) and _has_separator(value):
        raise Invalid(f"{which} may be several values, or one with words around it.", fix=_EXACT_FIX)
    if value != bare_line and not is_distinctive(value):
        if not _SIGN_IN_PASSWORD.fullmatch(bare_line):
            raise Invalid(f"{which} is a name with a plain word, which other texts may have too.", fix=_EXACT_FIX)
        value = bare_line
    # The signs around it may be its own, and it may be written with escapes.
    others = [line] if value == bare_line and line[0] not in "\"'`" else []
    with suppress(ValueError):
        others.append(json.loads(f'"{value}"') if "\\" in value else unquote(value, errors="strict"))
    if core := _CORE.fullmatch(value):
        others.append(core[1])
    return [value, *filter(is_distinctive, others)]


def _has_separator(value: str) -> bool:
    """Return whether spaces, commas or a query part it. Other signs are common inside a password."""
    return bool(re.search(r"""\s|,|["'];|\?\w+=|;\w+=""", value))


def _unwrapped(text: str) -> str:
    """Return the text without the bullets, quotes, brackets and commas around it."""
    for _ in range(_MAX_LAYERS):
        wrapped = _first_match(_WRAPPERS, text)
        if not wrapped:
            break
        text = wrapped[wrapped.lastindex or 0].strip()
    return text


def _first_match(patterns: tuple[re.Pattern[str], ...], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)
