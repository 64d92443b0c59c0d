"""The PostgreSQL store. The commit point is the database's: the journal and the index change in one transaction."""

import logging
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import islice

import msgspec
import psycopg
from msgspec.structs import replace

from afterword.model.errors import AfterwordError, Invalid, Unavailable
from afterword.model.event import Event, now
from afterword.model.memory import Actor, Repeat, Use
from afterword.model.project import Merger, Renaming, Split
from afterword.model.purge import Purge, Purged
from afterword.model.retention import last_expired
from afterword.model.vectors import Floats
from afterword.store.local.copy_journal import write_journal
from afterword.store.postgres import index, migrations
from afterword.store.postgres.corpus import PgCorpus
from afterword.store.postgres.database import PgConnection, PgDatabase
from afterword.store.postgres.locks import WITH_TIMEOUT, AdvisoryLocks
from afterword.store.postgres.mirror import Mirror
from afterword.store.postgres.vectors import PgVectors
from afterword.store.postgres.watcher import CHANNEL, Watcher
from afterword.store.protocol import Change, Counts, EmbeddingBatch, Record, Verification
from afterword.store.purge import wiki
from afterword.store.purge.plan import PurgePlan
from afterword.store.purge.purger import Purger
from afterword.store.purge.tombstone_filter import filter_purged
from afterword.store.sql.commit_indexing import index_commits
from afterword.store.sql.commit_queue import Committable, QueuedCommit, acknowledge
from afterword.store.sql.database import Row
from afterword.store.sql.entries import Entry, PageChange, PageState
from afterword.store.sql.indexer import Indexer
from afterword.store.sql.schema import VERSION
from afterword.store.sql.store import FORMAT_VERSION, SqlStore
from afterword.store.sql.system_queries import SystemQueries
from afterword.store.verify import verify
from afterword.support.data_dir import DataDir

_BATCH_SIZE = 1000
# How long a request waits for another server's lock, before it is told to try again.
_LOCK_SECONDS = 20.0
_DROP_ATTEMPTS = 100
# A newer server may upgrade the database while this one runs.
_IS_CURRENT = f"""index_version = {VERSION} AND format <= {FORMAT_VERSION}
                  AND (SELECT count(*) FROM migrations) = {len(migrations.MIGRATIONS)}"""
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9a-f]{8})")
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Entry).decode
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
        self._mirror = Mirror(data_dir, self.queries) if mirrored else None
        self._watcher = Watcher(self._postgres)
        self._own_commits = 0
        self._mirrored_at: object = None
        self._data_dir = data_dir
        self._purger = Purger(self, data_dir, self._erase, lambda: self.maintain(at_once=True))
        self._locks = AdvisoryLocks(self._postgres)

    @property
    def label(self) -> str:
        """The database's host and name, without the password."""
        return self._postgres.label

    def _prepare(self) -> None:
        """Migrate the database, and rebuild its index if that is missing or outdated."""
        with self._postgres.transaction() as db:
            migrations.migrate(db, self.label)
            format, version = db.execute("SELECT format, index_version FROM head FOR UPDATE").get
            if format > FORMAT_VERSION or version > VERSION:
                raise migrations.newer_database_error(self.label)
            if format < FORMAT_VERSION:
                db.execute("UPDATE head SET format = ?", (FORMAT_VERSION,))
            if version < VERSION or not db.execute("SELECT to_regclass('afterword_index.state') IS NOT NULL").get:
                self._rebuild(db)

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        return self._commit(records, actor)

    def _commit(self, records: Sequence[Committable], actor: Actor) -> int:
        return self._queue.submit(QueuedCommit(records, actor, lock_token=self._locks.token))

    def _write_group(self, group: list[QueuedCommit]) -> None:
        """Index the commits and add them to the journal in one transaction, and acknowledge them."""
        try:
            # The commit point is the end of this block.
            with self._write_transaction() as db:
                filter_purged(group, db)
                still_locked = self._locks.refuse_lost(db, group)
                entries = index_commits(still_locked, index.indexer(db), fatal=psycopg.Error)
                self._append(db, entries)
                _raise_stamps(db, entries)
            if entries:
                self._own_commits += 1
        except Exception as error:
            if not isinstance(error, AfterwordError):
                log.exception("A write failed")
            # If the connection broke at the commit itself, it may have been stored. Every write is safe to repeat.
            cause = f"Cannot write to the database at {self.label}: {type(error).__name__}."
            for commit in group:
                commit.error = error if isinstance(error, Unavailable) else Unavailable(cause, fix="Try again.")
        finally:
            acknowledge(group)

    def reorganise(self, change: Renaming | Merger, actor: Actor) -> None:
        self._commit([change], actor)
        self._move_pages(change.into if isinstance(change, Merger) else change.project, actor)

    def split(self, split: Split, actor: Actor) -> None:
        self._commit_split(split, actor)
        self._move_pages(split.into, actor)

    def _move_pages(self, project: str, actor: Actor) -> None:
        """Give the project's pages paths in its folder. A local wiki's files are moved, and found there."""
        with self._write_transaction() as db, (indexer := index.indexer(db)).transaction():
            states = [state for _, state in self.queries.pages_after(0, project)]
            moves = (Entry(now(), actor, move) for move in _moves(states, indexer.projects.folder(project)))
            self._append(db, [entry for entry in moves if indexer.apply(entry)])
        self._own_commits += 1

    @contextmanager
    def exclusively(self, *subject: str) -> Iterator[None]:
        """Hold the subject's lock on all servers. This process's threads queue here, only the first at the database."""
        with super().exclusively(*subject), self._locks.hold("\n".join(subject), timeout=_LOCK_SECONDS):
            yield

    def entries(self) -> Iterator[Entry]:
        with self._postgres.connection() as connection:
            yield from (entry for _, entry in self._journal(PgConnection(connection), 0))

    def last_entry(self) -> int:
        """Return the number of the journal's last entry."""
        return int(self._query("SELECT entry FROM head")[0][0])

    def has_servers(self) -> bool:
        """Return whether any server runs on the database. Each job is led by one of them."""
        sql = """SELECT 1 FROM pg_locks WHERE locktype = 'advisory'
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) LIMIT 1"""
        return bool(self._query(sql))

    def load_journal(self, entries: Callable[[], Iterator[Entry]]) -> None:
        """Replace the journal with these entries, and rebuild the index, in one transaction.

        Raise Invalid if the database holds another store. A copy that was cut short may be written over.
        """
        with self._write_transaction() as db:
            is_in_use = db.execute("SELECT EXISTS (SELECT FROM projects) OR EXISTS (SELECT FROM cards)").get
            theirs = entries()
            if is_in_use and any(own != next(theirs, None) for _, own in self._journal(db, 0)):
                raise Invalid(f"The database at {self.label} holds a store already.", fix="Name an empty one.")
            db.connection.execute("DELETE FROM journal; UPDATE head SET entry = 0, pruned = 0")
            waiting = entries()
            while batch := list(islice(waiting, _BATCH_SIZE)):
                self._append(db, batch)
            self._rebuild(db)

    def head(self) -> object:
        return self._watcher.commits, self._own_commits

    def stamp(self, projects: Sequence[str]) -> str:
        sql = "SELECT build, epoch, (SELECT sum(number) FROM stamps WHERE project IN ?) FROM state"
        return str(self._query(sql, list(projects))[0])

    def changes(self, after: str, limit: int) -> list[Change]:
        rows = []
        if match := _CURSOR.fullmatch(after):
            sql = "SELECT number, line FROM journal WHERE number >= ? ORDER BY number LIMIT ?"
            rows = self._query(sql, int(match[1]), limit + 1)
        found = _with_cursors(rows)
        if not found or found.pop(0)[0] != after:
            rows = self._query("SELECT number, line FROM journal ORDER BY number DESC LIMIT ?", limit)[::-1]
            found = _with_cursors(rows)
        return [self._change(*each) for each in found]

    def counts(self) -> Counts:
        counts = super().counts()
        mirror = self._mirror
        is_following = mirror is not None and not mirror.problem and not mirror.is_git_busy
        is_behind = is_following and self._mirrored_at != self.head()
        return replace(counts, backlog=counts.backlog + 1) if is_behind else counts

    def problems(self) -> list[str]:
        return [*(self._mirror.problems() if self._mirror else []), *filter(None, [self._purger.problem])]

    def check_writable(self) -> None:
        sql = f"SELECT {_IS_CURRENT}, pg_is_in_recovery() OR current_setting('transaction_read_only')::bool FROM head"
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
            write_journal((entry for _, entry in self._journal(db, 0)), copy.journal)
        copy.format.write_text(f"{FORMAT_VERSION}\n")

    def verify(self) -> Verification:
        with self._purger.lock, self._data_dir.scratch("verify") as scratch, self._postgres.snapshot() as db:
            return verify(SystemQueries(db), (entry for _, entry in self._journal(db, 0)), scratch.root)

    def save_vectors(self, space: str, batch: EmbeddingBatch, vectors: Mapping[int, Floats]) -> None:
        super().save_vectors(space, batch, vectors)
        self._pg_vectors.index_large_projects()

    def drop_output(self, before: datetime) -> int:
        [(done,)] = self._query("SELECT pruned FROM head")
        with self._postgres.connection() as connection:
            events = (each for each in self._journal(PgConnection(connection), done) if each[1].may_hold_output)
            last = last_expired(((number, entry.time) for number, entry in events), before) or 0
        while True:
            with self._write_transaction() as db:
                batch = list(islice(self._journal(db, db.execute("SELECT pruned FROM head").get), _BATCH_SIZE))
                old = [(number, entry) for number, entry in batch if number <= last]
                shortened = [
                    (_encode(short), number) for number, entry in old if (short := entry.without_output()) != entry
                ]
                db.executemany("UPDATE journal SET line = ? WHERE number = ?", shortened)
                db.executemany("UPDATE head SET pruned = ?", [old[-1][:1]] if old else [])
            if len(old) < _BATCH_SIZE:
                return self._prune_index(before)

    def reindex(self) -> None:
        with self._write_transaction() as db:
            self._rebuild(db)
        self._own_commits += 1

    def close(self, *, tidy: bool = True) -> None:
        with suppress(Unavailable):
            if tidy:
                self.maintain(at_once=True)
        self._watcher.close()
        self._postgres.close()

    def _erase(self, plan: PurgePlan) -> None:
        """Carry out a purge in the journal, the index and the vectors."""
        with self._write_transaction() as db:
            revised = [(number, new) for number, old in self._journal(db, 0) if (new := plan.revised(old)) != old]
            db.executemany("DELETE FROM journal WHERE number = ?", [(at,) for at, new in revised if new is None])
            lines = [(_encode(new), number) for number, new in revised if new]
            db.executemany("UPDATE journal SET line = ? WHERE number = ?", lines)
            if revised:
                self._rebuild(db)
        self._own_commits += 1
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

    @contextmanager
    def _write_transaction(self) -> Iterator[PgConnection]:
        """Open a transaction that holds the `head` row, so that no other server writes."""
        with self._postgres.transaction() as db:
            sql = f"SELECT {_IS_CURRENT} FROM head {WITH_TIMEOUT} FOR UPDATE"
            if not db.execute(sql, (f"{_LOCK_SECONDS}s",)).get:
                raise migrations.newer_database_error(self.label)
            yield db

    @contextmanager
    def _indexing(self) -> Iterator[Indexer]:
        with self._write_transaction() as db, (indexer := index.indexer(db)).transaction():
            yield indexer

    def _append(self, db: PgConnection, entries: list[Entry]) -> None:
        sql = f"""WITH moved AS (UPDATE head SET entry = entry + ?1 RETURNING entry, pg_notify('{CHANNEL}', ''))
                  INSERT INTO journal SELECT entry - ?1 + place, line
                  FROM moved, unnest(?2::bytea[]) WITH ORDINALITY AS new (line, place)"""
        if entries:
            db.execute(sql, (len(entries), [_encode(entry) for entry in entries]))

    def _journal(self, db: PgConnection, after: int) -> Iterator[tuple[int, Entry]]:
        """Yield the entries after a number, each with its own, as far as the journal went at the start."""
        end = db.execute("SELECT entry FROM head").get
        sql = f"SELECT number, line FROM journal WHERE number > ? AND number <= ? ORDER BY number LIMIT {_BATCH_SIZE}"
        while rows := db.execute(sql, (after, end)).fetchall():
            after = rows[-1][0]
            yield from ((number, _decode(line)) for number, line in rows)

    def _rebuild(self, db: PgConnection) -> None:
        """Rebuild the index from the journal. Writers wait meanwhile, and readers have the old index."""
        if db.execute("SELECT to_regnamespace('afterword_index') IS NOT NULL").get:
            db.connection.execute("ALTER SCHEMA afterword_index RENAME TO afterword_replaced")
        db.connection.execute(index.SCHEMA)
        with (indexer := index.indexer(db)).transaction():
            for number, entry in self._journal(db, 0):
                if indexer.replay(entry) is None:
                    log.warning("Entry %d of the journal builds on one that is missing, and is passed over", number)
        db.execute(f"UPDATE head SET index_version = ? RETURNING pg_notify('{CHANNEL}', '')", (VERSION,))
        # Without statistics, a file's events would be looked for among all of their owner's.
        db.connection.execute("ANALYZE events, event_files, commits, sessions, memories, passages")
        self._drop_replaced_index(db)

    def _drop_replaced_index(self, db: PgConnection) -> None:
        """Drop the old index. Readers take its tables in any order, so giving way early avoids a deadlock."""
        db.connection.execute("SET LOCAL lock_timeout = '100ms'")
        for _ in range(_DROP_ATTEMPTS):
            with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected), db:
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


def _raise_stamps(db: PgConnection, entries: list[Entry]) -> None:
    """Raise the stamp of each project whose searches these entries could change."""
    records = [entry.data for entry in entries]
    projects = {record.project for record in records if isinstance(record, Event | PageChange)}
    used = {record.memory for record in records if isinstance(record, Use | Repeat)}
    # In one statement, so that the rows are locked in the order in which the embedding job locks them.
    changed = "SELECT project FROM memories WHERE id = ANY(?::text[]) UNION SELECT unnest(?::text[])"
    if projects or used:
        db.execute(index.STAMP.format(changed), (list(used), list(projects)))


def _with_cursors(rows: list[Row]) -> list[tuple[str, Entry]]:
    """Return the journal's rows as entries, each with its cursor.

    A cursor has a checksum, since a restored store gives its numbers to other entries.
    """
    entries = ((number, _decode(line)) for number, line in rows)
    return [(f"{number}-{entry.checksum}", entry) for number, entry in entries]
