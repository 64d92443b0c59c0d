"""Finds what a run of turns leaves to do: the next step that somebody named, and the to-do list."""

from collections.abc import Sequence

from afterword.model.event import PROPOSED, Progress, Step
from afterword.sessions.subjects import subject_terms
from afterword.sessions.turn_log import with_step
from afterword.sessions.turns import PromptKind, Turn
from afterword.text import prose
from afterword.text.strings import clip


def next_step(turns: Sequence[Turn], *, is_committed: bool) -> str:
    """Return what was last said to be left, unless there has been work since, or the user has taken it up."""
    since: list[str] = []
    for turn in reversed(turns):
        said = _left_in_reply(turn, is_last=turn is turns[-1], is_committed=is_committed)
        if said:
            return _with_later_words(f"The agent said: “{said}”", set(subject_terms(said)), since)
        if turn.changed or (turn.has_acted and not turn.commits):
            break
        is_request = turn.prompt_kind is PromptKind.REQUEST
        if is_request and (said := prose.stated_work_left(turn.prompt.text)):
            return _with_later_words(f"The user said: “{said}”", set(subject_terms(said)), since)
        if turn.prompt.is_correction:
            break
        since += [turn.prompt.text] if is_request else []
    return ""


def _left_in_reply(turn: Turn, *, is_last: bool, is_committed: bool) -> str:
    """Return what a turn's last reply says is left, unless the agent has got on with it."""
    if not turn.is_finished and turn.did_work and len(turn.last_calls) > 1:
        return ""
    # After a commit, "next steps" are suggestions, such as to push.
    said = prose.stated_work_left(turn.reply) or ("" if is_committed else prose.stated_next_step(turn.reply))
    is_about_to = is_last and not (turn.is_finished or turn.last_calls)
    return said or (prose.stated_intent(turn.reply) if is_about_to else "")


def _with_later_words(step: str, terms: set[str], since: Sequence[str]) -> str:
    """Return a step with the user's last words since, which may forbid it. Return nothing if they name it."""
    if any(not terms.isdisjoint(subject_terms(text)) for text in since):
        return ""
    return f"{step} Since then the user has said: “{clip(since[0], 200)}”" if since else step


def to_do_list(turns: Sequence[Turn], *, has_written_plan: bool, is_going_on: bool) -> list[Step]:
    """Return the latest to-do list, or nothing if later work has overtaken it.

    `is_going_on` says that a turn or a named step is still open.
    """
    steps: list[Step] = []
    listed = None
    for turn in (each for each in turns if each.steps):
        if turn.replaces_steps:
            steps = list(turn.steps)
        else:
            steps = [] if listed and listed.session != turn.session else steps
            for step in turn.steps:
                steps = with_step(steps, step)
        listed = turn
    if listed is None:
        return []
    later = [turn for turn in turns if turn.started >= listed.started]
    if any(step.key == PROPOSED for step in steps):
        # Nothing ticks these off, so they say nothing once the work has begun.
        return [] if has_written_plan or any(turn.changed for turn in later) else steps
    is_overtaken = _was_left_behind(steps, later) or (not is_going_on and _has_gone_on(steps, later))
    return [] if is_overtaken else steps


def _was_left_behind(steps: Sequence[Step], turns: Sequence[Turn]) -> bool:
    """Return whether the agent did a list's turn without ticking anything off, and has since done another request."""
    if not (turns[0].is_finished and turns[0].changed) or any(step.progress is Progress.DONE for step in steps):
        return False
    others = (each for each in turns[1:] if len(each.terms) > 2 and not prose.asks_to_go_on(each.prompt.text))
    return any(each.changed and each.is_finished for each in others)


def _has_gone_on(steps: Sequence[Step], turns: Sequence[Turn]) -> bool:
    """Return whether the turns, from the one that last set a step on, have finished the work without the list."""
    if any(turn.changed and (turn.commits or turn.session != turns[0].session) for turn in turns[1:]):
        return True
    # Agents forget to tick off the step that they are on.
    return all(step.progress is not Progress.PENDING for step in steps) and any(turn.commits for turn in turns)
