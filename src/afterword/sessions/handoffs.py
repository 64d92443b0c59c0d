"""Handoffs: which one a session is offered, what it carries from other sessions, and who gets it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import islice

from afterword import agents
from afterword.model.errors import Conflict
from afterword.model.memory import Actor
from afterword.model.passages import is_generated
from afterword.model.session import Claim, Offer, Session
from afterword.model.visibility import Visibility
from afterword.sessions.outline import outline
from afterword.sessions.page_edits import PageEdit, as_edited, edited_outline
from afterword.sessions.pages import generated_page
from afterword.sessions.summary import Summary, summarise
from afterword.sessions.tasks import Task, describe_aside, update_tasks
from afterword.store.protocol import SystemStore
from afterword.text.items import Item

# The most sessions that a chain is followed through, in each direction.
MAX_CHAIN_SESSIONS = 20
# Open items are carried through this many sessions that each took up a task of their own.
MAX_TASKS = 3
_MAX_SESSIONS_LISTED = 50
_MAX_HANDOFFS_COMPARED = 5
_MAX_CACHED_SUMMARIES = 200
_MAX_REPLY_CHARS = 800

# The start and the end of a stretch of one session's work; None for the session's own.
Span = tuple[datetime | None, datetime | None]


@dataclass(frozen=True)
class Handoff:
    """The state of a task, for the session that takes it over."""

    session: Session
    summary: Summary
    # The last session to work on the task. It is another if `session` was a side question, or was taken over.
    worker: Session
    asides: list[str]
    unfinished: list[Summary]
    # None where it may be read but not claimed.
    offer: Offer | None = None
    # What a person changed on the pages of the task's sessions. `summary` does not reflect that.
    edits: list[PageEdit] = field(default_factory=list)

    def outline(self) -> list[Item]:
        """Return the items about the task itself, as a person has corrected it."""
        if self.edits:
            return edited_outline(self.summary, self.edits, reply_length=_MAX_REPLY_CHARS)
        return list(outline(self.summary, reply_length=_MAX_REPLY_CHARS))


class Handoffs:
    """Builds, chooses and claims handoffs, and caches the summaries that they are made of."""

    def __init__(self, system: SystemStore, lifetime: timedelta, fill_gaps: Callable[[Session], object]) -> None:
        self._system = system
        self._store = system.unrestricted
        self._lifetime = lifetime
        self._fill_gaps = fill_gaps
        self._summaries: OrderedDict[tuple[str, str, str, int, Span], Summary] = OrderedDict()
        self._lock = threading.Lock()

    def refresh(self, session: Session) -> Session:
        """Import what only the session's transcript has, and return the session as it then is.

        Never wait for an end hook: agents get killed.
        """
        self._fill_gaps(session)
        return self._store.session(session.project, session.id) or session

    def summary(self, session: Session, span: Span = (None, None)) -> Summary:
        """Return the summary of a session, or of one span of it."""
        key = (self._system.build(), session.project, session.id, session.events, span)
        with self._lock:
            summary = self._summaries.pop(key, None)
        if summary is None:
            start, end = span
            events = self._store.events(session.project, session.id)
            summary = summarise(
                each for each in events if not ((start and each.order <= start) or (end and each.order > end))
            )
        with self._lock:
            self._summaries[key] = summary
            if len(self._summaries) > _MAX_CACHED_SUMMARIES:
                self._summaries.popitem(last=False)
        return summary

    def for_session(self, session: Session, at: datetime) -> Handoff | None:
        """Return the state of a session's task, after the sessions that it continued and those that took over from it.

        Return None if its page was forgotten or deleted.
        """
        if self._is_forgotten(session, at):
            return None
        session = self.refresh(session)
        chain = self._chain(session, at)
        stretches = [
            (start or began, each, (start, end)) for each, began in chain.values() for start, end in _spans(each)
        ]
        tasks: list[Task] = []
        for _, each, span in sorted(stretches, key=lambda stretch: stretch[0]):
            tasks = update_tasks(tasks, self.summary(each, span), each.id, agents.agent_label(each.agent))
        task = next(task for task in reversed(tasks) if session.id in task.workers + task.askers)
        sessions = {id: each for id, (each, _) in chain.items()}
        unfinished = [
            as_edited(other.summary, list(self._page_edits(other.workers, sessions)))
            for other in tasks
            if other is not task and other.summary.is_unfinished
        ]
        edits = list(self._page_edits(task.workers + task.askers, sessions))
        edited = {edit.page.session for edit in edits}
        replaced = [
            describe_aside(self.summary(each, span), agents.agent_label(each.agent))
            for _, each, span in stretches
            if each.id in edited
        ]
        asides = [aside for aside in task.asides if aside not in replaced]
        return Handoff(session, task.summary, sessions[task.workers[-1]], asides, unfinished, edits=edits)

    def choose(
        self, project: str, visibility: Visibility, *, worktree: str, branch: str, at: datetime, reader: str = ""
    ) -> Handoff | None:
        """Return the handoff for a new session, `reader`: the latest work closest to its branch and worktree."""

        def closeness(session: Session) -> tuple[bool, bool]:
            same_worktree = not worktree or not session.worktree or session.worktree == worktree
            same_branch = session.branch == branch if branch and session.branch else same_worktree
            return same_branch, same_worktree

        recent = self._system.scoped_to(visibility).sessions(project, limit=_MAX_SESSIONS_LISTED)
        others = {session.id: session for session in recent if session.id != reader}
        # It reads the session's page, and the first few sessions nearly always settle the choice.
        is_usable = cache(lambda id: self._is_usable(others[id], at))
        closest_first = sorted(others.values(), key=closeness, reverse=True)
        nearest = next((closeness(each) for each in closest_first if is_usable(each.id)), None)

        def is_near(id: str) -> bool:
            return id in others and closeness(others[id]) == nearest and is_usable(id)

        # A handoff that was taken on another branch, or by a forgotten session, is still this branch's.
        near = (each for each in others.values() if is_near(each.id))
        candidates = (each for each in near if each.has_open_handoff or not is_near(each.takers[-1].session))
        best = _best_handoff(
            filter(None, (self.for_session(each, at) for each in islice(candidates, _MAX_HANDOFFS_COMPARED)))
        )
        # Work on another branch in another worktree is somebody's parallel task: worth knowing, not ours to take.
        if best and nearest and any(nearest):
            return replace(best, offer=Offer(best.session.id, len(best.session.takers)))
        return best

    def claim(self, session: Session, actor: Actor) -> Session | None:
        """Take the handoff that the session was offered. If another session was faster, return that one."""
        if session.offer is None:
            return None
        try:
            self._store.commit([Claim(session.project, session.id, session.offer)], actor)
        except Conflict:
            giver = self._store.session(session.project, session.offer.session)
            if giver and giver.takers[-1].session != session.id:
                return self._store.session(session.project, giver.takers[-1].session)
        return None

    def _page_edits(self, ids: list[str], chain: dict[str, Session]) -> Iterator[PageEdit]:
        """Yield what a person changed on the pages of these sessions."""
        for session in (chain[id] for id in dict.fromkeys(ids)):
            page = self._store.memory(session.page_id)
            if page is None or not page.edited_by_hand:
                continue
            versions = self._store.versions(page.id)
            since = next(each.since for each in versions if each.memory.edited_by_hand)
            generated = [each.memory for each in versions if is_generated(each.memory)]
            # A page that came from another server may have come edited.
            before = generated[-1] if generated else generated_page(session, self.summary(session, (None, since)))
            later = [self.summary(each, (since, None)) for each in chain.values() if each.last_active > since]
            if not (edit := PageEdit(page, before, later)).is_empty:
                yield edit

    def _chain(self, session: Session, at: datetime) -> dict[str, tuple[Session, datetime]]:
        """Return the sessions of this one's chain by id, each with the time at which it joined."""
        found = {session.id: session}
        later = session
        tasks = 0
        while len(found) < MAX_CHAIN_SESSIONS and tasks < MAX_TASKS and later.continues not in found:
            if (earlier := self._usable_session(session.project, later.continues, at)) is None:
                break
            summary = self.summary(later)
            if not (summary.is_brief_lookup or summary.carries_on):
                tasks += 1
            found[earlier.id] = earlier
            later = earlier
        waiting = list(found.values())
        while waiting and len(found) < 2 * MAX_CHAIN_SESSIONS:
            for taker in waiting.pop(0).takers:
                if taker.session not in found and (other := self._usable_session(session.project, taker.session, at)):
                    found[other.id] = other
                    waiting.append(other)
        joined = {taker.session: taker.at for each in found.values() for taker in each.takers}
        return {id: (each, joined.get(id, each.started)) for id, each in found.items()}

    def _usable_session(self, project: str, id: str, at: datetime) -> Session | None:
        session = self._store.session(project, id) if id else None
        return session if session and self._is_usable(session, at) else None

    def _is_usable(self, session: Session, at: datetime) -> bool:
        """Return whether a session is recent enough for a handoff, and not forgotten."""
        return at - session.last_active <= self._lifetime and not self._is_forgotten(session, at)

    def _is_forgotten(self, session: Session, at: datetime) -> bool:
        page = self._store.memory(session.page_id)
        return page is not None and not page.is_live(at)


def _best_handoff(newest_first: Iterable[Handoff]) -> Handoff | None:
    """Return the handoff to offer. A side question that claimed nothing must not hide the task before it."""
    question = None
    for handoff in newest_first:
        summary = handoff.summary
        if handoff.edits and question is None:  # A person took the trouble, however slight the session was.
            return handoff
        if not summary.is_brief_lookup and not summary.is_too_slight_for_handoff:
            is_better = question is None or question.summary.is_too_slight_for_handoff or summary.is_unfinished
            return handoff if is_better else question
        if question is None and summary.subject:
            question = handoff
    return question


def _spans(session: Session) -> list[Span]:
    """Return the spans of a session's work.

    A session that went on after it was claimed is cut there, so that the other's work falls in between.
    """
    cuts = [taker.at for taker in session.takers if taker.at < session.last_active]
    return list(zip([None, *cuts], [*cuts, None], strict=True))
