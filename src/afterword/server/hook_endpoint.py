"""Where hooks arrive. Each thread takes a call from its connection to its answer, with no hand-over in between."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from afterword.capture.delivery import HookCall
from afterword.hook.client import MAX_PAYLOAD, START_DEADLINE
from afterword.hook.transport import OUTDATED, is_newer
from afterword.model.errors import Unavailable
from afterword.operations.context import Services
from afterword.operations.hooks import on_hook

_THREADS = 16
_LONGEST_LINE = 4096
log = logging.getLogger(__name__)


class HookEndpoint:
    def __init__(self, services: Services, listener: socket.socket, make_way: Callable[[], None]) -> None:
        self._services = services
        self._listener = listener
        self._make_way = make_way
        self._answering = threading.Semaphore(_THREADS)
        for _ in range(_THREADS):
            threading.Thread(target=self._serve, name="hooks", daemon=True).start()

    def close(self) -> None:
        """Waits for the calls in progress. Later ones get no answer, and their hooks spool them."""
        for _ in range(_THREADS):
            self._answering.acquire()

    def _serve(self) -> None:
        while True:
            with suppress(OSError), self._listener.accept()[0] as connection, self._answering:
                connection.settimeout(START_DEADLINE)
                connection.sendall(self._answer(connection))

    def _answer(self, connection: socket.socket) -> bytes:
        try:
            with connection.makefile("rb") as stream:
                build, *rest = stream.readline(_LONGEST_LINE).decode().rstrip("\n").split(" ")
                if is_newer(build):
                    self._make_way()
                    return b"%d" % OUTDATED
                payload = stream.read(min(int(rest[0]), MAX_PAYLOAD))
            *fields, brief = (bytes.fromhex(field).decode(errors="replace") for field in rest[1:])
            call = HookCall.parse(fields, payload)
            return b"200" + on_hook(self._services, call, wants_brief=brief != "off").encode()
        except Unavailable as error:
            log.warning("A hook's call is left to the spool: %s", error)
            return b"503"
        except Exception:
            log.exception("A hook's call failed, and is left to the spool")
            return b"500"
