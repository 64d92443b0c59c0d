"""Handoffs: which one a session is offered, what it carries from earlier sessions, and who gets it."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from afterword import agents
from afterword.consolidate.summary import Summary, carried, summarise
from afterword.model.errors import Conflict
from afterword.model.memory import Actor, Status
from afterword.model.session import Claim, Offer, Session
from afterword.store.protocol import Store

MAX_CHAIN = 20
# Open items are carried through this many sessions that each took up a task of their own.
MAX_TASKS = 3
_CANDIDATES = 50
_CACHED_SUMMARIES = 200


@dataclass(frozen=True)
class Handoff:
    session: Session
    summary: Summary
    # The session whose work it describes: an earlier one, if `session` was only a side question.
    worker: Session
    # None where it may be read but not claimed.
    offer: Offer | None = None


class Handoffs:
    def __init__(self, store: Store, lifetime: timedelta, fill_gaps: Callable[[Session], object]) -> None:
        self._store = store
        self._lifetime = lifetime
        self._fill_gaps = fill_gaps
        self._summaries: OrderedDict[tuple[str, str, int], Summary] = OrderedDict()
        self._lock = threading.Lock()

    def up_to_date(self, session: Session) -> Session:
        """With what only its transcript knows. Never wait for an end hook: agents get killed."""
        self._fill_gaps(session)
        return self._store.session(session.project, session.id) or session

    def summary(self, session: Session) -> Summary:
        key = (session.project, session.id, session.events)
        with self._lock:
            summary = self._summaries.pop(key, None)
        summary = summary or summarise(self._store.events(session.project, session.id))
        with self._lock:
            self._summaries[key] = summary
            if len(self._summaries) > _CACHED_SUMMARIES:
                self._summaries.popitem(last=False)
        return summary

    def of(self, session: Session, at: datetime) -> Handoff:
        """Its state, with what is still open along the chain of sessions that it continues."""
        chain = [self.up_to_date(session)]
        tasks = 0
        while len(chain) < MAX_CHAIN and tasks < MAX_TASKS and (earlier := self._before(chain, at)):
            tasks += not (self.summary(chain[-1]).is_aside or self.summary(chain[-1]).carries_on)
            chain.append(earlier)
        worker = chain.pop()
        summary = self.summary(worker)
        for later in reversed(chain):
            before, summary = summary, carried(summary, self.summary(later), agents.label(later.agent))
            if not (self.summary(later).is_aside and summary.goal == before.goal):
                worker = later
        return Handoff(session, summary, worker)

    def choose(
        self, project: str, actor: Actor, *, worktree: str, branch: str, at: datetime, reader: str = ""
    ) -> Handoff | None:
        def closeness(session: Session) -> tuple[bool, bool]:
            same_worktree = not worktree or not session.worktree or session.worktree == worktree
            return (session.branch == branch if branch and session.branch else same_worktree), same_worktree

        recent = self._store.sessions(project, owner=actor.user, limit=_CANDIDATES)
        candidates = [s for s in recent if s.id != reader and self._is_on_offer(s, at)]
        if not candidates:
            return None
        nearest = max(map(closeness, candidates))
        rivals = [session for session in candidates if closeness(session) == nearest]
        # A side question that claimed nothing must not bury the task before it.
        handoffs = (self.of(session, at) for session in rivals[:5])
        chosen = next((h for h in handoffs if not h.summary.is_aside), None)
        chosen = chosen or next((h for session in rivals[:5] if (h := self.of(session, at)).summary.subject), None)
        if chosen is None:
            return None
        # Work on another branch in another worktree is somebody's parallel task: worth knowing, not ours to take.
        offer = Offer(chosen.session.id, chosen.session.claims) if any(nearest) else None
        return Handoff(chosen.session, chosen.summary, chosen.worker, offer)

    def claim(self, session: Session, actor: Actor) -> Session | None:
        """Take the handoff that the session was offered. If another session was faster, return that one."""
        if session.offer is None:
            return None
        try:
            self._store.commit([Claim(session.project, session.id, session.offer)], actor)
        except Conflict:
            giver = self._store.session(session.project, session.offer.session)
            if giver and giver.claimed_by != session.id:
                return self._store.session(session.project, giver.claimed_by)
        return None

    def _is_on_offer(self, session: Session, at: datetime) -> bool:
        if not self._is_usable(session, at):
            return False
        if session.has_open_handoff:
            return True
        # If the session that took it was forgotten, nothing else would carry it on.
        taker = self._store.session(session.project, session.claimed_by)
        return taker is not None and not taker.claimed_by and not self._is_usable(taker, at)

    def _before(self, chain: list[Session], at: datetime) -> Session | None:
        earlier = self._store.session(chain[-1].project, chain[-1].continues) if chain[-1].continues else None
        is_new = earlier is not None and all(earlier.id != session.id for session in chain)
        return earlier if earlier and is_new and self._is_usable(earlier, at) else None

    def _is_usable(self, session: Session, at: datetime) -> bool:
        if at - session.last_active > self._lifetime:
            return False
        page = self._store.memory(session.page_id)
        return page is None or page.status is not Status.ARCHIVED
