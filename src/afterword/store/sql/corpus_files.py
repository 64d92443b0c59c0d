"""Keeps each large project's corpus in a file, so that a search after a start loads only what has come since.

The files are derived from the index, and are written in the background. Without one, a search loads its corpus whole.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from afterword.store.sql.corpus import SqlCorpus
from afterword.store.sql.database import Row
from afterword.store.sql.indexer import GENERATION
from afterword.support.foreground import FOREGROUND
from afterword.text.strings import digest

# Raise it with any change to what a corpus holds, or to how that is worked out.
_FORMAT = 2
# A file is written once it would hold this many more passages and vectors, and this share more. Fewer load in no time.
MIN_GAIN, _MIN_SHARE_GAINED = 2000, 0.01
# The pause after a round through the projects is this many times its CPU time, within these bounds in seconds.
_PAUSE_FACTOR, _MIN_PAUSE, _MAX_PAUSE = 100, 10.0, 600.0
# A search would notice this many more, so they end the pause, as a new generation of the index does.
URGENT_GAIN = 20_000
_LARGE_PROJECTS = """
SELECT id FROM projects
WHERE (SELECT number FROM passages WHERE project = projects.number ORDER BY number LIMIT 1 OFFSET ?) IS NOT NULL
ORDER BY (SELECT coalesce(max(last_active), 0) FROM sessions WHERE project = projects.id AND prompted) DESC
"""
_LAST_PASSAGE = "SELECT coalesce(max(number), 0) FROM passages"
_PASSAGES_AFTER = "SELECT count(*) FROM (SELECT 1 FROM passages WHERE number > ? ORDER BY number LIMIT ?) AS later"
log = logging.getLogger(__name__)


class _Progress(NamedTuple):
    """The index's generation, and how far it had got."""

    generation: str = ""
    last_passage: int = 0
    embedded: int = 0


@dataclass
class _Loading:
    """A corpus that the worker is loading, until a search takes it over. The worker holds the lock for each step."""

    corpus: SqlCorpus
    is_taken: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class CorpusFiles:
    """The folder of corpus files."""

    def __init__(
        self,
        folder: Path,
        query: Callable[..., list[Row]],
        new_corpus: Callable[[str], SqlCorpus],
        embedded: Callable[[], int],
    ) -> None:
        """`embedded` returns a number that rises by at least one with each new vector that a corpus would hold."""
        self._folder, self._query, self._new_corpus, self._embedded = folder, query, new_corpus, embedded
        self._round: Iterator[bool] = iter(())
        self._next_round_at = 0.0
        self._at_last_round = _Progress()
        # By the path that it is for. There is one at most.
        self._loading: dict[Path, _Loading] = {}

    def open(self, project: str, generation: str) -> SqlCorpus:
        """Return a corpus for searches, with what the worker has loaded of it, or else with what its file holds."""
        if loading := self._loading.pop(self._path(project, generation), None):
            with loading.lock:
                loading.is_taken = True
            return loading.corpus
        if corpus := self._restore(project, generation):
            return corpus
        self._at_last_round = _Progress()
        return self._new_corpus(project)

    def work(self, *, only_if_urgent: bool = False) -> bool:
        """Take one short step towards bringing the files up to date, and return whether there are more."""
        if next(self._round, False):
            return True
        gain = self._gain_since(self._at_last_round)
        is_due = gain >= MIN_GAIN // 4 and time.monotonic() >= self._next_round_at and not only_if_urgent
        if gain < URGENT_GAIN and not is_due:
            return False
        self._at_last_round = _Progress(self._generation(), self._query(_LAST_PASSAGE)[0][0], self._embedded())
        self._round = self._go_through_projects(self._at_last_round.generation)
        return True

    def delete_outdated(self) -> None:
        """Delete the files of earlier generations of the index. They may hold vectors of what has been purged since."""
        current = self._prefix(self._generation())
        for path in self._folder.glob("*"):
            if not path.name.startswith(current) and not path.is_dir():
                path.unlink(missing_ok=True)

    def _gain_since(self, earlier: _Progress) -> int:
        """Return about how many passages and vectors the index has gained. It counts no further than is urgent."""
        if earlier.generation != self._generation():
            return URGENT_GAIN
        passages: int = self._query(_PASSAGES_AFTER, earlier.last_passage, URGENT_GAIN)[0][0]
        return passages + abs(self._embedded() - earlier.embedded)

    def _restore(self, project: str, generation: str) -> SqlCorpus | None:
        """Return a new corpus with what the project's file holds, if it has one. Delete a file that is of no use."""
        corpus, path = self._new_corpus(project), self._path(project, generation)
        try:
            # Asked again, since the corpus cannot tell that the index was rebuilt before it was made.
            if self._generation() == generation:
                corpus.restore(path)
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("A corpus file is passed over, and will be written again: %s", error)
            with suppress(OSError):
                path.unlink()
            return None
        return corpus

    def _go_through_projects(self, generation: str) -> Iterator[bool]:
        """Write the files that are due, the last active project's first, and yield after each step."""
        started = time.thread_time()
        self.delete_outdated()
        for (project,) in self._query(_LARGE_PROJECTS, MIN_GAIN // 2 - 1):
            for _ in self._update(project, generation):
                yield True
                FOREGROUND.give_way()
                if self._generation() != generation:
                    return
        pause = _PAUSE_FACTOR * (time.thread_time() - started)
        self._next_round_at = time.monotonic() + min(max(pause, _MIN_PAUSE), _MAX_PAUSE)

    def _update(self, project: str, generation: str) -> Iterator[None]:
        """Load what a project's file lacks, and write it again if that is much. Yield before each step."""
        path = self._path(project, generation)
        corpus = self._restore(project, generation) or self._new_corpus(project)
        saved = corpus.size
        loading = self._loading[path] = _Loading(corpus)
        try:
            while True:
                yield
                with loading.lock:
                    if loading.is_taken:
                        break
                    if not corpus.load_more():
                        if corpus.size - saved >= max(MIN_GAIN, saved * _MIN_SHARE_GAINED):
                            self._save(corpus, path)
                        return
        finally:
            self._loading.pop(path, None)
        # Writing the searches' own corpus would hold them up, so it starts again with another.
        yield from self._update(project, generation)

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
