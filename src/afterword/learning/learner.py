"""Turns what the rules find into memories. Reading a session again learns nothing twice."""

from collections.abc import Callable
from functools import lru_cache

from afterword.agents import AGENTS
from afterword.learning import habits
from afterword.learning.analysis import Analysis, analyse
from afterword.learning.command_learner import RECENT_SESSIONS, CommandLearner
from afterword.learning.repeated_requests import requests_in
from afterword.learning.rule_learner import RuleLearner
from afterword.memories.writer import MemoryWriter
from afterword.model.memory import (
    Actor,
    Origin,
    Status,
)
from afterword.model.session import Session
from afterword.model.visibility import Visibility
from afterword.store.protocol import ScopedStore, SystemStore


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
        self._requests = lru_cache(maxsize=8 * RECENT_SESSIONS)(
            lambda project, session, _events, _build: requests_in(system.unrestricted.events(project, session))
        )

    def from_session(self, session: Session, analysis: Analysis | None = None) -> None:
        """Store the rules, proposals and lessons that a session holds. `analysis` is of the events that it counts."""
        store, writer, actor = self._for_user(session.owner)
        if _is_forgotten(store, session):
            return
        events = store.events(session.project, session.id)
        if analysis is None or len(events) != session.events:
            analysis = analyse(events)
        if _has_one_speaker(session):
            RuleLearner(store, writer, actor, session.project).from_session(events, analysis.messages)
        # Its own lessons are stored, and retention may have erased the output that they came from.
        lessons = [] if session.is_only_to_relearn else analysis.lessons
        CommandLearner(store, writer, actor).from_session(session, events, lessons)

    def from_project(self, project: str, owner: str, *, at_once: bool = False) -> None:
        """Store the workflows, the profile and the repeated requests of a user's recent sessions in a project."""
        build = self._system.build()
        store, writer, actor = self._for_user(owner)
        learner = CommandLearner(store, writer, actor)
        learner.from_project(project, lambda *session: self._traits(*session, build), at_once=at_once)
        requests = (
            self._requests(project, session.id, session.events, build)
            for session in store.sessions(project, limit=RECENT_SESSIONS)
            if _has_one_speaker(session) and not _is_forgotten(store, session)
        )
        RuleLearner(store, writer, actor, project).from_requests(requests)

    def recheck_commands(self, project: str, owner: str) -> None:
        """Hold a user's stored lessons, workflows and profile to today's rules."""
        CommandLearner(*self._for_user(owner)).recheck_lessons(project)
        self.from_project(project, owner, at_once=True)

    def _for_user(self, owner: str) -> tuple[ScopedStore, MemoryWriter, Actor]:
        store = self._system.scoped_to(self._visibility_of(owner))
        return store, self._writer.with_store(store), Actor(owner, Origin.TOOL)


def _has_one_speaker(session: Session) -> bool:
    """Return whether only its user can talk to the session's agent, unlike one in a group chat."""
    agent = AGENTS.get(session.agent)
    return agent is None or agent.only_user_prompts


def _is_forgotten(store: ScopedStore, session: Session) -> bool:
    page = store.memory(session.page_id)
    return page is not None and page.status is Status.ARCHIVED
