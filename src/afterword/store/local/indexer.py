"""Turns journal entries into index rows. Replaying the journal through it always gives the same index."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, assert_never

import apsw
import msgspec
from msgspec.structs import replace

from afterword.model.commits import commit_of
from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.model.event import REDELIVERY_WINDOW, Event
from afterword.model.memory import Repeat, Use
from afterword.model.project import Alias, Project
from afterword.model.session import (
    Briefing,
    Claim,
    Consolidation,
    Enrichment,
    Hinting,
    Session,
    after_briefing,
    after_claim,
    after_event,
    after_hinting,
)
from afterword.model.text import slug
from afterword.model.upkeep import JobRun, Snapshot, Spending
from afterword.store.local.entries import Entry, PageChange, PagesSynced, PageState, after_change
from afterword.store.local.journal import Journal, Position
from afterword.store.local.memory_rows import MemoryRows
from afterword.store.local.search_rows import SearchRows

COMMIT_PREFIX = 7
encode = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode
decode_page = msgspec.json.Decoder(PageState).decode
decode_session = msgspec.json.Decoder(Session).decode


class Indexer:
    """Reads and writes inside the writing connection's transaction, so it sees the rest of its group."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._run = connection.execute
        self._connection = connection
        self._search = SearchRows(connection)
        self._memories = MemoryRows(connection)

    @property
    def position(self) -> Position:
        return Position(*self._run("SELECT segment, offset FROM position").get)

    @position.setter
    def position(self, position: Position) -> None:
        self._run("UPDATE position SET segment = ?, offset = ?", position)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """`apply` belongs inside one. They may nest."""
        try:
            with self._connection:
                yield
                self._search.flush()
        finally:
            self._search.discard()

    def catch_up(self, journal: Journal) -> None:
        if (start := self.position) == journal.end:
            return
        with self.transaction():
            for entry, position in journal.read(start):
                if entry is None or not self._replay(entry):
                    self._run("INSERT INTO damage VALUES (?, ?)", position)
            self.position = journal.end

    def _replay(self, entry: Entry) -> bool:
        try:
            self.apply(entry)
        except (Conflict, Invalid, NotFound):  # It built on a damaged line.
            return False
        return True

    def apply(self, entry: Entry) -> bool:
        """False if the entry repeats an earlier one. Raises Conflict if the state that it expects has moved."""
        match record := entry.data:
            case Event():
                return self._add_event(record, entry)
            case PageChange():
                self._save_page(record, entry)
            case PagesSynced():
                self._mark_synced(record)
            case Project():
                self._add_project(record)
            case Alias():
                if self._value("SELECT project FROM aliases WHERE key = ?", record.key) != record.previous:
                    raise Conflict(f"Another project took {record.key}.")
                self._run("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (record.key, record.project))
            case Briefing():
                self._save_session(after_briefing(self._session(record.project, record.session), record))
            case Hinting():
                self._save_session(after_hinting(self._session(record.project, record.session), record))
            case Use():
                self._memories.count_read(record, entry.time)
            case Repeat():
                return self._memories.count_repeat(record, entry.time)
            case Claim():
                self._claim(record, entry.time)
            case Consolidation():
                self._save_session(replace(self._session(record.project, record.session), consolidated=record.events))
            case Enrichment():
                self._save_session(replace(self._session(record.project, record.session), enriched=record.events))
            case JobRun():
                sql = "INSERT INTO jobs VALUES (?1, ?2, ?2, ?3) ON CONFLICT DO UPDATE SET last = ?2, outcome = ?3"
                self._run(sql, (record.name, entry.time.timestamp(), record.outcome))
            case Spending():
                sql = "INSERT INTO spending VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tokens = tokens + ?3"
                self._run(sql, (entry.time.date().isoformat(), record.use, record.tokens))
            case Snapshot():
                self._memories.add_snapshot(record, entry.time)
            case _:
                assert_never(record)
        return True

    def page(self, memory: str) -> PageState | None:
        data = self._value("SELECT data FROM memories WHERE id = ?", memory)
        return decode_page(data) if data else None

    def folder(self, project: str) -> str:
        return str(self._value("SELECT folder FROM projects WHERE id = ?", project) or project)

    def _value(self, sql: str, *values: Any) -> Any:
        return self._run(sql, values).get

    def _add_project(self, project: Project) -> None:
        if self._value("SELECT 1 FROM projects WHERE name = ? OR id = ? LIMIT 1", project.name, project.id):
            raise Conflict(f"There is a project named {project.name} already.")
        folder = slug(project.name)
        if self._value("SELECT 1 FROM projects WHERE folder = ?", folder):
            folder = f"{folder}-{project.id}"
        self._run("INSERT INTO projects VALUES (NULL, ?, ?, ?)", (project.id, project.name, folder))

    def _add_event(self, event: Event, entry: Entry) -> bool:
        moment = event.time.timestamp()
        if event.fingerprint and self._value(
            "SELECT 1 FROM events WHERE fingerprint = ? AND +project = ? AND abs(time - ?) <= ? LIMIT 1",
            event.fingerprint,
            event.project,
            moment,
            REDELIVERY_WINDOW.total_seconds(),
        ):
            return False
        number = self._value(
            "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING number",
            event.id,
            event.project,
            event.session,
            moment,
            entry.time.timestamp(),
            event.fingerprint or None,
            encode(event),
        )
        if number is None:
            return False
        for path in event.files:
            self._run("INSERT OR IGNORE INTO event_files VALUES (?, ?, ?, ?)", (event.project, path, moment, number))
        if commit := commit_of(event):
            row = (number, commit[:COMMIT_PREFIX], event.project, event.session)
            self._run("INSERT INTO commits VALUES (?, ?, ?, ?)", row)
        before = self._find_session(event.project, event.session)
        self._save_session(session := after_event(before, event, owner=entry.actor.user, stored=entry.time))
        self._search.add_event(number, event, session_used_tools=session.used_tools)
        return True

    def _find_session(self, project: str, session: str) -> Session | None:
        data = self._value("SELECT data FROM sessions WHERE id = ? AND project = ?", session, project)
        return decode_session(data) if data else None

    def _session(self, project: str, session: str) -> Session:
        if (found := self._find_session(project, session)) is None:
            raise NotFound(f"No session {session}.")
        return found

    def _save_session(self, session: Session) -> None:
        self._run(
            "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                session.id,
                session.project,
                session.agent,
                session.owner,
                session.last_active.timestamp(),
                session.prompts > 0,
                session.consolidated < session.events,
                encode(session),
            ),
        )

    def _claim(self, claim: Claim, at: datetime) -> None:
        giver = self._session(claim.project, claim.offer.session)
        if len(giver.takers) != claim.offer.claims:
            raise Conflict("Another session has this handoff.")
        for session in after_claim(giver, self._session(claim.project, claim.session), at):
            self._save_session(session)

    def _mark_synced(self, synced: PagesSynced) -> None:
        for memory, written in synced.pages.items():
            if (state := self.page(memory)) and state.expected == written:
                data = encode(replace(state, on_disk=written, unsynced=()))
                self._run("UPDATE memories SET unsynced = 0, data = ? WHERE id = ?", (data, memory))

    def _save_page(self, change: PageChange, entry: Entry) -> None:
        before = self.page(change.id)
        state = after_change(before, change, entry.time, entry.actor)
        old = before.memory if before else None
        self._memories.save(state, old, entry.time, entry.actor)
        self._search.add_version(state.memory, old, entry.time, entry.actor)
