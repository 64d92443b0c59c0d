"""Where a session stands, worked out from its events alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from afterword.model.event import PROPOSED, Action, Event, Kind, Outcome, Progress, Step
from afterword.sessions.command_log import CommandLog, Failure, Target
from afterword.text import prose
from afterword.text.strings import clip, code

_GOAL_LENGTH = 1800
_REQUEST_LENGTH = 500
T = TypeVar("T")


class Said(NamedTuple):
    text: str
    is_correction: bool = False


@dataclass
class Summary:
    goal: str = ""
    # All else that the user said, in order.
    said: list[Said] = field(default_factory=list)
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
    # Since that reply.
    last_calls: list[str] = field(default_factory=list)
    stated_next_step: str = ""
    findings: list[str] = field(default_factory=list)
    carries_on: bool = False
    calls: int = 0

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self.plan if step.progress is not Progress.DONE]

    @property
    def is_unfinished(self) -> bool:
        is_waiting = any(not prose.is_offer(question) for question in self.questions)
        return bool(self.failing or self.open_steps or self.unanswered or self.stated_next_step) or is_waiting

    @property
    def only_read(self) -> bool:
        """A prompt or two that were answered, or were plain questions, and changed nothing."""
        if self.changed or self.failing or self.plan or self.commits or self.carries_on:
            return False
        if len(self.said) > 1 or any(each.is_correction for each in self.said):
            return False
        return not self.unanswered or not self.subject or prose.is_question(self.subject)

    @property
    def is_aside(self) -> bool:
        """So slight that even finished work is the better handoff."""
        return self.only_read and self.calls <= (10 if prose.is_question(self.subject) else 2)

    @property
    def subject(self) -> str:
        return self.goal or next((each.text for each in self.said), "")


def summarise(events: Iterable[Event]) -> Summary:
    reader = _Reader()
    for event in events:
        reader.take(event)
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self.summary = Summary()
        self.commands = CommandLog()
        self.turn = 0
        self.first_paste = ""
        self.was_stopped = False
        self.declined = ""
        self.user_ran = ""
        self.last_kind: Kind | None = None
        self.reply = ""
        self.blocked: list[str] = []

    def take(self, event: Event) -> None:
        if event.kind is Kind.TOOL:
            self._tool(event)
        elif event.kind is Kind.SUBAGENT:
            self.summary.findings.append(clip(event.text, 300))
        elif event.subagent:
            return
        elif event.kind is Kind.PROMPT:
            self._prompt(event)
        elif event.kind is Kind.REPLY and event.text:
            self.reply, self.summary.last_calls, self.was_stopped = event.text, [], False
            self.summary.last_reply_id, self.summary.reply_is_older, self.user_ran = event.id, False, ""
            self.summary.dead_ends += prose.dead_ends(event.text)
        elif event.kind is Kind.INTERRUPT:
            self.was_stopped = True
        is_in_passing = event.subagent or event.by_user or event.action in (Action.PLAN, Action.PLAN_STEP)
        if event.kind in (Kind.PROMPT, Kind.REPLY, Kind.INTERRUPT, Kind.TOOL) and not is_in_passing:
            self.last_kind = event.kind

    def _prompt(self, event: Event) -> None:
        summary = self.summary
        asked = prose.questions(self.reply)[-1:] if self.last_kind is Kind.REPLY else []
        text, has_own_words = prose.request(event.text, _REQUEST_LENGTH if summary.goal else _GOAL_LENGTH)
        is_correction = self.turn > 0 and has_own_words and (self.was_stopped or prose.is_correction(text))
        notes = []
        if "…" in text or "[pasted " in text:
            notes.append(f"in full: id {event.id}")
        if self.declined:
            notes.append(f"after declining {self.declined}")
        if self.user_ran:
            notes.append(f"just after {self.user_ran}")
        self.turn += 1
        self.was_stopped, self.declined, self.user_ran = False, "", ""
        summary.questions, summary.reply_is_older = [], True
        summary.carries_on |= not summary.goal and prose.asks_to_carry_on(text)
        if is_answer := bool(asked) and prose.is_answer(text):
            notes.append(f"in answer to “{clip(asked[0], 160)}”")
        elif not text or prose.is_filler(text):
            return
        noted = f"{text} ({'; '.join(notes)})" if notes else text
        if not summary.goal and has_own_words and not _is_bare_command(text):
            summary.goal = noted
            summary.said = [each for each in summary.said if not _is_bare_command(each.text)]
        else:
            summary.said.append(Said(noted, is_correction))
            if not summary.goal and not has_own_words:
                self.first_paste = noted
            elif summary.goal and not (is_correction or is_answer or prose.adds_to_the_last(text)):
                summary.latest_request = text

    def _tool(self, event: Event) -> None:
        summary = self.summary
        summary.calls += 1
        if self.first_paste and not summary.goal:  # The agent took the paste for its task.
            summary.goal = f"Not stated: the user only sent {self.first_paste}"
            summary.said = [each for each in summary.said if each.text != self.first_paste]
        if event.action not in (Action.PLAN, Action.PLAN_STEP):
            outcome = "" if event.outcome is Outcome.OK else f" ({event.outcome})"
            summary.last_calls = [*summary.last_calls[-3:], code(event.title or event.text, 100) + outcome]
        if event.outcome is Outcome.DECLINED:
            self._declined(event)
        elif event.action is Action.QUESTION:
            if event.outcome is Outcome.OK:
                summary.said.append(Said(f"{clip(event.text, 200)} (in answer to “{clip(event.title, 200)}”)"))
            else:
                summary.questions.append(event.title)
        elif event.outcome is Outcome.BLOCKED:
            self.blocked.append(code(event.title.removeprefix("$ "), 60))
        elif event.action is Action.COMMAND:
            if event.files and event.outcome in (Outcome.OK, Outcome.UNKNOWN) and not event.is_completion:
                self._edited(event)
            for path in self.commands.ran(event, self.turn):
                if summary.changed.pop(path, None):
                    summary.dead_ends.append(f"The changes to {path} were reverted")
            self.user_ran = self.commands.last_failure() if event.by_user else self.user_ran
        elif event.outcome is Outcome.OK:
            if event.action is Action.EDIT:
                self._edited(event)
            elif event.action is Action.READ:
                summary.read.update(event.files)
            elif event.plan and not event.subagent:
                summary.plan = (
                    list(event.plan) if event.action is Action.PLAN else _with_step(summary.plan, event.plan[0])
                )

    def _edited(self, event: Event) -> None:
        self.summary.changed.update(event.files)
        self.commands.edited(event)

    def _declined(self, event: Event) -> None:
        what = code(event.title.removeprefix("$ "), 80)
        if event.text:
            self.summary.said.append(Said(f"{clip(event.text, _REQUEST_LENGTH)} (on declining {what})", True))
        else:
            self.was_stopped, self.declined = True, self.declined or what

    def finish(self) -> Summary:
        summary, commands = self.summary, self.commands
        commands.close(self.turn)
        summary.failing, summary.passed, summary.commits = commands.failing, commands.passed, commands.commits
        summary.passing_checks = list(commands.passing_checks.values())
        summary.dead_ends += commands.given_up
        if self.blocked:
            summary.dead_ends.append(f"Refused by the agent's permissions: {', '.join(unique(self.blocked)[:4])}")
        if self.declined:
            summary.dead_ends.append(f"The user declined {self.declined}")
        summary.dead_ends, summary.said = unique(summary.dead_ends), unique(summary.said)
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
    if not any(each.key == step.key for each in plan) or not step.key:
        return [*plan, step] if step.text else plan
    return [Step(step.text or each.text, step.progress, step.key) if each.key == step.key else each for each in plan]


def unique(items: list[T]) -> list[T]:
    """Each in the place where it last stood."""
    return list(dict.fromkeys(reversed(items)))[::-1]
