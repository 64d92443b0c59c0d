"""The board: what agents that work side by side tell each other."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from afterword.model.memory import LOCAL_USER, Origin
from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import clip

# How long what is over stays on the board.
SHOWN_FOR = timedelta(days=7)
TASK_ID = re.compile(r"t-[0-9a-f]{6}")
# A wire format, not prose: the only channel by which a tool call's hook learns the holder id of its MCP session.
# A reply has it on a line of its own. Change it only together with `holder_line`.
HOLDER_LINE = re.compile(r"You are holder ([\w-]{1,48})\.")
# No lease is granted for more than a day. The second is for clocks that differ.
_FURTHEST_EXPIRY = timedelta(days=2)
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def holder_line(holder: str) -> str:
    """Return the line that `HOLDER_LINE` parses."""
    return f"You are holder {holder}."


def new_id(letter: str) -> str:
    """Short, since people type it. A clash is a conflict like any other, and is tried again."""
    return f"{letter}-{secrets.token_hex(3)}"


class Worker(Struct, frozen=True):
    """An agent or a person. `user` is as the project's home has it, and `id` is the holder id."""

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
        """Without an id, nobody is known to be the same."""
        return bool(self.id) and (self.user, self.id) == (other.user, other.id)

    def acts_for(self, holder: "Worker") -> bool:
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
    state: TaskState
    by: Worker
    at: datetime
    result: str = ""


class Task(VersionedRecord, frozen=True, kw_only=True, tag="task"):
    """Whether an open one is blocked, ready or active is never stored, so it cannot be out of date."""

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
    def ends(self) -> datetime | None:
        return self.closing.at + SHOWN_FOR if self.closing else None

    @property
    def for_audit(self) -> str:
        return f"{self.closing.state if self.closing else 'open'}: {clip(self.title, 100)}"


class Lease(VersionedRecord, frozen=True, kw_only=True, tag="lease"):
    """A resource has one such card, which each new lease on it replaces."""

    resource: str
    holder: Worker
    note: str = ""
    taken: datetime
    expires: datetime
    # `released` or `broken`.
    ended: str = ""

    @property
    def ends(self) -> datetime:
        # Not the time of its release, which a relay's clock may not have reached.
        return _LONG_AGO if self.ended else self.expires

    def is_held(self, at: datetime) -> bool:
        """One that was granted before the clock was set back might otherwise last for years."""
        return at < self.ends <= at + _FURTHEST_EXPIRY

    @property
    def for_audit(self) -> str:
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
    state: CheckpointState
    by: Worker
    at: datetime
    note: str = ""


class Checkpoint(VersionedRecord, frozen=True, kw_only=True, tag="checkpoint"):
    title: str
    type: CheckpointKind
    # When a timer passes.
    due: datetime | None = None
    by: Worker
    created: datetime
    verdict: Verdict | None = None
    changed: datetime | None = None

    def state(self, at: datetime) -> CheckpointState:
        if self.verdict:
            return self.verdict.state
        return CheckpointState.PASSED if self.due and self.due <= at else CheckpointState.PENDING

    @property
    def ends(self) -> datetime | None:
        return over + SHOWN_FOR if (over := self.verdict.at if self.verdict else self.due) else None

    @property
    def for_audit(self) -> str:
        return f"{self.type}, {self.verdict.state if self.verdict else 'set'}: {clip(self.title, 100)}"


class RoutineStep(Struct, frozen=True, kw_only=True):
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
    """Its id is its name."""

    steps: tuple[RoutineStep, ...]
    by: Worker
    removed: bool = False
    changed: datetime | None = None

    @property
    def ends(self) -> datetime | None:
        return _LONG_AGO if self.removed else None

    @property
    def for_audit(self) -> str:
        return "removed" if self.removed else f"defined as {clip(', '.join(step.key for step in self.steps), 100)}"


class Address(Struct, frozen=True):
    """With nothing, everyone. A holder or a session comes with its user."""

    user: str = ""
    role: str = ""
    holder: str = ""
    session: str = ""

    def __str__(self) -> str:
        kind = next((kind for kind in ("session", "holder", "role", "user") if getattr(self, kind)), "")
        return f"{kind}:{getattr(self, kind)}" if kind else "everyone"


class Signal(VersionedRecord, frozen=True, kw_only=True, tag="signal"):
    text: str
    sender: Worker
    to: Address
    # The id of its first signal.
    thread: str
    sent: datetime
    expires: datetime

    @property
    def ends(self) -> datetime:
        return self.expires

    @property
    def audience(self) -> tuple[str, ...]:
        return (self.sender.user, self.to.user) if self.to.user else ()

    @property
    def for_audit(self) -> str:
        return f"from {self.sender.user} to {self.to.user or self.to}"


class ReadReceipt(VersionedRecord, frozen=True, kw_only=True, tag="receipt"):
    """The live signals that one reader has read. Each server keeps its own."""

    read: tuple[str, ...]


# What a home that has lost them gets back from its relays. `changed` is by the home's clock, and tells the newer copy.
RecoverableRecord = Task | Checkpoint | Routine
# What a project's home keeps, and its relays cache.
BoardRecord = Task | Lease | Checkpoint | Routine | Signal
