"""Serves the Unix socket that hooks call."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from afterword.capture.delivery import HookCall
from afterword.hook.client import MAX_PAYLOAD_BYTES, START_DEADLINE
from afterword.hook.transport import OUTDATED, is_newer
from afterword.model.errors import Invalid, TooLarge, Unavailable
from afterword.server.services import Services

# More are started while all are busy, so that hooks that wait for one project leave threads for the others.
_MAX_IDLE_THREADS, MAX_THREADS = 8, 256
_MAX_HEADER_BYTES = 4096
_ACCEPT_RETRY_SECONDS = 0.1
log = logging.getLogger(__name__)


class HookEndpoint:
    """The threads that answer hooks.

    Each takes a call from its connection to its answer, with no hand-over in between.
    """

    def __init__(self, services: Services, listener: socket.socket, stop_server: Callable[[], None]) -> None:
        self._services = services
        self._listener = listener
        self._stop_server = stop_server
        self._changed = threading.Condition()
        self._idle = self._busy = 0
        self._is_closed = False
        self._start_thread()
        self._start_thread()

    def close(self) -> None:
        """Wait for the calls in progress. Later ones get no answer, and their hooks spool them."""
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._busy)

    def _start_thread(self) -> None:
        with self._changed, suppress(RuntimeError):  # The system may have none left. Calls then wait their turn.
            threading.Thread(target=self._serve, name="hooks", daemon=True).start()
            self._idle += 1

    def _serve(self) -> None:
        """Answer calls, until the endpoint is closed or enough other threads are idle."""
        while True:
            try:
                connection = self._listener.accept()[0]
            except OSError:  # As when descriptors have run out. Trying again at once would take a whole core.
                if self._is_closed:
                    return
                time.sleep(_ACCEPT_RETRY_SECONDS)
                continue
            if not self._begin_call():
                connection.close()
                return
            with suppress(OSError), connection:
                connection.settimeout(START_DEADLINE)
                connection.sendall(self._answer(connection))
            if not self._end_call():
                return

    def _begin_call(self) -> bool:
        """Count this thread as busy, and see that another is idle. Return False if the endpoint is closed."""
        with self._changed:
            if self._is_closed:
                return False
            self._idle, self._busy = self._idle - 1, self._busy + 1
            if not self._idle and self._busy < MAX_THREADS:
                self._start_thread()
            return True

    def _end_call(self) -> bool:
        """Count this thread as no longer busy, and return whether it is to wait for another call."""
        with self._changed:
            self._busy -= 1
            self._changed.notify_all()
            is_needed = self._idle < _MAX_IDLE_THREADS
            self._idle += is_needed
            return is_needed

    def _answer(self, connection: socket.socket) -> bytes:
        """Read and handle one call. Return its three-digit status, followed by the hook's output."""
        try:
            if (frame := read_frame(connection)) is None:
                self._stop_server()
                return b"%d" % OUTDATED
            call, wants_brief = frame
            return b"200" + self._services.hooks.handle(call, wants_brief=wants_brief).encode()
        except (Invalid, TooLarge, Unavailable) as error:
            log.warning("A hook's call is left to the spool: %s", error)
            return b"%d" % error.status
        except Exception:
            log.exception("A hook's call failed, and is left to the spool")
            return b"500"


def read_frame(connection: socket.socket) -> tuple[HookCall, bool] | None:
    """Read what `transport.send_hook_call` sent, and return the call and whether it wants a brief.

    Return None if a newer install sent it.
    """
    try:
        with connection.makefile("rb") as stream:
            build, *rest = stream.readline(_MAX_HEADER_BYTES).decode().rstrip("\n").split(" ")
            if is_newer(build):
                return None
            length, *hex_fields = rest
            *fields, brief = (bytes.fromhex(field).decode(errors="replace") for field in hex_fields)
            if (size := int(length)) > MAX_PAYLOAD_BYTES:
                raise TooLarge(f"Its payload is larger than {MAX_PAYLOAD_BYTES >> 20} MiB.")
            payload = stream.read(max(size, 0))
            if len(payload) != size:
                raise Invalid("Its payload is cut short.")
        return HookCall.parse(fields, payload), brief != "off"
    except (ValueError, OverflowError, OSError) as error:
        raise Invalid(f"It cannot be read: {error}.") from error
