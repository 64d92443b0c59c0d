"""Reads one project's latest changes from the index. In the journal they may lie far behind those of busier ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from afterword.model.audit import AuditLine
from afterword.model.board import Checkpoint, Lease, Routine, Task
from afterword.model.memory import Actor, Origin
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import decode_event, decode_page
from afterword.store.values import Change

# Everyone who may read a project sees these. A signal may be for one user.
_BOARD_ACTIONS = [record.kind() for record in (Task, Lease, Checkpoint, Routine)]


@dataclass(frozen=True)
class PastChanges:
    """The parts of one user's `Reader`. `visible` and `own` are SQL conditions on a row's owner and role."""

    rows: Callable[..., list[Row]]
    visible: str
    own: str

    def before(self, project: str, moment: datetime, limit: int) -> list[Change]:
        """Return the last changes to events, memories and the board before a time, in order and without cursors."""
        values = {"project": project, "before": moment.timestamp(), "limit": limit}
        changes = [*self._events(values), *self._memories(values), *self._board(values)]
        return sorted(changes, key=lambda change: change.time)[-limit:]

    def _events(self, values: dict[str, object]) -> Iterator[Change]:
        sql = f"""SELECT stored, owner, role, data FROM events
                  WHERE project = :project AND {self.own} AND stored < :before ORDER BY number DESC LIMIT :limit"""
        for stored, user, role, data in reversed(self.rows(sql, **values)):
            actor = Actor(user, Origin.AGENT, role=role)
            yield Change("", datetime.fromtimestamp(stored, UTC), actor, decode_event(data))

    def _memories(self, values: dict[str, object]) -> Iterator[Change]:
        current = f"SELECT data FROM memories WHERE id = versions.id AND project = :project AND {self.visible}"
        sql = f"""SELECT since, actor, ({current}) FROM versions
                  WHERE project = (SELECT number FROM projects WHERE id = :project) AND {self.visible}
                  AND since < :before ORDER BY number DESC LIMIT :limit"""
        for since, encoded_actor, data in reversed(self.rows(sql, **values)):
            if data:
                actor = msgspec.json.decode(encoded_actor, type=Actor)
                yield Change("", datetime.fromtimestamp(since, UTC), actor, decode_page(data).memory)

    def _board(self, values: dict[str, object]) -> Iterator[Change]:
        sql = """SELECT time, actor, origin, role, project, action, subject, detail FROM audit
                 WHERE project = :project AND action IN :actions AND time < :before ORDER BY number DESC LIMIT :limit"""
        for time, user, origin, role, *line in reversed(self.rows(sql, actions=_BOARD_ACTIONS, **values)):
            actor = Actor(user, Origin(origin), role=role)
            yield Change("", datetime.fromtimestamp(time, UTC), actor, AuditLine(*line))
