"""Where deliveries wait while the server is away."""

import logging
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from afterword.capture.delivery import Delivery
from afterword.capture.ordering import place_in_spool
from afterword.files import remove_drafts, write_atomically
from afterword.model.errors import Unavailable
from afterword.model.event import Kind

MAX_WAITING = 20_000
MAX_FAILED = 100
# Seconds after which a spooler that has not finished its file must have been killed.
_LONGEST_WRITE = 600
log = logging.getLogger(__name__)


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._failed = folder / "failed"
        # Those that have had their turn, and could not be removed.
        self._stuck: set[str] = set()
        self._is_swept = False

    def put(self, delivery: Delivery) -> None:
        """Tool calls stop at half the limit, which leaves the rest for what people and agents said."""
        is_tool = delivery.events[0].kind is Kind.TOOL
        waiting = self.waiting()
        if len(waiting) < MAX_WAITING // (2 if is_tool else 1):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            delivery, stamp = place_in_spool(delivery, waiting)
            write_atomically(self._folder / f"{stamp:020d}-{secrets.token_hex(4)}.json", msgspec.json.encode(delivery))

    def waiting(self) -> list[str]:
        try:
            return sorted(
                name for name in os.listdir(self._folder) if name.endswith(".json") and name not in self._stuck
            )
        except FileNotFoundError:
            return []

    def failed(self) -> list[Path]:
        return sorted(self._failed.glob("*.json"))

    def drain(self, accept: Callable[[Delivery], object], seconds: float) -> None:
        """Oldest first. A delivery that is accepted twice is stored once, so two may drain at a time."""
        deadline = time.monotonic() + seconds
        if not self._is_swept:
            self._is_swept = True
            remove_drafts(self._folder, older_than=_LONGEST_WRITE)
        for name in self.waiting():
            path, has_failed = self._folder / name, False
            try:
                accept(msgspec.json.decode(path.read_bytes(), type=Delivery))
            except FileNotFoundError:
                continue
            except Unavailable:
                raise
            except Exception:
                log.exception("A spooled event cannot be stored, and is set aside: %s", name)
                has_failed = True
            self._take_out(path, has_failed=has_failed)
            if time.monotonic() > deadline:
                return

    def _take_out(self, path: Path, *, has_failed: bool) -> None:
        """A hook's call may be draining, and must not fail for this."""
        try:
            if has_failed:
                self._set_aside(path)
            path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("A spooled event cannot be removed: %s", error)
            self._stuck.add(path.name)

    def _set_aside(self, path: Path) -> None:
        self._failed.mkdir(exist_ok=True)
        path.rename(self._failed / path.name)
        for oldest in self.failed()[:-MAX_FAILED]:
            oldest.unlink(missing_ok=True)
