"""The work that nobody waits for: the spool, session pages, learning, and the store's own upkeep."""

import logging
import threading
import time
from collections.abc import Callable

from afterword.consolidate.handoffs import Handoffs
from afterword.consolidate.learning.learner import Learner
from afterword.consolidate.pages import write_page
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.memory import SERVER
from afterword.model.session import Consolidation, Session
from afterword.store.protocol import Store

_TICK_SECONDS = 0.5
# After this long, one job lets the others have a turn.
SLICE_SECONDS = 2.0
_BACK_OFF_SECONDS = 5.0
Job = Callable[[], bool | None]
log = logging.getLogger(__name__)


def consolidate(store: Store, handoffs: Handoffs, learner: Learner, *, at_once: bool = False) -> bool:
    deadline = time.monotonic() + SLICE_SECONDS
    due = [session for session in store.unconsolidated() if at_once or session.is_page_due(now())]
    due.sort(key=lambda session: session.last_active)
    latest = {(session.project, session.owner): session.id for session in due}
    for session in due:
        if time.monotonic() >= deadline:
            break
        try:
            session = handoffs.up_to_date(session)
            # Before the page, whose record says that the session is done with.
            _learn(learner, session, with_its_project=latest[session.project, session.owner] == session.id)
            write_page(store.unrestricted, session, handoffs.summary(session))
        except Unavailable:
            raise
        except Exception:  # One session must not hold up the rest. Its events stay, and its next one tries again.
            log.exception("No page could be written for session %s", session.id)
            store.unrestricted.commit([Consolidation(session.project, session.id, session.events)], SERVER)
    return time.monotonic() >= deadline


def _learn(learner: Learner, session: Session, *, with_its_project: bool) -> None:
    """A fault in a rule must not cost the session its page."""
    try:
        learner.from_session(session)
        if with_its_project:
            learner.from_project(session.project, session.owner)
    except Unavailable:
        raise
    except Exception:
        log.exception("Nothing more was learned from session %s", session.id)


class Upkeep:
    """Runs the jobs in turn on one thread. A job returns True to be run again without a pause."""

    def __init__(self, *jobs: Job) -> None:
        self._jobs = jobs
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)
        self.first_round_done = threading.Event()

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float | None = None) -> None:
        """Ends with one more round."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        while True:
            is_last = self._stopping.is_set()
            pauses = [self._attempt(job) for job in self._jobs]
            self.first_round_done.set()
            if is_last:
                return
            self._stopping.wait(_BACK_OFF_SECONDS if _BACK_OFF_SECONDS in pauses else min(pauses))

    @staticmethod
    def _attempt(job: Job) -> float:
        """How long to wait before the next round."""
        try:
            return 0 if job() else _TICK_SECONDS
        except Unavailable as error:
            log.warning("A background job waits: %s", error)
            return _BACK_OFF_SECONDS
        except Exception:
            log.exception("A background job failed, and will be tried again")
            return _BACK_OFF_SECONDS
