"""Which signals are for whom, and which of them they have read."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.model.board import Lease, ReadReceipt, Signal
from afterword.model.memory import Actor
from afterword.store.protocol import ScopedStore, retry_on_conflict
from afterword.text.strings import digest


class Recipient(NamedTuple):
    """`user` is as the project's home has it. A session may have gone by several holder ids."""

    user: str
    role: str
    holders: Sequence[str] = ()
    session: str = ""

    def holds(self, lease: Lease) -> bool:
        return lease.holder.user == self.user and lease.holder.id in self.holders

    def has_sent(self, signal: Signal) -> bool:
        return signal.sender.user == self.user and signal.sender.id in self.holders

    def is_meant(self, signal: Signal) -> bool:
        to = signal.to
        return (
            to.user in ("", self.user)
            and to.role in ("", self.role)
            and to.holder in ("", *self.holders)
            and to.session in ("", self.session)
            and not self.has_sent(signal)
        )


def reader_id(user: str, holder: str, role: str = "") -> str:
    """Callers without a holder id share their user's and role's receipts."""
    return digest("reader", user, holder, "" if holder else role)


def read_signal_ids(store: ScopedStore, project: str, readers: Iterable[str]) -> set[str]:
    return {
        id for reader in readers if (receipt := store.get_record(ReadReceipt, reader, project)) for id in receipt.read
    }


def mark_read(
    store: ScopedStore, project: str, readers: Sequence[str], read: Sequence[str], live: Sequence[Signal], by: Actor
) -> None:
    def receipt(reader: str) -> ReadReceipt:
        old = store.get_record(ReadReceipt, reader, project)
        kept = {*read, *(old.read if old else ())} & {signal.id for signal in live}
        return ReadReceipt(project=project, id=reader, read=tuple(sorted(kept))).after(old)

    if read and readers:
        retry_on_conflict(lambda: store.commit([receipt(reader) for reader in readers], by))
