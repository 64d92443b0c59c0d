"""What the settings ask of the local embedding model, as `setup` and `doctor` need to know it."""

from importlib.util import find_spec

from afterword.embeddings.download import DEFAULT_MODEL
from afterword.support.settings import Settings


def lacks_runtime(settings: Settings) -> bool:
    return settings.embedding == "local" and find_spec("onnxruntime") is None


def uses_default_model(settings: Settings) -> bool:
    return settings.embedding == "local" and settings.embedding_model in ("", DEFAULT_MODEL)
