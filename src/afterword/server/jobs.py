"""Says which background jobs run on which worker."""

import time
from collections.abc import Callable
from typing import NamedTuple

from afterword.importers.page_job import ImportPageJob
from afterword.learning.command_recheck import CommandRecheck
from afterword.learning.consolidation import SLICE_SECONDS, consolidate
from afterword.server.heap import Heap
from afterword.server.services import Services
from afterword.server.stopping import Stopping
from afterword.server.workers import BackgroundWorker, Job

# Corpus files get the larger share: a first search waits for what they lack, and not for vectors still to be made.
_CORPUS_SLICE_SECONDS, _EMBEDDING_SLICE_SECONDS = 2.0, 0.5


class Workers(NamedTuple):
    """The workers that start once the first hooks have been answered."""

    upkeep: BackgroundWorker
    embedding: BackgroundWorker
    slow: BackgroundWorker


def build_workers(services: Services, stopping: Stopping, heap: Heap, wait_for_start: Callable[[], None]) -> Workers:
    """Return the workers, not yet started. Upkeep begins once `wait_for_start` returns."""
    system, learner, schedule, llm_jobs = services.system, services.learner, services.schedule, services.llm_jobs
    episode_pages = services.episode_pages
    import_pages = ImportPageJob(system, services.imports, services.turn_logs, learner, episode_pages)

    def if_leader(name: str, job: Job) -> Job:
        """Wrap a job so that it runs only on the server that leads that work."""
        return lambda: system.leads(name) and job()

    def consolidate_sessions() -> bool:
        """Consolidate sessions, on the server that leads that work."""
        is_leader = system.leads("consolidation")
        if stopping.is_requested() or not is_leader:
            import_pages.give_up()
        elif import_pages.is_active:
            return import_pages.work()
        return is_leader and not import_pages.is_active and consolidate(system, services.turn_logs, learner)

    def save_corpora() -> bool:
        deadline = time.monotonic() + _CORPUS_SLICE_SECONDS
        while not stopping.is_requested() and system.save_corpora(only_if_urgent=import_pages.is_active):
            if time.monotonic() > deadline:
                return True
        return False

    upkeep = BackgroundWorker(
        wait_for_start,
        stopping.request_if_orphaned,
        lambda: services.hooks.drain_unlocked(SLICE_SECONDS),
        lambda: services.imports.end_workers(even_if_importing=stopping.is_requested()),
        consolidate_sessions,
        if_leader("consolidation", lambda: not import_pages.is_active and episode_pages.work()),
        if_leader("consolidation", CommandRecheck(system, learner).work),
        services.native_memory.work,
        services.reads.commit_repeats,
        import_pages.maintain_store,
        heap.trim,
        around_rounds=system.without_long_waits,
    )
    embedding = BackgroundWorker(
        save_corpora,
        lambda: not stopping.is_requested() and services.embedding.work(_EMBEDDING_SLICE_SECONDS),
    )
    slow = BackgroundWorker(
        if_leader("daily", schedule.work),
        if_leader("llm", lambda: llm_jobs.work(is_stopping=stopping.is_requested)),
        around_rounds=system.without_long_waits,
    )
    return Workers(upkeep, embedding, slow)
