"""The PostgreSQL store. The commit point is the database's: the journal and the index change in one transaction."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from itertools import islice
from typing import cast

import psycopg
from msgspec.structs import replace

from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.model.memory import Actor
from afterword.model.project import Merger, Project, Renaming, Split
from afterword.model.purge import Purge, Purged
from afterword.model.retention import last_expired
from afterword.model.vectors import Floats
from afterword.model.visibility import Visibility
from afterword.store.authorization import check_writes
from afterword.store.local.copy_journal import write_journal
from afterword.store.postgres import index, journal, migrations, stalls
from afterword.store.postgres.catalog import NEW_VERSION, CachedCatalog, CatalogCache
from afterword.store.postgres.corpus import PgCorpus
from afterword.store.postgres.database import PgDatabase
from afterword.store.postgres.indexer import PgIndexer
from afterword.store.postgres.mirror import Mirror
from afterword.store.postgres.pipeline import Pipeline
from afterword.store.postgres.sequences import ENTRY_NUMBERS, ROW_NUMBERS
from afterword.store.postgres.vectors import PgVectors
from afterword.store.postgres.watcher import Watcher
from afterword.store.postgres.write_locks import BETWEEN_SNAPSHOTS, WHOLE_STORE, LockKind, exclusive, project_lock
from afterword.store.postgres.writer import PgWriter
from afterword.store.purge import wiki
from afterword.store.purge.plan import PurgePlan
from afterword.store.purge.purger import Purger
from afterword.store.records import Record
from afterword.store.rights import Rights
from afterword.store.sql.commit_queue import Committable
from afterword.store.sql.entries import Entry, PageChange, PageState
from afterword.store.sql.indexer import Indexer
from afterword.store.sql.schema import VERSION
from afterword.store.sql.store import FORMAT_VERSION, SqlStore
from afterword.store.sql.system_queries import SystemQueries
from afterword.store.values import Change, Counts, EmbeddingBatch, Verification
from afterword.store.verify import verify
from afterword.support.data_dir import DataDir

_DROP_ATTEMPTS = 100
log = logging.getLogger(__name__)


class PostgresStore(SqlStore):
    """The store in one PostgreSQL database, which any number of servers may share."""

    # A corpus holds no vectors here.
    max_corpora = 256

    def __init__(self, url: str, data_dir: DataDir, redact: Callable[[str], str], *, mirrored: bool = True) -> None:
        self._postgres = PgDatabase(url)
        self._pg_vectors = PgVectors(self._postgres, self.build)
        super().__init__(self._postgres, self._pg_vectors, redact, data_dir)
        try:
            self._prepare()
        except BaseException:
            self._postgres.close()
            raise
        self._mirror = Mirror(data_dir, self.queries, self._horizon) if mirrored else None
        self._watcher = Watcher(self._postgres)
        self._catalog = CatalogCache(self._postgres, self)
        self._writer = PgWriter(self._postgres, self, self._catalog)
        self._mirrored_at: object = None
        self._data_dir = data_dir
        self._purger = Purger(self, data_dir, self._erase, lambda: self.maintain(at_once=True))

    @property
    def label(self) -> str:
        """The database's host and name, without the password."""
        return self._postgres.label

    def _prepare(self) -> None:
        """Migrate the database, and rebuild its index if that is missing or outdated."""
        with self._postgres.pipeline() as db:
            db.execute("BEGIN")
            migrations.migrate(db, self.label)
            format, version = db.execute("SELECT format, index_version FROM head").get
            if format > FORMAT_VERSION or version > VERSION:
                raise migrations.newer_database_error(self.label)
            if format < FORMAT_VERSION:
                WHOLE_STORE.take(db, 0)
                db.execute("UPDATE head SET format = ?", (FORMAT_VERSION,))
            if version < VERSION or not db.execute("SELECT to_regclass('afterword_index.state') IS NOT NULL").get:
                WHOLE_STORE.take(db, 0)
                db.execute(ROW_NUMBERS.announce)
                self._rebuild(db)
            db.execute("COMMIT")

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        return self._commit(records, actor)

    def commit_as(self, visibility: Visibility, records: Sequence[Record], actor: Actor) -> int:
        """Commit the records if the user may. Rights that change before it has its locks are checked again."""
        check_writes(self, visibility, records, actor)
        can_change = isinstance(visibility, Rights) and (
            isinstance(visibility.catalog, CachedCatalog) or bool(visibility.assumed_projects)
        )
        return self._writer.commit(records, actor, cast(Rights, visibility) if can_change else None)

    def _commit(self, records: Sequence[Committable], actor: Actor) -> int:
        return self._writer.commit(records, actor)

    def catalog(self) -> CachedCatalog:
        return self._catalog.current()

    def last_known_project(self, name_or_id: str) -> Project | None:
        return self._catalog.last_known_project(name_or_id)

    def is_contended(self) -> bool:
        return self._writer.is_contended()

    def is_locked(self, project: str) -> bool:
        return self._writer.transactions.is_stalled(project_lock(project))

    def without_long_waits(self) -> AbstractContextManager[None]:
        return stalls.without_retries()

    def reorganise(self, change: Renaming | Merger, actor: Actor) -> None:
        self._commit([change], actor)
        self._move_pages(change.into if isinstance(change, Merger) else change.project, actor)

    def split(self, split: Split, actor: Actor) -> None:
        self._commit_split(split, actor)
        self._move_pages(split.into, actor)

    def _move_pages(self, project: str, actor: Actor) -> None:
        """Give the project's pages paths in its folder. A local wiki's files are moved, and found there."""
        with self._writer.transactions.open(project_lock(project), BETWEEN_SNAPSHOTS) as (db, indexer, _, _):
            states = [state for _, state in self.queries.pages_after(0, project)]
            moves = (Entry(now(), actor, move) for move in _moves(states, indexer.projects.folder(project)))
            with indexer.transaction():
                entries = [entry for entry in moves if indexer.apply(entry)]
            index.raise_stamps(db, [project])
            journal.append(db, entries)
        self._writer.note_commit()

    def exclusively(self, *subject: str) -> AbstractContextManager[None]:
        return self._writer.subject_locks.hold("\n".join(subject))

    def entries(self) -> Iterator[Entry]:
        return journal.committed(self._postgres)

    def last_entry(self) -> int:
        """Return the number of the journal's last entry."""
        return int(self._query("SELECT coalesce(max(number), 0) FROM journal")[0][0])

    def has_servers(self) -> bool:
        """Return whether any server runs on the database. Each job is led by one of them."""
        sql = """SELECT 1 FROM pg_locks WHERE locktype = 'advisory'
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) LIMIT 1"""
        return bool(self._query(sql))

    def load_journal(self, entries: Callable[[], Iterator[Entry]]) -> None:
        """Replace the journal with these entries, and rebuild the index, in one transaction.

        Raise Invalid if the database holds another store. A copy that was cut short may be written over.
        """
        with self._rewriting() as db:
            is_in_use = db.execute("SELECT EXISTS (SELECT FROM projects) OR EXISTS (SELECT FROM cards)").get
            theirs = entries()
            if is_in_use and any(own != next(theirs, None) for _, own in journal.read(db)):
                raise Invalid(f"The database at {self.label} holds a store already.", fix="Name an empty one.")
            db.connection.execute("DELETE FROM journal; UPDATE head SET pruned = 0")
            waiting = entries()
            while batch := list(islice(waiting, journal.BATCH_SIZE)):
                journal.append(db, batch)
            self._rebuild(db)

    def head(self) -> object:
        return self._watcher.commits, self._writer.last_commit

    def stamp(self, projects: Sequence[str]) -> str:
        sql = "SELECT build, epoch, (SELECT sum(number) FROM stamps WHERE project IN ?) FROM state"
        return str(self._query(sql, list(projects))[0])

    def changes(self, after: str, limit: int) -> list[Change]:
        return [self._change(*each) for each in journal.entries_after(self._postgres, after, limit)]

    def counts(self) -> Counts:
        counts = super().counts()
        mirror = self._mirror
        is_following = mirror is not None and not mirror.problem and not mirror.is_git_busy
        is_behind = is_following and self._mirrored_at != self.head()
        return replace(counts, backlog=counts.backlog + 1) if is_behind else counts

    def problems(self) -> list[str]:
        return [*(self._mirror.problems() if self._mirror else []), *filter(None, [self._purger.problem])]

    def check_writable(self) -> None:
        sql = f"""SELECT {migrations.IS_CURRENT}, pg_is_in_recovery() OR current_setting('transaction_read_only')::bool
                  FROM head"""
        [(is_current, is_read_only)] = self._query(sql)
        if not is_current:
            raise migrations.newer_database_error(self.label)
        if is_read_only:
            raise Unavailable(f"The database at {self.label} is read-only.", fix="Name the primary in `database_url`.")

    def leads(self, job: str) -> bool:
        return self._watcher.leads(job)

    def signing_key(self) -> str:
        return str(self._query("SELECT signing_key FROM head")[0][0])

    def ingest_wiki_edits(self) -> None:
        """Do nothing, since a mirror takes no edits."""

    def catch_up(self) -> None:
        if self.leads("purges"):
            self._purger.finish_pending()

    def maintain(self, *, at_once: bool = False) -> None:
        if not at_once and self.leads("purges"):
            self._purger.finish_pending()
        if self._mirror is None:
            return
        head = self.head()
        if head != self._mirrored_at or self._mirror.is_git_busy:
            self._mirrored_at = head if self._mirror.follow(at_once=at_once) else None
        self._mirror.look_for_strays(at_once=at_once)

    def purge(self, purge: Purge, actor: Actor, secrets: Collection[str] = (), *, dry_run: bool = False) -> Purged:
        return self._purger.purge(purge, actor, secrets, dry_run=dry_run)

    def copy_to(self, copy: DataDir) -> None:
        with self._postgres.snapshot() as db:
            write_journal((entry for _, entry in journal.read(db)), copy.journal)
        copy.format.write_text(f"{FORMAT_VERSION}\n")

    def verify(self) -> Verification:
        with self._purger.lock, self._data_dir.scratch("verify") as scratch, self._postgres.snapshot() as db:
            return verify(SystemQueries(db), (entry for _, entry in journal.read(db)), scratch.root)

    def unembedded(self, space: str, tier: int, limit: int) -> EmbeddingBatch | None:
        """Return the next passages up to the horizon, or else some beyond it, which leave the progress where it is."""
        build = self.build()
        done = self.vectors.progress(space).get(tier, 0)
        # Mostly there are none, which spares the horizon's queries.
        if not self._passages_after(tier, done, 1):
            return None
        if rows := self._passages_after(tier, done, limit, self._horizon()):
            return EmbeddingBatch(self._texts_without_vectors(space, rows), (build, tier, rows[-1][0]))
        if rows := self._pg_vectors.waiting_ahead(space, tier, done, limit):
            numbers = tuple(number for number, _ in rows)
            return EmbeddingBatch(self._texts_without_vectors(space, rows), (build, tier, done), ahead=numbers)
        return None

    def save_vectors(self, space: str, batch: EmbeddingBatch, vectors: Mapping[int, Floats]) -> None:
        super().save_vectors(space, batch, vectors)
        if batch.ahead:
            self._pg_vectors.copy_ahead(space, batch, refused=batch.texts.keys() - vectors.keys())
        self._pg_vectors.index_large_projects()

    def drop_output(self, before: datetime, locked: Collection[str] = ()) -> int:
        [(done,)] = self._query("SELECT pruned FROM head")
        written = journal.read(self._postgres, done, ENTRY_NUMBERS.horizon(self._postgres))
        last = last_expired(((number, entry.time) for number, entry in written if entry.may_hold_output), before) or 0
        while True:
            with self._writer.transactions.open(exclusive(LockKind.RETENTION)) as (db, _, _, _):
                done = db.execute("SELECT pruned FROM head").get
                old = list(islice(journal.read(db, done, last), journal.BATCH_SIZE))
                shortened = [(number, short) for number, entry in old if (short := entry.without_output()) != entry]
                journal.rewrite(db, shortened)
                db.executemany("UPDATE head SET pruned = ?", [old[-1][:1]] if old else [])
            if len(old) < journal.BATCH_SIZE:
                return self._prune_index(before, locked)

    def reindex(self) -> None:
        with self._rewriting() as db:
            self._rebuild(db)

    def close(self, *, tidy: bool = True) -> None:
        with suppress(Unavailable):
            if tidy:
                self.maintain(at_once=True)
        self._watcher.close()
        self._postgres.close()

    def _erase(self, plan: PurgePlan) -> None:
        """Carry out a purge in the journal, the index and the vectors."""
        with self._rewriting() as db:
            revised = [(number, new) for number, old in journal.read(db) if (new := plan.revised(old)) != old]
            journal.rewrite(db, revised)
            if revised:
                self._rebuild(db)
        if plan.changes_journal or plan.purge.found:
            self.vectors.drop_unused(self.queries.passage_hashes())
            with self._postgres.connection() as connection:
                # Until their files are written anew, tables keep old rows, and statistics keep samples of them.
                connection.execute("VACUUM (FULL, ANALYZE) journal, vectors")
                connection.execute("VACUUM FULL pg_catalog.pg_statistic")
            if self._mirror:
                wiki.count_traces(self._data_dir.wiki, plan)

    def _new_corpus(self, project: str) -> PgCorpus:
        return PgCorpus(project, self._postgres, self._pg_vectors)

    def _horizon(self) -> int:
        return ROW_NUMBERS.horizon(self._postgres)

    @contextmanager
    def _rewriting(self) -> Iterator[Pipeline]:
        """Open a transaction in which nobody else writes, to any project."""
        with self._writer.transactions.open(WHOLE_STORE) as transaction:
            yield transaction.db
        self._catalog.note_change()
        self._writer.note_commit()

    @contextmanager
    def _indexing(self, project: str) -> Iterator[Indexer]:
        with self._writer.transactions.open(project_lock(project)) as (_, indexer, _, _), indexer.transaction():
            yield indexer

    @contextmanager
    def _pruning(self, projects: Collection[str]) -> Iterator[Indexer]:
        locked = self._writer.transactions.open(exclusive(LockKind.STATE), *map(project_lock, projects))
        with locked as (_, indexer, _, _), indexer.transaction():
            yield indexer

    def _rebuild(self, db: Pipeline) -> None:
        """Rebuild the index from the journal. Writers wait meanwhile, and readers have the old index."""
        if db.execute("SELECT to_regnamespace('afterword_index') IS NOT NULL").get:
            db.connection.execute("ALTER SCHEMA afterword_index RENAME TO afterword_replaced")
        db.connection.execute(index.SCHEMA)
        entries = journal.read(db)
        with (indexer := PgIndexer(db)).transaction():
            while batch := list(islice(entries, journal.BATCH_SIZE)):
                indexer.read_ahead(entry.data for _, entry in batch)
                for number, entry in batch:
                    if indexer.replay(entry) is None:
                        log.warning("Entry %d of the journal builds on one that is missing, and is passed over", number)
        db.execute("UPDATE head SET index_version = ?", (VERSION,))
        db.execute(NEW_VERSION)
        journal.announce_rewrite(db)
        # Without statistics, a file's events would be looked for among all of their owner's.
        db.connection.execute("ANALYZE events, event_files, commits, sessions, memories, passages")
        self._drop_replaced_index(db)

    def _drop_replaced_index(self, db: Pipeline) -> None:
        """Drop the old index. Readers take its tables in any order, so giving way early avoids a deadlock."""
        db.connection.execute("SET LOCAL lock_timeout = '100ms'")
        for _ in range(_DROP_ATTEMPTS):
            with (
                suppress(psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected),
                db.connection.transaction(),
            ):
                db.connection.execute("DROP SCHEMA IF EXISTS afterword_replaced CASCADE")
                return
            time.sleep(0.2)
        fix = "Try again when no backup or other long query runs."
        raise Unavailable(f"The index in the database at {self.label} is in use, and cannot be replaced.", fix=fix)


def _moves(states: list[PageState], folder: str) -> Iterator[PageChange]:
    """Yield the changes that move the pages of other folders into this one."""
    taken = {state.path for state in states}
    for state in states:
        memory = state.memory
        old, _, rest = state.path.partition("/")
        if old != folder and state.expected:
            path = f"{folder}/{rest[:-3]}-{memory.id}.md" if f"{folder}/{rest}" in taken else f"{folder}/{rest}"
            yield PageChange(id=memory.id, project=memory.project, path=path, page=state.page, base=state.expected)
