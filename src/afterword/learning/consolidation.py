"""Consolidates sessions in the background: learns from each, and writes its page."""

import logging
import time
from collections.abc import Iterable

from afterword.learning.analysis import Analysis, PreparedSession
from afterword.learning.learner import Learner
from afterword.learning.relearning import mark_for_relearning
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.memory import SERVER
from afterword.model.session import Consolidation, Session
from afterword.sessions.pages import write_page
from afterword.sessions.turn_logs import TurnLogs
from afterword.store.protocol import SystemStore
from afterword.support.foreground import FOREGROUND
from afterword.support.out_of_memory import out_of_memory_error

# After this long, one job lets the others run.
SLICE_SECONDS = 2.0
_MAX_EVENTS_BEHIND = 500
_SESSIONS_PER_ROUND = 100
log = logging.getLogger(__name__)


def consolidate(system: SystemStore, logs: TurnLogs, learner: Learner, *, at_once: bool = False) -> bool:
    """Consolidate the sessions that are due, for one time slice. Return whether more may be waiting.

    With `at_once`, every session that has new events is due.
    """
    deadline = time.monotonic() + SLICE_SECONDS
    due = _due_sessions(system, at_once=at_once)
    if mark_for_relearning(system, due):
        due = _due_sessions(system, at_once=at_once)
    latest = latest_sessions(due)
    is_short_of_memory = False
    for session in due:
        if time.monotonic() >= deadline:
            break
        # The session that did not fit would have it marked again in each round.
        if is_short_of_memory and session.is_only_to_relearn:
            continue
        try:
            consolidate_session(system, logs, learner, session, with_its_project=session in latest)
        except MemoryError:  # It stays due, and shorter sessions may fit meanwhile.
            is_short_of_memory = True
    has_more = _derive_turns(system, logs, deadline)
    if is_short_of_memory:
        raise out_of_memory_error()
    return has_more


def _due_sessions(system: SystemStore, *, at_once: bool) -> list[Session]:
    return [session for session in waiting_sessions(system) if at_once or session.is_page_due(now())]


def waiting_sessions(system: SystemStore) -> list[Session]:
    """Return the sessions that are to be consolidated, oldest first.

    Those of a locked project are left out, since waiting for it would hold up all others' pages.
    """
    sessions = system.unconsolidated()
    locked = set(filter(system.is_locked, {session.project for session in sessions}))
    return sorted((each for each in sessions if each.project not in locked), key=lambda each: each.last_active)


def latest_sessions(oldest_first: Iterable[Session]) -> set[Session]:
    """Return each owner's last session in each project."""
    latest = {(session.project, session.owner): session for session in oldest_first}
    return set(latest.values())


def consolidate_session(
    system: SystemStore,
    logs: TurnLogs,
    learner: Learner,
    session: Session,
    *,
    with_its_project: bool,
    prepared: PreparedSession | None = None,
) -> None:
    """Learn from a session, write its page, and record that it is consolidated.

    `prepared` is used only if the session's events are still those that it was made from.
    """
    store = system.unrestricted
    FOREGROUND.give_way()
    try:
        session = logs.refresh(session)
        if prepared and not prepared.is_current(system.generation(), session):
            prepared = None
        _learn(learner, session, prepared.analysis if prepared else None, with_its_project=with_its_project)
        # Otherwise its page stays, which may have been compacted or summed up by an LLM since.
        if not session.is_only_to_relearn:
            if prepared and prepared.is_current(system.generation(), session):  # A purge may have come meanwhile.
                write_page(store, session, logs.save_derived(prepared.turn_log, prepared.generation))
            else:
                write_page(store, session, logs.save(session))
    except (Unavailable, MemoryError):
        raise
    except Exception:  # One session must not hold up the rest. Its events stay, and its next one tries again.
        log.exception("No page could be written for session %s", session.id)
    store.commit([Consolidation(session.project, session.id, session.events)], SERVER)


def _derive_turns(system: SystemStore, logs: TurnLogs, deadline: float) -> bool:
    """Store the turn logs that no page is about to bring up to date. Return whether more may be waiting.

    A session that never pauses is followed too, so that its successor's brief has little left to derive.
    """
    sessions = _underived_outside_locked_projects(system)
    for session in sessions:
        if time.monotonic() >= deadline:
            break
        FOREGROUND.give_way()
        logs.save(session)
    return time.monotonic() >= deadline or len(sessions) == _SESSIONS_PER_ROUND


def _underived_outside_locked_projects(system: SystemStore) -> list[Session]:
    """Return a round of sessions whose turn logs lag. A locked project's must not take up the round."""
    locked: set[str] = set()
    while True:
        sessions = system.underived(behind=_MAX_EVENTS_BEHIND, limit=_SESSIONS_PER_ROUND, locked=locked)
        newly_locked = set(filter(system.is_locked, {session.project for session in sessions}))
        if not newly_locked:
            return sessions
        locked |= newly_locked


def _learn(learner: Learner, session: Session, analysis: Analysis | None, *, with_its_project: bool) -> None:
    """Learn from a session, and log any fault. A fault in a rule must not cost the session its page."""
    try:
        learner.from_session(session, analysis)
        if with_its_project:
            learner.from_project(session.project, session.owner)
    except (Unavailable, MemoryError):
        raise
    except Exception:
        log.exception("Nothing more was learned from session %s", session.id)
