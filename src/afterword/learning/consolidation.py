"""Consolidates sessions in the background: learns from each, and writes its page."""

import logging
import time
from collections.abc import Callable, Iterable

from afterword.learning.analysis import Analysis
from afterword.learning.learner import Learner
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.memory import SERVER
from afterword.model.session import Consolidation, Session
from afterword.sessions.pages import write_page
from afterword.sessions.turn_logs import TurnLogs
from afterword.store.protocol import StoredTurnLog, SystemStore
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
    due = [session for session in system.unconsolidated() if at_once or session.is_page_due(now())]
    due = without_locked_projects(system, due)
    due.sort(key=lambda session: session.last_active)
    latest = latest_sessions(due)
    is_short_of_memory = False
    for session in due:
        if time.monotonic() >= deadline:
            break
        try:
            consolidate_session(
                system, logs, learner, session, with_its_project=(session.project, session.id) in latest
            )
        except MemoryError:  # It stays due, and shorter sessions may fit meanwhile.
            is_short_of_memory = True
    if is_short_of_memory:
        raise out_of_memory_error()
    return _derive_turns(system, logs, deadline)


def latest_sessions(oldest_first: Iterable[Session]) -> set[tuple[str, str]]:
    """Return the project and the id of each owner's last session in each project."""
    return set({(each.project, each.owner): (each.project, each.id) for each in oldest_first}.values())


def consolidate_session(
    system: SystemStore,
    logs: TurnLogs,
    learner: Learner,
    session: Session,
    *,
    with_its_project: bool,
    prepared: Callable[[str, Session], tuple[StoredTurnLog, Analysis] | None] | None = None,
) -> None:
    """Learn from a session and write its page.

    `prepared` takes the index's generation and the session, and returns what has been derived from it already.
    """
    store = system.unrestricted
    FOREGROUND.give_way()
    try:
        session = logs.refresh(session)
        generation = system.generation()
        derived, analysis = (prepared and prepared(generation, session)) or (None, None)
        # Before the page, whose record says that the session is done with.
        _learn(learner, session, analysis, with_its_project=with_its_project)
        if derived and system.generation() == generation:
            write_page(store, session, logs.save_derived(derived, generation))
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


def without_locked_projects(system: SystemStore, sessions: list[Session]) -> list[Session]:
    """Return the sessions that can be written now. Waiting for one project would hold up all others' pages."""
    locked = set(filter(system.is_locked, {session.project for session in sessions}))
    return [session for session in sessions if session.project not in locked]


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
