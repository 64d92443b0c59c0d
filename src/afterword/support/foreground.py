"""Lets background work give way to hooks and searches.

Those give up the GIL at each row that they read. Beside a thread that computes, they wait each time to get it back,
and take many times as long.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Background work goes on after this long, so that it is not starved.
_MAX_WAIT_SECONDS = 0.5


class Foreground:
    """Counts the hooks and searches that are running."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._changed:
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def give_way(self) -> None:
        """Wait until none is running, or until the wait is too long."""
        with self._changed:
            self._changed.wait_for(lambda: not self._running, _MAX_WAIT_SECONDS)


# There is one GIL in a process.
FOREGROUND = Foreground()
