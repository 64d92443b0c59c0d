"""Keeps each large project's corpus in a file, so that a search after a start loads only what has come since.

The files are derived from the index, and are written in the background. Without one, a search loads its corpus whole.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from afterword.store.sql.corpus import SqlCorpus
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import GENERATION
from afterword.support.foreground import FOREGROUND
from afterword.text.strings import digest

# Raise it with any change to what a corpus holds, or to how that is worked out.
_FORMAT = 1
# A file is written once it would hold this many more passages and vectors, and this share more. Fewer load in no time.
MIN_GAIN, _MIN_SHARE_GAINED = 2000, 0.01
# The pause after a round through the projects is this many times its CPU time, within these bounds in seconds.
_PAUSE_FACTOR, _MIN_PAUSE, _MAX_PAUSE = 100, 10.0, 600.0
_LARGE_PROJECTS = """
SELECT id FROM projects
WHERE (SELECT number FROM passages WHERE project = projects.number ORDER BY number LIMIT 1 OFFSET ?) IS NOT NULL
"""
_PROGRESS = "SELECT coalesce(max(number), 0) FROM passages"
log = logging.getLogger(__name__)


class CorpusFiles:
    """The folder of corpus files."""

    def __init__(
        self,
        folder: Path,
        query: Callable[..., list[Row]],
        new_corpus: Callable[[str], SqlCorpus],
        embedded: Callable[[], int],
    ) -> None:
        """`embedded` returns a number that rises by at least one with each new vector."""
        self._folder, self._query, self._new_corpus, self._embedded = folder, query, new_corpus, embedded
        self._round: Iterator[bool] = iter(())
        self._next_round_at = 0.0
        # The index's generation, and how far it had got, at the last round.
        self._last_seen = ("", 0)

    def open(self, project: str, generation: str) -> SqlCorpus:
        """Return a new corpus, with what the project's file holds if it has one that fits the index."""
        corpus = self._new_corpus(project)
        try:
            corpus.restore(self._path(project, generation))
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("A corpus file is passed over, and will be written again: %s", error)
            self._last_seen = ("", 0)
            return self._new_corpus(project)
        return corpus

    def work(self) -> bool:
        """Take one short step towards bringing the files up to date, and return whether there are more."""
        if next(self._round, False):
            return True
        if time.monotonic() < self._next_round_at:
            return False
        self._next_round_at = time.monotonic() + _MIN_PAUSE
        generation, progress = self._generation(), self._query(_PROGRESS)[0][0] + self._embedded()
        if generation == self._last_seen[0] and abs(progress - self._last_seen[1]) < MIN_GAIN // 4:
            return False
        self._last_seen = generation, progress
        self._round = self._go_through_projects(generation)
        return True

    def delete_outdated(self) -> None:
        """Delete the files of earlier generations of the index. They may hold vectors of what has been purged since."""
        current = self._prefix(self._generation())
        for path in self._folder.glob("*"):
            if not path.name.startswith(current):
                path.unlink(missing_ok=True)

    def _go_through_projects(self, generation: str) -> Iterator[bool]:
        """Write the files that are due, and yield after each step."""
        started = time.thread_time()
        self.delete_outdated()
        for (project,) in self._query(_LARGE_PROJECTS, MIN_GAIN // 2 - 1):
            # One of its own, so that no search waits for it.
            corpus = self.open(project, generation)
            saved = corpus.size
            while True:
                yield True
                FOREGROUND.give_way()
                if not corpus.load_more():
                    break
            if self._generation() != generation:
                return
            if corpus.size - saved >= max(MIN_GAIN, saved * _MIN_SHARE_GAINED):
                self._save(corpus, self._path(project, generation))
        pause = _PAUSE_FACTOR * (time.thread_time() - started)
        self._next_round_at = time.monotonic() + min(max(pause, _MIN_PAUSE), _MAX_PAUSE)

    def _save(self, corpus: SqlCorpus, path: Path) -> None:
        try:
            with suppress(FileNotFoundError):  # A purge has deleted it as it was written.
                corpus.save(path)
        except OSError as error:
            log.warning("A corpus file is not written, so the first search after a start will be slower: %s", error)
        self.delete_outdated()  # A purge may have ended just before the writing began.

    def _generation(self) -> str:
        return str(self._query(GENERATION)[0][0])

    def _path(self, project: str, generation: str) -> Path:
        return self._folder / f"{self._prefix(generation)}{digest(project)}"

    @staticmethod
    def _prefix(generation: str) -> str:
        return f"{digest(str(_FORMAT), generation)}-"
