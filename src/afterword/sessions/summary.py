"""Summarises a session from its events alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from afterword.model.event import PROPOSED, Action, Event, Kind, Outcome, Progress, Step
from afterword.model.speaker import apply_amendments
from afterword.sessions.command_log import CommandLog, Failure, Target
from afterword.text import prose
from afterword.text.strings import clip, code

_MAX_GOAL_CHARS = 1800
_MAX_REQUEST_CHARS = 500
NOT_TYPED = "not typed by the user"
T = TypeVar("T")


class UserMessage(NamedTuple):
    """Something that the user said, other than the goal."""

    text: str
    is_correction: bool = False


@dataclass
class Summary:
    """The state of a session's work: its goal, what was done, and what is left."""

    goal: str = ""
    # Whether a program or another agent wrote the goal.
    is_goal_by_machine: bool = False
    # All else that the user said, in order.
    messages: list[UserMessage] = field(default_factory=list)
    # The newest prompt after the goal that asks for something new.
    latest_request: str = ""
    # What the agent was working on, if it stopped before the end of its turn.
    unanswered: str = ""
    changed: Counter[str] = field(default_factory=Counter)
    read: Counter[str] = field(default_factory=Counter)
    failing: list[Failure] = field(default_factory=list)
    passed: list[Target] = field(default_factory=list)
    passing_checks: list[str] = field(default_factory=list)
    dead_ends: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    plan: list[Step] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    last_reply: str = ""
    last_reply_id: str = ""
    # Whether the user has spoken since.
    reply_is_older: bool = False
    # The last tool calls since that reply.
    last_calls: list[str] = field(default_factory=list)
    stated_next_step: str = ""
    # What subagents reported.
    findings: list[str] = field(default_factory=list)
    # Whether the user began by asking to continue earlier work.
    carries_on: bool = False
    calls: int = 0

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self.plan if step.progress is not Progress.DONE]

    @property
    def is_unfinished(self) -> bool:
        """Return whether a failure, a step, a turn or a question to the user is still open."""
        is_waiting = any(not prose.is_offer(question) for question in self.questions)
        return bool(self.failing or self.open_steps or self.unanswered or self.stated_next_step) or is_waiting

    @property
    def is_brief_lookup(self) -> bool:
        """Return whether the session only looked something up: a prompt or two, answered, and no change."""
        if self.changed or self.failing or self.plan or self.commits or self.carries_on:
            return False
        if len(self.messages) > 1 or any(each.is_correction for each in self.messages):
            return False
        return not self.unanswered or not self.subject or prose.is_question(self.subject)

    @property
    def is_too_slight_for_handoff(self) -> bool:
        """Return whether the session did so little that an earlier, finished one is the better handoff."""
        return self.is_brief_lookup and self.calls <= (10 if prose.is_question(self.subject) else 2)

    @property
    def subject(self) -> str:
        """Return the goal or, without one, the first thing that the user said."""
        return self.goal or next((each.text for each in self.messages), "")


def summarise(events: Iterable[Event]) -> Summary:
    """Return the summary of a session's events, which must be in order."""
    builder = _SummaryBuilder()
    for event in apply_amendments(events):
        builder.add(event)
    return builder.finish()


class _SummaryBuilder:
    """Builds a summary one event at a time."""

    def __init__(self) -> None:
        self.summary = Summary()
        self.commands = CommandLog()
        self.turn = 0
        self.first_paste = ""
        self.was_stopped = False
        # The tool call that the user declined, and the failure of a command that they ran, in this turn.
        self.declined = ""
        self.user_failure = ""
        self.last_kind: Kind | None = None
        self.reply = ""
        self.blocked: list[str] = []

    def add(self, event: Event) -> None:
        if event.kind is Kind.TOOL:
            self._add_tool_call(event)
        elif event.kind is Kind.SUBAGENT:
            self.summary.findings.append(clip(event.text, 300))
        elif event.subagent:
            return
        elif event.kind is Kind.PROMPT and event.by_machine:
            self._add_machine_prompt(event)
        elif event.kind is Kind.PROMPT:
            self._add_prompt(event)
        elif event.kind is Kind.REPLY and event.text:
            self._add_reply(event)
        elif event.kind is Kind.INTERRUPT:
            self.was_stopped = True
        is_in_passing = event.subagent or event.by_user or event.action in (Action.PLAN, Action.PLAN_STEP)
        if event.kind in (Kind.PROMPT, Kind.REPLY, Kind.INTERRUPT, Kind.TOOL) and not is_in_passing:
            self.last_kind = event.kind

    def _add_prompt(self, event: Event) -> None:
        """Start a turn, and keep the prompt unless it is mere filler."""
        summary = self.summary
        asked = prose.questions(self.reply)[-1:] if self.last_kind is Kind.REPLY else []
        text, has_own_words = prose.summarise_prompt(
            event.text, _MAX_REQUEST_CHARS if summary.goal else _MAX_GOAL_CHARS
        )
        is_correction = self.turn > 0 and has_own_words and (self.was_stopped or prose.is_correction(text))
        notes = self._prompt_notes(event, text)
        self._start_turn()
        if not summary.goal and prose.asks_to_continue(text):
            summary.carries_on = True
        is_answer = bool(asked) and prose.is_answer(text)
        if is_answer:
            notes.append(f"in answer to “{clip(asked[0], 160)}”")
        elif not text or prose.is_filler(text):
            return
        message = UserMessage(f"{text} ({'; '.join(notes)})" if notes else text, is_correction)
        if not summary.goal:
            self._add_opening_message(message, text, has_own_words=has_own_words)
            return
        summary.messages.append(message)
        if not (is_correction or is_answer or prose.extends_last_request(text)):
            summary.latest_request = text

    def _add_machine_prompt(self, event: Event) -> None:
        """Start a turn whose prompt may be the goal or the latest request, but is nothing that the user said."""
        summary = self.summary
        text = prose.summarise_prompt(event.text, _MAX_REQUEST_CHARS if summary.goal else _MAX_GOAL_CHARS)[0]
        self._start_turn()
        if prose.is_filler(text):
            return
        if summary.goal:
            summary.latest_request = f"({NOT_TYPED}, id {event.id}) {text}"
        else:
            summary.goal = f"{text} ({NOT_TYPED}, id {event.id})"
            summary.is_goal_by_machine = True

    def _prompt_notes(self, event: Event, text: str) -> list[str]:
        """Return what a reader needs to make sense of a prompt: where its full text is, and what came just before."""
        notes = []
        if "…" in text or "[pasted " in text:
            notes.append(f"in full: id {event.id}")
        if self.declined:
            notes.append(f"after declining {self.declined}")
        if self.user_failure:
            notes.append(f"just after {self.user_failure}")
        return notes

    def _start_turn(self) -> None:
        self.turn += 1
        self.was_stopped = False
        self.declined = ""
        self.user_failure = ""
        self.summary.questions = []
        self.summary.reply_is_older = True

    def _add_opening_message(self, message: UserMessage, text: str, *, has_own_words: bool) -> None:
        """Make the message the goal, unless its `text` is only a paste or a slash command."""
        summary = self.summary
        if has_own_words and not _is_bare_command(text):
            summary.goal = message.text
            summary.messages = [each for each in summary.messages if not _is_bare_command(each.text)]
        else:
            summary.messages.append(message)
            if not has_own_words:
                self.first_paste = message.text

    def _add_reply(self, event: Event) -> None:
        self.reply = event.text
        self.was_stopped = False
        self.user_failure = ""
        self.summary.last_calls = []
        self.summary.last_reply_id = event.id
        self.summary.reply_is_older = False
        self.summary.dead_ends += prose.dead_ends(event.text)

    def _add_tool_call(self, event: Event) -> None:
        summary = self.summary
        summary.calls += 1
        if self.first_paste and not summary.goal:  # The agent took the paste for its task.
            summary.goal = f"Not stated: the user only sent {self.first_paste}"
            summary.messages = [each for each in summary.messages if each.text != self.first_paste]
        if event.action not in (Action.PLAN, Action.PLAN_STEP):
            outcome = "" if event.outcome is Outcome.OK else f" ({event.outcome})"
            summary.last_calls = [*summary.last_calls[-3:], code(event.title or event.text, 100) + outcome]
        if event.outcome is Outcome.DECLINED:
            self._add_declined_call(event)
        elif event.action is Action.QUESTION:
            self._add_question(event)
        elif event.outcome is Outcome.BLOCKED:
            self.blocked.append(code(event.title.removeprefix("$ "), 60))
        elif event.action is Action.COMMAND:
            self._add_command(event)
        elif event.outcome is Outcome.OK:
            self._add_successful_call(event)

    def _add_question(self, event: Event) -> None:
        """Record the user's answer to a question that the agent asked with a tool, or else the open question."""
        if event.outcome is Outcome.OK:
            self.summary.messages.append(
                UserMessage(f"{clip(event.text, 200)} (in answer to “{clip(event.title, 200)}”)")
            )
        else:
            self.summary.questions.append(event.title)

    def _add_command(self, event: Event) -> None:
        if event.files and event.outcome in (Outcome.OK, Outcome.UNKNOWN) and not event.is_completion:
            self._add_edit(event)
        for path in self.commands.add_command(event, self.turn):
            if self.summary.changed.pop(path, None):
                self.summary.dead_ends.append(f"The changes to {path} were reverted")
        if event.by_user:
            self.user_failure = self.commands.last_failure()

    def _add_successful_call(self, event: Event) -> None:
        """Record an edit, a read or a change of plan."""
        summary = self.summary
        if event.action is Action.EDIT:
            self._add_edit(event)
        elif event.action is Action.READ:
            summary.read.update(event.files)
        elif event.plan and not event.subagent:
            summary.plan = list(event.plan) if event.action is Action.PLAN else _with_step(summary.plan, event.plan[0])

    def _add_edit(self, event: Event) -> None:
        self.summary.changed.update(event.files)
        self.commands.add_edit(event)

    def _add_declined_call(self, event: Event) -> None:
        """Record that the user declined a tool call. A reason that they gave counts as a correction."""
        what = code(event.title.removeprefix("$ "), 80)
        if event.text:
            self.summary.messages.append(
                UserMessage(f"{clip(event.text, _MAX_REQUEST_CHARS)} (on declining {what})", True)
            )
        else:
            self.was_stopped = True
            self.declined = self.declined or what

    def finish(self) -> Summary:
        """Work out what is left open after the last event, and return the summary."""
        summary, commands = self.summary, self.commands
        commands.close(self.turn)
        summary.failing = commands.failing
        summary.passed = commands.passed
        summary.commits = commands.commits
        summary.passing_checks = list(commands.passing_checks.values())
        summary.dead_ends += commands.given_up
        if self.blocked:
            summary.dead_ends.append(
                f"Refused by the agent's permissions: {', '.join(unique_keep_last(self.blocked)[:4])}"
            )
        if self.declined:
            summary.dead_ends.append(f"The user declined {self.declined}")
        summary.dead_ends = unique_keep_last(summary.dead_ends)
        summary.messages = unique_keep_last(summary.messages)
        summary.last_reply = self.reply
        if self.last_kind is Kind.REPLY and not self.reply.rstrip().endswith(":"):
            summary.questions += prose.questions(self.reply)
            summary.stated_next_step = prose.stated_next_step(self.reply)
            # Nothing ticks off the steps of a plan that was only proposed.
            summary.plan = [step for step in summary.plan if not (step.key == PROPOSED and summary.changed)]
        elif self.turn:
            summary.unanswered = "the latest request" if summary.latest_request else "the goal"
            # What it said before the last prompt, or has acted on since, is not about what comes next.
            if self.last_kind is not Kind.PROMPT and len(summary.last_calls) <= 1:
                intent = "" if summary.last_calls else prose.stated_intent(self.reply)
                summary.stated_next_step = prose.stated_next_step(self.reply) or intent
        return summary


def _is_bare_command(text: str) -> bool:
    return text.startswith("/") and " " not in text


def _with_step(plan: list[Step], step: Step) -> list[Step]:
    """Return the plan with a step added, or updated if it has one with the same key."""
    if not any(each.key == step.key for each in plan) or not step.key:
        return [*plan, step] if step.text else plan
    return [Step(step.text or each.text, step.progress, step.key) if each.key == step.key else each for each in plan]


def unique_keep_last(items: list[T]) -> list[T]:
    """Return the items without repeats, each in the place where it came last."""
    return list(dict.fromkeys(reversed(items)))[::-1]
