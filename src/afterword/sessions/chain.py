"""How tasks stand after one stretch of work has followed another."""

from dataclasses import dataclass, field, replace

from afterword.sessions.summary import Said, Summary, unique
from afterword.text import prose
from afterword.text.strings import clip


@dataclass
class Work:
    summary: Summary
    # The sessions that worked on it, the latest last, and those that only asked something on the side.
    workers: list[str]
    askers: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)


def follow(tasks: list[Work], later: Summary, session: str, agent: str) -> list[Work]:
    """The tasks after `later`, with the one at hand last."""
    if not tasks:
        return [Work(later, [session])]
    resumed = next((task for task in reversed(tasks) if session in task.workers), None)
    shared = next((task for task in reversed(tasks) if _shares_work(task.summary, later)), None)
    current = tasks[-1]
    is_aside = later.is_aside or (later.only_read and current.summary.is_unfinished)
    if is_aside and not resumed and not (current.summary.is_aside and later.subject):
        asides = [*current.asides, describe_aside(later, agent)] if later.subject else current.asides
        target, result = current, replace(current, askers=[*current.askers, session], asides=asides)
    elif taken_up := resumed or shared or (current if later.carries_on or not later.goal else None):
        target, result = taken_up, Work(_merged(taken_up.summary, later), [*taken_up.workers, session], taken_up.askers)
    else:
        target, result = None, Work(later, [session])
    others = [replace(task, summary=_after_runs(task.summary, later)) for task in tasks if task is not target]
    if result.askers[-1:] == [session]:  # Even a side question may have run what was failing.
        result = replace(result, summary=_after_runs(result.summary, later))
    return [*others, result]


def _shares_work(earlier: Summary, later: Summary) -> bool:
    if not earlier.is_unfinished or later.only_read:
        return False
    fails_alike = any(ours.errors[:1] == theirs.errors[:1] for ours in earlier.failing for theirs in later.failing)
    fixes_it = any(failure.is_settled_by(later.passed) for failure in earlier.failing)
    return bool(later.changed.keys() & earlier.changed.keys()) or fixes_it or (fails_alike and not later.changed)


def _after_runs(earlier: Summary, later: Summary) -> Summary:
    """Without the failures that `later` ran again."""
    rerun = [failure.targets for failure in later.failing]
    failing = [each for each in earlier.failing if not each.is_settled_by(later.passed) and each.targets not in rerun]
    return replace(earlier, failing=failing)


def describe_aside(later: Summary, agent: str) -> str:
    answer = f" It answered: {clip(later.last_reply, 300)} (id {later.last_reply_id})" if later.last_reply else ""
    return f"{agent} was asked: “{clip(later.subject, 200)}”{answer}"


def _merged(earlier: Summary, later: Summary) -> Summary:
    restated = [Said(later.goal, prose.is_correction(later.goal))] if earlier.goal and later.goal else []
    # Steps that the later session did not restate are open only while it has work left.
    keeps_plan = not later.plan and (later.is_unfinished or not later.changed)
    return replace(
        later,
        goal=earlier.goal or later.goal,
        said=unique([*earlier.said, *restated, *later.said]),
        changed=earlier.changed + later.changed,
        failing=_after_runs(earlier, later).failing + later.failing,
        passing_checks=later.passing_checks or ([] if later.changed else earlier.passing_checks),
        dead_ends=unique(earlier.dead_ends + later.dead_ends),
        commits=earlier.commits + later.commits,
        plan=earlier.plan if keeps_plan else later.plan,
        questions=later.questions or ([] if later.goal else earlier.questions),
        last_reply=later.last_reply or earlier.last_reply,
        last_reply_id=later.last_reply_id or earlier.last_reply_id,
        reply_is_older=later.reply_is_older or not later.last_reply,
        stated_next_step=later.stated_next_step or ("" if later.changed else earlier.stated_next_step),
    )
