"""Converts settings as people type them to the fields of a struct, or says what is wrong with them."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct, inspect

from afterword.text.keys import plain_key
from afterword.text.strings import clip

BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "enabled", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "disabled", "0"), False),
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,_ ]\d{3})+")


def convert_fields(given: Mapping[str, Any], struct: type[Struct]) -> dict[str, Any]:
    """Return the values by their fields' names. Raise ValueError, which names the key but never repeats its value.

    Letter case, hyphens and underscores in a key do not count. A field's `description` says what it takes.
    """
    fields = {plain_key(field.name): field for field in msgspec.structs.fields(struct)}
    typed: dict[str, str] = {}
    values: dict[str, Any] = {}
    for key, value in given.items():
        field = fields.get(plain_key(key))
        if field is None:
            raise ValueError(_unknown(key, value, struct))
        if typed.setdefault(field.name, key) != key:
            raise ValueError(f"`{typed[field.name]}` and `{key}` are one setting, so keep one of them")
        values[field.name] = _convert(key, value, field.type)
    return values


def nearest_name(key: str, names: Iterable[str], cutoff: float = 0.6) -> str:
    """Return the name that a misspelt key is closest to, or "" if none is close."""
    by_plain_key = {plain_key(name): name for name in names}
    close = difflib.get_close_matches(plain_key(key), by_plain_key, 1, cutoff)
    return by_plain_key[close[0]] if close else ""


def _unknown(key: str, value: object, struct: type[Struct]) -> str:
    if isinstance(value, dict) and value:
        key = f"{key}.{next(iter(value))}"
    nearest = nearest_name(key, struct.__struct_fields__)
    return f"`{clip(key, 60)}` is not a setting" + (f"; the closest is `{nearest}`" if nearest else "")


def _convert(key: str, value: object, annotation: Any) -> object:
    kind = inspect.type_info(annotation)
    description = ""
    if isinstance(kind, inspect.Metadata):
        description = (kind.extra_json_schema or {}).get("description", "")
        kind = kind.type
    if isinstance(value, dict):
        if isinstance(kind, inspect.StructType):
            return kind.cls(**convert_fields(value, kind.cls))
        raise ValueError(f"`{key}` takes a value, as in `{key} = …`, and is no [table]")
    try:
        return msgspec.convert(_as_meant(value, kind), annotation, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"`{key}` must be {description or _expected(kind)}") from error


def _as_meant(value: object, kind: inspect.Type) -> object:
    """Return a value in the spelling that its type takes, or as it is."""
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    # Docker's --env-file keeps the quotes around a value.
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    match kind:
        case inspect.BoolType():
            return BOOLEANS.get(text.lower(), value)
        case inspect.LiteralType(values=choices):
            meant = "none" if BOOLEANS.get(text.lower()) is False else plain_key(text)
            return next((choice for choice in choices if plain_key(str(choice)) == meant), value)
        case inspect.IntType() | inspect.FloatType() if isinstance(value, str):
            is_grouped = isinstance(kind, inspect.IntType) and _THOUSANDS.fullmatch(text)
            return re.sub(r"\D", "", text) if is_grouped else re.sub(r"^\.", "0.", text)
        case inspect.StrType() if type(value) in (str, int):
            return text
    return value


def _expected(kind: inspect.Type) -> str:
    """Return the words that complete "It must be"."""
    match kind:
        case inspect.BoolType():
            return "true or false"
        case inspect.LiteralType(values=choices):
            return f"one of {', '.join(map(str, choices))}"
        case inspect.IntType(ge=least, le=most) | inspect.FloatType(ge=least, le=most):
            number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{number} from {least} to {most}" if most is not None else f"{number} of at least {least}"
        case inspect.StructType():
            return "a [table]"
        case inspect.UnionType():
            return "text in quotes, or a list of such texts"
    return "text in quotes"
