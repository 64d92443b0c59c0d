"""Turns what the rules find into memories. Reading a session again learns nothing twice."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.learning import habits
from afterword.learning.command_learner import RECENT_SESSIONS, CommandLearner
from afterword.learning.instructions import Instruction, find_instructions
from afterword.learning.learned_memories import LearnedMemories, new_memory
from afterword.learning.withdrawal import instruction_identity, withdraw_memories
from afterword.memories.writer import MemoryWriter
from afterword.model import conflict, lookup_keys
from afterword.model.event import Event, Kind, Outcome, now
from afterword.model.memory import (
    Actor,
    Memory,
    MemoryType,
    Origin,
    Scope,
    Source,
    Status,
)
from afterword.model.session import Session
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.model.statement import statement
from afterword.model.visibility import Visibility
from afterword.projects.teams import personal_id
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.text.dangerous_commands import is_dangerous_advice


class Learner:
    """Learns from each user's sessions, with that user's visibility and in their name."""

    def __init__(
        self, system: SystemStore, writer: MemoryWriter, visibility_of: Callable[[str], Visibility] = Visibility
    ) -> None:
        self._system, self._writer, self._visibility_of = system, writer, visibility_of
        self._traits = lru_cache(maxsize=8 * RECENT_SESSIONS)(
            lambda project, session, _events, _build: habits.session_traits(
                system.unrestricted.events(project, session)
            )
        )

    def from_session(self, session: Session) -> None:
        """Store the instructions and lessons that a session holds."""
        store, writer, actor = self._for_user(session.owner)
        if (page := store.memory(session.page_id)) and page.status is Status.ARCHIVED:
            return
        events = store.events(session.project, session.id)
        _InstructionLearner(store, writer, actor).from_session(session, events)
        CommandLearner(store, writer, actor).from_session(session, events)

    def from_project(self, project: str, owner: str, *, at_once: bool = False) -> None:
        """Store the workflows and the profile that a user's recent sessions in a project show."""
        build = self._system.build()
        learner = CommandLearner(*self._for_user(owner))
        learner.from_project(project, lambda *session: self._traits(*session, build), at_once=at_once)

    def recheck_commands(self, project: str, owner: str) -> None:
        """Hold a user's stored lessons, workflows and profile to today's rules."""
        CommandLearner(*self._for_user(owner)).recheck_lessons(project)
        self.from_project(project, owner, at_once=True)

    def _for_user(self, owner: str) -> tuple[ScopedStore, MemoryWriter, Actor]:
        store = self._system.scoped_to(self._visibility_of(owner))
        return store, self._writer.with_store(store), Actor(owner, Origin.TOOL)


class _InstructionLearner:
    """Learns one user's instructions, on a store that is scoped to them."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor) -> None:
        self._store, self._writer, self._actor = store, writer, actor
        self._learned = LearnedMemories(store, writer, actor)

    def from_session(self, session: Session, events: Sequence[Event]) -> None:
        agent = AGENTS.get(session.agent)
        if agent is None or agent.only_user_prompts:
            instructions = list(_typed_instructions(apply_amendments(events)))
            restated = {instruction_identity(instruction.text) for _, instruction in instructions}
            withdraw_memories(self._store, self._actor, events, restated)
            for event, instruction in instructions:
                self._learn_instruction(event, instruction)

    def _learn_instruction(self, event: Event, instruction: Instruction) -> None:
        """Store a preference or a decision, or count it as a repeat of one that is known."""
        is_preference = instruction.type is MemoryType.PREFERENCE
        choice = statement(instruction.text).choice if is_preference else None
        new = new_memory(
            instruction.type,
            instruction_identity(instruction.text),
            instruction.text,
            [event],
            origin=Origin.PERSON,
            source=Source.EXPLICIT,
            scope=Scope.PERSONAL if is_preference else Scope.PROJECT,
            importance=0.7 if is_preference else 0.6,
            key=f"prefer.{choice[0]}" if choice else None,
        )
        new = replace(new, id=personal_id(self._store, new.project, new.id)) if new.owner else new
        same_key = self._store.memories_by_key(new.project, [lookup_keys.of_key(new.key)], now(), 10) if new.key else []
        same_key = [old for old in same_key if old.author == self._actor.user]
        known = self._writer.find_duplicate(new) or next(
            (old for old in same_key if statement(old.text).choice == choice), None
        )
        if known and known.origin is Origin.PERSON:
            self._learned.save(known, event)
        elif not any(conflict.is_confirmed(old) and self._learned.last_stated(old) > event.order for old in same_key):
            # An old session that is imported late does not undo a newer choice.
            self._learned.save(
                new,
                event,
                retiring=[old.id for old in self._reversed_by(new) if self._learned.last_stated(old) < event.order],
            )

    def _reversed_by(self, new: Memory) -> list[Memory]:
        """Return the earlier preferences in nearly the same words, of which this one says the opposite."""
        if new.type is not MemoryType.PREFERENCE:
            return []
        stated = statement(new.text)
        alike = self._store.memories_by_key(new.project, lookup_keys.of_frames(new), now(), 10)
        return [
            old
            for old in alike
            if old.events and old.type is new.type and statement(old.text).is_negative != stated.is_negative
        ]


def _typed_instructions(events: Sequence[Event]) -> Iterator[tuple[Event, Instruction]]:
    """Yield each instruction that the user typed, with its prompt.

    Only the user's own words count: not a program's or a subagent's prompt, and not what they pasted back from a tool.
    An answer, or a reason for declining a call, does not count either: it may be meant for that one case.
    """
    for index, event in enumerate(events):
        if not is_typed_prompt(event):
            continue
        for instruction in find_instructions(event.text):
            printed = (
                e.text.lower() for e in events[:index] if e.kind is Kind.TOOL and e.outcome is not Outcome.DECLINED
            )
            is_echo = any(instruction.text.lower().rstrip(".!") in text for text in printed)
            if not is_echo and not is_dangerous_advice(instruction.text):
                yield event, instruction
