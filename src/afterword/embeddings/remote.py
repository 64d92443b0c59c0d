"""Calls embedding APIs: OpenAI and the servers that are compatible with it, Gemini, Voyage and Cohere."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from afterword.providers.endpoint import GEMINI, OPENAI, Endpoint, Service

_QUERY_TIMEOUT, _BATCH_TIMEOUT = 3, 60


class EmbeddingApi(NamedTuple):
    """One provider's address and default model, and how to write its requests and read its replies."""

    service: Service
    model: str
    # From the model, the texts and whether they are queries: the path and the body.
    request: Callable[[str, Sequence[str], bool], tuple[str, dict[str, Any]]]
    vectors: Callable[[Any], list[list[float]]]


def _vectors_by_index(reply: Any) -> list[list[float]]:
    return [item["embedding"] for item in sorted(reply["data"], key=lambda item: item.get("index", 0))]


def _gemini_request(model: str, texts: Sequence[str], as_query: bool) -> tuple[str, dict[str, Any]]:
    name = f"models/{model.removeprefix('models/')}"
    task = "RETRIEVAL_QUERY" if as_query else "RETRIEVAL_DOCUMENT"
    requests = [{"model": name, "content": {"parts": [{"text": text}]}, "taskType": task} for text in texts]
    return f"/{quote(name)}:batchEmbedContents", {"requests": requests}


def _cohere_request(model: str, texts: Sequence[str], as_query: bool) -> tuple[str, dict[str, Any]]:
    kind = "search_query" if as_query else "search_document"
    return "/embed", {"model": model, "texts": texts, "input_type": kind, "embedding_types": ["float"]}


APIS = {
    "openai": EmbeddingApi(
        OPENAI,
        "text-embedding-3-small",
        lambda model, texts, _: ("/embeddings", {"model": model, "input": texts}),
        _vectors_by_index,
    ),
    "voyage": EmbeddingApi(
        Service("https://api.voyageai.com/v1", "VOYAGE_API_KEY"),
        "voyage-4",
        lambda model, texts, as_query: (
            "/embeddings",
            {"model": model, "input": texts, "input_type": "query" if as_query else "document"},
        ),
        _vectors_by_index,
    ),
    "gemini": EmbeddingApi(
        GEMINI,
        "gemini-embedding-001",
        _gemini_request,
        lambda reply: [item["values"] for item in reply["embeddings"]],
    ),
    "cohere": EmbeddingApi(
        Service("https://api.cohere.com/v2", "COHERE_API_KEY"),
        "embed-english-v3.0",
        _cohere_request,
        lambda reply: list(reply["embeddings"]["float"]),
    ),
}


class RemoteModel:
    """An embedder behind a provider's API."""

    # Cohere takes 96 at most, and Gemini 100.
    batch_size = 64
    is_remote = True

    def __init__(self, provider: str, model: str, url: str, key: str) -> None:
        self._api = APIS[provider]
        self._model = model or self._api.model
        self._endpoint = Endpoint(self._api.service, url, key, model=self._model, setting="embedding")
        self.name = f"{provider}:{self._endpoint.host}:{self._model}"

    def embed(self, texts: Sequence[str], *, as_query: bool) -> Sequence[Sequence[float]]:
        path, body = self._api.request(self._model, texts, as_query)
        timeout = _QUERY_TIMEOUT if as_query else _BATCH_TIMEOUT
        return self._endpoint.post(path, body, self._api.vectors, timeout=timeout, wanted="vectors")
