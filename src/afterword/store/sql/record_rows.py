"""The index's rows for cards."""

import math
from typing import Any

import msgspec
from msgspec.structs import replace

from afterword.model.errors import Conflict
from afterword.model.versioned_record import VersionedRecord
from afterword.store.protocol import AnyVersionedRecord, UpstreamRecord
from afterword.store.sql.database import Writer

decode_record = msgspec.json.Decoder(AnyVersionedRecord).decode


class CardRows:
    def __init__(self, connection: Writer) -> None:
        self._run = connection.execute

    def save(self, card: VersionedRecord) -> None:
        if card.version != self._version(card) + 1:
            raise Conflict(f"The {card.kind()} {card.id} was changed meanwhile.", fix="Try again.")
        self._put(card)

    def clear(self, project: str) -> bool:
        """Whether there were any."""
        return bool(self._run("DELETE FROM cards WHERE project = ? AND travels RETURNING 1", (project,)).fetchall())

    def merge(self, project: str, into: str) -> None:
        """Where both have a card, that of `into` stays."""
        rows: list[Any] = self._run("SELECT data FROM cards WHERE project = ? ORDER BY number", (project,)).fetchall()
        self._run("DELETE FROM cards WHERE project = ?", (project,))
        for (data,) in rows:
            if not self._version(card := replace(decode_record(data), project=into)):
                self._put(card)

    def _version(self, card: VersionedRecord) -> int:
        sql = "SELECT version FROM cards WHERE kind = ? AND project = ? AND id = ?"
        return int(self._run(sql, (card.kind(), card.project, card.id)).get or 0)

    def _put(self, card: VersionedRecord) -> None:
        ends = card.ends.timestamp() if card.ends else math.inf
        row = (card.kind(), card.project, card.id, card.version, ends, isinstance(card, UpstreamRecord))
        self._run("DELETE FROM cards WHERE kind = ? AND project = ? AND id = ?", row[:3])  # It gets a new number.
        self._run("INSERT INTO cards VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*row, msgspec.json.encode(card)))
