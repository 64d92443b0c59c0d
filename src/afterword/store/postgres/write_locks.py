"""The locks that order writes. Two commits share one if either could change what the other reads."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from afterword.model.access import Token, User
from afterword.model.memory import Memory, Repeat, Use
from afterword.model.project import Alias, Merger, Project, Renaming, Split
from afterword.model.purge import Purge
from afterword.model.snapshot import Snapshot
from afterword.store.postgres.locks import WITH_TIMEOUT
from afterword.store.postgres.pipeline import Pipeline, Result
from afterword.store.purge.plan import project_of
from afterword.store.sql.database import Database
from afterword.store.sql.entries import PageChange
from afterword.store.sql.project_rows import MERGED_PROJECTS
from afterword.text.strings import slug


class LockKind(IntEnum):
    """What a lock is for. The values are part of its key, and must be the same in all releases."""

    # The empty id stands for the records that belong to no project.
    PROJECT = 1
    # A project's name, as a slug.
    FOLDER = 2
    ALIAS = 3
    # A user's writes share it. A change to the user or their tokens has it alone.
    USER = 4
    # The index's row of `state`.
    STATE = 5
    RETENTION = 6
    # Every write shares it.
    STORE = 7
    # Every write of a memory shares it. A snapshot has it alone.
    SNAPSHOTS = 8


class WriteLock(NamedTuple):
    """An advisory lock that lasts until its transaction ends. Exclusive ones sort first."""

    is_shared: bool
    kind: LockKind
    name: str = ""

    def take(self, db: Pipeline, seconds: float) -> Result:
        """Queue the statement that waits for the lock, for so long; with 0, without end."""
        function = "pg_advisory_xact_lock_shared" if self.is_shared else "pg_advisory_xact_lock"
        sql = f"SELECT {function}({self.kind.value}, hashtext(?)) IS NULL {WITH_TIMEOUT}"
        return db.execute(sql, (self.name, f"{seconds}s"))


def exclusive(kind: LockKind, name: str = "") -> WriteLock:
    return WriteLock(False, kind, name)


def shared(kind: LockKind, name: str = "") -> WriteLock:
    return WriteLock(True, kind, name)


def project_lock(project: str) -> WriteLock:
    return exclusive(LockKind.PROJECT, project)


WHOLE_STORE = exclusive(LockKind.STORE)
NEW_SNAPSHOT = exclusive(LockKind.SNAPSHOTS)
BETWEEN_SNAPSHOTS = shared(LockKind.SNAPSHOTS)


def named_locks(records: Iterable[object]) -> frozenset[WriteLock]:
    """Return the locks that follow from the records alone."""
    projects = set()
    locks = set()
    for record in records:
        if not isinstance(record, Use | Repeat):
            projects |= {project_of(record), getattr(record, "project", "")}
        match record:
            case Project() | Renaming():
                locks.add(exclusive(LockKind.FOLDER, slug(record.name)))
            case Alias():
                locks.add(exclusive(LockKind.ALIAS, record.key))
                projects.add(record.previous or record.project)
            case Memory() | PageChange():
                locks.add(BETWEEN_SNAPSHOTS)
            case Merger() | Split():
                locks |= {exclusive(LockKind.STATE), BETWEEN_SNAPSHOTS}
                projects.add(record.into)
            case User():
                locks.add(exclusive(LockKind.USER, record.id))
            case Token():
                locks.add(exclusive(LockKind.USER, record.user))
            case Snapshot():
                locks.add(NEW_SNAPSHOT)
            case Purge():  # It divides all writes into those that it erases and those that its tombstone filters.
                locks.add(WHOLE_STORE)
    return frozenset([*locks, *map(project_lock, projects)])


def locks_of_used_memories(records: Iterable[object], database: Database) -> set[WriteLock]:
    """Return the locks for the records that name a memory and not its project. `stored_locks` checks them later."""
    memories = [record.memory for record in records if isinstance(record, Use | Repeat)]
    rows = database.read("SELECT project FROM memories WHERE id IN ?", (memories,)) if memories else []
    return {project_lock(project) for (project,) in rows}


def stored_locks(records: Iterable[object], named: Iterable[WriteLock], db: Pipeline) -> set[WriteLock]:
    """Return the locks that follow from the index: where memories are now, and what merged projects have become."""
    memories: set[str] = set()
    renamed = set()
    for record in records:
        match record:
            case Memory() | PageChange():
                memories.add(record.id)
            case Use() | Repeat():
                memories.add(record.memory)
            case Split():
                memories.update(record.memories)
            case Renaming() | Merger():
                renamed.add(record.project)
    places = [db.execute("SELECT project FROM memories WHERE id = ?", (id,)) for id in memories]
    folders = [db.execute("SELECT folder FROM projects WHERE id = ?", (id,)) for id in renamed]
    merged_into: dict[str, str] = dict(db.read(MERGED_PROJECTS))
    projects = {merged_into.get(lock.name, lock.name) for lock in named if lock.kind is LockKind.PROJECT}
    projects |= {place.get for place in places if place.get}
    return {*map(project_lock, projects), *(exclusive(LockKind.FOLDER, each.get) for each in folders if each.get)}
