"""The change feed: what a project has gained since a cursor, for the servers that share it.

A cursor is a checkpoint, and then the last number that was read of each table. The checkpoint reveals an index that
was rebuilt, or restored from a backup, and so has given its numbers to other rows.

A position is always the number of one of the project's own rows. On PostgreSQL, another project's higher number may be
committed first.
"""

import re
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from afterword.model.session import Claim
from afterword.model.versioned_record import VersionedRecord
from afterword.store.records import UpstreamRecord
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import decode_event, decode_page
from afterword.store.sql.record_rows import decode_record
from afterword.store.values import ChangeBatch
from afterword.text.strings import digest

_CURSOR = re.compile(r"((?:[0-9]{1,15}-){4})\w+((?:\.[0-9]{1,15}){4})")
_MAX_BATCH_ROWS = 200  # Of each table.
_MAX_BATCH_BYTES = 2 * 1024 * 1024
_TABLES = ("events", "claims", "memories", "cards")


class ChangeFeed:
    """Reads the changes that one user may see."""

    def __init__(
        self, rows: Callable[..., list[Row]], sees_record: Callable[[VersionedRecord], bool], *, visible: str, own: str
    ) -> None:
        """Take the parts of one user's `Reader`. `visible` and `own` are SQL conditions on a row's owner and role."""
        self._rows = rows
        self._sees_record = sees_record
        self._visible = visible
        self._own = own

    def is_valid_cursor(self, cursor: str) -> bool:
        """Return whether the cursor came from this index as it is now."""
        match = _CURSOR.fullmatch(cursor)
        return bool(match and cursor == self._checkpoint(*map(int, match[1].split("-")[:-1])) + match[2])

    def count_project_changes(self, project: str, cursor: str) -> int:
        """Count the events, claims and memories after a cursor."""
        positions = self._positions(cursor)
        total = 0
        for table in _TABLES[:-1]:
            sql = f"SELECT count(*) FROM {table} WHERE {self._unread_condition(table)}"
            total += sum(count for (count,) in self._rows(sql, project=project, start=positions.get(table, 0)))
        return total

    def project_changes(self, project: str, cursor: str) -> ChangeBatch:
        """Return the next batch after a cursor; with an invalid one, the first batch."""
        positions = self._positions(cursor)
        reached = dict.fromkeys(_TABLES, 0) | positions
        marks, ends = self._last_numbers(project)
        found: dict[str, list[str]] = {table: [] for table in _TABLES}
        budget_bytes = _MAX_BATCH_BYTES
        is_more = False
        for table, end in zip(_TABLES, ends, strict=True):
            sql = f"""SELECT number, data FROM {table} WHERE {self._unread_condition(table)} AND number <= :end
                      ORDER BY number LIMIT {_MAX_BATCH_ROWS}"""
            start = reached[table]
            rows = self._rows(sql, project=project, start=start, end=end) if start < end else []
            for number, data in rows:
                found[table].append(data)
                reached[table] = number
                budget_bytes -= len(data)
                is_more = budget_bytes < 0 or len(found[table]) == _MAX_BATCH_ROWS
                if is_more:
                    break
            if is_more:
                break
            reached[table] = max(start, end)
        records = (record for record in map(decode_record, found["cards"]) if isinstance(record, UpstreamRecord))
        return ChangeBatch(
            cursor=".".join([self._checkpoint(*marks), *map(str, reached.values())]),
            is_anew=not positions,
            is_more=is_more,
            events=[decode_event(data) for data in found["events"]],
            claims=[replace(msgspec.json.decode(data, type=Claim), project=project) for data in found["claims"]],
            memories=[decode_page(data).memory for data in found["memories"]],
            records=[record for record in records if self._sees_record(record)],
        )

    def _last_numbers(self, project: str) -> tuple[list[int], list[int]]:
        """Return the rows for a checkpoint, and the project's last number in each table.

        They are of one instant, so that nothing is given before what it builds on.
        """
        sources = (
            "audit",
            "events",
            "audit WHERE project = :id",
            f"events WHERE project = :id AND {self._own}",
            f"claims WHERE project = :id AND {self._own}",
            "memories WHERE project = :id",
            "cards WHERE project = :id AND travels",
        )
        lasts = ", ".join(f"(SELECT coalesce(max(number), 0) FROM {source})" for source in sources)
        [numbers] = self._rows(f"SELECT {lasts}", id=project)
        return list(numbers[:4]), list(numbers[3:])

    def _unread_condition(self, table: str) -> str:
        """Return the SQL condition for a table's visible rows after the number `:start`."""
        visible = {"memories": self._visible, "cards": "travels"}.get(table, self._own)
        return f"project = :project AND {visible} AND number > :start"

    def _positions(self, cursor: str) -> dict[str, int]:
        """Return the last number that was read of each table, or nothing for a cursor that no longer holds."""
        return dict(zip(_TABLES, map(int, cursor.split(".")[1:]), strict=True)) if self.is_valid_cursor(cursor) else {}

    def _checkpoint(self, audited: int, event: int, own_audited: int, own_event: int) -> str:
        """Return a digest of the index's state at the last rows of the store, and of the project.

        Every write is an event, or has a line in the audit log.
        """
        sql = """SELECT build,
                        (SELECT time FROM audit WHERE number = :audited),
                        (SELECT stored FROM events WHERE number = :event),
                        (SELECT time FROM audit WHERE number = :own_audited),
                        (SELECT stored FROM events WHERE number = :own_event) FROM state"""
        [state] = self._rows(sql, audited=audited, event=event, own_audited=own_audited, own_event=own_event)
        return f"{audited}-{event}-{own_audited}-{own_event}-{digest(*map(str, state))}"
