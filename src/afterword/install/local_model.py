"""Tells `setup` and `doctor` what the settings need of the local embedding model."""

from importlib.util import find_spec

from afterword.embeddings.download import DEFAULT_MODEL
from afterword.support.settings import Settings


def lacks_runtime(settings: Settings) -> bool:
    """Return whether the settings ask for a local model, but ONNX Runtime is not installed."""
    return settings.embedding == "local" and find_spec("onnxruntime") is None


def uses_default_model(settings: Settings) -> bool:
    """Return whether the settings ask for the local model that `setup` fetches."""
    return settings.embedding == "local" and settings.embedding_model in ("", DEFAULT_MODEL)
