"""The index's rows for search: passages, their terms, the versions of memories, and the links between those."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import apsw
import msgspec

from afterword.model import passages
from afterword.model.event import Event, Kind
from afterword.model.memory import Actor, Memory
from afterword.model.session import Session
from afterword.model.terms import index_terms

decode_memory = msgspec.json.Decoder(Memory).decode
# In a project that a memory has left.
MOVED = "moved"
_MOST_WAITING = 2000


class Whose(NamedTuple):
    agent: str
    owner: str
    role: str


def project_prefix(project: int) -> str:
    """Each project has terms of its own, so its postings and statistics owe nothing to the others."""
    return f"{project}z"


class SearchRows:
    def __init__(self, connection: apsw.Connection) -> None:
        self._run, self._run_each = connection.execute, connection.executemany
        self._words: list[tuple[int, str]] = []

    def flush(self) -> None:
        """Call it before the transaction ends. Between other statements, FTS5 would write a segment for each row."""
        words, self._words = self._words, []
        self._run_each("INSERT INTO words (rowid, terms) VALUES (?, ?)", words)

    def discard(self) -> None:
        self._words.clear()

    def add_event(self, number: int, event: Event, session: Session) -> None:
        self._add_passages(number, event, Whose(event.agent, session.owner, session.role), session.used_tools)

    def shorten_event(self, number: int, event: Event) -> None:
        """Its passages keep their numbers, and so their place among their neighbours."""
        owner, role = self._run("SELECT owner, role FROM events WHERE number = ?", (number,)).get
        self._add_passages(number, event, Whose(event.agent, owner, role), True, reusing=self.erase_passages(number))
        self.flush()

    def add_version(self, memory: Memory, before: Memory | None, at: datetime, by: Actor) -> None:
        if before and passages.is_generated(before):
            self._erase_versions(before.id)  # Its events are its history.
        if before and before.project != memory.project:
            self._insert_version(before, at, MOVED, by)
        number = self._insert_version(memory, at if before else min(at, memory.created), memory.status, by)
        sql = "SELECT agent FROM sessions WHERE id = ? AND project = ?"
        agent = self._run(sql, (memory.session, memory.project)).get or ""
        self._add_passages(-number, memory, Whose(agent, memory.owner, memory.role), False)

        self._run("DELETE FROM names WHERE memory = ?; DELETE FROM links WHERE memory = ?", (memory.id, memory.id))
        if not passages.is_generated(memory):
            for name in {memory.id, memory.title.lower(), PurePosixPath(memory.path).stem.lower()}:
                self._run("INSERT INTO names VALUES (?, ?, ?)", (memory.project, name, memory.id))
            for link in memory.all_links():
                self._run(
                    "INSERT INTO links VALUES (?, ?, ?, ?)", (memory.project, link.to.lower(), link.type, memory.id)
                )

    def _project(self, id: str) -> int:
        return int(self._run("SELECT number FROM projects WHERE id = ?", (id,)).get or 0)

    def _insert_version(self, memory: Memory, since: datetime, status: str, by: Actor) -> int:
        row = (
            memory.id,
            self._project(memory.project),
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
        """Except one that a snapshot holds."""
        sql = """DELETE FROM versions WHERE id = ? AND is_generated
                 AND number > (SELECT coalesce(max(version), 0) FROM snapshots) RETURNING number"""
        versions: list[Any] = self._run(sql, (memory,)).fetchall()
        for (version,) in versions:
            self.erase_passages(-version)

    def erase_passages(self, source: int) -> list[int]:
        self.flush()
        rows: list[Any] = self._run("DELETE FROM passages WHERE source = ? RETURNING number", (source,)).fetchall()
        for row in rows:
            self._run("DELETE FROM words WHERE rowid = ?", row)
        return sorted(number for (number,) in rows)

    def _add_passages(
        self, source: int, item: Memory | Event, whose: Whose, used_tools: bool, reusing: Sequence[int] = ()
    ) -> None:
        if isinstance(item, Event) and not (item.text or item.kind is Kind.TOOL):
            return
        project, text = self._project(item.project), passages.body(item)
        prefix, labels = project_prefix(project), _labels(item)
        kind, time = (item.type, item.created) if isinstance(item, Memory) else (item.kind, item.time)
        for position, (start, stop) in enumerate(passages.spans(text)):
            is_labelled = position == 0 and labels.strip() and labels not in text
            terms = index_terms(f"{text[start:stop]} {labels}" if is_labelled else text[start:stop])
            tier = passages.tier(item, position, session_used_tools=used_tools)
            digest = _hash(passages.text_to_embed(item, start, stop)) if tier else None
            row = (
                reusing[position] if position < len(reusing) else None,
                project,
                source,
                start,
                stop,
                item.session or "",
                kind,
                *whose,
                len(terms),
                time.timestamp(),
                tier,
                digest,
            )
            number = self._run(
                "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number", row
            ).get
            if terms:
                self._words.append((number, prefix + f" {prefix}".join(terms)))
        if len(self._words) > _MOST_WAITING:
            self.flush()


def _labels(item: Memory | Event) -> str:
    """What it is found by, beside its text."""
    if isinstance(item, Event):
        return " ".join(item.files)
    own_title = "" if item.text.lstrip("# ").startswith(item.title.rstrip("…")) else item.title
    return " ".join([own_title, item.key or "", *(f"{each.file} {each.symbol}".strip() for each in item.anchors)])


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
