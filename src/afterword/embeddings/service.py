"""Makes vectors: for passages in the background, and for a query on demand. Search works without it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from msgspec import Struct

from afterword.embeddings.download import DEFAULT_CHECKSUM
from afterword.embeddings.embedder import Embedder
from afterword.model.errors import ErrorCode
from afterword.model.event import now
from afterword.model.passages import Tier
from afterword.model.vectors import Floats, Vector
from afterword.providers.errors import ProviderFailed, RequestRefused
from afterword.redaction.cleaning import clean
from afterword.store.protocol import Vectors

_MAX_QUERY_CHARS = 1000
_BATCH_SIZE = 64
_WORKERS = 2
# Before each batch.
_MAX_WAIT_FOR_WRITERS_SECONDS = 1.0
# A search embeds this many new memories itself, so that it finds what was saved a moment ago.
_FRESH_MEMORIES = 8
_JOB = "embedding"
_PROBE = "test"
# Seconds. It grows fourfold each time that a batch is paid for and lost again, up to about a week and a half.
_PAUSE_AFTER_A_LOSS, _MAX_LOSSES = 15, 9
log = logging.getLogger(__name__)


class EmbeddingStatus(Struct, frozen=True):
    """`model` is empty while search is by keyword only."""

    model: str
    waiting: int
    tokens_today: int | None
    daily_token_cap: int | None


class EmbeddingService:
    """Owns the embedder: loads it, keeps it within the day's cap, and pauses it after a failure."""

    def __init__(self, store: Vectors, load: Callable[[], Embedder | None], daily_tokens: int) -> None:
        self._store, self._load, self._daily_tokens = store, load, daily_tokens
        self._embedder: Embedder | None = None
        self._load_lock = threading.Lock()
        self._is_loaded = False
        # Known only from a reply, since its width is part of it.
        self._space = ""
        self._has_dropped_old_spaces = False
        self._problem = ""
        self._problem_code = ErrorCode.UNAVAILABLE
        self._resume_at = 0.0
        self._lost_batches = 0
        self._tier_locks = {tier: threading.Lock() for tier in Tier}
        self._workers = ThreadPoolExecutor(_WORKERS, "embedding", initializer=_lower_thread_priority)

    def load(self) -> Embedder | None:
        """Return the embedder, loading it on first use, or None if there is none."""
        with self._load_lock:
            if not self._is_loaded:
                try:
                    self._embedder = self._load()
                except ProviderFailed as failure:
                    self._record_failure(failure)
                self._is_loaded = True
        return self._embedder

    def reload(self) -> None:
        """Forget the embedder and its failures, so that the next use loads it again."""
        with self._load_lock:
            self._is_loaded = False
            self._embedder = None
            self._space = ""
            self._problem = ""
            self._resume_at = 0.0

    def problem_code(self) -> ErrorCode:
        """Return the code of the failure that `problem` describes."""
        return self._problem_code if self._problem else ErrorCode.UNAVAILABLE

    def problem(self) -> str:
        """Return why search is by keyword only, or an empty string if nothing has failed."""
        return f"Search is by keyword only. {self._problem}" if self._problem else ""

    def status(self) -> EmbeddingStatus:
        """Return the model, how many passages wait for it, and today's spending."""
        if (embedder := self.load()) is None:
            return EmbeddingStatus("", 0, None, None)
        waiting = self._store.count_unembedded(self._space)
        spending = (self._store.spend(now().date(), 0), self._daily_tokens) if embedder.is_remote else (None, None)
        return EmbeddingStatus("" if self._problem else embedder.name, waiting, *spending)

    def query(self, text: str, *, for_a_hook: bool = False) -> Vector | None:
        """Return a query's vector, or None if there is no model to be had.

        Hooks use only the default model: they cannot wait for a network, and hints' thresholds are set to its cosines.
        """
        embedder = self.load()
        if (
            embedder is None
            or (for_a_hook and not embedder.name.endswith(DEFAULT_CHECKSUM))
            or self._is_paused()
            or not text.strip()
        ):
            return None
        try:
            try:
                [values] = self._embed(embedder, [clean(text)[:_MAX_QUERY_CHARS].strip() or _PROBE], as_query=True)
            except RequestRefused:
                self._embed(embedder, [_PROBE], as_query=True)  # Raises if it refuses everything.
                return None
            if not embedder.is_remote and self._store.leads(_JOB):
                self._embed_next(embedder, Tier.MEMORY, _FRESH_MEMORIES, timeout=0 if for_a_hook else 0.2)
        except ProviderFailed as failure:
            self._record_failure(failure)
            return None
        return Vector(_space_of(embedder, values), values)

    def cosine(self, first: str, second: str) -> float | None:
        """Return two texts' similarity by the default model, to whose cosines thresholds are set; None without it."""
        ours, theirs = (self.query(text, for_a_hook=True) for text in (first, second))
        return float(ours.values @ theirs.values) if ours and theirs else None

    def work(self, seconds: float) -> bool:
        """Embed what waits, memories first. Return whether there is more to do right now."""
        if (embedder := self.load()) is None or self._is_paused():
            return False
        deadline = time.monotonic() + seconds
        try:
            if not self._space or self._problem:
                self._embed(embedder, [_PROBE], as_query=False)
            if not self._store.leads(_JOB):
                return False
            self._wait_for_writers()
            while any(self._embed_next(embedder, tier, _BATCH_SIZE, timeout=-1) for tier in Tier):
                if time.monotonic() > deadline or self._store.is_contended():
                    return True
        except ProviderFailed as failure:
            self._record_failure(failure)
            return False
        if not self._has_dropped_old_spaces:
            self._store.drop_other_spaces(self._space)
            self._has_dropped_old_spaces = True
        return False

    def _wait_for_writers(self) -> None:
        """Wait briefly while writers are queued. They wait for an answer, and the model would take their cores."""
        deadline = time.monotonic() + _MAX_WAIT_FOR_WRITERS_SECONDS
        while self._store.is_contended() and time.monotonic() < deadline:
            time.sleep(0.05)

    def _embed_next(self, embedder: Embedder, tier: Tier, limit: int, *, timeout: float) -> bool:
        """Embed and store a tier's next batch, and return whether there was one.

        `timeout` is how many seconds to wait for the tier's lock; -1 is without end.
        """
        if not self._tier_locks[tier].acquire(timeout=timeout):
            return False
        try:
            space = self._space
            if (batch := self._store.unembedded(space, tier, limit)) is None:
                return False
            items = list(batch.texts.items())
            parts = [dict(items[at : at + embedder.batch_size]) for at in range(0, len(items), embedder.batch_size)]
            map_parts = self._workers.map if len(parts) > 1 else map
            done = map_parts(lambda part: self._embed_all(embedder, part), parts)
            vectors = {key: values for part in done for key, values in part.items()}
            # If the model changed meanwhile, the next round starts over in its space.
            if all(_space_of(embedder, values) == space for values in vectors.values()):
                self._store.save_vectors(space, batch, vectors)
            self._lost_batches = 0
            return True
        except ProviderFailed as failure:
            if failure.may_be_charged:
                failure.pause = max(failure.pause, _PAUSE_AFTER_A_LOSS * 4**self._lost_batches)
                self._lost_batches = min(self._lost_batches + 1, _MAX_LOSSES - 1)
            raise
        finally:
            self._tier_locks[tier].release()

    def _embed_all(self, embedder: Embedder, texts: dict[int, str]) -> dict[int, Floats]:
        """Return the texts' vectors by key.

        A text that the provider will not take goes without a vector, and holds up no other.
        """
        # A single text is tried twice, in case the first refusal was a passing fault.
        for _ in range(2 if len(texts) == 1 else 1):
            try:
                return dict(zip(texts, self._embed(embedder, list(texts.values()), as_query=False), strict=True))
            except RequestRefused:
                self._embed(embedder, [_PROBE], as_query=False)  # Raises if it refuses everything.
        items = list(texts.items())
        if len(items) == 1:
            return {}
        half = len(items) // 2
        return self._embed_all(embedder, dict(items[:half])) | self._embed_all(embedder, dict(items[half:]))

    def _embed(self, embedder: Embedder, texts: Sequence[str], *, as_query: bool) -> list[Floats]:
        """Return a vector of length 1 for each text, and record what a remote call cost."""
        cost = sum(len(text.encode()) // 4 + 1 for text in texts)
        if embedder.is_remote and self._store.spend(now().date(), 0) + cost > self._daily_tokens:
            cap = f"Today's cap of {self._daily_tokens:,} embedding tokens is reached."
            raise ProviderFailed(cap, fix="It goes on tomorrow, or raise `embedding_daily_tokens`.", pause=600)
        try:
            reply = embedder.embed(texts, as_query=as_query)
        except ProviderFailed as failure:
            if failure.may_be_charged:
                self._store.spend(now().date(), cost)
            raise
        if embedder.is_remote:
            self._store.spend(now().date(), cost)
        try:
            vectors = np.array(reply, np.float32).reshape(len(reply), -1)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        except (ValueError, TypeError):
            vectors = lengths = np.zeros((0, 1), np.float32)
        if len(vectors) != len(texts) or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise RequestRefused(f"{embedder.name} did not give one usable vector for each text.", pause=60)
        if (space := _space_of(embedder, vectors[0])) != self._space:
            self._space = space
            self._has_dropped_old_spaces = False
        self._problem = ""
        return list(vectors / lengths)

    def _is_paused(self) -> bool:
        return time.monotonic() < self._resume_at

    def _record_failure(self, failure: ProviderFailed) -> None:
        """Record a failure, and pause for as long as it asks."""
        if (problem := clean(str(failure))) != self._problem:
            log.warning("Embedding is paused: %s", problem)
        self._problem_code = failure.code
        self._problem = problem
        self._resume_at = time.monotonic() + failure.pause


def _space_of(embedder: Embedder, values: Floats) -> str:
    """Return the name of a vector's space. Only vectors of one space can be compared."""
    return f"{embedder.name}:{len(values)}"


def _lower_thread_priority() -> None:
    """Lower this thread's priority, on Linux, where a thread has one of its own."""
    with suppress(OSError):
        if os.uname().sysname == "Linux":
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
