"""Reads a request's values as people and clients type them: a label in another case, a number or a list as a string."""

import json
import re
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from afterword.model.moments import parse_moment
from afterword.support.typed_values import BOOLEANS
from afterword.text.keys import plain_key

_UPPER_BOUNDS = ("until", "as_of")
_type_info = cache(inspect.type_info)


def coerce(arguments: object, request: type[msgspec.Struct]) -> object:
    """Return the arguments with each value in its field's type, where it clearly stands for one. Others are kept."""
    return _coerce(arguments, _type_info(request), "")


def _coerce(value: Any, kind: inspect.Type, name: str) -> Any:
    match kind:
        case inspect.Metadata():
            return _coerce(value, kind.type, name)
        case inspect.UnionType():
            options = [each for each in kind.types if not isinstance(each, inspect.NoneType)]
            return _coerce(value, options[0], name) if len(options) == 1 else value
        case inspect.StructType() if isinstance(value, dict):
            fields = {field.encode_name: field.type for field in kind.fields}
            return {key: _coerce(item, fields[key], key) if key in fields else item for key, item in value.items()}
        case inspect.ListType() | inspect.VarTupleType():
            items = _as_list(value) if isinstance(value, str) else value
            return [_coerce(item, kind.item_type, name) for item in items] if isinstance(items, list) else value
    return _from_text(value, kind, name) if isinstance(value, str) else _from_number(value, kind)


def _as_list(text: str) -> object:
    """Return the list that a string holds as JSON, or a list of the string itself if it names one thing."""
    if text.lstrip().startswith("["):
        with suppress(ValueError):
            return json.loads(text)
        return text
    # A comma may part two items or belong to one.
    return text if re.search(r"[,\n]", text) else list(filter(None, [text]))


def _from_text(text: str, kind: inspect.Type, name: str) -> object:
    word = text.strip().lower()
    match kind:
        case inspect.EnumType():
            return _label(text, [each.value for each in kind.cls])
        case inspect.LiteralType():
            return _label(text, list(kind.values))
        case inspect.BoolType():
            return BOOLEANS.get(word, text)
        case inspect.IntType() if re.fullmatch(r"-?[0-9]{1,18}", word):
            return int(word)
        case inspect.FloatType() if re.fullmatch(r"-?[0-9]{0,18}\.?[0-9]{1,18}", word):
            return float(word)
        case inspect.DateTimeType():
            with suppress(msgspec.ValidationError):
                return msgspec.convert(text, datetime)
            return parse_moment(text, f"`{name}`", is_upper_bound=name in _UPPER_BOUNDS)
    return text


def _from_number(value: Any, kind: inspect.Type) -> object:
    if isinstance(kind, inspect.IntType) and isinstance(value, float) and value.is_integer():
        return int(value)
    # An id or a query may be all digits.
    return str(value) if isinstance(kind, inspect.StrType) and type(value) is int else value


def _label(text: str, labels: list[Any]) -> object:
    """Return the label that differs from the text only in letter case and separators, or else the text."""
    return next((each for each in labels if isinstance(each, str) and plain_key(each) == plain_key(text)), text)
