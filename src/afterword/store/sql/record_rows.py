"""Writes the index's rows for versioned records, in the table `cards`."""

import math
from typing import Any

import msgspec
from msgspec.structs import replace

from afterword.model.errors import Conflict
from afterword.model.versioned_record import VersionedRecord
from afterword.store.records import AnyVersionedRecord, UpstreamRecord
from afterword.store.sql.database import Writer

decode_record = msgspec.json.Decoder(AnyVersionedRecord).decode


class RecordRows:
    """The writer of versioned records."""

    def __init__(self, connection: Writer) -> None:
        self._run = connection.execute

    def save(self, record: VersionedRecord) -> None:
        """Store a record's next version. Raise Conflict if it is not the next."""
        if record.version != self._stored_version(record) + 1:
            raise Conflict(f"The {record.kind()} {record.id} was changed meanwhile.", fix="Try again.")
        self._put(record)

    def clear(self, project: str) -> bool:
        """Delete a project's cached upstream records, and return whether there were any."""
        return bool(self._run("DELETE FROM cards WHERE project = ? AND travels RETURNING 1", (project,)).fetchall())

    def merge(self, project: str, into: str) -> None:
        """Move a project's records to another. Where both have one, that of `into` stays."""
        rows: list[Any] = self._run("SELECT data FROM cards WHERE project = ? ORDER BY number", (project,)).fetchall()
        self._run("DELETE FROM cards WHERE project = ?", (project,))
        for (data,) in rows:
            record = replace(decode_record(data), project=into)
            if not self._stored_version(record):
                self._put(record)

    def _stored_version(self, record: VersionedRecord) -> int:
        sql = "SELECT version FROM cards WHERE kind = ? AND project = ? AND id = ?"
        return int(self._run(sql, (record.kind(), record.project, record.id)).get or 0)

    def _put(self, record: VersionedRecord) -> None:
        ends = record.live_until.timestamp() if record.live_until else math.inf
        row = (record.kind(), record.project, record.id, record.version, ends, isinstance(record, UpstreamRecord))
        self._run("DELETE FROM cards WHERE kind = ? AND project = ? AND id = ?", row[:3])  # It gets a new number.
        self._run("INSERT INTO cards VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*row, msgspec.json.encode(record)))
