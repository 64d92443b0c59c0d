"""Consolidates sessions in the background: learns from each, and writes its page."""

import logging
import time

from afterword.learning.learner import Learner
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.memory import SERVER
from afterword.model.session import Consolidation, Session
from afterword.sessions.handoffs import Handoffs
from afterword.sessions.pages import write_page
from afterword.store.protocol import SystemStore

# After this long, one job lets the others run.
SLICE_SECONDS = 2.0
log = logging.getLogger(__name__)


def consolidate(system: SystemStore, handoffs: Handoffs, learner: Learner, *, at_once: bool = False) -> bool:
    """Consolidate the sessions that are due, for one time slice. Return whether the time ran out.

    With `at_once`, every session that has new events is due.
    """
    store = system.unrestricted
    deadline = time.monotonic() + SLICE_SECONDS
    due = [session for session in system.unconsolidated() if at_once or session.is_page_due(now())]
    due.sort(key=lambda session: session.last_active)
    latest = {(session.project, session.owner): session.id for session in due}
    for session in due:
        if time.monotonic() >= deadline:
            break
        try:
            session = handoffs.refresh(session)
            # Before the page, whose record says that the session is done with.
            _learn(learner, session, with_its_project=latest[session.project, session.owner] == session.id)
            write_page(store, session, handoffs.summary(session))
        except Unavailable:
            raise
        except Exception:  # One session must not hold up the rest. Its events stay, and its next one tries again.
            log.exception("No page could be written for session %s", session.id)
            store.commit([Consolidation(session.project, session.id, session.events)], SERVER)
    return time.monotonic() >= deadline


def _learn(learner: Learner, session: Session, *, with_its_project: bool) -> None:
    """Learn from a session, and log any fault. A fault in a rule must not cost the session its page."""
    try:
        learner.from_session(session)
        if with_its_project:
            learner.from_project(session.project, session.owner)
    except Unavailable:
        raise
    except Exception:
        log.exception("Nothing more was learned from session %s", session.id)
