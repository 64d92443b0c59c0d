"""The base class of the local and the PostgreSQL store: scoped stores, corpora, vectors, exports and retention."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime

import msgspec
from msgspec.structs import replace

from afterword.model import passages
from afterword.model.audit import AuditEntry, AuditQuery
from afterword.model.errors import Invalid
from afterword.model.memory import PERSON, Actor, Memory
from afterword.model.project import Split
from afterword.model.session import Session
from afterword.model.vectors import Floats, quantised
from afterword.model.visibility import EVERYTHING, Visibility
from afterword.store.authorization import check_writes
from afterword.store.committing import retry_on_conflict
from afterword.store.corpus import Corpus
from afterword.store.protocol import ScopedStore
from afterword.store.records import Record
from afterword.store.sql.commit_queue import Committable
from afterword.store.sql.corpus import SqlCorpus, read_passages
from afterword.store.sql.corpus_files import CorpusFiles
from afterword.store.sql.database import NO_END, Database, Row
from afterword.store.sql.entries import Entry, PageChange, PagesSynced
from afterword.store.sql.export import Header, export_lines
from afterword.store.sql.export_importer import ExportImporter
from afterword.store.sql.indexer import Indexer
from afterword.store.sql.reader import SESSION_IS_WAITING, Reader
from afterword.store.sql.retention import IndexRetention
from afterword.store.sql.scoped_store import SqlScopedStore
from afterword.store.sql.system_queries import SystemQueries
from afterword.store.sql.vectors import VectorCache
from afterword.store.values import Change, Counts, EmbeddingBatch, JobState, SessionTotals, StoredTurnLog
from afterword.support.data_dir import DataDir
from afterword.support.foreground import FOREGROUND

# The version of the journal's format.
FORMAT_VERSION = 2


@dataclass
class _CachedCorpus:
    """A project's corpus once it has been opened, and the lock that one search holds throughout."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    corpus: SqlCorpus | None = None


class SqlStore(Reader, ABC):
    """A `SystemStore` that is its own unrestricted `ScopedStore`. Other packages know it only by those protocols."""

    max_corpora = 16

    def __init__(
        self, database: Database, vectors: VectorCache, redact: Callable[[str], str], data_dir: DataDir
    ) -> None:
        super().__init__(database, EVERYTHING)
        self.queries = SystemQueries(database)
        self.vectors = vectors
        self._redact = redact
        self._corpora: OrderedDict[tuple[str, str], _CachedCorpus] = OrderedDict()
        self.corpus_files = CorpusFiles(
            data_dir.index / "corpora", self._query, self._new_corpus, self._embedded_for_corpora
        )
        self._caches_lock = threading.Lock()

    @abstractmethod
    def commit(self, records: Sequence[Record], actor: Actor) -> int: ...

    @abstractmethod
    def _commit(self, records: Sequence[Committable], actor: Actor) -> int:
        """Commit any kind of record, the store's own bookkeeping too."""

    @abstractmethod
    def exclusively(self, *subject: str) -> AbstractContextManager[object]: ...

    @abstractmethod
    def _indexing(self, project: str) -> AbstractContextManager[Indexer]:
        """Open a transaction in which nobody else writes to the project."""

    @abstractmethod
    def _pruning(self, projects: Collection[str]) -> AbstractContextManager[Indexer]:
        """Open a transaction that excludes mergers, splits, and writes to these projects."""

    @abstractmethod
    def _horizon(self) -> int:
        """Return a number up to which no event, memory or passage can still be committed."""

    @abstractmethod
    def _new_corpus(self, project: str) -> SqlCorpus: ...

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Yield the journal, as far as it went when the first was asked for."""

    @abstractmethod
    def head(self) -> object: ...

    @abstractmethod
    def stamp(self, projects: Sequence[str]) -> str: ...

    @abstractmethod
    def changes(self, after: str, limit: int) -> list[Change]: ...

    @abstractmethod
    def problems(self) -> list[str]: ...

    @abstractmethod
    def ingest_wiki_edits(self) -> None: ...

    def _embedded_for_corpora(self) -> int:
        """Return how far embedding has got, in a store whose corpora hold their vectors."""
        return 0

    def _commit_split(self, split: Split, actor: Actor) -> None:
        """Commit the split together with the copies of its sessions' events."""

        def attempt() -> None:
            events = (event for session in split.sessions for event in self.events(split.project, session))
            self._commit([*(replace(event, project=split.into) for event in events), split], actor)

        retry_on_conflict(attempt)

    @property
    def unrestricted(self) -> ScopedStore:
        return self

    def scoped_to(self, visibility: Visibility) -> SqlScopedStore:
        return SqlScopedStore(self, self._database, visibility)

    def commit_as(self, visibility: Visibility, records: Sequence[Record], actor: Actor) -> int:
        """Commit the records, or raise Forbidden if the user may not."""
        check_writes(self, visibility, records, actor)
        return self.commit(records, actor)

    def active_sessions(self, since: datetime) -> list[Session]:
        return self.queries.active_sessions(since)

    def unconsolidated(self) -> list[Session]:
        return self.queries.unconsolidated()

    def consolidated_after(self, project: str, owner: str, time: datetime) -> list[Session]:
        return self.queries.consolidated_after(project, owner, time)

    def session_totals(self) -> list[SessionTotals]:
        return self.queries.session_totals()

    def summaries_after(self, project: str, number: int) -> Iterator[Memory]:
        return self.queries.summaries_after(project, number)

    def underived(self, *, behind: int, limit: int, locked: Collection[str] = ()) -> list[Session]:
        return self.queries.underived(behind, limit, locked)

    def save_turn_log(self, log: StoredTurnLog, generation: str) -> None:
        with self._indexing(log.project) as indexer:
            indexer.save_turn_log(log, generation)

    def generation(self) -> str:
        return self.queries.generation()

    def working_days(self, project: str) -> list[date]:
        return self.queries.working_days(project)

    def jobs(self) -> dict[str, JobState]:
        return self.queries.jobs()

    def llm_spending(self, day: date) -> dict[str, int]:
        return self.queries.llm_spending(day)

    def audit(self, query: AuditQuery) -> list[AuditEntry]:
        return self.queries.audit(query)

    def export(self, project: str, visibility: Visibility = EVERYTHING) -> Iterator[bytes]:
        return export_lines(self.queries, self.entries(), project, visibility)

    def load_export(self, records: Iterable[object], *, with_purged: bool = False) -> dict[str, int]:
        records = iter(records)
        try:
            header = msgspec.convert(next(records, None), Header)
        except msgspec.ValidationError as error:
            fix = "It must be as `afterword export` wrote it, one JSON object a line."
            raise Invalid(f"The export's first line is not its header: {error}.", fix=fix) from error
        importer = ExportImporter(
            self.queries, self.entries(), lambda entries: self._commit(entries, PERSON), self._redact
        )
        importer.load(header, records, with_purged=with_purged)
        return dict(importer.counts)

    def counts(self) -> Counts:
        [row] = self._rows(
            f"""SELECT (SELECT count(*) FROM events),
                      (SELECT count(*) FROM memories WHERE live AND type != 'episode'),
                      (SELECT count(*) FROM sessions),
                      (SELECT count(*) FROM sessions WHERE {SESSION_IS_WAITING})"""
        )
        return Counts(*row)

    @contextmanager
    def corpus(self, project: str, visibility: Visibility = EVERYTHING) -> Iterator[Corpus]:
        generation = self.generation()
        with self._caches_lock:
            cached = self._corpora.setdefault((generation, project), _CachedCorpus())
            self._corpora.move_to_end((generation, project))
            for old in [old for old in self._corpora if old[0] != generation]:
                del self._corpora[old]
            if len(self._corpora) > self.max_corpora:
                self._corpora.popitem(last=False)
        with FOREGROUND.running(), cached.lock:
            cached.corpus = cached.corpus or self.corpus_files.open(project, generation)
            cached.corpus.refresh(visibility)
            yield cached.corpus

    def save_corpora(self, *, only_if_urgent: bool = False) -> bool:
        return self.corpus_files.work(only_if_urgent=only_if_urgent)

    def unembedded(self, space: str, tier: int, limit: int) -> EmbeddingBatch | None:
        build = self.build()
        done = self.vectors.progress(space).get(tier, 0)
        if not (rows := self._passages_after(tier, done, limit)):
            return None
        return EmbeddingBatch(self._texts_without_vectors(space, rows), cursor=(build, tier, rows[-1][0]))

    def _texts_without_vectors(self, space: str, rows: list[Row]) -> dict[int, str]:
        """Given passages' numbers and hashes, return by hash the texts that have no vector yet."""
        known = self.vectors.load(space, [digest for _, digest in rows])
        hashes = {number: digest for number, digest in rows if digest not in known}
        return {
            hashes[number]: passages.text_to_embed(item, start, stop)
            for number, item, start, stop in read_passages(self._query, list(hashes))
        }

    def _passages_after(self, tier: int, done: int, limit: int, end: int = NO_END) -> list[Row]:
        """Return the numbers and hashes of a tier's next passages."""
        sql = "SELECT number, hash FROM passages WHERE tier = ? AND number > ? AND number <= ? ORDER BY number LIMIT ?"
        return self._query(sql, tier, done, end, limit)

    def save_vectors(self, space: str, batch: EmbeddingBatch, vectors: Mapping[int, Floats]) -> None:
        self.vectors.save(space, {key: quantised(values) for key, values in vectors.items()}, batch.cursor)

    def count_unembedded(self, space: str) -> int:
        done = self.vectors.progress(space)
        sql = "SELECT count(*) FROM passages WHERE tier = ? AND number > ?"
        return sum(self._query(sql, tier, done.get(tier, 0))[0][0] for tier in passages.Tier)

    def drop_other_spaces(self, space: str) -> None:
        self.vectors.keep_only(space)

    def spend(self, day: date, tokens: int) -> int:
        return self.vectors.spend(day, tokens)

    def _query(self, sql: str, *values: object) -> list[Row]:
        return self._database.read(sql, values)

    def _change(self, cursor: str, entry: Entry) -> Change:
        """Return a journal entry as a `Change`, with a page replaced by its memory as it stands now."""
        if isinstance(data := entry.data, PageChange):
            return Change(cursor, entry.time, entry.actor, self.memory(data.id))
        return Change(cursor, entry.time, entry.actor, None if isinstance(data, PagesSynced) else data)

    def _prune_index(self, before: datetime, locked: Collection[str]) -> int:
        """Erase old tool output from the index, and return of how many events."""
        return IndexRetention(self._query, self._pruning, before, locked).run(self._horizon())
