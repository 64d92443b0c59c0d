"""The `ScopedStore` of both backends: one user's reads, and their commits after a check of their rights."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from afterword.model.access import Access, Token, User
from afterword.model.event import Event
from afterword.model.jobs import JobRun, Spending
from afterword.model.memory import LOCAL_USER, Actor, Memory, Repeat, Use
from afterword.model.project import Merger, Project, Renaming
from afterword.model.session import Briefing, Claim, Hinting
from afterword.model.sharing import Sharing
from afterword.model.snapshot import Snapshot
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store.corpus import Corpus
from afterword.store.records import Record, UpstreamRecord
from afterword.store.rights import Rights
from afterword.store.sql.database import Database
from afterword.store.sql.reader import SESSION_IS_WAITING, Reader
from afterword.store.values import Change, Counts, Measure

if TYPE_CHECKING:
    from afterword.store.sql.store import SqlStore

# A project's name puts it in a team's namespace.
_DecidesAccess = User | Token | Access | Sharing | Renaming | Merger


class SqlScopedStore(Reader):
    """A `Reader` for one user, which passes all else on to the unrestricted store."""

    def __init__(self, unrestricted: "SqlStore", database: Database, visibility: Visibility) -> None:
        super().__init__(database, visibility)
        self._unrestricted = unrestricted

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        return self._unrestricted.commit_as(self.visibility, records, actor)

    def project(self, name_or_id: str) -> Project | None:
        if not isinstance(self.visibility, Rights):
            return super().project(name_or_id)
        project = self.visibility.catalog.project(name_or_id)  # On PostgreSQL, this spares a query.
        return project if project and self.visibility.admits(project.id) else None

    def exclusively(self, *subject: str) -> AbstractContextManager[object]:
        return self._unrestricted.exclusively(*subject)

    def corpus(self, project: str) -> AbstractContextManager[Corpus]:
        return self._unrestricted.corpus(project if self.visibility.admits(project) else "", self.visibility)

    def export(self, project: str) -> Iterator[bytes]:
        return self._unrestricted.export(project, self.visibility)

    def head(self) -> object:
        return self._unrestricted.head()

    def stamp(self, projects: Sequence[str]) -> str:
        return self._unrestricted.stamp(projects)

    def changes(self, after: str, limit: int) -> list[Change]:
        return [
            replace(
                each,
                record=each.record if self._sees_change(each) else None,
                affects_access=isinstance(each.record, _DecidesAccess),
            )
            for each in self._unrestricted.changes(after, limit)
        ]

    def counts(self) -> Counts:
        events = memories = sessions = backlog = 0
        sql = f"SELECT count(*), count(*) FILTER (WHERE {SESSION_IS_WAITING}) FROM sessions WHERE {self._own}"
        for project in self.projects():
            [(own, waiting)] = self._rows(f"{sql} AND project = :project", project=project.id)
            events += sum(sum(day.values()) for day in self.measure_totals(project.id, Measure.EVENTS).values())
            memories += self._count_live(project.id)
            sessions += own
            backlog += waiting
        return Counts(events, memories, sessions, backlog)

    def problems(self) -> list[str]:
        """Return the problems to the server's owner only: they name its files, which nobody else can put right."""
        return self._unrestricted.problems() if self.visibility.user == LOCAL_USER else []

    def ingest_wiki_edits(self) -> None:
        self._unrestricted.ingest_wiki_edits()

    def _sees_change(self, change: Change) -> bool:
        """Return whether the user may see a change. A kind of record that is not named here is not shown."""
        match record := change.record:
            case Memory():
                return self.visibility.sees_memory(record)
            case Event() | Briefing() | Hinting() | Claim():
                project = self.project(record.project)  # It may have been merged since.
                return bool(project and self.session(project.id, record.session))
            case Use() | Repeat():
                return change.actor.user == self.visibility.user and self.memory(record.memory) is not None
            case Project():
                return self.project(record.id) is not None
            case Renaming() | Merger():
                return self.project(record.project) is not None
            case VersionedRecord():
                return (
                    isinstance(record, UpstreamRecord)
                    and self.visibility.admits(record.project)
                    and self.sees_record(record)
                )
            case JobRun() | Spending():
                return self.visibility.user == LOCAL_USER
        return isinstance(record, Snapshot)
