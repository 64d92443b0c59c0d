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
from afterword.learning.instructions import Instruction, instructions
from afterword.learning.lessons import lessons, spelled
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
    """It learns from each user's sessions with that user's eyes, and in their name."""

    def __init__(
        self, store: SystemStore, writer: MemoryWriter, sight_of: Callable[[str], Visibility] = Visibility
    ) -> None:
        self._store, self._writer, self._sight_of = store, writer, sight_of
        self._traits = lru_cache(maxsize=8 * RECENT_SESSIONS)(
            lambda project, session, _events, _build: habits.traits(store.unrestricted.events(project, session))
        )

    def from_session(self, session: Session) -> None:
        self._learning(session.owner).from_session(session)

    def from_project(self, project: str, owner: str) -> None:
        build = self._store.build()
        self._learning(owner).from_project(project, lambda *session: self._traits(*session, build))

    def _learning(self, owner: str) -> "_Learning":
        view = self._store.scoped_to(self._sight_of(owner))
        return _Learning(view, self._writer.with_store(view), Actor(owner, Origin.TOOL))


class _Learning:
    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor) -> None:
        self._store, self._writer, self._actor = store, writer, actor

    def from_session(self, session: Session) -> None:
        if (page := self._store.memory(session.page_id)) and page.status is Status.ARCHIVED:
            return
        events = self._store.events(session.project, session.id)
        agent = AGENTS.get(session.agent)
        for event, said in _typed(events) if agent is None or agent.only_user_prompts else ():
            self._instruction(event, said)
        for lesson in itertools.islice(lessons(events), MAX_LESSONS):
            sources = (lesson.failed, *lesson.steps, lesson.worked)
            new = _new(MemoryType.LESSON, lesson.identity, lesson.text, sources, trigger=lesson.trigger, confidence=0.6)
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
            self._workflow(steps, events)
        if text := habits.profile(traits):
            retry_on_conflict(lambda: self._profile(project, text))

    def _instruction(self, event: Event, said: Instruction) -> None:
        is_preference = said.type is MemoryType.PREFERENCE
        choice = statement(said.text).choice if is_preference else None
        new = _new(
            said.type,
            " ".join(statement(said.text).words),
            said.text,
            [event],
            origin=Origin.PERSON,
            source=Source.EXPLICIT,
            scope=Scope.PERSONAL if is_preference else Scope.PROJECT,
            importance=0.7 if is_preference else 0.6,
            key=choice and f"prefer.{choice[0]}",
        )
        new = replace(new, id=personal_id(self._store, new.project, new.id)) if new.owner else new
        rivals = self._store.memories_by_key(new.project, [lookup_keys.of_key(new.key)], now(), 10) if new.key else []
        rivals = [old for old in rivals if old.author == self._actor.user]
        known = self._writer.find_duplicate(new) or next(
            (old for old in rivals if statement(old.text).choice == choice), None
        )
        if known and known.origin is Origin.PERSON:
            self._learn(known, event)
        elif not any(conflict.is_confirmed(old) and self._last_said(old) > event.order for old in rivals):
            # An old session that is imported late does not undo a newer choice.
            self._learn(
                new, event, retiring=[old.id for old in self._reversed_by(new) if self._last_said(old) < event.order]
            )

    def _reversed_by(self, new: Memory) -> list[Memory]:
        """The earlier preferences in nearly the same words, of which this one says the opposite."""
        said = statement(new.text)
        alike = (
            self._store.memories_by_key(new.project, lookup_keys.of_frames(new), now(), 10)
            if new.type is MemoryType.PREFERENCE
            else []
        )
        return [
            old
            for old in alike
            if old.events and old.type is new.type and statement(old.text).is_negative != said.is_negative
        ]

    def _last_said(self, memory: Memory) -> datetime:
        repeated = (
            event for each in self._store.repeats(memory.id)[-1:] for event in self._store.events_by_id(each.event)
        )
        written = (version.since for version in self._store.versions(memory.id) if version.by is Origin.PERSON)
        return max([memory.created, *written, *(event.order for event in repeated)])

    def _credit_lessons(self, session: Session, events: Sequence[Event]) -> None:
        """A lesson that is heeded is in use, though its failure never comes back."""
        worked = {
            lookup_keys.of_fix(spelled(e)): e for e in events if e.action is Action.COMMAND and e.outcome is Outcome.OK
        }
        for lesson in self._store.memories_by_key(session.project, list(worked), now(), MAX_LESSONS) if worked else ():
            if lesson.trigger:
                self._learn(lesson, worked[lookup_keys.of_fix(lesson.trigger.fix)])

    def _workflow(self, steps: habits.Steps, events: list[Event]) -> None:
        text = habits.workflow_text(steps)
        new = _new(MemoryType.WORKFLOW, "\n".join(sorted(steps)), text, events[:5], importance=0.4, confidence=0.6)
        others = self._store.memories_by_key(new.project, [lookup_keys.WORKFLOW], now(), 100)
        known = {old.id: _quoted(old.text) for old in others if old.origin is Origin.TOOL and not old.edited_by_hand}
        if not any(_quoted(text) < theirs for theirs in known.values()):
            shorter = [id for id, theirs in known.items() if theirs < _quoted(text)]
            self._learn(replace(new, session=None), events[0], retiring=shorter)

    def _profile(self, project: str, text: str) -> None:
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
            # Two people's habits would take turns at it.
            has_moved = last.user == self._actor.user and _commands(old.text) != _commands(text)
            if (now() - last.since).days >= 7 or has_moved or len(text) > 1.5 * len(old.text):
                self._store.commit([old.revised(text=text, status=Status.ACTIVE)], self._actor)

    def _learn(self, new: Memory, event: Event, retiring: Sequence[str] = ()) -> None:
        """Each session counts once for a memory, but a user who says a thing again may bring it back."""

        def attempt() -> None:
            if (old := self._store.memory(new.id)) is None:
                self._writer.save(new, replace(self._actor, role=new.role), retiring=retiring)
                return
            counted = self._store.repeats(old.id)
            if event.id in (*old.events, *(repeat.event for repeat in counted)):
                return
            is_said_since = new.origin is Origin.PERSON and event.order > self._store.versions(old.id)[-1].since
            is_latest_word = old.status is Status.SUPERSEDED and self._is_latest_word(old, event)
            revives = old.status is not Status.ACTIVE and (is_said_since or is_latest_word or self._has_faded(old))
            if revives:
                self._writer.save(old.revised(status=Status.ACTIVE, expires=None), self._actor, retiring=retiring)
            if revives or (old.status in LIVE and event.session != old.session):
                self._store.commit([Repeat(old.id, event.id if revives else event.session, event.id)], self._actor)

        try:
            with self._writer.lock(new.project, new.key, new.text):
                retry_on_conflict(attempt)
        except Invalid as error:
            log.warning("A memory was left as it is: %s", error)

    def _is_latest_word(self, old: Memory, event: Event) -> bool:
        edges = (edge for edge in self._store.edges([old.id]) if edge.type is LinkType.SUPERSEDES)
        successors = filter(None, (self._store.memory(edge.source) for edge in edges if edge.target == old.id))
        return event.kind is Kind.PROMPT and all(self._last_said(each) < event.order for each in successors)

    def _has_faded(self, memory: Memory) -> bool:
        return self._store.activity([memory.id])[memory.id].has_faded


def _new(type: MemoryType, identity: str, text: str, sources: Sequence[Event], **fields: Any) -> Memory:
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


def _typed(events: Sequence[Event]) -> Iterator[tuple[Event, Instruction]]:
    """Only the user's own words count: not a subagent's prompt, and not what they pasted back from a tool."""
    for at, event in enumerate(events):
        for said in instructions(event.text) if event.kind is Kind.PROMPT and not event.subagent else ():
            printed = (e.text.lower() for e in events[:at] if e.kind is Kind.TOOL and e.outcome is not Outcome.DECLINED)
            is_echo = any(said.text.lower().rstrip(".!") in text for text in printed)
            if not is_echo and not is_dangerous_advice(said.text):
                yield event, said


def _quoted(text: str) -> set[str]:
    return set(text.split("`")[1::2])


def _commands(profile: str) -> list[str]:
    return [line for line in profile.splitlines() if not line.startswith(("- Key files", "- Concepts"))]
