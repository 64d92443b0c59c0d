"""Reads agents' JSON tolerantly: a field that is missing, or of another type, is empty."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

MAX_LINE_BYTES = 64 * 1024 * 1024
TAIL_BYTES = 1024 * 1024

# In the year 2286. Anything larger counts a smaller unit.
_MAX_MILLISECONDS = 10**13


class Payload:
    """A JSON value of unknown shape. Indexing it and iterating over it never fail."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    @classmethod
    def parse(cls, text: str | bytes) -> "Payload":
        """Parse JSON. Text that is not JSON gives an empty payload."""
        try:
            return cls(json.loads(text.decode(errors="replace") if isinstance(text, bytes) else text))
        except (ValueError, RecursionError):
            return cls(None)

    def __getitem__(self, key: str) -> "Payload":
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return _MISSING if value is None else Payload(value)

    def __iter__(self) -> Iterator["Payload"]:
        return map(Payload, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    def field_names(self) -> list[str]:
        """Return an object's keys, or none for any other value."""
        return list(self.value) if isinstance(self.value, dict) else []

    def text(self, *keys: str) -> str:
        """Return the first of these fields that holds text, or an empty string."""
        if not isinstance(self.value, dict):
            return ""
        for key in keys:
            value = self.value.get(key)
            if isinstance(value, str) and value:
                return value
        return ""

    def number(self, key: str) -> int | None:
        """Return the field if it is an integer that fits in 64 bits."""
        value = self[key].value
        return value if type(value) is int and abs(value) < 2**63 else None

    def time(self, key: str) -> datetime | None:
        """Return the field's ISO 8601 time in UTC. One without a zone is taken as UTC."""
        try:
            moment = datetime.fromisoformat(self.text(key))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            return None

    def ms_time(self, key: str) -> datetime | None:
        """Return the time in UTC of a field that counts milliseconds since 1970."""
        milliseconds = self.number(key) or 0
        return datetime.fromtimestamp(milliseconds / 1000, UTC) if 0 < milliseconds < _MAX_MILLISECONDS else None

    def decoded(self) -> "Payload":
        """Return the JSON inside a string, as some agents send a tool's arguments. Any other value stays as it is."""
        return Payload.parse(self.value) if isinstance(self.value, str) else self

    def content(self, depth: int = 0) -> str:
        """Return the text of a message or a tool's result, in any of the usual shapes."""
        if isinstance(self.value, str):
            return self.value
        if depth > 4:
            return ""
        if isinstance(self.value, list):
            return "\n".join(filter(None, (part.content(depth + 1) for part in self)))
        if any(word in self.text("type").lower() for word in ("image", "audio", "document")) or self["inlineData"]:
            return "[binary data]"
        parts = (self[key] for key in ("text", "content", "stdout", "stderr", "output", "result"))
        return "\n".join(filter(None, (part.content(depth + 1) for part in parts if part)))


# Most fields that a reader asks for are missing.
_MISSING = Payload(None)


def recent_records(path: str, *, containing: str = "") -> list[Payload]:
    """Return the last records of a transcript that its agent may still be writing, or none if it cannot be read.

    Only the lines that contain `containing` are parsed.
    """
    try:
        if not path or not Path(path).is_file():
            return []
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, 2) - TAIL_BYTES))
            lines = file.read().split(b"\n")
    except (OSError, ValueError):
        return []
    wanted = containing.encode(errors="replace")
    return [record for line in lines if wanted in line and (record := Payload.parse(line))]
