"""What a project has gained since a cursor, for the servers that share it.

A cursor is a witness, and then the last number that was read of each table. The witness tells an index that was
rebuilt, or put back from a backup, and so has given its numbers to other rows.
"""

import re
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from afterword.model.session import Claim
from afterword.model.versioned_record import VersionedRecord
from afterword.store.protocol import ChangeBatch, UpstreamRecord
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import decode_event, decode_page
from afterword.store.sql.record_rows import decode_record
from afterword.text.strings import digest

_CURSOR = re.compile(r"([0-9]{1,15})-([0-9]{1,15})-\w+((?:\.[0-9]{1,15}){4})")
_ROWS, _BYTES = 200, 2 * 1024 * 1024
_TABLES = ("events", "claims", "memories", "cards")


class ChangeFeed:
    def __init__(
        self, rows: Callable[..., list[Row]], sees_record: Callable[[VersionedRecord], bool], *, seen: str, own: str
    ) -> None:
        """All four come from one user's reader. `seen` and `own` are its SQL conditions on a row's owner and role."""
        self._rows, self._sees_card, self._seen, self._own = rows, sees_record, seen, own

    def is_valid_cursor(self, cursor: str) -> bool:
        match = _CURSOR.fullmatch(cursor)
        return bool(match and cursor == self._witness(int(match[1]), int(match[2])) + match[3])

    def count_project_changes(self, project: str, cursor: str) -> int:
        marks, total = self._marks(cursor), 0
        for table in _TABLES[:-1]:
            sql = f"SELECT count(*) FROM {table} WHERE {self._is_news(table)}"
            total += sum(count for (count,) in self._rows(sql, project=project, start=marks.get(table, 0)))
        return total

    def project_changes(self, project: str, cursor: str) -> ChangeBatch:
        marks = self._marks(cursor)
        reached = dict.fromkeys(_TABLES, 0) | marks
        # At one instant, so that nothing is given before what it builds on.
        lasts = ", ".join(f"(SELECT coalesce(max(number), 0) FROM {table})" for table in ("audit", *_TABLES))
        [(audited, *ends)] = self._rows(f"SELECT {lasts}")
        found: dict[str, list[str]] = {table: [] for table in _TABLES}
        room, is_more = _BYTES, False
        for table, end in zip(_TABLES, ends, strict=True):
            sql = f"""SELECT number, data FROM {table} WHERE {self._is_news(table)} AND number <= :end
                      ORDER BY number LIMIT {_ROWS}"""
            start = reached[table]
            for number, data in self._rows(sql, project=project, start=start, end=end) if start < end else ():
                found[table].append(data)
                reached[table], room = number, room - len(data)
                if is_more := room < 0 or len(found[table]) == _ROWS:
                    break
            if is_more:
                break
            reached[table] = end
        cards = (card for card in map(decode_record, found["cards"]) if isinstance(card, UpstreamRecord))
        return ChangeBatch(
            cursor=".".join([self._witness(audited, ends[0]), *map(str, reached.values())]),
            is_anew=not marks,
            is_more=is_more,
            events=[decode_event(data) for data in found["events"]],
            claims=[replace(msgspec.json.decode(data, type=Claim), project=project) for data in found["claims"]],
            memories=[decode_page(data).memory for data in found["memories"]],
            cards=[card for card in cards if self._sees_card(card)],
        )

    def _is_news(self, table: str) -> str:
        seen = {"memories": self._seen, "cards": "travels"}.get(table, self._own)
        return f"project = :project AND {seen} AND number > :start"

    def _marks(self, cursor: str) -> dict[str, int]:
        """Return the last number that was read of each table, or nothing for a cursor that no longer holds."""
        return dict(zip(_TABLES, map(int, cursor.split(".")[1:]), strict=True)) if self.is_valid_cursor(cursor) else {}

    def _witness(self, audited: int, event: int) -> str:
        """Return a digest of the index's state at two rows. Every write is an event, or has a line in the audit log."""
        sql = """SELECT build, (SELECT time FROM audit WHERE number = :audited),
                        (SELECT stored FROM events WHERE number = :event) FROM state"""
        return f"{audited}-{event}-{digest(*map(str, self._rows(sql, audited=audited, event=event)[0]))}"
