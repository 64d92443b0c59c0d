"""The reads that only the server's own work makes. They see everything."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from datetime import date, datetime
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.audit import AuditEntry, AuditQuery
from afterword.model.lookup_keys import OPEN_EPISODE
from afterword.model.memory import SUMMARY_TYPES, Memory, MemoryType, Origin
from afterword.model.session import Session
from afterword.model.visibility import EVERYTHING
from afterword.store.sql.database import Database
from afterword.store.sql.entries import PageState
from afterword.store.sql.indexer import GENERATION, decode_page, decode_session
from afterword.store.sql.reader import Reader, from_timestamp
from afterword.store.values import JobState, Measure, SessionTotals
from afterword.text.strings import caseless

_AUDIT_ROWS_AT_ONCE = 1000
# The tables that hold whole records, each with its key.
CONTENTS = {
    "events": ("id", "project"),
    "memories": ("id",),
    "sessions": ("id", "project"),
    "cards": ("kind", "project", "id"),
}
# A file that holds a secret stays out of git, and its name may hold it too.
_LISTABLE = "owner IN ('', :owner) AND expected != '' AND NOT redacted"


class KnownFile(NamedTuple):
    """What the index knows of a file in the wiki: its memory's id, and the hash that it should have."""

    memory: str
    expected: str
    redacted: bool
    is_personal: bool


class ProjectFolder(NamedTuple):
    """A project with its folder in the wiki, and the number of its last changed memory."""

    id: str
    name: str
    folder: str
    last_memory: int


class SystemQueries(Reader):
    """A `Reader` without limits, with the queries that no user makes."""

    def __init__(self, database: Database) -> None:
        super().__init__(database, EVERYTHING)

    def former_folders(self) -> dict[str, str]:
        """Return the folders of renamed and merged projects, each with the one that has taken its place."""
        sql = """SELECT former.folder, projects.folder FROM former JOIN projects ON id = project
                 WHERE former.folder NOT IN (SELECT folder FROM projects)"""
        return dict(self._rows(sql))

    def merged_projects(self) -> dict[str, str]:
        """Return the ids of merged projects, each with the id of the one that it went into."""
        return dict(self._rows("SELECT name, project FROM former WHERE is_id"))

    def folder(self, project: str) -> str:
        return self._column("SELECT folder FROM projects WHERE id = :project", project=project)[0]

    def project_folders(self) -> list[ProjectFolder]:
        sql = """SELECT id, name, folder, (SELECT coalesce(max(number), 0) FROM memories WHERE project = projects.id)
                 FROM projects"""
        return [ProjectFolder(*row) for row in self._rows(sql)]

    def changed_memories(self, project: str, after: int) -> list[str]:
        """Return the ids of the memories that changed after the one with this number."""
        sql = "SELECT id FROM memories WHERE project = :project AND number > :after"
        return self._column(sql, project=project, after=after)

    def memories_linking_to(self, memory: str) -> list[str]:
        """Return the ids of the memories in any project that link to this one by its id."""
        sql = "SELECT memory FROM links WHERE project IN (SELECT id FROM projects) AND name = :id"
        return self._column(sql, id=memory)

    def newest_pages(self, project: str, owner: str, type: MemoryType, limit: int) -> list[Memory]:
        """Return the live memories of a type that an index may list: shared ones, and those of `owner`."""
        sql = f"""SELECT data FROM memories WHERE project = :project AND type = :type AND live = TRUE AND {_LISTABLE}
                  ORDER BY created DESC, id DESC LIMIT :limit"""
        return self._memories(sql, project=project, owner=owner, type=type, limit=limit)

    def pinned_pages(self, project: str, owner: str, limit: int) -> list[Memory]:
        """Return the pinned memories that an index may list, the newest first."""
        sql = f"""SELECT data FROM memories WHERE project = :project AND pinned = TRUE AND live AND curated
                  AND {_LISTABLE} ORDER BY +created DESC, id DESC LIMIT :limit"""
        return self._memories(sql, project=project, owner=owner, limit=limit)

    def open_episodes(self, project: str, owner: str, limit: int) -> list[Memory]:
        """Return the pages of open episodes that an index may list, the last begun first."""
        sql = f"""SELECT data FROM cues CROSS JOIN memories
                  WHERE id = memory AND cue = :cue AND cues.project = :project AND {_LISTABLE}
                  ORDER BY cues.created DESC, memory DESC LIMIT :limit"""
        return self._memories(sql, project=project, owner=owner, cue=OPEN_EPISODE, limit=limit)

    def _memories(self, sql: str, **values: object) -> list[Memory]:
        return [decode_page(data).memory for data in self._column(sql, **values)]

    def project_in_folder(self, folder: str) -> str | None:
        sql = "SELECT id FROM projects WHERE folder = :folder OR name = :folder"
        return next(iter(self._column(sql, folder=folder)), None)

    def active_sessions(self, since: datetime) -> list[Session]:
        sql = "SELECT data FROM sessions WHERE prompted AND last_active >= :since ORDER BY last_active"
        return [decode_session(data) for data in self._column(sql, since=since.timestamp())]

    def unconsolidated(self) -> list[Session]:
        return [decode_session(data) for data in self._column("SELECT data FROM sessions WHERE unconsolidated")]

    def consolidated_after(self, project: str, owner: str, time: datetime) -> list[Session]:
        sql = """SELECT data FROM sessions WHERE project = :project AND owner = :owner AND prompted
                 AND last_active > :time AND NOT unconsolidated"""
        return [decode_session(data) for data in self._column(sql, project=project, owner=owner, time=time.timestamp())]

    def session_totals(self) -> list[SessionTotals]:
        sql = """SELECT project, owner, count(*), sum(CASE WHEN unconsolidated THEN 0 ELSE events END),
                        sum(events - derived), (SELECT max(number) FROM memories WHERE project = s.project)
                 FROM sessions AS s WHERE prompted GROUP BY project, owner ORDER BY max(last_active) DESC"""
        rows = self._rows(sql)
        return [SessionTotals(project, owner, *(int(each or 0) for each in sums)) for project, owner, *sums in rows]

    def summaries_after(self, project: str, number: int) -> Iterator[Memory]:
        return (state.memory for _, state in self.pages_after(number, project) if state.memory.type in SUMMARY_TYPES)

    def underived(self, behind: int, limit: int, locked: Collection[str]) -> list[Session]:
        sql = """SELECT data FROM sessions
                 WHERE events != derived AND (NOT unconsolidated OR events - derived >= :behind)
                 AND (project, id) NOT IN (SELECT project, session FROM pruned_sessions)
                 AND NOT project IN :locked ORDER BY last_active DESC LIMIT :limit"""
        return [decode_session(data) for data in self._column(sql, behind=behind, limit=limit, locked=list(locked))]

    def generation(self) -> str:
        return self._column(GENERATION)[0]

    def working_days(self, project: str) -> list[date]:
        sql = "SELECT DISTINCT floor(last_active / 86400) FROM sessions WHERE project = :project AND prompted"
        return sorted(from_timestamp(day * 86400).date() for (day,) in self._rows(sql, project=project))

    def jobs(self) -> dict[str, JobState]:
        rows = self._rows("SELECT * FROM jobs")
        return {
            name: JobState(from_timestamp(first), from_timestamp(last), outcome) for name, first, last, outcome in rows
        }

    def llm_spending(self, day: date) -> dict[str, int]:
        return self.measure_totals("", Measure.SPENT, str(day)).get(str(day), {})

    def audit(self, query: AuditQuery) -> list[AuditEntry]:
        if not query.text:
            return self._audit_page(query)
        # The databases ignore the case of ASCII letters only, so they narrow it down, and the rest is done here.
        wanted = caseless(query.text)
        page_query = replace(query, limit=max(query.limit, _AUDIT_ROWS_AT_ONCE))
        found: list[AuditEntry] = []
        while True:
            page = self._audit_page(page_query)
            found += [each for each in page if wanted in caseless(f"{each.subject} {each.detail}")]
            if len(found) >= query.limit or len(page) < page_query.limit:
                return found[: query.limit]
            page_query = replace(page_query, before=page[-1].number)

    def _audit_page(self, query: AuditQuery) -> list[AuditEntry]:
        """Return the entries that match the query, if anything may stand for the text's characters outside ASCII."""
        escaped = re.sub("([!%_])", r"!\1", unicodedata.normalize("NFC", query.text))
        conditions = {
            "actor = :actor": query.user,
            "project = :project": query.project,
            "action = :action": query.action,
            "lower(subject || ' ' || detail) LIKE lower(:text) ESCAPE '!'": query.text,
            "time >= :since": query.since,
            "time <= :until": query.until,
            "number < :before": query.before,
        }
        where = " AND ".join(condition for condition, value in conditions.items() if value) or "TRUE"
        rows = self._rows(
            f"SELECT * FROM audit WHERE {where} ORDER BY number DESC LIMIT :limit",
            actor=query.user,
            project=query.project,
            action=query.action,
            text="%" + re.sub(r"[^ -~]+", "%", escaped) + "%",
            since=query.since.timestamp() if query.since else None,
            until=query.until.timestamp() if query.until else None,
            before=query.before,
            limit=query.limit,
        )
        return [
            AuditEntry(
                number=number,
                time=from_timestamp(time),
                user=user,
                origin=Origin(origin),
                role=role,
                project=project,
                action=action,
                subject=subject,
                detail=detail,
            )
            for number, time, user, origin, role, project, action, subject, detail in rows
        ]

    def page(self, memory: str) -> PageState | None:
        return next(map(decode_page, self._column("SELECT data FROM memories WHERE id = :id", id=memory)), None)

    def pages_after(self, number: int, project: str = "") -> Iterator[tuple[int, PageState]]:
        """Yield the pages that changed after the one with this number, each with its own number."""
        within = "AND project = :project" if project else ""
        sql = f"SELECT number, data FROM memories WHERE number > :last {within} ORDER BY number LIMIT 500"
        while rows := self._rows(sql, last=number, project=project):
            number = rows[-1][0]
            yield from ((each, decode_page(data)) for each, data in rows)

    def contents(self, table: str) -> Iterator[bytes]:
        """Yield the encoded records of one of the `CONTENTS` tables."""
        return (data for _, data in self.keyed_contents(table))

    def keyed_contents(self, table: str) -> Iterator[tuple[tuple[str, ...], bytes]]:
        """Yield the keys and encoded records of one of the `CONTENTS` tables, in the order of the keys."""
        key = ", ".join(CONTENTS[table])
        last = [""] * len(CONTENTS[table])
        placeholders = ", ".join("?" * len(last))
        sql = f"SELECT data, {key} FROM {table} WHERE ({key}) > ({placeholders}) ORDER BY {key} LIMIT 2000"
        while rows := self._database.read(sql, last):
            last = list(rows[-1][1:])
            yield from ((row[1:], row[0]) for row in rows)

    def passage_totals(self) -> tuple[int, int]:
        """Count the passages, and their terms."""
        [(count, terms)] = self._rows("SELECT count(*), CAST(coalesce(sum(length), 0) AS BIGINT) FROM passages")
        return count, terms

    def passage_hashes(self) -> set[int]:
        """Return the hashes of all texts that get a vector."""
        return {hash for (hash,) in self._rows("SELECT hash FROM passages WHERE tier IS NOT NULL")}

    def unsynced_pages(self) -> list[PageState]:
        """Return the pages that are not yet known to be safely on disk."""
        return [decode_page(data) for data in self._column("SELECT data FROM memories WHERE unsynced")]

    def known_files(self) -> dict[str, KnownFile]:
        """Return the files that the wiki should have, by path."""
        rows = self._rows("SELECT path, id, expected, redacted, owner != '' FROM memories WHERE expected != ''")
        return {row[0]: KnownFile._make(row[1:]) for row in rows}
