"""The local store. The commit point is the journal's fsync; index, pages and git follow from it."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime
from itertools import takewhile
from weakref import WeakValueDictionary

import apsw
from msgspec.structs import replace

from afterword.model.errors import AfterwordError, Unavailable
from afterword.model.memory import SERVER, Actor, Memory
from afterword.model.project import Merger, Renaming, Split
from afterword.model.purge import Purge, Purged
from afterword.store.backups import copy_folder, link_or_copy
from afterword.store.local import feed
from afterword.store.local.copy_journal import copy_journal
from afterword.store.local.corpus import LocalCorpus
from afterword.store.local.database import SqliteDatabase, unavailable_error
from afterword.store.local.index import SCHEMA, LocalIndexer
from afterword.store.local.journal import Journal, Position
from afterword.store.local.purge import purge_history_again, purge_journal, purge_wiki
from afterword.store.local.retention import prune_journal
from afterword.store.local.vector_file import VectorFile
from afterword.store.local.verify import open_snapshot, wiki_problems
from afterword.store.local.wiki import Wiki
from afterword.store.protocol import Catalog
from afterword.store.purge.plan import PurgePlan, RepeatedPlan
from afterword.store.purge.purger import Purger
from afterword.store.purge.tombstone_filter import filter_purged
from afterword.store.records import Record
from afterword.store.sql.commit_indexing import index_commits, path_once_shared
from afterword.store.sql.commit_queue import CommitQueue, Committable, QueuedCommit, acknowledge
from afterword.store.sql.database import NO_END
from afterword.store.sql.entries import Entry, PageChange, PagesSynced
from afterword.store.sql.indexer import Indexer
from afterword.store.sql.schema import VERSION
from afterword.store.sql.store import FORMAT_VERSION, SqlStore
from afterword.store.sql.system_queries import SystemQueries
from afterword.store.values import Change, Counts, Verification
from afterword.store.verify import verify
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically

log = logging.getLogger(__name__)


class LocalStore(SqlStore):
    """The store in one data dir. The caller holds the data dir's lock.

    Locks are taken in this order: the purger's, the wiki's, the write lock.
    """

    def __init__(self, data_dir: DataDir, redact: Callable[[str], str]) -> None:
        _check_format(data_dir)
        self._data_dir = data_dir
        self._write_failure = ""
        self._is_closed = False
        self._write_lock = threading.RLock()
        self._queue = CommitQueue(self._write_group, self._write_lock)
        self._subject_locks: WeakValueDictionary[tuple[str, ...], threading.RLock] = WeakValueDictionary()
        self._purger = Purger(self, data_dir, self._erase, self.ingest_wiki_edits)
        try:
            self._journal = Journal(data_dir.journal)
            self._index = SqliteDatabase(data_dir.index / "index.db", SCHEMA, version=VERSION)
            self._vector_file = VectorFile(data_dir.index / "vectors.db", self.build)
            super().__init__(self._index, self._vector_file, redact, data_dir)
            try:
                self._recover()
            except Exception:  # A damaged index can fail in any way, and `reindex` needs a server that has started.
                log.exception("The index cannot be used, and is rebuilt")
                self._rebuild_index()
                self._recover()
        except (OSError, apsw.Error) as error:
            raise unavailable_error(error, "write to", data_dir.root) from error

    def _recover(self) -> None:
        """Bring the index up to date with the journal, open the wiki, and finish any interrupted move."""
        indexer = LocalIndexer(self._index.writer)
        # The journal was restored from a backup; or the index stops in a segment that may have been pruned since.
        if indexer.position > self._journal.end or 0 < indexer.position.segment < self._journal.end.segment:
            self._rebuild_index()
        else:
            indexer.catch_up(self._journal)
        self._wiki = Wiki(
            self._data_dir.wiki,
            self._data_dir.index / "wiki-hashes",
            self.queries,
            self.unrestricted,
            self._commit,
            self._write_lock,
            self._redact,
        )
        self._wiki.finish_moves()

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        ready = [self._prepared(each) if isinstance(each, Memory) and each.version > 1 else each for each in records]
        return self._commit(ready, actor)

    def _prepared(self, memory: Memory) -> Memory:
        """Make a page's file ready for its next version, and return that. Renaming the file takes a version too."""
        self._wiki.prepare_rewrite(memory.id)
        before = None if memory.owner else self.queries.page(memory.id)
        if before is None or before.memory.version + 1 != memory.version or not before.expected:
            return memory
        if (path := path_once_shared(before, memory)) == before.path:
            return memory
        self._wiki.check_git_is_idle()
        self._wiki.rename_page(before.path, path)
        self.ingest_wiki_edits()
        moved = self.queries.page(memory.id)
        is_only_moved = moved and (moved.path, moved.page, moved.memory.version) == (path, before.page, memory.version)
        return memory.revised() if is_only_moved else memory

    def _commit(self, records: Sequence[Committable], actor: Actor) -> int:
        return self._queue.submit(QueuedCommit(records, actor))

    def _write_group(self, group: list[QueuedCommit]) -> None:
        """Index the commits, sync them to the journal, write their pages, and acknowledge them."""
        try:
            writer = self._index.writer
            indexer = LocalIndexer(writer)
            self._check_journal()
            indexer.catch_up(self._journal)
            # The index's transaction ends only after the journal has the entries.
            with writer:
                filter_purged(group, writer)
                entries = index_commits(group, indexer, fatal=apsw.Error)
                if entries:
                    indexer.position = self._journal.append(entries)  # The commit point: it returns after fsync.
                    self._write_failure = ""
        except Exception as error:
            log.exception("A write failed")
            failure = error if isinstance(error, AfterwordError) else self._index.failure(error, "write to")
            self._write_failure = str(failure)
            for commit in group:
                commit.error = failure
        else:
            self._write_pages(entries, indexer)
        finally:
            acknowledge(group)

    def reorganise(self, change: Renaming | Merger, actor: Actor) -> None:
        self.ingest_wiki_edits()
        self._commit([change], actor)
        self._wiki.finish_moves()
        self.ingest_wiki_edits()

    def split(self, split: Split, actor: Actor) -> None:
        with self._wiki.paused():
            self._wiki.check_git_is_idle()
            self.ingest_wiki_edits()
            self._commit_split(split, actor)
            self._wiki.move_pages(split.memories, self.queries.folder(split.into))
            self.ingest_wiki_edits()

    def entries(self) -> Iterator[Entry]:
        return (entry for entry, _ in feed.durable_lines(self._journal, self._journal.end, Position(0, 0)))

    def head(self) -> object:
        return self._journal.end

    def stamp(self, projects: Sequence[str]) -> str:
        with self._write_lock:
            return f"{self.build()} {self._journal.end} {self._vector_file.writes}"

    def changes(self, after: str, limit: int) -> list[Change]:
        with self._write_lock:  # So that the index has all that the journal has.
            end = self._journal.end
        return [self._change(*each) for each in feed.entries_after(self._journal, end, after, limit)]

    def counts(self) -> Counts:
        counts = super().counts()
        [(waiting,)] = self._rows("SELECT count(*) FROM memories WHERE unsynced")
        if self._wiki.unfinished_git_operation():  # What waits for a person is a problem, not a backlog.
            return counts
        if self._wiki.is_behind:
            waiting += 1
        return replace(counts, backlog=counts.backlog + waiting)

    def leads(self, job: str) -> bool:
        return True

    def is_contended(self) -> bool:
        return self._queue.is_contended()

    def last_known_project(self, name_or_id: str) -> None:
        return None

    def is_locked(self, project: str) -> bool:
        return False

    def without_long_waits(self) -> AbstractContextManager[object]:
        return nullcontext()

    def exclusively(self, *subject: str) -> AbstractContextManager[object]:
        with self._caches_lock:
            return self._subject_locks.setdefault(subject, threading.RLock())

    def catalog(self) -> Catalog:
        return self

    def signing_key(self) -> str:
        return ""

    def problems(self) -> list[str]:
        damage = [
            f"{self._journal.path(segment)}: {lines} damaged line(s) were skipped, the first at byte {offset}. "
            "Restore the file from a backup, or stop the server and delete those lines. Then run `afterword reindex`."
            for segment, offset, lines in self._rows("SELECT segment, min(offset), count(*) FROM damage GROUP BY 1")
        ]
        return [*filter(None, [self._write_failure, self._purger.problem]), *damage, *self._wiki.problems()]

    def check_writable(self) -> None:
        self._check_journal()
        if self._write_failure:
            # An entry that changes nothing shows whether the cause has gone.
            self._commit([PagesSynced({})], SERVER)

    def ingest_wiki_edits(self) -> None:
        self._wiki.maintain(force=True)

    def catch_up(self) -> None:
        self._purger.finish_pending()
        self._wiki.take_in_edits()

    def maintain(self) -> None:
        if self._index.is_damaged:
            self.reindex()
        elif self._vector_file.is_damaged:
            self._vector_file.reopen_if_unusable()
        self._purger.finish_pending()
        self._wiki.maintain()
        for id, secrets in self._wiki.take_returned().items():
            self._purge_history_again(id, secrets)

    def purge(self, purge: Purge, actor: Actor, secrets: Collection[str] = (), *, dry_run: bool = False) -> Purged:
        return self._purger.purge(purge, actor, secrets, dry_run=dry_run)

    def copy_to(self, copy: DataDir) -> None:
        with self._purger.lock, self._wiki.paused():
            self.ingest_wiki_edits()
            # The wiki first: a page that the journal has and the wiki lacks is simply written again.
            copy_folder(self._data_dir.wiki, copy.wiki)
            with self._write_lock:
                self._check_journal()
                end = self._journal.end
            copy_journal(self._journal, end, copy.journal)
        link_or_copy(self._data_dir.format, copy.format)

    def verify(self) -> Verification:
        with self._purger.lock, self._data_dir.scratch("verify") as scratch, ExitStack() as stack:
            with self._wiki.paused():
                self.ingest_wiki_edits()
                found = list(wiki_problems(self._data_dir.wiki, self.queries))
            if not self._index.is_sound():
                return Verification(0, ["The index's file is damaged. `afterword reindex` builds it again.", *found])
            with self._write_lock:
                index = SystemQueries(stack.enter_context(open_snapshot(self._data_dir.index / "index.db")))
                end = self._journal.end
                index.build()  # The first read fixes what it sees.
            lines = takewhile(lambda line: line[1] < end, self._journal.read(Position(0, 0)))
            verified = verify(index, (entry for entry, _ in lines), scratch.root)
        return replace(verified, problems=verified.problems + found)

    def drop_output(self, before: datetime, locked: Collection[str] = ()) -> int:
        self._check_journal()
        with self._purger.lock:
            prune_journal(self._journal, self._index, self._write_lock, before)
        if count := self._prune_index(before, locked):
            with self._write_lock:
                self._index.writer.execute("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        return count

    def reindex(self) -> None:
        with self._purger.lock, self._write_lock:
            self._rebuild_index()
        self._vector_file.reopen_if_unusable()
        self._wiki.restore_if_vanished()
        self._wiki.maintain(force=True)

    def write_every_page(self) -> None:
        """Write all of the wiki's pages from the index."""
        self._wiki.write_every_page()

    def close(self, *, tidy: bool = True) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with suppress(Unavailable):
            self._wiki.close(tidy=tidy and self._journal.is_in_place())
        with self._write_lock:
            self._index.close()
            self._journal.close()
        self._vector_file.close()

    def _purge_history_again(self, id: str, secrets: Collection[str]) -> None:
        """Purge git's history again. What brought a purged page back may have brought its commits too."""
        with self._purger.lock, self._wiki.paused():
            if (purge := self.get_record(Purge, id)) and not self._wiki.unfinished_git_operation():
                purge_history_again(self._data_dir.wiki, RepeatedPlan(purge, self.queries, secrets))

    def _erase(self, plan: PurgePlan) -> None:
        """Carry out a purge in the wiki, the journal and the index. Writers wait only while the index is rebuilt."""
        with self._wiki.paused():
            self._wiki.check_git_is_idle()
            purge_wiki(self._data_dir.wiki, plan)
            if plan.changes_journal or plan.purge.found:
                with self._write_lock:
                    self._check_journal()
                    indexer = LocalIndexer(self._index.writer)
                    indexer.catch_up(self._journal)
                    self._journal.start_segment()
                    indexer.position = self._journal.end
                purge_journal(self._journal, plan)
                with self._write_lock:
                    self._rebuild_index()
                self._vector_file.drop_unused(self.queries.passage_hashes())
                self._vector_file.compact()

    def _new_corpus(self, project: str) -> LocalCorpus:
        return LocalCorpus(project, self._query, self._vector_file)

    def _embedded_for_corpora(self) -> int:
        return self.vectors.total_progress()

    def _horizon(self) -> int:
        return NO_END

    def _pruning(self, projects: Collection[str]) -> AbstractContextManager[Indexer]:
        return self._indexing("")

    @contextmanager
    def _indexing(self, project: str) -> Iterator[Indexer]:
        try:
            with self._write_lock, (indexer := LocalIndexer(self._index.writer)).transaction():
                yield indexer
        except apsw.Error as error:
            raise self._index.failure(error, "write to") from error

    def _write_pages(self, entries: list[Entry], indexer: Indexer) -> None:
        for entry in entries:
            if isinstance(entry.data, PageChange) and (state := indexer.page(entry.data.id)) and state.unsynced:
                with suppress(OSError):  # The page is safe in the journal. Upkeep tries again, and reports it.
                    self._wiki.write(state)

    def _check_journal(self) -> None:
        if not self._journal.is_in_place():
            raise Unavailable(
                f"The journal in {self._data_dir.journal} was moved or deleted while the server ran.",
                fix="Put it back, and run `afterword stop`.",
            )

    def _rebuild_index(self) -> None:
        try:
            self._index.rebuild(lambda writer: LocalIndexer(writer).catch_up(self._journal))
        except (OSError, apsw.Error) as error:
            raise unavailable_error(error, "write to", self._data_dir.root) from error
        self._write_failure = ""


def _check_format(data_dir: DataDir) -> None:
    """Raise Unavailable unless this build can use the data dir, and mark it with the current format."""
    if data_dir.mirror_mark.exists():
        raise Unavailable(
            f"The wiki in {data_dir} is a mirror of a PostgreSQL store, and `database_url` is not set.",
            fix="Set AFTERWORD_DATABASE_URL. With it, `afterword migrate local` brings the store here.",
        )
    if not data_dir.format.exists():
        write_atomically(data_dir.format, f"{FORMAT_VERSION}\n".encode())
    try:
        version = int(data_dir.format.read_text("utf-8-sig"))
    except ValueError as error:
        raise Unavailable(
            f"{data_dir.format} does not hold a format version.", fix="Restore it from a backup."
        ) from error
    if version > FORMAT_VERSION:
        raise Unavailable(
            f"{data_dir} has format {version}, and this Afterword reads up to format {FORMAT_VERSION}.",
            fix="Install a newer Afterword. Nothing was changed.",
        )
    # All that an earlier format stored is valid in this one. It is the earlier build that must be kept out.
    if version < FORMAT_VERSION:
        write_atomically(data_dir.format, f"{FORMAT_VERSION}\n".encode())
