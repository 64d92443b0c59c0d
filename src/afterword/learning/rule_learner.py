"""Learns rules from what a person says: those in force at once, proposals, and the end of those taken back."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from afterword.learning.analysis import AnalysedMessage
from afterword.learning.instructions import Instruction
from afterword.learning.learned_memories import LearnedMemories, new_memory
from afterword.learning.proposals import Proposals
from afterword.learning.repeated_requests import MIN_SESSIONS, Request, repeated
from afterword.learning.retractions import Retraction, retracted_by, reverses
from afterword.learning.withdrawal import instruction_identity, withdraw_memories
from afterword.memories.folders import folders_said_in
from afterword.memories.writer import MemoryWriter
from afterword.model import conflict, lookup_keys, proposal
from afterword.model.event import Event, now
from afterword.model.memory import Actor, Memory, MemoryType, Origin, Scope, Source
from afterword.model.statement import statement
from afterword.projects.teams import personal_id
from afterword.store.protocol import ScopedStore


class RuleLearner:
    """Learns one user's rules in one project, on a store that is scoped to them."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor, project: str) -> None:
        self._store, self._writer, self._actor = store, writer, actor
        self._learned = LearnedMemories(store, writer, actor)
        self._proposals = Proposals(store, writer, actor, project)

    def from_session(self, events: Sequence[Event], messages: Sequence[AnalysedMessage]) -> None:
        """Learn from each of the person's messages, in order."""
        restated = {instruction_identity(each.text) for message in messages for each in message.stated}
        withdraw_memories(self._store, self._actor, events, restated)
        last_prompt = ""
        for message, stated, retractions, passages in messages:
            for retraction in retractions:
                self._retract(retraction, message.event, last_prompt)
            for instruction in stated:
                self._learn(message.event, instruction)
            self._proposals.consider(message, passages, events)
            last_prompt = message.event.id
        if messages:
            self._proposals.close_saved(events[0].session)

    def from_requests(self, sessions: Iterable[Sequence[Request]]) -> None:
        """Propose what the person has asked for in several sessions."""
        for group in repeated(list(sessions)):
            answered = f"it had been asked for this in {MIN_SESSIONS} sessions"
            self._proposals.propose(MemoryType.PREFERENCE, group[-1].text, answered, [each.event for each in group])

    def _retract(self, retraction: Retraction, event: Event, last_prompt: str) -> None:
        """End the earlier rule or proposal that a retraction means. A pin stays until the person removes it."""
        known = [each for each in (*self._proposals.in_force, *self._proposals.waiting) if not each.pinned]
        if retraction.topic:
            meant = retracted_by(retraction, known)
        else:
            meant = [each for each in known if last_prompt in each.events]
        for rule in meant:
            if self._learned.last_stated(rule) < event.order:
                self._proposals.end(rule, event)

    def _as_memory(self, event: Event, instruction: Instruction) -> Memory:
        is_decision = instruction.type is MemoryType.DECISION
        choice = statement(instruction.text).choice if instruction.type is MemoryType.PREFERENCE else None
        new = new_memory(
            instruction.type,
            instruction_identity(instruction.text),
            instruction.text,
            [event],
            origin=Origin.PERSON,
            source=Source.EXPLICIT,
            scope=Scope.PROJECT if is_decision else Scope.PERSONAL,
            importance=0.6 if is_decision else 0.7,
        )
        if choice:
            # "Here" in one folder is no rival of "here" in another.
            new = replace(new, key=".".join(["prefer", choice[0], *folders_said_in(self._store, new)[:1]]))
        return replace(new, id=personal_id(self._store, new.project, new.id)) if new.owner else new

    def _learn(self, event: Event, instruction: Instruction) -> None:
        """Put an instruction in force, or count it as a repeat of one that is known."""
        new = self._as_memory(event, instruction)
        is_preference, choice = new.type is MemoryType.PREFERENCE, statement(new.text).choice
        same_key = self._store.memories_by_key(new.project, [lookup_keys.of_key(new.key)], now(), 10) if new.key else []
        same_key = [old for old in same_key if old.author == self._actor.user]
        known = self._writer.find_duplicate(new) or next(
            (old for old in same_key if statement(old.text).choice == choice), None
        )
        reversed_rules = self._reversed_by(new) if is_preference else self._corrected_by(new)
        rivals = [*filter(conflict.is_confirmed, same_key), *reversed_rules]
        if known and known.origin is Origin.PERSON:
            self._learned.save(known, event)
        # An old session that is imported late does not undo a newer rule.
        elif not any(self._learned.last_stated(old) > event.order for old in rivals):
            self._learned.save(new, event, retiring=[old.id for old in reversed_rules])
        self._proposals.read_anew()
        if (stored := self._store.memory(known.id if known else new.id)) and stored.is_live(now()):
            self._proposals.close_stated(stored.text)

    def _corrected_by(self, new: Memory) -> list[Memory]:
        """Return the facts that the person told to be remembered, and to which this one gives another value."""
        alike = self._store.memories_by_key(new.project, lookup_keys.of_frames(new), now(), 10)
        told = (old for old in alike if old.events and old.origin is Origin.PERSON and not old.pinned)
        return [old for old in told if old.type is new.type is MemoryType.FACT and old.author == self._actor.user]

    def _reversed_by(self, new: Memory) -> list[Memory]:
        """Return the preferences of which this one says the opposite."""
        rules = (old for old in self._proposals.in_force if old.type is new.type and not old.pinned)
        opposed = (old for old in rules if reverses(new.text, proposal.words_of(old)))
        here = folders_said_in(self._store, new)
        # What holds in one folder alone ends only what was said of that folder.
        return [old for old in opposed if not here or folders_said_in(self._store, old) == here]
