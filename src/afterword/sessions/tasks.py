"""Groups the work of a chain of sessions into tasks."""

from dataclasses import dataclass, field, replace

from afterword.sessions.summary import NOT_TYPED, Summary, UserMessage, unique_keep_last
from afterword.text import prose
from afterword.text.strings import clip


@dataclass
class Task:
    """A task, with the merged summary of the sessions that worked on it."""

    summary: Summary
    # The sessions that worked on it, the latest last, and those that only asked something on the side.
    workers: list[str]
    askers: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)


def update_tasks(tasks: list[Task], later: Summary, session: str, agent: str) -> list[Task]:
    """Return the tasks as they are after the work that `later` summarises, with the current one last."""
    if not tasks:
        return [Task(later, [session])]
    target: Task | None
    if _is_side_question(tasks, later, session):
        target = tasks[-1]
        is_users = later.subject and not later.is_goal_by_machine
        asides = [*target.asides, describe_aside(later, agent)] if is_users else target.asides
        result = replace(target, askers=[*target.askers, session], asides=asides)
    elif target := _continued_task(tasks, later, session):
        result = Task(_merge(target.summary, later), [*target.workers, session], target.askers)
    else:
        result = Task(later, [session])
    others = [
        replace(task, summary=_without_rerun_failures(task.summary, later)) for task in tasks if task is not target
    ]
    if result.askers[-1:] == [session]:  # Even a side question may have run what was failing.
        result = replace(result, summary=_without_rerun_failures(result.summary, later))
    return [*others, result]


def _is_side_question(tasks: list[Task], later: Summary, session: str) -> bool:
    """Return whether `later` only asked something, and leaves the current task in place."""
    current = tasks[-1].summary
    if any(session in task.workers for task in tasks) or (current.is_too_slight_for_handoff and later.subject):
        return False
    return later.is_too_slight_for_handoff or (later.is_brief_lookup and current.is_unfinished)


def _continued_task(tasks: list[Task], later: Summary, session: str) -> Task | None:
    """Return the task that `later` goes on with, or None if it starts a new one."""
    for task in reversed(tasks):
        if session in task.workers:
            return task
    for task in reversed(tasks):
        if _shares_work(task.summary, later):
            return task
    return tasks[-1] if later.carries_on or not later.goal else None


def _shares_work(earlier: Summary, later: Summary) -> bool:
    """Return whether `later` took up unfinished work: it changed the same files, or fixed or met its failure."""
    if not earlier.is_unfinished or later.is_brief_lookup:
        return False
    fails_alike = any(ours.errors[:1] == theirs.errors[:1] for ours in earlier.failing for theirs in later.failing)
    fixes_it = any(failure.is_settled_by(later.passed) for failure in earlier.failing)
    return bool(later.changed.keys() & earlier.changed.keys()) or fixes_it or (fails_alike and not later.changed)


def _without_rerun_failures(earlier: Summary, later: Summary) -> Summary:
    """Return `earlier` without the failures that `later` ran again."""
    rerun = [failure.targets for failure in later.failing]
    failing = [each for each in earlier.failing if not each.is_settled_by(later.passed) and each.targets not in rerun]
    return replace(earlier, failing=failing)


def describe_aside(later: Summary, agent: str) -> str:
    """Return a line with a side question and its answer."""
    answer = f" It answered: {clip(later.last_reply, 300)} (id {later.last_reply_id})" if later.last_reply else ""
    return f"{agent} was asked: “{clip(later.subject, 200)}”{answer}"


def _second_goal(earlier: Summary, later: Summary) -> tuple[str, list[UserMessage]]:
    """Return the goal of a continuing session as a request if a program wrote it, or else as the user's message."""
    if not (earlier.goal and later.goal):
        return "", []
    if later.is_goal_by_machine:
        return f"({NOT_TYPED}) {later.goal}", []
    return "", [UserMessage(later.goal, prose.is_correction(later.goal))]


def _merge(earlier: Summary, later: Summary) -> Summary:
    """Return one summary for a task that `later` continued."""
    latest_request, restated = _second_goal(earlier, later)
    # Steps that the later session did not restate are open only while it has work left.
    keeps_plan = not later.plan and (later.is_unfinished or not later.changed)
    return replace(
        later,
        goal=earlier.goal or later.goal,
        is_goal_by_machine=earlier.is_goal_by_machine if earlier.goal else later.is_goal_by_machine,
        latest_request=later.latest_request or latest_request,
        messages=unique_keep_last([*earlier.messages, *restated, *later.messages]),
        changed=earlier.changed + later.changed,
        failing=_without_rerun_failures(earlier, later).failing + later.failing,
        passing_checks=later.passing_checks or ([] if later.changed else earlier.passing_checks),
        dead_ends=unique_keep_last(earlier.dead_ends + later.dead_ends),
        commits=earlier.commits + later.commits,
        plan=earlier.plan if keeps_plan else later.plan,
        questions=later.questions or ([] if later.goal else earlier.questions),
        last_reply=later.last_reply or earlier.last_reply,
        last_reply_id=later.last_reply_id or earlier.last_reply_id,
        reply_is_older=later.reply_is_older or not later.last_reply,
        stated_next_step=later.stated_next_step or ("" if later.changed else earlier.stated_next_step),
    )
