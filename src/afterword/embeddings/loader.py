"""Loads the embedder that the settings name."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from afterword.embeddings.download import DEFAULT_MODEL
from afterword.embeddings.embedder import Embedder
from afterword.embeddings.local import LocalModel
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings


class EmbedderLoader:
    """Loads the configured embedder, on demand or ahead of it."""

    def __init__(self, data_dir: DataDir, settings: Settings) -> None:
        self._data_dir, self._settings = data_dir, settings
        self._started: Future[Embedder | None] | None = None

    def start(self) -> None:
        """Start the next load on a thread. Most of a local model's runs without the GIL, so on another core."""
        pool = ThreadPoolExecutor(1, "loading")
        self._started = pool.submit(self._load)
        pool.shutdown(wait=False)

    def load(self) -> Embedder | None:
        """Return a newly loaded embedder, or None if embedding is off."""
        started, self._started = self._started, None
        return started.result() if started else self._load()

    def _load(self) -> Embedder | None:
        data_dir, settings = self._data_dir, self._settings
        if settings.embedding == "none":
            return None
        if settings.embedding == "local":
            # A name is a folder under models/, and a path stands for itself.
            return LocalModel(data_dir.models / Path(settings.embedding_model or DEFAULT_MODEL).expanduser())
        from afterword.embeddings.remote import RemoteModel
        from afterword.providers.endpoint import saved_key

        key = saved_key("AFTERWORD_EMBEDDING_KEY", data_dir.embedding_key)
        return RemoteModel(settings.embedding, settings.embedding_model, settings.embedding_url, key)
