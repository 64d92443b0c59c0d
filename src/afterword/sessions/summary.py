"""Sums up a run of turns: a session's for its page, or an episode's for its handoff."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeVar

from afterword.model.event import Outcome, Progress, Step
from afterword.sessions import requests, work_left
from afterword.sessions.command_log import Failure, PassingCheck
from afterword.sessions.findings import Finding
from afterword.sessions.subjects import MAX_TITLE_CHARS, request_title, subject_terms
from afterword.sessions.turn_log import TurnLog, describe_revert
from afterword.sessions.turns import Commit, Plan, PromptKind, Turn, UserMessage
from afterword.text import prose
from afterword.text.strings import clip

T = TypeVar("T")
# A conversation of this many requests that changed nothing is a discussion, and not a look-up.
_REQUESTS_OF_A_DISCUSSION = 3
_PASSES_TO_LEAVE_A_FAILURE_BEHIND, _EDITS_TO_LEAVE_A_FAILURE_BEHIND = 5, 10


class Work(NamedTuple):
    """Some of a session's turns, in order, with the log that they are from."""

    log: TurnLog
    turns: Sequence[Turn]


class Stop(NamedTuple):
    """How the agent came to stop before the end of its turn."""

    error: str
    was_interrupted: bool
    has_begun: bool


@dataclass
class Summary:
    """The state of some work: its goal, what was done and found, and what is left."""

    title: str = ""
    goal: UserMessage | None = None
    goal_kind: PromptKind = PromptKind.FILLER
    # All else that the user said, in order.
    messages: list[UserMessage] = field(default_factory=list)
    # What the agent last worked on, if that is not the goal. It is not among `messages`.
    latest_request: UserMessage | None = None
    is_latest_by_machine: bool = False
    current: requests.CurrentRequests | None = None
    # The requests that opened its last session and that followed its last commit, each with which it was.
    turning_points: list[tuple[UserMessage, str]] = field(default_factory=list)
    # When the last request that names a subject came.
    asked: datetime | None = None
    # The ids of the user's messages, and the time, from before the stage that the work is now in.
    earlier_messages: set[str] = field(default_factory=set)
    stage_began: datetime | None = None
    changed: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    last_edit: datetime | None = None
    last_edited: str = ""
    removed: set[str] = field(default_factory=set)
    # The files changed since the last commit, each with when the turn that last did so began.
    uncommitted: dict[str, datetime] = field(default_factory=dict)
    commits: list[Commit] = field(default_factory=list)
    # Whether a commit followed the last edit.
    is_committed: bool = False
    failing: list[Failure] = field(default_factory=list)
    passing: list[str] = field(default_factory=list)
    dead_ends: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The ids of the replies that ended a turn.
    conclusions: set[str] = field(default_factory=set)
    plan: Plan | None = None
    steps: list[Step] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    # What the agent or the user said is left to do, with who said it.
    next_step: str = ""
    last_reply: str = ""
    last_reply_id: str = ""
    # Whether the user has spoken since.
    reply_is_older: bool = False
    last_calls: list[str] = field(default_factory=list)
    stop: Stop | None = None
    # Whether anything but a failing command shows that the work is not over.
    has_work_left: bool = False

    @property
    def unresolved(self) -> list[Failure]:
        """The failures that keep the work open. A commit ends that, unless it came right after failing tests."""
        committed = max((commit.time for commit in self.commits), default=None)
        later = (
            each
            for each in self.failing
            if committed is None or each.time > committed or (each.passes_since <= 2 and not each.edits_since)
        )
        return [each for each in later if each.found_faults or not (each.is_scratch or each.passes_since)]

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self.steps if step.progress in (Progress.PENDING, Progress.ACTIVE)]


def summarise(works: Sequence[Work], other_failures: Sequence[Failure] = ()) -> Summary:
    """Return the summary of the turns, which may be from several sessions. Other work's failures outdate its passes."""
    turns = sorted((turn for work in works for turn in work.turns), key=lambda turn: turn.started)
    summary = Summary()
    if not turns:
        return summary
    works = [work for work in works if work.turns]
    _add_requests(summary, turns)
    _add_changes(summary, turns)
    _add_ending(summary, sorted(turns, key=lambda turn: turn.last_active))
    summary.plan = next((turn.plan for turn in reversed(turns) if turn.plan), None)
    is_going_on = bool(summary.stop or summary.next_step)
    summary.steps = work_left.to_do_list(turns, has_written_plan=summary.plan is not None, is_going_on=is_going_on)
    _add_failures(summary, works, turns)
    summary.passing = _passing(works, summary.last_edit, [*summary.failing, *other_failures])
    summary.findings = [finding for turn in turns for finding in turn.findings]
    summary.conclusions = {turn.reply_id for turn in turns if turn.is_finished}
    summary.title = _title(summary, turns)
    summary.has_work_left = _has_work_left(summary, turns)
    return summary


def summarise_session(log: TurnLog) -> Summary:
    """Return the summary of all of a session's turns."""
    return summarise([Work(log, log.turns)])


def last_eventful(turns: Sequence[Turn]) -> Turn:
    """Return the last turn but for parting words, or commands to the agent itself, that got no answer."""
    for turn in reversed(turns):
        if turn.calls or turn.reply or turn.prompt_kind not in (PromptKind.FILLER, PromptKind.COMMAND):
            return turn
    return turns[-1]


def _add_changes(summary: Summary, turns: Sequence[Turn]) -> None:
    """Add the files and the commits, and the attempts that came to nothing."""
    changed: dict[str, None] = {}
    for turn in turns:
        for path in sorted(changed.keys() & turn.reverted):
            del changed[path]
            summary.dead_ends.append(describe_revert(path))
        changed |= dict.fromkeys(turn.changed)
        summary.last_edited = turn.changed[-1] if turn.changed else summary.last_edited
        summary.uncommitted = {} if turn.commits else summary.uncommitted
        summary.uncommitted |= dict.fromkeys(turn.uncommitted, turn.started)
        if summary.removed or turn.removed:
            summary.removed = summary.removed.difference(turn.changed).union(turn.removed)
        summary.commits += turn.commits
        summary.dead_ends += [*turn.dead_ends, *(f"The user declined {call}" for call in turn.declined)]
    summary.changed = list(changed)
    summary.read = unique_keep_last(path for turn in turns for path in turn.read)
    if blocked := unique_keep_last(call for turn in turns for call in turn.blocked):
        summary.dead_ends.append(f"Refused by the agent's permissions: {', '.join(blocked[-4:])}")
    summary.last_edit = max((turn.last_edit for turn in turns if turn.last_edit), default=None)
    summary.is_committed = any(summary.last_edit is None or each.time >= summary.last_edit for each in summary.commits)


def _add_ending(summary: Summary, turns: Sequence[Turn]) -> None:
    """Add how the last turn ended, and what was said to be left."""
    last = turns[-1]
    if replied := next((turn for turn in reversed(turns) if turn.reply), None):
        summary.last_reply, summary.last_reply_id = replied.reply, replied.reply_id
        summary.reply_is_older = replied is not last
    last = last_eventful(turns)
    summary.questions = list(last.questions)
    if last.is_finished:
        summary.questions += prose.questions(last.reply)
    elif last.calls or last.prompt_kind is not PromptKind.FILLER:
        summary.stop = Stop(last.error, last.was_interrupted, has_begun=bool(last.calls or last.reply))
        summary.last_calls = last.last_calls
    summary.next_step = work_left.next_step(turns, is_committed=summary.is_committed)


def _add_requests(summary: Summary, turns: Sequence[Turn]) -> None:
    """Add the goal, the latest requests, and all else that the user said."""
    goal = requests.goal_turn(turns)
    latest = requests.latest_request_turn(turns, goal)
    if goal:
        summary.goal, summary.goal_kind = goal.prompt, goal.prompt_kind
    if latest:
        summary.latest_request, summary.is_latest_by_machine = latest.prompt, latest.prompt_kind is PromptKind.MACHINE
    summary.messages = requests.other_messages(turns, goal, latest)
    summary.current = requests.current_requests(turns, goal)
    summary.turning_points = requests.turning_points(turns, goal)
    if stage := requests.stage_start(turns):
        summary.stage_began = turns[stage].started
        summary.earlier_messages = {each.event for turn in turns[:stage] for each in (turn.prompt, *turn.remarks)}
    summary.asked = next((turn.started for turn in reversed(turns) if turn.terms), None)


def _add_failures(summary: Summary, works: Sequence[Work], turns: Sequence[Turn]) -> None:
    """Add what still fails, and which commands were given up."""
    for log, own in works:
        numbers = {turn.number for turn in own}
        last = len(log.turns) - 1
        failing = log.commands.failing(last, is_cut_off=not log.turns[-1].is_finished)
        summary.failing += [failure for failure in failing if failure.turn in numbers]
        summary.dead_ends += [text for turn, text in log.commands.dead_ends(last) if turn in numbers]
    for log, _ in works if len(works) > 1 else ():
        passes = [*log.commands.passed_checks, *log.commands.passed_others]
        summary.failing = [each for each in summary.failing if not each.is_outdated_by(passes, log.commands.failures)]
    # A probe that failed matters only as the very last step.
    summary.failing = [each for each in summary.failing if not each.is_scratch or each.time >= turns[-1].started]
    summary.failing.sort(key=lambda failure: failure.time)
    _drop_old_failures(summary, turns)
    summary.dead_ends = unique_keep_last(summary.dead_ends)


def _passing(works: Sequence[Work], last_edit: datetime | None, failures: Sequence[Failure]) -> list[str]:
    """Return each program's last check that has passed since the last edit, and has not failed since."""
    passing: list[PassingCheck] = []
    for log, own in works:
        numbers = {turn.number for turn in own}
        passing += [check for check in log.commands.passing if check.turn in numbers]
    current = [check for check in passing if last_edit is None or check.time >= last_edit]
    latest = {check.program: check for check in sorted(current, key=lambda check: check.time)}
    return [check.text for check in latest.values() if not _has_failed_since(check, failures)]


def _drop_old_failures(summary: Summary, turns: Sequence[Turn]) -> None:
    """Drop each failure that the work has long left behind, with a commit or many edits, and more work."""
    last_commit = max((commit.time for commit in summary.commits), default=None)
    last_change = max((turn.started for turn in turns if turn.changed), default=None)
    for failure in list(summary.failing):
        is_committed_over = last_commit is not None and last_commit > failure.time
        has_gone_on = last_change is not None and last_change > failure.time
        has_passed_on = failure.passes_since >= _PASSES_TO_LEAVE_A_FAILURE_BEHIND
        is_rewritten = has_gone_on and failure.passes_since and failure.edits_since >= _EDITS_TO_LEAVE_A_FAILURE_BEHIND
        if is_rewritten or (is_committed_over and (has_gone_on or has_passed_on)):
            summary.failing.remove(failure)


def _has_failed_since(check: PassingCheck, failures: Iterable[Failure]) -> bool:
    later = (failure for failure in failures if failure.time > check.time)
    return any(target.program == check.program for failure in later for target in failure.targets)


def _has_work_left(summary: Summary, turns: Sequence[Turn]) -> bool:
    """Return whether a turn, a step, a plan, a question or a discussion is still open."""
    if summary.stop or summary.open_steps or summary.next_step:
        return True
    plan = summary.plan
    if plan and plan.outcome is not Outcome.DECLINED and not any(_works_after(turn, plan) for turn in turns):
        return True
    waiting = [question for question in summary.questions if not prose.is_offer(question)]
    if waiting and (not summary.is_committed or any(map(prose.asks_to_go_on, waiting))):
        return True
    if summary.changed or summary.commits:
        return False
    # An offer to act on what was found is the rest of the work.
    is_offering = bool(summary.questions) and sum(turn.calls for turn in turns) > 2
    return is_offering or sum(bool(turn.terms) for turn in turns) >= _REQUESTS_OF_A_DISCUSSION


def _works_after(turn: Turn, plan: Plan) -> bool:
    return (turn.last_edit is not None and turn.last_edit >= plan.time) or any(
        c.time >= plan.time for c in turn.commits
    )


def _title(summary: Summary, turns: Sequence[Turn]) -> str:
    """Return what the work is about: its plan's title, a short request, or the subject of its first commit."""
    planned = next((turn.plan.title for turn in turns if turn.plan and turn.plan.title), "")
    opening = summary.goal or next(iter(summary.messages), None)
    asked = request_title(opening.text) if opening else ""
    is_telling = opening and asked == opening.text and len(subject_terms(asked, 2)) == 2
    is_telling = is_telling and any(turn.terms for turn in turns if turn.prompt is opening)
    committed = next((commit.subject for commit in summary.commits), "")
    named = next((request_title(turn.prompt.text) for turn in turns if turn.terms), "")
    names = [path.rpartition("/")[2] for path in summary.changed[:MAX_TITLE_CHARS]]
    files = f"Work on {', '.join(names)}" if names else ""
    candidates = (planned, asked if is_telling else "", committed, named, files, asked, opening.text if opening else "")
    return clip(next(filter(None, candidates), ""), MAX_TITLE_CHARS)


def unique_keep_last(items: Iterable[T]) -> list[T]:
    """Return the items without repeats, each in the place where it came last."""
    return list(dict.fromkeys(reversed(list(items))))[::-1]
