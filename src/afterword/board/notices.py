"""Adds the board's notices to a hook's reply: new signals, and others' leases on files that the session edits.

It reads only the local store, and never calls an upstream server.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial

from afterword.board import inbox
from afterword.board.resources import comparable, covers
from afterword.brief.rendered import Piece, cut_into_parts
from afterword.brief.reply import RecordedCall
from afterword.memories.render import describe_origin
from afterword.model.board import Lease, Signal, Worker
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.session import Hinting, Session
from afterword.model.sharing import UPSTREAM_OWNER
from afterword.model.shown import ShownKind
from afterword.model.telling import Part, PartKind, Telling, TellingKind, text_of
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.text.fence import fenced
from afterword.text.items import Source
from afterword.text.packing import estimate_tokens
from afterword.text.strings import ago, clip, code

_LEASES_HEADING = "## Leased to another"
_SIGNALS_HEADING = "## Signals"
_LEASE_WHY = "The agent changed a file that another had leased."
_SIGNAL_WHY = "This signal on the board was for the session, and unread."
_MAX_HANDLED_MARKS = 2000
_MAX_WORKTREES = 256
# By project and session.
_worktrees: dict[tuple[str, str], str] = {}


def bind_holders(store: ScopedStore, session: Session, holders: Sequence[str], actor: Actor) -> None:
    """Record that these holder ids are the session's. Hooks do not know the bridge's until a reply of ours names it."""
    marks = map(ShownKind.HOLDER.mark, dict.fromkeys(holders))
    new = tuple(mark for mark in marks if mark not in session.shown)
    if new:
        with store.exclusively("notices", session.project):
            store.commit([Hinting(session.project, session.id, new)], actor)
            _handled_marks(session.project, session.id).clear()


class BoardNotices:
    """The contributor that adds new signals to a hook's reply, and warns of leases on the files that were edited."""

    def __init__(self, system: SystemStore) -> None:
        self._system = system

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        """Return the notices for this call, and record them as shown."""
        if not call.wants_text:
            return ""
        edited = [path for event in call.events if _has_written(event) for path in event.files]
        tellings = partial(call.tellings, TellingKind.NOTICE)
        notices = _SessionNotices(
            self._system.unrestricted, call.owners_store, call.project, call.session_id, now(), tellings
        )
        is_tool = call.kind is Kind.TOOL
        return notices.deliver(
            call.context.actor, budget_bytes, edited=edited, subagent=call.subagent, skip_handled=is_tool
        )


def _has_written(event: Event) -> bool:
    """Return whether a tool call may have changed its files. A command that failed may have written first."""
    if event.action is Action.COMMAND:
        return event.outcome not in (Outcome.DECLINED, Outcome.BLOCKED)
    return event.action is Action.EDIT and event.outcome is Outcome.OK


class _SessionNotices:
    """One session's notices at one moment. Each has a mark, which the session keeps once it was shown."""

    def __init__(
        self,
        unrestricted: ScopedStore,
        store: ScopedStore,
        project: str,
        session: str,
        at: datetime,
        tellings: Callable[[Sequence[Part]], list[Telling]],
    ) -> None:
        self._unrestricted, self._store, self._tellings = unrestricted, store, tellings
        self._project, self._session, self._at = project, session, at

    def deliver(
        self, actor: Actor, budget_bytes: int, *, edited: Sequence[str] = (), subagent: str = "", skip_handled: bool
    ) -> str:
        """Return the notices that fit the budget, and record them as shown. The rest wait.

        With nothing to show it takes one query, and one more for an edit. With `skip_handled`, what was handled before
        is not looked at again. A subagent is shown only leases.
        """
        # Unrestricted, since a user's view would look up the user's name for each direct signal.
        signals = [] if subagent else self._unrestricted.list_records(Signal, self._project, live_at=self._at)
        leased = self._leases_on(edited, subagent)
        marks = {*leased, *(ShownKind.SIGNAL.mark(signal.id) for signal in signals)}
        handled = _handled_marks(self._project, self._session)
        if not marks or (skip_handled and marks <= handled):
            return ""
        # The hooks of tool calls that run side by side must not each show the same.
        with self._store.exclusively("notices", self._project):
            if (session := self._store.session(self._project, self._session)) is None:
                return ""
            holders = ShownKind.HOLDER.ids_in(session.shown)
            me = inbox.Recipient(self._store.visibility.name_in(self._project), actor.role, holders, session.id)
            unread = {ShownKind.SIGNAL.mark(signal.id): signal for signal in self._unread(me, session, signals, actor)}
            lines = {
                mark: (
                    _LEASES_HEADING,
                    (self._lease_line(me, lease, path), Source(PartKind.NOTICE, lease.id, _LEASE_WHY)),
                )
                for mark, (lease, path) in leased.items()
                if not me.holds(lease) and mark not in session.shown
            }
            lines |= {
                mark: (
                    _SIGNALS_HEADING,
                    (_signal_line(signal, me.user, self._at), Source(PartKind.NOTICE, signal.id, _SIGNAL_WHY)),
                )
                for mark, signal in unread.items()
            }
            parts, shown = _fit_lines(lines, budget_bytes)
            text = text_of(parts)
            if shown:
                hinting = Hinting(session.project, session.id, shown, estimate_tokens(text))
                self._store.commit([hinting, *self._tellings(parts)], actor)
                read = [unread[mark].id for mark in shown if mark in unread]
                inbox.mark_read(self._store, self._project, _reader_ids(actor, me), read, signals, actor)
            if len(handled) > _MAX_HANDLED_MARKS:
                handled.clear()
            handled.update(marks - lines.keys(), shown)
            return text

    def _leases_on(self, edited: Sequence[str], subagent: str) -> dict[str, tuple[Lease, str]]:
        """Return, by its mark, each lease on an edited file, with one of the paths that it covers."""
        leases = self._unrestricted.list_records(Lease, self._project, live_at=self._at) if edited else []
        if leases and (root := self._worktree()):
            edited = [_without_symlinks(root, path) for path in edited]
        return {
            ShownKind.LEASE.mark(f"{lease.id}:{lease.taken.timestamp()}:{subagent}"): (lease, path)
            for lease in leases
            for path in edited
            if _is_leased(lease, path) and lease.is_held(self._at)
        }

    def _worktree(self) -> str:
        """Return the session's checkout. It is looked up once, since it never changes."""
        key = (self._project, self._session)
        if (root := _worktrees.get(key)) is None:
            if len(_worktrees) > _MAX_WORKTREES:
                _worktrees.clear()
            session = self._store.session(*key)
            root = _worktrees[key] = session.worktree if session else ""
        return root

    def _unread(self, me: inbox.Recipient, session: Session, signals: list[Signal], actor: Actor) -> list[Signal]:
        """Return the signals for this session that it has neither been shown nor read."""
        new = [
            each for each in signals if me.is_addressee_of(each) and ShownKind.SIGNAL.mark(each.id) not in session.shown
        ]
        read = inbox.read_signal_ids(self._store, self._project, _reader_ids(actor, me) if new else [])
        return [signal for signal in new if signal.id not in read]

    def _lease_line(self, me: inbox.Recipient, lease: Lease, path: str) -> str:
        holder = lease.holder
        is_other = holder.user != me.user or holder.role not in ("", me.role)
        where = "" if comparable(path) == comparable(lease.resource) else f"is in {code(lease.resource)}, which "
        minutes = max(1, round((lease.expires - self._at).total_seconds() / 60))
        note = f" Its note: “{lease.note}”." if lease.note else ""
        opening = "Your" if is_other else "Unless you took that lease yourself, your"
        return (
            f"- {code(clip(path, 300))} {where}is leased to {holder} for another {minutes} min.{note} "
            f"{opening} edit may collide with their work."
        )


def _without_symlinks(root: str, path: str) -> str:
    """Return the path as a lease would have it."""
    real = os.path.realpath(os.path.join(root, path))
    return os.path.relpath(real, root) if real.startswith(f"{root}/") else path


def _is_leased(lease: Lease, path: str) -> bool:
    if path.startswith("/"):  # The edit is known to be outside the repository.
        return f"{path}/".startswith(f"{lease.resource}/")
    return covers(lease.resource, path)


def _signal_line(signal: Signal, me: str, at: datetime) -> str:
    thread = f", in the thread {signal.thread}" if signal.thread != signal.id else ""
    text = signal.text.replace("\n", "\n  ")
    sender = _describe_sender(signal.sender, me)
    return f"- {sender}, to {signal.to}, {ago(signal.sent, at)}, id {signal.id}{thread}:\n  {text}"


def _describe_sender(sender: Worker, me: str) -> str:
    """Describe a signal's sender, as the user `me` would name them."""
    author = {LOCAL_USER: UPSTREAM_OWNER, me: LOCAL_USER}.get(sender.user, sender.user)
    words = describe_origin(sender.origin, author, sender.role)
    return f"{words[0].upper()}{words[1:]}" + (f" (holder {sender.id})" if sender.origin is Origin.AGENT else "")


def _reader_ids(actor: Actor, me: inbox.Recipient) -> list[str]:
    return [inbox.reader_id(actor.user, holder) for holder in me.holders]


def _fit_lines(lines: Mapping[str, tuple[str, Piece]], budget_bytes: int) -> tuple[tuple[Part, ...], tuple[str, ...]]:
    """Return as many whole lines as fit, in order and fenced, and their marks.

    `lines` has a heading and a line for each mark.
    """
    body: list[Piece] = []
    text, marks = "", []
    for mark, (heading, line) in lines.items():
        added = [line] if (heading, None) in body else [(heading, None), line]
        longer = fenced("\n".join(each for each, _ in body + added))
        if len(longer.encode()) > budget_bytes:
            break
        text = longer
        body += added
        marks.append(mark)
    return cut_into_parts(text, body), tuple(marks)


@lru_cache(maxsize=256)
def _handled_marks(project: str, session: str) -> set[str]:
    """Return the session's mutable set of marks that it was shown or need not be. Losing it only costs a query."""
    return set()
