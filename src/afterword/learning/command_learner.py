"""Turns the commands that agents ran into lessons, workflows and the project's profile, and retires those that end."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from afterword.learning import habits
from afterword.learning.analysis import MAX_LESSONS
from afterword.learning.commands import has_worked, typed_command
from afterword.learning.disproof import disproving_event, replaces_command
from afterword.learning.failures import have_same_error
from afterword.learning.learned_memories import LearnedMemories, new_memory
from afterword.learning.lessons import Lesson, find_lessons
from afterword.memories.writer import MemoryWriter
from afterword.model import conflict, lookup_keys
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import Action, Event, now
from afterword.model.memory import LIVE, Actor, LinkType, Memory, MemoryType, Origin, Status, Trigger, profile_id
from afterword.model.session import Session
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.text.strings import code

RECENT_SESSIONS = 30
# How many of a project's lessons or workflows, newest first, are compared with what happens.
_MAX_KNOWN = 200


class CommandLearner:
    """Learns from one user's commands, on a store that is scoped to them."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor) -> None:
        self._store, self._writer, self._actor = store, writer, actor
        self._learned = LearnedMemories(store, writer, actor)

    def from_session(self, session: Session, events: Sequence[Event], lessons: Sequence[Lesson]) -> None:
        """Retire the lessons that a session disproves, and store those that it holds."""
        commands = [event for event in events if event.action is Action.COMMAND]
        if not commands:
            return
        self._retire_disproved(session.project, commands)
        for lesson in lessons:
            self._learn_lesson(replace(_lesson_memory(lesson), role=session.role), lesson)
        self._credit_lessons(session.project, commands)

    def from_project(
        self, project: str, traits_of: Callable[[str, str, int], habits.Traits], *, at_once: bool = False
    ) -> None:
        """Bring the workflows and the profile up to date. With `at_once`, any change to the profile is stored."""
        recent = [
            session
            for session in self._store.sessions(project, limit=RECENT_SESSIONS)
            if session.used_tools and ((page := self._store.memory(session.page_id)) is None or page.status in LIVE)
        ]
        traits = [traits_of(project, session.id, session.events) for session in recent]
        failing = self._failing_commands(project)
        if len(traits) >= habits.MIN_WORKFLOW_SESSIONS:
            self._update_workflows(project, traits, failing)
        if len(traits) >= habits.MIN_PROFILE_SESSIONS:
            text = habits.profile_text(traits, failing)
            retry_on_conflict(lambda: self._update_profile(project, text, failing, recent, at_once=at_once))

    def recheck_lessons(self, project: str) -> None:
        """Read the user's lessons again from their sessions, and retire those that are not found or are duplicates."""
        kept: list[Lesson] = []
        for old, trigger in reversed(self._lessons(project)):
            events = self._store.events(project, old.session) if old.session and self._is_own(old) else []
            if not old.events or all(event.id != old.events[0] for event in events):
                continue
            # Retention erases output, and the lesson has kept its error.
            events = [replace(e, text=e.text or trigger.error) if e.id == old.events[0] else e for e in events]
            found = next((each for each in find_lessons(events) if each.failed.id == old.events[0]), None)
            if found is None or any(_are_alike(found, other) for other in kept):
                self._retire(old, now())
                continue
            kept.append(found)
            if (found.text, found.trigger) != (old.text, trigger):
                self._commit(_reworded(old, _lesson_memory(found)))

    def _lessons(self, project: str) -> list[tuple[Memory, Trigger]]:
        """Return the live lessons that were learned from commands, newest first."""
        live = self._store.memories_by_key(project, [lookup_keys.LESSON], now(), _MAX_KNOWN)
        return [(each, each.trigger) for each in live if each.trigger]

    def _retire_disproved(self, project: str, commands: Sequence[Event]) -> None:
        """Retire the user's lessons that these commands disprove. On a teammate's machine, things may differ."""
        typed = {typed_command(event) for event in commands}
        for old, trigger in self._lessons(project):
            if (trigger.command in typed or any(map(trigger.fix.endswith, typed))) and self._is_own(old):
                event = disproving_event(trigger, [each for each in commands if each.order > old.created])
                # An old session that is imported late does not undo what has worked since.
                if event and event.order > self._learned.last_stated(old):
                    self._retire(old, event.order)

    def _learn_lesson(self, new: Memory, lesson: Lesson) -> None:
        """Store a lesson, or count it as a repeat of the one that is known for its error."""
        archived = self._store.newest_memories(
            new.project, type=MemoryType.LESSON, status=Status.ARCHIVED, pinned=False, after="", limit=_MAX_KNOWN
        )
        forgotten = [each for each in archived if not (self._learned.has_faded(each) or self._was_retired(each))]
        for known in (*(each for each, _ in self._lessons(new.project)), *forgotten):
            if known.trigger and have_same_error(known.trigger, lesson.trigger):
                self._learned.save(known, lesson.worked)
                return
        old = self._store.memory(new.id)
        if old is None or old.expires is None or old.is_live(now()):
            self._learned.save(new, lesson.worked)
        elif lesson.worked.order > old.expires and self._was_retired(old):
            self._commit(replace(_reworded(old, new), status=Status.ACTIVE, expires=None))

    def _credit_lessons(self, project: str, commands: Sequence[Event]) -> None:
        """Count a repeat for each lesson whose fix the session ran.

        A lesson that is heeded is in use, though its failure never comes back.
        """
        worked = {lookup_keys.of_fix(typed_command(event)): event for event in commands if has_worked(event)}
        if not worked:
            return
        for lesson in self._store.memories_by_key(project, list(worked), now(), MAX_LESSONS):
            if lesson.trigger:
                self._learned.save(lesson, worked[lookup_keys.of_fix(lesson.trigger.fix)])

    def _failing_commands(self, project: str) -> set[str]:
        """Return the command lines in whose place a lesson says to run another."""
        return {
            line
            for _, trigger in self._lessons(project)
            if replaces_command(trigger)
            for line in habits.command_lines(trigger.command) - habits.command_lines(trigger.fix)
        }

    def _update_workflows(self, project: str, traits: Sequence[habits.Traits], failing: set[str]) -> None:
        """Store the usual workflows, and retire the user's others."""
        known = [each.text for each in self._workflows(project)]
        usual = habits.workflows(traits, failing, known)
        for steps, events in usual.items():
            self._learn_workflow(steps, events)
        texts = set(map(habits.workflow_text, usual))
        for old in self._workflows(project):
            if old.text not in texts and self._is_own(old):
                self._retire(old, now())

    def _workflows(self, project: str) -> list[Memory]:
        """Return the live workflows that were learned from commands."""
        live = self._store.memories_by_key(project, [lookup_keys.WORKFLOW], now(), _MAX_KNOWN)
        return [each for each in live if _is_learned_workflow(each)]

    def _learn_workflow(self, steps: habits.Steps, events: list[Event]) -> None:
        """Store a workflow in place of those that share a command with it, unless one of them has to stay."""
        text = habits.workflow_text(steps)
        new = new_memory(
            MemoryType.WORKFLOW, "\n".join(sorted(steps)), text, events[:5], importance=0.4, confidence=0.6
        )
        new, ours = replace(new, session=None), _code_spans(text)
        rivals = [each for each in self._workflows(new.project) if each.id != new.id and ours & _code_spans(each.text)]
        if not all(self._is_own(each) or _code_spans(each.text) < ours for each in rivals):
            return
        retiring = [each.id for each in rivals]
        old = self._store.memory(new.id)
        if old and (self._is_own(old) and old.text != text if old.status in LIVE else self._was_retired(old)):
            with suppress(Conflict, Invalid):  # A person changed it meanwhile.
                renewed = replace(_reworded(old, new), status=Status.ACTIVE, expires=None)
                self._writer.save(renewed, self._actor, retiring=retiring)
        else:
            self._learned.save(new, events[0], retiring=retiring)

    def _update_profile(
        self, project: str, text: str, failing: set[str], recent: Sequence[Session], *, at_once: bool
    ) -> None:
        """Store the project's profile, if it is new or has changed enough to be worth a version."""
        if (old := self._store.memory(profile_id(project))) is None:
            if text:
                self._store.commit([_new_profile(project, text)], self._actor)
            return
        if old.text == text and old.status in LIVE:
            return
        if conflict.is_confirmed(old) or not (old.status in LIVE or self._learned.has_faded(old)):
            return
        last = self._store.versions(old.id)[-1]
        at_once = at_once or any(_came_late(session, last.since) for session in recent)
        # Which files are busiest shifts with every session. How to build and test does not.
        # Two people's habits would keep overwriting each other.
        has_moved = last.user == self._actor.user and (at_once or _command_lines(old.text) != _command_lines(text))
        is_wrong = has_moved or any(f": {code(line, 120)}" in old.text for line in failing)
        is_due = (now() - last.since).days >= 7 or len(text) > 1.5 * len(old.text) or old.status not in LIVE
        if text and (is_wrong or is_due):
            expires = old.expires if old.status in LIVE else None
            self._store.commit([old.revised(text=text, status=Status.ACTIVE, expires=expires)], self._actor)
        elif is_wrong and old.status in LIVE:
            self._retire(old, now())

    def _is_own(self, memory: Memory) -> bool:
        """Return whether a memory was learned from this user's commands, and nobody has taken it over since."""
        is_learned = memory.origin is Origin.TOOL and memory.author == self._actor.user
        return (
            is_learned and not conflict.is_confirmed(memory) and self._store.versions(memory.id)[-1].by is Origin.TOOL
        )

    def _was_retired(self, memory: Memory) -> bool:
        """Return whether these rules ended a memory, so that they may bring it back."""
        if conflict.is_confirmed(memory) or self._store.versions(memory.id)[-1].by is not Origin.TOOL:
            return False
        edges = (edge for edge in self._store.edges([memory.id]) if edge.type is LinkType.SUPERSEDES)
        successors = filter(None, (self._store.memory(edge.source) for edge in edges if edge.target == memory.id))
        if memory.status is Status.SUPERSEDED:
            return all(map(_is_learned_workflow, successors))
        return memory.expires is not None

    def _retire(self, memory: Memory, since: datetime) -> None:
        """Archive a memory as expired, so that ageing does not take it for one that is back in use."""
        self._commit(memory.revised(status=Status.ARCHIVED, expires=min(since, now())))

    def _commit(self, memory: Memory) -> None:
        with suppress(Conflict, Invalid):  # A person changed it meanwhile.
            self._store.commit([memory], self._actor)


def _lesson_memory(lesson: Lesson) -> Memory:
    sources = (lesson.failed, *lesson.steps, lesson.worked)
    return new_memory(MemoryType.LESSON, lesson.identity, lesson.text, sources, trigger=lesson.trigger, confidence=0.6)


def _new_profile(project: str, text: str) -> Memory:
    return Memory(
        id=profile_id(project),
        project=project,
        type=MemoryType.ARCHITECTURE,
        title="Project profile",
        text=text,
        origin=Origin.TOOL,
        importance=0.3,
        created=now(),
    )


def _came_late(session: Session, time: datetime) -> bool:
    """Return whether a session took place before this time, and was stored after it, as by an import."""
    return (session.last_event or session.last_active) < time < session.last_stored


def _reworded(old: Memory, new: Memory) -> Memory:
    """Return the next version of a memory, with the words and the sources of the same one learned again."""
    links = tuple(link for link in old.links if link.type is not LinkType.SUPERSEDES)
    return old.revised(
        title=new.title, text=new.text, trigger=new.trigger, session=new.session, events=new.events, links=links
    )


def _are_alike(first: Lesson, second: Lesson) -> bool:
    return first.identity == second.identity or have_same_error(first.trigger, second.trigger)


def _is_learned_workflow(memory: Memory) -> bool:
    return memory.type is MemoryType.WORKFLOW and memory.text.startswith(habits.WORKFLOW_OPENING)


def _code_spans(text: str) -> set[str]:
    """Return the parts of a text that are in backticks."""
    return set(text.split("`")[1::2])


def _command_lines(profile: str) -> list[str]:
    """Return the lines of a profile that name commands."""
    return [line for line in profile.splitlines() if not line.startswith(("- Key files", "- Concepts"))]
