"""The local store's reads. All come from the index."""

from datetime import datetime
from typing import NamedTuple

from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.model.project import Project
from afterword.model.session import Session
from afterword.store.local.database import Database, Row
from afterword.store.local.entries import PageState
from afterword.store.local.indexer import decode_event, decode_page, decode_session


class KnownFile(NamedTuple):
    memory: str
    expected: str
    redacted: bool


class Reader:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _rows(self, sql: str, *values: object) -> list[Row]:
        return self._database.read(sql, values)

    def _column(self, sql: str, *values: object) -> list[str]:
        return [row[0] for row in self._rows(sql, *values)]

    def project(self, name_or_id: str) -> Project | None:
        rows = self._rows("SELECT id, name FROM projects WHERE id = ?1 OR name = ?1 ORDER BY id != ?1", name_or_id)
        return Project(*rows[0]) if rows else None

    def projects(self) -> list[Project]:
        return [Project(*row) for row in self._rows("SELECT id, name FROM projects ORDER BY name")]

    def project_in_folder(self, folder: str) -> str | None:
        return next(iter(self._column("SELECT id FROM projects WHERE folder = ?1 OR name = ?1", folder)), None)

    def alias_target(self, key: str) -> str | None:
        return next(iter(self._column("SELECT project FROM aliases WHERE key = ?", key)), None)

    def aliases(self, project: str) -> list[str]:
        return self._column("SELECT key FROM aliases WHERE project = ?", project)

    def session(self, project: str, session: str) -> Session | None:
        rows = self._column("SELECT data FROM sessions WHERE id = ? AND project = ?", session, project)
        return decode_session(rows[0]) if rows else None

    def project_of_session(self, agent: str, session: str) -> str | None:
        return next(iter(self._column("SELECT project FROM sessions WHERE id = ? AND agent = ?", session, agent)), None)

    def sessions(self, project: str, *, owner: str, limit: int) -> list[Session]:
        sql = "SELECT data FROM sessions WHERE project = ? AND prompted AND owner = ? ORDER BY last_active DESC LIMIT ?"
        return [decode_session(data) for data in self._column(sql, project, owner, limit)]

    def unconsolidated(self) -> list[Session]:
        return [decode_session(data) for data in self._column("SELECT data FROM sessions WHERE unconsolidated")]

    def events(self, project: str, session: str) -> list[Event]:
        sql = "SELECT data FROM events WHERE project = ? AND session = ? ORDER BY time, number"
        return [decode_event(data) for data in self._column(sql, project, session)]

    def events_by_id(self, event: str) -> list[Event]:
        return [decode_event(data) for data in self._column("SELECT data FROM events WHERE id = ?", event)]

    def file_events(self, project: str, path: str, limit: int) -> list[Event]:
        sql = """SELECT data FROM event_files AS f JOIN events ON number = f.event
                 WHERE f.project = ? AND f.path = ? ORDER BY f.time DESC, f.event DESC LIMIT ?"""
        return [decode_event(data) for data in self._column(sql, project, path, limit)]

    def memory(self, memory: str) -> Memory | None:
        return state.memory if (state := self.page(memory)) else None

    def curated_memories(self, project: str, at: datetime, limit: int) -> list[Memory]:
        sql = """SELECT data FROM memories WHERE project = ? AND live AND curated AND (expires IS NULL OR expires > ?)
                 ORDER BY pinned DESC, importance DESC, created DESC, number DESC LIMIT ?"""
        return [decode_page(data).memory for data in self._column(sql, project, at.timestamp(), limit)]

    def page(self, memory: str) -> PageState | None:
        rows = self._column("SELECT data FROM memories WHERE id = ?", memory)
        return decode_page(rows[0]) if rows else None

    def unsynced_pages(self) -> list[PageState]:
        return [decode_page(data) for data in self._column("SELECT data FROM memories WHERE unsynced")]

    def known_files(self) -> dict[str, KnownFile]:
        """By path in the wiki."""
        rows = self._rows("SELECT path, id, expected, redacted FROM memories WHERE expected != ''")
        return {path: KnownFile(*rest) for path, *rest in rows}
