"""What a hook tells its session of the board: signals, and leases on what it edits. It never asks a home."""

import os
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from afterword.board import inbox
from afterword.board.resources import comparable, covers
from afterword.brief.reply import RecordedCall
from afterword.memories.render import describe_origin
from afterword.model.board import Lease, Signal, Worker
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.session import Hinting, Session
from afterword.model.sharing import UPSTREAM_OWNER
from afterword.model.shown import ShownKind
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.text.fence import fenced
from afterword.text.packing import tokens
from afterword.text.strings import ago, clip, code

_LEASED, _SIGNALS = "## Leased to another", "## Signals"
_MAX_PASSED_OVER, _MAX_WORKTREES = 2000, 256
# By project and session.
_worktrees: dict[tuple[str, str], str] = {}


def bind_holders(store: ScopedStore, session: Session, holders: Sequence[str], actor: Actor) -> None:
    """Hooks do not know the bridge's holder id until a reply of ours names it."""
    if new := tuple(mark for id in dict.fromkeys(holders) if (mark := ShownKind.HOLDER.mark(id)) not in session.shown):
        with store.exclusively("notices", session.project):
            store.commit([Hinting(session.project, session.id, new)], actor)
            _passed_over(session.project, session.id).clear()


class BoardNotices:
    """The contributor that adds new signals to a hook's reply, and warns of leases on the files that were edited."""

    def __init__(self, system: SystemStore) -> None:
        self._system = system

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        if not call.wants_text:
            return ""
        edited = [path for event in call.events if _has_written(event) for path in event.files]
        notices = _SessionNotices(self._system, call.owners_store, call.project, call.session_id, now())
        is_tool = call.kind is Kind.TOOL
        return notices.tell(call.context.actor, budget_bytes, edited=edited, subagent=call.subagent, hurried=is_tool)


def _has_written(event: Event) -> bool:
    """Return whether a tool call may have changed its files. A command that failed may have written first."""
    if event.action is Action.COMMAND:
        return event.outcome not in (Outcome.DECLINED, Outcome.BLOCKED)
    return event.action is Action.EDIT and event.outcome is Outcome.OK


class _SessionNotices:
    def __init__(self, whole: SystemStore, own: ScopedStore, project: str, session: str, at: datetime) -> None:
        self._whole, self._own, self._project, self._session, self._at = whole, own, project, session, at

    def tell(self, actor: Actor, room: int, *, edited: Sequence[str] = (), subagent: str = "", hurried: bool) -> str:
        """In at most `room` bytes; the rest waits. With nothing to tell it takes one query, and one more for an edit.

        `hurried`: what was passed over before is not looked at again. A subagent is told only of leases.
        """
        # From the whole store, since a view would look up the user's name for each direct one.
        signals = [] if subagent else self._whole.unrestricted.list_records(Signal, self._project, live_at=self._at)
        touched = self._touched(edited, subagent)
        marks = {*touched, *(ShownKind.SIGNAL.mark(signal.id) for signal in signals)}
        passed_over = _passed_over(self._project, self._session)
        if not marks or (hurried and marks <= passed_over):
            return ""
        # The hooks of tool calls that run side by side must not each tell the same.
        with self._own.exclusively("notices", self._project):
            if (session := self._own.session(self._project, self._session)) is None:
                return ""
            holders = ShownKind.HOLDER.ids_in(session.shown)
            me = inbox.Recipient(self._own.visibility.name_in(self._project), actor.role, holders, session.id)
            due = {ShownKind.SIGNAL.mark(signal.id): signal for signal in self._due(me, session, signals, actor)}
            lines = {
                mark: (_LEASED, self._warning(me, lease, path))
                for mark, (lease, path) in touched.items()
                if not me.holds(lease) and mark not in session.shown
            } | {mark: (_SIGNALS, _signal_line(signal, me.user, self._at)) for mark, signal in due.items()}
            text, told = _fitted(lines, room)
            if told:
                self._own.commit([Hinting(session.project, session.id, told, tokens(text))], actor)
                read = [due[mark].id for mark in told if mark in due]
                inbox.mark_read(self._own, self._project, _readers(actor, me), read, signals, actor)
            if len(passed_over) > _MAX_PASSED_OVER:
                passed_over.clear()
            passed_over.update(marks - lines.keys(), told)
            return text

    def _touched(self, edited: Sequence[str], subagent: str) -> dict[str, tuple[Lease, str]]:
        """By its mark, each lease with one of the paths that it covers."""
        leases = self._whole.unrestricted.list_records(Lease, self._project, live_at=self._at) if edited else []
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
            session = self._own.session(*key)
            root = _worktrees[key] = session.worktree if session else ""
        return root

    def _due(self, me: inbox.Recipient, session: Session, signals: list[Signal], actor: Actor) -> list[Signal]:
        new = [each for each in signals if me.is_meant(each) and ShownKind.SIGNAL.mark(each.id) not in session.shown]
        read = inbox.read_signal_ids(self._own, self._project, _readers(actor, me) if new else [])
        return [signal for signal in new if signal.id not in read]

    def _warning(self, me: inbox.Recipient, lease: Lease, path: str) -> str:
        holder = lease.holder
        is_other = holder.user != me.user or holder.role not in ("", me.role)
        where = "" if comparable(path) == comparable(lease.resource) else f"is in {code(lease.resource)}, which "
        minutes = max(1, round((lease.expires - self._at).total_seconds() / 60))
        note = f" Its note: “{lease.note}”." if lease.note else ""
        doubt = "Your" if is_other else "Unless you took that lease yourself, your"
        return (
            f"- {code(clip(path, 300))} {where}is leased to {holder} for another {minutes} min.{note} "
            f"{doubt} edit may collide with their work."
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
    return f"- {_source(signal.sender, me)}, to {signal.to}, {ago(signal.sent, at)}, id {signal.id}{thread}:\n  {text}"


def _source(sender: Worker, me: str) -> str:
    author = {LOCAL_USER: UPSTREAM_OWNER, me: LOCAL_USER}.get(sender.user, sender.user)
    words = describe_origin(sender.origin, author, sender.role)
    return f"{words[0].upper()}{words[1:]}" + (f" (holder {sender.id})" if sender.origin is Origin.AGENT else "")


def _readers(actor: Actor, me: inbox.Recipient) -> list[str]:
    return [inbox.reader_id(actor.user, holder) for holder in me.holders]


def _fitted(lines: dict[str, tuple[str, str]], room: int) -> tuple[str, tuple[str, ...]]:
    """Whole lines, in order. Each is given by its mark, with its heading."""
    body: list[str] = []
    text, marks = "", []
    for mark, (heading, line) in lines.items():
        body += [line] if heading in body else [heading, line]
        if len((longer := fenced("\n".join(body))).encode()) > room:
            break
        text = longer
        marks.append(mark)
    return text, tuple(marks)


@lru_cache(maxsize=256)
def _passed_over(project: str, session: str) -> set[str]:
    """One set for each session, of the marks that it was told or need not be. Losing it only costs a query."""
    return set()
