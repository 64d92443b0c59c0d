"""Has an LLM extract facts and rules from episodes, each read across all its sessions."""

from collections import deque
from collections.abc import Container, Sequence

from afterword.episodes.episode import Episode
from afterword.episodes.index import EpisodeIndex
from afterword.learning.llm.client import BudgetedLlm
from afterword.learning.llm.facts import extract_facts
from afterword.learning.llm.rules import propose_rules
from afterword.learning.llm.sources import EpisodeTurn
from afterword.learning.proposals import Proposals
from afterword.memories.writer import MemoryWriter
from afterword.model.event import now
from afterword.model.memory import Actor, Origin
from afterword.model.session import Session
from afterword.model.speaker import apply_amendments
from afterword.sessions.dismissals import wrong_findings
from afterword.store.protocol import ScopedStore

MAX_SESSIONS = 8
_MAX_REMEMBERED = 200


class EpisodeReader:
    """Reads the episodes that a session has added to."""

    def __init__(self, index: EpisodeIndex, uses: Container[str]) -> None:
        self._index, self._uses = index, uses
        # The last events of the turns lately read, so that sessions which wait together pay once for their episode.
        self._read: deque[frozenset[str]] = deque(maxlen=_MAX_REMEMBERED)

    def read(self, store: ScopedStore, writer: MemoryWriter, llm: BudgetedLlm, session: Session) -> None:
        """Store the facts and proposals of each episode in which the session has events that are not read yet."""
        if "facts" not in self._uses and "rules" not in self._uses:
            return
        actor = Actor(session.owner, Origin.TOOL, session.role)
        unread = {turn.id for turn in self._index.logs.of(session).turns if turn.stop > session.enriched}
        for episode in reversed(self._index.of(store, session.project, now()).episodes):
            if all(unread.isdisjoint(segment.turns) for segment in episode.segments):
                continue
            turns = self._turns(store, session, episode)
            state = frozenset(each.events[-1].id for each in turns)
            if not turns or state in self._read:
                continue
            if "facts" in self._uses:
                extract_facts(store, writer, llm, actor, turns)
            if "rules" in self._uses:
                propose_rules(Proposals(store, writer, Actor(session.owner, Origin.TOOL), session.project), llm, turns)
            self._read.append(state)

    def _turns(self, store: ScopedStore, reader: Session, episode: Episode) -> Sequence[EpisodeTurn]:
        """Return the episode's turns in order. What is learned is one user's in one role, so only theirs count."""
        turns = []
        wrong = wrong_findings(store, reader.project)
        for session, work in self._index.works(store, reader.project, episode, MAX_SESSIONS):
            if (session.owner, session.role) == (reader.owner, reader.role):
                events = store.events(session.project, session.id)
                amended = {event.id: event for event in apply_amendments(events) if event.id not in wrong}
                for turn in work.turns:
                    own = [amended[event.id] for event in events[turn.start : turn.stop] if event.id in amended]
                    turns.append(EpisodeTurn(session, turn, own))
        return sorted((each for each in turns if each.events), key=lambda each: each.turn.started)
