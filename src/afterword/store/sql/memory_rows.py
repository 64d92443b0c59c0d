"""Writes the index's rows for memories as they stand: their state, lookup keys and activity, and snapshots of them."""

from datetime import datetime

import msgspec

from afterword.model.errors import Invalid
from afterword.model.lookup_keys import lookup_keys_of
from afterword.model.memory import LIVE, SUMMARY_TYPES, Actor, Memory, Origin, Repeat, Status, Use
from afterword.model.snapshot import Snapshot
from afterword.store.sql.database import MAX_KEY_CHARS, Writer
from afterword.store.sql.entries import PageState


class MemoryRows:
    """The writer of memories' current rows."""

    def __init__(self, connection: Writer) -> None:
        self._run, self._run_each = connection.execute, connection.executemany

    def save(self, state: PageState, old: Memory | None, at: datetime, by: Actor) -> None:
        """Store a memory's new state in place of `old`, with its lookup keys and activity."""
        memory = state.memory
        row = (
            memory.id,
            memory.project,
            memory.owner,
            memory.role,
            state.path,
            state.expected,
            bool(state.unsynced),
            state.redacted,
            memory.status in LIVE,
            memory.type not in SUMMARY_TYPES,
            memory.status is Status.ACTIVE,
            memory.pinned,
            memory.importance,
            memory.created.timestamp(),
            memory.expires.timestamp() if memory.expires else None,
            memory.type,
            memory.status,
            msgspec.json.encode(state),
        )
        if old:
            self._run("DELETE FROM memories WHERE id = ?", (memory.id,))  # It gets a new number.
        self._run(f"INSERT INTO memories VALUES (NULL{', ?' * len(row)})", row)
        self._run_each("DELETE FROM cues WHERE cue = ? AND project = ? AND created = ? AND memory = ?", _cue_rows(old))
        self._run_each("INSERT INTO cues VALUES (?, ?, ?, ?)", _cue_rows(memory))
        if old is None:
            self._run("INSERT INTO activity VALUES (?, ?, 0, 0, FALSE)", (memory.id, at.timestamp()))
        else:
            self._update_activity(memory, old, at, by)

    def _update_activity(self, memory: Memory, old: Memory, at: datetime, by: Actor) -> None:
        """Note whether upkeep has retired the memory, and restart its decay if it was revived or revised."""
        is_upkeep = by.origin is Origin.TOOL
        if memory.status is not old.status:
            has_faded = is_upkeep and old.status in LIVE and memory.status in (Status.STALE, Status.ARCHIVED)
            self._run("UPDATE activity SET has_faded = ? WHERE memory = ?", (has_faded, memory.id))
        is_revived = memory.status is not old.status and memory.status in LIVE and not is_upkeep
        is_proposed = memory.status is Status.PROPOSED and old.status is not Status.PROPOSED
        is_revised = (memory.text, memory.pinned, memory.anchors) != (old.text, old.pinned, old.anchors)
        if is_revived or is_proposed or (is_revised and (memory.status is Status.ACTIVE or not is_upkeep)):
            self._run("UPDATE activity SET touched = ? WHERE memory = ?", (at.timestamp(), memory.id))

    def count_read(self, use: Use, at: datetime) -> None:
        sql = "UPDATE activity SET reads = reads + ?, touched = ? WHERE memory = ?"
        self._run(sql, (use.times, at.timestamp(), use.memory))

    def count_repeat(self, repeat: Repeat, at: datetime) -> bool:
        """Count a repeat, and return False if that occasion was counted already."""
        sql = "INSERT INTO repeats VALUES (NULL, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        if is_new := bool(self._run(sql, (repeat.memory, repeat.occasion, repeat.event)).get):
            sql = "UPDATE activity SET repeats = repeats + 1, touched = ? WHERE memory = ?"
            self._run(sql, (at.timestamp(), repeat.memory))
        return is_new

    def add_snapshot(self, snapshot: Snapshot, at: datetime) -> None:
        """Record a snapshot of the versions so far. Raise Invalid if its name is taken."""
        sql = """INSERT INTO snapshots VALUES (NULL, ?, ?, (SELECT coalesce(max(number), 0) FROM versions))
                 ON CONFLICT DO NOTHING RETURNING 1"""
        if not self._run(sql, (snapshot.name, at.timestamp())).get:
            raise Invalid(f"There is a snapshot named {snapshot.name!r} already.", fix="Choose another name.")


def _cue_rows(memory: Memory | None) -> list[tuple[str, str, float, str]]:
    if memory is None:
        return []
    return [
        (cue, memory.project, memory.created.timestamp(), memory.id)
        for cue in {each[:MAX_KEY_CHARS] for each in lookup_keys_of(memory)}
    ]
