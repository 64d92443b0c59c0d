"""Has worker processes read the transcripts that an import is about to store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from afterword.capture.opt_outs import ImportFilter
from afterword.importers.prepared import PreparedTranscript, list_events_with_private_tags, prepare
from afterword.importers.private_scan import events_with_private_tags
from afterword.importers.processes import ProcessPool, WorkerFailed, worker_count
from afterword.importers.state import file_state
from afterword.model.event import RawEvent
from afterword.projects.past_folders import FolderHints
from afterword.redaction.private_values import PrivateValues

# Less than this is read before a worker would have started.
MIN_BYTES = 1024 * 1024
# The size of the files whose events wait in memory, which take about a tenth of it. The server reads a larger file
# itself, a piece at a time.
MAX_BYTES = 128 * 1024 * 1024
_FILES_PER_WORKER = 12


class Assumptions(NamedTuple):
    """What a file is read under, beside its folders, the private values and its sessions' secrets."""

    agent_name: str
    hints: FolderHints
    opt_outs: object


class _Task(NamedTuple):
    """A file that a worker has been given."""

    result: Future[PreparedTranscript | None]
    size: int
    file_state: str
    assumptions: Assumptions


class ReadAhead:
    """The workers, and the files that they have been given. One thread uses it at a time."""

    def __init__(self) -> None:
        self._pool: ProcessPool | None = None
        self._tasks: dict[Path, _Task] = {}
        self._warnings: list[str] = []

    def is_worthwhile(self, total_bytes: int) -> bool:
        """Return whether workers should read files of this size together."""
        return self._pool is not None or total_bytes >= MIN_BYTES

    def has(self, path: Path) -> bool:
        return path in self._tasks

    def has_room(self, size: int) -> bool:
        """Return whether one more file of this size may be started."""
        waiting_bytes = sum(task.size for task in self._tasks.values())
        return len(self._tasks) < _FILES_PER_WORKER * worker_count() and waiting_bytes + size <= MAX_BYTES

    def start(
        self, path: Path, size: int, agent_name: str, hints: FolderHints, opt_outs: ImportFilter, private: PrivateValues
    ) -> None:
        """Give a file to a worker."""
        state, assumptions = file_state(path), Assumptions(agent_name, hints, opt_outs.freeze())
        result = self._started_pool().submit(prepare, path, agent_name, hints, opt_outs, private.path)
        self._tasks[path] = _Task(result, size, state, assumptions)

    def take(
        self, path: Path, agent_name: str, hints: FolderHints, opt_outs: ImportFilter
    ) -> PreparedTranscript | None:
        """Wait for a file's events. Return None if there are none, or if anything has changed since it was started."""
        if (task := self._tasks.pop(path, None)) is None:
            return None
        try:
            prepared = task.result.result()
        except WorkerFailed as error:
            if str(error):
                self._warnings.append(f"A worker process {error}. Its files were left to the server.")
            return None
        assumptions = Assumptions(agent_name, hints, opt_outs.freeze())
        return prepared if (task.file_state, task.assumptions) == (file_state(path), assumptions) else None

    def take_warnings(self) -> list[str]:
        """Return, once, what the user should know of the workers."""
        warnings, self._warnings = self._warnings, []
        return warnings

    def keep_only(self, paths: Sequence[Path]) -> None:
        """Drop the files that an interrupted import has left."""
        for path in self._tasks.keys() - set(paths):
            self.drop(path)

    def drop(self, path: Path) -> None:
        """Forget a file, if it was started and not taken."""
        if task := self._tasks.pop(path, None):
            task.result.cancel()

    def events_with_private_tags(self, sizes: dict[Path, int]) -> Iterator[RawEvent]:
        """Yield the events of these files that have a private tag."""
        results: dict[Path, Future[list[RawEvent]]] = {}
        if self.is_worthwhile(sum(sizes.values())):
            results = {path: self._started_pool().submit(list_events_with_private_tags, path) for path in sizes}
        for path in sizes:
            if path in results and results[path].exception() is None:
                yield from results.pop(path).result()
            else:
                yield from events_with_private_tags(path)

    def close(self) -> None:
        """End the workers. The next file starts new ones."""
        if self._pool:
            self._pool.close()
        self._pool = None
        self._tasks.clear()

    def _started_pool(self) -> ProcessPool:
        if self._pool is None:
            self._pool = ProcessPool(worker_count())
        return self._pool
