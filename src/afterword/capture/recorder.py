"""Stores a hook call's events, or keeps them in the spool until they can be stored."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from afterword.capture.commits import with_quiet_commit
from afterword.capture.delivery import Delivery, assign_project
from afterword.capture.hooked_events import without_stored_text
from afterword.capture.losses import record_loss, withdraw_loss
from afterword.capture.opt_outs import (
    has_turns_left_out,
    is_in_turn_left_out,
    may_retell_turns_left_out,
    record_opt_out,
)
from afterword.capture.ordering import place_delivered
from afterword.capture.spool import Spool
from afterword.model.event import Event, Kind
from afterword.model.memory import Actor
from afterword.projects.remote_changes import follow_checkouts
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.support.data_dir import DataDir


class Recorded(NamedTuple):
    """The events of one delivery, as they were stored."""

    events: list[Event]
    # False if all of them had been stored before.
    is_new: bool


class Recorder:
    """The one way by which a hook's events reach the store, live or from the spool."""

    def __init__(
        self, system: SystemStore, owners_store: ScopedStore, data_dir: DataDir, spool: Spool, private: PrivateValues
    ) -> None:
        self._system, self._owners_store = system, owners_store
        self._data_dir, self._spool, self._private = data_dir, spool, private

    def record(self, delivery: Delivery, actor: Actor, *, is_live: bool) -> Recorded | None:
        """Store the delivery's events, unless capture is off for them. `is_live` says that its hook still waits."""
        store = self._system.unrestricted
        if delivery.opt_out:
            record_opt_out(store, delivery.opt_out)
            return None
        kept = [event for event in delivery.events if not may_retell_turns_left_out(store, event)]
        # A reply that comes with a session's end is its transcript's last, from whichever turn.
        if kept and kept[-1].kind is Kind.END and has_turns_left_out(store, kept[-1].session):
            kept = kept[-1:]
        # An earlier compaction can come with a prompt, which is what begins a turn.
        if not kept or is_in_turn_left_out(store, kept[-1] if kept[0].kind is Kind.COMPACTION else kept[0]):
            return None
        delivery = replace(delivery, events=kept)
        if is_live and delivery.events[0].kind in (Kind.START, Kind.PROMPT):
            follow_checkouts(self._system, delivery.checkout)
        if session := self._owners_store.session_of_agent(kept[0].agent, kept[0].session):
            events = [replace(event, project=session.project) for event in kept]
        else:
            events = assign_project(self._owners_store, delivery, actor)
        events = [without_stored_text(self._owners_store, event) for event in events]
        events = place_delivered(self._owners_store, events, session, is_live=is_live)
        if is_live:
            events = with_quiet_commit(events, self._private)
        return Recorded(events, is_new=store.commit(events, actor) > 0)

    def spool_delivery(self, delivery: Delivery) -> None:
        """Put a delivery in the spool, or hold it in memory if the disk is full."""
        try:
            self._spool.put(delivery)
        except OSError:
            self._spool.hold(delivery)
            record_loss(self._data_dir, delivery)

    def drain(
        self, accept: Callable[[Delivery], None], seconds: float, stays: Callable[[Delivery], bool] = lambda _: False
    ) -> None:
        """Pass on each delivery that waits on disk or in memory unless it `stays`, and drop it once it is accepted."""
        self._spool.drain(accept, seconds, stays)
        for delivery in self._spool.held():
            if stays(delivery):
                continue
            accept(delivery)
            self._spool.release(delivery)
            withdraw_loss(self._data_dir, delivery)
