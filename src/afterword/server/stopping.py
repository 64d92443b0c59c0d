"""Tells the server's threads that it is to stop."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress

from afterword.hook.spawn import SERVER_LOCK
from afterword.hook.transport import HOOK_SOCKET, SOCKET
from afterword.support.data_dir import DataDir

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopping:
    """Whether the server has been told to stop. It takes no lock, so a signal handler may use it."""

    def __init__(self, data_dir: DataDir, lock: int) -> None:
        """`lock` is the descriptor of the data dir's lock."""
        self._data_dir, self._lock = data_dir, lock
        self._is_requested = False
        self._callback: Callable[[], object] = lambda: None

    def is_requested(self) -> bool:
        return self._is_requested

    def notify(self, callback: Callable[[], object]) -> None:
        """Have `callback` called when the server is told to stop, or now if it has been."""
        self._callback = callback
        if self._is_requested:
            callback()

    def request(self) -> None:
        """Tell the server to stop."""
        # At once, so that a client that was told to try again does not find this server still listening.
        if self._still_holds_lock():
            for name in (SOCKET, HOOK_SOCKET):
                (self._data_dir.root / name).unlink(missing_ok=True)
        self._is_requested = True
        with suppress(RuntimeError):  # The event loop has ended already.
            self._callback()

    def request_if_orphaned(self) -> None:
        """Stop if the data dir was deleted or moved, since another server could then start beside this one."""
        if not self._still_holds_lock():
            self.request()

    def _still_holds_lock(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._lock), os.stat(self._data_dir.root / SERVER_LOCK))
        except OSError:
            return False
