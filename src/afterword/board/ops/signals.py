"""The operations on signals, which are short messages between agents, and between people and agents."""

from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, operation
from afterword.board import inbox
from afterword.board.ops.board import BoardRequest, Id, board_of, change_board
from afterword.board.state import Board
from afterword.capture.events import agent_role
from afterword.model.access import EVERYONE
from afterword.model.board import Address, Lease, Signal, Worker, new_id
from afterword.model.errors import Invalid, NotFound
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import LOCAL_USER, Origin
from afterword.model.sharing import UPSTREAM_OWNER
from afterword.projects.resolve import project_to_read, project_to_write
from afterword.store.protocol import SystemStore
from afterword.store.rights import rights_of_users
from afterword.text.strings import clip

MAX_SIGNAL, MAX_LIVE, MAX_READ = 2000, 500, 50
_KINDS = ("user", "role", "holder", "session")
_FORMS = "everyone, user:NAME, role:NAME, holder:ID or session:ID"


class SignalRequest(BoardRequest, frozen=True, kw_only=True):
    text: Annotated[str, Meta(max_length=MAX_SIGNAL, description=f"Up to {MAX_SIGNAL:,} characters.")]
    to: Annotated[
        str, Meta(max_length=210, description=f"{_FORMS}. The default is everyone, or for a reply its sender.")
    ] = ""
    reply_to: Id = ""
    ttl_seconds: Annotated[int, Meta(ge=1, le=7 * 86400, description="From 1 second to 7 days.")] = 86400


class InboxRequest(BoardRequest, frozen=True, kw_only=True):
    thread: Annotated[Id, Meta(description="A signal's id, for all of its thread.")] = ""
    all: Annotated[bool, Meta(description="With those that were read before, and those that the caller sent.")] = False
    peek: Annotated[bool, Meta(description="Whether to leave them unread.")] = False


class SignalInfo(Struct, kw_only=True):
    id: str
    text: str
    sender: Worker
    to: Address
    thread: str
    sent: datetime
    expires: datetime
    unread: bool = False


class Inbox(Struct):
    signals: list[SignalInfo] = []
    unread: Annotated[int, Meta(description="How many were unread before this call, given here or not.")] = 0


@operation("POST", "/v1/signals", Need.WRITE)
def send_signal(context: Context, request: SignalRequest, system: SystemStore, upstream: Upstream) -> SignalInfo:
    """Send a signal. Each session that it is meant for is told once, with its next hook."""

    def work(board: Board, request: SignalRequest) -> SignalInfo:
        if not request.text:
            raise Invalid("The signal is empty.", fix="Give its text.")
        if len(_live_signals(board)) >= MAX_LIVE:
            raise Invalid(f"A project has at most {MAX_LIVE} signals at a time.", fix="Wait until some expire.")
        earlier = _existing_signal(board, request.reply_to) if request.reply_to else None
        if earlier and not request.to:
            address = _reply_address(board, earlier)
        else:
            address = _parse_address(board, request.to, system)
        id = new_id("s")
        signal = Signal(
            project=board.project,
            id=id,
            text=request.text,
            sender=board.signature,
            to=address,
            thread=earlier.thread if earlier else id,
            sent=board.at,
            expires=board.at + timedelta(seconds=request.ttl_seconds),
        )
        board.commit(signal)
        return _signal_info(signal)

    return change_board(send_signal, context, project_to_write(context, request.project), request, work, upstream)


@operation("POST", "/v1/signals/read", Need.READ)
def read_signals(context: Context, request: InboxRequest) -> Inbox:
    """Read the oldest 50 unread signals, broadcasts included; with `all` or `thread`, the newest 50."""
    if (project := project_to_read(context, request.project)) is None:
        return Inbox()
    board = board_of(context, project)
    me = board.me
    live = _live_signals(board)
    reader = inbox.reader_id(context.actor.user, me.id, me.role)
    read = inbox.read_signal_ids(context.store, project.id, [reader])
    addressed = _ids_addressed_to(me, live)
    unread = [each for each in live if each.id in addressed and each.id not in read]
    if request.thread:
        thread = _existing_signal(board, request.thread).thread
        shown = [each for each in live if each.thread == thread][-MAX_READ:]
    elif request.all:
        shown = [each for each in live if each.id in addressed or me.acts_for(each.sender)][-MAX_READ:]
    else:
        shown = unread[:MAX_READ]
    new = [each.id for each in shown if each in unread]
    inbox.mark_read(context.store, project.id, [reader], [] if request.peek else new, live, context.actor)
    return Inbox([_signal_info(each, unread=each.id in new) for each in shown], len(unread))


def _ids_addressed_to(me: Worker, signals: list[Signal]) -> set[str]:
    """Return the ids of the signals that are for this worker. A person reads what is sent to their agents too."""
    sent = [each for each in signals if _has_sent(me, each)]
    recipient = inbox.Recipient(me.user, me.role, [me.id] if me.id else [each.sender.id for each in sent])
    reads_all = me.origin is Origin.PERSON and not me.id
    return {
        each.id
        for each in signals
        if recipient.is_addressee_of(each) or (reads_all and each.to.user == me.user and not recipient.has_sent(each))
    }


def _has_sent(me: Worker, signal: Signal) -> bool:
    """Return whether this worker sent it. A caller without a holder id is known only by its user, origin and role."""
    return me.is_same(signal.sender) if me.id else replace(signal.sender, id="") == me


def _live_signals(board: Board) -> list[Signal]:
    return board.store.list_records(Signal, board.project, live_at=board.at)


def _existing_signal(board: Board, id: str) -> Signal:
    if (signal := board.store.get_record(Signal, board.whole_id(Signal, id), board.project)) is None:
        raise NotFound(f"There is no signal {id!r}.", fix="Its id is given with its text.")
    return signal


def _reply_address(board: Board, earlier: Signal) -> Address:
    """Return where a reply goes: to the sender, or for one's own signal to the same recipients."""
    sender = earlier.sender
    return earlier.to if _has_sent(board.me, earlier) else Address(user=sender.user, holder=sender.id)


def _parse_address(board: Board, to: str, system: SystemStore) -> Address:
    """Return the one recipient that `to` names. Raise if it names none, or several."""
    if to.lower() in ("", EVERYONE):
        return Address()
    prefix, _, rest = to.partition(":")
    if prefix in _KINDS and rest:
        kinds, name = [prefix], rest.strip()
    else:
        kinds, name = list(_KINDS), to
    if kinds == ["session"]:
        name = complete_id(
            name, map(Candidate.of, board.store.sessions_by_prefix(name, board.project)), board.me.origin
        )
    users = _users_with_access(board, system)
    workers = _workers(board)
    roles = _known_roles(board, workers)
    candidates = _addresses_named(board, name, users, roles, workers)
    found = [address for kind in kinds for address in candidates[kind]]
    if len(found) > 1:
        options = " or ".join(dict.fromkeys(f"user:{each.user}" if each.holder else str(each) for each in found))
        raise Invalid(f"{clip(to, 60)!r} could be more than one recipient.", fix=f"Write {options}.")
    if not found:
        known = f"The users are: {', '.join(users[:30])}. The roles are: {', '.join(sorted(roles)[:30]) or 'none yet'}."
        raise NotFound(f"There is no recipient {clip(to, 60)!r} in this project.", fix=f"Write {_FORMS}. {known}")
    return found[0]


def _addresses_named(
    board: Board, name: str, users: list[str], roles: set[str], workers: set[Worker]
) -> dict[str, list[Address]]:
    """Return, for each kind of recipient, the addresses that a name may stand for."""
    user = LOCAL_USER if name == UPSTREAM_OWNER else name.lower()
    holders = sorted({worker.user for worker in workers if worker.id == name and worker.user in users})
    return {
        "user": [Address(user=user)] if user in users else [],
        "role": [Address(role=agent_role(name))] if agent_role(name) in roles else [],
        "holder": [Address(user=each, holder=name) for each in holders],
        "session": [Address(user=board.me.user, session=name)] if board.store.session(board.project, name) else [],
    }


def _known_roles(board: Board, workers: set[Worker]) -> set[str]:
    roles = {*board.store.roles(board.project), *(task.role for task in board.open_tasks)}
    return (roles | {worker.role for worker in workers}) - {""}


def _users_with_access(board: Board, system: SystemStore) -> list[str]:
    """Return the names of the users who have access to the project, and the owner's."""
    users = rights_of_users(system)
    return [*(name for name, rights in users.items() if rights.admits(board.project)), LOCAL_USER]


def _workers(board: Board) -> set[Worker]:
    """Return the workers who appear on the board's leases, signals and tasks."""
    tasks = board.tasks.values()
    return {
        *(lease.holder for lease in board.store.list_records(Lease, board.project)),
        *(signal.sender for signal in _live_signals(board)),
        *(task.by for task in tasks),
        *(task.closing.by for task in tasks if task.closing),
    }


def _signal_info(signal: Signal, *, unread: bool = False) -> SignalInfo:
    info = msgspec.convert(signal, SignalInfo, from_attributes=True)
    info.unread = unread
    return info
