"""Turns journal entries into index rows. Replaying the journal through it always gives the same index."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from afterword.model.audit import AuditEvent, audit_line
from afterword.model.commits import commit_of
from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.model.event import REDELIVERY_WINDOW, Event, Outcome
from afterword.model.jobs import JobRun, Spending
from afterword.model.memory import Actor, Memory, MemoryType, Origin, Repeat, Use
from afterword.model.passages import is_generated
from afterword.model.project import Alias, Merger, Project, Renaming, Split
from afterword.model.retention import without_output
from afterword.model.session import (
    Briefing,
    Claim,
    Consolidation,
    Enrichment,
    Hinting,
    Session,
    after_being_claimed,
    after_briefing,
    after_claiming,
    after_event,
    after_hinting,
)
from afterword.model.sharing import CacheReset
from afterword.model.snapshot import Snapshot
from afterword.model.telling import Telling, TellingKind, Undelivered
from afterword.model.versioned_record import VersionedRecord
from afterword.store.sql.counters import Counters
from afterword.store.sql.database import MAX_KEY_CHARS, Row, Writer
from afterword.store.sql.entries import Entry, PageChange, PagesSynced, PageState, after_change
from afterword.store.sql.memory_rows import MemoryRows
from afterword.store.sql.project_rows import ProjectRows
from afterword.store.sql.record_rows import RecordRows
from afterword.store.sql.search_rows import SearchRows
from afterword.store.sql.telling_rows import TellingRows
from afterword.store.values import Measure, StoredTurnLog

COMMIT_PREFIX_CHARS = 7
GENERATION = "SELECT build || ' ' || CAST(epoch AS TEXT) FROM state"
_MAX_BUFFERED_SESSIONS = 500
# Its number is left to the database.
ADD_EVENT = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
_SAVE_SESSION = """
INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 0, ?11, ?12) ON CONFLICT (id, project)
DO UPDATE SET last_active = excluded.last_active, prompted = excluded.prompted, worked = excluded.worked,
              unconsolidated = excluded.unconsolidated, events = excluded.events, continues = excluded.continues,
              data = excluded.data
"""
encode = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode
decode_page = msgspec.json.Decoder(PageState).decode
decode_session = msgspec.json.Decoder(Session).decode


class Indexer:
    """Applies entries inside the writing connection's transaction, so that each sees the rest of its group.

    A store may override `load_session`, `flush_sessions`, `is_redelivered` and `insert_event` with quicker ways.
    """

    # Whether the owner's personal pages are files, which a commit cannot move.
    has_personal_files = True

    def __init__(self, connection: Writer, search: SearchRows) -> None:
        self._run, self._connection = connection.execute, connection
        self._search = search
        self.projects = ProjectRows(connection)
        self._counters = Counters(connection)
        self._memories = MemoryRows(connection)
        self._records = RecordRows(connection)
        self.tellings = TellingRows(connection)
        # By project and id: those that have changed, and are still to be written.
        self._sessions: dict[tuple[str, str], Session] = {}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Open a transaction, and write the buffered rows at its end. `apply` belongs inside one."""
        try:
            with self._connection:
                yield
                self.flush_sessions()
                self._search.flush()
                self._counters.flush()
        finally:
            self._sessions.clear()
            self._search.discard()
            self._counters.discard()

    def prune(self, numbers: Iterable[int]) -> int:
        """Erase these events' raw output, and return how many had any. A new epoch must follow."""
        reads = {number: self._run("SELECT data FROM events WHERE number = ?", (number,)) for number in numbers}
        events = {number: decode_event(data) for number, read in reads.items() for (data,) in read.fetchall()}
        shortened = {number: short for number, event in events.items() if (short := without_output(event)) != event}
        for number, event in shortened.items():
            self._run("UPDATE events SET data = ? WHERE number = ?", (encode(event), number))
            self._search.shorten_event(number, event)
        for project, session in {(event.project, event.session) for event in shortened.values()}:
            self._drop_turn_log(project, session)
            self._run("INSERT INTO pruned_sessions VALUES (?, ?) ON CONFLICT DO NOTHING", (project, session))
        self._connection.executemany("DELETE FROM moved_events WHERE event = ?", [(number,) for number in events])
        return len(shortened)

    def move_pruned_mark(self, after: int, last: int) -> None:
        """Mark the events up to `last` as pruned, if those up to `after` are."""
        self._run("UPDATE state SET pruned = ? WHERE pruned = ?", (last, after))

    def save_turn_log(self, log: StoredTurnLog, generation: str) -> None:
        """Store what was derived from a session's events, unless events have changed in place since they were read."""
        sql = f"{GENERATION} WHERE NOT EXISTS (SELECT 1 FROM pruned_sessions WHERE project = ? AND session = ?)"
        if self._value(sql, log.project, log.session) != generation:
            return
        sql = "UPDATE sessions SET derived = ?1 WHERE project = ?2 AND id = ?3 AND derived < ?1 RETURNING derived"
        if self._value(sql, log.events, log.project, log.session):
            sql = """INSERT INTO turn_logs VALUES (?1, ?2, ?3, ?4)
                     ON CONFLICT (project, session) DO UPDATE SET segments = ?3, data = ?4"""
            self._run(sql, (log.project, log.session, log.segments, log.data))

    def _drop_turn_log(self, project: str, session: str) -> None:
        self._run("DELETE FROM turn_logs WHERE project = ? AND session = ?", (project, session))
        self._run("UPDATE sessions SET derived = 0 WHERE project = ? AND id = ?", (project, session))

    def start_epoch(self) -> None:
        """Make every server load its corpora and turn logs anew."""
        self._run("UPDATE state SET epoch = epoch + 1")
        self._run("DELETE FROM pruned_sessions")

    def replay(self, entry: Entry) -> bool | None:
        """Index an entry as `apply` does, but return None if it does not fit."""
        try:
            return self.apply(entry)
        except (Conflict, Invalid, NotFound):  # It built on a damaged line.
            return None

    def apply(self, entry: Entry) -> bool:
        """Index an entry, and return False if it is a repeat. Raise Conflict if the state that it expects has moved."""
        match record := entry.data:
            case Event():
                return self._add_event(record, entry)
            case PageChange():
                self._save_page(record, entry)
            case PagesSynced():
                self._mark_synced(record)
            case Project():
                self.projects.add(record)
            case Alias():
                self.projects.set_alias(record)
            case Renaming():
                self.projects.rename(record)
            case Merger():
                self._merge(record, entry)
            case Split():
                self._split(record, entry)
            case Briefing() | Hinting() | Consolidation() | Enrichment():
                self._update_session(record, entry.time)
            case Telling():
                self.tellings.add(record, self._require_session(record.project, record.session))
            case Undelivered():
                return self._take_back(record)
            case Use():
                self._memories.count_read(record, entry.time)
            case Repeat():
                return self._memories.count_repeat(record, entry.time)
            case Claim():
                self._claim(record, entry.time)
            case JobRun():
                sql = (
                    "INSERT INTO jobs VALUES (?1, ?2, ?2, ?3) ON CONFLICT (name) DO UPDATE SET last = ?2, outcome = ?3"
                )
                self._run(sql, (record.name, entry.time.timestamp(), record.outcome))
            case Spending():
                self._counters.count("", "", Measure.SPENT, entry.time, record.use, record.tokens)
            case Snapshot():
                self._memories.add_snapshot(record, entry.time)
            case VersionedRecord():
                self._records.save(record)
            case CacheReset():
                return self._records.clear(record.project)
            case AuditEvent():
                pass
            case _:
                assert_never(record)
        self._audit(record, entry)
        return True

    def page(self, memory: str) -> PageState | None:
        """Return a memory's state as this transaction sees it."""
        data = self._value("SELECT data FROM memories WHERE id = ?", memory)
        return decode_page(data) if data else None

    def _update_session(self, record: Briefing | Hinting | Consolidation | Enrichment, at: datetime) -> None:
        session = self._require_session(record.project, record.session)
        match record:
            case Briefing():
                self._save_session(after_briefing(session, record))
                self._counters.count(record.project, session.owner, Measure.RECALLED, at, "briefs", record.tokens)
            case Hinting():
                self._save_session(after_hinting(session, record))
                self._counters.count(record.project, session.owner, Measure.RECALLED, at, "hints", record.tokens)
            case Consolidation():
                self._save_session(replace(session, consolidated=record.events, relearn=record.relearn))
            case Enrichment():
                self._save_session(replace(session, enriched=record.events))

    def _take_back(self, undelivered: Undelivered) -> bool:
        """Delete what a hook's call was answered, with its share of the totals. Return whether there was any."""
        removed = self.tellings.remove(undelivered)
        for owner, telling in removed:
            label = "briefs" if telling.kind is TellingKind.BRIEF else "hints"
            self._counters.count(undelivered.project, owner, Measure.RECALLED, telling.time, label, -telling.tokens)
        return bool(removed)

    def _value(self, sql: str, *values: Any) -> Any:
        return self._run(sql, values).get

    def insert_event(self, row: Row) -> int | None:
        """Insert an event's row, which begins with its id and project. Return its number; None if it was there."""
        number: int | None = self._run(f"{ADD_EVENT} RETURNING number", row).get
        return number

    def _audit(self, record: object, entry: Entry) -> None:
        if line := audit_line(record):
            row = (entry.time.timestamp(), entry.actor.user, entry.actor.origin, entry.actor.role, *line)
            self._run("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _merge(self, merger: Merger, entry: Entry) -> None:
        """Move all that one project holds into another.

        Events are added anew, since their terms and their sessions' counts are the project's own.
        """
        self.projects.merge(merger)
        self.flush_sessions()
        self.start_epoch()
        old, new = merger.project, merger.into
        last_own_event = self._value("SELECT coalesce(max(number), 0) FROM events WHERE project = ?", new)
        for data in self._column("SELECT data FROM sessions WHERE project = ? ORDER BY last_active, id", old):
            session = decode_session(data)
            namesake = self._find_session(new, session.id)
            by = Actor(session.owner, Origin.TOOL)
            if namesake and namesake.owner != session.owner:
                raise Invalid(f"Two users each have a session {session.id}, so the projects cannot be merged.")
            self.tellings.move(old, session.id, new)
            for stored, event in self._remove_events(old, session.id):
                moved = replace(event, project=new)
                self._add_event(moved, Entry(datetime.fromtimestamp(stored, UTC), by, moved))
            if not namesake and (counted := self._find_session(new, session.id)):
                self._save_session(replace(session, project=new, page=session.page_id, events=counted.events))
        for table in ("sessions", "event_files"):
            self._run(f"DELETE FROM {table} WHERE project = ?", (old,))
        for id in self._column("SELECT id FROM memories WHERE project = ? ORDER BY number", old):
            if state := self.page(id):
                self._save_state(replace(state, memory=state.memory.revised(project=new)), state.memory, entry)
        sql = "INSERT INTO moved_events SELECT number FROM events WHERE project = ? AND number > ?"
        self._run(sql, (new, last_own_event))
        # With new numbers, or the cursors of the other project's relays would be past them.
        sql = """INSERT INTO claims (project, owner, role, data)
                 SELECT ?, owner, role, data FROM claims WHERE project = ? ORDER BY number"""
        self._run(sql, (new, old))
        self._run("DELETE FROM claims WHERE project = ?", (old,))
        self._records.merge(old, new)
        self._counters.merge(old, new)
        self.projects.remove(old)

    def _split(self, split: Split, entry: Entry) -> None:
        """Move sessions and memories to another project.

        A purge may have taken any of what the split names, or all of the old project.
        """
        self.flush_sessions()
        self._search.flush()
        self.start_epoch()
        for id, page in split.sessions.items():
            old, new = self._find_session(split.project, id), self._find_session(split.into, id)
            removed = self._remove_events(split.project, id)
            self.tellings.move(split.project, id, split.into)
            if len(removed) > (new.events if new else 0):
                raise Conflict(f"The session {id} has gone on meanwhile.", fix="Try again.")
            self._run("DELETE FROM sessions WHERE project = ? AND id = ?", (split.project, id))
            if old:
                for _, event in removed:
                    self._counters.count(split.project, old.owner, Measure.EVENTS, event.time, event.agent, -1)
            if new:
                kept = replace(old, project=split.into, events=new.events, offer=None) if old else new
                self._save_session(replace(kept, page=page, consolidated=0))
        self.flush_sessions()
        sql = "DELETE FROM event_files WHERE project = ? AND NOT EXISTS (SELECT 1 FROM events WHERE number = event)"
        self._run(sql, (split.project,))
        for session in map(decode_session, self._column("SELECT data FROM sessions WHERE project = ?", split.project)):
            if session.offer and session.offer.session in split.sessions:
                self._save_session(replace(session, offer=None))
        for state in filter(None, map(self.page, split.memories)):
            self._save_state(replace(state, memory=state.memory.revised(project=split.into)), state.memory, entry)

    def _remove_events(self, project: str, session: str) -> list[tuple[float, Event]]:
        """Delete a session's events from the index. Return each with when it was stored, oldest first."""
        sql = "DELETE FROM events WHERE project = ? AND session = ? RETURNING number, stored, data"
        rows: list[Any] = self._run(sql, (project, session)).fetchall()
        self._drop_turn_log(project, session)
        for number, _, _ in rows:
            self._search.erase_passages(number)
            for table in ("commits", "failures", "dismissals", "moved_events"):
                self._run(f"DELETE FROM {table} WHERE event = ?", (number,))
        return [(stored, decode_event(data)) for _, stored, data in sorted(rows)]

    def _column(self, sql: str, *values: Any) -> list[Any]:
        return [value for (value,) in self._run(sql, values).fetchall()]

    def _add_event(self, event: Event, entry: Entry) -> bool:
        """Index an event and update its session. Return False if it is a repeat."""
        moment = event.order.timestamp()
        if event.fingerprint and self.is_redelivered(event):
            return False
        before = self._find_session(event.project, event.session)
        owner = entry.actor.user
        if before and before.owner != owner:
            raise Conflict(f"The session id {event.session} is taken.", fix="Use another.")
        times = moment, entry.time.timestamp()
        origin_columns = event.project, event.session, owner, (before or event).role
        number = self.insert_event((event.id, *origin_columns, *times, event.fingerprint or None, encode(event)))
        if number is None:
            if self._value("SELECT owner FROM events WHERE id = ? AND project = ?", event.id, event.project) != owner:
                raise Conflict(f"The event id {event.id} is taken.", fix="Use another.")
            return False
        for path in event.files:
            place = (event.project, path[:MAX_KEY_CHARS], moment, number)
            self._run("INSERT INTO event_files VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", place)
        self._counters.count(event.project, owner, Measure.EVENTS, event.time, event.agent)
        if commit := commit_of(event):
            row = (number, commit[:COMMIT_PREFIX_CHARS], event.project, event.session)
            self._run("INSERT INTO commits VALUES (?, ?, ?, ?)", row)
        if event.outcome is Outcome.FAILED:
            self._run("INSERT INTO failures VALUES (?)", (number,))
        if event.dismisses:
            self._run("INSERT INTO dismissals VALUES (?, ?)", (number, event.project))
        session = after_event(before, event, owner=owner, stored=entry.time)
        self._save_session(session)
        self._search.add_event(number, event, session)
        if before is None:
            self._audit(session, entry)
        return True

    def is_redelivered(self, event: Event) -> bool:
        """Return whether the project has an event with this one's fingerprint, of about the same time."""
        sql = "SELECT data FROM events WHERE fingerprint = ? AND +project = ? AND abs(time - ?) <= ?"
        window = REDELIVERY_WINDOW.total_seconds()
        alike = self._column(sql, event.fingerprint, event.project, event.order.timestamp(), window)
        # The column has the time by which they sort, which stands nearly still while the clock is behind.
        return any(abs(decode_event(data).time - event.time) <= REDELIVERY_WINDOW for data in alike)

    def _find_session(self, project: str, session: str) -> Session | None:
        return self._sessions.get((project, session)) or self.load_session(project, session)

    def load_session(self, project: str, session: str) -> Session | None:
        """Return a session as its row has it. Changes reach that row only by `flush_sessions`, a merger or a split."""
        data = self._value("SELECT data FROM sessions WHERE id = ? AND project = ?", session, project)
        return decode_session(data) if data else None

    def _require_session(self, project: str, session: str) -> Session:
        if (found := self._find_session(project, session)) is None:
            raise NotFound(f"No session {session}.")
        return found

    def _save_session(self, session: Session) -> None:
        self._sessions[session.project, session.id] = session
        if len(self._sessions) > _MAX_BUFFERED_SESSIONS:
            self.flush_sessions()

    def flush_sessions(self) -> None:
        """Write the rows of the sessions that have changed."""
        rows = [
            (
                session.id,
                session.project,
                session.agent,
                session.owner,
                session.role,
                session.last_active.timestamp(),
                session.prompts > 0,
                session.consolidated < session.events or session.relearn,
                session.prompts > 0 or session.used_own_tools or session.replied,
                session.events,
                session.continues_turn or session.continues,
                encode(session),
            )
            for session in self._sessions.values()
        ]
        self._sessions.clear()
        self._connection.executemany(_SAVE_SESSION, rows)

    def _claim(self, claim: Claim, at: datetime) -> None:
        """Record that a session has taken a handoff. Raise Conflict if another took it first."""
        giver = self._require_session(claim.project, claim.offer.session)
        if len(giver.takers) != claim.offer.claims and not claim.granted:
            raise Conflict("Another session has this handoff.")
        taker = self._require_session(claim.project, claim.session) if claim.session else None  # Or it has been purged.
        for loser in giver.takers[claim.offer.claims :][:1]:
            # With its offer back, it is told who has the handoff.
            if lost := self._find_session(claim.project, loser.session):
                self._save_session(replace(lost, continues="", continues_turn="", offer=claim.offer))
        self._save_session(after_being_claimed(giver, claim, at))
        if taker:
            self._save_session(after_claiming(taker, claim))
        dated = replace(claim, at=claim.at or max(at, giver.last_active))
        self._run(
            "INSERT INTO claims VALUES (NULL, ?, ?, ?, ?)", (claim.project, giver.owner, giver.role, encode(dated))
        )

    def _mark_synced(self, synced: PagesSynced) -> None:
        for memory, written in synced.pages.items():
            if (state := self.page(memory)) and state.expected == written:
                data = encode(replace(state, on_disk=written, unsynced=()))
                self._run("UPDATE memories SET unsynced = FALSE, data = ? WHERE id = ?", (data, memory))

    def _save_page(self, change: PageChange, entry: Entry) -> None:
        before = self.page(change.id)
        state = after_change(before, change, entry.time, entry.actor)
        self._save_state(state, before.memory if before else None, entry)
        memory = state.memory
        if not (is_generated(memory) and entry.actor.origin is Origin.TOOL):
            self._audit(memory, entry)
        if before is None and memory.type is MemoryType.SESSION and memory.session:
            session = self._find_session(memory.project, memory.session)
            # It came from another store, where its project had another id.
            if session and session.owner == memory.author and not self.page(session.page_id):
                self._save_session(replace(session, page=memory.id))

    def _save_state(self, state: PageState, old: Memory | None, entry: Entry) -> None:
        self._counters.count_memory(state.memory, 1)
        if old:
            self._counters.count_memory(old, -1)
        self._memories.save(state, old, entry.time, entry.actor)
        session = self._find_session(state.memory.project, state.memory.session) if state.memory.session else None
        self._search.add_version(state.memory, old, entry.time, entry.actor, session.agent if session else "")
