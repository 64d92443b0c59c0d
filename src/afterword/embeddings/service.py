"""Makes vectors: for passages in the background, and for a query on demand. Search works without it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import Struct

from afterword.embeddings.download import DEFAULT_CHECKSUM, DEFAULT_MODEL
from afterword.embeddings.embedder import Embedder
from afterword.embeddings.local import LocalModel
from afterword.embeddings.remote import RemoteModel
from afterword.model.errors import ErrorCode
from afterword.model.event import now
from afterword.model.passages import Tier
from afterword.model.vectors import Floats, Vector
from afterword.providers.endpoint import saved_key
from afterword.providers.errors import ProviderFailed, RequestRefused
from afterword.redaction.cleaning import clean
from afterword.store.protocol import Vectors
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings

MAX_QUERY = 1000
_BATCH = 64
_WORKERS = 2
# Seconds, before each batch.
_LONGEST_GIVING_WAY = 1.0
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


def configured_embedder(data_dir: DataDir, settings: Settings) -> Embedder | None:
    if settings.embedding == "none":
        return None
    if settings.embedding == "local":
        # A name is a folder under models/, and a path stands for itself.
        return LocalModel(data_dir.models / Path(settings.embedding_model or DEFAULT_MODEL).expanduser())
    key = saved_key("AFTERWORD_EMBEDDING_KEY", data_dir.embedding_key)
    return RemoteModel(settings.embedding, settings.embedding_model, settings.embedding_url, key)


class EmbeddingService:
    def __init__(self, store: Vectors, load: Callable[[], Embedder | None], daily_tokens: int) -> None:
        self._store, self._load, self._daily_tokens = store, load, daily_tokens
        self._embedder: Embedder | None = None
        self._loading = threading.Lock()
        self._is_loaded = False
        # Known only from a reply, since its width is part of it.
        self._space = ""
        self._is_tidy = False
        self._problem = ""
        self._problem_code = ErrorCode.UNAVAILABLE
        self._resume_at = 0.0
        self._lost_batches = 0
        self._tiers = {tier: threading.Lock() for tier in Tier}
        self._workers = ThreadPoolExecutor(_WORKERS, "embedding", initializer=_yield_to_others)

    def load(self) -> Embedder | None:
        with self._loading:
            if not self._is_loaded:
                try:
                    self._embedder = self._load()
                except ProviderFailed as failure:
                    self._fail(failure)
                self._is_loaded = True
        return self._embedder

    def reload(self) -> None:
        with self._loading:
            self._is_loaded, self._embedder, self._space, self._problem, self._resume_at = False, None, "", "", 0.0

    def problem_code(self) -> ErrorCode:
        """Return the code of the failure that `problem` describes."""
        return self._problem_code if self._problem else ErrorCode.UNAVAILABLE

    def problem(self) -> str:
        return self._problem and f"Search is by keyword only. {self._problem}"

    def status(self) -> EmbeddingStatus:
        if (embedder := self.load()) is None:
            return EmbeddingStatus("", 0, None, None)
        waiting = self._store.count_unembedded(self._space)
        spending = (self._store.spend(now().date(), 0), self._daily_tokens) if embedder.is_remote else (None, None)
        return EmbeddingStatus("" if self._problem else embedder.name, waiting, *spending)

    def query(self, text: str, *, for_a_hook: bool = False) -> Vector | None:
        """None if there is no model to be had.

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
                [values] = self._embed(embedder, [clean(text)[:MAX_QUERY].strip() or _PROBE], as_query=True)
            except RequestRefused:
                self._embed(embedder, [_PROBE], as_query=True)  # Raises if it refuses everything.
                return None
            if not embedder.is_remote and self._store.leads(_JOB):
                self._embed_next(embedder, Tier.MEMORY, _FRESH_MEMORIES, wait=0 if for_a_hook else 0.2)
        except ProviderFailed as failure:
            self._fail(failure)
            return None
        return Vector(_space_of(embedder, values), values)

    def cosine(self, first: str, second: str) -> float | None:
        """By the default model, to whose cosines thresholds are set. None without it."""
        ours, theirs = (self.query(text, for_a_hook=True) for text in (first, second))
        return float(ours.values @ theirs.values) if ours and theirs else None

    def work(self, seconds: float) -> bool:
        """Embed what waits, memories first. Returns whether there is more to do right now."""
        if (embedder := self.load()) is None or self._is_paused():
            return False
        deadline = time.monotonic() + seconds
        try:
            if not self._space or self._problem:
                self._embed(embedder, [_PROBE], as_query=False)
            if not self._store.leads(_JOB):
                return False
            self._give_way_to_writers()
            while any(self._embed_next(embedder, tier, _BATCH, wait=-1) for tier in Tier):
                if time.monotonic() > deadline or self._store.is_contended():
                    return True
        except ProviderFailed as failure:
            self._fail(failure)
            return False
        if not self._is_tidy:
            self._store.drop_other_spaces(self._space)
            self._is_tidy = True
        return False

    def _give_way_to_writers(self) -> None:
        """They wait for an answer, and the model would take the cores from them."""
        deadline = time.monotonic() + _LONGEST_GIVING_WAY
        while self._store.is_contended() and time.monotonic() < deadline:
            time.sleep(0.05)

    def _embed_next(self, embedder: Embedder, tier: Tier, limit: int, *, wait: float) -> bool:
        if not self._tiers[tier].acquire(timeout=wait):
            return False
        try:
            space = self._space
            if (batch := self._store.unembedded(space, tier, limit)) is None:
                return False
            items = list(batch.texts.items())
            parts = [dict(items[at : at + embedder.batch_size]) for at in range(0, len(items), embedder.batch_size)]
            done = (self._workers.map if len(parts) > 1 else map)(lambda part: self._embed_all(embedder, part), parts)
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
            self._tiers[tier].release()

    def _embed_all(self, embedder: Embedder, texts: dict[int, str]) -> dict[int, Floats]:
        """A text that the provider will not take goes without a vector, and holds up no other."""
        # A single text is tried twice, in case the first refusal was a passing fault.
        for _ in range(2 if len(texts) == 1 else 1):
            try:
                return dict(zip(texts, self._embed(embedder, list(texts.values()), as_query=False), strict=True))
            except RequestRefused:
                self._embed(embedder, [_PROBE], as_query=False)  # Raises if it refuses everything.
        if len(items := list(texts.items())) == 1:
            return {}
        half = len(items) // 2
        return self._embed_all(embedder, dict(items[:half])) | self._embed_all(embedder, dict(items[half:]))

    def _embed(self, embedder: Embedder, texts: Sequence[str], *, as_query: bool) -> list[Floats]:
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
            self._space, self._is_tidy = space, False
        self._problem = ""
        return list(vectors / lengths)

    def _is_paused(self) -> bool:
        return time.monotonic() < self._resume_at

    def _fail(self, failure: ProviderFailed) -> None:
        if (problem := clean(str(failure))) != self._problem:
            log.warning("Embedding is paused: %s", problem)
        self._problem_code = failure.code
        self._problem, self._resume_at = problem, time.monotonic() + failure.pause


def _space_of(embedder: Embedder, values: Floats) -> str:
    return f"{embedder.name}:{len(values)}"


def _yield_to_others() -> None:
    """On Linux a thread has a priority of its own. Elsewhere this finds no such process, and nothing changes."""
    with suppress(OSError):
        if os.uname().sysname == "Linux":
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
