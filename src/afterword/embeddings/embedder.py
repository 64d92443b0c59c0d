"""What every embedding provider offers."""

from collections.abc import Sequence
from typing import Protocol


class Embedder(Protocol):
    # Vectors under different names are never compared.
    name: str
    batch_size: int
    # Whether its calls are paid for, and cross a network.
    is_remote: bool

    def embed(self, texts: Sequence[str], *, as_query: bool) -> Sequence[Sequence[float]]: ...
