"""Decides whom a signal is for, and records who has read it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.model.board import Lease, ReadReceipt, Signal
from afterword.model.memory import Actor
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest


class Recipient(NamedTuple):
    """A possible reader of signals.

    `user` is the name on the project's upstream server. A session may have gone by several holder ids.
    """

    user: str
    role: str
    holders: Sequence[str] = ()
    session: str = ""

    def holds(self, lease: Lease) -> bool:
        return lease.holder.user == self.user and lease.holder.id in self.holders

    def has_sent(self, signal: Signal) -> bool:
        return signal.sender.user == self.user and signal.sender.id in self.holders

    def is_addressee_of(self, signal: Signal) -> bool:
        """Return whether the signal is addressed to this recipient, and is not their own."""
        to = signal.to
        return (
            to.user in ("", self.user)
            and to.role in ("", self.role)
            and to.holder in ("", *self.holders)
            and to.session in ("", self.session)
            and not self.has_sent(signal)
        )


def reader_id(user: str, holder: str, role: str = "") -> str:
    """Return the id of a reader's receipt. Callers without a holder id share their user's and role's."""
    return digest("reader", user, holder, "" if holder else role)


def read_signal_ids(store: ScopedStore, project: str, readers: Iterable[str]) -> set[str]:
    """Return the ids of the signals that any of the readers has read."""
    return {
        id for reader in readers if (receipt := store.get_record(ReadReceipt, reader, project)) for id in receipt.read
    }


def mark_read(
    store: ScopedStore, project: str, readers: Sequence[str], read: Sequence[str], live: Sequence[Signal], by: Actor
) -> None:
    """Add signal ids to each reader's receipt, and drop from it those that are no longer live."""

    def receipt(reader: str) -> ReadReceipt:
        old = store.get_record(ReadReceipt, reader, project)
        kept = {*read, *(old.read if old else ())} & {signal.id for signal in live}
        return ReadReceipt(project=project, id=reader, read=tuple(sorted(kept))).replacing(old)

    if read and readers:
        retry_on_conflict(lambda: store.commit([receipt(reader) for reader in readers], by))
