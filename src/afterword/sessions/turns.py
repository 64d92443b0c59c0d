"""Turns: what the user said, and all that the agent said and did until their next prompt."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from afterword.model.event import Outcome, Step
from afterword.sessions.findings import Finding


class PromptKind(StrEnum):
    """What a turn's prompt is, for the purpose of telling the work's goal."""

    REQUEST = "request"
    MACHINE = "machine"  # A program or another agent wrote it.
    PASTE = "paste"  # It has no words of the person's own.
    COMMAND = "command"  # A slash command alone.
    ANSWER = "answer"  # It makes sense only beside the agent's question.
    FILLER = "filler"  # Assent or a greeting; also where a session's first events have no prompt.


class UserMessage(Struct, frozen=True, omit_defaults=True):
    """Something that the user said: a prompt, an answer, or a reason for declining a call."""

    text: str
    event: str
    is_correction: bool = False
    # What a reader needs to make sense of it, such as the question that it answers.
    note: str = ""


class Plan(Struct, frozen=True):
    """A plan that the agent wrote for approval."""

    event: str
    title: str
    # Its paragraphs, each with a weight that says how much it tells.
    passages: list[tuple[str, float]]
    outcome: Outcome
    time: datetime


class Commit(Struct, frozen=True, array_like=True):
    """A git commit that a session made. Its hash is empty if git did not print it."""

    hash: str
    subject: str
    time: datetime


class Turn(Struct, kw_only=True, omit_defaults=True):
    """One turn, reduced to what episodes, handoffs and pages need. Its id is its prompt's."""

    id: str
    session: str
    # Its place among the session's turns, and the span of its events among the session's.
    number: int
    start: int
    stop: int
    started: datetime
    last_active: datetime
    branch: str = ""

    prompt: UserMessage
    prompt_kind: PromptKind
    # Empty unless the prompt names a subject.
    terms: list[str] = []
    # What else the user said in it.
    remarks: list[UserMessage] = []
    # What they typed ahead in it.
    queued: list[UserMessage] = []

    calls: int = 0
    last_calls: list[str] = []
    changed: list[str] = []
    # Those among them that it changed after its last commit, and those that it deleted.
    uncommitted: list[str] = []
    removed: list[str] = []
    reverted: list[str] = []
    # Whether it ran a command that does more than look.
    has_acted: bool = False
    read: list[str] = []
    last_edit: datetime | None = None
    commits: list[Commit] = []
    plan: Plan | None = None
    # The to-do list's steps that it set, and whether they are the whole list.
    steps: list[Step] = []
    replaces_steps: bool = False
    findings: list[Finding] = []
    dead_ends: list[str] = []
    # The calls that the user declined without a word, and those that the agent's permissions refused.
    declined: list[str] = []
    blocked: list[str] = []
    # Those that the agent asked with a tool, and got no answer to.
    questions: list[str] = []

    reply: str = ""
    reply_id: str = ""
    # Whether the agent ended it with that reply.
    is_finished: bool = False
    was_interrupted: bool = False
    # Why the agent could not go on, such as a rate limit.
    error: str = ""

    @property
    def did_work(self) -> bool:
        """Return whether it changed a file or made a commit."""
        return bool(self.changed or self.commits)
