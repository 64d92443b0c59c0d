"""Writes and reads the index's rows for what agents were told, in the table `tellings`. Nothing searches it."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from afterword.model.retention import last_expired
from afterword.model.session import Session
from afterword.model.telling import Part, Telling, TellingKind, ToldTotals, Undelivered
from afterword.store.sql.database import Row, Writer

_decode_telling = msgspec.json.Decoder(Telling).decode
_decode_parts = msgspec.json.Decoder(tuple[Part, ...]).decode
_NO_PARTS = b"[]"


class TellingRows:
    """The writer of tellings."""

    def __init__(self, connection: Writer) -> None:
        self._run = connection.execute

    def add(self, telling: Telling, session: Session) -> None:
        whose = (session.project, session.id, session.owner, session.role)
        facts = (telling.call, telling.time.timestamp(), telling.kind, telling.tokens, bool(telling.parts))
        encoded = (msgspec.json.encode(replace(telling, parts=())), msgspec.json.encode(telling.parts))
        self._run("INSERT INTO tellings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*whose, *facts, *encoded))

    def remove(self, undelivered: Undelivered) -> list[tuple[str, Telling]]:
        """Delete the tellings of a hook's call, and return each, without its parts, after its owner."""
        sql = "DELETE FROM tellings WHERE project = ? AND session = ? AND hook_call = ? RETURNING owner, data"
        rows = self._run(sql, (undelivered.project, undelivered.session, undelivered.call)).fetchall()
        return [(owner, _decode_telling(data)) for owner, data in rows]

    def move(self, project: str, session: str, into: str) -> None:
        """Move a session's tellings to another project."""
        self._run("UPDATE tellings SET project = ? WHERE project = ? AND session = ?", (into, project, session))

    def prune(self, before: datetime) -> None:
        """Erase the text of those whose retention time is over. Their counts stay."""
        rows = self._run("SELECT number, time FROM tellings WHERE has_text ORDER BY number").fetchall()
        if last := last_expired(((number, datetime.fromtimestamp(time, UTC)) for number, time in rows), before):
            sql = "UPDATE tellings SET has_text = FALSE, parts = ? WHERE has_text AND number <= ?"
            self._run(sql, (_NO_PARTS, last))


class TellingQueries:
    """Reads the tellings of one user's sessions."""

    def __init__(self, rows: Callable[..., list[Row]], *, own: str) -> None:
        """Take the parts of one user's `Reader`. `own` is an SQL condition on a row's owner and role."""
        self._rows = rows
        self._own = own

    def of_session(self, project: str, session: str, offset: int, limit: int) -> list[Telling]:
        sql = f"""SELECT data, parts FROM tellings INDEXED BY tellings_in_session
                  WHERE project = :project AND session = :session AND {self._own}
                  ORDER BY time, number LIMIT :limit OFFSET :offset"""
        rows = self._rows(sql, project=project, session=session, limit=limit, offset=offset)
        return [replace(_decode_telling(data), project=project, parts=_decode_parts(parts)) for data, parts in rows]

    def latest_sessions(self, project: str, after: str, limit: int) -> list[str]:
        mark = "SELECT max(time) FROM tellings WHERE project = :project AND session = :after"
        sql = f"""SELECT session FROM tellings AS t WHERE project = :project AND {self._own}
                  {f"AND time < ({mark})" if after else ""}
                  AND number = (SELECT number FROM tellings WHERE project = :project AND session = t.session
                                ORDER BY time DESC, number DESC LIMIT 1)
                  ORDER BY time DESC LIMIT :limit"""
        return [session for (session,) in self._rows(sql, project=project, after=after, limit=limit)]

    def totals(self, project: str, sessions: Sequence[str]) -> dict[str, ToldTotals]:
        counts = ", ".join(f"count(*) FILTER (WHERE kind = '{kind}')" for kind in TellingKind)
        sql = f"""SELECT session, max(time), {counts}, sum(tokens) FROM tellings INDEXED BY tellings_in_session
                  WHERE project = :project AND session IN :ids AND {self._own} GROUP BY session"""
        return {
            session: ToldTotals(session, datetime.fromtimestamp(last, UTC), briefs, hints, notices, int(tokens))
            for session, last, briefs, hints, notices, tokens in self._rows(sql, project=project, ids=list(sessions))
        }
