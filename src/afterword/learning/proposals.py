"""Stores proposals, and puts one in force when the person says it again."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from afterword.learning import signs
from afterword.learning.instructions import tidy
from afterword.learning.learned_memories import new_memory
from afterword.learning.messages import Message, describe_answered, is_echo
from afterword.learning.topics import says_the_same
from afterword.learning.withdrawal import instruction_identity
from afterword.memories.writer import MemoryWriter
from afterword.model import conflict, proposal
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import Event
from afterword.model.memory import Actor, Memory, MemoryType, Origin, Repeat, Scope, Status
from afterword.model.statement import statement
from afterword.projects.teams import personal_id
from afterword.store.protocol import ScopedStore
from afterword.text.dangerous_commands import is_dangerous_advice
from afterword.text.strings import headline

MAX_PER_SESSION = 5
# Of each status, this many of the newest memories are compared.
_MAX_COMPARED = 500
_RULE_TYPES = (MemoryType.PREFERENCE, MemoryType.DECISION, MemoryType.FACT)
# A longer text that comes again word for word was sent again, or pasted.
_MAX_RETYPED_CHARS = 120
# "Don't delete that test" means another test each time.
_POINTS_AT_THE_WORK = re.compile(r"(?i)\b(?:that|this|these|those)\b(?! (?:repo|project|machine|laptop|box))")


class Proposals:
    """One user's proposals and rules in one project, for the time of reading one session."""

    def __init__(self, store: ScopedStore, writer: MemoryWriter, actor: Actor, project: str) -> None:
        self._store, self._writer, self._actor, self._project = store, writer, actor, project

    @cached_property
    def waiting(self) -> list[Memory]:
        return self._own(Status.PROPOSED)

    @cached_property
    def in_force(self) -> list[Memory]:
        """Return the user's live preferences, decisions and facts that a person stands behind."""
        return [each for each in self._own(None) if conflict.is_backed_by_person(each)]

    @cached_property
    def _archived(self) -> list[Memory]:
        return self._own(Status.ARCHIVED)

    def consider(self, message: Message, passages: Sequence[signs.Passage], events: Sequence[Event]) -> None:
        """Put in force the proposal that a message repeats, or else propose what may be a rule in it."""
        for passage in passages:
            if (repeated := self._repeated_by(passage, message.event)) and not is_echo(passage.text, message, events):
                self._accept(repeated, message.event)
                return
        best = signs.best_passage(passages)
        if best is None or is_echo(best.text, message, events):
            return
        if sum(each.session == message.event.session for each in self.waiting) < MAX_PER_SESSION:
            type = MemoryType.FACT if best.tells_of_the_machine else MemoryType.PREFERENCE
            self.propose(type, best.text, describe_answered(message), [message.event])

    def propose(self, type: MemoryType, words: str, answered: str, sources: Sequence[Event]) -> None:
        """Store a proposal, unless it is known, in force or was rejected."""
        words = tidy(words)
        said = sources[-1]
        if is_dangerous_advice(words) or self._is_settled(words, said):
            return
        choice = statement(words).choice
        new = new_memory(
            type,
            f"proposal {instruction_identity(words)}",
            proposal.compose(words, answered),
            sources,
            status=Status.PROPOSED,
            origin=Origin.PERSON,
            scope=Scope.PERSONAL,
            importance=0.7,
            key=f"prefer.{choice[0]}" if choice else None,
        )
        new = replace(new, id=personal_id(self._store, new.project, new.id), title=headline(words))
        if old := self._store.memory(new.id):
            if not self._has_faded_before(old, said):
                return
            new = old.revised(status=Status.PROPOSED, text=new.text, session=new.session, events=new.events)
        self._save(new)

    def close_stated(self, rule: str) -> None:
        """Retire the proposals that say the same as a rule which is now in force."""
        for each in self.waiting:
            if says_the_same(proposal.words_of(each), rule):
                self._save(each.revised(status=Status.SUPERSEDED))

    def close_saved(self, session: str) -> None:
        """Retire a session's proposals from whose message a rule has been saved since."""
        for each in self.waiting:
            if each.session == session and any(each.events[-1] in rule.events for rule in self.in_force):
                self._save(each.revised(status=Status.SUPERSEDED))

    def end(self, rule: Memory, event: Event) -> None:
        """Archive a rule or a proposal that the event takes back."""
        # With a time of expiry, ageing does not take it for one that has faded, and bring it back.
        self._save(rule.revised(status=Status.ARCHIVED, expires=event.order))

    def _repeated_by(self, passage: signs.Passage, event: Event) -> Memory | None:
        """Return the proposal from an earlier session that a passage says again as a rule."""
        for each in self.waiting:
            words = proposal.words_of(each)
            is_later = each.session != event.session and each.created < event.time and event.id not in each.events
            is_resent = len(words) > _MAX_RETYPED_CHARS and words in event.text
            # To ask for a chore once more does not make it a rule.
            is_insisted_on = passage.is_worth_asking_about() or (len(each.events) == 1 and passage.corrects)
            is_general = not (is_resent or _POINTS_AT_THE_WORK.search(passage.text))
            if is_later and is_insisted_on and is_general and says_the_same(words, passage.text):
                return each
        return None

    def _accept(self, waiting: Memory, event: Event) -> None:
        if self._save(proposal.in_force(waiting).revised()):
            self._store.commit([Repeat(waiting.id, event.session, event.id)], self._actor)

    def _is_settled(self, words: str, said: Event) -> bool:
        """Return whether the words are in force, wait already, or were rejected or taken back."""
        known = (*self.waiting, *self.in_force)
        if any(said.id in each.events for each in known):
            return True
        if any(says_the_same(proposal.words_of(each), words) for each in known):
            return True
        alike = (each for each in self._archived if says_the_same(proposal.words_of(each), words))
        return any(not self._has_faded_before(each, said) for each in alike)

    def _has_faded_before(self, memory: Memory, said: Event) -> bool:
        """Return whether Afterword, and no person, archived the memory before the event."""
        last = self._store.versions(memory.id)[-1]
        return memory.status is Status.ARCHIVED and last.by is Origin.TOOL and last.since < said.order

    def _own(self, status: Status | None) -> list[Memory]:
        found = self._store.newest_memories(
            self._project, type=None, status=status, pinned=False, after="", limit=_MAX_COMPARED
        )
        return [
            each for each in found if each.type in _RULE_TYPES and each.author == self._actor.user and not each.slot
        ]

    def _save(self, memory: Memory) -> bool:
        """Save a memory, and return False if a person changed it meanwhile or its text cannot be stored."""
        self.read_anew()
        with suppress(Conflict, Invalid), self._writer.lock(memory.project, memory.key, memory.text):
            self._writer.save(memory, self._actor)
            return True
        return False

    def read_anew(self) -> None:
        """Drop the lists that were read, after a change to the memories."""
        for name in ("waiting", "in_force", "_archived"):
            self.__dict__.pop(name, None)
