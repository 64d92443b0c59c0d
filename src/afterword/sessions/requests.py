"""Works out from a run of turns what the user asked for: the goal, the latest requests, and all else that they said."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.sessions.subjects import subject_terms
from afterword.sessions.turns import PromptKind, Turn, UserMessage
from afterword.text import prose

_CALLS_OF_A_CHORE, _TERMS_OF_A_WHOLE_REQUEST = 5, 5
_CHARS_OF_A_WHOLE_REQUEST, _MAX_CURRENT_REQUESTS = 50, 3


class CurrentRequests(NamedTuple):
    """The prompt that set the agent's last stretch of work going, and those that were typed while it worked."""

    messages: list[UserMessage]
    # The turn whose reply came just before, if the first says too little by itself.
    answered: Turn | None
    follow_a_commit: bool
    # Whether the user has spoken since, in an answer or on declining a call.
    has_remarks: bool = False


def goal_turn(turns: Sequence[Turn]) -> Turn | None:
    """Return the turn whose prompt is the goal. A paste or a command is one only if the agent acted on it."""
    for turn in turns[_first_of_the_work(turns) :]:
        is_acted_on = turn.prompt_kind in (PromptKind.PASTE, PromptKind.COMMAND) and turn.calls and turn.terms
        if turn.prompt_kind in (PromptKind.REQUEST, PromptKind.MACHINE) or is_acted_on:
            return turn
    return None


def latest_request_turn(turns: Sequence[Turn], goal: Turn | None) -> Turn | None:
    """Return the turn of the last prompt after the goal, if that is a request that the agent has worked on."""
    for turn in reversed(turns):
        if turn is goal:
            break
        if turn.prompt_kind is PromptKind.MACHINE:
            return turn
        if turn.prompt_kind is not PromptKind.FILLER:
            is_worked_on = turn.calls or not turn.is_finished
            return turn if goal and is_worked_on and not turn.prompt.is_correction else None
        if turn.number == 0:  # "Go on" in a later session is no request to repeat the last one.
            break
    return None


def other_messages(turns: Sequence[Turn], *told: Turn | None) -> list[UserMessage]:
    """Return all that the user said but the prompts of the `told` turns, in order. Of repeats, the last stays."""
    told_ids = {turn.id for turn in told if turn}
    messages = []
    for turn in turns:
        if turn.id not in told_ids and turn.prompt_kind not in (PromptKind.MACHINE, PromptKind.FILLER):
            messages.append(turn.prompt)
        messages += turn.remarks
    if not turns[-1].is_finished:
        messages += [each for each in turns[-1].queued if each.text != turns[-1].prompt.text]
    latest = {(each.text, each.note): each for each in messages}
    return [each for each in messages if latest[each.text, each.note] is each]


def current_requests(turns: Sequence[Turn], goal: Turn | None) -> CurrentRequests | None:
    """Return the requests since the agent last ended a turn, or None if that is the goal, or only talk has followed."""
    messages: list[UserMessage] = []
    for position in reversed(range(1, len(turns))):
        turn, before = turns[position], turns[position - 1]
        if turn is goal or turn.prompt_kind is PromptKind.MACHINE:
            break
        if _only_resumes(turn, before):
            continue
        if turn.is_finished and not turn.calls and not messages:
            return None
        is_first = before.is_finished or before.session != turn.session
        if is_first or len(turn.terms) > 1:
            messages.insert(0, turn.prompt)
        if is_first or len(messages) == _MAX_CURRENT_REQUESTS:
            has_commits = any(each.commits for each in turns[:position])
            answered = before if _needs_the_reply(turn, before) else None
            return CurrentRequests(messages, answered, has_commits, bool(turns[-1].remarks))
    return CurrentRequests(messages, None, False) if messages else None


def _only_resumes(turn: Turn, before: Turn) -> bool:
    """Return whether a turn's prompt is no more than "go on", and answers no question."""
    is_short = len(turn.terms) < 3
    return not turn.prompt.text or (
        is_short and prose.asks_to_go_on(turn.prompt.text) and not prose.questions(before.reply)
    )


def _needs_the_reply(turn: Turn, before: Turn) -> bool:
    """Return whether a turn's prompt says too little without the reply before it."""
    is_short = len(turn.prompt.text) < _CHARS_OF_A_WHOLE_REQUEST and len(turn.terms) < 4
    return is_short and before.is_finished and bool(before.reply) and not before.plan


def turning_points(turns: Sequence[Turn], goal: Turn | None) -> list[tuple[UserMessage, str]]:
    """Return the request with which a later session began, and the first to set it to work after its last commit."""
    opening: list[tuple[UserMessage, str]] = []
    after_commit: list[tuple[UserMessage, str]] = []
    has_committed = False
    for turn in turns:
        is_request = turn.prompt_kind is PromptKind.REQUEST and turn is not goal
        is_work = bool(turn.changed) or turn.calls > _CALLS_OF_A_CHORE or not turn.is_finished
        if is_request and turn.number == 0 and len(turn.terms) > 1 and not prose.asks_to_continue(turn.prompt.text):
            opening, after_commit, has_committed = [(turn.prompt, "In a later session")], [], False
        elif is_request and is_work and has_committed and (len(turn.terms) > 3 or turn is turns[-1]):
            after_commit, has_committed = [(turn.prompt, "After a commit")], False
        has_committed = has_committed or bool(turn.commits)
    return [*opening, *after_commit] if goal else []


def stage_start(turns: Sequence[Turn]) -> int:
    """Return the position of the last request that began a new stage of the work, or 0.

    Such a request says by itself what it wants, and comes after an agent has changed something and reported back.
    """
    for position in reversed(range(1, len(turns))):
        turn, before = turns[position], turns[position - 1]
        is_whole = len(turn.terms) >= _TERMS_OF_A_WHOLE_REQUEST and not turn.prompt.is_correction
        is_new_start = before.session != turn.session or before.commits or (before.changed and before.is_finished)
        has_changes = is_new_start and any(each.changed for each in turns[:position])
        if is_whole and has_changes and before.is_finished and not prose.asks_to_continue(turn.prompt.text):
            return position
    return 0


def _first_of_the_work(turns: Sequence[Turn]) -> int:
    """Return the position of the turn that the work began with: 1 if the first was unfinished, or on something else."""
    opening = turns[0].prompt.text
    if len(turns) > 1 and opening and not (turns[0].calls or turns[0].reply) and opening[-30:] in turns[1].prompt.text:
        return 1
    if len(turns) < 2 or turns[0].changed or turns[0].calls > 2 or not turns[0].is_finished:
        return 0
    said = {*turns[0].terms, *subject_terms(turns[0].reply)}
    is_new = len(turns[1].terms) > 4 and len(said.intersection(turns[1].terms)) <= len(turns[1].terms) // 8
    return 1 if turns[0].calls and is_new and not turns[1].prompt.is_correction else 0
