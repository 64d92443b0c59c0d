"""Runs background jobs, one after another, on a thread."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from afterword.model.errors import Locked, Unavailable

_TICK_SECONDS = 0.5
_BACK_OFF_SECONDS = 5.0
log = logging.getLogger(__name__)
Job = Callable[[], bool | None]


class BackgroundWorker:
    """A thread that runs its jobs in rounds. A job returns True to be run again without a pause."""

    def __init__(self, *jobs: Job, around_rounds: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self._jobs = jobs
        self._around_rounds = around_rounds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)
        self.first_round_done = threading.Event()

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float | None = None) -> None:
        """Have the thread run one more round and end, and wait for that."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        while True:
            is_last = self._stopping.is_set()
            with self._around_rounds():
                pauses = [attempt(job) for job in self._jobs]
            self.first_round_done.set()
            if is_last:
                return
            self._stopping.wait(_BACK_OFF_SECONDS if _BACK_OFF_SECONDS in pauses else min(pauses))


def attempt(job: Job) -> float:
    """Run a job, and return the seconds to wait before the next round."""
    try:
        return 0 if job() else _TICK_SECONDS
    except Locked:  # Its next round passes over that project, and the other jobs need not back off.
        return _TICK_SECONDS
    except Unavailable as error:
        log.warning("A background job waits: %s", error)
        return _BACK_OFF_SECONDS
    except Exception:
        log.exception("A background job failed, and will be tried again")
        return _BACK_OFF_SECONDS
