"""Grants leases, and finds the one that a caller may renew or end."""

from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from afterword.board.resources import comparable, covers, overlap
from afterword.board.state import Board
from afterword.model.board import TASK_ID, Lease, Worker
from afterword.model.errors import Invalid, NotFound, Taken
from afterword.text.strings import digest

MAX_LEASES = 1000


class LeaseInfo(Struct, kw_only=True):
    id: str
    project: str
    resource: str
    holder: Worker
    note: str
    taken: datetime
    expires: datetime
    # Empty while it is held; then `released` or `broken`.
    ended: str


def lease_info(lease: Lease) -> LeaseInfo:
    return msgspec.convert(lease, LeaseInfo, from_attributes=True)


def latest_lease(board: Board, resource: str) -> Lease | None:
    """Return the last lease on exactly this resource, live or not."""
    return board.store.get_record(Lease, _lease_id(resource), board.project)


def acquire(board: Board, resource: str, seconds: int, note: str = "") -> Lease:
    """Store and return a new lease, or return the caller's own. Raise Taken if another's overlaps it."""
    for held in board.leases.values():
        if overlap(held.resource, resource) and not board.me.is_same(held.holder):
            fix = "Work on something else, or send its holder a signal."
            if resource.startswith("/") or held.resource.startswith("/"):
                fix += (
                    " A path outside the known checkouts is matched by its end: give paths from the repository's root."
                )
            raise _taken_error(held, fix)
    if own := _held_under_any_spelling(board, resource):
        return own
    if TASK_ID.fullmatch(resource):
        board.check_workable(board.task(resource))
    if len(board.leases) >= MAX_LEASES:
        raise Invalid(f"A project has at most {MAX_LEASES:,} leases at a time.", fix="Release some, or lease a folder.")
    lease = Lease(
        project=board.project,
        id=_lease_id(resource),
        resource=resource,
        holder=board.signature,
        note=note,
        taken=board.at,
        expires=board.at + timedelta(seconds=seconds),
    )
    lease = lease.replacing(latest_lease(board, resource))
    board.commit(lease)
    return lease


def _held_under_any_spelling(board: Board, resource: str) -> Lease | None:
    wanted = comparable(resource)
    return next((held for held in board.leases.values() if comparable(held.resource) == wanted), None)


def _held_under_an_absolute_path(board: Board, resource: str) -> Lease | None:
    """Return the one live lease that may be on the same file. None if there are several."""
    same = [
        each for each in board.leases.values() if covers(each.resource, resource) and covers(resource, each.resource)
    ]
    return same[0] if len(same) == 1 else None


def live_lease(board: Board, resource: str) -> Lease:
    """Return the lease that is held on the resource. Raise NotFound if it never had one, and Taken if that is over."""
    held = _held_under_any_spelling(board, resource) or _held_under_an_absolute_path(board, resource)
    lease = held or latest_lease(board, resource)
    if lease is None:
        raise NotFound(f"There is no lease on {resource}.", fix="The board lists the leases.")
    if lease.ended:
        raise Taken(f"The lease on {resource} was {lease.ended}.", fix="Take it again if you need it.")
    if not lease.is_held(board.at):
        when = f"at {_format_time(lease.expires)}" if lease.expires <= board.at else "when the clock was set back"
        raise Taken(
            f"The lease on {resource} expired {when}.",
            fix="Others may have worked on it since. Take it again if you need it.",
        )
    return lease


def own_lease(board: Board, resource: str) -> Lease:
    """Return the live lease on the resource. Raise Taken unless the caller acts for its holder."""
    lease = live_lease(board, resource)
    if not board.me.acts_for(lease.holder):
        raise _taken_error(
            lease, "Only its holder can do this. If you held it before, your lease has expired or was ended."
        )
    return lease


def _taken_error(lease: Lease, fix: str) -> Taken:
    facts = msgspec.to_builtins(lease_info(lease))
    cause = f"{lease.resource} is leased to {lease.holder} until {_format_time(lease.expires)}."
    return Taken(cause, fix=fix, lease=facts, holder=facts["holder"])


def _lease_id(resource: str) -> str:
    return digest("lease", resource, length=12)


def _format_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
