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
from afterword.text.strings import with_texts

MAX_CARDS = 5000
_MAX_CARD_BYTES = 512 * 1024
_IDS = {Task: r"t-[0-9a-f]{6}", Checkpoint: r"c-[0-9a-f]{6}", Routine: r"[\w.-]{1,40}"}


def recover(store: ScopedStore, project: str, actor: Actor, offered: list[RecoverableRecord]) -> dict[str, str]:
    """Store the cards that this server lacks, or has in an older state. Return why any others were not taken, by id."""
    refusals = {}
    with store.exclusively("board", project):
        board = Board(store, project, actor, "", now())
        free_places = MAX_CARDS - len(board.tasks) - len(board.checkpoints) - len(store.list_records(Routine, project))
        for card in offered:
            stored = store.get_record(type(card), card.id, project)
            try:
                _check_shape(card, board.at)
                if stored and not _may_replace(board, stored, card):
                    continue
                if stored is None:
                    free_places -= 1
                    if free_places < 0:
                        raise Invalid(f"The board has {MAX_CARDS:,} entries already.")
                _check_needs(store, project, card)
                store.commit([replace(_admitted(card, stored, actor.user), project=project).after(stored)], actor)
            except Invalid as error:
                refusals[f"{card.kind()} {clean(card.id)[:40]}"] = str(error)
    return refusals


def _check_shape(card: RecoverableRecord, at: datetime) -> None:
    is_small = len(msgspec.json.encode(card)) <= _MAX_CARD_BYTES
    is_dated = all(map(is_valid_time, _times(msgspec.to_builtins(card, builtin_types=(datetime,)))))
    if not (is_small and is_dated and re.fullmatch(_IDS[type(card)], card.id)):
        raise Invalid("It is malformed or too large.")
    if card.changed and card.changed > at:
        raise Invalid("It was changed at a time that its home's clock has not reached.")


def _times(value: object) -> list[datetime]:
    if isinstance(value, dict):
        return [time for item in value.values() for time in _times(item)]
    return [value] if isinstance(value, datetime) else []


def _may_replace(board: Board, stored: RecoverableRecord, card: RecoverableRecord) -> bool:
    """Return whether the card is newer. A task that is being worked on, and a checkpoint that has passed, stay."""
    if card.changed is None or (stored.changed and stored.changed >= card.changed):
        return False
    if isinstance(stored, Checkpoint):
        return stored.state(board.at) is not CheckpointState.PASSED
    lease = board.leases.get(stored.id)
    return lease is None or lease.taken < card.changed


def _check_needs(store: ScopedStore, project: str, card: RecoverableRecord) -> None:
    """Raise Invalid if it would close a dependency cycle. What it waits for may arrive after it."""
    if isinstance(card, Routine):
        keys = {step.key for step in card.steps}
        if len(keys) < len(card.steps) or not all(keys.issuperset(step.needs) for step in card.steps):
            raise Invalid("It is malformed or too large.")
        check_acyclic({step.key: step.needs for step in card.steps})
    elif isinstance(card, Task):
        graph, waiting = {card.id: card.needs}, list(card.needs)
        while waiting:
            if (id := waiting.pop()) not in graph and (task := store.get_record(Task, id, project)):
                graph[id] = task.needs
                waiting += task.needs
        check_acyclic(graph)


def _admitted(card: RecoverableRecord, stored: RecoverableRecord | None, sender: str) -> RecoverableRecord:
    """Return the card redacted, with each name that only the sender vouches for marked as that."""

    def vouched(worker: Worker) -> Worker:
        return worker if worker.user == sender else replace(worker, user=f"{worker.user[:80]}{VIA}{sender}")

    card = msgspec.convert(with_texts(msgspec.to_builtins(card, builtin_types=(datetime,)), clean), type(card))
    card = replace(card, by=stored.by if stored and not isinstance(card, Routine) else vouched(card.by))
    if isinstance(card, Task) and card.closing:
        return replace(card, closing=replace(card.closing, by=vouched(card.closing.by)))
    if isinstance(card, Checkpoint) and card.verdict:
        return replace(card, verdict=replace(card.verdict, by=vouched(card.verdict.by)))
    return card
