"""The local store's reads. All come from the index."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from afterword.model.event import Event
from afterword.model.fading import Activity
from afterword.model.memory import LIVE, Memory, MemoryType, Origin, Repeat, Status
from afterword.model.project import Project
from afterword.model.session import Session
from afterword.store.local.database import Database, Row
from afterword.store.local.entries import PageState
from afterword.store.local.indexer import COMMIT_PREFIX, decode_event, decode_page, decode_session
from afterword.store.local.search_rows import MOVED, decode_memory
from afterword.store.protocol import JobState, Measure, Version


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
        sql = "SELECT id, projects.name FROM former JOIN projects ON id = project WHERE former.name = ?"
        return next((Project(*row) for row in rows or self._rows(sql, name_or_id)), None)

    def former_names(self, project: str) -> list[str]:
        return self._column("SELECT name FROM former WHERE project = ? AND NOT is_id ORDER BY name", project)

    def former_folders(self) -> dict[str, str]:
        """Each with the folder that has taken its place."""
        sql = """SELECT former.folder, projects.folder FROM former JOIN projects ON id = project
                 WHERE former.folder NOT IN (SELECT folder FROM projects)"""
        return dict(self._rows(sql))

    def merged_projects(self) -> dict[str, str]:
        return dict(self._rows("SELECT name, project FROM former WHERE is_id"))

    def project_counts(self, project: str) -> tuple[int, int]:
        by_status = self.tallies(project, Measure.MEMORIES)
        [(sessions,)] = self._rows("SELECT count(*) FROM sessions WHERE project = ? AND worked", project)
        return sum(sum(by_status.get(status, {}).values()) for status in LIVE), sessions

    def folder(self, project: str) -> str:
        return self._column("SELECT folder FROM projects WHERE id = ?", project)[0]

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

    def newest_sessions(self, project: str, *, owner: str, after: str, limit: int) -> list[Session]:
        older = "(last_active, id) < (SELECT last_active, id FROM sessions WHERE id = ?3 AND project = ?1)"
        sql = f"""SELECT data FROM sessions WHERE project = ?1 AND worked AND owner = ?2 AND {older if after else 1}
                  ORDER BY last_active DESC, id DESC LIMIT ?4"""
        return [decode_session(data) for data in self._column(sql, project, owner, after, limit)]

    def active_sessions(self, since: datetime) -> list[Session]:
        sql = """SELECT data FROM sessions WHERE project IN (SELECT id FROM projects) AND prompted AND last_active >= ?
                 ORDER BY last_active"""
        return [decode_session(data) for data in self._column(sql, since.timestamp())]

    def unconsolidated(self) -> list[Session]:
        return [decode_session(data) for data in self._column("SELECT data FROM sessions WHERE unconsolidated")]

    def events(self, project: str, session: str, *, offset: int = 0, limit: int = -1) -> list[Event]:
        sql = "SELECT data FROM events WHERE project = ? AND session = ? ORDER BY time, number LIMIT ? OFFSET ?"
        return [decode_event(data) for data in self._column(sql, project, session, limit, offset)]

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
                 ORDER BY pinned DESC, fresh DESC, importance DESC, created DESC, number DESC LIMIT ?"""
        return [decode_page(data).memory for data in self._column(sql, project, at.timestamp(), limit)]

    def memories(self, project: str) -> Iterator[Memory]:
        sql, last = "SELECT id, data FROM memories WHERE +project = ? AND id > ? ORDER BY id LIMIT 1000", ""
        while rows := self._rows(sql, project, last):
            last = rows[-1][0]
            yield from (decode_page(data).memory for _, data in rows)

    def newest_memories(
        self, project: str, *, type: MemoryType | None, status: Status | None, pinned: bool, after: str, limit: int
    ) -> list[Memory]:
        conditions = [
            "project = ?1 AND live = ?2",
            "type = ?3" if type else "curated = 1 AND curated",
            *(["status = ?4"] if status else []),
            *(["pinned = 1 AND live"] if pinned else []),
            *(["(created, id) < (SELECT created, id FROM memories WHERE id = ?5)"] if after else []),
        ]
        order = "+created" if pinned else "created"  # There are few of those, and they have an index of their own.
        sql = f"SELECT data FROM memories WHERE {' AND '.join(conditions)} ORDER BY {order} DESC, id DESC LIMIT ?6"
        rows = self._column(sql, project, status in (None, *LIVE), type, status, after, limit)
        return [decode_page(data).memory for data in rows]

    def cued(self, project: str | None, cues: Sequence[str], at: datetime, limit: int) -> list[Memory]:
        sql = f"""SELECT data FROM cues CROSS JOIN memories ON id = memory
                  WHERE {"cue = ?1 ->> 0" if len(cues) == 1 else "cue IN (SELECT value FROM json_each(?1))"}
                  AND {"cues.project = ?3" if project else "?3 IS NULL"} AND (expires IS NULL OR expires > ?2)
                  ORDER BY cues.created DESC LIMIT ?4"""
        rows = self._column(sql, json.dumps(cues), at.timestamp(), project, limit)
        return [decode_page(data).memory for data in dict.fromkeys(rows)]

    def activity(self, memories: Sequence[str]) -> dict[str, Activity]:
        rows = self._rows(
            "SELECT * FROM activity WHERE memory IN (SELECT value FROM json_each(?))", json.dumps(memories)
        )
        return {id: Activity(_moment(at), reads, repeats, bool(faded)) for id, at, reads, repeats, faded in rows}

    def repeats(self, memory: str) -> list[Repeat]:
        return [Repeat(*row) for row in self._rows("SELECT * FROM repeats WHERE memory = ? ORDER BY rowid", memory)]

    def versions(self, memory: str) -> list[Version]:
        sql = "SELECT since, author, data FROM versions WHERE id = ? AND status != ? ORDER BY number"
        rows = self._rows(sql, memory, MOVED)
        return [Version(_moment(since), Origin(by), decode_memory(data)) for since, by, data in rows]

    def snapshots(self) -> dict[str, datetime]:
        return {name: _moment(at) for name, at in self._rows("SELECT name, time FROM snapshots ORDER BY rowid")}

    def changed_since(self, snapshot: str) -> dict[str, Memory | None]:
        sql = """WITH mark AS (SELECT version FROM snapshots WHERE name = ?)
                 SELECT id, (SELECT data FROM versions AS old, mark WHERE old.id = new.id AND old.number <= version
                             ORDER BY old.number DESC LIMIT 1)
                 FROM versions AS new, mark WHERE number > version GROUP BY id"""
        return {id: data and decode_memory(data) for id, data in self._rows(sql, snapshot)}

    def commit_events(self, commit: str) -> list[Event]:
        sql = "SELECT data FROM commits JOIN events ON number = event WHERE prefix = ? ORDER BY number"
        return [decode_event(data) for data in self._column(sql, commit[:COMMIT_PREFIX])]

    def session_commits(self, project: str, session: str) -> list[Event]:
        sql = "SELECT data FROM commits AS c JOIN events ON number = event WHERE c.project = ? AND c.session = ?"
        return sorted(map(decode_event, self._column(sql, project, session)), key=lambda event: event.time)

    def working_days(self, project: str) -> list[date]:
        sql = "SELECT DISTINCT date(last_active, 'unixepoch') FROM sessions WHERE project = ? AND prompted ORDER BY 1"
        return [date.fromisoformat(day) for day in self._column(sql, project)]

    def jobs(self) -> dict[str, JobState]:
        rows = self._rows("SELECT * FROM jobs")
        return {name: JobState(_moment(first), _moment(last), outcome) for name, first, last, outcome in rows}

    def tallies(self, project: str, measure: Measure, since: str = "") -> dict[str, dict[str, int]]:
        sql = "SELECT bucket, label, amount FROM tallies WHERE project = ? AND measure = ? AND bucket >= ? AND amount"
        found: dict[str, dict[str, int]] = {}
        for bucket, label, amount in self._rows(sql, project, measure, since):
            found.setdefault(bucket, {})[label] = amount
        return found

    def llm_spending(self, day: date) -> dict[str, int]:
        return self.tallies("", Measure.SPENT, str(day)).get(str(day), {})

    def page(self, memory: str) -> PageState | None:
        rows = self._column("SELECT data FROM memories WHERE id = ?", memory)
        return decode_page(rows[0]) if rows else None

    def unsynced_pages(self) -> list[PageState]:
        return [decode_page(data) for data in self._column("SELECT data FROM memories WHERE unsynced")]

    def known_files(self) -> dict[str, KnownFile]:
        """By path in the wiki."""
        rows = self._rows("SELECT path, id, expected, redacted FROM memories WHERE expected != ''")
        return {path: KnownFile(*rest) for path, *rest in rows}


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
