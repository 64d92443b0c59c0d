"""Tolerant reading of agents' JSON: a field that is missing, or of another type, is simply empty."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

MAX_LINE = 64 * 1024 * 1024
TAIL_BYTES = 1024 * 1024


class Payload:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    @classmethod
    def parse(cls, text: str | bytes) -> "Payload":
        try:
            return cls(json.loads(text.decode(errors="replace") if isinstance(text, bytes) else text))
        except (ValueError, RecursionError):
            return cls(None)

    def __getitem__(self, key: str) -> "Payload":
        return Payload(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Payload"]:
        return map(Payload, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    def text(self, *keys: str) -> str:
        """The first of these fields that holds text."""
        for key in keys if isinstance(self.value, dict) else ():
            if isinstance(value := self.value.get(key), str) and value:
                return value
        return ""

    def number(self, key: str) -> int | None:
        value = self[key].value
        return value if type(value) is int and abs(value) < 2**63 else None

    def time(self, key: str) -> datetime | None:
        try:
            moment = datetime.fromisoformat(self.text(key))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            return None

    def decoded(self) -> "Payload":
        """Some agents send a tool's arguments as JSON inside a string."""
        return Payload.parse(self.value) if isinstance(self.value, str) else self

    def content(self, depth: int = 0) -> str:
        """The text of a message or a tool's result, in any of the usual shapes."""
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


def recent_records(path: str, *, holding: str = "") -> list[Payload]:
    """The last records of a transcript that its agent may still be writing. Empty if it cannot be read."""
    try:
        if not path or not Path(path).is_file():
            return []
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, 2) - TAIL_BYTES))
            lines = file.read().split(b"\n")
    except (OSError, ValueError):
        return []
    wanted = holding.encode(errors="replace")
    return [record for line in lines if wanted in line and (record := Payload.parse(line))]
