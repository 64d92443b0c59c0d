"""The interface of an embedding model."""

from collections.abc import Sequence
from typing import Protocol


class Embedder(Protocol):
    """A model that turns texts into vectors."""

    # Vectors under different names are never compared.
    name: str
    batch_size: int
    # Whether its calls are paid for, and cross a network.
    is_remote: bool

    def embed(self, texts: Sequence[str], *, as_query: bool) -> Sequence[Sequence[float]]:
        """Return a vector for each text. `as_query` is for models that embed queries and documents differently."""
