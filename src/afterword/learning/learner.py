"""Turns what the rules find into memories. Reading a session again learns nothing twice."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.learning import habits
from afterword.learning.instructions import Instruction, find_instructions
from afterword.learning.lessons import find_lessons, typed_command
from afterword.learning.withdrawal import instruction_identity, was_withdrawn, withdraw_memories
from afterword.memories.writer import MemoryWriter
from afterword.model import conflict, lookup_keys
from afterword.model.errors import Invalid
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import (
    LIVE,
    Actor,
    LinkType,
    Memory,
    MemoryType,
    Origin,
    Repeat,
    Scope,
    Source,
    Status,
    profile_id,
)
from afterword.model.session import Session
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.model.statement import statement
from afterword.model.visibility import Visibility
from afterword.projects.teams import personal_id
from afterword.store.protocol import ScopedStore, SystemStore, retry_on_conflict
from afterword.text.dangerous_commands import is_dangerous_advice
from afterword.text.strings import digest, headline

RECENT_SESSIONS = 30
MAX_LESSONS = 10
log = logging.getLogger(__name__)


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
        self._for_user(session.owner).from_session(session)

    def from_project(self, project: str, owner: str) -> None:
        """Store the workflows and the profile that a user's recent sessions in a project show."""
        build = self._system.build()
        self._for_user(owner).from_project(project, lambda *session: self._traits(*session, build))

    def _for_user(self, owner: str) -> "_UserLearner":
        store = self._system.scoped_to(self._visibility_of(owner))
        return _UserLearner(store, self._writer.with_store(store), Actor(owner, Origin.TOOL))


class _UserLearner:
    """Does the learning for one user, on a store that is scoped to them."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor) -> None:
        self._store, self._writer, self._actor = store, writer, actor

    def from_session(self, session: Session) -> None:
        if (page := self._store.memory(session.page_id)) and page.status is Status.ARCHIVED:
            return
        events = self._store.events(session.project, session.id)
        agent = AGENTS.get(session.agent)
        if agent is None or agent.only_user_prompts:
            instructions = list(_typed_instructions(apply_amendments(events)))
            restated = {instruction_identity(instruction.text) for _, instruction in instructions}
            withdraw_memories(self._store, self._actor, events, restated)
            for event, instruction in instructions:
                self._learn_instruction(event, instruction)
        for lesson in itertools.islice(find_lessons(events), MAX_LESSONS):
            sources = (lesson.failed, *lesson.steps, lesson.worked)
            new = _new_memory(
                MemoryType.LESSON, lesson.identity, lesson.text, sources, trigger=lesson.trigger, confidence=0.6
            )
            self._learn(replace(new, role=session.role), lesson.worked)
        self._credit_lessons(session, events)

    def from_project(self, project: str, traits_of: Callable[[str, str, int], habits.Traits]) -> None:
        recent = [
            session
            for session in self._store.sessions(project, limit=RECENT_SESSIONS)
            if session.used_tools and ((page := self._store.memory(session.page_id)) is None or page.status in LIVE)
        ]
        traits = [traits_of(project, session.id, session.events) for session in recent]
        for steps, events in habits.workflows(traits).items():
            self._learn_workflow(steps, events)
        if text := habits.profile_text(traits):
            retry_on_conflict(lambda: self._update_profile(project, text))

    def _learn_instruction(self, event: Event, instruction: Instruction) -> None:
        """Store a preference or a decision, or count it as a repeat of one that is known."""
        is_preference = instruction.type is MemoryType.PREFERENCE
        choice = statement(instruction.text).choice if is_preference else None
        new = _new_memory(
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
            self._learn(known, event)
        elif not any(conflict.is_confirmed(old) and self._last_stated(old) > event.order for old in same_key):
            # An old session that is imported late does not undo a newer choice.
            self._learn(
                new, event, retiring=[old.id for old in self._reversed_by(new) if self._last_stated(old) < event.order]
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

    def _last_stated(self, memory: Memory) -> datetime:
        """Return when a memory was last stated, edited by a person or repeated."""
        repeated = (
            event for each in self._store.repeats(memory.id)[-1:] for event in self._store.events_by_id(each.event)
        )
        written = (version.since for version in self._store.versions(memory.id) if version.by is Origin.PERSON)
        return max([memory.created, *written, *(event.order for event in repeated)])

    def _credit_lessons(self, session: Session, events: Sequence[Event]) -> None:
        """Count a repeat for each lesson whose fix the session ran.

        A lesson that is heeded is in use, though its failure never comes back.
        """
        worked = {
            lookup_keys.of_fix(typed_command(e)): e
            for e in events
            if e.action is Action.COMMAND and e.outcome is Outcome.OK
        }
        if not worked:
            return
        for lesson in self._store.memories_by_key(session.project, list(worked), now(), MAX_LESSONS):
            if lesson.trigger:
                self._learn(lesson, worked[lookup_keys.of_fix(lesson.trigger.fix)])

    def _learn_workflow(self, steps: habits.Steps, events: list[Event]) -> None:
        """Store a workflow in place of those that it includes, unless a longer one includes it."""
        text = habits.workflow_text(steps)
        new = _new_memory(
            MemoryType.WORKFLOW, "\n".join(sorted(steps)), text, events[:5], importance=0.4, confidence=0.6
        )
        others = self._store.memories_by_key(new.project, [lookup_keys.WORKFLOW], now(), 100)
        known = {
            old.id: _code_spans(old.text) for old in others if old.origin is Origin.TOOL and not old.edited_by_hand
        }
        if not any(_code_spans(text) < theirs for theirs in known.values()):
            shorter = [id for id, theirs in known.items() if theirs < _code_spans(text)]
            self._learn(replace(new, session=None), events[0], retiring=shorter)

    def _update_profile(self, project: str, text: str) -> None:
        """Store the project's profile, if it is new or has changed enough to be worth a version."""
        if (old := self._store.memory(profile_id(project))) is None:
            new = Memory(
                id=profile_id(project),
                project=project,
                type=MemoryType.ARCHITECTURE,
                title="Project profile",
                text=text,
                origin=Origin.TOOL,
                importance=0.3,
                created=now(),
            )
            self._store.commit([new], self._actor)
        elif old.text != text and not old.edited_by_hand and (old.status in LIVE or self._has_faded(old)):
            # Which files are busiest shifts with every session. How to build and test does not.
            last = self._store.versions(old.id)[-1]
            # Two people's habits would keep overwriting each other.
            has_moved = last.user == self._actor.user and _command_lines(old.text) != _command_lines(text)
            if (now() - last.since).days >= 7 or has_moved or len(text) > 1.5 * len(old.text):
                self._store.commit([old.revised(text=text, status=Status.ACTIVE)], self._actor)

    def _learn(self, new: Memory, event: Event, retiring: Sequence[str] = ()) -> None:
        """Store a memory, or count a repeat if it is there already.

        Each session counts once for a memory, but a user who says a thing again may bring it back.
        """

        def attempt() -> None:
            if (old := self._store.memory(new.id)) is None:
                self._writer.save(new, replace(self._actor, role=new.role), retiring=retiring)
                return
            counted = self._store.repeats(old.id)
            if event.id in (*old.events, *(repeat.event for repeat in counted)):
                return
            is_stated_since = new.origin is Origin.PERSON and event.order > self._store.versions(old.id)[-1].since
            is_newest = old.status is Status.SUPERSEDED and self._is_newer_than_successors(old, event)
            revives = old.status is not Status.ACTIVE and (
                is_stated_since or is_newest or self._has_faded(old) or was_withdrawn(self._store, old)
            )
            if revives:
                self._writer.save(old.revised(status=Status.ACTIVE, expires=None), self._actor, retiring=retiring)
            if revives or (old.status in LIVE and event.session != old.session):
                self._store.commit([Repeat(old.id, event.id if revives else event.session, event.id)], self._actor)

        try:
            with self._writer.lock(new.project, new.key, new.text):
                retry_on_conflict(attempt)
        except Invalid as error:
            log.warning("A memory was left as it is: %s", error)

    def _is_newer_than_successors(self, old: Memory, event: Event) -> bool:
        """Return whether the event is a prompt that is newer than all that superseded the memory."""
        edges = (edge for edge in self._store.edges([old.id]) if edge.type is LinkType.SUPERSEDES)
        successors = filter(None, (self._store.memory(edge.source) for edge in edges if edge.target == old.id))
        return event.kind is Kind.PROMPT and all(self._last_stated(each) < event.order for each in successors)

    def _has_faded(self, memory: Memory) -> bool:
        return self._store.activity([memory.id])[memory.id].has_faded


def _new_memory(type: MemoryType, identity: str, text: str, sources: Sequence[Event], **fields: Any) -> Memory:
    """Return a memory whose id follows from `identity`, so that learning it again finds the same one."""
    last = sources[-1]
    return Memory(
        id=digest("learned", last.project, type, identity, length=12),
        project=last.project,
        type=type,
        title=headline(text),
        text=text,
        session=last.session,
        events=tuple(event.id for event in sources),
        created=min(last.time, now()),
        **{"origin": Origin.TOOL, **fields},
    )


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


def _code_spans(text: str) -> set[str]:
    """Return the parts of a text that are in backticks."""
    return set(text.split("`")[1::2])


def _command_lines(profile: str) -> list[str]:
    """Return the lines of a profile that name commands."""
    return [line for line in profile.splitlines() if not line.startswith(("- Key files", "- Concepts"))]
