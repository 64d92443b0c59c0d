"""A project's corpus, kept in memory and topped up from the index before each search."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from afterword.model import passages
from afterword.model.event import Kind
from afterword.model.memory import MemoryType, Status
from afterword.model.vectors import Floats, Mask, Rows, Vector
from afterword.model.visibility import Visibility
from afterword.store.corpus import NEVER, PASSAGE, TURN, VERSION, GrowingArray, Passage, rows_of_turn
from afterword.store.sql.array_file import ArrayFile, write_arrays
from afterword.store.sql.database import MAX_KEY_CHARS, NO_END, Row
from afterword.store.sql.indexer import decode_event
from afterword.store.sql.search_rows import decode_memory
from afterword.text.terms import exact_term

Numbers = NDArray[np.int64]
CHUNK_ROWS = 20_000
_TEXTS = """
SELECT passages.number, start, stop, events.data, versions.data FROM passages
LEFT JOIN events ON events.number = source LEFT JOIN versions ON versions.number = -source
WHERE passages.number IN ?
"""


class _Audience(Struct, array_like=True):
    """The code of one owner and agent role, and the totals of their passages other than generated pages."""

    code: int
    passages: int = 0
    groups: int = 0
    turns: int = 0
    length: int = 0


class _Group(Struct, array_like=True, gc=False):
    """The passages of one session's events, or of one version of a memory."""

    row: int
    last_passage: int
    # Its turns in the order of time, and when each but the first began.
    turns: list[int]
    turn_times: list[float] = msgspec.field(default_factory=list)
    latest_time: float = -NEVER


class _Saved(Struct, frozen=True):
    """All that a corpus's file holds besides its arrays. The fields are the corpus's own."""

    codes: dict[str, int]
    last_version: int
    version_rows: dict[int, int]
    versions_of: dict[str, list[int]]
    first_passage: dict[int, int]
    groups: dict[str | int, _Group]
    audiences: dict[tuple[str, str], _Audience]
    # The numbers of its last passage and its last version that are never replaced, or 0.
    last_lasting: tuple[int, int]
    vectors: bytes


def read_passages(query: Callable[..., list[Row]], numbers: list[int]) -> list[tuple[int, Any, int, int]]:
    """Return each passage's number, its event or memory, and its start and stop in that one's text."""
    return [
        (number, decode_event(event) if event else decode_memory(version), start, stop)
        for number, start, stop, event, version in query(_TEXTS, numbers)
    ]


class SqlCorpus(ABC):
    """The part of a `Corpus` that both stores share. One thread at a time uses it, from `refresh` to the last read."""

    def __init__(self, project: str, query: Callable[..., list[Row]]) -> None:
        self._project, self._query = project, query
        self._build = query("SELECT build FROM state")
        self._project_number = 0
        self._passages, self._numbers = GrowingArray(PASSAGE), GrowingArray(np.int64)
        # By row: whether it is of a kind that gets a vector.
        self._has_tier = GrowingArray(np.bool_)
        self._versions, self._group_lengths = GrowingArray(VERSION), GrowingArray(np.float32)
        self._turns = GrowingArray(TURN)
        self._codes: dict[str, int] = {"": 0}
        self._versions.extend([(-NEVER, NEVER, NEVER, self._intern(Status.ACTIVE), 0.5, 0.8, False, 0)])
        self._last_version = 0
        self._version_rows: dict[int, int] = {}
        self._versions_of: dict[str, list[int]] = {}
        self._first_passage: dict[int, int] = {}
        # A group's key is its session, or its memory version's row.
        self._groups: dict[str | int, _Group] = {}
        # By owner and agent role.
        self._audiences: dict[tuple[str, str], _Audience] = {}
        # By an audience's code: whether the user of the last refresh may see it.
        self._is_visible: Mask = np.zeros(0, bool)
        # A term, and the highest limit that it is known to exceed.
        self._common_terms: dict[str, int] = {}

    @property
    def passages(self) -> NDArray[np.void]:
        return self._passages.rows

    @property
    def versions(self) -> NDArray[np.void]:
        return self._versions.rows

    @property
    def turns(self) -> NDArray[np.void]:
        return self._turns.rows

    @property
    def turn_count(self) -> int:
        return sum(each.turns for each in self._audiences.values() if self._is_visible[each.code])

    @property
    def group_lengths(self) -> Floats:
        return self._group_lengths.rows

    @property
    def totals(self) -> tuple[int, int, float]:
        visible = [each for each in self._audiences.values() if self._is_visible[each.code]]
        passages = sum(each.passages for each in visible)
        groups = sum(each.groups for each in visible)
        return passages, groups, sum(each.length for each in visible)

    @property
    def size(self) -> int:
        """How many passages, and vectors if it holds any, are loaded."""
        return len(self.passages)

    def refresh(self, visibility: Visibility) -> None:
        """Load the passages that the index has gained, and limit the corpus to what this user may see."""
        while self._load_passages():
            pass
        self._is_visible = np.array([visibility.sees(*audience) for audience in self._audiences], bool)

    def load_more(self) -> bool:
        """Load a part of all that searches need, and return whether there may be more."""
        return self._load_passages()

    def save(self, path: Path) -> None:
        """Write what is loaded to a file."""
        is_lasting = ~self.versions["is_generated"]
        lasting_passage = self._numbers.rows[is_lasting[self.passages["version"]]].max(initial=0)
        lasting_version = next((-key for key, row in reversed(self._version_rows.items()) if is_lasting[row]), 0)
        saved = _Saved(
            codes=self._codes,
            last_version=self._last_version,
            version_rows=self._version_rows,
            versions_of=self._versions_of,
            first_passage=self._first_passage,
            groups=self._groups,
            audiences=self._audiences,
            last_lasting=(int(lasting_passage), lasting_version),
            vectors=self._save_vectors(),
        )
        write_arrays(path, self._arrays(), msgspec.msgpack.encode(saved))

    def restore(self, path: Path) -> None:
        """Make this new corpus the one that `save` wrote.

        Raise ValueError if the file is damaged or does not fit the index. The corpus is then of no use.
        """
        file = ArrayFile(path)
        saved = msgspec.msgpack.decode(file.state, type=_Saved)
        self._restore_vectors(saved.vectors)
        file.attach(self._arrays())
        self._codes, self._groups, self._audiences = saved.codes, saved.groups, saved.audiences
        self._last_version, self._version_rows = saved.last_version, saved.version_rows
        self._versions_of, self._first_passage = saved.versions_of, saved.first_passage
        self._find_project()
        lasting_passage, lasting_version = saved.last_lasting
        self._check_history("passages", "time", self._time_of_passage, lasting_passage, self._last_passage)
        self._check_history("versions", "since", self._time_of_version, lasting_version, self._last_version)

    def _check_history(
        self, table: str, column: str, time_of: Callable[[int], float | None], last_lasting: int, last: int
    ) -> None:
        """Raise ValueError unless the index's table has had the rows that are loaded, up to the number `last`.

        An index that was put back, as from a backup of the database, gives those numbers to other rows. A generated
        page's rows may rightly be gone, but then later ones have taken their place.
        """

        def newest(up_to: int) -> Row:
            sql = f"SELECT number, {column} FROM {table} WHERE project = ? AND number <= ? ORDER BY number DESC LIMIT 1"
            return next(iter(self._query(sql, self._project_number, up_to)), (0, None))

        found = newest(last_lasting), newest(last)
        has_reached = found[0][0] == last_lasting and newest(NO_END)[0] >= last
        if not has_reached or any(time != time_of(number) for number, time in found):
            raise ValueError(f"It has {table} that the index lacks.")

    def _time_of_passage(self, number: int) -> float | None:
        row = np.searchsorted(self._numbers.rows, number)
        is_loaded = row < len(self.passages) and self._numbers.rows[row] == number
        return float(self.passages["time"][row]) if is_loaded else None

    def _time_of_version(self, number: int) -> float | None:
        row = self._version_rows.get(-number)
        return float(self.versions["since"][row]) if row else None

    @property
    def _last_passage(self) -> int:
        """The number of the last passage that is loaded, or 0."""
        return int(self._numbers.rows[-1]) if len(self._numbers.rows) else 0

    def _find_project(self) -> None:
        if not self._project_number:
            found = self._query("SELECT number FROM projects WHERE id = ?", self._project)
            self._project_number = found[0][0] if found else 0

    def _arrays(self) -> dict[str, GrowingArray]:
        """Return the arrays that go into the corpus's file."""
        return {
            "passages": self._passages,
            "numbers": self._numbers,
            "has_tier": self._has_tier,
            "versions": self._versions,
            "group_lengths": self._group_lengths,
            "turns": self._turns,
        }

    def _save_vectors(self) -> bytes:
        """Return what `_restore_vectors` needs, in a corpus that holds its vectors."""
        return b""

    def _restore_vectors(self, saved: bytes) -> None:
        """Prepare the vectors' arrays to be attached to the file."""
        return

    def _load_passages(self) -> bool:
        """Load the next passages, and return whether there may be more."""
        self._find_project()
        sql = """SELECT number, source, session, type, agent, owner, role, length, time, tier FROM passages
                 WHERE project = ? AND number > ? ORDER BY number LIMIT ?"""
        rows = self._query(sql, self._project_number, self._last_passage, CHUNK_ROWS)
        # Read second, so that every passage just read has its version.
        self._add_versions()
        self._add_passages(rows)
        return len(rows) == CHUNK_ROWS

    def is_outdated(self) -> bool:
        return self._query("SELECT build FROM state") != self._build

    def sees(self, rows: Rows) -> Mask:
        if self._is_visible.all():
            return np.ones(len(rows), bool)
        visible: Mask = self._is_visible[self.passages["audience"][rows]]
        return visible

    def code(self, label: str) -> int:
        return self._codes.get(label, -1)

    def postings(self, term: str, limit: int) -> tuple[Rows, Floats] | None:
        if self._common_terms.get(term, 0) >= limit:
            return None
        occurrences = self._occurrences(term, limit + 1)
        if len(occurrences) > limit:
            self._common_terms[term] = limit
            return None
        numbers, counts = np.unique(occurrences, return_counts=True)
        rows, is_known = self._rows_of(numbers)
        is_known[is_known] = self.sees(rows[is_known])
        return rows[is_known], counts[is_known].astype(np.float32)

    def nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows:
        if not self._is_visible.all():
            visible = self._is_visible[self.passages["audience"]]
            among = visible if among is None else visible & among
        return self._nearest(vector, count, among)

    @abstractmethod
    def similarity(self, vector: Vector, rows: Rows) -> Floats: ...

    @abstractmethod
    def _nearest(self, vector: Vector, count: int, among: Mask | None) -> Rows: ...

    @abstractmethod
    def _occurrences(self, term: str, limit: int) -> Numbers:
        """Return a passage's number for each time that it holds the term. Past `limit`, any that many will do."""

    def read(self, rows: Sequence[int]) -> dict[int, Passage]:
        row_of = {int(self._numbers.rows[row]): int(row) for row in rows}
        return {
            row_of[number]: Passage(item, passages.body(item)[start:stop].strip())
            for number, item, start, stop in read_passages(self._query, list(row_of))
        }

    def rows_of_memory(self, memory: str) -> list[int]:
        return [self._first_passage[row] for row in self._versions_of.get(memory, ()) if row in self._first_passage]

    def rows_about_file(self, path: str) -> Mask:
        sql = "SELECT event FROM event_files WHERE project = ?1 AND (path = ?2 OR path BETWEEN ?2 || '/' AND ?2 || '0')"
        sources = [row[0] for row in self._query(sql, self._project, path[:MAX_KEY_CHARS])]
        if mentions := self.postings(exact_term(path), len(self.passages) * 100):
            sources += self.passages["source"][mentions[0]].tolist()
        return np.isin(self.passages["source"], sources)

    def _intern(self, label: str) -> int:
        """Return a label's code, assigning one if it has none."""
        return self._codes.setdefault(label, len(self._codes))

    def _rows_of(self, numbers: Numbers) -> tuple[Rows, Mask]:
        """Return the rows for passage numbers, and which of them are loaded.

        The index may already hold passages that came after the last refresh.
        """
        rows = np.searchsorted(self._numbers.rows, numbers)
        return rows, rows < len(self._numbers.rows)

    def _add_versions(self) -> None:
        sql = """SELECT number, id, since, expires, status, importance, confidence, is_generated FROM versions
                 WHERE project = ? AND number > ? ORDER BY number"""
        rows = self._query(sql, self._project_number, self._last_version)
        first = len(self.versions)
        self._versions.extend([(row[2], NEVER, row[3] or NEVER, self._intern(row[4]), *row[5:], 0) for row in rows])
        for position, (number, memory, since, *_) in enumerate(rows, first):
            if earlier := self._versions_of.setdefault(memory, []):
                self.versions["until"][earlier[-1]] = since
            earlier.append(position)
            self._version_rows[-number] = position
            self._last_version = number

    def _add_passages(self, rows: list[Row]) -> None:
        if not rows:
            return
        first = len(self.passages)
        is_generated = self.versions["is_generated"].tolist()
        new_groups = 0
        turn_count = len(self.turns)
        last_source = int(self.passages["source"][-1]) if first else 0
        added = []
        # A transcript can add a prompt that is older than what hooks have sent. Each is a turn, and where it cuts one.
        splits: list[tuple[int, int, float]] = []
        for position, (number, source, session, kind, agent, owner, role, length, time, _) in enumerate(rows, first):
            version = self._version_rows.get(source, 0)
            if (audience := self._audiences.get((owner, role))) is None:
                audience = self._audiences[owner, role] = _Audience(len(self._audiences))
            if source < 0 and not version:  # A session page that was replaced between the two reads.
                version = self._add_void_version(is_generated)
            if (group := self._groups.get(version or session)) is None:
                group = self._groups[version or session] = _Group(len(self._groups), position, [turn_count])
                new_groups += 1
                turn_count += 1
                if not is_generated[version]:
                    audience.groups += 1
                    audience.turns += 1
                if version:
                    self._first_passage[version] = position
                if kind == MemoryType.SESSION:
                    self.versions["page_of"][version] = self._intern(session)
            place = bisect_right(group.turn_times, time)
            if kind == Kind.PROMPT and source != last_source and group.last_passage != position:
                if time < group.latest_time:
                    splits.append((turn_count, group.turns[place], time))
                group.turn_times.insert(place, time)
                place += 1
                group.turns.insert(place, turn_count)
                turn_count += 1
                audience.turns += 1
            last_source, group.latest_time = source, max(group.latest_time, time)
            if not is_generated[version]:
                audience.passages += 1
                audience.length += length
            labels = self._intern(session), self._intern(kind), self._intern(agent), audience.code
            places = group.row, group.turns[place]
            added.append((number, source, *places, *labels, version, group.last_passage, position, length, time))
            group.last_passage = position
        self._passages.extend(added)
        new = self.passages[first:]
        self._numbers.extend(new["number"])
        self._has_tier.extend([row[-1] is not None for row in rows])
        self.passages["after"][new["before"]] = np.arange(first, len(self.passages))
        self._group_lengths.extend(np.zeros(new_groups))
        np.add.at(self.group_lengths, new["group"], new["length"])
        self._turns.extend(np.full(turn_count - len(self.turns), np.array((len(self.passages), -1, 0), TURN)))
        self._count_in_turns(np.arange(first, len(self.passages)))
        for turn, earlier, time in splits:
            self._split_turn(turn, earlier, time)

    def _count_in_turns(self, rows: Rows) -> None:
        turns = self.passages["turn"][rows]
        np.minimum.at(self.turns["first"], turns, rows.astype(np.int32))
        np.maximum.at(self.turns["last"], turns, rows.astype(np.int32))
        np.add.at(self.turns["length"], turns, self.passages["length"][rows])

    def _split_turn(self, turn: int, earlier: int, time: float) -> None:
        """Move to a turn the passages of an earlier one that came after its start."""
        rows = rows_of_turn(self, earlier)
        moved = rows[self.passages["time"][rows] > time]
        self.passages["turn"][moved] = turn
        self.turns["length"][earlier] -= self.passages["length"][moved].sum()
        self._count_in_turns(moved)

    def _add_void_version(self, is_generated: list[bool]) -> int:
        """Add a version that is valid at no time, and return its row."""
        self._versions.extend([(NEVER, NEVER, NEVER, 0, 0, 0, True, 0)])
        is_generated.append(True)
        return len(self.versions) - 1
