"""Turns the commands that agents ran into lessons, workflows and the project's profile."""

import itertools
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from afterword.learning import habits
from afterword.learning.learned_memories import LearnedMemories, new_memory
from afterword.learning.lessons import find_lessons, typed_command
from afterword.memories.writer import MemoryWriter
from afterword.model import lookup_keys
from afterword.model.event import Action, Event, Outcome, now
from afterword.model.memory import (
    LIVE,
    Actor,
    Memory,
    MemoryType,
    Origin,
    Status,
    profile_id,
)
from afterword.model.session import Session
from afterword.store.protocol import ScopedStore, retry_on_conflict

RECENT_SESSIONS = 30
MAX_LESSONS = 10


class CommandLearner:
    """Learns from one user's commands, on a store that is scoped to them."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor) -> None:
        self._store, self._actor = store, actor
        self._learned = LearnedMemories(store, writer, actor)

    def from_session(self, session: Session, events: Sequence[Event]) -> None:
        """Store the lessons in a session's events."""
        for lesson in itertools.islice(find_lessons(events), MAX_LESSONS):
            sources = (lesson.failed, *lesson.steps, lesson.worked)
            new = new_memory(
                MemoryType.LESSON, lesson.identity, lesson.text, sources, trigger=lesson.trigger, confidence=0.6
            )
            self._learned.save(replace(new, role=session.role), lesson.worked)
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
                self._learned.save(lesson, worked[lookup_keys.of_fix(lesson.trigger.fix)])

    def _learn_workflow(self, steps: habits.Steps, events: list[Event]) -> None:
        """Store a workflow in place of those that it includes, unless a longer one includes it."""
        text = habits.workflow_text(steps)
        new = new_memory(
            MemoryType.WORKFLOW, "\n".join(sorted(steps)), text, events[:5], importance=0.4, confidence=0.6
        )
        others = self._store.memories_by_key(new.project, [lookup_keys.WORKFLOW], now(), 100)
        known = {
            old.id: _code_spans(old.text) for old in others if old.origin is Origin.TOOL and not old.edited_by_hand
        }
        if not any(_code_spans(text) < theirs for theirs in known.values()):
            shorter = [id for id, theirs in known.items() if theirs < _code_spans(text)]
            self._learned.save(replace(new, session=None), events[0], retiring=shorter)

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
        elif old.text != text and not old.edited_by_hand and (old.status in LIVE or self._learned.has_faded(old)):
            # Which files are busiest shifts with every session. How to build and test does not.
            last = self._store.versions(old.id)[-1]
            # Two people's habits would keep overwriting each other.
            has_moved = last.user == self._actor.user and _command_lines(old.text) != _command_lines(text)
            if (now() - last.since).days >= 7 or has_moved or len(text) > 1.5 * len(old.text):
                self._store.commit([old.revised(text=text, status=Status.ACTIVE)], self._actor)


def _code_spans(text: str) -> set[str]:
    """Return the parts of a text that are in backticks."""
    return set(text.split("`")[1::2])


def _command_lines(profile: str) -> list[str]:
    """Return the lines of a profile that name commands."""
    return [line for line in profile.splitlines() if not line.startswith(("- Key files", "- Concepts"))]
