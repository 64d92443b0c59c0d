"""Moves memories on from active to stale to archived, and back if they are used. Nothing is deleted."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime

from afterword.model import decay, proposal
from afterword.model.decay import Activity, HalfLives
from afterword.model.memory import LIVE, SERVER, Memory, MemoryType, Source, Status
from afterword.model.passages import is_generated
from afterword.store.committing import commit_each
from afterword.store.protocol import SystemStore


def age_memories(
    system: SystemStore,
    project: str,
    half_lives: HalfLives,
    at: datetime,
    shorten_page: Callable[[str], str],
    *,
    began: datetime,
) -> Counter[str]:
    """Give each of a project's memories the status that is due, and count the changes by kind.

    Idle time before `began` does not count.
    """
    store = system.unrestricted
    if store.sharing(project):  # Only the upstream server knows all the uses of its memories.
        return Counter()
    memories = [memory for memory in store.memories(project) if memory.status is not Status.SUPERSEDED]
    activity = store.activity([memory.id for memory in memories])
    days = system.working_days(project)
    steps = {}
    for memory in memories:
        if step := _next_step(memory, activity[memory.id], half_lives, at, began, days, shorten_page):
            steps[memory.id] = step
    refused = commit_each(store, (memory for _, memory in steps.values()), SERVER)
    return Counter(label for id, (label, _) in steps.items() if id not in refused)


def _next_step(
    memory: Memory,
    activity: Activity,
    half_lives: HalfLives,
    at: datetime,
    began: datetime,
    days: Sequence[date],
    shorten_page: Callable[[str], str],
) -> tuple[str, Memory] | None:
    """Return the name of the change that is due and the memory's next version, or None if none is due."""
    is_page = memory.type is MemoryType.SESSION
    if memory.expires and memory.expires <= at:
        # To archive a session's page would be to hide its events.
        return ("expired", memory.revised(status=Status.ARCHIVED)) if memory.status in LIVE and not is_page else None
    if memory.slot or memory.episode:
        return None
    since = max(activity.touched, began)
    if memory.status is Status.PROPOSED:
        return ("archived", memory.revised(status=Status.ARCHIVED)) if at - since > proposal.LIFETIME else None
    is_weak = decay.strength(memory, activity, at - since, half_lives) < decay.STALE_BELOW
    if is_page:
        is_due = is_weak and memory.status is Status.ACTIVE and is_generated(memory)
        return ("compacted", memory.revised(status=Status.STALE, text=shorten_page(memory.text))) if is_due else None
    if not is_weak:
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
