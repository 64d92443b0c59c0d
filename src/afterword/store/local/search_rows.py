"""The index's rows for search: passages, their terms, the versions of memories, and the links between those."""

import hashlib
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import apsw
import msgspec

from afterword.model import passages
from afterword.model.event import Event, Kind
from afterword.model.memory import Memory
from afterword.model.terms import index_terms

decode_memory = msgspec.json.Decoder(Memory).decode
# In a project that a memory has left.
_MOVED = "moved"


def project_prefix(project: int) -> str:
    """Each project has terms of its own, so its postings and statistics owe nothing to the others."""
    return f"{project}z"


class SearchRows:
    def __init__(self, connection: apsw.Connection) -> None:
        self._run = connection.execute

    def add_event(self, number: int, event: Event, *, session_used_tools: bool) -> None:
        self._add_passages(
            number, event, event.kind, event.agent, event.time, " ".join(event.files), session_used_tools
        )

    def add_version(self, memory: Memory, before: Memory | None, at: datetime) -> None:
        if before and passages.is_generated(before):
            self._erase_versions(before.id)  # Its events are its history.
        if before and before.project != memory.project:
            self._insert_version(before, at, _MOVED)
        number = self._insert_version(memory, at if before else min(at, memory.created), memory.status)
        sql = "SELECT agent FROM sessions WHERE id = ? AND project = ?"
        agent = self._run(sql, (memory.session, memory.project)).get or ""
        own_title = "" if memory.text.lstrip("# ").startswith(memory.title.rstrip("…")) else memory.title
        labels = " ".join([own_title, memory.key or "", *(anchor.file for anchor in memory.anchors)])
        self._add_passages(-number, memory, memory.type, agent, memory.created, labels, False)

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

    def _insert_version(self, memory: Memory, since: datetime, status: str) -> int:
        row = (
            memory.id,
            self._project(memory.project),
            since.timestamp(),
            memory.expires.timestamp() if memory.expires else None,
            status,
            memory.importance,
            memory.confidence,
            passages.is_generated(memory),
            msgspec.json.encode(memory),
        )
        return int(self._run("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number", row).get)

    def _erase_versions(self, memory: str) -> None:
        sql = "DELETE FROM versions WHERE id = ? AND is_generated RETURNING number"
        versions: list[Any] = self._run(sql, (memory,)).fetchall()
        for (version,) in versions:
            sql = "DELETE FROM passages WHERE source = ? AND source < 0 RETURNING number"
            for (passage,) in self._run(sql, (-version,)).fetchall():
                self._run("DELETE FROM words WHERE rowid = ?", (passage,))

    def _add_passages(
        self, source: int, item: Memory | Event, kind: str, agent: str, time: datetime, labels: str, used_tools: bool
    ) -> None:
        if isinstance(item, Event) and not (item.text or item.kind is Kind.TOOL):
            return
        project, text = self._project(item.project), passages.body(item)
        prefix = project_prefix(project)
        for position, (start, stop) in enumerate(passages.spans(text)):
            is_labelled = position == 0 and labels.strip() and labels not in text
            terms = index_terms(f"{text[start:stop]} {labels}" if is_labelled else text[start:stop])
            tier = passages.tier(item, position, session_used_tools=used_tools)
            digest = _hash(passages.text_to_embed(item, start, stop)) if tier else None
            row = (
                project,
                source,
                start,
                stop,
                item.session or "",
                kind,
                agent,
                len(terms),
                time.timestamp(),
                tier,
                digest,
            )
            number = self._run(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number", row
            ).get
            if terms:
                self._run("INSERT INTO words (rowid, terms) VALUES (?, ?)", (number, prefix + f" {prefix}".join(terms)))


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
