"""Restores from another server's copy the part of a board that this one has lost, as after a restore from backup."""

import re
from datetime import datetime

import msgspec
from msgspec.structs import replace

from afterword.board.state import Board, check_acyclic
from afterword.model.board import Checkpoint, CheckpointState, RecoverableRecord, Routine, Task, Worker
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import Actor
from afterword.model.sharing import VIA
from afterword.redaction.cleaning import clean
from afterword.sharing.protocol import is_valid_time
from afterword.store.protocol import ScopedStore
from afterword.text.strings import map_strings

MAX_RECORDS = 5000
_MAX_RECORD_BYTES = 512 * 1024
_ID_PATTERNS = {Task: r"t-[0-9a-f]{6}", Checkpoint: r"c-[0-9a-f]{6}", Routine: r"[\w.-]{1,40}"}


def recover(store: ScopedStore, project: str, actor: Actor, offered: list[RecoverableRecord]) -> dict[str, str]:
    """Store the records that this server lacks, or has in an older state. Return why any others were refused, by id."""
    refusals = {}
    with store.exclusively("board", project):
        board = Board(store, project, actor, "", now())
        free_count = MAX_RECORDS - len(board.tasks) - len(board.checkpoints) - len(store.list_records(Routine, project))
        for record in offered:
            stored = store.get_record(type(record), record.id, project)
            try:
                _check_shape(record, board.at)
                if stored and not _may_replace(board, stored, record):
                    continue
                if stored is None:
                    free_count -= 1
                    if free_count < 0:
                        raise Invalid(f"The board has {MAX_RECORDS:,} entries already.")
                _check_needs(store, project, record)
                store.commit(
                    [replace(_sanitised(record, stored, actor.user), project=project).replacing(stored)], actor
                )
            except Invalid as error:
                refusals[f"{record.kind()} {clean(record.id)[:40]}"] = str(error)
    return refusals


def _check_shape(record: RecoverableRecord, at: datetime) -> None:
    """Raise Invalid if the record is malformed, too large, or dated after `at`."""
    is_small = len(msgspec.json.encode(record)) <= _MAX_RECORD_BYTES
    is_dated = all(map(is_valid_time, _times(msgspec.to_builtins(record, builtin_types=(datetime,)))))
    if not (is_small and is_dated and re.fullmatch(_ID_PATTERNS[type(record)], record.id)):
        raise Invalid("It is malformed or too large.")
    if record.changed and record.changed > at:
        raise Invalid("It was changed at a time that its home's clock has not reached.")


def _times(value: object) -> list[datetime]:
    if isinstance(value, dict):
        return [time for item in value.values() for time in _times(item)]
    return [value] if isinstance(value, datetime) else []


def _may_replace(board: Board, stored: RecoverableRecord, record: RecoverableRecord) -> bool:
    """Return whether the record is newer. A task that is being worked on, and a checkpoint that has passed, stay."""
    if record.changed is None or (stored.changed and stored.changed >= record.changed):
        return False
    if isinstance(stored, Checkpoint):
        return stored.state(board.at) is not CheckpointState.PASSED
    lease = board.leases.get(stored.id)
    return lease is None or lease.taken < record.changed


def _check_needs(store: ScopedStore, project: str, record: RecoverableRecord) -> None:
    """Raise Invalid if it would close a dependency cycle. What it waits for may arrive after it."""
    if isinstance(record, Routine):
        keys = {step.key for step in record.steps}
        if len(keys) < len(record.steps) or not all(keys.issuperset(step.needs) for step in record.steps):
            raise Invalid("It is malformed or too large.")
        check_acyclic({step.key: step.needs for step in record.steps})
    elif isinstance(record, Task):
        graph, waiting = {record.id: record.needs}, list(record.needs)
        while waiting:
            if (id := waiting.pop()) not in graph and (task := store.get_record(Task, id, project)):
                graph[id] = task.needs
                waiting += task.needs
        check_acyclic(graph)


def _sanitised(record: RecoverableRecord, stored: RecoverableRecord | None, sender: str) -> RecoverableRecord:
    """Return the record redacted, with each name that only the sender vouches for marked as that."""

    def attributed(worker: Worker) -> Worker:
        return worker if worker.user == sender else replace(worker, user=f"{worker.user[:80]}{VIA}{sender}")

    record = msgspec.convert(map_strings(msgspec.to_builtins(record, builtin_types=(datetime,)), clean), type(record))
    author = stored.by if stored and not isinstance(record, Routine) else attributed(record.by)
    record = replace(record, by=author)
    if isinstance(record, Task) and record.closing:
        return replace(record, closing=replace(record.closing, by=attributed(record.closing.by)))
    if isinstance(record, Checkpoint) and record.verdict:
        return replace(record, verdict=replace(record.verdict, by=attributed(record.verdict.by)))
    return record
