"""Events: what an agent reported, and what is stored of it."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

# Within this time, an event with another's fingerprint is that event, delivered again.
REDELIVERY_WINDOW = timedelta(minutes=5)
# The key of the steps in a plan that the agent wrote for approval.
PROPOSED = "proposed"


def now() -> datetime:
    """Return the current time in UTC."""
    return datetime.now(UTC)


class Kind(StrEnum):
    """The kind of an event."""

    START = "start"
    PROMPT = "prompt"
    TOOL = "tool"
    REPLY = "reply"
    SUBAGENT = "subagent"
    COMPACTION = "compaction"
    INTERRUPT = "interrupt"
    END = "end"
    # A whole plan that the agent wrote for approval. Its outcome is OK if approved, DECLINED, or else UNKNOWN.
    PLAN = "plan"
    # What the agent wrote of the conversation so far, to stand in for it after compaction.
    SUMMARY = "summary"
    # The whole message of a git commit that the session made.
    COMMIT = "commit"
    # The agent could not go on, as at a rate limit. The title is the cause, and the text the message.
    ERROR = "error"
    # What the person had typed ahead when the transcript was read. If it is delivered, a prompt follows.
    QUEUED = "queued"
    # A person closed, reopened or renamed an episode. The text is its new status, and the title its new title.
    # With `dismisses`, the text says that a finding or a handoff is wrong or useless, or undoes that.
    EPISODE = "episode"


# The kinds whose text is an agent's own words.
WRITTEN_BY_AGENT = (Kind.REPLY, Kind.SUBAGENT, Kind.PLAN, Kind.SUMMARY, Kind.COMMIT)


class Action(StrEnum):
    """What a tool call does, whatever the agent calls the tool."""

    COMMAND = "command"
    READ = "read"
    EDIT = "edit"
    SEARCH = "search"
    PLAN = "plan"
    PLAN_STEP = "plan-step"
    QUESTION = "question"
    OTHER = "other"


class Outcome(StrEnum):
    """How a tool call ended."""

    OK = "ok"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it runs in the background, or nothing shows how it ended
    DECLINED = "declined"  # by the user
    BLOCKED = "blocked"  # by the agent's permission rules


class Progress(StrEnum):
    """The state of one step of an agent's plan."""

    PENDING = "pending"
    ACTIVE = "active"
    DONE = "done"
    DROPPED = "dropped"


class Step(Struct, frozen=True, omit_defaults=True):
    """One item of an agent's plan. A step with a key updates the earlier one with that key."""

    text: str
    progress: Progress = Progress.PENDING
    key: str = ""


class RawEvent(Struct, frozen=True, kw_only=True):
    """An event in the form that all agents share, still complete and unredacted. It is never stored."""

    kind: Kind
    session: str = ""
    folder: str = ""
    # An id of the agent's that hooks and transcripts agree on.
    key: str = ""
    # Whatever else tells a repeat from a second delivery: a turn's id, a timestamp.
    stamp: str = ""
    time: datetime | None = None
    branch: str = ""
    # What a transcript says of its repository, in case the folder is gone: the remote's URL, and the checkout that a
    # linked worktree came from.
    remote: str = ""
    main_folder: str = ""
    transcript: str = ""
    # The session whose conversation this one began as a copy of.
    forked_from: str = ""
    # The session that a fork copied this very record from.
    copied_from: str = ""
    # A fork's copy of another session's event. It is read for its private values and secrets, and not stored.
    is_copy: bool = False
    subagent: str = ""
    text: str = ""
    tool: str = ""
    action: Action = Action.OTHER
    # What the tool was pointed at: a command line, a pattern, a URL, a question.
    # Of an error it is the cause, and of a commit `HASH subject`.
    subject: str = ""
    files: tuple[str, ...] = ()
    outcome: Outcome = Outcome.OK
    exit_code: int | None = None
    plan: tuple[Step, ...] = ()
    # The whole plan, of a call that puts one to the user for approval.
    plan_text: str = ""
    # The record itself says that the person ran or typed it, or that a program or another agent sent it.
    by_user: bool = False
    by_machine: bool = False
    # A prompt that was sent while the agent worked.
    is_queued: bool = False
    # It is still in the queue, where the person can take it back.
    is_waiting: bool = False
    # It repeats an earlier prompt, to say that the person took that back.
    is_taken_back: bool = False
    # Where the agent asked for a command to run, if not in `folder`.
    workdir: str = ""
    # The end of the output is missing.
    is_cut: bool = False
    is_completion: bool = False
    is_mid_turn: bool = False
    is_in_script: bool = False
    # No hook need report it, as for a call that was refused before it ran. Its key alone keeps it from counting twice.
    needs_no_hook: bool = False
    # Of a search or an unknown tool: the texts among its arguments that may name a file.
    arguments: tuple[str, ...] = ()


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="event", tag_field="record"):
    """One thing that happened in a session, redacted and cut down to what is worth storing."""

    id: str
    project: str
    session: str
    agent: str
    kind: Kind
    time: datetime
    title: str = ""
    text: str = ""
    action: Action = Action.OTHER
    command: str = ""
    # Where the command, the session or the prompt was started, if not in the repository's root.
    folder: str = ""
    files: tuple[str, ...] = ()
    outcome: Outcome = Outcome.OK
    exit_code: int | None = None
    # `HASH subject`: of a command that made a commit and does not say so in `text`, or of a commit's message.
    commit: str = ""
    plan: tuple[Step, ...] = ()
    # A command that the person ran inside the agent.
    by_user: bool = False
    # A prompt that a program or another agent wrote, such as an approved plan.
    by_machine: bool = False
    # The id of a prompt that was taken back or, with `by_machine`, that turned out to be a program's.
    amends: str = ""
    # The id of a turn in the episode that a person changed.
    episode: str = ""
    # The id of a finding's event, or of a handoff, that agents are no longer to be told.
    dismisses: str = ""
    # It reports the end of a command that an earlier event left running.
    is_completion: bool = False
    # A reply that the agent marked as not the last of its turn.
    is_mid_turn: bool = False
    # A call that was read from the text of a script. A hook knows it by another id.
    is_in_script: bool = False
    # It is taken from the transcript, whatever hooks have reported of calls like it.
    needs_no_hook: bool = False
    subagent: str = ""
    worktree: str = ""
    branch: str = ""
    transcript: str = ""
    # Only events that came by hook have one.
    fingerprint: str = ""
    # The agent's, such as reviewer.
    role: str = ""
    # Another server captured it, and makes its session's page.
    relayed: bool = False
    # Where it sorts, if the clock had been set back and `time` would put it before earlier events.
    sort_time: Annotated[datetime, Meta(tz=True)] | None = None

    @property
    def order(self) -> datetime:
        """Return the time to compare, to tell which of two events came first."""
        return self.sort_time or self.time
