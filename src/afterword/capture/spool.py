"""The spool: a folder in which deliveries wait while the server is not running."""

import errno
import logging
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from afterword.capture.delivery import Delivery
from afterword.capture.ordering import place_in_spool
from afterword.model.errors import Unavailable
from afterword.model.event import Kind
from afterword.support.files import remove_drafts, write_atomically

MAX_WAITING = 20_000
MAX_HELD = 5_000
MAX_FAILED = 100
# Seconds after which a spooler that has not finished its file must have been killed.
_MAX_WRITE_SECONDS = 600
log = logging.getLogger(__name__)


class Spool:
    """A queue of deliveries, one file each, with an overflow in memory for when the disk is full."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._failed = folder / "failed"
        # The files that were drained, and could not be removed.
        self._stuck: set[str] = set()
        self._are_drafts_removed = False
        self._held: list[Delivery] = []

    def put(self, delivery: Delivery) -> None:
        """Write the delivery to the spool. Raises OSError if the disk or the spool is full.

        Tool calls stop at half the limit, which leaves the rest for what people and agents said.
        """
        waiting = self.waiting()
        if delivery.opt_out:  # Never refused, but a run of one session's is written once.
            if waiting and delivery.opt_out.id in waiting[-1]:
                return
        else:
            limit = MAX_WAITING // 2 if delivery.events[0].kind is Kind.TOOL else MAX_WAITING
            if len(waiting) >= limit:
                raise OSError(errno.ENOSPC, "The spool is full")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        delivery, stamp = place_in_spool(delivery, waiting)
        name = delivery.opt_out.id if delivery.opt_out else secrets.token_hex(4)
        write_atomically(self._folder / f"{stamp:020d}-{name}.json", msgspec.json.encode(delivery))

    def hold(self, delivery: Delivery) -> None:
        """Keep in memory a delivery that the disk did not take."""
        if len(self._held) < MAX_HELD:
            self._held.append(delivery)

    def held(self) -> list[Delivery]:
        """Return the deliveries that wait in memory."""
        return list(self._held)

    def release(self, delivery: Delivery) -> None:
        """Drop a delivery that waited in memory."""
        with suppress(ValueError):  # Two may drain at a time.
            self._held.remove(delivery)

    def waiting(self) -> list[str]:
        """Return the names of the files that wait, oldest first."""
        try:
            return sorted(
                name for name in os.listdir(self._folder) if name.endswith(".json") and name not in self._stuck
            )
        except FileNotFoundError:
            return []

    def failed(self) -> list[Path]:
        """Return the files that were set aside because they could not be stored."""
        return sorted(self._failed.glob("*.json"))

    def drain(
        self, accept: Callable[[Delivery], object], seconds: float, stays: Callable[[Delivery], bool] = lambda _: False
    ) -> None:
        """Pass each waiting delivery to `accept` unless it `stays`, oldest first, for about `seconds` at most.

        A delivery that is accepted twice is stored once, so two threads may drain at a time.
        """
        deadline = time.monotonic() + seconds
        if not self._are_drafts_removed:
            self._are_drafts_removed = True
            remove_drafts(self._folder, older_than=_MAX_WRITE_SECONDS)
        for name in self.waiting():
            path = self._folder / name
            has_failed = is_staying = False
            try:
                delivery = msgspec.json.decode(path.read_bytes(), type=Delivery)
                is_staying = stays(delivery)
                if not is_staying:
                    accept(delivery)
            except FileNotFoundError:
                continue
            except Unavailable:
                raise
            except Exception:
                log.exception("A spooled event cannot be stored, and is set aside: %s", name)
                has_failed = True
            if not is_staying:
                self._remove(path, has_failed=has_failed)
            if time.monotonic() > deadline:
                return

    def _remove(self, path: Path, *, has_failed: bool) -> None:
        """Remove a drained file, or set it aside. It never raises, since a hook's call may be the one draining."""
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
