"""Writes the index's rows for search: passages, their terms, the versions of memories, and the links between those."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec

from afterword.model import passages
from afterword.model.event import Event, Kind
from afterword.model.memory import Actor, Memory
from afterword.model.session import Session
from afterword.store.sql.database import MAX_KEY_CHARS, Words, Writer
from afterword.text.admissions import ADMISSION_TERM, admits_a_mistake
from afterword.text.terms import spaced_terms

decode_memory = msgspec.json.Decoder(Memory).decode
# The status of a memory's last version in a project that it has left.
MOVED = "moved"
_MAX_BUFFERED_PASSAGES = 2000


class _Attribution(NamedTuple):
    """The agent, owner and agent role of a passage."""

    agent: str
    owner: str
    role: str


class SearchRows:
    """The writer of passages, versions and links. It buffers passages until `flush`.

    A store may override `load_project_number` and `next_passage_number`.
    """

    def __init__(self, connection: Writer, words: Words) -> None:
        self._run, self._run_each = connection.execute, connection.executemany
        self._words = words
        self._passages: list[tuple[Any, ...]] = []
        self._terms: list[tuple[int, int, str]] = []
        self._projects: dict[str, int] = {}
        self._last_passage = 0

    def flush(self) -> None:
        """Write the buffered passages. Call it before the transaction ends.

        They are buffered because between other statements, FTS5 would write a segment for each row.
        """
        if self._passages:
            self._run_each(f"INSERT INTO passages VALUES (?{', ?' * 13})", self._passages)
            self._words.add(self._terms)
        if self._last_passage:
            self._run("UPDATE state SET passages = ?", (self._last_passage,))
        self.discard()

    def discard(self) -> None:
        self._passages = []
        self._terms = []
        self._projects = {}
        self._last_passage = 0

    def add_event(self, number: int, event: Event, session: Session) -> None:
        self._add_passages(number, event, _Attribution(event.agent, session.owner, session.role), session.used_tools)

    def shorten_event(self, number: int, event: Event) -> None:
        """Index an event again, without its raw output.

        Its passages keep their numbers, and so their place among their neighbours.
        """
        owner, role = self._run("SELECT owner, role FROM events WHERE number = ?", (number,)).get
        erased = self.erase_passages(number)
        self._add_passages(number, event, _Attribution(event.agent, owner, role), used_tools=True, reusing=erased)

    def add_version(self, memory: Memory, before: Memory | None, at: datetime, by: Actor, agent: str) -> None:
        """Index a memory's new version, with its passages, names and links."""
        # The last one before a person's edit stays, since it shows what they changed.
        if before and passages.is_generated(before) and passages.is_generated(memory):
            self._erase_versions(before.id)  # Its events are its history.
        if before and before.project != memory.project:
            self._insert_version(before, at, MOVED, by)
        number = self._insert_version(memory, at if before else min(at, memory.created), memory.status, by)
        if passages.is_searched(memory):
            self._add_passages(-number, memory, _Attribution(agent, memory.owner, memory.role), used_tools=False)

        if before:
            for table in ("names", "links"):
                self._run(f"DELETE FROM {table} WHERE memory = ?", (memory.id,))
        if not passages.is_generated(memory):
            names = {memory.id, memory.title.lower(), PurePosixPath(memory.path).stem.lower()}
            self._run_each(
                "INSERT INTO names VALUES (?, ?, ?)",
                [(memory.project, name[:MAX_KEY_CHARS], memory.id) for name in names],
            )
        if memory.episode or not passages.is_generated(memory):
            links = [(link.to.lower()[:MAX_KEY_CHARS], link.type, memory.id) for link in memory.all_links()]
            self._run_each("INSERT INTO links VALUES (?, ?, ?, ?)", [(memory.project, *link) for link in links])

    def _project_number(self, id: str) -> int:
        if not self._projects.get(id):
            self._projects[id] = self.load_project_number(id)
        return self._projects[id]

    def load_project_number(self, id: str) -> int:
        """Return the number by which passages name a project, or 0 if there is no such project."""
        return int(self._run("SELECT number FROM projects WHERE id = ?", (id,)).get or 0)

    def next_passage_number(self) -> int:
        """Return a number that no passage has had, and that is higher than all of its project's."""
        self._last_passage = (self._last_passage or self._run("SELECT passages FROM state").get) + 1
        return self._last_passage

    def _insert_version(self, memory: Memory, since: datetime, status: str, by: Actor) -> int:
        row = (
            memory.id,
            self._project_number(memory.project),
            since.timestamp(),
            memory.expires.timestamp() if memory.expires else None,
            status,
            memory.importance,
            memory.confidence,
            passages.is_generated(memory),
            memory.owner,
            memory.role,
            msgspec.json.encode(by),
            msgspec.json.encode(memory),
        )
        sql = f"INSERT INTO versions VALUES (NULL{', ?' * len(row)}) RETURNING number"
        return int(self._run(sql, row).get)

    def _erase_versions(self, memory: str) -> None:
        """Delete a memory's generated versions, except one that a snapshot holds."""
        sql = """DELETE FROM versions WHERE id = ? AND is_generated
                 AND number > (SELECT coalesce(max(version), 0) FROM snapshots) RETURNING number"""
        versions: list[Any] = self._run(sql, (memory,)).fetchall()
        for (version,) in versions:
            self.erase_passages(-version)

    def erase_passages(self, source: int) -> list[int]:
        """Delete the passages of an event or a version, and return their numbers."""
        self.flush()
        rows: list[Any] = self._run("DELETE FROM passages WHERE source = ? RETURNING number", (source,)).fetchall()
        numbers = sorted(number for (number,) in rows)
        self._words.erase(numbers)
        return numbers

    def _add_passages(
        self,
        source: int,
        item: Memory | Event,
        attribution: _Attribution,
        used_tools: bool,
        reusing: Sequence[int] = (),
    ) -> None:
        if isinstance(item, Event) and not (item.text or item.kind is Kind.TOOL):
            return
        project = self._project_number(item.project)
        text = passages.body(item)
        labels = _labels(item)
        kind, time = (item.type, item.created) if isinstance(item, Memory) else (item.kind, item.time)
        for position, (start, stop) in enumerate(passages.spans(text)):
            is_labelled = position == 0 and labels.strip() and labels not in text
            terms = spaced_terms(f"{text[start:stop]} {labels}" if is_labelled else text[start:stop])
            if kind is Kind.REPLY and admits_a_mistake(text[start:stop]):
                terms += f" {ADMISSION_TERM}"
            tier = passages.tier(item, position, session_used_tools=used_tools)
            digest = _hash(passages.text_to_embed(item, start, stop)) if tier else None
            row = (
                reusing[position] if position < len(reusing) else self.next_passage_number(),
                project,
                source,
                start,
                stop,
                item.session or "",
                kind,
                *attribution,
                terms.count(" ") + 1 if terms else 0,
                time.timestamp(),
                tier,
                digest,
            )
            self._passages.append(row)
            if terms:
                self._terms.append((row[0], project, terms))
        if len(self._passages) > _MAX_BUFFERED_PASSAGES:
            self.flush()


def _labels(item: Memory | Event) -> str:
    """Return the words that an item is found by, beside its text."""
    if isinstance(item, Event):
        return " ".join(item.files)
    own_title = "" if item.text.lstrip("# ").startswith(item.title.rstrip("…")) else item.title
    return " ".join([own_title, item.key or "", *(f"{each.file} {each.symbol}".strip() for each in item.anchors)])


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
