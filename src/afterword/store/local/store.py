"""The local store. The commit point is the journal's fsync; index, pages and git follow from it."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from weakref import WeakValueDictionary

import apsw
import msgspec
from msgspec.structs import replace

from afterword.files import decode, write_atomically
from afterword.home import Home
from afterword.model.errors import AfterwordError, Conflict, Invalid, Unavailable
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, PERSON, SERVER, Actor, Memory, MemoryType
from afterword.model.project import Merger, Renaming
from afterword.model.sight import EVERYTHING, Sight
from afterword.model.text import slug
from afterword.store import page as pages
from afterword.store.local import exchange, feed
from afterword.store.local.database import Database, remove
from afterword.store.local.entries import Entry, Journaled, PageChange, PagesSynced
from afterword.store.local.indexer import Indexer
from afterword.store.local.journal import Journal
from afterword.store.local.pruning import prune_index, prune_journal
from afterword.store.local.schema import SCHEMA, VERSION
from afterword.store.local.searching import Searching
from afterword.store.local.view import LocalView
from afterword.store.local.wiki import Wiki
from afterword.store.protocol import Change, Counts, Record

FORMAT_VERSION = 1
log = logging.getLogger(__name__)


@dataclass
class _Commit:
    # An entry comes from an export, with a time and an actor of its own.
    records: Sequence[Record | Journaled | Entry]
    actor: Actor
    entries: list[Entry] = field(default_factory=list)
    error: Exception | None = None
    done: bool = False


class LocalStore(Searching):
    """The caller holds the data dir's lock."""

    def __init__(self, home: Home, redact: Callable[[str], str]) -> None:
        _check_format(home)
        self._home, self._redact = home, redact
        self._journal = Journal(home.journal)
        self._waiting: deque[_Commit] = deque()
        self._writing = threading.RLock()
        self._write_failure = ""
        self._turns: WeakValueDictionary[tuple[str, ...], threading.RLock] = WeakValueDictionary()
        super().__init__(Database(home.index / "index.db", SCHEMA, version=VERSION), home.index / "vectors.db")
        try:
            indexer = Indexer(self._database.writer)
            # The journal was restored from a backup; or the index stops in a segment that may have been pruned since.
            if indexer.position > self._journal.end or 0 < indexer.position.segment < self._journal.end.segment:
                self._rebuild_index()
            else:
                indexer.catch_up(self._journal)
        except (apsw.CorruptError, apsw.SQLError):
            self._rebuild_index()
        self._wiki = Wiki(home.wiki, self, self._commit_for_wiki, self._writing, redact)
        self._wiki.finish_moves()

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        for record in records:
            if isinstance(record, Memory) and record.version > 1:
                self._wiki.prepare_rewrite(record.id)
        return self._commit(records, actor)

    def seen_by(self, sight: Sight) -> LocalView:
        return LocalView(self, self._database, sight)

    def exclusively(self, *subject: str) -> AbstractContextManager[object]:
        with self._choosing:
            return self._turns.setdefault(subject, threading.RLock())

    def reorganise(self, change: Renaming | Merger, actor: Actor) -> None:
        self.take_in_edits()
        self._commit([change], actor)
        self._forget_corpora()
        self._wiki.finish_moves()
        self.take_in_edits()

    def export(self, project: str, sight: Sight = EVERYTHING) -> Iterator[bytes]:
        return exchange.exported(self, self._journal, project, sight)

    def take_export(self, records: Iterable[object]) -> dict[str, int]:
        records = iter(records)
        try:
            header = msgspec.convert(next(records, None), exchange.Header)
        except msgspec.ValidationError as error:
            fix = "It must be as `afterword export` wrote it, one JSON object a line."
            raise Invalid(f"The export's first line is not its header: {error}.", fix=fix) from error
        intake = exchange.Intake(self, self._journal, lambda entries: self._commit(entries, PERSON), self._redact)
        intake.take(header, records)
        return dict(intake.counts)

    def head(self) -> object:
        return self._journal.end

    def changes(self, after: str, limit: int) -> list[Change]:
        with self._writing:  # So that the index has all that the journal has.
            end = self._journal.end
        return feed.changes(self, self._journal, end, after, limit)

    def counts(self) -> Counts:
        [(events, memories, sessions, unconsolidated, unsynced)] = self._rows(
            """SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM memories WHERE live),
                      (SELECT count(*) FROM sessions), (SELECT count(*) FROM sessions WHERE unconsolidated),
                      (SELECT count(*) FROM memories WHERE unsynced)"""
        )
        return Counts(events, memories, sessions, backlog=unconsolidated + unsynced + self._wiki.is_behind)

    def problems(self) -> list[str]:
        damage = [
            f"{self._journal.path(segment)}: {lines} damaged line(s) were skipped, the first at byte {offset}. "
            "Restore the file from a backup, then run `afterword reindex`."
            for segment, offset, lines in self._rows("SELECT segment, min(offset), count(*) FROM damage GROUP BY 1")
        ]
        return [*filter(None, [self._write_failure]), *damage, *self._wiki.problems()]

    def check_writable(self) -> None:
        self._check_journal()
        if self._write_failure:
            # An entry that changes nothing shows whether the cause has gone.
            self._commit([PagesSynced({})], SERVER)

    def take_in_edits(self) -> None:
        self._wiki.maintain(force=True)

    def maintain(self) -> None:
        self._wiki.maintain()

    def drop_output(self, before: datetime) -> int:
        self._check_journal()
        prune_journal(self._journal, self._database, self._writing, before)
        if count := prune_index(self._database, self._writing, before):
            self._forget_corpora()
        return count

    def reindex(self) -> None:
        with self._writing:
            self._rebuild_index()
        self._vector_file.reopen_if_unusable()
        self._wiki.restore_if_vanished()
        self._wiki.maintain(force=True)

    def close(self, *, tidy: bool = True) -> None:
        """`tidy`: leave the wiki and git up to date."""
        with suppress(Unavailable):
            self._wiki.close(tidy=tidy and self._journal.is_in_place())
        with self._writing:
            self._database.close()
            self._journal.close()
        self._vector_file.close()

    def _commit_for_wiki(self, records: Sequence[Journaled]) -> None:
        self._commit(records, SERVER if records and isinstance(records[0], PagesSynced) else PERSON)

    def _commit(self, records: Sequence[Record | Journaled | Entry], actor: Actor) -> int:
        """Group commit: whoever gets the lock writes for all who are waiting, with one fsync."""
        if not records:
            return 0
        commit = _Commit(records, actor)
        self._waiting.append(commit)
        with self._writing:
            if not commit.done:
                self._write_group([self._waiting.popleft() for _ in range(len(self._waiting))])
        if commit.error:
            raise commit.error
        return len(commit.entries)

    def _write_group(self, group: list[_Commit]) -> None:
        writer = self._database.writer
        indexer = Indexer(writer)
        try:
            self._check_journal()
            indexer.catch_up(self._journal)
            # The index decides each compare-and-set, but its transaction ends only after the journal has the entries.
            with writer:
                for commit in group:
                    self._admit(commit, indexer)
                if entries := [entry for commit in group for entry in commit.entries]:
                    indexer.position = self._journal.append(entries)
                    self._write_failure = ""
        except Exception as error:
            log.exception("A write failed")
            failure = _explain(error, self._home)
            self._write_failure = str(failure)
            for commit in group:
                commit.error = failure
        else:
            self._write_pages(entries, indexer)
        finally:
            for commit in group:
                commit.done = True

    def _admit(self, commit: _Commit, indexer: Indexer) -> None:
        moment, merged = now(), indexer.projects.merged()
        try:
            with indexer.transaction():
                for record in commit.records:
                    if isinstance(record, Entry):
                        commit.entries += [record] if indexer.replay(record) else []
                        continue
                    # It was on its way when its project was merged.
                    if heir := merged.get(getattr(record, "project", "")):
                        record = replace(record, project=heir)
                    data = _page_change(record, indexer) if isinstance(record, Memory) else record
                    if indexer.apply(entry := Entry(moment, commit.actor, data)):
                        commit.entries.append(entry)
        except apsw.Error:
            raise
        except Exception as error:  # One bad commit costs only itself.
            commit.entries, commit.error = [], error

    def _write_pages(self, entries: list[Entry], indexer: Indexer) -> None:
        for entry in entries:
            if isinstance(entry.data, PageChange) and (state := indexer.page(entry.data.id)) and state.unsynced:
                with suppress(OSError):  # The page is safe in the journal. Upkeep tries again, and reports it.
                    self._wiki.write(state)

    def _check_journal(self) -> None:
        if not self._journal.is_in_place():
            raise Unavailable(
                f"The journal in {self._home.journal} was moved or deleted while the server ran.",
                fix="Put it back, and run `afterword stop`.",
            )

    def _rebuild_index(self) -> None:
        path = self._home.index / "rebuilding.db"
        remove(path)
        fresh = Database(path, SCHEMA, version=VERSION)
        try:
            Indexer(fresh.writer).catch_up(self._journal)
        finally:
            fresh.close()
        self._database.replace_with(path)


def _page_change(memory: Memory, indexer: Indexer) -> PageChange:
    before = indexer.page(memory.id)
    if memory.version != (before.memory.version if before else 0) + 1:
        raise Conflict(f"Memory {memory.id} was changed meanwhile.", fix="Try again.")
    by_hand = memory.edited_by_hand and not (before and before.memory.edited_by_hand)  # On another server.
    new_path = f"{indexer.projects.folder(memory.project)}/{_file_name(memory)}"
    if before is None:
        return PageChange(
            id=memory.id, project=memory.project, path=new_path, page=pages.render(memory), by_hand=by_hand
        )
    # What the page says now, which for a deleted one is not what its memory says.
    page = pages.revise(before.page, pages.parse(before.page, before.memory), memory)
    # One that never had a file is not named after what it said while it was personal.
    path = new_path if before.memory.owner not in ("", LOCAL_USER) and not before.expected else before.path
    return PageChange(id=memory.id, project=memory.project, path=path, page=page, base=before.expected, by_hand=by_hand)


def _file_name(memory: Memory) -> str:
    day = f"{memory.created:%Y-%m-%d}-" if memory.type is MemoryType.SESSION else ""
    plural = "" if memory.type is MemoryType.ARCHITECTURE else "s"
    return f"{memory.type}{plural}/{day}{slug(memory.title)}-{memory.id}.md"


def _explain(error: Exception, home: Home) -> AfterwordError:
    if isinstance(error, AfterwordError):
        return error
    is_disk = isinstance(error, OSError | apsw.FullError | apsw.IOError | apsw.ReadOnlyError)
    fix = "Free some space, or check the folder's permissions." if is_disk else "Run `afterword reindex`."
    return Unavailable(f"Cannot write to {home}: {error}.", fix=fix)


def _check_format(home: Home) -> None:
    if not home.format.exists():
        write_atomically(home.format, f"{FORMAT_VERSION}\n".encode())
    try:
        version = int(decode(home.format.read_bytes()))
    except ValueError as error:
        raise Unavailable(f"{home.format} does not hold a format version.", fix="Restore it from a backup.") from error
    if version > FORMAT_VERSION:
        raise Unavailable(
            f"{home} has format {version}, and this Afterword reads up to format {FORMAT_VERSION}.",
            fix="Install a newer Afterword. Nothing was changed.",
        )
