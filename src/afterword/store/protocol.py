"""The store's interfaces."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from typing import TYPE_CHECKING, Protocol, TypeVar

from afterword.model.audit import AuditEntry, AuditQuery
from afterword.model.decay import Activity
from afterword.model.event import Event
from afterword.model.memory import Actor, Memory, MemoryType, Repeat, Status
from afterword.model.project import Merger, Project, Renaming, Split
from afterword.model.purge import Purge, Purged
from afterword.model.session import Session
from afterword.model.sharing import Sharing
from afterword.model.telling import Telling, ToldTotals
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store.records import Record
from afterword.store.values import (
    Change,
    ChangeBatch,
    Counts,
    Edge,
    EmbeddingBatch,
    JobState,
    Measure,
    SessionTotals,
    SessionVersion,
    StoredTurnLog,
    Verification,
    Version,
)
from afterword.support.data_dir import DataDir

if TYPE_CHECKING:  # The spooler imports this module, and has no time for numpy.
    from afterword.model.vectors import Floats
    from afterword.store.corpus import Corpus

C = TypeVar("C", bound=VersionedRecord)


class Catalog(Protocol):
    """The reads that decide who a caller is, and what they may do."""

    def project(self, name_or_id: str) -> Project | None: ...

    def get_record(self, kind: type[C], id: str, project: str = "") -> C | None: ...


class ScopedStore(Protocol):
    """A store as one user sees it. What they may not see is not there, and is left out before any limit."""

    visibility: Visibility

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        """Store all of the records or none, durably, and return how many were new.

        A repeated event is skipped. Other records name the state that they expect, and raise Conflict if it moved.
        """

    def project(self, name_or_id: str) -> Project | None:
        """Return the project with this id, name or former name."""

    def projects(self) -> list[Project]: ...

    def former_names(self, project: str) -> list[str]:
        """Return the names that a project has had."""

    def project_counts(self, project: str) -> tuple[int, int]:
        """Count a project's live memories other than session pages, and its sessions."""

    def export(self, project: str) -> Iterator[bytes]:
        """Yield the lines of an export: of one project, or with an empty one of all."""

    def alias_target(self, key: str) -> str | None:
        """Return the id of the project that a remote's or a folder's key leads to."""

    def aliases(self, project: str) -> list[str]:
        """Return the keys that lead to a project."""

    def session(self, project: str, session: str) -> Session | None: ...

    def session_of_agent(self, agent: str, session: str) -> Session | None:
        """Return an agent's session, in whichever project it began."""

    def project_of_session(self, agent: str, session: str) -> str | None: ...

    def sessions(self, project: str, *, limit: int) -> list[Session]:
        """Return the sessions that have a prompt, most recently active first."""

    def newest_sessions(self, project: str, *, after: str, limit: int) -> list[Session]:
        """Return the sessions that did more than start and end, last active first, following `after`."""

    def session_versions(self, project: str) -> list[SessionVersion]:
        """Return the version of each session that has a prompt, in no order."""

    def sessions_stamp(self, project: str) -> object:
        """Return a value that changes whenever `session_versions` does, within one generation of the index."""

    def forgotten_sessions(self, project: str, at: datetime) -> set[str]:
        """Return the ids of the sessions whose pages are no longer live."""

    def turn_log(self, project: str, session: str) -> bytes | None:
        """Return a session's stored turn log, which may lag behind its events."""

    def segments(self, project: str, sessions: Sequence[str]) -> dict[str, bytes]:
        """Return the stored segments of those sessions whose turn logs reflect all their events."""

    def events(self, project: str, session: str, *, offset: int = 0, limit: int = ...) -> list[Event]:
        """Return a session's events, oldest first."""

    def events_between(self, project: str, session: str, start: datetime, end: datetime, *, limit: int) -> list[Event]:
        """Return a session's first events from one time up to and including another."""

    def last_event_time(self, project: str, session: str, start: datetime, end: datetime) -> datetime | None:
        """Return the time of a session's last event from one time up to and including another, if it has one."""

    def event_position(self, project: str, session: str, event: str) -> int | None:
        """Return how many of a session's events come before this one, or None if it is not one of them."""

    def failure_positions(self, project: str, session: str) -> list[int]:
        """Return the positions of a session's events that failed, in order."""

    def events_by_id(self, event: str) -> list[Event]:
        """Return the events with this id, which is unique only within a project."""

    def file_events(self, project: str, path: str, limit: int) -> list[Event]:
        """Return the events that touched a file, newest first."""

    def tellings(self, project: str, session: str, *, offset: int, limit: int) -> list[Telling]:
        """Return what a session was told, oldest first."""

    def told_sessions(self, project: str, *, after: str, limit: int) -> list[str]:
        """Return the ids of the sessions that were told anything, the last told first, following `after`."""

    def told_totals(self, project: str, sessions: Sequence[str]) -> dict[str, ToldTotals]:
        """Return how much each of these sessions was told, if it was told anything."""

    def dismissal_events(self, project: str) -> list[Event]:
        """Return the events that dismiss a finding or a handoff, or undo that, oldest first."""

    def memory(self, memory: str) -> Memory | None: ...

    def memories_by_prefix(self, prefix: str, type: MemoryType | None = None) -> list[Memory]:
        """Return the first `MAX_MATCHES` memories, of any project, whose ids start with the prefix."""

    def events_by_prefix(self, prefix: str) -> list[Event]:
        """Return the first `MAX_MATCHES` events, of any project, whose ids start with the prefix."""

    def sessions_by_prefix(self, prefix: str, project: str = "") -> list[Session]:
        """Return the first `MAX_MATCHES` sessions, of this project or of any, whose ids start with the prefix."""

    def records_by_prefix(self, kind: type[C], prefix: str, project: str = "") -> list[C]:
        """Return the records of a kind whose ids start with the prefix."""

    def curated_memories(self, project: str, at: datetime, limit: int) -> list[Memory]:
        """Return live memories other than session pages: pinned first, stale last, by importance, then newest."""

    def memories(self, project: str) -> Iterator[Memory]:
        """Yield all of a project's memories, whatever their status."""

    def newest_memories(
        self, project: str, *, type: MemoryType | None, status: Status | None, pinned: bool, after: str, limit: int
    ) -> list[Memory]:
        """Return the memories older than the memory `after`, newest first.

        Without a type, all but session pages; without a status, live ones.
        """

    def shared_summaries(self, project: str, *, after: str, limit: int) -> list[Memory]:
        """Return the live pages of sessions and episodes that anyone has shared, newest first, following `after`."""

    def memories_by_key(self, project: str | None, cues: Sequence[str], at: datetime, limit: int) -> list[Memory]:
        """Return live memories with any of the cues, newest first. Without a project, from all.

        Episodes' pages are found whatever their status.
        """

    def memories_to_check(self, project: str) -> list[Memory]:
        """Return the memories that may wait for review, newest first: proposed, stale, anchored or with a rival."""

    def activity(self, memories: Sequence[str]) -> dict[str, Activity]:
        """Return how often, and when last, each memory was read or repeated."""

    def repeats(self, memory: str) -> list[Repeat]:
        """Return the occasions on which a memory was repeated, oldest first."""

    def versions(self, memory: str) -> list[Version]:
        """Return a memory's versions, oldest first.

        Of a generated session page, only the last is kept, the one before an edit, and a snapshot's.
        """

    def snapshots(self) -> dict[str, datetime]:
        """Return the snapshots' times by name, oldest first."""

    def changed_since(self, snapshot: str) -> dict[str, Memory | None]:
        """Return the memories written since a snapshot, each as it stood then; None for a new one."""

    def commit_events(self, commit: str) -> list[Event]:
        """Return the events that made a git commit whose hash starts with the same seven digits."""

    def session_commits(self, project: str, session: str) -> list[Event]:
        """Return a session's events that made a git commit, oldest first."""

    def measure_totals(self, project: str, measure: Measure, since: str = "") -> dict[str, dict[str, int]]:
        """Return a measure's totals by bucket and label, from the day `since` on."""

    def head(self) -> object:
        """Return a value that differs after any commit. It costs nothing to ask for."""

    def stamp(self, projects: Sequence[str]) -> str:
        """Return a value that differs after any write, on any server, that could change a search of these projects."""

    def changes(self, after: str, limit: int) -> list[Change]:
        """Return the changes after a cursor, in order. With an unknown cursor, return the latest."""

    def past_changes(self, project: str, before: datetime, limit: int) -> list[Change]:
        """Return the last changes before a time to a project's events, memories and board, without cursors."""

    def corpus(self, project: str) -> AbstractContextManager["Corpus"]:
        """Lock a project's search corpus, with every write that was acknowledged before the call."""

    def edges(self, memories: Sequence[str]) -> list[Edge]:
        """Return the links from and to these memories."""

    def broken_links(self, project: str) -> list[tuple[str, str]]:
        """Return each link that leads nowhere, as its memory's id and the name in it."""

    def counts(self) -> Counts: ...

    def problems(self) -> list[str]:
        """Return what a person should put right, each with its fix."""

    def ingest_wiki_edits(self) -> None:
        """Return once what people have saved in the wiki by hand is stored."""

    def get_record(self, kind: type[C], id: str, project: str = "") -> C | None: ...

    def list_records(self, kind: type[C], project: str = "", *, live_at: datetime | None = None) -> list[C]:
        """Return a project's versioned records of one kind, the last written last."""

    def roles(self, project: str) -> list[str]:
        """Return the agent roles that anyone's sessions have had."""

    def project_changes(self, project: str, cursor: str) -> ChangeBatch:
        """Return the next batch of a project's changes after a cursor, a few megabytes at most."""

    def count_project_changes(self, project: str, cursor: str) -> int:
        """Count the events, claims and memories after a cursor."""

    def is_valid_cursor(self, cursor: str) -> bool:
        """Return whether the cursor came from `project_changes`, and is still valid."""

    def sharing(self, project: str) -> Sharing | None:
        """Return how a project is shared with its upstream server, or None if it has none."""

    def used_since(self, project: str, since: datetime) -> dict[str, datetime]:
        """Return the memories that were read or repeated after then, each with when."""

    def exclusively(self, *subject: str) -> AbstractContextManager[object]:
        """Lock a subject on all servers, where concurrent writers change different records and would not conflict.

        Read and commit inside the block, on the thread that entered it: only those commits fail if the lock is lost.
        """


class Leadership(Protocol):
    """Decides whether a background job should run on this server now."""

    def leads(self, job: str) -> bool:
        """Return whether the job is this server's to do. Of the servers that share a store, one leads each job."""

    def is_contended(self) -> bool:
        """Return whether this server's writers have just had to queue."""


class Vectors(Leadership, Protocol):
    """What the embedding job needs of a store. A space holds the vectors of one model."""

    def unembedded(self, space: str, tier: int, limit: int) -> EmbeddingBatch | None:
        """Return the next passages that wait for a vector, or None. Those whose text has one already are left out."""

    def save_vectors(self, space: str, batch: EmbeddingBatch, vectors: Mapping[int, "Floats"]) -> None:
        """Store a batch's vectors by their texts' hashes, and mark the batch as done."""

    def count_unembedded(self, space: str) -> int:
        """Count the passages that wait for a vector."""

    def drop_other_spaces(self, space: str) -> None:
        """Delete the vectors of every other model."""

    def spend(self, day: date, tokens: int) -> int:
        """Add to the day's embedding tokens, and return its total."""


class Maintenance(Protocol):
    """A store's checks, rebuilding, retention and copies."""

    def check_writable(self) -> None:
        """Raise Unavailable if a commit would fail."""

    def catch_up(self) -> None:
        """Take in what changed while no server ran. It is the part of `maintain` that a first reply depends on."""

    def maintain(self) -> None:
        """Do the work that follows commits. Called often, from one thread."""

    def save_corpora(self, *, only_if_urgent: bool = False) -> bool:
        """Take a step in writing large projects' corpora to files, and return whether more are due.

        That is urgent if a first search would otherwise have much to load.
        """

    def reindex(self) -> None:
        """Rebuild the index from the journal."""

    def verify(self) -> Verification:
        """Compare the index and any wiki with the journal."""

    def drop_output(self, before: datetime, locked: Collection[str] = ()) -> int:
        """Erase the raw output of the tool calls that were stored before then, and return their number.

        The index keeps that of the `locked` projects until a later call.
        """

    def copy_to(self, copy: DataDir) -> None:
        """Fill an empty data dir with the journal and any wiki, as they are at one instant."""

    def close(self, *, tidy: bool = True) -> None:
        """Close the store. With `tidy`, bring the wiki and git up to date first."""


class SystemStore(Vectors, Maintenance, Protocol):
    """The whole store, for the server's own work.

    It has none of a `ScopedStore`'s reads, nor its commit. What goes to a user must come from `scoped_to`.
    """

    def scoped_to(self, visibility: Visibility) -> ScopedStore:
        """Return the store limited to what one user may see and write. It costs next to nothing."""

    @property
    def unrestricted(self) -> ScopedStore:
        """The `ScopedStore` that sees every user's data, and whose commits are not checked against anyone's rights."""

    def catalog(self) -> Catalog:
        """Return the projects, users, tokens and grants, for one request. Later changes may not show in it."""

    def last_known_project(self, name_or_id: str) -> Project | None:
        """Return the project that had this name when the store last looked. Write to it only with `Rights.assuming`.

        Return None if there was none, or if looking it up now costs no more.
        """

    def is_locked(self, project: str) -> bool:
        """Return whether a write to the project would have to wait long. Finding out may take a second."""

    def without_long_waits(self) -> AbstractContextManager[object]:
        """Have this thread's writes raise Locked after a second or two, for a job that others are queued behind."""

    def reorganise(self, change: Renaming | Merger, actor: Actor) -> None:
        """Rename or merge a project. The old name goes on leading to it."""

    def split(self, split: Split, actor: Actor) -> None:
        """Move the sessions and memories to the other project."""

    def purge(self, purge: Purge, actor: Actor, secrets: Collection[str] = (), *, dry_run: bool = False) -> Purged:
        """Store a purge's tombstone, and carry it out. Without `secrets`, they are looked for by their fingerprints."""

    def load_export(self, records: Iterable[object], *, with_purged: bool = False) -> dict[str, int]:
        """Store an export's parsed lines. Its tombstones are left to be carried out.

        Return counts of the new `events`, `memories` and `board` entries, and of those skipped: `known`,
        `outdated`, `damaged`, `shared_board`, and without `with_purged` the projects that were `purged` here.
        """

    def active_sessions(self, since: datetime) -> list[Session]:
        """Return every project's sessions that have a prompt and were active since then, oldest first."""

    def unconsolidated(self) -> list[Session]:
        """Return the sessions that have changed since they were last consolidated, or are to be relearned."""

    def consolidated_after(self, project: str, owner: str, time: datetime) -> list[Session]:
        """Return a user's consolidated sessions in a project that have a prompt and were active after this time."""

    def session_totals(self) -> list[SessionTotals]:
        """Return the totals of each user's sessions in each project, the last active first."""

    def summaries_after(self, project: str, number: int) -> Iterator[Memory]:
        """Yield the sessions' and episodes' pages that have changed since the memory with this number did."""

    def underived(self, *, behind: int, limit: int, locked: Collection[str] = ()) -> list[Session]:
        """Return the sessions whose stored turn logs lag, the last active first, except in the `locked` projects.

        One that waits to be consolidated is left out, unless its log lags by at least `behind` events.
        """

    def save_turn_log(self, log: StoredTurnLog, generation: str) -> None:
        """Store a turn log, unless a newer one is stored, or its events were read in an earlier generation."""

    def generation(self) -> str:
        """Return a value that differs once the index is rebuilt, or stored events have been changed or moved."""

    def working_days(self, project: str) -> list[date]:
        """Return the days on which a session was last active, in order."""

    def jobs(self) -> dict[str, JobState]:
        """Return the state of each background job that has run."""

    def llm_spending(self, day: date) -> dict[str, int]:
        """Return the day's LLM tokens by use."""

    def audit(self, query: AuditQuery) -> list[AuditEntry]:
        """Return the matching entries of the audit log, newest first."""

    def build(self) -> str:
        """Return the id of the index's build. Once it changes, nothing read from the index before may be relied on."""

    def signing_key(self) -> str:
        """Return a secret that all servers of the store have. It is empty if there is only one."""
