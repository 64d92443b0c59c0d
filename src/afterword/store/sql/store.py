"""What every store does alike: group commit, views, corpora, vectors, exports and retention."""

import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from afterword.model import passages
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, PERSON, Actor, Memory, MemoryType
from afterword.model.project import Split
from afterword.model.retention import last_old, without_output
from afterword.model.sight import EVERYTHING, Sight
from afterword.model.text import slug
from afterword.model.vectors import Floats, quantised
from afterword.store import page as pages
from afterword.store.corpus import Corpus
from afterword.store.protocol import Change, Counts, Record, Unembedded, View, retrying
from afterword.store.sql.corpus import SqlCorpus, read_passages
from afterword.store.sql.database import Database, Row
from afterword.store.sql.entries import Entry, Journaled, PageChange, PagesSynced
from afterword.store.sql.export import ExportImporter, Header, exported
from afterword.store.sql.indexer import Indexer, decode_event
from afterword.store.sql.system_queries import SystemQueries
from afterword.store.sql.vectors import Vectors
from afterword.store.sql.view import SqlView

# Of the journal's entries.
FORMAT_VERSION = 2
_PRUNED_AT_ONCE = 300
_CROWDED_SECONDS = 0.1


@dataclass
class Commit:
    # An entry comes from an export, with a time and an actor of its own.
    records: Sequence[Record | Journaled | Entry]
    actor: Actor
    entries: list[Entry] = field(default_factory=list)
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)
    # The one that asked for it. Another may write it.
    thread: int = field(default_factory=threading.get_ident)


class SqlStore(SystemQueries, ABC):
    corpora_kept = 16
    # Errors of the database itself, which fail all commits that are written together.
    fatal: tuple[type[Exception], ...] = ()

    def __init__(self, database: Database, vectors: Vectors, redact: Callable[[str], str]) -> None:
        super().__init__(database)
        self.vectors, self._redact = vectors, redact
        self._waiting: list[Commit] = []
        self._queueing = threading.Lock()
        self._crowded_until = 0.0
        self._writing = threading.RLock()
        self._corpora: OrderedDict[tuple[object, ...], SqlCorpus] = OrderedDict()
        self._subject_locks: WeakValueDictionary[tuple[str, ...], threading.RLock] = WeakValueDictionary()
        self._caches_lock = threading.Lock()

    @abstractmethod
    def _write_group(self, group: list[Commit]) -> None:
        """Admit each, and make their entries durable together; or give each the error."""

    @abstractmethod
    def _indexing(self) -> AbstractContextManager[Indexer]:
        """A transaction in which nobody else writes."""

    @abstractmethod
    def _new_corpus(self, project: str) -> SqlCorpus: ...

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """The journal, as far as it went when the first was asked for."""

    @abstractmethod
    def head(self) -> object: ...

    @abstractmethod
    def stamp(self, projects: Sequence[str]) -> str: ...

    @abstractmethod
    def changes(self, after: str, limit: int) -> list[Change]: ...

    @abstractmethod
    def problems(self) -> list[str]: ...

    @abstractmethod
    def take_in_edits(self) -> None: ...

    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        return self._commit(records, actor)

    def _commit_split(self, split: Split, actor: Actor) -> None:
        """Commit the split together with the copies of its sessions' events."""

        def attempt() -> None:
            events = (event for session in split.sessions for event in self.events(split.project, session))
            self._commit([*(replace(event, project=split.into) for event in events), split], actor)

        retrying(attempt)

    @property
    def unrestricted(self) -> View:
        return self

    def seen_by(self, sight: Sight) -> SqlView:
        return SqlView(self, self._database, sight)

    def is_crowded(self) -> bool:
        return time.monotonic() < self._crowded_until

    def exclusively(self, *subject: str) -> AbstractContextManager[object]:
        with self._caches_lock:
            return self._subject_locks.setdefault(subject, threading.RLock())

    def export(self, project: str, sight: Sight = EVERYTHING) -> Iterator[bytes]:
        return exported(self, self.entries(), project, sight)

    def take_export(self, records: Iterable[object], *, with_purged: bool = False) -> dict[str, int]:
        records = iter(records)
        try:
            header = msgspec.convert(next(records, None), Header)
        except msgspec.ValidationError as error:
            fix = "It must be as `afterword export` wrote it, one JSON object a line."
            raise Invalid(f"The export's first line is not its header: {error}.", fix=fix) from error
        importer = ExportImporter(self, self.entries(), lambda entries: self._commit(entries, PERSON), self._redact)
        importer.take(header, records, with_purged=with_purged)
        return dict(importer.counts)

    def counts(self) -> Counts:
        [row] = self._rows(
            """SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM memories WHERE live),
                      (SELECT count(*) FROM sessions), (SELECT count(*) FROM sessions WHERE unconsolidated)"""
        )
        return Counts(*row)

    @contextmanager
    def corpus(self, project: str, sight: Sight = EVERYTHING) -> Iterator[Corpus]:
        key = (*self._rows("SELECT build, epoch FROM state")[0], project)
        with self._caches_lock:
            corpus = self._corpora.pop(key, None)
            corpus = self._corpora[key] = corpus or self._new_corpus(project)
            for old in [old for old in self._corpora if old[:2] != key[:2]]:
                del self._corpora[old]
            if len(self._corpora) > self.corpora_kept:
                self._corpora.popitem(last=False)
        with corpus.lock:
            corpus.refresh(sight)
            yield corpus

    def unembedded(self, space: str, tier: int, limit: int) -> Unembedded | None:
        build, done = self.build(), self.vectors.progress(space).get(tier, 0)
        sql = "SELECT number, hash FROM passages WHERE tier = ? AND number > ? ORDER BY number LIMIT ?"
        if not (rows := self._query(sql, tier, done, limit)):
            return None
        known = self.vectors.load(space, [digest for _, digest in rows])
        hashes = {number: digest for number, digest in rows if digest not in known}
        texts = {
            hashes[number]: passages.text_to_embed(item, start, stop)
            for number, item, start, stop in read_passages(self._query, list(hashes))
        }
        return Unembedded(texts, cursor=(build, tier, rows[-1][0]))

    def save_vectors(self, space: str, batch: Unembedded, vectors: Mapping[int, Floats]) -> None:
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

    def _commit(self, records: Sequence[Record | Journaled | Entry], actor: Actor) -> int:
        """Group commit: the first to wait for the lock writes for all who come meanwhile, with one flush."""
        if not records:
            return 0
        commit = Commit(records, actor)
        with self._queueing:
            self._waiting.append(commit)
            if not (is_first := len(self._waiting) == 1):
                self._crowded_until = time.monotonic() + _CROWDED_SECONDS
        # The others try it too, since one of them may hold it already.
        if self._writing.acquire(blocking=is_first):
            try:
                if not commit.done.is_set():
                    self._write_waiting()
            finally:
                self._writing.release()
        commit.done.wait()
        if commit.error:
            raise commit.error
        return len(commit.entries)

    def _write_waiting(self) -> None:
        with self._queueing:
            group, self._waiting = self._waiting, []
        try:
            self._write_group(group)
        finally:
            for commit in group:
                commit.done.set()

    def _admit(self, group: list[Commit], indexer: Indexer) -> list[Entry]:
        """The index decides each compare-and-set. All are tried together first, which costs little more than one."""
        merged = indexer.projects.merged()
        try:
            with indexer.transaction():
                for commit in group:
                    commit.entries, commit.error = _applied(commit, indexer, merged), None
        except self.fatal:
            raise
        except Exception as error:  # One bad commit costs only itself.
            if len(group) > 1:
                return [entry for commit in group for entry in self._admit([commit], indexer)]
            group[0].entries, group[0].error = [], error
        return [entry for commit in group for entry in commit.entries]

    def _change(self, cursor: str, entry: Entry) -> Change:
        if isinstance(data := entry.data, PageChange):
            return Change(cursor, entry.time, entry.actor, self.memory(data.id))
        return Change(cursor, entry.time, entry.actor, None if isinstance(data, PagesSynced) else data)

    def _prune_index(self, before: datetime) -> int:
        """Safe to interrupt."""
        count, last = 0, last_old(self._unpruned_times(), before) or 0
        while True:
            with self._indexing() as indexer:
                old = [row for row in indexer.unpruned(_PRUNED_AT_ONCE) if row[0] <= last]
                shortened = {
                    number: short
                    for number, _, data in old
                    if (short := without_output(event := decode_event(data))) != event
                }
                indexer.prune(shortened, old[-1][0] if old else None)
                count += len(shortened)
                if len(old) < _PRUNED_AT_ONCE:
                    if count:
                        indexer.start_epoch()
                    return count

    def _unpruned_times(self) -> Iterator[tuple[int, datetime]]:
        [(after,)] = self._query("SELECT pruned FROM state")
        sql = "SELECT number, stored FROM events WHERE number > ? ORDER BY number LIMIT ?"
        while rows := self._query(sql, after, _PRUNED_AT_ONCE):
            after = rows[-1][0]
            yield from ((number, datetime.fromtimestamp(stored, UTC)) for number, stored in rows)


def _applied(commit: Commit, indexer: Indexer, merged: Mapping[str, str]) -> list[Entry]:
    """Its entries, without those that repeat earlier ones."""
    moment, entries, placeless = now(), [], replace(commit.actor, folder="")
    for record in commit.records:
        if isinstance(record, Entry):
            entries += [record] if indexer.replay(record) else []
            continue
        # It was on its way when its project was merged.
        if heir := merged.get(getattr(record, "project", "")):
            record = replace(record, project=heir)
        data = _page_change(record, indexer) if isinstance(record, Memory) else record
        # The folder is kept only where a split needs it: with a memory's first version.
        actor = commit.actor if isinstance(record, Memory) and record.version == 1 else placeless
        if indexer.apply(entry := Entry(moment, actor, data)):
            entries.append(entry)
    return entries


def _page_change(memory: Memory, indexer: Indexer) -> PageChange:
    before = indexer.page(memory.id)
    if memory.version != (before.memory.version if before else 0) + 1:
        raise Conflict(f"Memory {memory.id} was changed meanwhile.", fix="Try again.")
    by_hand = memory.edited_by_hand and not (before and before.memory.edited_by_hand)  # On another server.
    # One that never had a file is not named after what it said while it was personal.
    if before is None or (before.memory.owner not in ("", LOCAL_USER) and not before.expected):
        path = f"{indexer.projects.folder(memory.project)}/{_file_name(memory)}"
    else:
        path = before.path
    # What the page says now, which for a deleted one is not what its memory says.
    page = (
        pages.revise(before.page, pages.parse(before.page, before.memory), memory) if before else pages.render(memory)
    )
    base = before.expected if before else ""
    change = PageChange(id=memory.id, project=memory.project, path=path, page=page, base=base, by_hand=by_hand)
    is_from_elsewhere = memory.last_edit != (before.memory.last_edit if before else None)
    return replace(change, last_edit=memory.last_edit) if is_from_elsewhere else change


def _file_name(memory: Memory) -> str:
    day = f"{memory.created:%Y-%m-%d}-" if memory.type is MemoryType.SESSION else ""
    plural = "" if memory.type is MemoryType.ARCHITECTURE else "s"
    return f"{memory.type}{plural}/{day}{slug(memory.title)}-{memory.id}.md"
