"""Reads a routine's steps from a file in YAML or JSON."""

import re
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
import yaml

from afterword.model.errors import Invalid
from afterword.support.text_io import read_user_text
from afterword.text.strings import clip

_MAX_BYTES = 1024 * 1024


def read_steps(file: str) -> list[dict[str, Any]]:
    """Return the steps in a file, or on standard input for `-`."""
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    fix = "It should be a list of steps in YAML or JSON, each with a key and a title, in at most 1 MiB."
    if len(data) > _MAX_BYTES:
        raise Invalid(f"{file} is too large.", fix=fix)
    try:
        content = read_user_text(data)
        try:
            found = msgspec.json.decode(content)
        except msgspec.DecodeError:
            # Every value as text, so that a title such as `no` or `1.10` stays as it was written.
            found = yaml.load(content, yaml.BaseLoader)
        listed = found.get("steps") if isinstance(found, dict) else found
        if any(size > 2 * _MAX_BYTES for size in accumulate(_sizes(listed))):
            raise ValueError("its aliases stand for too much text")
        steps = msgspec.convert(listed, list[dict[str, str | int | list[str] | None]])
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Invalid(f"{file} cannot be read: {clip(str(error), 300)}.", fix=fix) from error
    return [
        {name: _convert_field(name, value) for name, value in step.items() if value not in ("", None)} for step in steps
    ]


def _sizes(value: object) -> Iterator[int]:
    """Yield the size of each value within it, as often as aliases repeat it."""
    yield 1 + (len(value) if isinstance(value, str) else 0)
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for inner in value:
            yield from _sizes(inner)


def _convert_field(name: str, value: Any) -> Any:
    if name in ("priority", "wait_seconds") and isinstance(value, str) and re.fullmatch("[0-9]{1,12}", value):
        return int(value)
    return [value] if name == "needs" and isinstance(value, str) else value
