"""What every embedding provider offers."""

from collections.abc import Sequence
from typing import Protocol

from afterword.model.errors import Unavailable


class ProviderFailed(Unavailable):
    """`pause` is how many seconds to leave the provider alone; infinite where only a person can help."""

    def __init__(self, cause: str, *, fix: str = "", pause: float = float("inf")) -> None:
        super().__init__(cause, fix=fix)
        self.pause = pause


class TextRefused(ProviderFailed):
    """The provider works, but not on this input."""


class Embedder(Protocol):
    # Vectors under different names are never compared.
    name: str
    batch_size: int
    # Whether its calls are paid for, and cross a network.
    is_remote: bool

    def embed(self, texts: Sequence[str], *, as_query: bool) -> Sequence[Sequence[float]]: ...
