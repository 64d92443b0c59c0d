"""A store's reads, limited to what one user may see. All come from the index."""

import math
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from afterword.model import lookup_keys
from afterword.model.decay import Activity
from afterword.model.event import Event
from afterword.model.id_prefixes import MAX_MATCHES
from afterword.model.memory import LIVE, Actor, LinkType, Memory, MemoryType, Repeat, Status
from afterword.model.project import Project
from afterword.model.session import Session
from afterword.model.sharing import Sharing
from afterword.model.telling import Telling, ToldTotals
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store.protocol import C
from afterword.store.sql.change_feed import ChangeFeed
from afterword.store.sql.database import MAX_KEY_CHARS, Database, Row
from afterword.store.sql.indexer import COMMIT_PREFIX_CHARS, decode_event, decode_page, decode_session
from afterword.store.sql.past_changes import PastChanges
from afterword.store.sql.record_rows import decode_record
from afterword.store.sql.search_rows import MOVED, decode_memory
from afterword.store.sql.telling_rows import TellingQueries
from afterword.store.values import Change, ChangeBatch, Edge, Measure, SessionVersion, Version

# A session that lacks its page or its turns.
SESSION_IS_WAITING = "unconsolidated OR events != derived"
_ID_HAS_PREFIX = "id >= :first AND id < :beyond"
_MAX_EVENTS_SKIPPED = 1000


class Reader:
    """The reads of a `ScopedStore`, which documents them."""

    def __init__(self, database: Database, visibility: Visibility) -> None:
        self._database = database
        self.visibility = visibility
        self._user_parameters = {"user": visibility.user, "role": visibility.only_role}
        by_role = " AND role IN ('', :role)" if visibility.only_role else ""
        # Conditions on a row's `owner` and `role`: for what may be shared, and for what never is.
        self._visible = ("TRUE" if visibility.user is None else "owner IN ('', :user)") + by_role
        self._own = ("TRUE" if visibility.user is None else "owner = :user") + by_role

    def _feed(self) -> ChangeFeed:
        return ChangeFeed(self._rows, self.sees_record, visible=self._visible, own=self._own)

    def project_changes(self, project: str, cursor: str) -> ChangeBatch:
        return self._feed().project_changes(project, cursor)

    def count_project_changes(self, project: str, cursor: str) -> int:
        return self._feed().count_project_changes(project, cursor)

    def is_valid_cursor(self, cursor: str) -> bool:
        return self._feed().is_valid_cursor(cursor)

    def past_changes(self, project: str, before: datetime, limit: int) -> list[Change]:
        return PastChanges(self._rows, self._visible, self._own).before(project, before, limit)

    def _rows(self, sql: str, **values: object) -> list[Row]:
        """Run a query with the user's name and role as parameters. One about a hidden project finds nothing."""
        if (project := values.get("project")) and not self.visibility.admits(str(project)):
            return []
        return self._database.read(sql, self._user_parameters | values)

    def _column(self, sql: str, **values: object) -> list[str]:
        return [row[0] for row in self._rows(sql, **values)]

    def _across_projects(self, sql: str, **values: object) -> list[str]:
        """Run a query that selects a project and a value, and return the values of the visible projects."""
        return [wanted for project, wanted in self._rows(sql, **values) if self.visibility.admits(project)]

    def project(self, name_or_id: str) -> Project | None:
        current = "SELECT id, name FROM projects WHERE id = :name OR name = :name ORDER BY id != :name"
        former = "SELECT id, projects.name FROM former JOIN projects ON id = project WHERE former.name = :name"
        rows = self._rows(current, name=name_or_id) or self._rows(former, name=name_or_id)
        return Project(*rows[0]) if rows and self.visibility.admits(rows[0][0]) else None

    def projects(self) -> list[Project]:
        rows = self._rows("SELECT id, name FROM projects ORDER BY name")
        return [Project(*row) for row in rows if self.visibility.admits(row[0])]

    def former_names(self, project: str) -> list[str]:
        sql = "SELECT name FROM former WHERE project = :project AND NOT is_id ORDER BY name"
        return self._column(sql, project=project)

    def project_counts(self, project: str) -> tuple[int, int]:
        sql = f"SELECT count(*) FROM sessions WHERE project = :project AND worked AND {self._own}"
        sessions = sum(count for (count,) in self._rows(sql, project=project))
        by_status = self.measure_totals(project, Measure.MEMORIES)
        pages = sum(by_status.get(status, {}).get(MemoryType.SESSION, 0) for status in LIVE)
        return self._count_live(project) - pages, sessions

    def _count_live(self, project: str) -> int:
        by_status = self.measure_totals(project, Measure.MEMORIES)
        return sum(sum(by_status.get(status, {}).values()) for status in LIVE)

    def alias_target(self, key: str) -> str | None:
        return next(iter(self._across_projects("SELECT project, project FROM aliases WHERE key = :key", key=key)), None)

    def aliases(self, project: str) -> list[str]:
        return self._column("SELECT key FROM aliases WHERE project = :project ORDER BY key", project=project)

    def session(self, project: str, session: str) -> Session | None:
        sql = f"SELECT data FROM sessions WHERE id = :id AND project = :project AND {self._own}"
        return next(map(decode_session, self._column(sql, id=session, project=project)), None)

    def session_of_agent(self, agent: str, session: str) -> Session | None:
        sql = f"SELECT project, data FROM sessions WHERE id = :id AND agent = :agent AND {self._own}"
        return next(map(decode_session, self._across_projects(sql, id=session, agent=agent)), None)

    def project_of_session(self, agent: str, session: str) -> str | None:
        found = self.session_of_agent(agent, session)
        return found.project if found else None

    def sessions(self, project: str, *, limit: int) -> list[Session]:
        sql = f"""SELECT data FROM sessions WHERE project = :project AND prompted AND {self._own}
                  ORDER BY last_active DESC LIMIT :limit"""
        return [decode_session(data) for data in self._column(sql, project=project, limit=limit)]

    def newest_sessions(self, project: str, *, after: str, limit: int) -> list[Session]:
        mark = f"SELECT last_active, id FROM sessions WHERE id = :after AND project = :project AND {self._own}"
        older = f"AND (last_active, id) < ({mark})" if after else ""
        sql = f"""SELECT data FROM sessions WHERE project = :project AND worked AND {self._own} {older}
                  ORDER BY last_active DESC, id DESC LIMIT :limit"""
        return [decode_session(data) for data in self._column(sql, project=project, after=after, limit=limit)]

    def session_versions(self, project: str) -> list[SessionVersion]:
        sql = f"SELECT id, events, continues FROM sessions WHERE project = :project AND prompted AND {self._own}"
        return [SessionVersion(*row) for row in self._rows(sql, project=project)]

    def sessions_stamp(self, project: str) -> object:
        sql = f"""SELECT count(*), sum(events), string_agg(continues, ' ') FROM sessions
                  WHERE project = :project AND prompted AND {self._own}"""
        return self._rows(sql, project=project)

    def forgotten_sessions(self, project: str, at: datetime) -> set[str]:
        sql = f"""SELECT data FROM memories INDEXED BY memories_ending
                  WHERE project = :project AND type = :type AND {self._visible}
                  AND (NOT live OR expires IS NOT NULL) AND (NOT live OR expires <= :at)"""
        rows = self._column(sql, project=project, type=MemoryType.SESSION, at=at.timestamp())
        pages = (decode_page(data).memory for data in rows)
        sessions = ((page, self.session(project, page.session or "")) for page in pages)
        return {session.id for page, session in sessions if session and session.page_id == page.id}

    def turn_log(self, project: str, session: str) -> bytes | None:
        sql = f"""SELECT t.data FROM sessions AS s CROSS JOIN turn_logs AS t
                  WHERE id = :id AND s.project = :project AND t.project = :project AND session = :id AND {self._own}"""
        return next((bytes(data) for (data,) in self._rows(sql, id=session, project=project)), None)

    def segments(self, project: str, sessions: Sequence[str]) -> dict[str, bytes]:
        sql = f"""SELECT id, segments FROM sessions AS s CROSS JOIN turn_logs AS t
                  WHERE id IN :ids AND s.project = :project AND t.project = :project AND session = id
                  AND derived = events AND {self._own}"""
        return {id: bytes(data) for id, data in self._rows(sql, ids=list(sessions), project=project)}

    def roles(self, project: str) -> list[str]:
        sql = "SELECT DISTINCT role FROM sessions WHERE project = :project AND role != '' ORDER BY role"
        return self._column(sql, project=project)

    def events(self, project: str, session: str, *, offset: int = 0, limit: int = 2**62) -> list[Event]:
        def read(direction: str, offset: int, limit: int) -> list[Event]:
            sql = f"""SELECT data FROM events INDEXED BY events_in_session
                      WHERE project = :project AND session = :session AND {self._own}
                      ORDER BY time {direction}, number {direction} LIMIT :limit OFFSET :offset"""
            rows = self._column(sql, project=project, session=session, limit=limit, offset=offset)
            return [decode_event(data) for data in rows]

        # Each event that is skipped costs time, and mostly it is a long session's end that is wanted.
        count = self._count_events(project, session) if offset > _MAX_EVENTS_SKIPPED else 0
        if offset < count < 2 * offset:
            stop = min(offset + limit, count)
            backwards = read("DESC", count - stop, stop - offset)
            if self._count_events(project, session) == count:
                return backwards[::-1]
        return read("ASC", offset, limit)

    def _count_events(self, project: str, session: str) -> int:
        sql = "SELECT events FROM sessions WHERE id = :session AND project = :project"
        return sum(count for (count,) in self._rows(sql, project=project, session=session))

    def events_between(self, project: str, session: str, start: datetime, end: datetime, *, limit: int) -> list[Event]:
        sql = f"""SELECT data FROM events INDEXED BY events_in_session
                  WHERE project = :project AND session = :session AND time BETWEEN :start AND :end AND {self._own}
                  ORDER BY time, number LIMIT :limit"""
        span = {"start": start.timestamp(), "end": end.timestamp()}
        return [decode_event(data) for data in self._column(sql, project=project, session=session, limit=limit, **span)]

    def last_event_time(self, project: str, session: str, start: datetime, end: datetime) -> datetime | None:
        sql = f"""SELECT data FROM events INDEXED BY events_in_session
                  WHERE project = :project AND session = :session AND time BETWEEN :start AND :end AND {self._own}
                  ORDER BY time DESC LIMIT 1"""
        rows = self._column(sql, project=project, session=session, start=start.timestamp(), end=end.timestamp())
        return next((decode_event(data).order for data in rows), None)

    def event_position(self, project: str, session: str, event: str) -> int | None:
        sql = f"""SELECT (SELECT count(*) FROM events INDEXED BY events_in_session
                          WHERE project = :project AND session = :session AND (time, number) < (e.time, e.number))
                  FROM events AS e WHERE id = :id AND project = :project AND session = :session AND +{self._own}"""
        return next((count for (count,) in self._rows(sql, project=project, session=session, id=event)), None)

    def failure_positions(self, project: str, session: str) -> list[int]:
        # Whose session it is, is asked once, so that the events' index alone gives their order.
        sql = """SELECT place FROM (
                     SELECT number, row_number() OVER (ORDER BY time, number) - 1 AS place
                     FROM events INDEXED BY events_in_session WHERE project = :project AND session = :session
                 ) AS placed CROSS JOIN failures WHERE event = number ORDER BY place"""
        rows = self._rows(sql, project=project, session=session) if self.session(project, session) else []
        return [place for (place,) in rows]

    def events_by_id(self, event: str) -> list[Event]:
        sql = f"SELECT project, data FROM events WHERE id = :id AND +{self._own}"
        return [decode_event(data) for data in self._across_projects(sql, id=event)]

    def file_events(self, project: str, path: str, limit: int) -> list[Event]:
        sql = f"""SELECT data FROM event_files AS f CROSS JOIN events
                  WHERE number = f.event AND f.project = :project AND f.path = :path AND {self._own}
                  ORDER BY f.time DESC, f.event DESC LIMIT :limit"""
        return [
            decode_event(data) for data in self._column(sql, project=project, path=path[:MAX_KEY_CHARS], limit=limit)
        ]

    def commit_events(self, commit: str) -> list[Event]:
        sql = f"""SELECT c.project, data FROM commits AS c CROSS JOIN events
                  WHERE number = event AND prefix = :prefix AND {self._own} ORDER BY event"""
        return [decode_event(data) for data in self._across_projects(sql, prefix=commit[:COMMIT_PREFIX_CHARS])]

    def session_commits(self, project: str, session: str) -> list[Event]:
        sql = f"""SELECT data FROM commits AS c CROSS JOIN events
                  WHERE number = event AND c.project = :project AND c.session = :session AND {self._own}"""
        return sorted(map(decode_event, self._column(sql, project=project, session=session)), key=lambda e: e.order)

    def tellings(self, project: str, session: str, *, offset: int, limit: int) -> list[Telling]:
        return TellingQueries(self._rows, own=self._own).of_session(project, session, offset, limit)

    def told_sessions(self, project: str, *, after: str, limit: int) -> list[str]:
        return TellingQueries(self._rows, own=self._own).latest_sessions(project, after, limit)

    def told_totals(self, project: str, sessions: Sequence[str]) -> dict[str, ToldTotals]:
        return TellingQueries(self._rows, own=self._own).totals(project, sessions)

    def dismissal_events(self, project: str) -> list[Event]:
        sql = f"""SELECT data FROM dismissals AS d CROSS JOIN events
                  WHERE number = event AND d.project = :project AND {self._own} ORDER BY time, number"""
        return [decode_event(data) for data in self._column(sql, project=project)]

    def memory(self, memory: str) -> Memory | None:
        sql = f"SELECT project, data FROM memories WHERE id = :id AND {self._visible}"
        return next((decode_page(data).memory for data in self._across_projects(sql, id=memory)), None)

    def memories_by_prefix(self, prefix: str, type: MemoryType | None = None) -> list[Memory]:
        condition = f"{self._visible} AND +type = :type" if type else self._visible
        return [decode_page(data).memory for data in self._by_prefix("memories", prefix, condition, type=type)]

    def events_by_prefix(self, prefix: str) -> list[Event]:
        return [decode_event(data) for data in self._by_prefix("events", prefix, f"+{self._own}")]

    def sessions_by_prefix(self, prefix: str, project: str = "") -> list[Session]:
        condition = f"{self._own} AND +project = :project" if project else self._own
        return [decode_session(data) for data in self._by_prefix("sessions", prefix, condition, project=project)]

    def _by_prefix(self, table: str, prefix: str, condition: str, **values: object) -> list[str]:
        """Return the data of a table's first rows whose ids start with the prefix, and that meet the condition."""
        # Hidden projects are left out before the limit, or their rows could crowd out the visible ones.
        sql = f"""SELECT data FROM {table} WHERE {_ID_HAS_PREFIX} AND +project IN :projects AND {condition}
                  ORDER BY id LIMIT {MAX_MATCHES}"""
        projects = [project.id for project in self.projects()]
        return self._column(sql, **_id_range(prefix), projects=projects, **values) if prefix and projects else []

    def records_by_prefix(self, kind: type[C], prefix: str, project: str = "") -> list[C]:
        sql = f"SELECT data FROM cards WHERE kind = :kind AND project = :project AND {_ID_HAS_PREFIX}"
        return self._visible_records(kind, self._column(sql, kind=kind.kind(), project=project, **_id_range(prefix)))

    def curated_memories(self, project: str, at: datetime, limit: int) -> list[Memory]:
        sql = f"""SELECT data FROM memories WHERE project = :project AND live AND curated AND {self._visible}
                  AND (expires IS NULL OR expires > :at)
                  ORDER BY pinned DESC, fresh DESC, importance DESC, created DESC, number DESC LIMIT :limit"""
        return [decode_page(data).memory for data in self._column(sql, project=project, at=at.timestamp(), limit=limit)]

    def memories(self, project: str) -> Iterator[Memory]:
        sql = f"""SELECT id, data FROM memories WHERE +project = :project AND id > :last AND {self._visible}
                  ORDER BY id LIMIT 1000"""
        last = ""
        while rows := self._rows(sql, project=project, last=last):
            last = rows[-1][0]
            yield from (decode_page(data).memory for _, data in rows)

    def newest_memories(
        self, project: str, *, type: MemoryType | None, status: Status | None, pinned: bool, after: str, limit: int
    ) -> list[Memory]:
        mark = f"SELECT created, id FROM memories WHERE id = :after AND {self._visible}"
        conditions = [
            f"project = :project AND live = :live AND {self._visible}",
            "type = :type" if type else "curated = TRUE AND curated",
            *(["status = :status"] if status else []),
            *(["pinned = TRUE AND live"] if pinned else []),
            *([f"(created, id) < ({mark})"] if after else []),
        ]
        order = "+created" if pinned else "created"  # There are few of those, and they have an index of their own.
        sql = f"SELECT data FROM memories WHERE {' AND '.join(conditions)} ORDER BY {order} DESC, id DESC LIMIT :limit"
        live = status in (None, *LIVE)
        rows = self._column(sql, project=project, live=live, type=type, status=status, after=after, limit=limit)
        return [decode_page(data).memory for data in rows]

    def shared_summaries(self, project: str, *, after: str, limit: int) -> list[Memory]:
        mark = "SELECT created, id FROM memories WHERE id = :after AND owner = ''"
        older = f"AND (created, id) < ({mark})" if after else ""
        sql = f"""SELECT data FROM memories INDEXED BY memories_shared_pages
                  WHERE project = :project AND live AND NOT curated AND owner = '' AND {self._visible} {older}
                  ORDER BY created DESC, id DESC LIMIT :limit"""
        return [decode_page(data).memory for data in self._column(sql, project=project, after=after, limit=limit)]

    def memories_by_key(self, project: str | None, cues: Sequence[str], at: datetime, limit: int) -> list[Memory]:
        is_cued = "cue = :cue" if len(cues) == 1 else "cue IN :cues"
        sql = f"""SELECT cues.project, data FROM cues CROSS JOIN memories
                  WHERE id = memory AND {is_cued}
                  AND {"cues.project = :project" if project else "TRUE"} AND {self._visible}
                  AND (expires IS NULL OR expires > :at)
                  ORDER BY cues.created DESC, memory DESC LIMIT :limit"""
        keys = [cue[:MAX_KEY_CHARS] for cue in cues]
        rows = self._across_projects(
            sql, cues=keys, cue="".join(keys[:1]), at=at.timestamp(), project=project, limit=limit
        )
        return [decode_page(data).memory for data in dict.fromkeys(rows)]

    def memories_to_check(self, project: str) -> list[Memory]:
        sql = f"""WITH shared AS (
                      SELECT cue FROM cues WHERE (cue BETWEEN 'frame ' AND 'frame!' OR cue BETWEEN 'key ' AND 'key!')
                      AND project = :project GROUP BY cue HAVING count(*) > 1
                  ), opposed AS (
                      SELECT links.memory AS source, names.memory AS target FROM links JOIN names USING (project, name)
                      WHERE project = :project AND links.type IN ('contradicts', 'supersedes')
                  ), doubtful AS (
                      SELECT memory FROM cues WHERE cue IN (SELECT cue FROM shared) AND project = :project
                      UNION SELECT memory FROM cues WHERE cue = :anchored AND project = :project
                      UNION SELECT source FROM opposed UNION SELECT target FROM opposed
                  )
                  SELECT data FROM memories WHERE project = :project AND curated = TRUE AND {self._visible}
                  AND (status IN ('proposed', 'stale') OR (live AND id IN (SELECT memory FROM doubtful)))
                  ORDER BY created DESC, id DESC"""
        return [decode_page(data).memory for data in self._column(sql, project=project, anchored=lookup_keys.ANCHORED)]

    def activity(self, memories: Sequence[str]) -> dict[str, Activity]:
        sql = "SELECT * FROM activity WHERE memory IN :ids"
        return {
            id: Activity(from_timestamp(at), reads, repeats, bool(faded))
            for id, at, reads, repeats, faded in self._rows(sql, ids=list(memories))
        }

    def used_since(self, project: str, since: datetime) -> dict[str, datetime]:
        sql = f"""SELECT id, touched FROM activity CROSS JOIN memories
                  WHERE id = memory AND reads + repeats > 0 AND touched > :since
                  AND project = :project AND {self._visible}"""
        return {id: from_timestamp(at) for id, at in self._rows(sql, project=project, since=since.timestamp())}

    def repeats(self, memory: str) -> list[Repeat]:
        sql = "SELECT memory, occasion, event FROM repeats WHERE memory = :id ORDER BY number"
        return [Repeat(*row) for row in self._rows(sql, id=memory)]

    def versions(self, memory: str) -> list[Version]:
        sql = f"SELECT since, actor, data FROM versions WHERE id = :id AND status != :moved AND {self._visible}"
        found = []
        for since, actor, data in self._rows(f"{sql} ORDER BY number", id=memory, moved=MOVED):
            by = msgspec.json.decode(actor, type=Actor)
            found.append(Version(from_timestamp(since), by.origin, decode_memory(data), by.user, by.role, by.folder))
        return found if found and self.visibility.admits(found[-1].memory.project) else []

    def edges(self, memories: Sequence[str]) -> list[Edge]:
        sql = f"""SELECT source, type, target FROM (
                      SELECT links.memory AS source, links.type, names.memory AS target
                      FROM links JOIN names USING (project, name) WHERE links.memory IN :ids
                      UNION SELECT links.memory, links.type, names.memory
                      FROM names JOIN links USING (project, name) WHERE names.memory IN :ids
                  ) AS edges WHERE source != target
                  AND {self._visible_condition("source")} AND {self._visible_condition("target")}
                  ORDER BY source, type, target"""
        rows = self._rows(sql, ids=list(memories))
        return [Edge(source, LinkType(kind), target) for source, kind, target in rows]

    def broken_links(self, project: str) -> list[tuple[str, str]]:
        sql = f"""SELECT memory, name FROM links WHERE project = :project AND {self._visible_condition("links.memory")}
                  AND NOT EXISTS (SELECT 1 FROM names WHERE names.project = :project AND names.name = links.name
                                  AND {self._visible_condition("names.memory")})
                  AND NOT {self._visible_condition("links.name")}"""
        return [(memory, name) for memory, name in self._rows(sql, project=project)]

    def _visible_condition(self, id: str) -> str:
        """Return the SQL condition that the memory whose id is in this column is visible."""
        return f"EXISTS (SELECT 1 FROM memories WHERE id = {id} AND {self._visible})"

    def snapshots(self) -> dict[str, datetime]:
        return {name: from_timestamp(at) for name, at in self._rows("SELECT name, time FROM snapshots ORDER BY number")}

    def changed_since(self, snapshot: str) -> dict[str, Memory | None]:
        sql = f"""WITH mark AS (SELECT version FROM snapshots WHERE name = :name)
                  SELECT id, (SELECT data FROM versions AS old, mark WHERE old.id = new.id AND old.number <= version
                              AND {self._visible} ORDER BY old.number DESC LIMIT 1)
                  FROM versions AS new, mark WHERE number > version GROUP BY id"""
        rows = self._rows(sql, name=snapshot)
        return {id: decode_memory(data) if data else None for id, data in rows if self.memory(id)}

    def measure_totals(self, project: str, measure: Measure, since: str = "") -> dict[str, dict[str, int]]:
        visible = "TRUE" if self.visibility.user is None else "owner IN ('', :user)"
        sql = f"""SELECT bucket, label, sum(amount) FROM tallies
                 WHERE project = :project AND measure = :measure AND bucket >= :since
                 AND {visible} GROUP BY bucket, label HAVING sum(amount) != 0"""
        found: dict[str, dict[str, int]] = {}
        for bucket, label, amount in self._rows(sql, project=project, measure=measure, since=since):
            found.setdefault(bucket, {})[label] = int(amount)
        return found

    def get_record(self, kind: type[C], id: str, project: str = "") -> C | None:
        sql = "SELECT data FROM cards WHERE kind = :kind AND project = :project AND id = :id"
        return next(
            iter(self._visible_records(kind, self._column(sql, kind=kind.kind(), project=project, id=id))), None
        )

    def list_records(self, kind: type[C], project: str = "", *, live_at: datetime | None = None) -> list[C]:
        sql = "SELECT data FROM cards WHERE kind = :kind AND project = :project AND ends > :at ORDER BY +number"
        at = live_at.timestamp() if live_at else -math.inf
        return self._visible_records(kind, self._column(sql, kind=kind.kind(), project=project, at=at))

    def _visible_records(self, kind: type[C], rows: list[str]) -> list[C]:
        return [record for record in map(decode_record, rows) if isinstance(record, kind) and self.sees_record(record)]

    def sees_record(self, record: VersionedRecord) -> bool:
        """Return whether the user is in a versioned record's audience."""
        return (
            self.visibility.user is None
            or not record.audience
            or self.visibility.name_in(record.project) in record.audience
        )

    def sharing(self, project: str) -> Sharing | None:
        sharing = self.get_record(Sharing, project)
        return sharing if sharing and sharing.home else None

    def build(self) -> str:
        return self._column("SELECT build FROM state")[0]


def _id_range(prefix: str) -> dict[str, str]:
    """Return the parameters of `_ID_HAS_PREFIX`. An index finds a range, which it would not do for LIKE."""
    return {"first": prefix, "beyond": prefix + chr(sys.maxunicode)}


def from_timestamp(seconds: float) -> datetime:
    """Return a Unix timestamp as a time in UTC."""
    return datetime.fromtimestamp(seconds, UTC)
