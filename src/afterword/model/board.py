"""The board's records: tasks, leases, checkpoints, routines and signals."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from afterword.model.memory import LOCAL_USER, Origin
from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import clip

# How long a closed task or a settled checkpoint stays on the board.
SHOWN_FOR = timedelta(days=7)
TASK_ID = re.compile(r"t-[0-9a-f]{6}")
TASK_ID_PREFIX = re.compile(r"t-[0-9a-f]{1,5}")
# A wire format, not prose: the only channel by which a tool call's hook learns the holder id of its MCP session.
# A reply has it on a line of its own. Change it only together with `holder_line`.
HOLDER_LINE = re.compile(r"You are holder ([\w-]{1,48})\.")
# No lease is granted for more than a day. The second is for clocks that differ.
_MAX_LEASE_TIME = timedelta(days=2)
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def holder_line(holder: str) -> str:
    """Return the line that `HOLDER_LINE` parses."""
    return f"You are holder {holder}."


def new_id(letter: str) -> str:
    """Return a random id that is short, since people type it.

    A clash is a conflict like any other, and is tried again.
    """
    return f"{letter}-{secrets.token_hex(3)}"


class Worker(Struct, frozen=True):
    """An agent or a person. `user` is as the upstream server has it, and `id` is the holder id."""

    user: str
    origin: Origin
    role: str = ""
    id: str = ""

    def __str__(self) -> str:
        if self.origin is Origin.PERSON:
            who = "the owner" if self.user == LOCAL_USER else self.user
        else:
            who = "an agent" if self.user == LOCAL_USER else f"an agent of {self.user}'s"
        facts = [f"{label} {value}" for label, value in (("role", self.role), ("holder", self.id)) if value]
        return f"{who} ({', '.join(facts)})" if facts else who

    def is_same(self, other: "Worker") -> bool:
        """Return whether both have the same user and holder id. Without an id, nobody is known to be the same."""
        return bool(self.id) and (self.user, self.id) == (other.user, other.id)

    def acts_for(self, holder: "Worker") -> bool:
        """Return whether this worker may act as the holder: by its id, or without one by its user and role."""
        if self.id:
            return self.is_same(holder)
        return self.user == holder.user and (self.origin is Origin.PERSON or self.role == holder.role)


class TaskState(StrEnum):
    BLOCKED = "blocked"
    READY = "ready"
    ACTIVE = "active"
    DONE = "done"
    CANCELLED = "cancelled"


class Closing(Struct, frozen=True):
    """How a task was closed, by whom and when."""

    state: TaskState
    by: Worker
    at: datetime
    result: str = ""


class Task(VersionedRecord, frozen=True, kw_only=True, tag="task"):
    """A piece of work on the board.

    Whether an open one is blocked, ready or active is never stored, so it cannot be out of date.
    """

    title: str
    text: str = ""
    priority: int = 5
    role: str = ""
    # Ids of tasks, and of checkpoints.
    needs: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    routine: str = ""
    by: Worker
    created: datetime
    closing: Closing | None = None
    changed: datetime | None = None

    @property
    def live_until(self) -> datetime | None:
        return self.closing.at + SHOWN_FOR if self.closing else None

    @property
    def audit_text(self) -> str:
        return f"{self.closing.state if self.closing else 'open'}: {clip(self.title, 100)}"


class Lease(VersionedRecord, frozen=True, kw_only=True, tag="lease"):
    """A claim on a resource for a limited time. A resource has one such record, which each new lease replaces."""

    resource: str
    holder: Worker
    note: str = ""
    taken: datetime
    expires: datetime
    # `released` or `broken`.
    ended: str = ""

    @property
    def live_until(self) -> datetime:
        # Not the time of its release, which a relay's clock may not have reached.
        return _LONG_AGO if self.ended else self.expires

    def is_held(self, at: datetime) -> bool:
        """Return whether the lease is in force.

        One that was granted before the clock was set back is not, or it might last for years.
        """
        return at < self.live_until <= at + _MAX_LEASE_TIME

    @property
    def audit_text(self) -> str:
        return f"{clip(self.resource, 100)}, {self.ended or f'held by {self.holder}'}"


class CheckpointKind(StrEnum):
    CI = "ci"
    APPROVAL = "approval"
    DEPLOY = "deploy"
    EXTERNAL = "external"
    TIMER = "timer"


class CheckpointState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


class Verdict(Struct, frozen=True):
    """The result of a checkpoint, with who gave it and when."""

    state: CheckpointState
    by: Worker
    at: datetime
    note: str = ""


class Checkpoint(VersionedRecord, frozen=True, kw_only=True, tag="checkpoint"):
    """A condition that tasks wait for, such as a CI run, an approval or a timer."""

    title: str
    type: CheckpointKind
    # When a timer passes.
    due: datetime | None = None
    by: Worker
    created: datetime
    verdict: Verdict | None = None
    changed: datetime | None = None

    def state(self, at: datetime) -> CheckpointState:
        """Return the checkpoint's state at a time. Without a verdict, a timer passes when it is due."""
        if self.verdict:
            return self.verdict.state
        return CheckpointState.PASSED if self.due and self.due <= at else CheckpointState.PENDING

    @property
    def live_until(self) -> datetime | None:
        settled = self.verdict.at if self.verdict else self.due
        return settled + SHOWN_FOR if settled else None

    @property
    def audit_text(self) -> str:
        return f"{self.type}, {self.verdict.state if self.verdict else 'set'}: {clip(self.title, 100)}"


class RoutineStep(Struct, frozen=True, kw_only=True):
    """The template for one task of a routine."""

    key: str
    title: str
    text: str = ""
    priority: int = 5
    role: str = ""
    # Keys of other steps.
    needs: tuple[str, ...] = ()
    gate: CheckpointKind | None = None
    wait_seconds: int | None = None


class Routine(VersionedRecord, frozen=True, kw_only=True, tag="routine"):
    """A reusable set of steps from which tasks are made. Its id is its name."""

    steps: tuple[RoutineStep, ...]
    by: Worker
    removed: bool = False
    changed: datetime | None = None

    @property
    def live_until(self) -> datetime | None:
        return _LONG_AGO if self.removed else None

    @property
    def audit_text(self) -> str:
        return "removed" if self.removed else f"defined as {clip(', '.join(step.key for step in self.steps), 100)}"


class Address(Struct, frozen=True):
    """The recipient of a signal: everyone, if all fields are empty. A holder or a session comes with its user."""

    user: str = ""
    role: str = ""
    holder: str = ""
    session: str = ""

    def __str__(self) -> str:
        kind = next((kind for kind in ("session", "holder", "role", "user") if getattr(self, kind)), "")
        return f"{kind}:{getattr(self, kind)}" if kind else "everyone"


class Signal(VersionedRecord, frozen=True, kw_only=True, tag="signal"):
    """A message on the board, which expires."""

    text: str
    sender: Worker
    to: Address
    # The id of its first signal.
    thread: str
    sent: datetime
    expires: datetime

    @property
    def live_until(self) -> datetime:
        return self.expires

    @property
    def audience(self) -> tuple[str, ...]:
        return (self.sender.user, self.to.user) if self.to.user else ()

    @property
    def audit_text(self) -> str:
        return f"from {self.sender.user} to {self.to.user or self.to}"


class ReadReceipt(VersionedRecord, frozen=True, kw_only=True, tag="receipt"):
    """The live signals that one reader has read. Each server keeps its own."""

    read: tuple[str, ...]


# What an upstream server that has lost them gets back from its relays.
# `changed` is by the upstream server's clock, and tells which copy is newer.
RecoverableRecord = Task | Checkpoint | Routine
# What a project's upstream server stores, and its relays cache.
BoardRecord = Task | Lease | Checkpoint | Routine | Signal
