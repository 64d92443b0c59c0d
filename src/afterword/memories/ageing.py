"""Moves memories on from active to stale to archived, and back if they are used. Nothing is deleted."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime

from afterword.model import decay
from afterword.model.decay import Activity, HalfLives
from afterword.model.memory import LIVE, SERVER, Memory, MemoryType, Source, Status
from afterword.model.passages import is_generated
from afterword.store.protocol import SystemStore, commit_each


def age_memories(
    store: SystemStore, half_lives: HalfLives, at: datetime, shorten_page: Callable[[str], str], *, began: datetime
) -> Counter[str]:
    """How many went each way. Idle time before `began` does not count."""
    done: Counter[str] = Counter()
    # Only a project's home knows all the uses of its memories.
    for project in (each for each in store.unrestricted.projects() if not store.unrestricted.sharing(each.id)):
        memories = [
            memory for memory in store.unrestricted.memories(project.id) if memory.status is not Status.SUPERSEDED
        ]
        activity, days = store.unrestricted.activity([memory.id for memory in memories]), store.working_days(project.id)
        steps = {
            memory.id: step
            for memory in memories
            if (step := _next_step(memory, activity[memory.id], half_lives, at, began, days, shorten_page))
        }
        refused = commit_each(store.unrestricted, (memory for _, memory in steps.values()), SERVER)
        done.update(label for id, (label, _) in steps.items() if id not in refused)
    return done


def _next_step(
    memory: Memory,
    activity: Activity,
    half_lives: HalfLives,
    at: datetime,
    began: datetime,
    days: Sequence[date],
    shorten_page: Callable[[str], str],
) -> tuple[str, Memory] | None:
    is_page = memory.type is MemoryType.SESSION
    if memory.expires and memory.expires <= at:
        # To archive a session's page would be to hide its events.
        return ("expired", memory.revised(status=Status.ARCHIVED)) if memory.status in LIVE and not is_page else None
    if memory.slot:
        return None
    since = max(activity.touched, began)
    is_cold = decay.strength(memory, activity, at - since, half_lives) < decay.STALE_BELOW
    if is_page:
        is_due = is_cold and memory.status is Status.ACTIVE and is_generated(memory)
        return ("compacted", memory.revised(status=Status.STALE, text=shorten_page(memory.text))) if is_due else None
    if not is_cold:
        is_back = activity.has_faded and memory.status is not Status.ACTIVE
        return ("revived", memory.revised(status=Status.ACTIVE)) if is_back else None
    if memory.status is Status.ACTIVE:
        return "stale", memory.revised(status=Status.STALE)
    # What a person said or wrote is theirs to archive.
    if memory.status is Status.STALE and memory.source is not Source.EXPLICIT and not memory.edited_by_hand:
        unused = min(decay.working_time(since, days), at - since)
        if decay.strength(memory, activity, unused, half_lives) < decay.ARCHIVED_BELOW:
            return "archived", memory.revised(status=Status.ARCHIVED)
    return None
