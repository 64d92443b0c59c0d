"""Derives a session's turns from its events, one event at a time."""

import re
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from afterword.capture.typed_text import ATTACHMENTS_OPENING
from afterword.model.commits import commit_of
from afterword.model.event import Action, Event, Kind, Outcome, Step
from afterword.model.speaker import apply_amendments
from afterword.sessions.command_log import CommandLog
from afterword.sessions.findings import findings_in, plan_passages
from afterword.sessions.subjects import plan_title, subject_terms
from afterword.sessions.turns import Commit, Plan, PromptKind, Turn, UserMessage
from afterword.text import prose, shell
from afterword.text.quoting import excerpt
from afterword.text.strings import clip, code

MAX_PROMPT_CHARS = 1800
_MAX_REPLY_CHARS = 4000
# Of each turn. The findings that weigh most are kept, and the latest of the rest.
_MAX_FINDINGS, _MAX_FILES, _MAX_ITEMS, _MAX_LAST_CALLS = 40, 500, 50, 4
_CALLS_THAT_GIVE_EVIDENCE = 3
_QUEUED_NOTE = "typed while the agent worked; it may not have seen this"
# An agent's plans and its native memory, which are no part of the work.
_AGENTS_OWN_FILE = re.compile(
    r"/\.claude/plans/|/\.gemini/tmp/.+/plans/|/\.copilot/session-state/"
    r"|/\.(?:claude/projects|gemini/tmp)/[^/]+/memory/|/\.codex/memories/"
)


class Mark(Struct, frozen=True):
    """What a person did to the episode that holds a turn: a new status, a new title, or both."""

    turn: str
    time: datetime
    status: str
    title: str


class TurnLog(Struct, omit_defaults=True):
    """A session's turns so far, with all that is needed to go on from there.

    It comes out the same whether the events are added at once or a few at a time.
    """

    turns: list[Turn] = []
    commands: CommandLog = field(default_factory=CommandLog)
    marks: list[Mark] = []
    # How many events it reflects, and the last one's id.
    events: int = 0
    last_event: str = ""
    has_amendments: bool = False
    # The texts of the to-do list's steps, by their keys.
    step_texts: dict[str, str] = {}
    # The last files that it changed since its last commit.
    uncommitted: list[str] = []
    # Since the agent last spoke: its calls, whether one failed, whether the user stopped it, and what they ran.
    calls_since_reply: int = 0
    has_failed_since_reply: bool = False
    was_stopped: bool = False
    user_failure: str = ""

    def extend(self, events: Sequence[Event]) -> None:
        """Add the session's next events. An amendment must come in the same call as the prompt that it amends."""
        positions = {event.id: self.events + number for number, event in enumerate(events)}
        for event in apply_amendments(events):
            self._add(event, positions[event.id])
        if events:
            self.events += len(events)
            self.last_event = events[-1].id
            self.has_amendments = self.has_amendments or any(event.amends for event in events)

    def _add(self, event: Event, position: int) -> None:
        if event.kind is Kind.EPISODE:
            if event.episode:
                self.marks.append(Mark(event.episode, event.order, event.text, event.title))
            return
        is_of_a_subagent = bool(event.subagent) and event.kind not in (Kind.TOOL, Kind.SUBAGENT, Kind.COMMIT)
        if is_of_a_subagent or event.kind in (Kind.START, Kind.END, Kind.COMPACTION):
            return
        if event.kind is Kind.PROMPT or not self.turns:
            self._start_turn(event, position)
        turn = self.turns[-1]
        turn.stop = position + 1
        turn.last_active = event.order
        if not event.subagent:
            turn.branch = event.branch or turn.branch
        self._add_to_turn(turn, event)

    def _add_to_turn(self, turn: Turn, event: Event) -> None:
        match event.kind:
            case Kind.TOOL:
                self._add_tool_call(turn, event)
            case Kind.REPLY:
                self._add_reply(turn, event)
            case Kind.INTERRUPT:
                self.was_stopped = turn.was_interrupted = True
                turn.is_finished = False
            case Kind.ERROR:
                turn.error = clip(event.title or event.text, 100)
                turn.is_finished = False
            case Kind.QUEUED:
                text = prose.summarise_prompt(event.text, MAX_PROMPT_CHARS)[0]
                turn.queued = [*turn.queued, UserMessage(text, event.id, note=_QUEUED_NOTE)][-_MAX_LAST_CALLS:]
            case Kind.PLAN:
                turn.plan = _plan(event, event.outcome)
            case Kind.COMMIT:
                _add_commit(turn, event.commit or f" {event.text}", event)
                _add_findings(turn, event)
            case Kind.SUMMARY | Kind.SUBAGENT:
                _add_findings(turn, event)

    def _start_turn(self, event: Event, position: int) -> None:
        turn = Turn(
            id=event.id,
            session=event.session,
            number=len(self.turns),
            start=position,
            stop=position,
            started=event.order,
            last_active=event.order,
            prompt=UserMessage("", event.id),
            prompt_kind=PromptKind.FILLER,
        )
        if event.kind is Kind.PROMPT and event.by_machine:
            _read_machine_prompt(turn, event)
        elif event.kind is Kind.PROMPT:
            self._read_typed_prompt(turn, event)
        self.turns.append(turn)
        self.was_stopped = self.has_failed_since_reply = False
        self.calls_since_reply = 0
        self.user_failure = ""

    def _read_typed_prompt(self, turn: Turn, event: Event) -> None:
        """Give a new turn what the person typed, with what came just before."""
        before = self.turns[-1] if self.turns else None
        text, has_own_words = prose.summarise_prompt(event.text, MAX_PROMPT_CHARS)
        asked = prose.questions(before.reply)[-2:] if before and before.is_finished else []
        notes = [f"just after {self.user_failure}"] if self.user_failure else []
        if before and before.declined and self.was_stopped:
            notes.append(f"after declining {before.declined.pop()}")
        if asked and prose.is_answer(text):
            turn.prompt_kind = PromptKind.ANSWER
            notes.append(f"in answer to “{clip(' '.join(asked), 240)}”")
        elif text and not prose.is_filler(text):
            is_command = text.startswith("/") and " " not in text
            kind = PromptKind.COMMAND if is_command else PromptKind.REQUEST
            turn.prompt_kind = kind if has_own_words else PromptKind.PASTE
            turn.terms = subject_terms(text)
        is_correction = bool(before) and has_own_words and (self.was_stopped or prose.is_correction(text))
        turn.prompt = UserMessage(text, event.id, is_correction, "; ".join(notes))

    def _add_reply(self, turn: Turn, event: Event) -> None:
        # Only a hook says that a turn has ended. In a transcript, the text before a call may look like the last.
        is_leading_up = not event.fingerprint and prose.leads_up_to_a_call(event.text)
        turn.is_finished = not (event.is_mid_turn or is_leading_up)
        turn.was_interrupted = False
        turn.error = ""
        if not event.text:
            return
        turn.reply = excerpt(event.text, _MAX_REPLY_CHARS)
        turn.reply_id = event.id
        turn.last_calls = []
        turn.dead_ends = [*turn.dead_ends, *prose.dead_ends(event.text)][-_MAX_ITEMS:]
        has_evidence = self.has_failed_since_reply or self.calls_since_reply >= _CALLS_THAT_GIVE_EVIDENCE
        _add_findings(turn, event, follows_evidence=has_evidence)
        self.was_stopped = self.has_failed_since_reply = False
        self.calls_since_reply = 0
        self.user_failure = ""

    def _add_tool_call(self, turn: Turn, event: Event) -> None:
        turn.calls += 1
        if event.action not in (Action.PLAN, Action.PLAN_STEP):
            outcome = "" if event.outcome is Outcome.OK else f" ({event.outcome})"
            call = code(event.title or event.text, 100) + outcome
            turn.last_calls = [*turn.last_calls, call][-_MAX_LAST_CALLS:]
            if not (event.subagent or event.by_user or event.is_completion):
                turn.is_finished = turn.was_interrupted = False
                turn.error = ""
        self.calls_since_reply = 0 if event.action is Action.EDIT else self.calls_since_reply + 1
        self.has_failed_since_reply = self.has_failed_since_reply or event.outcome is Outcome.FAILED
        if event.outcome is Outcome.DECLINED:
            self._add_declined_call(turn, event)
        elif event.action is Action.QUESTION:
            _add_question(turn, event)
        elif event.outcome is Outcome.BLOCKED:
            turn.blocked = [*turn.blocked, code(event.title.removeprefix("$ "), 60)][-_MAX_LAST_CALLS:]
        elif event.action is Action.COMMAND:
            self._add_command(turn, event)
        elif event.outcome is Outcome.OK:
            self._add_successful_call(turn, event)

    def _add_command(self, turn: Turn, event: Event) -> None:
        if event.files and event.outcome in (Outcome.OK, Outcome.UNKNOWN) and not event.is_completion:
            self._add_edit(turn, event)
        if not turn.has_acted:
            turn.has_acted = not all(call.only_inspects for call in shell.calls(event.command, event.folder))
        if commit := commit_of(event):
            _add_commit(turn, commit, event)
            self.uncommitted = []
        # Only a file that is named is known to be reverted: git leaves a folder's new files alone.
        if reverted := [path for path in self.commands.add_command(event, turn.number) if path in self.uncommitted]:
            self.uncommitted = [path for path in self.uncommitted if path not in reverted]
            own = [path for path in turn.changed if path in reverted]
            turn.changed = [path for path in turn.changed if path not in own]
            turn.reverted = [*turn.reverted, *reverted][-_MAX_FILES:]
            turn.dead_ends = [*turn.dead_ends, *map(describe_revert, own)][-_MAX_ITEMS:]
        if event.by_user:
            self.user_failure = self.commands.last_failure()

    def _add_successful_call(self, turn: Turn, event: Event) -> None:
        """Record an edit, a read or a change to the to-do list."""
        if event.action is Action.EDIT:
            self._add_edit(turn, event)
        elif event.action is Action.READ:
            turn.read = _with_latest(turn.read, event.files, _MAX_ITEMS)
        elif event.plan and not event.subagent and event.action is Action.PLAN:
            turn.steps = list(event.plan)
            turn.replaces_steps = True
        elif event.plan and not event.subagent:
            for step in event.plan:
                if text := step.text or self.step_texts.get(step.key):
                    self.step_texts[step.key] = text
                    turn.steps = with_step(turn.steps, Step(text, step.progress, step.key))[-_MAX_ITEMS:]

    def _add_edit(self, turn: Turn, event: Event) -> None:
        if event.files and all(_AGENTS_OWN_FILE.search(path) for path in event.files):
            return
        turn.changed = _with_latest(turn.changed, event.files, _MAX_FILES)
        self.uncommitted = _with_latest(self.uncommitted, event.files, _MAX_ITEMS)
        turn.uncommitted = _with_latest(turn.uncommitted, event.files, _MAX_ITEMS)
        calls = shell.calls(event.command, event.folder) if event.command else ()
        last_writers = {path: call for call in calls for path in call.written_files}
        gone = [path for path in event.files if path in last_writers and last_writers[path].removes_files]
        turn.removed = _with_latest([path for path in turn.removed if path not in event.files], gone, _MAX_ITEMS)
        turn.last_edit = event.order
        self.commands.add_edit(event)

    def _add_declined_call(self, turn: Turn, event: Event) -> None:
        """Record that the user declined a tool call. A reason that they gave counts as a correction."""
        what = code(event.title.removeprefix("$ "), 80)
        if event.text:
            _add_remark(turn, event, f"on declining {what}", is_correction=True)
        elif not self.was_stopped:
            self.was_stopped = turn.was_interrupted = True
            # A plan is also turned down in order to carry it out in a fresh session.
            if event.action is not Action.PLAN:
                turn.declined = [*turn.declined, what][-_MAX_LAST_CALLS:]


def describe_revert(path: str) -> str:
    """Return the line which says that a file's changes were taken back."""
    return f"The changes to {path} were reverted"


def with_step(steps: list[Step], step: Step) -> list[Step]:
    """Return the steps with one added, or in the place of the one that has its key."""
    if step.key and any(each.key == step.key for each in steps):
        return [step if each.key == step.key else each for each in steps]
    return [*steps, step]


def _read_machine_prompt(turn: Turn, event: Event) -> None:
    """Give a new turn the prompt that a program wrote. A plan in it is the turn's plan, and its opening the request."""
    if plan := prose.plan_in(event.text):
        turn.plan = _plan(event, Outcome.OK, plan)
    text = prose.summarise_prompt(plan or event.text, MAX_PROMPT_CHARS)[0]
    named = "" if text.startswith(ATTACHMENTS_OPENING) else text
    if turn.plan and turn.plan.title and turn.plan.passages:
        opening, _ = turn.plan.passages.pop(0)
        text = f"{turn.plan.title}. {opening}"
        named = turn.plan.title if len(subject_terms(turn.plan.title)) > 1 else text
    if text and not prose.is_filler(text):
        turn.prompt = UserMessage(text, event.id)
        turn.prompt_kind = PromptKind.MACHINE
        turn.terms = subject_terms(named)


def _plan(event: Event, outcome: Outcome, text: str = "") -> Plan:
    markdown = text or event.text
    return Plan(event.id, plan_title(markdown), plan_passages(markdown), outcome, event.order)


def _add_question(turn: Turn, event: Event) -> None:
    """Record the user's answer to a question that the agent asked with a tool, or else the open question."""
    if event.outcome is Outcome.OK and event.text:
        _add_remark(turn, event, f"in answer to “{clip(event.title, 300)}”", is_correction=False)
        # Codex reports a question when it is asked, and again when it is answered.
        turn.questions = [question for question in turn.questions if event.title not in question]
    else:
        turn.questions = [*turn.questions, event.title][-_MAX_LAST_CALLS:]


def _add_remark(turn: Turn, event: Event, note: str, *, is_correction: bool) -> None:
    remark = UserMessage(clip(event.text, MAX_PROMPT_CHARS), event.id, is_correction, note)
    turn.remarks = [*turn.remarks, remark][-_MAX_ITEMS:]


def _add_commit(turn: Turn, line: str, event: Event) -> None:
    """Record a commit, given as `HASH subject`. A call and the event with its message both tell of it."""
    hash, _, subject = line.partition("\n")[0].partition(" ")
    commit = Commit(hash, clip(subject, 160), event.order)
    # The later of two with one subject is the same commit, or has amended it.
    alike = [each for each in turn.commits if each.subject == commit.subject or (hash and each.hash == hash)]
    turn.uncommitted = []
    if hash or not alike:
        turn.commits = [*(each for each in turn.commits if each not in alike), commit][-_MAX_ITEMS:]


def _add_findings(turn: Turn, event: Event, *, follows_evidence: bool = False) -> None:
    turn.findings += findings_in(event, follows_evidence=follows_evidence)
    while len(turn.findings) > _MAX_FINDINGS:
        turn.findings.remove(min(turn.findings, key=lambda each: each.weight))


def _with_latest(paths: list[str], added: Sequence[str], limit: int) -> list[str]:
    """Return the paths with the added ones at their end, and at most `limit` of them."""
    return [*(path for path in paths if path not in added), *added][-limit:]
